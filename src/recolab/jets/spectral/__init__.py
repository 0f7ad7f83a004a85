"""Jet definitions that cluster in the eigenspace of a graph Laplacian."""

from recolab.jets.spectral.definition import SpectralDefinition
from recolab.jets.spectral.published import PublishedDefinition

Definition = SpectralDefinition | PublishedDefinition

__all__ = ["Definition", "PublishedDefinition", "SpectralDefinition"]
