"""Sequential recombination, as in the generalised kT algorithm, with a choice of distance."""

from enum import IntEnum
from typing import NamedTuple

import numba
import numpy as np

from recolab.jets.kinematics import position, squared_gap, transverse_momentum

LEAST_COSINE = 1e-4  # smaller ones are too noisy to rank pairs by


class Distance(IntEnum):
    PLANE = 0  # in rapidity and azimuth
    EUCLIDEAN = 1  # between points of the embedding
    ANGLE = 2  # between their directions: the square is -scale * log(cosine)


class Rule(NamedTuple):
    """The settings of `SpectralDefinition` that the compiled loop needs."""

    distance: int  # a Distance; numba is slow to recognise the enum itself in each call
    scale: float
    pt_power: float
    cutoff: float
    soft_gain: float
    soft_pt: float


class Merges(NamedTuple):
    """Of N particles. Merge t joins the two ids `pairs[t]` and makes the id N + t."""

    pairs: np.ndarray
    distances: np.ndarray
    kept: np.ndarray | None = None  # (N,): what subtraction leaves of each particle; None is all


class _Objects(NamedTuple):
    """The working state: one row for each particle, which a merged object takes over."""

    momenta: np.ndarray  # (N, 4)
    products: np.ndarray  # (N, N): dot products in the embedding
    weights: np.ndarray  # the sum of the particles' pT
    positions: np.ndarray  # (N, 3): pT, rapidity and azimuth
    ranks: np.ndarray  # the distance to the beam
    reaches: np.ndarray  # the square of the cut-off at this pT
    active: np.ndarray  # neither merged away nor a finished jet


def merge(momenta: np.ndarray, products: np.ndarray, rule: Rule, n_jets: int | None) -> Merges:
    """Down to `n_jets`, or as far as the cut-off allows.

    `products` holds the dot products of the embedded particles, and is overwritten. A merged
    object lies at the pT-weighted mean of its particles, so its products follow from theirs and a
    merge costs O(N) whatever the embedding's dimension.
    """
    count = len(momenta)
    objects = _Objects(
        momenta.copy(),
        products,
        transverse_momentum(momenta),
        positions=np.empty((count, 3)),
        ranks=np.empty(count),
        reaches=np.empty(count),
        active=np.ones(count, bool),
    )
    merges = Merges(np.empty((count, 2), np.int64), np.empty(count))
    done = _recombine(objects, rule, int(n_jets or 0), merges)
    return Merges(merges.pairs[:done], merges.distances[:done])


# The compiled functions keep to plain loops, which compile far faster than array expressions.
@numba.njit(cache=True)
def _recombine(objects: _Objects, rule: Rule, n_jets: int, merges: Merges) -> int:
    """Fill `merges`, and return how many there are."""
    count, active = len(objects.active), objects.active
    # Row i holds the beam distance of i on the diagonal, then its distances to later objects.
    table = np.empty((count, count))
    ids, nearest = np.empty(count, np.int64), np.empty(count, np.int64)
    for i in range(count - 1, -1, -1):
        _enter(table, i, i + 1, objects, rule, n_jets)
        ids[i], nearest[i] = i, _nearest(table, i, active)

    done = 0
    for _ in range(count - n_jets):
        i, least = 0, np.inf
        for k in range(count):
            if active[k] and table[k, nearest[k]] < least:
                i, least = k, table[k, nearest[k]]
        j = nearest[i]
        active[j] = False
        if i != j:
            merges.pairs[done, 0], merges.pairs[done, 1] = ids[i], ids[j]
            merges.distances[done], ids[i] = least, count + done
            done += 1
            _absorb(objects, i, j)
            _enter(table, i, 0, objects, rule, n_jets)
        for k in range(j):
            if active[k] and (k == i or nearest[k] == i or nearest[k] == j):
                nearest[k] = _nearest(table, k, active)
            elif active[i] and k < i and table[k, i] < table[k, nearest[k]]:
                nearest[k] = i
    return done


@numba.njit(cache=True)
def _nearest(table: np.ndarray, i: int, active: np.ndarray) -> int:
    """The column of row i's least entry."""
    nearest = i
    for j in range(i + 1, len(table)):
        if active[j] and table[i, j] < table[i, nearest]:
            nearest = j
    return nearest


@numba.njit(cache=True, error_model="numpy")
def _enter(
    table: np.ndarray, i: int, start: int, objects: _Objects, rule: Rule, n_jets: int
) -> None:
    """Enter the distances from i to the beam, and to the active objects from row `start` on."""
    momenta, products, _, positions, ranks, reaches, active = objects
    pt, positions[i, 1], positions[i, 2] = position(momenta[i])
    positions[i, 0], ranks[i] = pt, pt ** (2 * rule.pt_power)
    reaches[i] = rule.cutoff**2 * (1 + rule.soft_gain / (1 + (pt / rule.soft_pt) ** 3))
    for j in range(start, len(table)):
        if not active[j]:
            continue
        if rule.distance == Distance.PLANE:
            squared = squared_gap(positions, i, j)
        elif rule.distance == Distance.EUCLIDEAN:
            squared = products[i, i] + products[j, j] - 2 * products[i, j]
        else:
            cosine = products[i, j] / np.sqrt(products[i, i] * products[j, j])
            if cosine > LEAST_COSINE:
                squared = -rule.scale * np.log(cosine)
            else:  # far beyond any cut-off, but exclusive jets must still order such pairs
                squared = -rule.scale * np.log(LEAST_COSINE) + squared_gap(positions, i, j)
        reach = min(reaches[i], reaches[j])  # the harder object's
        table[min(i, j), max(i, j)] = min(ranks[i], ranks[j]) * max(squared, 0.0) / reach
    table[i, i] = np.inf if n_jets else ranks[i]


@numba.njit(cache=True)
def _absorb(objects: _Objects, i: int, j: int) -> None:
    """Add j to i, and move i's point to their weighted mean."""
    momenta, products, weights = objects.momenta, objects.products, objects.weights
    for k in range(4):
        momenta[i, k] += momenta[j, k]
    weights[i] += weights[j]
    share = weights[j] / weights[i]
    for k in range(len(products)):
        products[i, k] += share * (products[j, k] - products[i, k])
    products[i, i] += share * (products[i, j] - products[i, i])
    for k in range(len(products)):
        products[k, i] = products[i, k]
