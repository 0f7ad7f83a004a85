"""Sequential recombination, as in the generalised kT algorithm, between points of an embedding."""

from typing import NamedTuple

import numpy as np

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import LEAST_PT, PX, PY, transverse_momentum
from recolab.jets.models.history import Merges


class _Objects(NamedTuple):
    """The working state: one row for each particle, which a merged object takes over."""

    momenta: np.ndarray  # (N, 4)
    products: np.ndarray  # (N, N): dot products in the embedding
    weights: np.ndarray  # the sum of the particles' pT
    ranks: np.ndarray  # the distance to the beam
    active: np.ndarray  # neither merged away nor a finished jet


class _Rule(NamedTuple):
    pt_power: float
    cutoff: float
    n_jets: int  # 0 for inclusive jets


def merge(
    momenta: np.ndarray, products: np.ndarray, pt_power: float, cutoff: float, n_jets: int | None
) -> Merges:
    """Merge one event's particles by their distances in an embedding.

    A merged object lies at the pT-weighted mean of its particles, so its dot products follow from
    those of its parts, and a merge costs O(N) whatever the embedding's dimension.

    Args:
        momenta: The particles, (particles, 4) in GeV.
        products: The dot products of the embedded particles, (particles, particles). Overwritten.
        pt_power: The order of merging: -1 as in anti-kT, 0 as in Cambridge/Aachen, 1 as in kT.
        cutoff: The distance in the embedding that stands for the radius R.
        n_jets: If given, merge until this many objects remain, whatever the cut-off.

    Returns:
        The merges, with the distances min(pT^(2 `pt_power`)) times (distance / `cutoff`)^2.
    """
    count = len(momenta)
    objects = _Objects(
        momenta.copy(),
        products,
        transverse_momentum(momenta),
        ranks=np.empty(count),
        active=np.ones(count, bool),
    )
    merges = Merges(np.empty((count, 2), np.int64), np.empty(count))
    done = _recombine(objects, _Rule(float(pt_power), float(cutoff), int(n_jets or 0)), merges)
    return Merges(merges.pairs[:done], merges.distances[:done])


# The compiled functions keep to plain loops, which compile far faster than array expressions.
@cached_njit()
def _recombine(objects: _Objects, rule: _Rule, merges: Merges) -> int:
    """Fill `merges`, and return how many there are."""
    count, active = len(objects.active), objects.active
    # Row i holds the beam distance of i on the diagonal, then its distances to later objects.
    table = np.empty((count, count))
    ids, nearest = np.empty(count, np.int64), np.empty(count, np.int64)
    for i in range(count - 1, -1, -1):
        _enter(table, i, i + 1, objects, rule)
        ids[i], nearest[i] = i, _nearest(table, i, active)

    done = 0
    for _ in range(count - rule.n_jets):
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
            _enter(table, i, 0, objects, rule)
        for k in range(j):
            if active[k] and (k == i or nearest[k] == i or nearest[k] == j):
                nearest[k] = _nearest(table, k, active)
            elif active[i] and k < i and table[k, i] < table[k, nearest[k]]:
                nearest[k] = i
    return done


@cached_njit()
def _nearest(table: np.ndarray, i: int, active: np.ndarray) -> int:
    """Return the column of row i's least entry."""
    nearest = i
    for j in range(i + 1, len(table)):
        if active[j] and table[i, j] < table[i, nearest]:
            nearest = j
    return nearest


@cached_njit(error_model="numpy")
def _enter(table: np.ndarray, i: int, start: int, objects: _Objects, rule: _Rule) -> None:
    """Enter the distances from i to the beam, and to the active objects from row `start` on."""
    momenta, products, _, ranks, active = objects
    ranks[i] = max(np.hypot(momenta[i, PX], momenta[i, PY]), LEAST_PT) ** (2 * rule.pt_power)
    for j in range(start, len(table)):
        if active[j]:
            squared = max(products[i, i] + products[j, j] - 2 * products[i, j], 0.0)
            table[min(i, j), max(i, j)] = min(ranks[i], ranks[j]) * squared / rule.cutoff**2
    table[i, i] = np.inf if rule.n_jets else ranks[i]


@cached_njit()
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
