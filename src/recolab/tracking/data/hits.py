"""The hits of all of an event's tracks, packed for compiled loops."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from recolab.compiling import cached_njit
from recolab.errors import InputError

# ACTS numbers an event's hits from 0, and a table renumbers those faster than hashing can.
_LARGEST_TABLE = 1 << 20


@dataclass(frozen=True)
class HitLists:
    """The hits of one event's tracks. Track i has the hits `ids[starts[i]:starts[i + 1]]`.

    Attributes:
        ids: The hits of one track after another, each track's innermost first and each hit once.
            They are renumbered from 0, so that they can index an array.
        starts: (tracks + 1,), where each track's hits begin in `ids`, and then where they all end.
        hit_count: The number of different hits.
    """

    ids: np.ndarray
    starts: np.ndarray
    hit_count: int

    @classmethod
    def pack(cls, ids: np.ndarray, lengths: np.ndarray) -> Self:
        """Pack the hits of an event's tracks, and renumber them from 0 as they first appear.

        A hit that one track lists twice is kept once.

        Args:
            ids: Any integer ids of the hits of one track after another. Give each track's innermost
                hit first, since the order is kept.
            lengths: (tracks,), how many of the `ids` each track has.

        Raises:
            InputError: If a length is negative, or the lengths do not add up to the number of ids.
        """
        ids, lengths = np.asarray(ids, np.int64), np.asarray(lengths, np.int64)
        if lengths.min(initial=0) < 0 or lengths.sum() != len(ids):
            raise InputError(f"The lengths do not count out the {len(ids)} hit ids.")
        if len(ids) and not 0 <= ids.min() <= ids.max() < _LARGEST_TABLE:
            ids = pd.factorize(ids)[0]
        return cls(*_renumber(ids, lengths, ids.max(initial=0) + 1))

    @property
    def lengths(self) -> np.ndarray:
        """The number of hits of each track."""
        return np.diff(self.starts)

    def content_ids(self) -> np.ndarray:
        """Find, for each track, the first track that has exactly the same set of hits.

        Returns:
            That track's index, (tracks,). A track with no earlier copy gets its own index.
        """
        return _first_equal(_hashes(self.ids, self.starts, self.hit_count))


@cached_njit()
def _renumber(
    ids: np.ndarray, lengths: np.ndarray, table_size: int
) -> tuple[np.ndarray, np.ndarray, int]:
    kept = np.empty(len(ids), np.uint32)  # unsigned indices spare numba a test for wrapping
    starts = np.zeros(len(lengths) + 1, np.int64)
    numbers = np.full(table_size, -1, np.int32)
    last_user = np.empty(len(ids), np.int32)
    read = written = hit_count = 0
    for candidate, length in enumerate(lengths):
        for original in ids[read : read + length]:
            if numbers[original] < 0:
                numbers[original] = hit_count
                hit_count += 1
            elif last_user[numbers[original]] == candidate:
                continue
            last_user[numbers[original]] = candidate
            kept[written] = numbers[original]
            written += 1
        read += length
        starts[candidate + 1] = written
    return kept[:written], starts, hit_count


@cached_njit()
def _hashes(ids: np.ndarray, starts: np.ndarray, hit_count: int) -> np.ndarray:
    """Hash each track's set of hits, as a sum of SplitMix64's mixer over its hits.

    Among 100,000 tracks, two different sets collide once in 10^9 events.
    """
    mixed = np.empty(hit_count, np.uint64)
    for hit in range(hit_count):
        x = np.uint64(hit + 1) * np.uint64(0x9E3779B97F4A7C15)
        x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        mixed[hit] = x ^ (x >> np.uint64(31))
    hashes = np.empty(len(starts) - 1, np.uint64)
    for candidate in range(len(hashes)):
        total = np.uint64(0)
        for place in range(starts[candidate], starts[candidate + 1]):
            total += mixed[ids[place]]
        hashes[candidate] = total
    return hashes


@cached_njit()
def _first_equal(hashes: np.ndarray) -> np.ndarray:
    """Find the first index with each hash, by open addressing in a half-empty table."""
    firsts = np.empty(len(hashes), np.int64)
    table = np.full(2 * len(hashes), -1, np.int32)
    for candidate, value in enumerate(hashes):
        slot = np.int64(value % np.uint64(len(table)))
        while table[slot] >= 0 and hashes[table[slot]] != value:
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            table[slot] = candidate
        firsts[candidate] = table[slot]
    return firsts
