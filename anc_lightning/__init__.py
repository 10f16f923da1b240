"""Classify CT slices with ANC, and learn what the result is worth. For research use only."""

__version__ = "0.1.0"
