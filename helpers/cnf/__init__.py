"""Continuous normalizing flows: lessons 3 and 4."""
