"""The NumPy backend, which interprets the unscheduled graph and is the oracle for the others."""
