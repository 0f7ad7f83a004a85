"""A helix through the start of each track, and the vertex at which an event's helices meet.

Lengths are in the detector's cells, and the field is along z. A point across z is a complex number.
"""

import cmath
from typing import NamedTuple

import numba
import numpy as np

FITTED_LENGTH, FITTED_TURN = 35.0, 1.5  # cells and radians; further on, slowing bends the path
SCATTERING = 0.004  # the path's straying from its helix after one cell; it grows as the power 1.5
SPIRAL = 4.0  # radians that a track must turn for its shape to tell its start
AT_VERTEX = 4.0  # standard deviations within which a track must pass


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


@numba.njit(cache=True, nogil=True)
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
    vertices = np.full((len(event_starts) - 1, 3), np.nan)
    rows = np.empty((len(track_starts) - 1, 9))
    for event in range(len(vertices)):
        helices = []
        for track in range(event_starts[event], event_starts[event + 1]):
            own = slice(track_starts[track], track_starts[track + 1])
            helices.append(_fit(centres[own], directions[own], weights[own]))
        if not helices:
            continue
        across, z = _vertex(helices, beam_width)
        vertices[event] = across.real, across.imag, z
        for index, helix in enumerate(helices):
            s, miss = _approach(helix, across, z, _back_to_axis(helix, beam_width))
            passes = miss < AT_VERTEX**2 * (_variance(helix, s) + 0.04)
            start, heading = _at(helix, helix.first)[0], _at(helix, s if passes else helix.first)[1]
            rows[event_starts[event] + index] = (
                helix.last - helix.first,
                max(helix.first - s, 0.0) if passes else np.nan,
                start.real,
                start.imag,
                helix.z + helix.rise * helix.first,
                heading.real,
                heading.imag,
                helix.rise,
                abs(helix.heading) / max(abs(helix.turning), 1e-9),
            )
    return vertices, rows


@numba.njit(cache=True, nogil=True)
def _along(centres: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hit's way along the track, and the angle turned by then, summed over a spanning tree.

    Neighbours' directions are aligned, and vote by their lengths on which way the particle flew.
    """
    count, votes = len(centres), np.sqrt((directions**2).sum(axis=1)) + 1e-30
    directions = directions / votes.reshape(-1, 1)
    way, turned, signs = np.zeros(count), np.zeros(count), np.ones(count)
    x, y, z = centres[:, 0].copy(), centres[:, 1].copy(), centres[:, 2].copy()
    gaps, parents, waiting = np.full(count, np.inf), np.zeros(count, np.int64), np.arange(count)
    new = count - 1
    for left in range(count - 1, 0, -1):
        nearest, least = 0, np.inf
        for place in range(left):
            hit = waiting[place]
            gap = (x[hit] - x[new]) ** 2 + (y[hit] - y[new]) ** 2 + (z[hit] - z[new]) ** 2
            if gap < gaps[hit]:
                gaps[hit], parents[hit] = gap, new
            if gaps[hit] < least:
                nearest, least = place, gaps[hit]
        new, waiting[nearest] = waiting[nearest], waiting[left - 1]
        old = parents[new]
        a, b = directions[old], directions[new]
        signs[new] = signs[old] * (1 if a[0] * b[0] + a[1] * b[1] + a[2] * b[2] >= 0 else -1)
        step, norm = 0.0, 1e-12
        for axis in range(3):
            mean = signs[old] * a[axis] + signs[new] * b[axis]
            step, norm = step + mean * (centres[new, axis] - centres[old, axis]), norm + mean**2
        way[new] = way[old] + step / norm**0.5
        turn = complex(b[0], b[1]) * complex(a[0], -a[1]) * signs[old] * signs[new]
        turned[new] = turned[old] + cmath.phase(turn)
    way *= 1 if (signs * votes).sum() >= 0 else -1
    if turned.max() - turned.min() > SPIRAL:  # whose turns look alike, but tighten as it slows
        early = way < (way.min() + way.max()) / 2
        first, second = _slope(way[early], turned[early]), _slope(way[~early], turned[~early])
        way *= -1 if abs(first) > 1.03 * abs(second) else 1
    return way - way.min(), turned


@numba.njit(cache=True, nogil=True)
def _slope(way: np.ndarray, turned: np.ndarray) -> float:
    s = way - way.sum() / max(len(way), 1)
    return (s * turned).sum() / ((s * s).sum() + 1.0)


@numba.njit(cache=True, nogil=True)
def _fit(centres: np.ndarray, directions: np.ndarray, weights: np.ndarray) -> Helix:
    way, turned = _along(centres, directions)
    length, near = way.max(), way <= max(FITTED_LENGTH, np.sort(way)[min(len(way) - 1, 7)])
    turning = _slope(way[near], turned[near])
    window = min(FITTED_LENGTH, FITTED_TURN / (abs(turning) + 1e-9))
    window = max(window, np.sort(way)[min(len(way) - 1, 11)], 1e-3)
    near = way <= 1.3 * window
    w = weights[near] * (1.01 - (way[near] / (1.3 * window)) ** 2)
    w /= w.sum()
    points, z = centres[near, 0] + 1j * centres[near, 1], centres[near, 2]
    s, chords, slopes = way[near], np.empty(len(w), np.complex128), np.empty(len(w), np.complex128)
    mean_point, mean_z = (w * points).sum(), (w * z).sum()
    helix, misses = Helix(mean_point, mean_z, 0j, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0), 0.0
    for _ in range(5):  # in turns: the helix through the hits, and the hits' places along it
        s -= (w * s).sum()
        for hit in range(len(s)):
            chords[hit] = _chord(turning, s[hit])
            slopes[hit] = 0.5j * s[hit] * chords[hit]  # by the turning, nearly
        mean_chord, variance = (w * chords).sum(), (w * s * s).sum() + 1e-9
        chords -= mean_chord
        norm = (w * np.abs(chords) ** 2).sum() + 1e-9
        heading = (w * chords.conjugate() * (points - mean_point)).sum() / norm
        rise = (w * s * (z - mean_z)).sum() / variance
        slopes -= (w * slopes).sum() + chords * (w * chords.conjugate() * slopes).sum() / norm
        slopes *= heading
        pull = (w * slopes.conjugate() * (points - mean_point - heading * chords)).sum().real
        speed = (abs(heading) ** 2 + rise**2) ** 0.5
        if speed < 1e-3:  # all hits are at one point
            break
        origin = mean_point - heading * mean_chord
        helix = Helix(
            origin,
            mean_z,
            heading / speed,
            rise / speed,
            turning / speed,
            0.0,
            0.0,
            0.0,
            variance**0.5 * speed,
        )
        misses = 0.0
        for hit in range(len(s)):
            s[hit], miss = _step(helix, points[hit], z[hit], s[hit] * speed)
            misses += w[hit] * miss
        turning = (turning + pull / ((w * np.abs(slopes) ** 2).sum() + 0.01)) / speed
    error = ((misses + 0.01) * (w * w).sum()) ** 0.5
    return Helix(*helix[:5], s.min(), s.min() + length, error, max(helix.spread, 0.05))


@numba.njit(cache=True, nogil=True)
def _chord(turning: float, s: float) -> complex:
    half = turning * s / 2
    return cmath.rect(s * np.sin(half) / half if abs(half) > 1e-6 else s, half)


@numba.njit(cache=True, nogil=True)
def _at(helix: Helix, s: float) -> tuple[complex, complex]:
    """The place and the direction, across z."""
    place = helix.across + helix.heading * _chord(helix.turning, s)
    return place, helix.heading * cmath.rect(1.0, helix.turning * s)


@numba.njit(cache=True, nogil=True)
def _step(helix: Helix, across: complex, z: float, s: float) -> tuple[float, float]:
    """A better s for the nearest approach to a point, and the squared distance there."""
    place, heading = _at(helix, s)
    off, up = across - place, z - helix.z - helix.rise * s
    ahead = (off * heading.conjugate()).real + up * helix.rise
    return s + ahead, max(abs(off) ** 2 + up**2 - ahead**2, 0.0)


@numba.njit(cache=True, nogil=True)
def _approach(helix: Helix, across: complex, z: float, s: float) -> tuple[float, float]:
    """Likewise from `s` on, but not far into the track."""
    for _ in range(3):
        s = min(_step(helix, across, z, s)[0], helix.first + 1.5)
    return s, abs(across - _at(helix, s)[0]) ** 2 + (z - helix.z - helix.rise * s) ** 2


@numba.njit(cache=True, nogil=True)
def _variance(helix: Helix, s: float) -> float:
    """Of the path across itself, at `s`."""
    lever = (s / helix.spread) ** 2
    return helix.error**2 * (1 + lever + 0.3 * lever**2) + SCATTERING**2 * abs(s) ** 3


@numba.njit(cache=True, nogil=True)
def _back_to_axis(helix: Helix, beam_width: float) -> float:
    """The s at which the track, followed backwards, first comes nearest to the beam."""
    s = helix.first
    while beam_width and s > helix.first - 60:
        if abs(_at(helix, s - 0.5)[0]) >= abs(_at(helix, s)[0]):
            break
        s -= 0.5
    return s


@numba.njit(cache=True, nogil=True)
def _vertex(helices: list[Helix], beam_width: float) -> tuple[complex, float]:
    """Robust least squares, from each track's own guess in turn. The best fit wins."""
    guesses = np.array([_back_to_axis(helix, beam_width) for helix in helices])
    # With a beam, a track can start unseen. With none, it starts at its first hit.
    slack, pull = (30.0, beam_width**-2) if beam_width else (0.7, 0.0)
    best, least = (0j, 0.0), np.inf
    for seed in np.argsort(np.array([helix.error for helix in helices]))[:6]:
        across = _at(helices[seed], guesses[seed])[0]
        z, cost, ways = helices[seed].z + helices[seed].rise * guesses[seed], 0.0, guesses.copy()
        for leniency in (16.0, 4.0, 1.0, 1.0, 1.0):
            matrix, vector = np.diag(np.array([pull, pull, 0.0])), np.zeros(3)
            cost = pull * abs(across) ** 2
            for index, helix in enumerate(helices):
                s, miss = _approach(helix, across, z, ways[index])
                ways[index], variance = s, _variance(helix, s)
                cost += 6 * np.log1p(miss / (6 * variance))
                trust = 1 / (1 + miss / (6 * variance * leniency))
                place, heading = _at(helix, s)
                point = place.real, place.imag, helix.z + helix.rise * s
                along = heading.real, heading.imag, helix.rise
                for i in range(3):
                    vector[i] += trust * along[i] * (guesses[index] - s) / slack**2
                    for j in range(3):
                        both = along[i] * along[j]
                        weight = trust * (((i == j) - both) / variance + both / slack**2)
                        matrix[i, j] += weight
                        vector[i] += weight * point[j]
            x, y, z = np.linalg.solve(matrix, vector)
            across = complex(x, y)
        if cost < least:
            best, least = (across, z), cost
    return best
