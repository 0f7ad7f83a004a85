"""A helix through the start of each track, and the vertex at which an event's helices meet.

Lengths are in the detector's cells, and the field is along z. A point or a direction across z is
the complex number x + iy, and s is the length along a path. The loops are spelled out, since Numba
compiles operations on whole arrays far more slowly.
"""

import cmath
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from recolab.compiling import cached_njit
from recolab.tpc.track_finding.data.found_tracks import FIT_COLUMNS
from recolab.tpc.track_finding.models.paths import path_lengths, shift_to_zero, turning_rate

FITTED_LENGTH, FITTED_TURN = 35.0, 1.5  # cells and radians; further on, slowing bends the path
SCATTERING = 0.004  # the path's straying from its helix after one cell; it grows as the power 1.5
AT_VERTEX = 4.0  # standard deviations within which a track must pass
UNSEEN = 15.0  # cells; a longer way from the vertex to the first hit suggests a wrong fit
REVERSAL = 6.0  # by which the vertex's cost must fall for a track to be taken the other way round
FULL_WEIGHT_HITS = 40  # hits; a smaller track counts for less in the vertex, since it may be false
TRIED = 6  # of the largest tracks, from which the vertex is sought, and that may be turned round
_FIT_WIDTH = len(FIT_COLUMNS)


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
        spread: The standard deviation in s of the fitted hits.
        vertex_weight: How much the track counts in the fit of the vertex, up to 1.
    """

    across: complex
    z: float
    heading: complex
    rise: float
    turning: float
    first: float
    last: float
    error: float
    spread: float
    vertex_weight: float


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


@cached_njit(nogil=True)
def fit_events(
    centres: np.ndarray,
    directions: np.ndarray,
    weights: np.ndarray,
    track_starts: np.ndarray,
    event_starts: np.ndarray,
    beam_width: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a helix to the start of each track, and a vertex to the helices of each event.

    Hits come track after track, and tracks event after event, the largest first. All lengths are in
    the detector's cells.

    Args:
        centres: (hits, 3) the point of the particle's path beside each hit.
        directions: (hits, 3) the direction of flight there. The longer, the surer its sign is.
        weights: (hits,) each hit's weight in the fit.
        track_starts: (tracks + 1,) the first hit of each track, and the number of hits.
        event_starts: (events + 1,) the first track of each event, and the number of tracks.
        beam_width: The usual distance of a vertex from the z axis, towards which the vertex fit is
            pulled; 0 if there is no beam.

    Returns:
        The vertices, (events, 3), which are NaN for an event with no track; and the fits, (tracks,
        len(FIT_COLUMNS)). A track's direction is that at the vertex. If the track misses the
        vertex, it is that at the first hit, and `from_vertex` is NaN.
    """
    vertices = np.empty((len(event_starts) - 1, 3))
    rows = np.empty((len(track_starts) - 1, _FIT_WIDTH))
    for event in range(len(vertices)):
        first, end = event_starts[event], event_starts[event + 1]
        tracks = [slice(track_starts[i], track_starts[i + 1]) for i in range(first, end)]
        helices = [_fit_helix(centres[own], directions[own], weights[own], 1.0) for own in tracks]
        across, z, cost = _fit_vertex(helices, beam_width)
        all_start_there = _measure(helices, across, z, beam_width, rows[first:end])
        if beam_width and not all_start_there:  # a track may have been taken the wrong way round
            for index in range(min(len(tracks), TRIED)):
                own, before = tracks[index], helices[index]
                helices[index] = _fit_helix(centres[own], directions[own], weights[own], -1.0)
                new_across, new_z, new_cost = _fit_vertex(helices, beam_width)
                if new_cost < cost - REVERSAL:
                    across, z, cost = new_across, new_z, new_cost
                else:
                    helices[index] = before
            _measure(helices, across, z, beam_width, rows[first:end])
        vertices[event, 0], vertices[event, 1], vertices[event, 2] = across.real, across.imag, z
    return vertices, rows


@register_jitable
def _measure(
    helices: list[Helix], across: complex, z: float, beam_width: float, rows: np.ndarray
) -> bool:
    """Fill a row of FIT_COLUMNS for each helix, and tell whether all start near this vertex."""
    are_near = True
    for index, helix in enumerate(helices):
        s, miss = _approach(helix, across, z, _back_to_axis(helix, beam_width))
        passes = miss < AT_VERTEX**2 * (_variance(helix, s) + 0.04)
        are_near &= passes and helix.first - s < UNSEEN
        start, _ = _at(helix, helix.first)
        _, heading = _at(helix, s if passes else helix.first)
        length = helix.last - helix.first
        from_vertex = max(helix.first - s, 0.0) if passes else np.nan
        start_z = helix.z + helix.rise * helix.first
        radius = abs(helix.heading) / max(abs(helix.turning), 1e-9)
        row = rows[index]
        row[0], row[1] = length, from_vertex
        row[2], row[3], row[4] = start.real, start.imag, start_z
        row[5], row[6], row[7] = heading.real, heading.imag, helix.rise
        row[8] = radius
    return are_near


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
def _fit_helix(
    centres: np.ndarray, directions: np.ndarray, weights: np.ndarray, sense: float
) -> Helix:
    """Fit a helix to the start of one track or, with a `sense` of -1, to what seems its end.

    Three steps take turns: the best helix of a given turning, the hits' places along that helix,
    and a better turning.
    """
    way, turned = path_lengths(centres, directions)
    length = shift_to_zero(way, sense)
    vertex_weight = min(len(way) / FULL_WEIGHT_HITS, 1.0)
    turning = turning_rate(way, turned, 0.0, _reach_for_hits(way, FITTED_LENGTH, 8))
    start = _start_of_track(centres, weights, way, turning)

    helix = Helix(start.across, start.z, 0j, 1.0, 0.0, 0.0, length, 1.0, 1.0, vertex_weight)
    for _ in range(5):
        fit = _fit_with_turning(centres, start, way, turning)
        # The fit's direction is no unit vector, since `way` is not exactly a length yet.
        stretch = (abs(fit.heading) ** 2 + fit.rise**2) ** 0.5
        if stretch < 1e-3:  # all hits are at one point
            break
        path = fit.across, start.z, fit.heading / stretch, fit.rise / stretch, turning / stretch
        spread = max(fit.variance**0.5 * stretch, 0.05)
        helix = Helix(*path, 0.0, 0.0, 0.0, spread, vertex_weight)

        mean_miss, first = 0.01, np.inf  # the miss is a squared distance
        for hit in start.hits:
            across = complex(centres[hit, 0], centres[hit, 1])
            way[hit], miss = _step(helix, across, centres[hit, 2], way[hit] * stretch)
            mean_miss += start.shares[hit] * miss
            first = min(first, way[hit])
        error = (mean_miss * start.squared_shares) ** 0.5
        helix = Helix(*path, first, first + length, error, spread, vertex_weight)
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
def _at(helix: Helix, s: float) -> tuple[complex, complex]:
    """Return the place and the direction across z, after a length s."""
    place = helix.across + helix.heading * _chord(helix.turning, s)
    return place, helix.heading * cmath.rect(1.0, helix.turning * s)


@register_jitable
def _step(helix: Helix, across: complex, z: float, s: float) -> tuple[float, float]:
    """Improve s for the nearest approach to a point, and give the squared distance there."""
    place, heading = _at(helix, s)
    off, up = across - place, z - helix.z - helix.rise * s
    ahead = (off * heading.conjugate()).real + up * helix.rise
    return s + ahead, max(abs(off) ** 2 + up**2 - ahead**2, 0.0)


@register_jitable
def _approach(helix: Helix, across: complex, z: float, s: float) -> tuple[float, float]:
    """Repeat `_step` from s on, but never far past the track's first hit."""
    for _ in range(3):
        s = min(_step(helix, across, z, s)[0], helix.first + 1.5)
    return s, abs(across - _at(helix, s)[0]) ** 2 + (z - helix.z - helix.rise * s) ** 2


@register_jitable
def _variance(helix: Helix, s: float) -> float:
    """Return the variance of the path's place across its direction, at s."""
    lever = (s / helix.spread) ** 2
    return helix.error**2 * (1 + lever + 0.3 * lever**2) + SCATTERING**2 * abs(s) ** 3


@register_jitable
def _back_to_axis(helix: Helix, beam_width: float) -> float:
    """Return the s at which the track, followed backwards, first comes nearest to the beam."""
    s = helix.first
    while beam_width and s > helix.first - 60:
        if abs(_at(helix, s - 0.5)[0]) >= abs(_at(helix, s)[0]):
            break
        s -= 0.5
    return s


@register_jitable
def _fit_vertex(helices: list[Helix], beam_width: float) -> tuple[complex, float, float]:
    """Return the vertex's x + iy, z and cost: the best robust fit from several first guesses."""
    guesses = [_back_to_axis(helix, beam_width) for helix in helices]  # of each track's s there
    # With a beam, a track can start unseen. With none, it starts at its first hit.
    slack = 30.0 if beam_width else 0.7
    pull_to_axis = beam_width**-2 if beam_width else 0.0
    best_across, best_z, best_cost = complex(np.nan, np.nan), np.nan, np.inf
    system = np.empty((3, 4))  # the normal equations, with their right side
    for seed in range(min(len(helices), TRIED)):
        across, _ = _at(helices[seed], guesses[seed])
        z = helices[seed].z + helices[seed].rise * guesses[seed]
        nearest, cost = guesses.copy(), 0.0  # each track's s at its nearest approach
        for leniency in (16.0, 4.0, 1.0, 1.0, 1.0):  # tracks that miss count for less and less
            system.fill(0.0)
            system[0, 0] = system[1, 1] = pull_to_axis
            cost = pull_to_axis * abs(across) ** 2
            for index, helix in enumerate(helices):
                s, miss = _approach(helix, across, z, nearest[index])
                nearest[index] = s
                variance = _variance(helix, s)
                loss = 6 * np.log1p(miss / (6 * variance)) + 2 * np.log(variance)  # Student's t
                cost += helix.vertex_weight * loss
                trust = helix.vertex_weight / (1 + miss / (6 * variance * leniency))
                _add_track(system, helix, s, guesses[index], variance, slack, trust)
            _solve_in_place(system)
            across, z = complex(system[0, 3], system[1, 3]), system[2, 3]
        if cost < best_cost:
            best_across, best_z, best_cost = across, z, cost
    return best_across, best_z, best_cost


@register_jitable
def _add_track(
    system: np.ndarray,
    helix: Helix,
    s: float,
    guess: float,
    variance: float,
    slack: float,
    trust: float,
) -> None:
    """Add to the vertex's normal equations the tangent of a helix at s, with the weight `trust`.

    The vertex should lie on the tangent within `variance`, and along it within `slack` of `guess`.
    """
    place, heading = _at(helix, s)
    point = place.real, place.imag, helix.z + helix.rise * s
    tangent = heading.real, heading.imag, helix.rise
    for i in range(3):
        system[i, 3] += trust * tangent[i] * (guess - s) / slack**2
        for j in range(3):
            along = tangent[i] * tangent[j]  # the projection on the tangent
            weight = trust * (((i == j) - along) / variance + along / slack**2)
            system[i, j] += weight
            system[i, 3] += weight * point[j]


@register_jitable
def _solve_in_place(system: np.ndarray) -> None:
    """Solve three equations by Gauss-Jordan elimination, into the last column of `system`."""
    for i in range(3):  # the matrix is positive definite, so it needs no pivoting
        for k in range(3, i - 1, -1):
            system[i, k] /= system[i, i]
            for j in range(3):
                system[j, k] -= (j != i) * system[j, i] * system[i, k]
