"""Registries, specs and hooks."""
