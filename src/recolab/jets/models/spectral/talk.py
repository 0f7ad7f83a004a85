"""Spectral jets as H. Day-Hall introduced them in January 2020: one embedding, then merging."""

from dataclasses import dataclass

import numpy as np

from recolab.jets.models.history import Merges
from recolab.jets.models.spectral.graph import AFFINITIES, LAPLACIANS, Spectrum, affinities
from recolab.jets.models.spectral.merging import merge
from recolab.settings import check_choice, check_count, check_number


@dataclass(frozen=True, kw_only=True)
class TalkDefinition:
    """Particles merge by their Euclidean distances in a Laplacian's lowest eigenvectors.

    It is not infrared or collinear safe. The talk gives no values, so the defaults are ours.

    Attributes:
        affinity: How a pair's affinity falls with its distance in rapidity and azimuth:
            `gaussian`, `exponential`, `inverse_square` or `compact`.
        width: The scale of that fall.
        neighbours: If set, each particle keeps only this many edges.
        laplacian: `ratio_cut`, `normalised_cut` or `momentum_flow`.
        eigenvectors: How many are kept after the first. Events need more particles than this.
        pt_power: The order of merging: -1 as in anti-kT, 0 as in Cambridge/Aachen, 1 as in kT.
        cutoff: The distance in the embedding up to which objects merge.
    """

    affinity: str = "gaussian"
    width: float = 0.3
    neighbours: int | None = None
    laplacian: str = "ratio_cut"
    eigenvectors: int = 24
    pt_power: float = 0.0
    cutoff: float = 0.1

    def __post_init__(self) -> None:
        check_choice("affinity", self.affinity, AFFINITIES)
        check_choice("laplacian", self.laplacian, LAPLACIANS)
        for name in ("width", "cutoff"):
            check_number(name, getattr(self, name), 1e-6)
        check_number("pt_power", self.pt_power, -1, 1)
        check_count("eigenvectors", self.eigenvectors)
        if self.neighbours is not None:
            check_count("neighbours", self.neighbours)

    def spectrum(self, momenta: np.ndarray) -> Spectrum:
        """Compute the Laplacian's modes for one event's particles, (particles, 4) in GeV."""
        affinity = affinities(momenta, self.affinity, self.width, self.neighbours)
        return LAPLACIANS[self.laplacian](affinity, momenta)

    def embed(self, momenta: np.ndarray) -> np.ndarray:
        """Compute the coordinates by which one event's particles merge, (particles, dimensions)."""
        # The first eigenvector is constant, so keeping it changes no distance. Dropping it would
        # drop an arbitrary mixture whenever the graph falls into pieces.
        return self.spectrum(momenta).eigenvectors[:, : self.eigenvectors + 1]

    def merges(self, momenta: np.ndarray, n_jets: int | None = None) -> Merges:
        """Cluster one event.

        Args:
            momenta: Two or more particles, (particles, 4): px, py, pz and E in GeV.
            n_jets: If given, merge until so many jets remain, whatever the cut-off.
        """
        # Anti-kT's order leaves the softest particles for last, so it has no exclusive jets.
        pt_power = abs(self.pt_power) if n_jets else self.pt_power
        points = self.embed(momenta)
        return merge(momenta, points @ points.T, pt_power, self.cutoff, n_jets)
