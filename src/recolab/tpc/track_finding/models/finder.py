"""The track finder: a network judges hits and pairs of them, and geometry does the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from recolab.errors import InputError
from recolab.runs.model import Model
from recolab.settings import check_count, check_number
from recolab.sparse import MAX_COORDINATE
from recolab.sparse.algebra import through
from recolab.sparse.onnx.graph import FLOAT, INT64, Graph
from recolab.tpc.data.detector import Detector, DetectorLike, known_detectors
from recolab.tpc.data.events import Events
from recolab.tpc.models.base import TOO_FAR, check_engine, event_of_each_hit
from recolab.tpc.track_finding.data.peaks import Peaks, peaks_of
from recolab.tpc.track_finding.models.helices import fit_events
from recolab.tpc.track_finding.models.layers import HitReader, Hits, PairJudge, times_axis
from recolab.tpc.track_finding.models.linking import choose_pairs, link

if TYPE_CHECKING:
    import onnx

BATCH_EVENTS, BATCH_HITS = 512, 8000
JUDGED_AT_ONCE = 16_384  # pairs; more would not fit the processor's cache
MOST_PEAKS = 20_000  # in an event; the time for one grows with their square
TOO_MANY = f"has more than {MOST_PEAKS:,} peaks, the limit for finding tracks"
SURE = 4.0  # log-odds beyond which a verdict counts for no more
CAUTION = 0.4  # log-odds taken from each verdict: two tracks can look like one at the vertex
TRACK_ODDS = 2.0  # the mean log-odds against noise that the hits of a track must reach
# Their sum must have so much to spare in an event with this many peaks on tracks, and less in a
# smaller one: the clumps of noise beside heavy tracks look like small tracks.
EVIDENCE, CROWD = 6.0, 300
Part = tuple[np.ndarray, np.ndarray, Detector]  # points and lengths


@dataclass(frozen=True, eq=False, repr=False)
class FoundTracks:
    source: Events
    labels: np.ndarray  # (hits,) for `source.points`: from 0 in each event, largest first; or -1
    events: pd.DataFrame  # as events.csv
    tracks: pd.DataFrame  # as tracks.csv

    @property
    def hits(self) -> pd.DataFrame:
        """As hits.parquet, for the hits that were read."""
        return self.source.to_frame().assign(track=self.labels)

    def __repr__(self) -> str:
        return f"<FoundTracks: {len(self.tracks):,} in {len(self.events):,} events>"


class TrackFinder(Model):
    """conf/model/track_finder.yaml explains the settings, and `TrackData` supplies the others."""

    def __init__(
        self,
        widths: Sequence[int] = (32, 32, 32, 48, 48),
        hidden: int = 64,
        pair_hidden: int = 32,
        voxel: float = 0.75,
        min_hits: int = 5,
        detector: DetectorLike = "attpc",
        seen: torch.Tensor | None = None,
        engine: str = "builtin",
    ) -> None:
        super().__init__()
        check_engine(engine)
        check_number("model.voxel", voxel, least=1e-3)
        check_count("model.min_hits", min_hits)
        self.detector = self.arguments["detector"] = Detector.of(detector)
        self.reader, self.judge = HitReader(widths, hidden, voxel), PairJudge(pair_hidden)
        self.seen = np.empty(0, np.int64) if seen is None else seen.numpy()
        self.min_hits, self.engine = min_hits, engine

    def config_names(self, model: str) -> tuple[str, str, str]:
        name = self.detector.name
        return "tpc", "tpc_tracks", name if name in known_detectors() else "attpc"

    def idle_settings(self, command: str, data: Any) -> dict[str, str]:
        return {"min_hits": "in `export`"} if command == "export" else {}

    def predict(self, events: Events) -> pd.DataFrame:
        """A row an event, as in the `events.csv` of `recolab predict`."""
        return self.find(events).events

    def find(self, events: Events) -> FoundTracks:
        """An event's result depends neither on the others nor on the order of its hits."""
        if not isinstance(events, Events):
            raise InputError(f"Give what recolab.tpc.read returns, not a {type(events).__name__}.")
        events = self.within_limits(events)
        detector = events.detector or self.detector
        parts = [(np.empty(0, np.int64), np.empty((0, 3)), np.empty((0, 9)))]
        with self.inferring() as view:
            for batch in events.batches(BATCH_EVENTS, BATCH_HITS):
                parts.append(view._find(peaks_of(batch, detector.cell), detector))
        labels, vertices, fits = map(np.concatenate, zip(*parts, strict=True))
        return FoundTracks(events, labels, *_tables(events, labels, vertices, fits, detector.cell))

    def within_limits(self, events: Events) -> Events:
        """The others are refused or, if the events were read with `skip_bad_events`, listed."""
        detector = events.detector or self.detector
        reach = MAX_COORDINATE * self.reader.voxel * detector.cell * min(detector.aspect, 1)
        far = np.flatnonzero(np.abs(events.points[:, :3]) >= reach) // 3
        events = events.without(np.diff(far.searchsorted(events.starts)) > 0, TOO_FAR)
        many = events.lengths > MOST_PEAKS
        many[many] = peaks_of(events[many], detector.cell).lengths > MOST_PEAKS
        return events.without(many, TOO_MANY)

    def _find(self, peaks: Peaks, detector: Detector) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (hits,) = self.read_together([(peaks.points, peaks.lengths, detector)])
        odds = hits.on_track.numpy(force=True)[:, 0]
        kept = np.flatnonzero(odds > 0)
        ends = np.append(0, peaks.lengths.cumsum())
        starts = kept.searchsorted(ends)
        pairs = choose_pairs(peaks.points[kept, :3] / np.float32(detector.cell), starts)
        chunks = self._tensor(kept[pairs]).split(JUDGED_AT_ONCE, dim=1)
        verdicts = torch.cat([self.judge(hits, *chunk, detector)[:, 0] for chunk in chunks])
        groups = link(pairs, ((verdicts - CAUTION) / SURE).tanh().numpy(force=True), starts)

        sizes = np.bincount(groups, minlength=len(kept))
        spare = EVIDENCE * (np.diff(starts) / CROWD).clip(max=1).repeat(np.diff(starts))
        is_sure = np.bincount(groups, odds[kept], len(kept)) >= TRACK_ODDS * sizes + spare
        roots = np.flatnonzero((sizes >= self.min_hits) & is_sure)
        owners = starts.searchsorted(roots, "right") - 1
        roots = roots[np.lexsort([-sizes[roots], owners])]
        numbers = np.full(len(kept), -1)
        numbers[roots] = np.arange(len(roots))
        rows = kept[np.argsort(numbers[groups], kind="stable")][len(kept) - sizes[roots].sum() :]
        event_starts = owners.searchsorted(np.arange(len(ends)))
        labels = np.full(len(peaks.points), -1)
        labels[rows] = (np.arange(len(roots)) - event_starts[owners]).repeat(sizes[roots])

        vertices, fits = fit_events(
            hits.centre.numpy(force=True)[rows].astype(float) / detector.cell,
            _directions(hits, rows),
            np.sqrt(peaks.points[rows, 3].astype(float).clip(1e-6)),
            np.append(0, sizes[roots].cumsum()),
            event_starts,
            (detector.beam_width or 0) / detector.cell,
        )
        return labels[peaks.of_hits], vertices, fits

    def embed_hits(self, events: Events) -> np.ndarray:
        """(hits, features), row for row with `events.points`: what the network's head reads."""
        detector = events.detector or self.detector
        parts = [np.empty((0, self.reader.features), np.float32)]
        with self.inferring() as view:
            for batch in events.batches(BATCH_EVENTS, BATCH_HITS):
                peaks = peaks_of(batch, detector.cell)
                features = view._features([(peaks.points, peaks.lengths, detector)])
                parts.append(features.numpy(force=True)[peaks.of_hits])
        return np.concatenate(parts)

    def read_together(self, parts: Sequence[Part]) -> list[Hits]:
        """Several detectors' events are read at once, so that they share the batch norms."""
        out = through(self.reader.head, self._features(parts)).float()
        pieces = zip(out.split([len(points) for points, *_ in parts]), parts, strict=True)
        return [Hits.of(piece, self._tensor(points), of) for piece, (points, _, of) in pieces]

    def _features(self, parts: Sequence[Part]) -> torch.Tensor:
        prepared, count = [], 0
        for points, lengths, detector in parts:
            events = self._tensor(np.arange(len(lengths)).repeat(lengths))
            inputs = self.reader.prepare(self._tensor(points), events, len(lengths), detector)
            prepared.append((*inputs, events + count))
            count += len(lengths)
        return self.reader(*map(torch.cat, zip(*prepared, strict=True)), count, self._on_engine)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def _on_engine(self, x: Any) -> Any:
        if self.engine == "builtin":
            return x
        from recolab.sparse.minkowski import to_minkowski

        return to_minkowski(x)

    def to_onnx(self, detector: Detector) -> "onnx.ModelProto":
        """All that is learned. The caller chooses the pairs, and joins them."""
        graph = Graph()
        points = graph.input("points", FLOAT, ["hits", 4])
        lengths = graph.input("lengths", INT64, ["events"])
        pairs = graph.input("pairs", INT64, [2, "pairs"])
        events, count = event_of_each_hit(points, lengths), lengths.length()
        out = self.reader(*self.reader.prepare(points, events, count, detector), events, count)
        hits = Hits.of(through(self.reader.head, out), points, detector)
        verdicts = self.judge(hits, pairs[0], pairs[1], detector)
        return graph.finish(
            {
                "on_track": (graph.op("Sigmoid", hits.on_track), ("hits", 1)),
                "centre": (hits.centre, ("hits", 3)),
                "axis": (hits.axis, ("hits", 6)),
                "flight": (hits.flight, ("hits", 3)),
                "same_track": (graph.op("Sigmoid", verdicts), ("pairs", 1)),
            }
        )


def adapt(
    parent: TrackFinder, of_data: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """For a training that goes on from `parent`. It remembers the events that either saw."""
    seen = torch.cat([torch.tensor(parent.seen), of_data["seen"]]).unique()
    return of_data | {"seen": seen}, parent.state_dict()


def _directions(hits: Hits, rows: np.ndarray) -> np.ndarray:
    """Along the axis, by power iteration, and as long as the network is sure of their sign."""
    axis, flight = (x.numpy(force=True)[rows].T.astype(float) for x in (hits.axis, hits.flight))
    along = np.eye(3)[:, axis[:3].argmax(axis=0)]
    for _ in range(4):
        along = np.array(times_axis(list(axis), *along))
    along /= np.linalg.norm(along, axis=0) + 1e-30
    return np.ascontiguousarray((along * ((along * flight).sum(axis=0) + 1e-9)).T)


def _tables(
    events: Events, labels: np.ndarray, vertices: np.ndarray, fits: np.ndarray, cell: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    on_track = labels >= 0
    owners = np.arange(len(events)).repeat(events.lengths)[on_track]
    counts = np.zeros(len(events), np.int64)
    np.maximum.at(counts, owners, labels[on_track] + 1)
    firsts, identity = counts.cumsum() - counts, events.identity()
    numbers = firsts[owners] + labels[on_track]
    by_event = identity.assign(hits=events.lengths, tracks=counts)
    by_event[["vertex_x", "vertex_y", "vertex_z"]] = (vertices * cell).round(2)

    length, gap, x, y, z, u, v, w, radius = fits.T
    measured = {
        "track": np.arange(len(fits)) - firsts.repeat(counts),
        "hits": np.bincount(numbers, minlength=len(fits)),
        "charge": np.bincount(numbers, events.points[on_track, 3], len(fits)),
        "length": length * cell,
        "polar": np.degrees(np.arctan2(np.hypot(u, v), w)),
        "azimuth": np.degrees(np.arctan2(v, u)),
        "radius": radius * cell,
        "start_x": x * cell,
        "start_y": y * cell,
        "start_z": z * cell,
        "from_vertex": gap * cell,
    }
    names = identity.iloc[np.arange(len(events)).repeat(counts)].reset_index(drop=True)
    return by_event, names.join(pd.DataFrame(measured).round(2))
