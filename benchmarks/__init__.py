"""tectum beside its peers, side by side in one run. ``make bench`` runs all of it."""
