"""The trainers for problems of the kind "structured"."""
