"""An event as training sees it: its graph, the same after a small shake, and the truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from recolab.jets.models.cells import find_cells
from recolab.jets.models.diffuse import diffuse_flow
from recolab.jets.models.flow import Graph, build_graph
from recolab.jets.models.walk import NO_SUBTRACTION
from recolab.jets.training.reward import Truth

EMISSIONS, EMISSION_PT = 10, 0.1  # of a shake; GeV
TURNED, TURN = 5, 0.004  # the hardest cells that a shake turns about the beam; rad


class Example(NamedTuple):
    cells: np.ndarray  # these five as in `Truth`
    edges: np.ndarray
    seeds: np.ndarray
    bosons: np.ndarray
    least_pt: np.ndarray
    inputs: np.ndarray  # (edges, 1 + FEATURES): length and features
    loads: np.ndarray  # (edges, 3): the cell's pT, its diffuse flow, and its hard collision's pT
    shakes: np.ndarray  # what a shake adds to `inputs`; 0 under pile-up


class Batch(NamedTuple):
    truth: Truth
    inputs: torch.Tensor
    loads: torch.Tensor
    shakes: torch.Tensor


def make_example(
    momenta: np.ndarray,
    hard: np.ndarray,
    bosons: np.ndarray,
    least_pt: float,
    rng: np.random.Generator,
) -> Example:
    """`hard` is the pT of each particle that comes from the hard collision."""
    cells = find_cells(momenta)
    diffuse = diffuse_flow(cells.places)
    graph = build_graph(cells.places, diffuse)
    inputs, by_cell = _inputs(graph), graph.edges[:, 0].argsort(kind="stable")
    shakes = np.zeros(inputs.shape, np.float16)
    if diffuse.max() < NO_SUBTRACTION:
        rows, shaken = _shaken(cells.places, graph, rng)
        shakes[rows] = shaken - inputs[rows]
    loads = np.stack([cells.places[0], diffuse, np.bincount(cells.of_particle, hard)], axis=1)
    return Example(
        np.column_stack([cells.momenta, np.bincount(cells.of_particle)]),
        graph.edges[by_cell],
        graph.seeds.copy(),
        bosons,
        np.array([least_pt]),
        inputs[by_cell].astype(np.float16),
        loads[graph.edges[by_cell, 0]].astype(np.float32),
        shakes[by_cell],
    )


def collate(examples: Sequence[Example]) -> Batch:
    cells, edges, seeds, bosons, least_pt, *rest = map(np.concatenate, zip(*examples, strict=True))
    sizes = np.array([list(map(len, example[:4])) for example in examples])
    starts = np.cumsum([(0, 0, 0, 0), *sizes], axis=0)
    edges += np.repeat(starts[:-1, 0], sizes[:, 1])[:, None]
    seeds += np.repeat(starts[:-1, 0], sizes[:, 2])
    truth = Truth(cells, edges, seeds, bosons, least_pt, starts[:, 1:].copy())
    return Batch(truth, *map(torch.from_numpy, rest))


def _inputs(graph: Graph) -> np.ndarray:
    return np.column_stack([graph.lengths, graph.features])


def _shaken(
    places: np.ndarray, graph: Graph, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the edges that outlive a shake, and their new inputs."""
    low, high = [[EMISSION_PT, places[1, 0], -np.pi], [EMISSION_PT, places[1, -1], np.pi]]
    moved = np.column_stack([places, rng.uniform(low, high, (EMISSIONS, 3)).T])
    hardest = (-places[0]).argsort()[:TURNED]
    moved[2, hardest] += rng.choice([-TURN, TURN], len(hardest))
    order = moved[1].argsort(kind="stable")
    moved = np.ascontiguousarray(moved[:, order])
    after = build_graph(moved, diffuse_flow(moved))
    keys = (edges @ [1, len(order)] for edges in (graph.edges, order[after.edges]))
    _, rows, new_rows = np.intersect1d(next(keys), next(keys), True, return_indices=True)
    return rows, _inputs(after)[new_rows]
