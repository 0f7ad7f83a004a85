"""Seed filtering: from all seeds to those worth following."""
