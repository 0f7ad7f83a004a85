"""Hits as the track finder reads them: one for each peak on a pad, by rising z."""

from typing import NamedTuple

import numba
import numpy as np

from recolab.tpc.events import Events


class Peaks(NamedTuple):
    points: np.ndarray  # (peaks, 4), event after event; the charge is the strongest hit's
    lengths: np.ndarray  # (events,)
    of_hits: np.ndarray  # (hits,): each hit's peak
    strongest: np.ndarray  # (peaks,): that hit's row


def peaks_of(events: Events, gap: float) -> Peaks:
    """Hits on one pad join if they follow each other within `gap` mm, as a trace's samples do.

    The result does not depend on the order of an event's hits.
    """
    return Peaks(*_peaks(events.points, events.starts, gap))


@numba.njit(cache=True, nogil=True)
def _peaks(
    points: np.ndarray, starts: np.ndarray, gap: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    merged, strongest = np.empty_like(points), np.empty(len(points), np.int64)
    of_hits, lengths = np.empty(len(points), np.int64), np.zeros(len(starts) - 1, np.int64)
    done = 0
    for event in range(len(lengths)):
        hits = points[starts[event] : starts[event + 1]].astype(np.float64)
        # One number that orders by pad, to 0.05 mm, and then by z, which is within 10 m.
        keys = (np.rint(hits[:, 0] * 20) * 1e5 + np.rint(hits[:, 1] * 20)) * 1e5 + hits[:, 2]
        sums, best = np.zeros((len(hits), 2)), np.empty(len(hits), np.int64)
        own, count, last = np.empty(len(hits), np.int64), 0, -np.inf
        for row in np.argsort(keys):
            if keys[row] - last > gap:
                best[count], count = row, count + 1
            own[row], last, weight = count - 1, keys[row], max(hits[row, 3], 1e-6)
            sums[count - 1, 0] += weight * hits[row, 2]
            sums[count - 1, 1] += weight
            if hits[row, 3] > hits[best[count - 1], 3]:
                best[count - 1] = row
        z, rank = (sums[:count, 0] / sums[:count, 1]).astype(np.float32), np.empty(count, np.int64)
        for place, peak in enumerate(np.argsort(z)):
            rank[peak], strongest[done + place] = done + place, starts[event] + best[peak]
            for column in range(4):
                merged[done + place, column] = z[peak] if column == 2 else hits[best[peak], column]
        of_hits[starts[event] : starts[event + 1]] = rank[own]
        lengths[event], done = count, done + count
    return merged[:done], lengths, of_hits, strongest[:done]
