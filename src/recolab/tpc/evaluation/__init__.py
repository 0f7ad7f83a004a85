"""Evaluators: each takes a network and data, and returns a section of the report."""
