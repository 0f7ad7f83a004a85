"""A helix through the start of each track, and the vertex at which an event's helices meet.

Lengths are in the detector's cells, and the field is along z. A point or a direction across z is
the complex number x + iy, and s is the length along a path. The loops are spelled out, since Numba
compiles operations on whole arrays far more slowly.
"""

import cmath
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from recolab.compiling import cached_njit
from recolab.tpc.track_finding.data.found_tracks import FIT_COLUMNS

FITTED_LENGTH, FITTED_TURN = 35.0, 1.5  # cells and radians; further on, slowing bends the path
SCATTERING = 0.004  # the path's straying from its helix after one cell; it grows as the power 1.5
SPIRAL = 4.0  # radians that a track must turn for its shape to show which end is its start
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
def _path_lengths(centres: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each hit's length along the track from its start, and the angle turned by then."""
    # Prim's algorithm grows a minimum spanning tree, along which the steps are summed. Each hit's
    # direction is aligned with its parent's, and votes by its length on the sense of flight.
    count = len(centres)
    way, turned, gaps, scales = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    parents, waiting = np.empty(count, np.int64), np.empty(count, np.int64)
    for hit in range(count):
        way[hit], turned[hit], gaps[hit], parents[hit], waiting[hit] = 0, 0, np.inf, 0, hit
        scales[hit] = (_dot(directions[hit], directions[hit]) + 1e-60) ** -0.5  # later, with a sign
    new = count - 1
    votes = 1 / scales[new]
    for left in range(count - 1, 0, -1):
        nearest, least = 0, np.inf
        x, y, z = centres[new, 0], centres[new, 1], centres[new, 2]
        for place in range(left):
            hit = waiting[place]
            gap = (centres[hit, 0] - x) ** 2 + (centres[hit, 1] - y) ** 2
            gap += (centres[hit, 2] - z) ** 2
            if gap < gaps[hit]:
                gaps[hit], parents[hit] = gap, new
            if gaps[hit] < least:
                nearest, least = place, gaps[hit]
        new, waiting[nearest] = waiting[nearest], waiting[left - 1]
        old = parents[new]
        a, b = directions[old], directions[new]
        scales[new] *= 1 if scales[old] * _dot(a, b) >= 0 else -1
        votes += 1 / scales[new]
        step, norm = 0.0, 1e-12
        for axis in range(3):
            mean = scales[old] * a[axis] + scales[new] * b[axis]
            step, norm = step + mean * (centres[new, axis] - centres[old, axis]), norm + mean**2
        way[new] = way[old] + step / norm**0.5
        turn = complex(b[0], b[1]) * complex(a[0], -a[1]) * scales[old] * scales[new]
        turned[new] = turned[old] + cmath.phase(turn)
    length = _shift_to_zero(way, 1.0 if votes >= 0 else -1.0)
    if _shift_to_zero(turned, 1.0) > SPIRAL:  # a spiral tightens as its particle slows
        early = _turning_rate(way, turned, 0.0, length / 2)
        late = _turning_rate(way, turned, length / 2, length)
        _shift_to_zero(way, -1.0 if abs(early) > 1.03 * abs(late) else 1.0)
    return way, turned


@register_jitable
def _dot(a: Any, b: Any) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@register_jitable
def _shift_to_zero(values: np.ndarray, sign: float) -> float:
    """Multiply `values` by `sign` and shift the least to 0, in place, and return the largest."""
    low, high = np.inf, -np.inf
    for value in values:
        low, high = min(low, sign * value), max(high, sign * value)
    for index in range(len(values)):
        values[index] = sign * values[index] - low
    return high - low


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
def _turning_rate(way: np.ndarray, turned: np.ndarray, low: float, high: float) -> float:
    """Fit the angle turned in one cell, to the hits whose `way` is from `low` to `high`."""
    count, of_s, of_turn, squares, products = 1e-12, 0.0, 0.0, 0.0, 0.0
    for hit, s in enumerate(way):
        if low <= s <= high:
            count, of_s, of_turn = count + 1, of_s + s, of_turn + turned[hit]
            squares, products = squares + s * s, products + s * turned[hit]
    return (products - of_s * of_turn / count) / (squares - of_s**2 / count + 1.0)


@register_jitable
def _fit_helix(
    centres: np.ndarray, directions: np.ndarray, weights: np.ndarray, sense: float
) -> Helix:
    """Fit a helix to the start of one track or, with a `sense` of -1, to what seems its end."""
    way, turned = _path_lengths(centres, directions)
    length = _shift_to_zero(way, sense)
    vertex_weight = min(len(way) / FULL_WEIGHT_HITS, 1.0)

    # Only the hits near the start are fitted, with weights `w` that fall along the track.
    turning = _turning_rate(way, turned, 0.0, _reach_for_hits(way, FITTED_LENGTH, 8))
    reach = min(FITTED_LENGTH, FITTED_TURN / (abs(turning) + 1e-9))
    window = 1.3 * _reach_for_hits(way, reach, 12)
    near = [hit for hit in range(len(way)) if way[hit] <= window]
    w, total = np.empty(len(way)), 0.0
    for hit in near:
        w[hit] = weights[hit] * (1.01 - (way[hit] / window) ** 2)
        total += w[hit]
    point, z, squared_weights = 0j, 0.0, 0.0  # the first two are means
    for hit in near:
        w[hit] /= total
        point += w[hit] * complex(centres[hit, 0], centres[hit, 1])
        z, squared_weights = z + w[hit] * centres[hit, 2], squared_weights + w[hit] ** 2

    helix = Helix(point, z, 0j, 1.0, 0.0, 0.0, length, 1.0, 1.0, vertex_weight)
    for _ in range(5):  # in turns: the helix through the hits, and the hits' places along it
        middle, variance, rise, norm, steepness = 0.0, 1e-9, 0.0, 1e-9, 0.0
        mean_chord = mean_slope = heading = overlap = along_slope = 0j
        for hit in near:
            middle += w[hit] * way[hit]
        for hit in near:
            s = way[hit] = way[hit] - middle
            chord, off = _chord(turning, s), complex(centres[hit, 0], centres[hit, 1]) - point
            slope = 0.5j * s * chord  # of the chord by the turning, nearly
            variance, rise = variance + w[hit] * s * s, rise + w[hit] * s * (centres[hit, 2] - z)
            mean_chord, mean_slope = mean_chord + w[hit] * chord, mean_slope + w[hit] * slope
            norm += w[hit] * (chord * chord.conjugate()).real
            steepness += w[hit] * (slope * slope.conjugate()).real
            heading += w[hit] * chord.conjugate() * off
            overlap += w[hit] * chord.conjugate() * slope
            along_slope += w[hit] * slope.conjugate() * off
        norm, overlap = norm - abs(mean_chord) ** 2, overlap - mean_chord.conjugate() * mean_slope
        heading, rise = heading / norm, rise / variance
        speed = (abs(heading) ** 2 + rise**2) ** 0.5
        if speed < 1e-3:  # all hits are at one point
            break
        origin, spread = point - heading * mean_chord, max(variance**0.5 * speed, 0.05)
        path = origin, z, heading / speed, rise / speed, turning / speed
        helix = Helix(*path, 0.0, 0.0, 0.0, spread, vertex_weight)
        misses, first = 0.01, np.inf
        for hit in near:
            across = complex(centres[hit, 0], centres[hit, 1])
            way[hit], miss = _step(helix, across, centres[hit, 2], way[hit] * speed)
            misses, first = misses + w[hit] * miss, min(first, way[hit])
        error = (misses * squared_weights) ** 0.5
        helix = Helix(*path, first, first + length, error, spread, vertex_weight)
        # Newton's step, on the part of the slope that origin and heading cannot follow.
        pull = (heading.conjugate() * (along_slope - heading * overlap.conjugate())).real
        steepness -= abs(mean_slope) ** 2 + abs(overlap) ** 2 / norm
        turning = (turning + pull / (abs(heading) ** 2 * steepness + 0.01)) / speed
    return helix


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
    guesses = [_back_to_axis(helix, beam_width) for helix in helices]
    # With a beam, a track can start unseen. With none, it starts at its first hit.
    slack, pull = (30.0, beam_width**-2) if beam_width else (0.7, 0.0)
    best, system = (complex(np.nan, np.nan), np.nan, np.inf), np.empty((3, 4))
    for seed in range(min(len(helices), TRIED)):
        across, ways = _at(helices[seed], guesses[seed])[0], guesses.copy()
        z, cost = helices[seed].z + helices[seed].rise * guesses[seed], 0.0
        for leniency in (16.0, 4.0, 1.0, 1.0, 1.0):  # tracks that miss count for less and less
            system.fill(0.0)  # the normal equations, with their right side
            system[0, 0] = system[1, 1] = pull
            cost = pull * abs(across) ** 2
            for index, helix in enumerate(helices):
                s, miss = _approach(helix, across, z, ways[index])
                ways[index], variance = s, _variance(helix, s)
                loss = 6 * np.log1p(miss / (6 * variance)) + 2 * np.log(variance)
                cost += helix.vertex_weight * loss
                trust = helix.vertex_weight / (1 + miss / (6 * variance * leniency))
                place, heading = _at(helix, s)
                point = place.real, place.imag, helix.z + helix.rise * s
                along = heading.real, heading.imag, helix.rise
                for i in range(3):
                    system[i, 3] += trust * along[i] * (guesses[index] - s) / slack**2
                    for j in range(3):
                        both = along[i] * along[j]
                        weight = trust * (((i == j) - both) / variance + both / slack**2)
                        system[i, j] += weight
                        system[i, 3] += weight * point[j]
            _solve_in_place(system)
            across, z = complex(system[0, 3], system[1, 3]), system[2, 3]
        if cost < best[2]:
            best = across, z, cost
    return best


@register_jitable
def _solve_in_place(system: np.ndarray) -> None:
    """Solve three equations by Gauss-Jordan elimination, into the last column of `system`."""
    for i in range(3):  # the matrix is positive definite, so it needs no pivoting
        for k in range(3, i - 1, -1):
            system[i, k] /= system[i, i]
            for j in range(3):
                system[j, k] -= (j != i) * system[j, i] * system[i, k]
