"""What is true of each simulated hit, in the frame in which it was read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from recolab.tpc.simulation.gas import ATOMIC_MASS, NUCLEI
from recolab.tpc.simulation.readout import Reading
from recolab.tpc.simulation.transport import Chamber, Particle, Track

# The track, or -1; the way to the nearest point of its path, mm; and its direction there.
HIT_TRUTH = ("track", "to_x", "to_y", "to_z", "along_x", "along_y", "along_z")
VERTEX = ("vertex_x", "vertex_y", "vertex_z")


def hit_truth(tracks: Sequence[Track], reading: Reading) -> np.ndarray:
    """(hits, 7). The beam, which comes after `tracks` in the reading, counts as noise."""
    truth = np.full((len(reading.hits), len(HIT_TRUTH)), np.nan, np.float32)
    truth[:, 0] = np.where(reading.owners < len(tracks), reading.owners, -1)
    for number, track in enumerate(tracks):
        own = np.flatnonzero(reading.owners == number)
        if len(own) and len(track.positions) > 1:
            path, places = _as_read(track.positions, reading), reading.hits[own, :3]
            nearest = scipy.spatial.distance.cdist(places, path, "sqeuclidean").argmin(axis=1)
            along = np.gradient(path, axis=0)[nearest]
            truth[own, 1:4] = path[nearest] - places
            truth[own, 4:] = along / np.linalg.norm(along, axis=1, keepdims=True)
    return truth


def vertex_of(tracks: Sequence[Track], reading: Reading) -> dict[str, float]:
    """To within half a step; NaN with no track."""
    starts = np.concatenate([*(track.positions[:1] for track in tracks), np.full((1, 3), np.nan)])
    return dict(zip(VERTEX, _as_read(starts[0], reading).tolist(), strict=True))


def beam_track(tracks: Sequence[Track], chamber: Chamber, rng: np.random.Generator) -> list[Track]:
    """A beam nucleus up to the vertex, or through the chamber, as pads of low gain see it."""
    starts = [track.positions[0] for track in tracks if len(track.positions)]
    x, y, depth = starts[0] if starts else (*rng.normal(0, 5, 2), chamber.length)
    oxygen = NUCLEI["16O"]
    momentum = np.array([0, 0, np.sqrt(2 * oxygen.mass * ATOMIC_MASS * 160)])
    beam = chamber.trace(Particle(oxygen, np.array([x, y, 0]), momentum), rng)
    before, gain = beam.positions[:, 2] < depth, 10 ** rng.uniform(-1.5, 0)
    return [replace(beam, positions=beam.positions[before], deposits=gain * beam.deposits[before])]


def _as_read(positions: np.ndarray, reading: Reading) -> np.ndarray:
    slope, intercept = reading.z_map
    return positions * [1, 1, slope] + [0, 0, intercept]
