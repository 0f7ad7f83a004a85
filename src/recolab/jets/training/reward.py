"""The reward of a clustering in training, and its change if one cell had joined another seed.

Each cell takes at most one "step": along one of its edges to a seed. Tagging and cuts have no
gradient, so the reward is recomputed for each step that the cell could have taken instead. A jet
keeps its seed's axis meanwhile, and its pT is counted along that axis, so that subtraction can make
it negative.
"""

from typing import NamedTuple

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import ENERGY, PX, PY, PZ
from recolab.jets.evaluation.tags import TAG_RADIUS, WINDOW
from recolab.jets.models.learnt.flow import CELL, SEED

CENTRE = 0.99  # of the window: to fill a jet up to the true mass would only add background
EDGE = 0.045  # the softness of the window's edges, as a share of the mass
CUT_EDGE = 0.15  # the same for the cut on pT, where jets are counted
CROWDED_COUNT = 0.4  # what a jet counts as under pile-up; more would pull all pT down there
UNLIKELY = 0.002  # steps with a lower chance are not scored
COMPARED_PT = (20.0, 60.0)  # GeV; the jets whose shift under pile-up is measured
MATCH_RADIUS = 0.3  # between a jet and its twin without pile-up

# A load is the row that sums up a cell or a jet: its four-momentum and its number of particles.
SIZE, LOAD_COLUMNS = 4, 5
BOSON_MASS, FIRST_QUARK = 0, 1  # columns of `Truth.bosons`; a quark takes two, as an axis does
AXIS_Y, AXIS_PHI = range(2)  # columns of `Truth.axes`
EDGE_START, SEED_START, BOSON_START = range(3)  # columns of `Truth.starts`


class Truth(NamedTuple):
    """All that the reward needs of a batch of scenes, which lie end to end.

    A scene is one event's graph. A scene with pile-up is followed by its "twin", the same event
    without pile-up. A "load" is px, py, pz and E in GeV, and then the number of particles.

    Attributes:
        cells: Each cell's load after any area subtraction, (cells, `LOAD_COLUMNS`).
        edges: The rows in `cells` of each edge's cell and seed, (edges, 2), sorted by cell.
        seeds: The rows in `cells` of the seeds, from the hardest down in each scene.
        bosons: Each boson's mass, and the rapidity and azimuth of each of its quarks, (bosons, 5).
        axes: Each seed's rapidity and azimuth, (seeds, 2).
        jet_cuts: For each scene, the least pT of a jet that counts, in GeV; infinite for a twin.
        pileup: Each scene's rho in GeV per unit area; 0 without pile-up.
        starts: Each scene's first edge, seed and boson, and then their totals: (scenes + 1, 3).
    """

    cells: np.ndarray
    edges: np.ndarray
    seeds: np.ndarray
    bosons: np.ndarray
    axes: np.ndarray
    jet_cuts: np.ndarray
    pileup: np.ndarray
    starts: np.ndarray


class Walk(NamedTuple):
    """The jets that one choice of steps makes. Seeds are numbered by their row in `Truth.seeds`.

    Attributes:
        step: The edge that each cell took, or -1.
        seed: Each cell's number as a seed, or -1 if the cell is not a seed.
        root: For each seed, the seed at which its steps end.
        loads: For each seed, the summed load of the cells that reach it, (seeds, `LOAD_COLUMNS`).
        jets: The `loads` of the seeds that step to themselves, and zeros for the others.
    """

    step: np.ndarray
    seed: np.ndarray
    root: np.ndarray
    loads: np.ndarray
    jets: np.ndarray


@cached_njit()
def follow_steps(truth: Truth, taken: np.ndarray) -> Walk:
    """Sum up the jets that the cells make by stepping along the edges in the mask `taken`."""
    cells, edges, count = truth.cells, truth.edges, len(truth.seeds)
    step, seed, root = np.full(len(cells), -1), np.full(len(cells), -1), np.arange(count)
    loads, jets = np.zeros((count, LOAD_COLUMNS)), np.zeros((count, LOAD_COLUMNS))
    for s in range(count):
        seed[truth.seeds[s]] = s
    for e in range(len(edges)):
        if taken[e]:
            cell = edges[e, CELL]
            step[cell] = e
            _add(loads, seed[cell if seed[cell] >= 0 else edges[e, SEED]], cells[cell], 1)
    for s in range(count):
        root[s] = root[seed[edges[step[truth.seeds[s]], SEED]]]
    for s in range(count - 1, -1, -1):
        parent = seed[edges[step[truth.seeds[s]], SEED]]
        _add(jets if parent == s else loads, parent, loads[s], 1)
    return Walk(step, seed, root, loads, jets)


@cached_njit()
def pileup_shifts(truth: Truth, walk: Walk) -> np.ndarray:
    """Measure how far pile-up has shifted the pT of each seed's jet.

    Returns:
        For each seed, its jet's pT less that of the matching jet in the twin scene, in GeV. NaN if
        the scene has no pile-up, or no twin jet within `COMPARED_PT` matches.
    """
    shifts, firsts = np.full(len(truth.seeds), np.nan), truth.starts[:, SEED_START]
    for scene in np.flatnonzero(truth.pileup):
        for twin in range(firsts[scene + 1], firsts[scene + 2]):
            true_pt = _pt(walk.jets[twin], truth.axes[twin, AXIS_PHI])
            nearest, least = -1, MATCH_RADIUS
            for s in range(firsts[scene], firsts[scene + 1]):
                if _pt(walk.jets[s], truth.axes[s, AXIS_PHI]) > 0:
                    gap = _gap(_direction(walk.jets[s], truth.axes[s]), truth.axes[twin])
                    if gap < least:
                        nearest, least = s, gap
            if nearest >= 0 and COMPARED_PT[0] < true_pt < COMPARED_PT[1]:
                shifts[nearest] = _pt(walk.jets[nearest], truth.axes[nearest, AXIS_PHI]) - true_pt
    return shifts


@cached_njit()
def count_jets(truth: Truth, walk: Walk) -> float:
    """Count the batch's jets above their scenes' pT cuts, with a sigmoid in place of each cut.

    A jet under pile-up counts as `CROWDED_COUNT`, and the jets of twins do not count.
    """
    total = 0.0
    for scene in range(len(truth.jet_cuts)):
        if np.isinf(truth.jet_cuts[scene]):
            continue
        for s in range(truth.starts[scene, SEED_START], truth.starts[scene + 1, SEED_START]):
            total += _counted(_pt(walk.jets[s], truth.axes[s, AXIS_PHI]), truth, scene)
    return total


@cached_njit(error_model="numpy")
def score_steps(
    truth: Truth, walk: Walk, chances: np.ndarray, jet_cost: float, pt_prices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Score the walk, and each step that a cell might have taken instead.

    Args:
        truth: The batch.
        walk: The steps that were taken.
        chances: Each edge's probability. An edge that was not taken is scored only if this exceeds
            `UNLIKELY`, and else gets 0.
        jet_cost: The penalty for each jet above the cut. A boson in its mass window earns 1.
        pt_prices: For each seed, the reward for one more GeV of pT in its jet.

    Returns:
        For each scene, the number of bosons in their mass window, whose edges are smooth; and for
        each edge, the reward if its cell took it, less the reward if the cell joined nothing.
    """
    edges, starts, jets = truth.edges, truth.starts, walk.jets.copy()
    found, gains = np.zeros(len(truth.jet_cuts)), np.zeros(len(edges))
    for scene in range(len(truth.jet_cuts)):
        if np.isinf(truth.jet_cuts[scene]):
            continue
        cut = truth.jet_cuts[scene]
        bosons = truth.bosons[starts[scene, BOSON_START] : starts[scene + 1, BOSON_START]]
        near = _nearest_first(
            truth.axes, starts[scene, SEED_START], starts[scene + 1, SEED_START], bosons
        )
        found[scene] = without = _bosons_found(jets, truth.axes, near, bosons, cut)
        for e in range(starts[scene, EDGE_START], starts[scene + 1, EDGE_START]):
            cell = edges[e, CELL]
            was, own = walk.step[cell], walk.seed[cell]
            # The jet that holds the cell now, and the one that would hold it after this step.
            old = walk.root[walk.seed[edges[was, SEED]]] if was >= 0 else -1
            new = own if edges[e, SEED] == cell else walk.root[walk.seed[edges[e, SEED]]]
            is_first = e == 0 or edges[e - 1, CELL] != cell
            is_scored = e == was or chances[e] > UNLIKELY
            if not (is_first or is_scored):
                continue
            load = truth.cells[cell].astype(np.float64) if own < 0 else walk.loads[own]
            if old >= 0:
                _add(jets, old, load, -1)
            if is_first:
                without = _bosons_found(jets, truth.axes, near, bosons, cut)
            if is_scored:
                before = _pt(jets[new], truth.axes[new, AXIS_PHI])
                _add(jets, new, load, 1)
                after = _pt(jets[new], truth.axes[new, AXIS_PHI])
                gains[e] = _bosons_found(jets, truth.axes, near, bosons, cut) - without
                gains[e] += pt_prices[new] * (after - before)
                more_jets = _counted(after, truth, scene) - _counted(before, truth, scene)
                gains[e] -= jet_cost * more_jets
                _add(jets, new, load, -1)
            if old >= 0:
                _add(jets, old, load, 1)
    return found, gains


@cached_njit()
def _add(jets: np.ndarray, j: int, load: np.ndarray, sign: int) -> None:
    for k in range(LOAD_COLUMNS):
        jets[j, k] += sign * load[k]


@cached_njit()
def _pt(jet: np.ndarray, azimuth: float) -> float:
    """Return a jet's momentum along an azimuth, which is negative if it points the other way."""
    return jet[PX] * np.cos(azimuth) + jet[PY] * np.sin(azimuth)


@cached_njit()
def _direction(jet: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return a subtracted jet's rapidity and azimuth. A spacelike jet keeps its axis's rapidity."""
    is_timelike = jet[ENERGY] > np.sqrt(jet[PX] ** 2 + jet[PY] ** 2 + jet[PZ] ** 2)
    y = np.arctanh(jet[PZ] / jet[ENERGY]) if is_timelike else axis[AXIS_Y]
    return np.array([y, np.arctan2(jet[PY], jet[PX])])


@cached_njit()
def _gap(first: np.ndarray, second: np.ndarray) -> float:
    across = abs(first[AXIS_PHI] - second[AXIS_PHI]) % (2 * np.pi)
    return np.hypot(first[AXIS_Y] - second[AXIS_Y], min(across, 2 * np.pi - across))


@cached_njit()
def _counted(pt: float, truth: Truth, scene: int) -> float:
    """Return what a jet of this pT counts as: a smooth step up at the scene's cut."""
    whole = CROWDED_COUNT if truth.pileup[scene] else 1.0
    return whole / (1 + np.exp(min((1 - pt / truth.jet_cuts[scene]) / CUT_EDGE, 30)))


@cached_njit()
def _nearest_first(axes: np.ndarray, first: int, last: int, bosons: np.ndarray) -> np.ndarray:
    """List for each quark the seeds from `first` to `last` that it could tag, and then -1."""
    near, gaps = np.full((2 * len(bosons), last - first + 1), -1), np.empty(last - first)
    for quark in range(len(near)):
        count, column = 0, FIRST_QUARK + 2 * (quark % 2)
        for s in range(first, last):
            gaps[s - first] = gap = _gap(axes[s], bosons[quark // 2, column : column + 2])
            if gap < TAG_RADIUS:
                place, count = count, count + 1
                while place and gaps[near[quark, place - 1] - first] > gap:
                    near[quark, place], place = near[quark, place - 1], place - 1
                near[quark, place] = s
    return near


@cached_njit(error_model="numpy")
def _bosons_found(
    jets: np.ndarray, axes: np.ndarray, near: np.ndarray, bosons: np.ndarray, cut: float
) -> float:
    """Count the bosons whose quarks tag two jets with a mass in the window, with soft edges."""
    total, i = 0.0, -1
    for quark in range(len(near)):
        for place in range(near.shape[1]):
            j = near[quark, place]
            if j < 0 or (jets[j, SIZE] > 1 and _pt(jets[j], axes[j, AXIS_PHI]) > cut):
                break
        if quark % 2 and i >= 0 and j >= 0 and i != j:
            squared = (jets[i, ENERGY] + jets[j, ENERGY]) ** 2
            for k in range(3):
                squared -= (jets[i, k] + jets[j, k]) ** 2
            miss = abs(np.sqrt(max(squared, 0.0)) / (CENTRE * bosons[quark // 2, BOSON_MASS]) - 1)
            total += 1 / (1 + np.exp(min((miss - WINDOW) / EDGE, 30)))
        i = j
    return total
