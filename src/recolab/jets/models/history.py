"""The merge history that the spectral and the learnt algorithms give for an event."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Merges(NamedTuple):
    """One event's merges, in order.

    The event's N particles have the ids 0 to N - 1, and merge t makes the id N + t.

    Attributes:
        pairs: The two ids that each merge joins, (merges, 2).
        distances: How far apart each pair was, (merges,), in the measure that the algorithm's
            `merges` describes. They need not rise.
    """

    pairs: np.ndarray
    distances: np.ndarray


def final_ids(counts: np.ndarray, histories: Sequence[Merges]) -> np.ndarray:
    """Follow each particle through its event's merges to the object in which it ends.

    Args:
        counts: The number of particles in each event.
        histories: Each event's merges.

    Returns:
        An id for each particle of the events end to end. Each event's ids follow those of the
        event before, so only the particles of one jet share an id.
    """
    steps = np.array([len(merges.pairs) for merges in histories], np.int64)
    pairs = np.concatenate([np.empty((0, 2), np.int64), *(merges.pairs for merges in histories)])
    # Each event has an id for each of its particles, and then one for each of its merges.
    is_made = np.repeat(np.tile([False, True], len(counts)), np.stack([counts, steps], 1).ravel())
    starts = np.cumsum(counts + steps) - counts - steps
    child = np.arange(len(is_made))
    child[pairs + np.repeat(starts, steps)[:, None]] = np.flatnonzero(is_made)[:, None]
    while not np.array_equal(grandchild := child[child], child):
        child = grandchild
    return child[~is_made]
