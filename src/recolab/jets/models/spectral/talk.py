"""Spectral jets as in H. Day-Hall's talk of January 2020: one embedding, then merging."""

from dataclasses import dataclass

import numpy as np

from recolab.jets.models.history import Merges
from recolab.jets.models.spectral.graph import AFFINITIES, LAPLACIANS, Spectrum, affinities
from recolab.jets.models.spectral.merging import merge
from recolab.settings import check_choice, check_count, check_number


@dataclass(frozen=True, kw_only=True)
class TalkDefinition:
    """The spectral jet algorithm of H. Day-Hall's talk of January 2020, with one embedding.

    Particles merge by their Euclidean distances in the lowest eigenvectors of a graph Laplacian.
    The jets are not infrared or collinear safe. The talk gives no values for the settings, so
    recolab chose the defaults.

    Attributes:
        affinity: How a pair's affinity falls with its distance in rapidity and azimuth:
            `gaussian`, `exponential`, `inverse_square`, or `compact`, which is 0 beyond `width`.
        width: The scale of that fall, in rapidity and azimuth.
        neighbours: If set, a pair keeps its affinity only if one particle is among the
            `neighbours` nearest of the other.
        laplacian: `ratio_cut` (unnormalised), `normalised_cut` (of a random walk by affinity) or
            `momentum_flow` (of a random walk by affinity times pT).
        eigenvectors: How many are kept besides the first. An event with too few particles keeps
            all of its eigenvectors, and the distances then no longer show its clusters.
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
        """Compute the Laplacian's eigenvalues and eigenvectors for one event, lowest first.

        Args:
            momenta: The particles, (particles, 4): px, py, pz and E in GeV.

        Returns:
            A mode for each particle. The two random walks leave out modes that are rounding noise.
        """
        affinity = affinities(momenta, self.affinity, self.width, self.neighbours)
        return LAPLACIANS[self.laplacian](affinity, momenta)

    def embed(self, momenta: np.ndarray) -> np.ndarray:
        """Compute the coordinates by which one event's particles merge.

        Args:
            momenta: The particles, (particles, 4): px, py, pz and E in GeV.

        Returns:
            The lowest eigenvectors with the first included, (particles, `eigenvectors` + 1). There
            are fewer columns if `spectrum` has fewer.
        """
        # The first eigenvector is constant, so keeping it changes no distance. Dropping it would
        # drop an arbitrary mixture whenever the graph falls into pieces.
        return self.spectrum(momenta).eigenvectors[:, : self.eigenvectors + 1]

    def merges(self, momenta: np.ndarray, n_jets: int | None = None) -> Merges:
        """Cluster one event.

        Args:
            momenta: Two or more particles, (particles, 4): px, py, pz and E in GeV.
            n_jets: If given, merge until this many jets remain, whatever the cut-off. A negative
                `pt_power` then loses its sign.

        Returns:
            The pairs that merged, in order, with their generalised-kT distances as `merge` defines
            them.
        """
        # Anti-kT's order leaves the softest particles for last, so it has no exclusive jets.
        pt_power = abs(self.pt_power) if n_jets else self.pt_power
        points = self.embed(momenta)
        return merge(momenta, points @ points.T, pt_power, self.cutoff, n_jets)
