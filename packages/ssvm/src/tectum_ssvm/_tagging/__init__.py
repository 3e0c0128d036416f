"""Taggers that learn from words, and the scores that they are judged by."""
