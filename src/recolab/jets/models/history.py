"""The merge history that the spectral and the learnt algorithms give for an event."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Merges(NamedTuple):
    """Of N particles. Merge t joins the two ids `pairs[t]` and makes the id N + t."""

    pairs: np.ndarray
    distances: np.ndarray


def final_ids(counts: np.ndarray, histories: Sequence[Merges]) -> np.ndarray:
    """The object in which each particle ends. Each event's ids follow those of the one before."""
    steps = np.array([len(merges.pairs) for merges in histories], np.int64)
    pairs = np.concatenate([np.empty((0, 2), np.int64), *(merges.pairs for merges in histories)])
    is_made = np.repeat(np.tile([False, True], len(counts)), np.stack([counts, steps], 1).ravel())
    child, starts = np.arange(len(is_made)), np.cumsum(counts + steps) - counts - steps
    child[pairs + np.repeat(starts, steps)[:, None]] = np.flatnonzero(is_made)[:, None]
    while not np.array_equal(grandchild := child[child], child):
        child = grandchild
    return child[~is_made]
