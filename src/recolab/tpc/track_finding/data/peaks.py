"""Hits as the track finder reads them: one for each peak on a pad, by rising z."""

import itertools
from typing import NamedTuple

import numpy as np

from recolab.tpc.data.events import Events


class Peaks(NamedTuple):
    points: np.ndarray  # (peaks, 4), event after event; the charge is the strongest hit's
    lengths: np.ndarray  # (events,)
    of_hits: np.ndarray  # (hits,): each hit's peak
    strongest: np.ndarray  # (peaks,): that hit's row


def peaks_of(events: Events, gap: float) -> Peaks:
    """Hits on one pad join if they follow each other within `gap` mm, as a trace's samples do.

    The result does not depend on the order of an event's hits.
    """
    x, y, z, charge = events.points.astype(np.float64).T
    owners = np.arange(len(events)).repeat(events.lengths)
    # One number that orders by pad, to 0.05 mm, and then by z, which is within 10 m.
    keys = (np.rint(x * 20) * 1e5 + np.rint(y * 20)) * 1e5 + z
    order = _by_event(keys, events.starts)
    is_first = np.diff(keys[order], prepend=-np.inf) > gap
    is_first[events.starts[:-1][events.lengths > 0]] = True
    firsts, own = np.flatnonzero(is_first), is_first.cumsum() - 1
    charge = charge[order]
    weights = charge.clip(1e-6)
    heights = (np.bincount(own, weights * z[order]) / np.bincount(own, weights)).astype(np.float32)
    leading = np.flatnonzero(charge == np.maximum.reduceat(charge, firsts)[own])
    strongest = order[leading[np.diff(own[leading], prepend=-1) > 0]]

    lengths = np.bincount(owners[strongest], minlength=len(events))
    rising = _by_event(heights, np.append(0, lengths.cumsum()))
    points = events.points[strongest[rising]]
    points[:, 2] = heights[rising]
    ranks, of_hits = np.empty_like(rising), np.empty_like(order)
    ranks[rising] = np.arange(len(rising))
    of_hits[order] = ranks[own]
    return Peaks(points, lengths, of_hits, strongest[rising])


def _by_event(keys: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The order that sorts each event's keys."""
    orders = (first + keys[first:end].argsort() for first, end in itertools.pairwise(starts))
    return np.concatenate([np.empty(0, np.int64), *orders])
