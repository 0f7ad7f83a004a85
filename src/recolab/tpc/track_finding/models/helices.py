"""A helix through the start of each track.

Lengths are in the detector's cells, and the field is along z. A point or a direction across z is
the complex number x + iy, and s is the length along a path. The loops are spelled out, since Numba
compiles operations on whole arrays far more slowly.
"""

import cmath
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from recolab.tpc.track_finding.models.paths import SLOWING, range_left, shift_to_zero, turning_rate

FITTED_LENGTH, FITTED_TURN = 35.0, 1.5  # cells and radians; further on, slowing bends the path
SCATTERING = 0.004  # the path's straying from its helix after one cell; it grows as the power 1.5
FULL_WEIGHT_HITS = 40  # hits; a smaller track counts for less in the vertex, since it may be false


class Helix(NamedTuple):
    """The helix that is fitted to the start of one track, with lengths in cells.

    After a length s, the path is at `across` + `heading` (exp(i `turning` s) - 1) / (i `turning`)
    across z, and at `z` + `rise` s along z. The fitted hits are centred on s = 0.

    Attributes:
        across: x + iy at s = 0.
        z: z at s = 0.
        heading: The part across z of the unit direction at s = 0.
        rise: The part along z of that direction.
        turning: The angle by which the heading turns in one cell, in radians.
        first: s at the track's first hit.
        last: s at the track's last hit.
        error: The standard error of the fitted position at s = 0.
        miss: The root mean square of the fitted hits' distances from the helix.
        spread: The standard deviation in s of the fitted hits.
        vertex_weight: How much the track counts in the fit of the vertex, up to 1.
        stops_at: The s at which the particle would stop, judging by how its curve tightens.
        sense: 1 if the helix starts where the track's `way` does, and -1 at the other end.
    """

    across: complex
    z: float
    heading: complex
    rise: float
    turning: float
    first: float
    last: float
    error: float
    miss: float
    spread: float
    vertex_weight: float
    stops_at: float
    sense: float


class _Start(NamedTuple):
    """The hits at the start of a track, to which its helix is fitted."""

    hits: list[int]
    shares: np.ndarray  # by hit, its weight; those of `hits` add up to 1
    squared_shares: float  # their sum
    across: complex  # the mean x + iy
    z: float  # the mean z


class _Fit(NamedTuple):
    """A helix of a given turning. The first three fields are those of `Helix`."""

    across: complex
    heading: complex
    rise: float
    variance: float  # of the hits' s
    turning_step: float  # the change of the turning that would improve the fit


@register_jitable
def _reach_for_hits(way: np.ndarray, reach: float, hits: int) -> float:
    """Return `reach`, lengthened if need be until it holds `hits` hits, or all that there are."""
    while True:
        held, beyond = 0, np.inf
        for s in way:
            held, beyond = held + (s <= reach), min(beyond, s if s > reach else np.inf)
        if held >= hits or beyond == np.inf:
            return reach
        reach = beyond


@register_jitable
def fit_helix(
    centres: np.ndarray, way: np.ndarray, turned: np.ndarray, weights: np.ndarray, sense: float
) -> Helix:
    """Fit a helix to the start of one track or, with a `sense` of -1, to what seems its end.

    Three steps take turns: the best helix of a given turning, the hits' places along that helix,
    and a better turning.

    Args:
        centres: (hits, 3) as in `TrackHits`.
        way: (hits,) likewise.
        turned: (hits,) likewise.
        weights: (hits,) each hit's weight in the fit.
        sense: 1 or -1.
    """
    way = way.copy()
    length = shift_to_zero(way, sense)
    vertex_weight = min(len(way) / FULL_WEIGHT_HITS, 1.0)
    turning = turning_rate(way, turned, 0.0, _reach_for_hits(way, FITTED_LENGTH, 8))
    left = range_left(way, turned, length)
    start = _start_of_track(centres, weights, way, turning)

    rest = vertex_weight, left, sense
    helix = Helix(start.across, start.z, 0j, 1.0, 0.0, 0.0, length, 1.0, 0.0, 1.0, *rest)
    for _ in range(5):
        fit = _fit_with_turning(centres, start, way, turning)
        # The fit's direction is no unit vector, since `way` is not exactly a length yet.
        stretch = (abs(fit.heading) ** 2 + fit.rise**2) ** 0.5
        if stretch < 1e-3:  # all hits are at one point
            break
        path = fit.across, start.z, fit.heading / stretch, fit.rise / stretch, turning / stretch
        spread = max(fit.variance**0.5 * stretch, 0.05)
        helix = Helix(*path, 0.0, 0.0, 0.0, 0.0, spread, *rest)

        mean_miss, first = 0.01, np.inf  # the miss is a squared distance
        for hit in start.hits:
            across = complex(centres[hit, 0], centres[hit, 1])
            way[hit], miss = _step(helix, across, centres[hit, 2], way[hit] * stretch)
            mean_miss += start.shares[hit] * miss
            first = min(first, way[hit])
        error = (mean_miss * start.squared_shares) ** 0.5
        rest = vertex_weight, first + left, sense
        helix = Helix(*path, first, first + length, error, mean_miss**0.5, spread, *rest)
        turning = (turning + fit.turning_step) / stretch
    return helix


@register_jitable
def _start_of_track(
    centres: np.ndarray, weights: np.ndarray, way: np.ndarray, turning: float
) -> _Start:
    """Choose the hits near the start, and give them weights that fall along the track."""
    reach = min(FITTED_LENGTH, FITTED_TURN / (abs(turning) + 1e-9))
    window = 1.3 * _reach_for_hits(way, reach, 12)
    hits = [hit for hit in range(len(way)) if way[hit] <= window]
    shares, total = np.empty(len(way)), 0.0
    for hit in hits:
        shares[hit] = weights[hit] * (1.01 - (way[hit] / window) ** 2)
        total += shares[hit]
    across, z, squared_shares = 0j, 0.0, 0.0
    for hit in hits:
        shares[hit] /= total
        across += shares[hit] * complex(centres[hit, 0], centres[hit, 1])
        z += shares[hit] * centres[hit, 2]
        squared_shares += shares[hit] ** 2
    return _Start(hits, shares, squared_shares, across, z)


@register_jitable
def _fit_with_turning(centres: np.ndarray, start: _Start, way: np.ndarray, turning: float) -> _Fit:
    """Fit all of a helix but its turning, by least squares. The hits' `way` is centred in place.

    The fit is linear: z is a straight line in s, and the place across z is one in `_chord`.
    """
    middle = 0.0
    for hit in start.hits:
        middle += start.shares[hit] * way[hit]

    # Weighted sums. `offset` is a hit's place from the mean, and `slope` is nearly the derivative
    # of the chord by the turning. A name of two words is a product, with the first conjugated.
    s_s, s_z, chord_chord, slope_slope = 1e-9, 0.0, 1e-9, 0.0
    mean_chord = mean_slope = chord_offset = chord_slope = slope_offset = 0j
    for hit in start.hits:
        share = start.shares[hit]
        s = way[hit] = way[hit] - middle
        offset = complex(centres[hit, 0], centres[hit, 1]) - start.across
        chord = _chord(turning, s)
        slope = 0.5j * s * chord
        s_s += share * s * s
        s_z += share * s * (centres[hit, 2] - start.z)
        mean_chord += share * chord
        mean_slope += share * slope
        chord_chord += share * (chord * chord.conjugate()).real
        slope_slope += share * (slope * slope.conjugate()).real
        chord_offset += share * chord.conjugate() * offset
        chord_slope += share * chord.conjugate() * slope
        slope_offset += share * slope.conjugate() * offset
    chord_chord -= abs(mean_chord) ** 2  # both are now about the means
    chord_slope -= mean_chord.conjugate() * mean_slope
    heading = chord_offset / chord_chord

    # Newton's step for the turning, on the part of the slope that place and heading cannot follow.
    slope_slope -= abs(mean_slope) ** 2 + abs(chord_slope) ** 2 / chord_chord
    pull = (heading.conjugate() * (slope_offset - heading * chord_slope.conjugate())).real
    turning_step = pull / (abs(heading) ** 2 * slope_slope + 0.01)
    return _Fit(start.across - heading * mean_chord, heading, s_z / s_s, s_s, turning_step)


@register_jitable
def _chord(turning: float, s: float) -> complex:
    """Return the step across z after a length s, on a path that sets out along x."""
    half = turning * s / 2
    return cmath.rect(s * np.sin(half) / half if abs(half) > 1e-6 else s, half)


@register_jitable
def place_at(helix: Helix, s: float) -> tuple[complex, complex]:
    """Return the place and the direction across z, after a length s."""
    place = helix.across + helix.heading * _chord(helix.turning, s)
    return place, helix.heading * cmath.rect(1.0, helix.turning * s)


@register_jitable
def turning_at(helix: Helix, s: float) -> float:
    """Return the track's own turning at an s before the fitted hits, where it was still faster."""
    ahead = max(helix.stops_at, 1.0)
    return helix.turning * (ahead / (ahead - min(s, 0.0))) ** SLOWING


@register_jitable
def _step(helix: Helix, across: complex, z: float, s: float) -> tuple[float, float]:
    """Improve s for the nearest approach to a point, and give the squared distance there."""
    place, heading = place_at(helix, s)
    off, up = across - place, z - helix.z - helix.rise * s
    ahead = (off * heading.conjugate()).real + up * helix.rise
    return s + ahead, max(abs(off) ** 2 + up**2 - ahead**2, 0.0)


@register_jitable
def approach(helix: Helix, across: complex, z: float, s: float) -> tuple[float, float]:
    """Repeat `_step` from s on, but never far past the first hit; give s and the squared miss."""
    for _ in range(3):
        s = min(_step(helix, across, z, s)[0], helix.first + 1.5)
    return s, abs(across - place_at(helix, s)[0]) ** 2 + (z - helix.z - helix.rise * s) ** 2


@register_jitable
def variance_at(helix: Helix, s: float) -> float:
    """Return the variance of the path's place across its direction, at s."""
    lever = (s / helix.spread) ** 2
    return helix.error**2 * (1 + lever + 0.3 * lever**2) + SCATTERING**2 * abs(s) ** 3
