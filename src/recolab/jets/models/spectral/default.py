"""The default jets, which grow in the eigenspace of a graph Laplacian."""

import math
from dataclasses import dataclass

import numpy as np

from recolab.errors import InputError
from recolab.jets.data.kinematics import PT
from recolab.jets.models.cells import exclusive_kt, find_cells, join_cells
from recolab.jets.models.diffuse import diffuse_flow
from recolab.jets.models.history import Merges
from recolab.jets.models.spectral.embedding import cell_spectrum, embed_cells
from recolab.jets.models.spectral.graph import Spectrum
from recolab.jets.models.spectral.growth import Radius, grow_jets
from recolab.jets.models.spectral.published import PublishedDefinition
from recolab.jets.models.spectral.talk import TalkDefinition
from recolab.settings import check_number

SOFT_PT = 29.0


@dataclass(frozen=True, kw_only=True)
class SpectralDefinition:
    """Jets that grow by angles in the eigenspace of the event's graph Laplacian.

    Particles are first merged into cells (narrow Cambridge/Aachen jets), which are the graph's
    nodes. Each jet then grows from the hardest free cell, and takes the cells within its radius.

    The jets are infrared and collinear safe for any settings. Distances in the eigenspace are
    scaled to equal those in rapidity and azimuth between two lone soft particles. Round a hard core
    they are shorter, so a hard jet is far wider than `cutoff`.

    Attributes:
        width: The distance in rapidity and azimuth at which the affinity falls to 0.
        second_step: The weight of paths of two steps through the graph, which boosts the lowest
            modes: a mode with the eigenvalue 1 - s has the squared gain s + `second_step` s^2. With
            0, distances are just those in rapidity and azimuth.
        cutoff: The radius of the hardest jets, as a distance in the eigenspace.
        soft_radius: What the softest jets add to that radius, since their hadrons spread more
            widely.
        soft_pt: The jet pT, in GeV, at which half of `soft_radius` is added.
    """

    width: float = 1.74
    second_step: float = 120.0
    cutoff: float = 0.124
    soft_radius: float = 0.54
    soft_pt: float = SOFT_PT

    def __post_init__(self) -> None:
        check_number("width", self.width, 0.1, round(math.pi, 2))
        check_number("second_step", self.second_step, 0, 1_000_000)
        check_number("cutoff", self.cutoff, 0.001)
        check_number("soft_radius", self.soft_radius, 0)
        check_number("soft_pt", self.soft_pt, 0.001)
        if self.cutoff + self.soft_radius >= self.width:
            raise InputError(
                f"cutoff and soft_radius add up to {self.cutoff + self.soft_radius:g}, but no "
                f"distance exceeds the width, {self.width:g}. Lower them, or raise the width."
            )
        if not self.soft_radius and self.soft_pt != SOFT_PT:
            raise InputError("soft_pt has no effect while soft_radius is 0. Leave it out.")

    @staticmethod
    def published() -> PublishedDefinition:
        """Return the algorithm of JHEP 02 (2022) 165, with the paper's settings."""
        return PublishedDefinition()

    @staticmethod
    def talk() -> TalkDefinition:
        """Return a default `TalkDefinition`: the variant of H. Day-Hall's talk of January 2020."""
        return TalkDefinition()

    @classmethod
    def plane(cls) -> "SpectralDefinition":
        """Return a variant that grows jets by distances in rapidity and azimuth alone.

        It has `second_step=0`, and its other settings are tuned for that. As a baseline, it shows
        what the eigenspace adds.
        """
        return cls(width=3.14, second_step=0.0, cutoff=0.4, soft_radius=0.34, soft_pt=34.0)

    def spectrum(self, momenta: np.ndarray) -> Spectrum:
        """Compute the Laplacian's modes for one event's particles, (particles, 4) in GeV.

        The graph's nodes are cells, and each particle gets the row of its cell. The eigenvectors
        are scaled as in `cell_spectrum`, and are not orthonormal. This runs an eigensolver, which
        clustering does not need.
        """
        cells = find_cells(momenta)
        values, vectors = cell_spectrum(cells.places, diffuse_flow(cells.places), self.width)
        return Spectrum(values, vectors[cells.of_particle])

    def embed(self, momenta: np.ndarray) -> np.ndarray:
        """Compute the unit vectors by which one event's particles cluster, (particles, modes)."""
        eigenvalues, eigenvectors = self.spectrum(momenta)
        survivals = 1 - eigenvalues
        points = eigenvectors * np.sqrt(survivals + self.second_step * survivals**2)
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    def merges(self, momenta: np.ndarray, n_jets: int | None = None) -> Merges:
        """Cluster one event.

        Args:
            momenta: Two or more particles, (particles, 4): px, py, pz and E in GeV.
            n_jets: If given, run the plain kT algorithm until this many jets remain, without the
                eigenspace.

        Returns:
            The merges within cells, with their squared distances in rapidity and azimuth; then
            those of each jet as it grew, with their distances in the eigenspace. With `n_jets`, the
            result is that of `exclusive_kt`.
        """
        if n_jets:
            return exclusive_kt(momenta, n_jets)
        cells, width = find_cells(momenta), float(self.width)
        diffuse, order = diffuse_flow(cells.places), (-cells.places[PT]).argsort(kind="stable")
        embedding = embed_cells(cells.places, diffuse, width, float(self.second_step))
        radius = Radius(float(self.cutoff), float(self.soft_radius), float(self.soft_pt))
        return join_cells(cells, *grow_jets(cells.places, diffuse, order, embedding, width, radius))
