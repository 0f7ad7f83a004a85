"""A helix through the start of each track, and the vertex at which an event's helices meet.

Lengths are in the detector's cells, and the field is along z. A point across z is a complex number.
The loops are spelled out, since Numba compiles operations on whole arrays far more slowly.
"""

import cmath
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from recolab.compiling import cached_njit

FITTED_LENGTH, FITTED_TURN = 35.0, 1.5  # cells and radians; further on, slowing bends the path
SCATTERING = 0.004  # the path's straying from its helix after one cell; it grows as the power 1.5
SPIRAL = 4.0  # radians that a track must turn for its shape to tell its start
AT_VERTEX = 4.0  # standard deviations within which a track must pass
UNSEEN = 15.0  # cells; a longer way from the vertex to the first hit casts doubt on both
REVERSAL = 6.0  # by which the vertex's cost must fall for a track to be taken the other way round
FULL_SAY = 40  # hits; a smaller track counts for less in the vertex, since it may be false
TRIED = 6  # of the largest tracks, from which the vertex is sought, and that may be turned round


class Helix(NamedTuple):
    """The path at s is `across` + `heading` (exp(i `turning` s) - 1) / (i `turning`)."""

    across: complex
    z: float
    heading: complex
    rise: float
    turning: float
    first: float  # s of the first hit; the fitted hits are centred on 0
    last: float
    error: float  # of the place at 0
    spread: float  # of the fitted hits in s
    say: float  # in the vertex, up to 1


@cached_njit(nogil=True)
def fit_events(
    centres: np.ndarray,
    directions: np.ndarray,
    weights: np.ndarray,
    track_starts: np.ndarray,
    event_starts: np.ndarray,
    beam_width: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Hits come track after track, and tracks event after event. A `beam_width` of 0 is no beam.

    Gives (events, 3) vertices, NaN with no track; and for each track its length, its way from the
    vertex (NaN if it passes none), its first point, its direction there or at the vertex, and its
    radius across z.
    """
    vertices = np.empty((len(event_starts) - 1, 3))
    rows = np.empty((len(track_starts) - 1, 9))
    for event in range(len(vertices)):
        first, end = event_starts[event], event_starts[event + 1]
        owns = [slice(track_starts[track], track_starts[track + 1]) for track in range(first, end)]
        helices = [_fit(centres[own], directions[own], weights[own], 1.0) for own in owns]
        across, z, cost = _vertex(helices, beam_width)
        if not _measure(helices, across, z, beam_width, rows[first:end]) and beam_width:
            for index in range(min(len(owns), TRIED)):
                own, before = owns[index], helices[index]
                helices[index] = _fit(centres[own], directions[own], weights[own], -1.0)
                other = _vertex(helices, beam_width)
                if other[2] < cost - REVERSAL:
                    across, z, cost = other
                else:
                    helices[index] = before
            _measure(helices, across, z, beam_width, rows[first:end])
        vertices[event, 0], vertices[event, 1], vertices[event, 2] = across.real, across.imag, z
    return vertices, rows


@register_jitable
def _measure(
    helices: list[Helix], across: complex, z: float, beam_width: float, rows: np.ndarray
) -> bool:
    """Fills a row for each track, and tells whether all start near the vertex."""
    are_near = True
    for index, helix in enumerate(helices):
        s, miss = _approach(helix, across, z, _back_to_axis(helix, beam_width))
        passes = miss < AT_VERTEX**2 * (_variance(helix, s) + 0.04)
        are_near &= passes and helix.first - s < UNSEEN
        start, heading = _at(helix, helix.first)[0], _at(helix, s if passes else helix.first)[1]
        row = rows[index]
        row[0], row[1] = helix.last - helix.first, max(helix.first - s, 0.0) if passes else np.nan
        row[2], row[3], row[4] = start.real, start.imag, helix.z + helix.rise * helix.first
        row[5], row[6], row[7] = heading.real, heading.imag, helix.rise
        row[8] = abs(helix.heading) / max(abs(helix.turning), 1e-9)
    return are_near


@register_jitable
def _along(centres: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hit's way along the track, and the angle turned by then, summed over a spanning tree.

    Neighbours' directions are aligned, and vote by their lengths on which way the particle flew.
    """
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
    length = _from_zero(way, 1.0 if votes >= 0 else -1.0)
    if _from_zero(turned, 1.0) > SPIRAL:  # whose turns look alike, but tighten as it slows
        early, late = _slope(way, turned, 0.0, length / 2), _slope(way, turned, length / 2, length)
        _from_zero(way, -1.0 if abs(early) > 1.03 * abs(late) else 1.0)
    return way, turned


@register_jitable
def _dot(a: Any, b: Any) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@register_jitable
def _from_zero(values: np.ndarray, sign: float) -> float:
    """Multiplies by `sign` and shifts the least to 0, in place. Gives the largest."""
    low, high = np.inf, -np.inf
    for value in values:
        low, high = min(low, sign * value), max(high, sign * value)
    for index in range(len(values)):
        values[index] = sign * values[index] - low
    return high - low


@register_jitable
def _holding(way: np.ndarray, reach: float, hits: int) -> float:
    """`reach`, or as far beyond as it takes to hold so many hits."""
    while True:
        held, beyond = 0, np.inf
        for s in way:
            held, beyond = held + (s <= reach), min(beyond, s if s > reach else np.inf)
        if held >= hits or beyond == np.inf:
            return reach
        reach = beyond


@register_jitable
def _slope(way: np.ndarray, turned: np.ndarray, low: float, high: float) -> float:
    """Of the hits whose way is from `low` to `high`."""
    count, of_s, of_turn, squares, products = 1e-12, 0.0, 0.0, 0.0, 0.0
    for hit, s in enumerate(way):
        if low <= s <= high:
            count, of_s, of_turn = count + 1, of_s + s, of_turn + turned[hit]
            squares, products = squares + s * s, products + s * turned[hit]
    return (products - of_s * of_turn / count) / (squares - of_s**2 / count + 1.0)


@register_jitable
def _fit(centres: np.ndarray, directions: np.ndarray, weights: np.ndarray, sense: float) -> Helix:
    """A `sense` of -1 starts from the end that seems to be the last."""
    way, turned = _along(centres, directions)
    length, say = _from_zero(way, sense), min(len(way) / FULL_SAY, 1.0)
    turning = _slope(way, turned, 0.0, _holding(way, FITTED_LENGTH, 8))
    window = 1.3 * _holding(way, min(FITTED_LENGTH, FITTED_TURN / (abs(turning) + 1e-9)), 12)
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

    helix = Helix(point, z, 0j, 1.0, 0.0, 0.0, length, 1.0, 1.0, say)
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
        helix, misses, first = Helix(*path, 0.0, 0.0, 0.0, spread, say), 0.01, np.inf
        for hit in near:
            across = complex(centres[hit, 0], centres[hit, 1])
            way[hit], miss = _step(helix, across, centres[hit, 2], way[hit] * speed)
            misses, first = misses + w[hit] * miss, min(first, way[hit])
        helix = Helix(*path, first, first + length, (misses * squared_weights) ** 0.5, spread, say)
        # Newton's step, on the part of the slope that origin and heading cannot follow.
        pull = (heading.conjugate() * (along_slope - heading * overlap.conjugate())).real
        steepness -= abs(mean_slope) ** 2 + abs(overlap) ** 2 / norm
        turning = (turning + pull / (abs(heading) ** 2 * steepness + 0.01)) / speed
    return helix


@register_jitable
def _chord(turning: float, s: float) -> complex:
    half = turning * s / 2
    return cmath.rect(s * np.sin(half) / half if abs(half) > 1e-6 else s, half)


@register_jitable
def _at(helix: Helix, s: float) -> tuple[complex, complex]:
    """The place and the direction, across z."""
    place = helix.across + helix.heading * _chord(helix.turning, s)
    return place, helix.heading * cmath.rect(1.0, helix.turning * s)


@register_jitable
def _step(helix: Helix, across: complex, z: float, s: float) -> tuple[float, float]:
    """A better s for the nearest approach to a point, and the squared distance there."""
    place, heading = _at(helix, s)
    off, up = across - place, z - helix.z - helix.rise * s
    ahead = (off * heading.conjugate()).real + up * helix.rise
    return s + ahead, max(abs(off) ** 2 + up**2 - ahead**2, 0.0)


@register_jitable
def _approach(helix: Helix, across: complex, z: float, s: float) -> tuple[float, float]:
    """Likewise from `s` on, but not far into the track."""
    for _ in range(3):
        s = min(_step(helix, across, z, s)[0], helix.first + 1.5)
    return s, abs(across - _at(helix, s)[0]) ** 2 + (z - helix.z - helix.rise * s) ** 2


@register_jitable
def _variance(helix: Helix, s: float) -> float:
    """Of the path across itself, at `s`."""
    lever = (s / helix.spread) ** 2
    return helix.error**2 * (1 + lever + 0.3 * lever**2) + SCATTERING**2 * abs(s) ** 3


@register_jitable
def _back_to_axis(helix: Helix, beam_width: float) -> float:
    """The s at which the track, followed backwards, first comes nearest to the beam."""
    s = helix.first
    while beam_width and s > helix.first - 60:
        if abs(_at(helix, s - 0.5)[0]) >= abs(_at(helix, s)[0]):
            break
        s -= 0.5
    return s


@register_jitable
def _vertex(helices: list[Helix], beam_width: float) -> tuple[complex, float, float]:
    """Robust least squares, from each track's own guess in turn: the best fit, and its cost."""
    guesses = [_back_to_axis(helix, beam_width) for helix in helices]
    # With a beam, a track can start unseen. With none, it starts at its first hit.
    slack, pull = (30.0, beam_width**-2) if beam_width else (0.7, 0.0)
    best, system = (complex(np.nan, np.nan), np.nan, np.inf), np.empty((3, 4))
    for seed in range(min(len(helices), TRIED)):
        across, ways = _at(helices[seed], guesses[seed])[0], guesses.copy()
        z, cost = helices[seed].z + helices[seed].rise * guesses[seed], 0.0
        for leniency in (16.0, 4.0, 1.0, 1.0, 1.0):
            system.fill(0.0)  # the normal equations, with their right side
            system[0, 0] = system[1, 1] = pull
            cost = pull * abs(across) ** 2
            for index, helix in enumerate(helices):
                s, miss = _approach(helix, across, z, ways[index])
                ways[index], variance = s, _variance(helix, s)
                cost += helix.say * (6 * np.log1p(miss / (6 * variance)) + 2 * np.log(variance))
                trust = helix.say / (1 + miss / (6 * variance * leniency))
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
            _eliminate(system)
            across, z = complex(system[0, 3], system[1, 3]), system[2, 3]
        if cost < best[2]:
            best = across, z, cost
    return best


@register_jitable
def _eliminate(system: np.ndarray) -> None:
    """Leaves the solution in the last column. A positive definite matrix needs no pivoting."""
    for i in range(3):
        for k in range(3, i - 1, -1):
            system[i, k] /= system[i, i]
            for j in range(3):
                system[j, k] -= (j != i) * system[j, i] * system[i, k]
