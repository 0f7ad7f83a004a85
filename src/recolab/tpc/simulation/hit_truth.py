"""The truth of each simulated hit.

Positions are "as read": in the frame of the hits, whose z the readout has scaled, shifted and
perhaps flipped (`Reading.z_map`).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from recolab.tpc.simulation.nuclei import ATOMIC_MASS, NUCLEI
from recolab.tpc.simulation.readout import Reading
from recolab.tpc.simulation.transport import Chamber, Particle, Track

# The hit's track, or -1; the vector from the hit to the nearest point of that track's path, in mm;
# and the unit direction of flight there.
HIT_TRUTH = ("track", "to_x", "to_y", "to_z", "along_x", "along_y", "along_z")
VERTEX = ("vertex_x", "vertex_y", "vertex_z")


def hit_truth(tracks: Sequence[Track], reading: Reading) -> np.ndarray:
    """Find each hit's track, and the place and direction of that track's path beside the hit.

    Args:
        tracks: The event's tracks, without the beam, whose hits therefore count as noise.
        reading: The result of `Readout.read` for `tracks`, followed by the beam's track if there is
            one.

    Returns:
        A float32 array of shape (hits, 7), row for row with `reading.hits`. Its columns are
        `HIT_TRUTH`: the hit's index in `tracks`, or -1 for noise; the vector in mm from the hit to
        the nearest point of that track; and the unit direction of flight there. For noise, and for
        a track of only one step, the vectors are NaN.
    """
    truth = np.full((len(reading.hits), len(HIT_TRUTH)), np.nan, np.float32)
    truth[:, 0] = np.where(reading.owners < len(tracks), reading.owners, -1)
    for number, track in enumerate(tracks):
        own = np.flatnonzero(reading.owners == number)
        if len(own) and len(track.positions) > 1:
            path, places = _as_read(track.positions, reading), reading.hits[own, :3]
            _, nearest = scipy.spatial.KDTree(path).query(places)
            along = np.gradient(path, axis=0)[nearest]
            truth[own, 1:4] = path[nearest] - places
            truth[own, 4:] = along / np.linalg.norm(along, axis=1, keepdims=True)
    return truth


def vertex_of(tracks: Sequence[Track], reading: Reading) -> dict[str, float]:
    """Return `vertex_x`, `vertex_y` and `vertex_z`: where the first track starts, in mm as read.

    They are right to within half a step of the tracing, and are NaN if there is no track.
    """
    starts = [track.positions[0] for track in tracks if len(track.positions)]
    vertex = starts[0] if starts else np.full(3, np.nan)
    return dict(zip(VERTEX, _as_read(vertex, reading).tolist(), strict=True))


def beam_track(tracks: Sequence[Track], chamber: Chamber, rng: np.random.Generator) -> list[Track]:
    """Trace a 160 MeV ¹⁶O beam nucleus from z = 0 to the start of the first of `tracks`.

    With no tracks, it crosses the whole chamber.

    Returns:
        A list of that one track. Its deposits are scaled by a random factor of 0.03 to 1, to
        imitate the low gain of the pads under the beam.
    """
    starts = [track.positions[0] for track in tracks if len(track.positions)]
    x, y, depth = starts[0] if starts else (*rng.normal(0, 5, 2), chamber.length)
    oxygen = NUCLEI["16O"]
    momentum = np.array([0, 0, np.sqrt(2 * oxygen.mass * ATOMIC_MASS * 160)])
    beam = chamber.trace(Particle(oxygen, np.array([x, y, 0]), momentum), rng)
    before = beam.positions[:, 2] < depth
    gain = 10 ** rng.uniform(-1.5, 0)
    return [replace(beam, positions=beam.positions[before], deposits=gain * beam.deposits[before])]


def _as_read(positions: np.ndarray, reading: Reading) -> np.ndarray:
    slope, intercept = reading.z_map
    return positions * [1, 1, slope] + [0, 0, intercept]
