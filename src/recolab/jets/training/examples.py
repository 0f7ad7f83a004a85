"""Events as training sees them: their graphs, the same after a small shake, and the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from recolab.jets.data.arrays import sum_by
from recolab.jets.data.grid import median_densities
from recolab.jets.data.kinematics import massless
from recolab.jets.models.areas import area_ghosts, diffuse_momenta
from recolab.jets.models.cells import find_cells
from recolab.jets.models.ghosts import GHOST_SCALE
from recolab.jets.models.learnt.flow import QUIET_FLOW, Graph, build_graph
from recolab.jets.training.reward import Truth

EMISSIONS, EMISSION_PT = 10, 0.1  # of a shake; GeV
TURNED, TURN = 5, 0.002  # the hardest cells that a shake turns about the beam; rad
SPRAYS = 200  # made-up events with nothing hard
GHOST_AREA = 0.04  # coarser than in use, to spare time and memory


class Scene(NamedTuple):
    """One set of particles as a graph. `Truth` describes the first seven arrays."""

    cells: np.ndarray
    edges: np.ndarray
    seeds: np.ndarray
    bosons: np.ndarray
    axes: np.ndarray
    jet_cuts: np.ndarray
    pileup: np.ndarray
    inputs: np.ndarray  # (edges, 1 + FEATURES): length and features
    shakes: np.ndarray  # what a shake adds to `inputs`; 0 where none is tried


# One event: a scene; or one with pile-up, and then its twin without.
Example = tuple[Scene, ...]


class Batch(NamedTuple):
    """Several scenes, end to end."""

    truth: Truth
    inputs: torch.Tensor
    shakes: torch.Tensor


@dataclass(frozen=True)
class ExampleMaker:
    """Turns events into examples.

    Its methods take four-momenta, (particles, 4) in GeV; rows as in `Truth.bosons`; and the least
    pT of a jet that counts.

    Attributes:
        rng: Draws shakes and ghosts.
        max_eta: The acceptance, within which areas are subtracted.
        quiet_flow: The setting of `build_graph`.
    """

    rng: np.random.Generator
    max_eta: float = 2.5
    quiet_flow: float = QUIET_FLOW

    def clean(self, momenta: np.ndarray, bosons: np.ndarray, jet_cut: float) -> Example:
        """An event without pile-up, whose jets are the sums of their particles."""
        cells = find_cells(momenta)
        graph = build_graph(cells.places, self.quiet_flow)
        loads = np.column_stack([cells.momenta, np.bincount(cells.of_particle)])
        return (_scene(graph, loads, bosons, jet_cut, 0.0, self._shakes(cells.places, graph)),)

    def with_pileup(
        self, crowded: np.ndarray, clean: np.ndarray, bosons: np.ndarray, jet_cut: float
    ) -> Example:
        """An event with pile-up and its twin without, both under area subtraction.

        The twin only shows what pT the jets should have. It has no bosons, and no jet that counts.
        """
        graph, loads, rho = self._subtracted(crowded)
        twin, twin_loads, _ = self._subtracted(clean)
        return (
            _scene(graph, loads, bosons, jet_cut, max(rho, 1e-6)),
            _scene(twin, twin_loads, bosons[:0], np.inf, 0.0),
        )

    def _subtracted(self, momenta: np.ndarray) -> tuple[Graph, np.ndarray, float]:
        """The graph with ghosts; its cells less the diffuse flow in their ghosts' area; and rho."""
        ghosts = area_ghosts(self.max_eta, GHOST_AREA, self.rng)
        cells = find_cells(np.concatenate([momenta, GHOST_SCALE * ghosts]))
        densities = median_densities(momenta, np.array([len(momenta)]), self.max_eta)
        count, (of_particle, of_ghost) = len(cells.ids), np.split(cells.of_particle, [len(momenta)])
        left = cells.momenta - diffuse_momenta(sum_by(of_ghost, ghosts, count), densities)
        loads = np.column_stack([left, np.bincount(of_particle, minlength=count)])
        return build_graph(cells.places, self.quiet_flow), loads, densities[0, 0]

    def _shakes(self, places: np.ndarray, graph: Graph) -> np.ndarray:
        """How soft emissions and small turns change the inputs of the edges that outlive them."""
        low, high = [[EMISSION_PT, places[1, 0], -np.pi], [EMISSION_PT, places[1, -1], np.pi]]
        moved = np.column_stack([places, self.rng.uniform(low, high, (EMISSIONS, 3)).T])
        hardest = (-places[0]).argsort()[:TURNED]
        moved[2, hardest] += self.rng.choice([-TURN, TURN], len(hardest))
        order = moved[1].argsort(kind="stable")
        after = build_graph(np.ascontiguousarray(moved[:, order]), self.quiet_flow)
        keys = (edges @ [1, len(order)] for edges in (graph.edges, order[after.edges]))
        _, rows, new_rows = np.intersect1d(next(keys), next(keys), True, return_indices=True)
        inputs = _inputs(graph)
        shakes = np.zeros(inputs.shape, np.float16)
        shakes[rows] = _inputs(after)[new_rows] - inputs[rows]
        return shakes


def spray_inputs(rng: np.random.Generator) -> torch.Tensor:
    """The edges of events that hold one spray of soft particles, and a few strays.

    Returns:
        Rows of an edge's length and its features.
    """
    inputs = []
    for count, strays in rng.integers([5, 0], [40, 20], (SPRAYS, 2)):
        places = rng.normal(0, rng.uniform(0.05, 0.3), (2, count))
        places = np.column_stack([places, rng.uniform(-2.5, 2.5, (2, strays))])
        cells = find_cells(massless(0.5 + rng.exponential(0.5, count + strays), *places))
        inputs.append(_inputs(build_graph(cells.places)))
    return torch.from_numpy(np.concatenate(inputs)).float()


def collate(examples: Sequence[Example]) -> Batch:
    """Join examples, and number their cells through the whole batch."""
    scenes = [scene for example in examples for scene in example]
    cells, edges, seeds, *rest, inputs, shakes = map(np.concatenate, zip(*scenes, strict=True))
    sizes = np.array([list(map(len, scene[:4])) for scene in scenes])
    starts = np.cumsum([(0, 0, 0, 0), *sizes], axis=0)
    edges = edges + np.repeat(starts[:-1, 0], sizes[:, 1])[:, None]
    seeds += np.repeat(starts[:-1, 0], sizes[:, 2])
    bosons, axes, jet_cuts, pileup = rest
    truth = Truth(cells, edges, seeds, bosons, axes, jet_cuts, pileup, starts[:, 1:].copy())
    return Batch(truth, torch.from_numpy(inputs), torch.from_numpy(shakes))


def _scene(
    graph: Graph,
    loads: np.ndarray,
    bosons: np.ndarray,
    jet_cut: float,
    pileup: float,
    shakes: np.ndarray | None = None,
) -> Scene:
    by_cell = graph.edges[:, 0].argsort(kind="stable")
    inputs = _inputs(graph)[by_cell].astype(np.float16)
    return Scene(
        loads.astype(np.float32),
        graph.edges[by_cell].astype(np.int32),
        graph.seeds.copy(),
        bosons,
        graph.axes,
        np.array([jet_cut]),
        np.array([pileup]),
        inputs,
        np.broadcast_to(np.float16(0), inputs.shape) if shakes is None else shakes[by_cell],
    )


def _inputs(graph: Graph) -> np.ndarray:
    return np.column_stack([graph.lengths, graph.features])
