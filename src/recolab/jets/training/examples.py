"""Events as training sees them: their graphs, the truth, and the effect of a small shake.

A "shake" adds a few soft emissions to an event and rotates its hardest cells a little about the
beam. Training penalises the cells that a shake would send to another jet.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from recolab.jets.data.arrays import sum_by
from recolab.jets.data.grid import median_densities
from recolab.jets.data.kinematics import PHI, PT, Y, massless
from recolab.jets.models.areas import area_ghosts, diffuse_momenta
from recolab.jets.models.cells import find_cells
from recolab.jets.models.ghosts import GHOST_SCALE
from recolab.jets.models.learnt.flow import CELL, QUIET_FLOW, Graph, build_graph
from recolab.jets.training.reward import Truth

EMISSIONS, EMISSION_PT = 10, 0.1  # of a shake; GeV
TURNED, TURN = 5, 0.002  # the hardest cells that a shake turns about the beam; rad
SPRAYS = 200  # made-up events with nothing hard
GHOST_AREA = 0.04  # coarser than in use, to spare time and memory
LENGTH, FIRST_FEATURE = 0, 1  # the columns of an edge's inputs


class Scene(NamedTuple):
    """One set of particles as a graph, with its truth.

    `Truth` describes the first seven arrays, and `Batch` the last two.
    """

    cells: np.ndarray
    edges: np.ndarray
    seeds: np.ndarray
    bosons: np.ndarray
    axes: np.ndarray
    jet_cuts: np.ndarray
    pileup: np.ndarray
    inputs: np.ndarray
    shakes: np.ndarray


# One event: a scene; or one with pile-up, and then its twin without.
Example = tuple[Scene, ...]


class Batch(NamedTuple):
    """Several scenes, end to end.

    Attributes:
        truth: What the reward needs, in NumPy.
        inputs: Each edge's length and then its features, (edges, 1 + len(FEATURES)) in float16.
        shakes: The change of `inputs` under a shake, in the same shape. It is 0 for events with
            pile-up and their twins, which are not shaken, and for edges that the shake removes.
    """

    truth: Truth
    inputs: torch.Tensor
    shakes: torch.Tensor


@dataclass(frozen=True)
class ExampleMaker:
    """Turns events into training examples.

    Attributes:
        rng: Draws the shakes and the ghosts.
        max_eta: The |rapidity| up to which ghosts are laid and pile-up is measured.
        quiet_flow: Passed to `build_graph`, in GeV per unit area.
    """

    rng: np.random.Generator
    max_eta: float = 2.5
    quiet_flow: float = QUIET_FLOW

    def clean(self, momenta: np.ndarray, bosons: np.ndarray, jet_cut: float) -> Example:
        """Make the example of an event without pile-up, whose jets are the sums of their particles.

        Args:
            momenta: The event's particles, (particles, 4) in GeV.
            bosons: The event's rows of `Truth.bosons`.
            jet_cut: The least pT of a jet that counts, in GeV.
        """
        cells = find_cells(momenta)
        graph = build_graph(cells.places, self.quiet_flow)
        loads = np.column_stack([cells.momenta, np.bincount(cells.of_particle)])
        return (_scene(graph, loads, bosons, jet_cut, 0.0, self._shakes(cells.places, graph)),)

    def with_pileup(
        self, crowded: np.ndarray, clean: np.ndarray, bosons: np.ndarray, jet_cut: float
    ) -> Example:
        """Make the example of an event with pile-up and its twin without, both area-subtracted.

        The twin is the same event without pile-up. It only shows what pT the jets should have, so
        its bosons and jets are not scored.

        Args:
            crowded: The event's particles with pile-up, (particles, 4) in GeV.
            clean: The particles of the hard collision alone.
            bosons: The event's rows of `Truth.bosons`.
            jet_cut: The least pT of a jet that counts, in GeV.
        """
        graph, loads, rho = self._subtracted(crowded)
        twin, twin_loads, _ = self._subtracted(clean)
        return (
            _scene(graph, loads, bosons, jet_cut, max(rho, 1e-6)),
            _scene(twin, twin_loads, bosons[:0], np.inf, 0.0),
        )

    def _subtracted(self, momenta: np.ndarray) -> tuple[Graph, np.ndarray, float]:
        """Return the graph with ghosts, its cells' loads after area subtraction, and rho."""
        ghosts = area_ghosts(self.max_eta, GHOST_AREA, self.rng)
        cells = find_cells(np.concatenate([momenta, GHOST_SCALE * ghosts]))
        densities = median_densities(momenta, np.array([len(momenta)]), self.max_eta)
        count = len(cells.ids)
        of_particle, of_ghost = np.split(cells.of_particle, [len(momenta)])
        left = cells.momenta - diffuse_momenta(sum_by(of_ghost, ghosts, count), densities)
        loads = np.column_stack([left, np.bincount(of_particle, minlength=count)])
        (rho,), _ = densities
        return build_graph(cells.places, self.quiet_flow), loads, rho

    def _shakes(self, places: np.ndarray, graph: Graph) -> np.ndarray:
        """Shake the event, and return the change in the inputs of the edges that outlive that."""
        low, high = [EMISSION_PT, places[Y, 0], -np.pi], [EMISSION_PT, places[Y, -1], np.pi]
        moved = np.column_stack([places, self.rng.uniform(low, high, (EMISSIONS, 3)).T])
        hardest = (-places[PT]).argsort()[:TURNED]
        moved[PHI, hardest] += self.rng.choice([-TURN, TURN], len(hardest))
        order = moved[Y].argsort(kind="stable")
        after = build_graph(np.ascontiguousarray(moved[:, order]), self.quiet_flow)

        # One number for each pair of cell and seed, by which the two graphs' edges are matched.
        old_keys, new_keys = graph.edges @ [1, len(order)], order[after.edges] @ [1, len(order)]
        _, rows, new_rows = np.intersect1d(
            old_keys, new_keys, assume_unique=True, return_indices=True
        )
        inputs = _inputs(graph)
        shakes = np.zeros(inputs.shape, np.float16)
        shakes[rows] = _inputs(after)[new_rows] - inputs[rows]
        return shakes


def spray_inputs(rng: np.random.Generator) -> torch.Tensor:
    """Return the network's inputs for `SPRAYS` random events that hold only soft particles.

    Each event has one narrow cluster of particles, and a few scattered ones.

    Returns:
        Each edge's length and then its features, as in `Batch.inputs` but in float32.
    """
    inputs = []
    for count, strays in rng.integers([5, 0], [40, 20], (SPRAYS, 2)):
        places = rng.normal(0, rng.uniform(0.05, 0.3), (2, count))
        places = np.column_stack([places, rng.uniform(-2.5, 2.5, (2, strays))])
        cells = find_cells(massless(0.5 + rng.exponential(0.5, count + strays), *places))
        inputs.append(_inputs(build_graph(cells.places)))
    return torch.from_numpy(np.concatenate(inputs)).float()


def collate(examples: Sequence[Example]) -> Batch:
    """Join examples into a batch, and renumber their cells consecutively across the batch."""
    scenes = [scene for example in examples for scene in example]
    joined = Scene(*map(np.concatenate, zip(*scenes, strict=True)))
    sizes = np.array([(len(each.edges), len(each.seeds), len(each.bosons)) for each in scenes])
    edge_counts, seed_counts, _ = sizes.T
    first_cells = np.cumsum([0, *(len(scene.cells) for scene in scenes[:-1])])
    truth = Truth(
        cells=joined.cells,
        edges=joined.edges + np.repeat(first_cells, edge_counts)[:, None],
        seeds=joined.seeds + np.repeat(first_cells, seed_counts),
        bosons=joined.bosons,
        axes=joined.axes,
        jet_cuts=joined.jet_cuts,
        pileup=joined.pileup,
        starts=np.cumsum([(0, 0, 0), *sizes], axis=0),
    )
    return Batch(truth, torch.from_numpy(joined.inputs), torch.from_numpy(joined.shakes))


def _scene(
    graph: Graph,
    loads: np.ndarray,
    bosons: np.ndarray,
    jet_cut: float,
    pileup: float,
    shakes: np.ndarray | None = None,
) -> Scene:
    by_cell = graph.edges[:, CELL].argsort(kind="stable")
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
