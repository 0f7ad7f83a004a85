"""Cambridge/Aachen and kT merging in rapidity and azimuth, with memory linear in the particles.

`SpectralDefinition` and `LearntDefinition` start from "cells": narrow Cambridge/Aachen jets, which
no collinear split can change.

While they merge, objects stand in a list that is sorted by a key which changes no faster than their
distance. The search for a partner walks along that list, and ends where the key alone rules out a
better one.
"""

from typing import NamedTuple

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import PHI, PT, PY, Y, position
from recolab.jets.models.history import Merges

CELL_RADIUS = 0.08  # under a calorimeter tower's side, so that a grid of them brings no ties
CELL_AREA = np.pi * CELL_RADIUS**2
KEY, RANK = 3, 4  # the columns after PT, Y and PHI while merging: the list's key, and pT^power
BEFORE, AFTER = range(2)  # the columns of `links`: a row's neighbours in the list, or -1
PARTNER_ROW, PARTNER_ID = range(2)  # of `partners`: the nearest row, and its id when it was found


class Cells(NamedTuple):
    """One event's cells, in the order of rising rapidity.

    Attributes:
        momenta: Each cell's four-momentum, (cells, 4) in GeV.
        places: The rows `PT`, `Y` and `PHI`: each cell's pT, rapidity and azimuth, (3, cells).
        ids: Each cell's id in `merges`.
        of_particle: Each particle's cell.
        merges: The merges that made the cells, with their squared distances.
    """

    momenta: np.ndarray
    places: np.ndarray
    ids: np.ndarray
    of_particle: np.ndarray
    merges: Merges


def find_cells(momenta: np.ndarray) -> Cells:
    """Merge one event's particles, (particles, 4), into Cambridge/Aachen jets of `CELL_RADIUS`."""
    return _recombined(momenta, 0.0, CELL_RADIUS**2, 1)


def join_cells(cells: Cells, pairs: np.ndarray, distances: np.ndarray) -> Merges:
    """Return an event's whole history: the merges that made its cells, and then those of cells.

    Args:
        cells: The event's cells.
        pairs: The later merges, (merges, 2). Each names two cells, and joins the objects that hold
            those cells by then.
        distances: The distance to record for each of `pairs`.
    """
    earlier, gaps = cells.merges
    later = _as_ids(pairs, cells.ids.copy(), len(cells.of_particle) + len(earlier))
    return Merges(np.concatenate([earlier, later]), np.concatenate([gaps, distances]))


def cambridge_aachen(momenta: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Cluster four-momenta, (rows, 4), by Cambridge/Aachen with this `radius`.

    Returns:
        For each merge in order, the index in `momenta` of one member of each of the two merged
        objects, (merges, 2); and the squared distance between the objects, (merges,).
    """
    pairs, distances = _recombined(momenta, 0.0, radius**2, 1).merges
    return _as_rows(pairs, len(momenta)), distances


def exclusive_kt(momenta: np.ndarray, n_jets: int) -> Merges:
    """Run the kT algorithm on one event's four-momenta, with no beam, until `n_jets` remain.

    The recorded distances are min(pT)^2 times the squared distance in rapidity and azimuth, in
    GeV^2.
    """
    return _recombined(momenta, 2.0, np.inf, n_jets).merges


def _recombined(momenta: np.ndarray, power: float, limit: float, least: int) -> Cells:
    """Merge by min(pT)^power times the squared distance, up to `limit` or down to `least` left."""
    count = len(momenta)
    places = np.empty((count, 5))
    _locate_all(momenta, places, power)
    order = places[:, KEY].argsort(kind="stable")
    momenta, places, ids = momenta.take(order, 0), places.take(order, 0), order.copy()
    pairs, distances, owner = np.empty((count, 2), np.int64), np.empty(count), np.arange(count)
    done = _recombine(momenta, places, ids, owner, power, limit, count - least, pairs, distances)
    left = (ids >= 0).nonzero()[0]
    left = left[places[:, Y][left].argsort(kind="stable")]
    cell, of_particle = np.empty(count, np.int64), np.empty(count, np.int64)
    cell[left] = np.arange(len(left))
    of_particle[order] = cell[owner]
    merges = Merges(pairs[:done], distances[:done])
    return Cells(
        momenta.take(left, 0), places.T[:KEY].take(left, 1), ids[left], of_particle, merges
    )


@cached_njit()
def _as_ids(pairs: np.ndarray, ids: np.ndarray, next_id: int) -> np.ndarray:
    """Turn pairs of cells into pairs of the ids that `Merges` uses, given the cells' own `ids`."""
    holder, joined = np.arange(len(ids)), np.empty((len(pairs), 2), np.int64)
    for step in range(len(pairs)):
        first, second = pairs[step, 0], pairs[step, 1]
        while holder[first] != first:
            first = holder[first]
        while holder[second] != second:
            second = holder[second]
        joined[step, 0], joined[step, 1] = ids[first], ids[second]
        holder[second], ids[first] = first, next_id + step
    return joined


@cached_njit()
def _as_rows(pairs: np.ndarray, count: int) -> np.ndarray:
    """Replace each id of a merged object by that of its first particle."""
    rows = pairs.copy()
    for step in range(len(rows)):
        for side in range(2):
            if rows[step, side] >= count:
                rows[step, side] = rows[rows[step, side] - count, 0]
    return rows


@cached_njit()
def _locate(momenta: np.ndarray, places: np.ndarray, i: int, power: float) -> None:
    pt, y, phi = position(momenta[i])
    places[i, PT], places[i, Y], places[i, PHI] = pt, y, phi
    # With the azimuth in it, a ring of towers at one rapidity does not share one key.
    places[i, KEY] = 0.8 * y + 0.6 * momenta[i, PY] / pt
    places[i, RANK] = pt**power if power else 1.0


@cached_njit()
def _locate_all(momenta: np.ndarray, places: np.ndarray, power: float) -> None:
    for i in range(len(momenta)):
        _locate(momenta, places, i, power)


@cached_njit()
def _recombine(
    momenta: np.ndarray,
    places: np.ndarray,
    ids: np.ndarray,
    owner: np.ndarray,
    power: float,
    limit: float,
    most: int,
    pairs: np.ndarray,
    distances: np.ndarray,
) -> int:
    """Fill `pairs` and `distances`, and return the number of merges.

    A row that is merged away gets the id -1, and as its `owner` the row that holds it in the end.
    """
    count, least_rank = len(ids), np.inf
    links = np.empty((count, 2), np.int64)
    partners = np.empty((count, 2), np.int64)
    gaps = np.empty(count)
    winners = np.empty(2 * count, np.int64)  # a tournament of the gaps, won at index 1
    for i in range(count):
        links[i, BEFORE] = i - 1
        links[i, AFTER] = i + 1 if i + 1 < count else -1
        least_rank = min(least_rank, places[i, RANK])
        winners[count + i] = i
    for i in range(count):
        _seek(i, places, links, ids, least_rank, limit, partners, gaps)
    for node in range(count - 1, 0, -1):
        _play(node, winners, gaps)

    done, absorbed = 0, np.empty(count, np.int64)
    while done < most and gaps[winners[1]] < limit:
        i = winners[1]
        j = partners[i, PARTNER_ROW]
        if ids[j] == partners[i, PARTNER_ID]:  # else the partner has changed, and is sought again
            pairs[done, 0], pairs[done, 1], distances[done] = ids[i], ids[j], gaps[i]
            ids[i], ids[j] = count + done, -1
            owner[j], gaps[j], absorbed[done] = i, np.inf, j
            done += 1
            for k in range(4):
                momenta[i, k] += momenta[j, k]
            _locate(momenta, places, i, power)
            least_rank = min(least_rank, places[i, RANK])
            _relink(i, j, places, links)
            _replay(j, winners, gaps)
        _seek(i, places, links, ids, least_rank, limit, partners, gaps)
        _replay(i, winners, gaps)
    for step in range(done - 1, -1, -1):
        owner[absorbed[step]] = owner[owner[absorbed[step]]]
    return done


@cached_njit()
def _seek(
    i: int,
    places: np.ndarray,
    links: np.ndarray,
    ids: np.ndarray,
    least_rank: float,
    limit: float,
    partners: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Find the row nearest to i within `limit`, and enter it in `partners` and `gaps`."""
    best, nearest = limit, i
    y, phi, key, rank = places[i, Y], places[i, PHI], places[i, KEY], places[i, RANK]
    for side in range(2):
        j = links[i, side]
        while j >= 0 and least_rank * (places[j, KEY] - key) ** 2 < best:
            across = abs(places[j, PHI] - phi)
            squared = (places[j, Y] - y) ** 2 + min(across, 2 * np.pi - across) ** 2
            gap = min(rank, places[j, RANK]) * squared
            if gap < best:
                best, nearest = gap, j
            j = links[j, side]
    gaps[i] = best
    partners[i, PARTNER_ROW], partners[i, PARTNER_ID] = nearest, ids[nearest]


@cached_njit()
def _relink(i: int, j: int, places: np.ndarray, links: np.ndarray) -> None:
    """Take j out of the list, and move i to where its new key belongs."""
    for gone in (j, i):
        for side in range(2):
            if links[gone, side] >= 0:
                links[links[gone, side], 1 - side] = links[gone, 1 - side]
    before, after = links[i, BEFORE], links[i, AFTER]
    while before >= 0 and places[before, KEY] > places[i, KEY]:
        before, after = links[before, BEFORE], before
    while after >= 0 and places[after, KEY] < places[i, KEY]:
        before, after = after, links[after, AFTER]
    links[i, BEFORE], links[i, AFTER] = before, after
    for side in range(2):
        if links[i, side] >= 0:
            links[links[i, side], 1 - side] = i


@cached_njit()
def _play(node: int, winners: np.ndarray, gaps: np.ndarray) -> None:
    """Let the row with the smaller gap win this node of the tournament."""
    first, second = winners[2 * node], winners[2 * node + 1]
    winners[node] = first if gaps[first] <= gaps[second] else second


@cached_njit()
def _replay(i: int, winners: np.ndarray, gaps: np.ndarray) -> None:
    """Update the tournament after the gap of row i has changed."""
    node = (len(gaps) + i) // 2
    while node:
        _play(node, winners, gaps)
        node //= 2
