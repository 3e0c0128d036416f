"""Gradient trainers: one loop over batches, and an update rule for each."""
