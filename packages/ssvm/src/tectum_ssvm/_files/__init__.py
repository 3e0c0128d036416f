"""Readers for the text formats of structured prediction."""
