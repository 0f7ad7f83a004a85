"""Spectral jets."""
