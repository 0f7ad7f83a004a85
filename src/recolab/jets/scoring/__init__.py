"""Measures of jet quality, as functions on arrays."""
