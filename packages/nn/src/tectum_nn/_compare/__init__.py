"""Paired comparisons of layers and trainers. ``command`` must stay quick to import."""
