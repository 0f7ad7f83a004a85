"""Busy events made by rescaling and overlaying simple ones, from which a network learns to count.

A classifier that only ever sees one short track has no reason to keep anything else in its
embedding. Overlays give it that reason, and need no labels and no other detector's events. All
lengths here are in the detector's cells, and all charges in its typical charge.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.transform import Rotation

from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events

# What a network must estimate of an overlay, besides its tracks. All are logarithms.
AMOUNT_WEIGHTS = {
    "total length": 0.1,
    "hits": 0.05,
    "total charge": 0.05,
    "highest charge": 0.3,
    "mean charge": 0.15,
    "geometric mean charge": 0.1,
    "spread in z": 0.05,
    "distance from the axis": 0.05,
}

MOST_DONORS = 2000  # events that are turned into strands
STRAND_HITS = 40
LEAST_SHARE = 1 / 3  # of its strands' hits, which even the shortest track keeps
STRAY = 3.0  # times the median distance from an event's middle, beyond which a hit is left out
MOST_TRACKS, MOST_STRANDS, MOST_NOISE_HITS = 5, 4, 120

# Each range is drawn from evenly in the logarithm: for an overlay, or for each of its tracks.
OVERLAY_LENGTH, TRACK_LENGTH = (7.0, 27.0), (0.5, 1.5)
FULL_LENGTH = (10.0, 28.0)  # a shorter track keeps only a share of its strands' hits
OVERLAY_GAIN, TRACK_GAIN = (0.5, 12.0), (0.1, 1.0)
WIDTH = (0.1, 0.45)  # of a track's core
HALO = (1.0, 10.0)  # the most by which a track's further strands are wider than its core
OPENING = (15.0, 120.0)  # degrees: the largest angle between a track and the z axis
FAINTEST, SATURATION, NOISE_CHARGE = (0.1, 0.3), (4.0, 16.0), (0.1, 0.4)
VERTEX_GAP = 3.0  # the furthest from the vertex that a track starts
NOISE_REACH = 25.0  # from the vertex, along each axis


class OverlayBatch(NamedTuple):
    """Some overlays, with what is true of them.

    Attributes:
        points: (hits, 4) float32: x, y, z in mm and charge, overlay after overlay.
        lengths: (overlays,): the number of hits of each.
        amounts: (overlays, len(AMOUNT_WEIGHTS)) float32: the quantities that it names.
        tracks: (hits,): each hit's track, numbered from 0 within its overlay, or -1 for noise.
    """

    points: np.ndarray
    lengths: np.ndarray
    amounts: np.ndarray
    tracks: np.ndarray


@dataclass(frozen=True, eq=False)
class Overlays:
    """Makes events of one to five straight tracks from one vertex, among noise hits.

    A *strand* is one event's hits, scaled to a length of 1 and a width of 1. A track is one to four
    strands, stretched and laid on top of one another. The first is its core, and the others may be
    wider and fainter. As in a detector, a short track has fewer hits than a long one.

    Attributes:
        strands: (strands, STRAND_HITS, 4): two coordinates across the strand, one along it from 0
            to 1, and the charge over the strand's mean.
        detector: Gives the units of the overlays.
    """

    strands: np.ndarray
    detector: Detector

    @classmethod
    def of(cls, events: Events, detector: Detector, seed: int) -> Self:
        """Cut strands from up to `MOST_DONORS` of the larger half of `events`, chosen by `seed`."""
        rng = np.random.default_rng(seed)
        larger = np.flatnonzero(events.lengths >= max(np.median(events.lengths), 1))
        donors = events[rng.permutation(larger)[:MOST_DONORS]]
        return cls(np.array([_strand(hits.astype(float), rng) for hits in donors]), detector)

    def draw(self, count: int, rng: np.random.Generator) -> OverlayBatch:
        """Make `count` new overlays."""
        tracks = rng.integers(1, MOST_TRACKS + 1, count)
        overlay_of_track = np.arange(count).repeat(tracks)
        lengths = _spread(OVERLAY_LENGTH, count, rng)[overlay_of_track]
        lengths *= _spread(TRACK_LENGTH, len(lengths), rng)
        on_tracks, track_of_hit = self._tracks(lengths, overlay_of_track, rng)
        noise, overlay_of_noise = _noise(count, rng)

        owners = np.concatenate([overlay_of_track[track_of_hit], overlay_of_noise])
        order = owners.argsort(kind="stable")
        hits = np.vstack([on_tracks, noise])[order]
        numbers = np.arange(len(lengths)) - (tracks.cumsum() - tracks).repeat(tracks)
        truth = np.pad(numbers[track_of_hit], (0, len(noise)), constant_values=-1)[order]
        sizes = np.bincount(owners)
        hits[:, 2] *= rng.choice([-1, 1], count).repeat(sizes)  # z may run either way
        total_lengths = np.bincount(overlay_of_track, lengths)
        amounts = np.column_stack([np.log(total_lengths), _log_amounts(hits, sizes)])
        cell, detector = self.detector.cell, self.detector
        points = hits * [cell, cell, cell * detector.aspect, detector.typical_charge]
        return OverlayBatch(points.astype(np.float32), sizes, amounts.astype(np.float32), truth)

    def standardised(self, amounts: np.ndarray) -> np.ndarray:
        """Shift and scale `amounts`, so that over many overlays each has mean 0 and spread 1."""
        return (amounts - self._usual_amounts.mean(axis=0)) / self._usual_amounts.std(axis=0)

    @cached_property
    def _usual_amounts(self) -> np.ndarray:
        return self.draw(300, np.random.default_rng(0)).amounts

    def _tracks(
        self, lengths: np.ndarray, overlay_of_track: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (hits, 4) of tracks with these lengths, and the track of each hit."""
        count = len(lengths)

        def by_overlay(limits: tuple[float, float]) -> np.ndarray:
            """Draw a value for each overlay, and give it to each of the overlay's tracks."""
            return _spread(limits, overlay_of_track[-1] + 1, rng)[overlay_of_track]

        strands_of_track = _spread((1, MOST_STRANDS + 1), count, rng).astype(int)
        track = np.arange(count).repeat(strands_of_track)  # of each strand
        is_core = np.diff(track, prepend=-1) > 0
        widening = np.where(is_core, 1, by_overlay(HALO)[track] ** rng.random(len(track)))
        width = by_overlay(WIDTH)[track] * widening
        gain = (by_overlay(OVERLAY_GAIN) * _spread(TRACK_GAIN, count, rng))[track] / widening**1.5

        strands = rng.choice(self.strands, len(track))
        strands *= np.column_stack([width, width, lengths[track], gain])[:, None]
        strands[..., 2] += rng.uniform(0, VERTEX_GAP, count)[track, None]
        turns = _turns_within(by_overlay(OPENING), rng)[track]
        positions = strands[..., :3] @ turns.transpose(0, 2, 1)
        faintest = _spread(FAINTEST, strands.shape[:2], rng)
        charges = strands[..., 3].clip(faintest, by_overlay(SATURATION)[track, None])
        shares = (lengths / by_overlay(FULL_LENGTH))[track].clip(LEAST_SHARE, 1)
        kept = np.arange(STRAND_HITS) < STRAND_HITS * shares[:, None]
        return np.dstack([positions, charges])[kept], track.repeat(kept.sum(axis=1))


def _strand(hits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turn an event's principal axis onto z, scale it, and take `STRAND_HITS` of its hits."""
    distances = np.linalg.norm(hits[:, :3] - np.median(hits[:, :3], axis=0), axis=1)
    hits = rng.permutation(hits[distances <= STRAY * np.median(distances)])
    hits = np.resize(hits, (STRAND_HITS, 4))
    offsets = hits[:, :3] - hits[:, :3].mean(axis=0)
    _, axes = np.linalg.eigh(offsets.T @ offsets)
    across, along = offsets @ axes[:, :2], offsets @ axes[:, 2] * rng.choice([-1, 1])
    charges = hits[:, 3].clip(0)
    tiny = 1e-9  # an event may be one hit, or have no charge
    return np.column_stack(
        [
            across / (across.std() + tiny),
            (along - along.min()) / (np.ptp(along) + tiny),
            charges / (charges.mean() + tiny),
        ]
    )


def _turns_within(openings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw (n, 3, 3) rotations that take z evenly into cones of these half-angles, in degrees."""
    polar = np.arccos(rng.uniform(np.cos(np.radians(openings)), 1))
    azimuth, roll = rng.uniform(0, 2 * np.pi, (2, len(openings)))
    return Rotation.from_euler("ZYZ", np.column_stack([azimuth, polar, roll])).as_matrix()


def _noise(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the (hits, 4) of faint scattered hits for `count` overlays, and each hit's overlay."""
    owners = np.arange(count).repeat(rng.integers(0, MOST_NOISE_HITS, count))
    positions = rng.uniform(-NOISE_REACH, NOISE_REACH, (len(owners), 3))
    return np.column_stack([positions, _spread(NOISE_CHARGE, len(owners), rng)]), owners


def _log_amounts(hits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Measure the last seven of `AMOUNT_WEIGHTS` on overlays that have these numbers of hits."""
    x, y, z, charge = hits.T
    starts = sizes.cumsum() - sizes

    def mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts) / sizes

    amounts = [
        sizes,
        mean(charge) * sizes,
        np.maximum.reduceat(charge, starts),
        mean(charge),
        np.exp(mean(np.log(charge))),
        1 + np.sqrt((mean(z**2) - mean(z) ** 2).clip(0)),
        1 + mean(np.hypot(x, y)),
    ]
    return np.log(np.column_stack(amounts))


def _spread(
    limits: tuple[float, float], shape: int | tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Draw numbers between two limits, evenly in the logarithm."""
    low, high = np.log(limits)
    return np.exp(rng.uniform(low, high, shape))
