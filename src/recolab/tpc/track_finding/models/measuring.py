"""From the hits of tracks to their measures, with what each run shows of its beam and its gain."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import UNKNOWN, Events, RunName
from recolab.tpc.track_finding.data.beam_line import BeamLine
from recolab.tpc.track_finding.data.found_tracks import FoundTracks
from recolab.tpc.track_finding.data.setup import Setup
from recolab.tpc.track_finding.data.track_hits import TrackHits
from recolab.tpc.track_finding.models.beam import beam_tracks, find_beam_line
from recolab.tpc.track_finding.models.identification import (
    Gain,
    Hypothesis,
    Start,
    choose,
    fit_candidates,
)
from recolab.tpc.track_finding.models.trajectories import Knots, Seed, knots_of
from recolab.tpc.track_finding.models.vertices import UNSEEN, Fits, first_arcs, fit_vertices

SAMPLE = 500  # events at the start of a run, which give its beam's line and its gain
KNOT_REACH = 0.6  # cells, within which hits become one point of a track's fit
RIM = 0.9  # of the pad plane's radius; a track that ends further out may have left the pads
CLUMP_HITS, CLUMP_LENGTH = 20, 0.3  # peaks; and its length over its distance from the vertex
ON_BEAM = 4.0  # beam widths, within which an ejectile starts


class Measurer:
    """Fits the tracks of a stream of events, and remembers each run's beam line and gain.

    Args:
        setup: With one, each track is also fitted with its equation of motion.
    """

    def __init__(self, setup: Setup | None) -> None:
        self.setup = setup
        self._lines: dict[RunName, BeamLine] = {}
        self._gains: dict[RunName, Gain] = {}

    def measure(
        self, events: Events, labels: np.ndarray, hits: TrackHits, detector: Detector
    ) -> FoundTracks:
        """Fit the vertices and tracks of the next events.

        Args:
            events: Those of a run that is new should include its first `SAMPLE`.
            labels: (hits,) each hit's track in its event, or -1.
            hits: The peaks of those tracks.
            detector: The events' detector.
        """
        vertices, tables, runs = np.empty((len(events), 3)), [], _runs(events)
        for run, rows in runs.items():
            is_own = np.bincount(rows, minlength=len(events)) > 0
            own = hits.of_events(is_own)
            if run not in self._lines:
                sample = own.of_events(np.arange(len(rows)) < SAMPLE)
                self._lines[run] = find_beam_line(sample, detector)
            vertices[rows], table = self._measure_run(run, own, detector)
            table["is_beam"] = beam_tracks(own, vertices[rows], self._lines[run], detector)
            tables.append(table | {"row": np.flatnonzero(is_own.repeat(hits.counts))})
        columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        measures = pd.DataFrame(columns, columns.pop("row")).sort_index()

        # The beam's own track has helped to find the vertex, and is now called noise.
        is_noise = measures.pop("is_beam").to_numpy()
        if detector.beam_width:
            is_noise = is_noise | _is_clump(measures, vertices, hits)
        labels = _without(is_noise, labels, events, hits)
        measures = measures[~is_noise].reset_index(drop=True)
        lines = {run: self._lines[run] for run in runs if detector.beam_width and len(events)}
        return FoundTracks.of(events, labels, vertices, measures, lines, self.setup)

    def _measure_run(
        self, run: RunName, hits: TrackHits, detector: Detector
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Return the vertices of one run's events in mm, and the columns of their tracks."""
        line, cell = self._lines[run], detector.cell
        beam_width = (detector.beam_width or 0) / cell
        hits = hits._replace(
            places=line.into_frame(hits.places * cell) / cell,
            centres=line.into_frame(hits.centres * cell) / cell,
            turned=hits.turned * np.sign(line.direction[2]),
        )
        if self.setup is None:
            fits, physics = fit_vertices(hits, beam_width), {}
        else:
            tracks = list(_hypotheses(hits, line, detector, self.setup))
            if run not in self._gains:
                self._gains[run] = Gain.estimate(tracks[: hits.counts[:SAMPLE].sum()])
            chosen = [choose(hypotheses, self._gains[run]) for hypotheses in tracks]
            hits = hits.turned_round(np.array([bool(c and c.is_turned) for c in chosen], bool))
            fits = fit_vertices(hits, beam_width, np.array([c is None for c in chosen], bool))
            physics = _physics(chosen, fits, hits.counts, detector, self.setup)
            qualities = (min((h.quality for h in own), default=np.nan) for own in tracks)
            best = zip(chosen, qualities, strict=True)
            physics["fit_quality"] = np.array([c.quality if c else least for c, least in best])

        x, y, z = (fits.directions @ line.axes).T
        start_x, start_y, start_z = line.out_of_frame(fits.starts * cell).T
        return line.out_of_frame(fits.vertices * cell), {
            "length": fits.lengths * cell,
            "polar": np.degrees(np.arctan2(np.hypot(x, y), z)),
            "azimuth": np.degrees(np.arctan2(y, x)),
            "radius": np.hypot(*fits.directions.T[:2]) / np.abs(fits.turning).clip(1e-9) * cell,
            "start_x": start_x,
            "start_y": start_y,
            "start_z": start_z,
            "from_vertex": fits.from_vertex * cell,
            "dedx": first_arcs(hits, fits)[1] / cell,
            "helix_miss": fits.misses * cell,
            **physics,
        }


def with_whole_samples(chunks: Iterable[Events]) -> Iterator[Events]:
    """Pass chunks on, joined where one would end within the first `SAMPLE` events of a run."""
    counts: Counter[RunName] = Counter()
    waiting: list[Events] = []
    for chunk in chunks:
        runs = chunk.rows_by_run()
        if waiting and not runs.keys() & waiting[-1].rows_by_run().keys():
            yield _joined(waiting)
            waiting = []
        counts.update({run: len(rows) for run, rows in runs.items()})
        waiting.append(chunk)
        last_run = max(runs, key=lambda run: runs[run][-1])
        if counts[last_run] >= SAMPLE or sum(map(len, waiting)) >= 10 * SAMPLE:
            yield _joined(waiting)
            waiting = []
    if waiting:
        yield _joined(waiting)


def _joined(chunks: list[Events]) -> Events:
    layouts = [
        np.full(len(each), None) if each.layouts is None else each.layouts for each in chunks
    ]
    return replace(Events.concatenate(chunks), layouts=np.concatenate(layouts))


def _runs(events: Events) -> dict[RunName, np.ndarray]:
    """Give even no events one run, from which the tables get their columns."""
    return events.rows_by_run() or {("", ""): np.empty(0, np.int64)}


def _is_clump(measures: pd.DataFrame, vertices: np.ndarray, hits: TrackHits) -> np.ndarray:
    """Tell which tracks are small and far from the vertex of a far larger one, as a halo's are."""
    starts = measures[["start_x", "start_y", "start_z"]].to_numpy()
    distances = np.linalg.norm(starts - vertices.repeat(hits.counts, axis=0), axis=1)
    largest = hits.sizes[hits.event_starts[:-1].repeat(hits.counts)]
    is_small = hits.sizes < np.minimum(CLUMP_HITS, largest / 4)
    # A forward track may show only at the edge of the beam's hole, but points at the vertex.
    is_forward = measures["from_vertex"].notna() & (np.abs(measures["polar"] - 90) > 75)
    return (is_small & (measures["length"] < CLUMP_LENGTH * distances) & ~is_forward).to_numpy()


def _without(
    is_dropped: np.ndarray, labels: np.ndarray, events: Events, hits: TrackHits
) -> np.ndarray:
    """Return the hits' labels with some tracks made noise, and the others numbered anew."""
    firsts = hits.event_starts[:-1]
    kept_before = np.append(0, (~is_dropped).cumsum())
    numbers = np.where(is_dropped, -1, kept_before[:-1] - kept_before[firsts].repeat(hits.counts))
    return np.append(numbers, -1)[np.where(labels < 0, -1, labels + firsts.repeat(events.lengths))]


def _hypotheses(
    hits: TrackHits, line: BeamLine, detector: Detector, setup: Setup
) -> Iterator[list[Hypothesis]]:
    """Fit the candidates to each track by itself, in the frame of the beam's `line`."""
    cell, every = detector.cell, np.ones(len(hits.sizes), bool)
    alone = hits._replace(counts=np.ones(len(hits.sizes), np.int64))
    ends, radii = [], np.hypot(*line.out_of_frame(hits.centres * cell).T[:2])
    for way_round in (alone, alone.turned_round(every)):
        fits = fit_vertices(way_round, (detector.beam_width or 0) / cell, may_turn=False)
        ends.append((way_round.way, fits, *first_arcs(way_round, fits)))

    for track, (first, size) in enumerate(zip(hits.track_starts, hits.sizes, strict=False)):
        own, starts = slice(first, first + size), []
        for way, fits, arcs, dedx in ends:
            unseen = np.nan_to_num(fits.from_vertex[track])
            seed = Seed(
                fits.origins[track] * cell,
                fits.directions[track],
                fits.turning[track] / cell,
                unseen * cell,
                fits.lengths[track] * cell,
            )
            may_stop = radii[own][way[own].argmax()] < RIM * detector.radius
            is_on_beam = _is_on_beam(seed.origin, detector) and unseen < UNSEEN
            starts.append(Start(seed, arcs[track] * cell, dedx[track] / cell, may_stop, is_on_beam))
        in_mm = hits.places[own] * cell, hits.centres[own] * cell
        charges = hits.charges[own].clip(1e-6)
        knots = knots_of(*in_mm, charges, hits.way[own] * cell, KNOT_REACH * cell)
        yield fit_candidates(_weighed(knots, line, detector), starts, setup)


def _weighed(knots: Knots, line: BeamLine, detector: Detector) -> Knots:
    """Turn the knots' charges into weights. The pads' rim cuts off a slice, and so biases it."""
    radii = np.hypot(*line.out_of_frame(knots.places).T[:2])
    is_cut = radii > max(radii.max() - detector.cell, RIM * detector.radius)
    weights = (knots.weights / np.median(knots.weights)).clip(max=1)
    return knots._replace(weights=np.where(is_cut, 0.1 * weights, weights))


def _is_on_beam(place: np.ndarray, detector: Detector) -> bool:
    return np.hypot(*place[:2]) < ON_BEAM * (detector.beam_width or np.inf)


def _physics(
    chosen: list[Hypothesis | None],
    fits: Fits,
    counts: np.ndarray,
    detector: Detector,
    setup: Setup,
) -> dict[str, np.ndarray]:
    """Make the columns of a set-up, and put the better directions and turnings into `fits`."""
    cell, vertices = detector.cell, fits.vertices.repeat(counts, axis=0) * detector.cell
    particles = np.array([each.particle if each else UNKNOWN for each in chosen], object)
    energies, depths = np.full((2, len(chosen)), np.nan)
    for track, hypothesis in enumerate(chosen):
        if hypothesis is None:
            continue
        path = hypothesis.path
        # The fit began at the track's own approach to the beam. Other tracks fix the vertex better.
        shift = (vertices[track] - path.origin) @ path.direction
        is_at_vertex = np.linalg.norm(vertices[track] - path.origin) < 3 * cell
        energies[track] = path.energy_after(shift if is_at_vertex else 0.0)
        momentum = setup.candidates[hypothesis.particle].momentum(energies[track])
        fits.directions[track] = path.direction
        fits.turning[track] = -path.motion.bending / max(momentum, 1e-9) * cell
        start = vertices[track] if is_at_vertex else path.origin
        if _is_on_beam(start, detector) and path.seed.unseen < UNSEEN * cell:
            depths[track] = start[2]

    angles = np.arccos(fits.directions[:, 2].clip(-1, 1))
    columns = {"particle": particles, "energy": energies, "beam_angle": np.degrees(angles)}
    if setup.reactions:
        entering, columns["excitation"] = setup.beam_energy_at(depths), np.full(len(chosen), np.nan)
        for name, reaction in setup.reactions.items():
            own = (particles == name) & (entering > 0)
            columns["excitation"][own] = reaction.excitation(
                entering[own], energies[own], angles[own]
            )
    return columns
