"""The default algorithm: each cell steps along its strongest edge, and walks end at jets."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

from recolab.errors import InputError
from recolab.jets.models.cells import CELL_AREA, find_cells
from recolab.jets.models.diffuse import diffuse_flow
from recolab.jets.models.flow import FEATURES, REACH, build_graph
from recolab.jets.models.merging import Merges

SHIPPED = Path(__file__).parents[1] / "weights" / "affinity.json"
# GeV a unit of area. Subtraction sets in where an underlying event alone hardly reaches.
NO_SUBTRACTION, FULL_SUBTRACTION = 8.0, 12.0
ROLE, SEED_NEAR = FEATURES.index("role"), FEATURES.index("seed_near")
LEAST_REACH = 0.3  # of a seed with over 20 GeV near it; a softer one may leave its cells to others
LEAST_KEPT = 1e-3  # so that every jet has a direction
STRAY = 2.0  # the `doubt` of a cell that joins no seed

Layers = Sequence[tuple[Any, Any]]  # weights (inputs, outputs) and biases, in NumPy or PyTorch


def judge_edges(layers: Layers, lengths: Any, features: Any) -> tuple[Any, Any]:
    """Each edge's log-affinity, which is 0 to stay; and its doubt, for `kept_share`."""
    values = features - 0.7
    for weights, biases in layers[:-1]:
        values = (values @ weights + biases).clip(min=0)
    size, doubt, weight = (values @ layers[-1][0] + layers[-1][1]).clip(-4, 4).T
    least = LEAST_REACH * (features[:, SEED_NEAR] ** 2).clip(0.1, 1)
    reach = least + (REACH - least) / (1 + math.e ** (-3 * size))
    affinity = (1 - lengths / reach) * 3 ** weight.clip(-1.5, 1) * (features[:, ROLE] >= 0)
    return affinity, 2 * doubt + 0.5


def kept_share(pt: Any, diffuse: Any, doubt: Any) -> Any:
    """Half is kept of a cell that holds exp(`doubt`) times the diffuse flow in its area."""
    strength = (diffuse - NO_SUBTRACTION) / (FULL_SUBTRACTION - NO_SUBTRACTION)
    level = (diffuse * CELL_AREA * math.e**doubt) ** 2
    return 1 - strength.clip(0, 1 - LEAST_KEPT) * level / (level + pt**2)


def walk(momenta: np.ndarray, layers: Layers, stretch: float, subtract: bool) -> Merges:
    """The merges within cells, then the cells' steps from the strongest down."""
    cells = find_cells(momenta)
    count = len(cells.ids)
    diffuse = diffuse_flow(cells.places) if subtract else np.zeros(count)
    _, edges, lengths, features = build_graph(cells.places, diffuse, REACH * stretch)
    affinities, doubts = judge_edges(layers, lengths / stretch, features)

    target, strongest, doubt = np.arange(count), np.zeros(count), np.full(count, STRAY)
    _step(edges, affinities, doubts, target, strongest, doubt)
    movers = (-strongest).argsort(kind="stable")[: np.count_nonzero(strongest)]
    pairs = _join(movers, target, cells.ids, len(momenta) + len(cells.merges.pairs))

    kept = None
    if diffuse.max() > NO_SUBTRACTION:
        kept = kept_share(cells.places[0], diffuse, doubt)[cells.of_particle]
    distances = np.concatenate([cells.merges.distances, np.exp(-strongest[movers])])
    return Merges(np.concatenate([cells.merges.pairs, pairs]), distances, kept)


def read_layers(source: Any) -> Layers:
    """Of a network, a training's folder or a checkpoint; or the shipped ones, with no PyTorch."""
    if source is None:
        return _shipped_layers()
    network = source
    if isinstance(source, str | Path):
        from recolab.runs.loading import load

        network = load(source, "cpu")
    if not hasattr(network, "plain_layers"):
        raise InputError(f"The weights {source} are not from `train experiment=jets_affinity`.")
    return _as_arrays(network.plain_layers())


@cache
def _shipped_layers() -> Layers:
    return _as_arrays(json.loads(SHIPPED.read_text(encoding="utf-8")))


def _as_arrays(layers: Layers) -> Layers:
    return [(np.array(weights), np.array(biases)) for weights, biases in layers]


@numba.njit(cache=True)
def _step(
    edges: np.ndarray,
    affinities: np.ndarray,
    doubts: np.ndarray,
    target: np.ndarray,
    strongest: np.ndarray,
    doubt: np.ndarray,
) -> None:
    """Each cell takes its strongest edge, or else stays."""
    for e in range(len(edges)):
        cell, seed = edges[e, 0], edges[e, 1]
        if cell == seed:
            doubt[cell] = doubts[e] if target[cell] == cell else doubt[cell]
        elif affinities[e] > strongest[cell]:
            strongest[cell], target[cell], doubt[cell] = affinities[e], seed, doubts[e]


@numba.njit(cache=True)
def _join(movers: np.ndarray, target: np.ndarray, ids: np.ndarray, next_id: int) -> np.ndarray:
    """The pairs of ids that the steps merge. A seed that has moved on has the id -1."""
    pairs = np.empty((len(movers), 2), np.int64)
    for step in range(len(movers)):
        cell, seed = movers[step], target[movers[step]]
        while ids[seed] < 0:
            seed = target[seed]
        pairs[step, 0], pairs[step, 1] = ids[seed], ids[cell]
        ids[seed], ids[cell] = next_id + step, -1
    return pairs
