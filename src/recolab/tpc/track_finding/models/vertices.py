"""The vertex at which an event's helices meet, and each track's measures there.

Lengths are in the detector's cells, and the beam is the z axis. As in `helices`, a point across z
is a complex number, and the loops are spelled out.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from recolab.compiling import cached_njit
from recolab.tpc.track_finding.data.track_hits import TrackHits
from recolab.tpc.track_finding.models.helices import (
    Helix,
    approach,
    fit_helix,
    place_at,
    turning_at,
    variance_at,
)
from recolab.tpc.track_finding.models.paths import SPIRAL

AT_VERTEX = 4.0  # standard deviations within which a track must pass
UNSEEN = 15.0  # cells; a longer way from the vertex to the first hit suggests a wrong fit
HIDDEN = 8.0  # cells across z, over which the beam's hole and weak pads may hide a track's start
REVERSAL = 6.0  # by which the vertex's cost must fall for a track to be taken the other way round
TRIED = 6  # of the largest tracks, from which the vertex is sought, and that may be turned round
OVERRULING = 10.0  # by which the cost must fall for tracks to take the vertex off the beam
OFF_BEAM_UNSEEN = 5.0  # cells, within which such tracks start; no hole hides them there
FIRST_ARC_TURN, FIRST_ARC_LENGTH = 2.0, 15.0  # radians and cells, over which dE/dx is taken


class Fits(NamedTuple):
    """The vertices of some events, and what each track's helix gives. Lengths are in cells.

    A track's origin is its nearest approach to the vertex or, if it misses that, its first hit.

    Attributes:
        vertices: (events, 3); NaN for an event with no track.
        origins: (tracks, 3).
        directions: (tracks, 3) the unit direction at the origin.
        turning: (tracks,) the angle in radians by which the track turns in one cell there.
        starts: (tracks, 3) the path's place at the first hit.
        from_vertex: (tracks,) the path's length from the vertex to that start, or NaN if the track
            misses the vertex.
        lengths: (tracks,) the path's length from the first hit to the last.
        misses: (tracks,) the root mean square of the fitted hits' distances from the helix.
        is_turned: (tracks,) whether the track starts at the end where its `way` is largest.
    """

    vertices: np.ndarray
    origins: np.ndarray
    directions: np.ndarray
    turning: np.ndarray
    starts: np.ndarray
    from_vertex: np.ndarray
    lengths: np.ndarray
    misses: np.ndarray
    is_turned: np.ndarray


class _Vertex(NamedTuple):
    across: complex
    z: float
    cost: float
    beam_width: float  # of the beam that has pulled it; 0 for none


def fit_vertices(hits: TrackHits, beam_width: float, may_turn: np.ndarray | bool = True) -> Fits:
    """Fit a helix to the start of each track, and a vertex to the helices of each event.

    Args:
        hits: The tracks of some events.
        beam_width: The usual distance of a vertex from the z axis, in cells, or 0 with no beam. The
            vertex is pulled towards that axis, unless the tracks plainly start elsewhere.
        may_turn: (tracks,) or one for all: whether a track may be taken the other way round, if
            there is a beam and the vertex then fits far better.
    """
    tracks = len(hits.sizes)
    fits = Fits(
        vertices=np.empty((len(hits.counts), 3)),
        origins=np.empty((tracks, 3)),
        directions=np.empty((tracks, 3)),
        turning=np.empty(tracks),
        starts=np.empty((tracks, 3)),
        from_vertex=np.empty(tracks),
        lengths=np.empty(tracks),
        misses=np.empty(tracks),
        is_turned=np.zeros(tracks, bool),
    )
    arrays = hits.centres, hits.way, hits.turned, np.sqrt(hits.amplitudes.clip(1e-6))
    most_turned = np.maximum.reduceat(np.abs(hits.turned), hits.track_starts[:-1])
    turnable = (most_turned < SPIRAL) & may_turn  # a spiral has shown its start by tightening
    _fit_events(*arrays, hits.track_starts, hits.event_starts, float(beam_width), turnable, fits)
    return fits


def first_arcs(hits: TrackHits, fits: Fits) -> tuple[np.ndarray, np.ndarray]:
    """Return the length in cells of each track's first arc, and its charge for each cell.

    The arc ends after 2 radians, after 15 cells or with the track, whichever is first.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        arcs = np.minimum(fits.lengths, FIRST_ARC_TURN / np.abs(fits.turning))
        arcs = arcs.clip(max=FIRST_ARC_LENGTH)
        is_on_arc = hits.turned_round(fits.is_turned).way <= arcs.repeat(hits.sizes)
        tracks = np.arange(len(arcs)).repeat(hits.sizes)
        charges = np.bincount(tracks, hits.charges * is_on_arc, len(arcs))
        return arcs, np.where(arcs > 0, charges / arcs, np.nan)


@cached_njit(nogil=True)
def _fit_events(
    centres: np.ndarray,
    way: np.ndarray,
    turned: np.ndarray,
    weights: np.ndarray,
    track_starts: np.ndarray,
    event_starts: np.ndarray,
    beam_width: float,
    may_turn: np.ndarray,
    fits: Fits,
) -> None:
    for event in range(len(event_starts) - 1):
        first, end = event_starts[event], event_starts[event + 1]
        tracks = [slice(track_starts[i], track_starts[i + 1]) for i in range(first, end)]
        seen = [fit_helix(centres[own], way[own], turned[own], weights[own], 1.0) for own in tracks]
        helices, vertex = seen, _fit_vertex(seen, beam_width, _slack(beam_width))
        if beam_width and not _is_plain(helices, vertex):
            others = [
                fit_helix(centres[own], way[own], turned[own], weights[own], -1.0)
                if may_turn[first + index]
                else seen[index]
                for index, own in enumerate(tracks[:TRIED])
            ]
            helices, vertex = _with_reversals(seen, others, beam_width, _slack(beam_width))
            free_helices, free = _with_reversals(seen, others, 0.0, OFF_BEAM_UNSEEN / 2)
            is_better = free.cost < vertex.cost - OVERRULING and _is_fork(free_helices, free)
            if is_better or not _has_support(helices, vertex):
                helices, vertex = free_helices, free
        _put(fits.vertices[event], vertex.across, vertex.z)
        for index, helix in enumerate(helices):
            _measure(helix, vertex, fits, first + index)


@register_jitable
def _slack(beam_width: float) -> float:
    """With a beam, a track can start unseen. With none, it starts at its first hit."""
    return 30.0 if beam_width else 0.7


@register_jitable
def _with_reversals(
    helices: list[Helix], others: list[Helix], beam_width: float, slack: float
) -> tuple[list[Helix], _Vertex]:
    """Fit the vertex, with each helix swapped for its other end's where that fits far better."""
    helices = helices.copy()
    vertex = _fit_vertex(helices, beam_width, slack)
    for index, other in enumerate(others):
        before, helices[index] = helices[index], other
        tried = _fit_vertex(helices, beam_width, slack)
        if tried.cost < vertex.cost - REVERSAL:
            vertex = tried
        else:
            helices[index] = before
    return helices, vertex


@register_jitable
def _passing(helix: Helix, vertex: _Vertex) -> float:
    """Return the s at which a helix passes through the vertex, or NaN if it misses."""
    s, miss = approach(helix, vertex.across, vertex.z, _back_to_axis(helix, vertex.beam_width))
    return s if miss < AT_VERTEX**2 * (variance_at(helix, s) + 0.04) else np.nan


@register_jitable
def _is_plain(helices: list[Helix], vertex: _Vertex) -> bool:
    """Tell whether the vertex is on the beam, and all tracks start near it."""
    is_plain = len(helices) == 0 or abs(vertex.across) < AT_VERTEX * vertex.beam_width
    for helix in helices:
        is_plain &= (helix.first - _passing(helix, vertex)) * abs(helix.heading) < HIDDEN
    return is_plain


@register_jitable
def _has_support(helices: list[Helix], vertex: _Vertex) -> bool:
    """Tell whether the vertex is on the beam, and one of the larger tracks starts near it."""
    for helix in helices:
        if helix.vertex_weight > helices[0].vertex_weight / 2 and _is_plain([helix], vertex):
            return True
    return False


@register_jitable
def _is_fork(helices: list[Helix], vertex: _Vertex) -> bool:
    """Tell whether two sizeable tracks start at a vertex, and are not the halves of one track."""
    for index, helix in enumerate(helices):
        for other in helices[:index]:
            s, other_s = _passing(helix, vertex), _passing(other, vertex)
            starts = helix.first - s < OFF_BEAM_UNSEEN and other.first - other_s < OFF_BEAM_UNSEEN
            if starts and min(helix.vertex_weight, other.vertex_weight) >= 0.3:
                across = place_at(helix, s)[1] * place_at(other, other_s)[1].conjugate()
                if abs(across.real + helix.rise * other.rise) < 0.99:
                    return True
    return False


@register_jitable
def _measure(helix: Helix, vertex: _Vertex, fits: Fits, track: int) -> None:
    """Fill one track's entries of `fits`."""
    s = _passing(helix, vertex)
    fits.from_vertex[track] = np.nan if np.isnan(s) else max(helix.first - s, 0.0)
    s = helix.first if np.isnan(s) else s
    origin, heading = place_at(helix, s)
    _put(fits.origins[track], origin, helix.z + helix.rise * s)
    _put(fits.directions[track], heading, helix.rise)
    _put(fits.starts[track], place_at(helix, helix.first)[0], helix.z + helix.rise * helix.first)
    fits.turning[track], fits.lengths[track] = turning_at(helix, s), helix.last - helix.first
    fits.misses[track], fits.is_turned[track] = helix.miss, helix.sense < 0


@register_jitable
def _put(vector: np.ndarray, across: complex, z: float) -> None:
    vector[0], vector[1], vector[2] = across.real, across.imag, z


@register_jitable
def _back_to_axis(helix: Helix, beam_width: float) -> float:
    """Return the s at which the track, followed backwards, first comes nearest to the beam."""
    s = helix.first
    while beam_width and s > helix.first - 60:
        if abs(place_at(helix, s - 0.5)[0]) >= abs(place_at(helix, s)[0]):
            break
        s -= 0.5
    return s


@register_jitable
def _fit_vertex(helices: list[Helix], beam_width: float, slack: float) -> _Vertex:
    """Return the best robust fit from several first guesses. `slack` is as for `_add_track`."""
    guesses = [_back_to_axis(helix, beam_width) for helix in helices]  # of each track's s there
    pull_to_axis = beam_width**-2 if beam_width else 0.0
    best = _Vertex(complex(np.nan, np.nan), np.nan, np.inf, beam_width)
    system = np.empty((3, 4))  # the normal equations, with their right side
    for seed in range(min(len(helices), TRIED)):
        across, _ = place_at(helices[seed], guesses[seed])
        z = helices[seed].z + helices[seed].rise * guesses[seed]
        nearest, cost = guesses.copy(), 0.0  # each track's s at its nearest approach
        for leniency in (16.0, 4.0, 1.0, 1.0, 1.0):  # tracks that miss count for less and less
            system.fill(0.0)
            system[0, 0] = system[1, 1] = pull_to_axis
            cost = pull_to_axis * abs(across) ** 2
            for index, helix in enumerate(helices):
                s, miss = approach(helix, across, z, nearest[index])
                nearest[index] = s
                variance = variance_at(helix, s)
                loss = 6 * np.log1p(miss / (6 * variance)) + 2 * np.log(variance)  # Student's t
                cost += helix.vertex_weight * loss
                trust = helix.vertex_weight / (1 + miss / (6 * variance * leniency))
                _add_track(system, helix, s, guesses[index], variance, slack, trust)
            _solve_in_place(system)
            across, z = complex(system[0, 3], system[1, 3]), system[2, 3]
        if cost < best.cost:
            best = _Vertex(across, z, cost, beam_width)
    return best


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
    place, heading = place_at(helix, s)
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
