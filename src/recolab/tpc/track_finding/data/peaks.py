"""The track finder's input: hits merged into one for each peak on a pad, sorted by z."""

import itertools
from typing import NamedTuple

import numpy as np

from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events

PAD = 0.05  # mm; hits whose x and y round to the same multiple of this are on one pad
PIXEL = 0.9  # cells, likewise with no beam; the networks would split a track of far finer pixels


class Peaks(NamedTuple):
    """The peaks of some events, and which hits each was made from.

    Attributes:
        points: (peaks, 4) x, y, z in mm and charge, event after event and by rising z within each.
            The place is the charge-weighted mean of the peak's hits, with z divided by any given
            `z_scale`. The charge is that of its strongest hit.
        lengths: (events,) the number of peaks in each event.
        of_hits: (hits,) for each row of `Events.points`, the row of its peak in `points`.
        strongest: (peaks,) for each peak, the row of its strongest hit in `Events.points`.
    """

    points: np.ndarray
    lengths: np.ndarray
    of_hits: np.ndarray
    strongest: np.ndarray


def peaks_of(events: Events, detector: Detector) -> Peaks:
    """Merge each run of hits on one pad that lie close together in z into one peak.

    Such runs arise where every sample of a trace was made a hit. In a detector with no beam, pixels
    that are smaller than a cell also count as one pad. The result does not depend on the order of
    an event's hits.

    Args:
        events: The hits to merge.
        detector: Its cell is the largest step in z between successive hits of one peak.
    """
    x, y, z, charge = events.points.astype(np.float64).T
    z = z / z_scales(events).repeat(events.lengths)
    event_of_hit = np.arange(len(events)).repeat(events.lengths)

    # One number that orders by pad and then by z, which is within 10 m.
    pad = PAD if detector.beam_width else PIXEL * detector.cell
    keys = (np.rint(x / pad) * 1e5 + np.rint(y / pad)) * 1e5 + z
    by_pad = _argsort_each_event(keys, events.starts)
    charge = charge[by_pad]
    starts_peak = np.diff(keys[by_pad], prepend=-np.inf) > detector.cell
    starts_peak[events.starts[:-1][events.lengths > 0]] = True
    peak_of_hit = starts_peak.cumsum() - 1

    weights = charge.clip(1e-6)
    places = np.array([np.bincount(peak_of_hit, weights * each[by_pad]) for each in (x, y, z)])
    places = (places / np.bincount(peak_of_hit, weights)).astype(np.float32)
    peak_charge = np.maximum.reduceat(charge, np.flatnonzero(starts_peak))
    at_maximum = np.flatnonzero(charge == peak_charge[peak_of_hit])
    is_first_at_maximum = np.diff(peak_of_hit[at_maximum], prepend=-1) > 0
    strongest = by_pad[at_maximum[is_first_at_maximum]]

    lengths = np.bincount(event_of_hit[strongest], minlength=len(events))
    by_z = _argsort_each_event(places[2], np.append(0, lengths.cumsum()))
    points = events.points[strongest[by_z]]
    points[:, :3] = places.T[by_z]
    row_of_peak, of_hits = np.empty_like(by_z), np.empty_like(by_pad)
    row_of_peak[by_z] = np.arange(len(by_z))
    of_hits[by_pad] = row_of_peak[peak_of_hit]
    return Peaks(points, lengths, of_hits, strongest[by_z])


def z_scales(events: Events) -> np.ndarray:
    """Return (events,) the `z_scale` of each event's calibration, or 1 where none was given."""
    scales = np.ones(len(events))
    for rows, stretch in events.by_stretch():
        scales[rows] = stretch.given.z_scale or 1.0
    return scales


def _argsort_each_event(keys: np.ndarray, starts: np.ndarray) -> np.ndarray:
    orders = (first + keys[first:end].argsort() for first, end in itertools.pairwise(starts))
    return np.concatenate([np.empty(0, np.int64), *orders])
