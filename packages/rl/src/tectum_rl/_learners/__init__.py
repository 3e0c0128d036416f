"""Trainers of the kind "episodic", which learn from the steps of episodes."""
