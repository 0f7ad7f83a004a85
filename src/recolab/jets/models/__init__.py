"""Jet definitions: those that cluster in the eigenspace of a graph Laplacian, and their rivals."""
