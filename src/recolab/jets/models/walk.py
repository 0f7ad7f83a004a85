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
        values = values @ weights
        values += biases
        values = values.clip(0.0, math.inf)
    size, doubt, weight = (layers[-1][0].T @ values.T + layers[-1][1][:, None]).clip(-4.0, 4.0)
    least = LEAST_REACH * (features[:, SEED_NEAR] ** 2).clip(0.1, 1.0)
    reach = least + (REACH - least) / (1 + math.e ** (-3 * size))
    affinity = (1 - lengths / reach) * 3.0 ** weight.clip(-1.5, 1.0) * (features[:, ROLE] >= 0)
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

    target, strongest, doubt = _step(count, edges, affinities, doubts)
    order = (-strongest).argsort(kind="stable")
    earlier, gaps, _ = cells.merges
    pairs, distances = _join(order, target, strongest, cells.ids, earlier, gaps)
    if diffuse.max() <= NO_SUBTRACTION:
        return Merges(pairs, distances)
    return Merges(pairs, distances, kept_share(cells.places[0], diffuse, doubt)[cells.of_particle])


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
    count: int, edges: np.ndarray, affinities: np.ndarray, doubts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The end, log-affinity and doubt of each cell's strongest edge. With none, a cell stays."""
    target, strongest, doubt = np.empty(count, np.int64), np.zeros(count), np.empty(count)
    for cell in range(count):
        target[cell], doubt[cell] = cell, STRAY
    for e in range(len(edges)):
        cell, seed = edges[e, 0], edges[e, 1]
        if cell == seed:
            doubt[cell] = doubts[e] if target[cell] == cell else doubt[cell]
        elif affinities[e] > strongest[cell]:
            strongest[cell], target[cell], doubt[cell] = affinities[e], seed, doubts[e]
    return target, strongest, doubt


@numba.njit(cache=True)
def _join(
    order: np.ndarray,
    target: np.ndarray,
    strongest: np.ndarray,
    ids: np.ndarray,
    earlier: np.ndarray,
    gaps: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The `earlier` pairs of ids and their `gaps`, followed by those of the steps."""
    done, particles = len(earlier), len(earlier) + len(ids)
    pairs, distances = np.empty((particles, 2), np.int64), np.empty(particles)
    for k in range(done):
        pairs[k, 0], pairs[k, 1], distances[k] = earlier[k, 0], earlier[k, 1], gaps[k]
    for cell in order:
        seed = target[cell]
        if seed != cell:
            while ids[seed] < 0:  # it has moved on
                seed = target[seed]
            pairs[done, 0], pairs[done, 1] = ids[seed], ids[cell]
            distances[done], ids[seed], ids[cell] = np.exp(-strongest[cell]), particles + done, -1
            done += 1
    return pairs[:done], distances[:done]
