"""PyBrain's robots: each module has a scene, and the tasks that are set in it."""
