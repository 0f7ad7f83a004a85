"""Sequential recombination, as in the generalised kT algorithm, with a choice of distance."""

from enum import IntEnum
from typing import NamedTuple

import numba
import numpy as np

from recolab.jets.kinematics import position, squared_gap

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


@numba.njit(cache=True)
def merge(
    momenta: np.ndarray, products: np.ndarray, rule: Rule, n_jets: int
) -> tuple[np.ndarray, np.ndarray]:
    """The fields of `Merges`: down to `n_jets`, or if that is 0 as far as the cut-off allows.

    `products` holds the dot products of the embedded particles, and is overwritten. A merged
    object lies at the pT-weighted mean of its particles, so its products follow from theirs and a
    merge costs O(N) whatever the embedding's dimension.
    """
    count = len(momenta)
    momenta = momenta.copy()
    positions = np.empty((count, 3))
    ranks, reaches = np.empty(count), np.empty(count)
    for i in range(count):
        positions[i] = position(momenta[i])
        ranks[i], reaches[i] = _rank_and_reach(positions[i, 0], rule)
    weights = positions[:, 0].copy()

    # Row i holds the beam distance of i on the diagonal, then its distances to later objects.
    table = np.full((count, count), np.inf)
    for i in range(count):
        table[i, i] = np.inf if n_jets else ranks[i]
        _measure(table, i, np.arange(i + 1, count), positions, products, ranks, reaches, rule)
    nearest = np.array([table[i].argmin() for i in range(count)])
    least = np.array([table[i, nearest[i]] for i in range(count)])

    ids, active = np.arange(count), np.ones(count, np.bool_)
    pairs, distances, merges = np.empty((count, 2), np.int64), np.empty(count), 0
    for _ in range(count - n_jets):
        i = int(least.argmin())
        j = nearest[i]
        if i != j:
            pairs[merges], distances[merges] = (ids[i], ids[j]), least[i]
            ids[i] = count + merges
            merges += 1
            momenta[i] += momenta[j]
            positions[i] = position(momenta[i])
            ranks[i], reaches[i] = _rank_and_reach(positions[i, 0], rule)
            _average_products(products, i, j, weights[j] / (weights[i] + weights[j]))
            weights[i] += weights[j]
        active[j], least[j], table[:, j] = False, np.inf, np.inf  # merged, or a finished jet

        if active[i]:
            table[i, i] = np.inf if n_jets else ranks[i]
            others = np.flatnonzero(active)
            _measure(table, i, others[others != i], positions, products, ranks, reaches, rule)
        for k in range(j):
            stale = k == i or nearest[k] == i or nearest[k] == j
            if active[k] and (stale or table[k, i] < least[k]):
                nearest[k] = k + table[k, k:].argmin()
                least[k] = table[k, nearest[k]]
    return pairs[:merges], distances[:merges]


@numba.njit(cache=True)
def _rank_and_reach(pt: float, rule: Rule) -> tuple[float, float]:
    """The beam distance, and the square of the cut-off for an object of this pT."""
    widening = 1 + rule.soft_gain / (1 + (pt / rule.soft_pt) ** 3)
    return pt ** (2 * rule.pt_power), rule.cutoff**2 * widening


@numba.njit(cache=True, error_model="numpy")
def _measure(
    table: np.ndarray,
    i: int,
    others: np.ndarray,
    positions: np.ndarray,
    products: np.ndarray,
    ranks: np.ndarray,
    reaches: np.ndarray,
    rule: Rule,
) -> None:
    """Enter the distances from i to `others` in the table."""
    for j in others:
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


@numba.njit(cache=True)
def _average_products(products: np.ndarray, i: int, j: int, share: float) -> None:
    """Move point i to (1 - share) i + share j."""
    for k in range(len(products)):
        products[i, k] += share * (products[j, k] - products[i, k])
    products[i, i] += share * (products[i, j] - products[i, i])
    for k in range(len(products)):
        products[k, i] = products[i, k]
