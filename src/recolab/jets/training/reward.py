"""How many bosons a walk rebuilds, and how many it would have if one cell had stepped elsewhere.

Tagging and cuts have no gradient, so each such change is scored outright. Jets keep their axes
meanwhile.
"""

from typing import NamedTuple

import numba
import numpy as np

from recolab.jets.evaluation.tags import TAG_RADIUS, WINDOW
from recolab.jets.kinematics import position

CENTRE = 0.99  # of the window: to fill a jet up to the true mass would only add background
EDGE = 0.045  # the softness of the window's edges, as a share of the mass
UNLIKELY = 0.002  # steps with a lower chance are not scored
NUDGE = 1.5  # GeV, either way, for the slope against a cell's kept share


class Truth(NamedTuple):
    """Of a batch of events, end to end."""

    cells: np.ndarray  # (cells, 5): four-momentum, and the number of particles
    edges: np.ndarray  # (edges, 2): the rows of cell and seed, sorted by cell
    seeds: np.ndarray  # rows of cells, from the hardest down in each event
    bosons: np.ndarray  # (bosons, 5): mass, then the rapidity and azimuth of each quark
    least_pt: np.ndarray  # (events,): of a jet
    starts: np.ndarray  # (events + 1, 3): each event's first edge, seed and boson


@numba.njit(cache=True, error_model="numpy")
def score_steps(
    truth: Truth, chances: np.ndarray, taken: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each event's reward with the edges that are `taken`. By edge, the reward if its cell took it,
    less that if the cell joined nothing; and the reward's slope against `kept`."""
    cells, edges, seeds, bosons, least_pt, starts = truth
    rewards, gains, slopes = np.zeros(len(least_pt)), np.zeros(len(edges)), np.zeros(len(edges))
    rank, step = np.full(len(cells), -1), np.full(len(cells), -1)
    for e in range(len(edges)):
        if taken[e]:
            step[edges[e, 0]] = e
    for event in range(len(least_pt)):
        first, last, cut = starts[event, 0], starts[event + 1, 0], least_pt[event]
        own_seeds = seeds[starts[event, 1] : starts[event + 1, 1]]
        quarks, count = bosons[starts[event, 2] : starts[event + 1, 2]], len(own_seeds)
        # A seed's load is all that reaches it. Jets are the loads of those that stay.
        loads, jets, root = np.zeros((count, 5)), np.zeros((count, 5)), np.arange(count)
        for s in range(count):
            rank[own_seeds[s]] = s
            root[s] = root[rank[edges[step[own_seeds[s]], 1]]]
        for e in range(first, last):
            if taken[e]:
                cell = edges[e, 0]
                _add(loads, rank[cell if rank[cell] >= 0 else edges[e, 1]], cells, cell, kept[e], 1)
        for s in range(count - 1, -1, -1):
            parent = rank[edges[step[own_seeds[s]], 1]]
            _add(jets if parent == s else loads, parent, loads, s, 1.0, 1)
        near = _nearest_first(loads, quarks)
        rewards[event] = now = without = _reward(jets, near, quarks, cut)

        for e in range(first, last):
            cell, was = edges[e, 0], step[edges[e, 0]]
            own, old = rank[cell], root[rank[edges[was, 1]]] if was >= 0 else -1
            new = own if edges[e, 1] == cell else root[rank[edges[e, 1]]]
            if taken[e] and kept[e] < 1:
                nudge = min(NUDGE / np.hypot(cells[cell, 0], cells[cell, 1]), 0.5)
                for sign in (1.0, -1.0):
                    _add(jets, old, cells, cell, sign * nudge, 0)
                    slopes[e] += sign * _reward(jets, near, quarks, cut) / (2 * nudge)
                    _add(jets, old, cells, cell, -sign * nudge, 0)
            rows, row = (cells, cell) if own < 0 else (loads, own)
            before, after = (kept[was], kept[e]) if own < 0 else (1.0, 1.0)
            if old >= 0:
                _add(jets, old, rows, row, -before, -1)
            if e == first or edges[e - 1, 0] != cell:
                without = _reward(jets, near, quarks, cut) if old >= 0 else now
            gains[e] = now - without
            if not taken[e] and chances[e] > UNLIKELY:
                _add(jets, new, rows, row, after, 1)
                gains[e] = _reward(jets, near, quarks, cut) - without
                _add(jets, new, rows, row, -after, -1)
            if old >= 0:
                _add(jets, old, rows, row, before, 1)
    return rewards, gains, slopes


@numba.njit(cache=True)
def _add(jets: np.ndarray, j: int, rows: np.ndarray, row: int, share: float, times: int) -> None:
    for k in range(4):
        jets[j, k] += share * rows[row, k]
    jets[j, 4] += times * rows[row, 4]


@numba.njit(cache=True)
def _nearest_first(loads: np.ndarray, bosons: np.ndarray) -> np.ndarray:
    """For each quark, the seeds that it could tag, and then -1."""
    near, gaps = np.full((2 * len(bosons), len(loads) + 1), -1), np.empty(len(loads))
    for quark in range(len(near)):
        count, column = 0, 1 + 2 * (quark % 2)
        for s in range(len(loads)):
            _, y, phi = position(loads[s, :4])
            across = np.pi - abs(np.pi - abs(phi - bosons[quark // 2, column + 1]))
            gaps[s] = np.hypot(y - bosons[quark // 2, column], across)
            if gaps[s] < TAG_RADIUS:
                place, count = count, count + 1
                while place and gaps[near[quark, place - 1]] > gaps[s]:
                    near[quark, place], place = near[quark, place - 1], place - 1
                near[quark, place] = s
    return near


@numba.njit(cache=True, error_model="numpy")
def _reward(jets: np.ndarray, near: np.ndarray, bosons: np.ndarray, least_pt: float) -> float:
    total, i = 0.0, -1
    for quark in range(len(near)):
        for place in range(near.shape[1]):
            j = near[quark, place]
            if j < 0 or (jets[j, 4] > 1 and jets[j, 0] ** 2 + jets[j, 1] ** 2 > least_pt**2):
                break
        if quark % 2 and i >= 0 and j >= 0 and i != j:
            squared = (jets[i, 3] + jets[j, 3]) ** 2
            for k in range(3):
                squared -= (jets[i, k] + jets[j, k]) ** 2
            miss = abs(np.sqrt(max(squared, 0.0)) / (CENTRE * bosons[quark // 2, 0]) - 1)
            total += 1 / (1 + np.exp(min((miss - WINDOW) / EDGE, 30)))
        i = j
    return total
