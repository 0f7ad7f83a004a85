"""Learnt jets: each cell steps to the seed that a small network binds it to most strongly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from recolab.compiling import cached_njit
from recolab.errors import InputError
from recolab.jets.models.cells import cambridge_aachen, exclusive_kt, find_cells, join_cells
from recolab.jets.models.history import Merges
from recolab.jets.models.learnt.flow import CELL, REACH, ROLE, SEED, SEED_NEAR, build_graph
from recolab.settings import check_number

LEAST_REACH = 0.3  # of a seed with over 20 GeV near it; a softer one may leave its cells to others
SOFT_RADIUS = 0.7  # of jets that are too soft for the network to judge

Layers = Sequence[tuple[Any, Any]]  # weights (inputs, outputs) and biases, in NumPy or PyTorch


@dataclass(frozen=True, kw_only=True)
class LearntDefinition:
    """Jets from affinities that a network has learnt on simulated bosons.

    Particles are first merged into cells (narrow Cambridge/Aachen jets), of which the locally
    hardest are seeds. Each cell joins the seed to which the network gives it the highest affinity,
    if that exceeds 1. The remaining cells are clustered by Cambridge/Aachen.

    The jets are infrared and collinear safe whatever the weights. No eigenvector is used.

    Attributes:
        weights: The shipped model's name; or the folder, checkpoint or network of a training
            with `experiment=jets_affinity`.
        scale: A factor, from 0.1 to 2, on the radius of every jet.

    Raises:
        InputError: If `scale` is out of range or `weights` name no such network. The weights are
            loaded at once.
    """

    weights: Any = "jets_affinity"
    scale: float = 1.0

    def __post_init__(self) -> None:
        check_number("scale", self.scale, 0.1, 2)
        _ = self.layers  # a wrong path should show before any long work

    @cached_property
    def network(self) -> Any:
        """The `Affinity` network that `weights` names."""
        from recolab.runs.loading import load

        given = self.weights
        network = load(given, "cpu") if isinstance(given, str | Path) else given
        if not hasattr(network, "numpy_layers"):
            raise InputError(f"The weights {given} are not from `train experiment=jets_affinity`.")
        return network

    @cached_property
    def layers(self) -> Layers:
        """The network's weights and biases as NumPy arrays."""
        return self.network.numpy_layers()

    @cached_property
    def quiet_flow(self) -> float:
        """The `quiet_flow` of `build_graph` that the training used, in GeV per unit area."""
        return self.network.quiet_flow

    def __getstate__(self) -> dict[str, Any]:
        # A worker process needs only the arrays, and is spared importing PyTorch.
        name = self.weights if isinstance(self.weights, str | Path) else None
        taken = {"layers": self.layers, "quiet_flow": self.quiet_flow}
        return {"weights": name, "scale": self.scale, **taken}

    def merges(self, momenta: np.ndarray, n_jets: int | None = None) -> Merges:
        """Cluster one event.

        Args:
            momenta: Two or more particles, (particles, 4): px, py, pz and E in GeV.
            n_jets: If given, run the plain kT algorithm until this many jets remain, without the
                network.

        Returns:
            The merges within cells, then those of cells with their seeds from the highest affinity
            down, then those among the cells that no seed took. The distance is 1 / affinity for the
            second kind, and else the squared distance in rapidity and azimuth. With `n_jets`, the
            result is that of `exclusive_kt`.
        """
        if n_jets:
            return exclusive_kt(momenta, n_jets)
        cells = find_cells(momenta)
        graph = build_graph(cells.places, self.quiet_flow, REACH * self.scale)
        affinities, _ = judge_edges(self.layers, graph.lengths / self.scale, graph.features)
        target, strongest = _strongest_edges(len(cells.ids), graph.edges, affinities)
        movers = (-strongest).argsort(kind="stable")[: np.count_nonzero(strongest)]

        is_left = strongest == 0
        is_left[graph.seeds] = False
        left = is_left.nonzero()[0]
        pairs, gaps = cambridge_aachen(cells.momenta[left], SOFT_RADIUS * self.scale)
        return join_cells(
            cells,
            np.concatenate([np.column_stack([target[movers], movers]), left[pairs]]),
            np.concatenate([np.exp(-strongest[movers]), gaps]),
        )


def judge_edges(layers: Layers, lengths: Any, features: Any) -> tuple[Any, Any]:
    """Run the network on edges. The arrays may be NumPy's or PyTorch's.

    Args:
        layers: The network's weights and biases.
        lengths: The distance from each edge's cell to its seed in rapidity and azimuth, (edges,).
        features: (edges, len(FEATURES)), as `build_graph` gives them.

    Returns:
        Each edge's log-affinity, and its reach: the length at which the log-affinity falls to 0.
        Both are (edges,). A cell joins the seed of its strongest edge if that log-affinity is
        positive.
    """
    values = features - 0.7
    for weights, biases in layers[:-1]:
        values = values @ weights
        values += biases
        values = values.clip(0.0, math.inf)
    outputs = (layers[-1][0].T @ values.T + layers[-1][1][:, None]).clip(-4.0, 4.0)
    least = LEAST_REACH * (features[:, SEED_NEAR] ** 2).clip(0.1, 1.0)
    reach = least + (REACH - least) / (1 + math.e ** (-3 * outputs[0]))
    strength = 3.0 ** outputs[-1].clip(-1.5, 1.0) * (features[:, ROLE] >= 0)
    return (1 - lengths / reach) * strength, reach


@cached_njit()
def _strongest_edges(
    count: int, edges: np.ndarray, affinities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the seed and the log-affinity of each cell's strongest edge, or itself and 0."""
    target, strongest = np.arange(count), np.zeros(count)
    for e in range(len(edges)):
        cell, seed = edges[e, CELL], edges[e, SEED]
        if affinities[e] > strongest[cell]:
            strongest[cell], target[cell] = affinities[e], seed
    return target, strongest
