"""What a set of steps earns, and what it would have earned if one cell had stepped elsewhere.

Tagging and cuts have no gradient, so each such change is scored outright. A jet keeps its seed's
axis meanwhile, and its pT is counted along that axis, so that subtraction can make it negative.
"""

from typing import NamedTuple

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.evaluation.tags import TAG_RADIUS, WINDOW

CENTRE = 0.99  # of the window: to fill a jet up to the true mass would only add background
EDGE = 0.045  # the softness of the window's edges, as a share of the mass
CUT_EDGE = 0.15  # the same for the cut on pT, where jets are counted
CROWDED_COUNT = 0.4  # what a jet counts as under pile-up; more would pull all pT down there
UNLIKELY = 0.002  # steps with a lower chance are not scored
COMPARED_PT = (20.0, 60.0)  # GeV; the jets whose shift under pile-up is measured
MATCH_RADIUS = 0.3  # between a jet and its twin without pile-up

# A load is the row that sums up a cell or a jet: its four-momentum and its number of particles.
PX, PY, PZ, ENERGY, SIZE = range(5)
LOAD_COLUMNS = 5
BOSON_MASS, FIRST_QUARK = (
    0,
    1,
)  # columns of `Truth.bosons`; each quark has a rapidity and an azimuth
AXIS_Y, AXIS_PHI = range(2)  # columns of `Truth.axes`
FIRST_EDGE, FIRST_SEED, FIRST_BOSON = range(3)  # columns of `Truth.starts`


class Truth(NamedTuple):
    """Of a batch of scenes, end to end. A scene with pile-up is followed by its twin without."""

    cells: np.ndarray  # (cells, 5): four-momentum after any subtraction, and number of particles
    edges: np.ndarray  # (edges, 2): the rows of cell and seed, sorted by cell
    seeds: np.ndarray  # rows of cells, from the hardest down in each scene
    bosons: np.ndarray  # (bosons, 5): mass, then the rapidity and azimuth of each quark
    axes: np.ndarray  # (seeds, 2): rapidity and azimuth
    jet_cuts: np.ndarray  # (scenes,): the least pT of a jet that counts
    pileup: np.ndarray  # (scenes,): rho in GeV a unit of area; 0 without pile-up
    starts: np.ndarray  # (scenes + 1, 3): each scene's first edge, seed and boson


class Walk(NamedTuple):
    """Where the steps that were taken lead. Seeds are numbered by their row in `Truth.seeds`."""

    step: np.ndarray  # (cells,): the edge that each took, or -1
    seed: np.ndarray  # (cells,): the number of each that is a seed, or -1
    root: np.ndarray  # (seeds,): the seed at which each ends
    loads: np.ndarray  # (seeds, 5): the sum of the cells that reach each
    jets: np.ndarray  # (seeds, 5): the loads of those that stay, and zeros for the others


@cached_njit()
def follow_steps(truth: Truth, taken: np.ndarray) -> Walk:
    """Sum up the jets that the edges which are `taken` make."""
    cells, edges, count = truth.cells, truth.edges, len(truth.seeds)
    step, seed, root = np.full(len(cells), -1), np.full(len(cells), -1), np.arange(count)
    loads, jets = np.zeros((count, 5)), np.zeros((count, 5))
    for s in range(count):
        seed[truth.seeds[s]] = s
    for e in range(len(edges)):
        if taken[e]:
            cell = edges[e, 0]
            step[cell] = e
            _add(loads, seed[cell if seed[cell] >= 0 else edges[e, 1]], cells[cell], 1)
    for s in range(count):
        root[s] = root[seed[edges[step[truth.seeds[s]], 1]]]
    for s in range(count - 1, -1, -1):
        parent = seed[edges[step[truth.seeds[s]], 1]]
        _add(jets if parent == s else loads, parent, loads[s], 1)
    return Walk(step, seed, root, loads, jets)


@cached_njit()
def pileup_shifts(truth: Truth, walk: Walk) -> np.ndarray:
    """By seed, a jet's pT under pile-up less that of its twin, in GeV; NaN if it has no twin."""
    shifts, firsts = np.full(len(truth.seeds), np.nan), truth.starts[:, 1]
    for scene in np.flatnonzero(truth.pileup):
        for twin in range(firsts[scene + 1], firsts[scene + 2]):
            true_pt = _pt(walk.jets[twin], truth.axes[twin, 1])
            nearest, least = -1, MATCH_RADIUS
            for s in range(firsts[scene], firsts[scene + 1]):
                if _pt(walk.jets[s], truth.axes[s, 1]) > 0:
                    gap = _gap(_direction(walk.jets[s], truth.axes[s]), truth.axes[twin])
                    if gap < least:
                        nearest, least = s, gap
            if nearest >= 0 and COMPARED_PT[0] < true_pt < COMPARED_PT[1]:
                shifts[nearest] = _pt(walk.jets[nearest], truth.axes[nearest, 1]) - true_pt
    return shifts


@cached_njit()
def count_jets(truth: Truth, walk: Walk) -> float:
    """The batch's jets above their scenes' cuts, counted as `score_steps` charges for them."""
    total = 0.0
    for scene in range(len(truth.jet_cuts)):
        if np.isinf(truth.jet_cuts[scene]):
            continue
        for s in range(truth.starts[scene, 1], truth.starts[scene + 1, 1]):
            total += _counted(_pt(walk.jets[s], truth.axes[s, 1]), truth, scene)
    return total


@cached_njit(error_model="numpy")
def score_steps(
    truth: Truth, walk: Walk, chances: np.ndarray, jet_cost: float, pt_prices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Score the walk, and each step that a cell might have taken instead.

    Args:
        chances: Of each edge. Unlikely ones are not scored.
        jet_cost: What each jet above the cut costs, in bosons.
        pt_prices: By seed, what one more GeV in its jet earns, in bosons.

    Returns:
        Each scene's bosons in the window; and by edge, the reward if its cell took it, less the
        reward if the cell joined nothing.
    """
    edges, starts, jets = truth.edges, truth.starts, walk.jets.copy()
    found, gains = np.zeros(len(truth.jet_cuts)), np.zeros(len(edges))
    for scene in range(len(truth.jet_cuts)):
        if np.isinf(truth.jet_cuts[scene]):
            continue
        cut, bosons = truth.jet_cuts[scene], truth.bosons[starts[scene, 2] : starts[scene + 1, 2]]
        near = _nearest_first(truth.axes, starts[scene, 1], starts[scene + 1, 1], bosons)
        found[scene] = without = _bosons_found(jets, truth.axes, near, bosons, cut)
        for e in range(starts[scene, 0], starts[scene + 1, 0]):
            cell, was = edges[e, 0], walk.step[edges[e, 0]]
            own, old = walk.seed[cell], walk.root[walk.seed[edges[was, 1]]] if was >= 0 else -1
            new = own if edges[e, 1] == cell else walk.root[walk.seed[edges[e, 1]]]
            is_first = e == 0 or edges[e - 1, 0] != cell
            is_scored = e == was or chances[e] > UNLIKELY
            if not (is_first or is_scored):
                continue
            load = truth.cells[cell].astype(np.float64) if own < 0 else walk.loads[own]
            if old >= 0:
                _add(jets, old, load, -1)
            if is_first:
                without = _bosons_found(jets, truth.axes, near, bosons, cut)
            if is_scored:
                before = _pt(jets[new], truth.axes[new, 1])
                _add(jets, new, load, 1)
                after = _pt(jets[new], truth.axes[new, 1])
                gains[e] = _bosons_found(jets, truth.axes, near, bosons, cut) - without
                gains[e] += pt_prices[new] * (after - before)
                gains[e] -= jet_cost * (
                    _counted(after, truth, scene) - _counted(before, truth, scene)
                )
                _add(jets, new, load, -1)
            if old >= 0:
                _add(jets, old, load, 1)
    return found, gains


@cached_njit()
def _add(jets: np.ndarray, j: int, load: np.ndarray, sign: int) -> None:
    for k in range(5):
        jets[j, k] += sign * load[k]


@cached_njit()
def _pt(jet: np.ndarray, azimuth: float) -> float:
    return jet[0] * np.cos(azimuth) + jet[1] * np.sin(azimuth)


@cached_njit()
def _direction(jet: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """A subtracted jet's rapidity and azimuth. A spacelike one keeps its rapidity, as in use."""
    is_timelike = jet[3] > np.sqrt(jet[0] ** 2 + jet[1] ** 2 + jet[2] ** 2)
    y = np.arctanh(jet[2] / jet[3]) if is_timelike else axis[0]
    return np.array([y, np.arctan2(jet[1], jet[0])])


@cached_njit()
def _gap(first: np.ndarray, second: np.ndarray) -> float:
    across = abs(first[1] - second[1]) % (2 * np.pi)
    return np.hypot(first[0] - second[0], min(across, 2 * np.pi - across))


@cached_njit()
def _counted(pt: float, truth: Truth, scene: int) -> float:
    """What a jet of this pT counts as: a smooth step up at the scene's cut."""
    whole = CROWDED_COUNT if truth.pileup[scene] else 1.0
    return whole / (1 + np.exp(min((1 - pt / truth.jet_cuts[scene]) / CUT_EDGE, 30)))


@cached_njit()
def _nearest_first(axes: np.ndarray, first: int, last: int, bosons: np.ndarray) -> np.ndarray:
    """For each quark, the seeds from `first` to `last` that it could tag, and then -1."""
    near, gaps = np.full((2 * len(bosons), last - first + 1), -1), np.empty(last - first)
    for quark in range(len(near)):
        count, column = 0, 1 + 2 * (quark % 2)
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
    """The bosons whose quarks tag two jets with a mass in the window, whose edges are soft."""
    total, i = 0.0, -1
    for quark in range(len(near)):
        for place in range(near.shape[1]):
            j = near[quark, place]
            if j < 0 or (jets[j, SIZE] > 1 and _pt(jets[j], axes[j, 1]) > cut):
                break
        if quark % 2 and i >= 0 and j >= 0 and i != j:
            squared = (jets[i, 3] + jets[j, 3]) ** 2
            for k in range(3):
                squared -= (jets[i, k] + jets[j, k]) ** 2
            miss = abs(np.sqrt(max(squared, 0.0)) / (CENTRE * bosons[quark // 2, 0]) - 1)
            total += 1 / (1 + np.exp(min((miss - WINDOW) / EDGE, 30)))
        i = j
    return total
