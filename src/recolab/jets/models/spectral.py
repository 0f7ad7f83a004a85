"""Spectral jets: the default's learnt walk, and the forms with one eigen-decomposition."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from recolab.errors import InputError
from recolab.jets.models.cells import exclusive_kt, find_cells
from recolab.jets.models.flow import MIDDLE
from recolab.jets.models.graph import AFFINITIES, LAPLACIANS, Spectrum, affinities
from recolab.jets.models.merging import Distance, Merges, Rule, merge
from recolab.jets.models.published import PublishedDefinition
from recolab.jets.models.walk import Layers, read_layers, walk
from recolab.settings import check_choice, check_count, check_number

EMBEDDINGS = {"diffusion": Distance.ANGLE, "lowest": Distance.EUCLIDEAN, "plane": Distance.PLANE}
LEARNT = "learnt"
CUTOFF = 0.471
GRAPH = ("affinity", "width", "neighbours", "laplacian")
UNUSED = {
    LEARNT: (*GRAPH, "steps", "eigenvectors", "pt_power", "soft_gain", "soft_pt"),
    "diffusion": ("weights", "subtract", "eigenvectors"),
    "lowest": ("weights", "subtract", "steps"),
    "plane": ("weights", "subtract", *GRAPH, "steps", "eigenvectors"),
}


@dataclass(frozen=True, kw_only=True)
class SpectralDefinition:
    """Jets from a random walk over the event's particles.

    The default walks along learnt affinities, takes pile-up out, and is infrared and collinear
    safe. Of the settings it takes only `weights`, `subtract` and `cutoff`. The other embeddings
    merge the particles among a Laplacian's eigenvectors, or in the plane. They are safe too, but
    for `lowest`, another `laplacian`, or `neighbours`.

    Attributes:
        weights: For `learnt`, a training's folder, checkpoint or network; None is the shipped.
        subtract: For `learnt`, whether the event's diffuse flow is estimated and taken out.
        affinity: How a pair's affinity falls with its distance in rapidity and azimuth:
            `gaussian`, `exponential`, `inverse_square` or `compact`.
        width: The scale of that fall.
        neighbours: If set, each particle keeps only this many edges.
        laplacian: `momentum_flow`, `normalised_cut` or `ratio_cut`.
        embedding: `learnt` needs no eigenvectors. `diffusion` damps each eigenvector by
            (1 - eigenvalue)^(steps / 2) and measures angles, scaled to equal rapidity-azimuth
            distances in an evenly filled event. `lowest` measures Euclidean distances in the first
            few eigenvectors. `plane` uses no graph.
        steps: For `diffusion`, the length of the random walk; need not be whole.
        eigenvectors: For `lowest`, how many are kept after the first.
        pt_power: The order of merging: -1 as in anti-kT, 0 as in Cambridge/Aachen, 1 as in kT.
        cutoff: The distance up to which a hard object merges. The jets of `learnt` grow in
            proportion to it.
        soft_gain: The squared cut-off grows by the factor 1 + soft_gain / (1 + (pT / soft_pt)^3),
            since a soft parton's hadrons spread more widely.
        soft_pt: In GeV.
    """

    weights: Any = None
    subtract: bool = True
    affinity: str = "gaussian"
    width: float = 0.391
    neighbours: int | None = None
    laplacian: str = "momentum_flow"
    embedding: str = LEARNT
    steps: float = 2.47
    eigenvectors: int = 8
    pt_power: float = -1.0
    cutoff: float = CUTOFF
    soft_gain: float = 4.18
    soft_pt: float = 16.0

    def __post_init__(self) -> None:
        check_choice("affinity", self.affinity, AFFINITIES)
        check_choice("laplacian", self.laplacian, LAPLACIANS)
        check_choice("embedding", self.embedding, UNUSED)
        if not isinstance(self.subtract, bool):
            raise InputError(f"subtract must be true or false, not {self.subtract!r}.")
        for name in ("width", "cutoff", "soft_pt"):
            check_number(name, getattr(self, name), 1e-6)
        check_number("steps", self.steps, 1)
        check_number("pt_power", self.pt_power, -1, 1)
        check_number("soft_gain", self.soft_gain, 0)
        check_count("eigenvectors", self.eigenvectors)
        if self.neighbours is not None:
            check_count("neighbours", self.neighbours)
        if self.embedding == LEARNT:
            for each in fields(self):
                if each.name in UNUSED[LEARNT] and getattr(self, each.name) != each.default:
                    raise InputError(
                        f"{each.name} has no effect with the embedding {LEARNT}. Leave it out, or "
                        "choose the embedding diffusion."
                    )
            _ = self.layers  # a wrong path should show before any long work

    @staticmethod
    def published() -> PublishedDefinition:
        """The algorithm of JHEP 02 (2022) 165, with the paper's settings."""
        return PublishedDefinition()

    @classmethod
    def talk(cls) -> "SpectralDefinition":
        """The form in which H. Day-Hall introduced the method in January 2020."""
        return cls(
            laplacian="ratio_cut",
            embedding="lowest",
            width=0.3,
            eigenvectors=24,
            pt_power=0.0,
            cutoff=0.1,
            soft_gain=0.0,
        )

    @classmethod
    def plane(cls) -> "SpectralDefinition":
        """The same merging with no eigenspace, tuned apart."""
        return cls(embedding="plane", cutoff=0.567, soft_gain=3.68, soft_pt=16.8)

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        idle = dict.fromkeys(UNUSED[self.embedding], f"with the embedding {self.embedding}")
        return idle if self.soft_gain else idle | {"soft_pt": "while soft_gain is 0"}

    @cached_property
    def layers(self) -> Layers:
        return read_layers(self.weights)

    def spectrum(self, momenta: np.ndarray) -> Spectrum:
        """For `learnt`, that of the walk over cells whose two steps the affinities are told of."""
        if self.embedding == LEARNT:
            cells = find_cells(momenta)
            eigenvalues, eigenvectors = _CELL_WALK.spectrum(cells.momenta)
            return Spectrum(eigenvalues, eigenvectors[cells.of_particle])
        affinity = affinities(momenta, self.affinity, self.width, self.neighbours)
        return LAPLACIANS[self.laplacian](affinity, momenta)

    def embed(self, momenta: np.ndarray) -> np.ndarray:
        """The particles' coordinates, (particles, dimensions)."""
        if self.embedding == "plane":
            return np.empty((len(momenta), 0))
        eigenvalues, eigenvectors = self.spectrum(momenta)
        if self.embedding == "lowest":
            # The first eigenvector is constant, so keeping it changes no distance. Dropping it
            # would drop an arbitrary mixture whenever the graph falls into pieces.
            return eigenvectors[:, : self.eigenvectors + 1]
        points = eigenvectors * (1 - eigenvalues) ** (self.steps / 2)
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    def merges(self, momenta: np.ndarray, n_jets: int | None = None) -> Merges:
        """The history of two or more particles, up to the cut-off or down to `n_jets`."""
        if self.embedding == LEARNT and n_jets:
            return exclusive_kt(momenta, n_jets)
        if self.embedding == LEARNT:
            return walk(momenta, self.layers, self.cutoff / CUTOFF, self.subtract)
        rule = Rule(
            EMBEDDINGS[self.embedding].value,
            scale=2.0 * self.steps * self.width**2,
            # Anti-kT's order leaves the softest particles for last, so it has no exclusive jets.
            pt_power=float(abs(self.pt_power) if n_jets else self.pt_power),
            cutoff=float(self.cutoff),
            soft_gain=0.0 if n_jets else float(self.soft_gain),
            soft_pt=float(self.soft_pt),
        )
        points = self.embed(momenta)
        return merge(momenta, points @ points.T, rule, n_jets)


_CELL_WALK = SpectralDefinition(embedding="diffusion", affinity="compact", width=MIDDLE)
Definition = SpectralDefinition | PublishedDefinition
