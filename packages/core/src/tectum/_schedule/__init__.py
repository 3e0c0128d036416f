"""From a graph to stages: lower, cut into tasks, order them, and give each value a home."""
