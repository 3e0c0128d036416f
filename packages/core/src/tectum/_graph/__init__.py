"""The traced graph, and the pure functions over it."""
