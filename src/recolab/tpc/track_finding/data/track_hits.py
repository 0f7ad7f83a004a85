"""The peaks of found tracks, in the form in which the fits take them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class TrackHits(NamedTuple):
    """The peaks that lie on tracks: track after track, and the tracks event after event.

    Lengths are in the detector's cells. An event's largest track comes first.

    Attributes:
        places: (hits, 3) where each peak was measured.
        centres: (hits, 3) the point of the particle's path beside it, as the network sees it.
        amplitudes: (hits,) the charge of its strongest hit.
        charges: (hits,) its summed integrals or, where the input has none, its summed charges.
        way: (hits,) its length along the track, from the end that seems to be the start.
        turned: (hits,) the angle in radians by which the track has turned about z by then, up to a
            constant.
        sizes: (tracks,) each track's number of peaks.
        counts: (events,) each event's number of tracks.
    """

    places: np.ndarray
    centres: np.ndarray
    amplitudes: np.ndarray
    charges: np.ndarray
    way: np.ndarray
    turned: np.ndarray
    sizes: np.ndarray
    counts: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["TrackHits"]) -> "TrackHits":
        """Join any number of parts, in their order."""
        none = *np.empty((2, 0, 3)), *np.empty((4, 0)), *np.empty((2, 0), np.int64)
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    @property
    def track_starts(self) -> np.ndarray:
        """(tracks + 1,) the first hit of each track, and the number of hits."""
        return np.append(0, self.sizes.cumsum())

    @property
    def event_starts(self) -> np.ndarray:
        """(events + 1,) the first track of each event, and the number of tracks."""
        return np.append(0, self.counts.cumsum())

    def of_events(self, is_wanted: np.ndarray) -> "TrackHits":
        """Return the part that belongs to some events, given (events,) True for each of them."""
        of_tracks = is_wanted.repeat(self.counts)
        rows = np.flatnonzero(of_tracks.repeat(self.sizes))
        *by_hit, sizes, counts = self
        parts = [*(each[rows] for each in by_hit), sizes[of_tracks], counts[is_wanted]]
        return TrackHits(*parts)

    def turned_round(self, is_turned: np.ndarray) -> "TrackHits":
        """Let some tracks start at their other end, given (tracks,) True for each of them."""
        lengths = np.zeros(len(self.sizes))
        np.maximum.at(lengths, np.arange(len(lengths)).repeat(self.sizes), self.way)
        backwards = lengths.repeat(self.sizes) - self.way
        return self._replace(way=np.where(is_turned.repeat(self.sizes), backwards, self.way))
