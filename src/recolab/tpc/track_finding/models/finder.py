"""The track finder: networks classify hits and pairs of hits, and linking and fits do the rest."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from typing_extensions import override

from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.runs.model import Model
from recolab.settings import check_count, check_number
from recolab.sparse import MAX_COORDINATE
from recolab.sparse.algebra import event_of_each_hit, through
from recolab.sparse.onnx.graph import FLOAT, INT64, Graph
from recolab.tpc.data.detector import Detector, DetectorLike, known_detectors
from recolab.tpc.data.events import Events
from recolab.tpc.models.inference import TOO_FAR, map_on_threads
from recolab.tpc.models.voxel_network import check_engine
from recolab.tpc.track_finding.data.found_tracks import FoundTracks
from recolab.tpc.track_finding.data.peaks import peaks_of, z_scales
from recolab.tpc.track_finding.data.setup import Setup, SetupLike
from recolab.tpc.track_finding.data.track_hits import TrackHits
from recolab.tpc.track_finding.models.forks import second_arm
from recolab.tpc.track_finding.models.layers import HitReader, Hits, PairJudge, times_axis
from recolab.tpc.track_finding.models.linking import choose_pairs, link
from recolab.tpc.track_finding.models.measuring import Measurer, with_whole_samples
from recolab.tpc.track_finding.models.paths import follow_tracks
from recolab.tpc.track_finding.models.spirals import reorder_spiral

if TYPE_CHECKING:
    import onnx

BATCH_EVENTS, BATCH_HITS = 512, 8000  # the most that the network reads at once
JUDGED_AT_ONCE = 16_384  # pairs; more would not fit the processor's cache
MOST_PEAKS = 20_000  # in an event; the time for one grows with their square
TOO_MANY = f"has more than {MOST_PEAKS:,} peaks, the limit for finding tracks"
SURE = 4.0  # a pair's log-odds are squashed as tanh(log-odds / SURE), so no pair dominates
CAUTION = 0.4  # subtracted from each pair's log-odds: two tracks can look like one at the vertex
TRACK_ODDS = 2.0  # the mean log-odds against noise that the peaks of a track must reach
# Clumps of noise beside heavy tracks look like small tracks. So a track's summed log-odds must have
# EVIDENCE to spare in an event with CROWD peaks on tracks, and in proportion in a smaller event.
EVIDENCE, CROWD = 6.0, 300
Part = tuple[np.ndarray, np.ndarray, Detector]  # the `points` and `lengths` of one detector's peaks


class TrackFinder(Model):
    """Finds which hits are noise, which track each other hit is on, and each event's vertex.

    `recolab.load("tpc_tracks")` gives a trained finder, and `find` applies it. Hits are first
    merged into peaks. A sparse U-Net classifies each peak as track or noise, a small network
    estimates whether two peaks share a track, the pairs are linked into tracks, and a helix is
    fitted to each track.

    Args:
        widths: The channels at each scale of the U-Net, from the finest.
        hidden: The units in each hidden layer of the head, which makes the predictions for a peak.
        pair_hidden: The units in each hidden layer of the network that judges a pair.
        voxel: The side of the finest voxels, in units of `Detector.cell`.
        min_hits: The fewest peaks that a track must have. The hits of a smaller group are noise.
        detector: The detector that is assumed for events that name none.
        seen: The `Events.fingerprints` of the training events, which evaluators leave out.
        engine: What computes the sparse convolutions: "builtin" or "minkowski".
    """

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

    @override
    def config_names(self, model: str) -> tuple[str, str, str]:
        """Name the configs that open this finder; a detector of the user's own gets `attpc`'s."""
        name = self.detector.name
        return "tpc", "tpc_tracks", name if name in known_detectors() else "attpc"

    def predict(self, events: Events) -> pd.DataFrame:
        """Find the tracks, and return only `FoundTracks.events`: each event's counts and vertex."""
        return self.find(events).events

    def find(self, events: Events, setup: SetupLike = None) -> FoundTracks:
        """Find the tracks and the vertex of each event and, with a set-up, their physics.

        Which hits form an event's tracks depends neither on the other events nor on the order of
        its hits. The first 500 events of its run give the beam's line, unless the detector has one,
        and the gain that helps to tell particles apart.

        Args:
            events: Hits as `recolab.tpc.read` returns them, in mm. Of their calibration, only a
                given `z_scale` acts.
            setup: A `Setup` or a dict of its values, with which each track gets its particle and
                energy.

        Returns:
            Each hit's track, and tables of the events and of the tracks. Events that
            `within_limits` leaves out are in none of them.

        Raises:
            InputError: If `events` is not an `Events`, `within_limits` refuses one of them, or the
                set-up is wrong.
        """
        if not isinstance(events, Events):
            raise InputError(f"Give what recolab.tpc.read returns, not a {type(events).__name__}.")
        return self._found(self.within_limits(events), Measurer(Setup.of(setup)))

    def stream(self, chunks: Iterable[Events], setup: SetupLike = None) -> Iterator[FoundTracks]:
        """Do as `find` does, with the same results, for a run that does not fit in memory.

        Args:
            chunks: The events in their order, as from `recolab.tpc.stream`.
            setup: As for `find`.

        Yields:
            The results of a chunk at a time. Chunks at the start of a run may be joined.
        """
        measurer = Measurer(Setup.of(setup))
        for events in with_whole_samples(filter(len, map(self.within_limits, chunks))):
            yield self._found(events, measurer)

    @sharing_cores()
    def _found(self, events: Events, measurer: Measurer) -> FoundTracks:
        detector = events.detector or self.detector
        with self.inferring() as view:
            batches = events.batches(BATCH_EVENTS, BATCH_HITS)
            parts = list(map_on_threads(self, lambda batch: view._link(batch, detector), batches))
        labels = np.concatenate([np.empty(0, np.int64), *(labels for labels, _ in parts)])
        hits = TrackHits.concatenate([hits for _, hits in parts])
        return measurer.measure(events, labels, hits, detector)

    def within_limits(self, events: Events) -> Events:
        """Check that each event has no hit beyond the voxel grid, and at most 20,000 peaks.

        Returns:
            The events that pass, in their order.

        Raises:
            InputError: If an event fails. If the events were read with `skip_bad_events`, it is
                instead listed in their `read_log` and left out.
        """
        detector = events.detector or self.detector
        reach = MAX_COORDINATE * self.reader.voxel * detector.cell * min(detector.aspect, 1)
        reach *= z_scales(events).min(initial=1.0)
        far_hits = np.flatnonzero(np.abs(events.points[:, :3]) >= reach) // 3
        has_far_hit = np.diff(far_hits.searchsorted(events.starts)) > 0
        events = events.without(has_far_hit, TOO_FAR)
        is_large = events.lengths > MOST_PEAKS  # only these can have too many peaks
        is_large[is_large] = peaks_of(events[is_large], detector).lengths > MOST_PEAKS
        return events.without(is_large, TOO_MANY)

    def _link(self, events: Events, detector: Detector) -> tuple[np.ndarray, TrackHits]:
        """Return each hit's track, and the peaks of the tracks."""
        peaks = peaks_of(events, detector)
        (hits,) = self.read_together([(peaks.points, peaks.lengths, detector)])
        odds = hits.on_track.numpy(force=True)[:, 0]
        kept = np.flatnonzero(odds > 0)  # the peaks that are not taken for noise
        starts = kept.searchsorted(np.append(0, peaks.lengths.cumsum()))
        pairs = choose_pairs(peaks.points[kept, :3] / np.float32(detector.cell), starts)
        chunks = self._tensor(kept[pairs]).split(JUDGED_AT_ONCE, dim=1)
        verdicts = torch.cat([self.judge(hits, *chunk, detector)[:, 0] for chunk in chunks])
        groups = link(pairs, ((verdicts - CAUTION) / SURE).tanh().numpy(force=True), starts)

        centres = hits.centre.numpy(force=True)[kept].astype(float) / detector.cell
        directions = _directions(hits, kept)
        # If forks are split, the tracks are chosen and followed once more.
        for may_split in (bool(detector.beam_width), False):
            members, sizes, event_of_track = _select_tracks(
                groups, odds[kept], starts, self.min_hits
            )
            track_starts = np.append(0, sizes.cumsum())
            way, turned = follow_tracks(centres[members], directions[members], track_starts)
            tracks = list(map(slice, track_starts, track_starts[1:]))
            if not (may_split and _split_forks(groups, members, tracks, centres, way, turned)):
                break
        centres, directions, rows = centres[members], directions[members], kept[members]
        for own in tracks if detector.beam_width else ():
            reorder_spiral(centres[own], directions[own], way[own], turned[own])

        event_starts = event_of_track.searchsorted(np.arange(len(starts)))
        labels = np.full(len(peaks.points), -1)
        labels[rows] = (np.arange(len(sizes)) - event_starts[event_of_track]).repeat(sizes)

        places, amplitudes = np.hsplit(peaks.points[rows].astype(float), [3])
        return labels[peaks.of_hits], TrackHits(
            places / detector.cell,
            centres,
            amplitudes[:, 0],
            np.bincount(peaks.of_hits, _integrals_or_charges(events), len(labels))[rows],
            way,
            turned,
            sizes,
            np.diff(event_starts),
        )

    @sharing_cores()
    def embed_hits(self, events: Events) -> np.ndarray:
        """Compute each hit's features: those that the U-Net passes to the network's head.

        Returns:
            An array of shape (hits, features), row for row with `events.points`. The hits of one
            peak have the same features.
        """
        detector = events.detector or self.detector
        parts = [np.empty((0, self.reader.features), np.float32)]
        with self.inferring() as view:

            def embed(batch: Events) -> np.ndarray:
                peaks = peaks_of(batch, detector)
                features = view._features([(peaks.points, peaks.lengths, detector)])
                return features.numpy(force=True)[peaks.of_hits]

            parts += map_on_threads(self, embed, events.batches(BATCH_EVENTS, BATCH_HITS))
        return np.concatenate(parts)

    def read_together(self, parts: Sequence[Part]) -> list[Hits]:
        """Run the U-Net and its head on the peaks of one or more detectors, as one batch.

        In training, the detectors then share the statistics of the batch norms.

        Args:
            parts: For each detector, the `points` and `lengths` of its `Peaks`, and the detector.

        Returns:
            For each part, the network's predictions, with a row for each peak.
        """
        outputs = through(self.reader.head, self._features(parts)).float()
        pieces = outputs.split([len(points) for points, *_ in parts])
        return [
            Hits.of(piece, self._tensor(points), detector)
            for piece, (points, _, detector) in zip(pieces, parts, strict=True)
        ]

    def _features(self, parts: Sequence[Part]) -> torch.Tensor:
        prepared, count = [], 0
        for points, lengths, detector in parts:
            events = self._tensor(np.arange(len(lengths)).repeat(lengths))
            inputs = self.reader.prepare(self._tensor(points), events, len(lengths), detector)
            prepared.append((*inputs, events + count))
            count += len(lengths)
        positions, features, events = map(torch.cat, zip(*prepared, strict=True))
        return self.reader(positions, features, events, count, self._on_engine)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def _on_engine(self, x: Any) -> Any:
        if self.engine == "builtin":
            return x
        from recolab.sparse.minkowski import to_minkowski

        return to_minkowski(x)

    def to_onnx(self, detector: Detector) -> "onnx.ModelProto":
        """Build the ONNX graph of both networks, for events of `detector`.

        No file is written. The graph holds only the networks: its user must merge hits into peaks
        (`peaks_of`), choose the pairs (`choose_pairs`), link them and fit the tracks.

        Returns:
            A graph with three inputs: `points` (hits, 4), the peaks' x, y, z in mm and charge;
            `lengths` (events,), the number of peaks in each event; and `pairs` (2, pairs), row
            numbers in `points`, with the peak at lower z first. Its outputs are the probabilities
            `on_track` (hits, 1) and `same_track` (pairs, 1), and the `centre`, `axis` and `flight`
            that `Hits` describes.
        """
        graph = Graph()
        points = graph.input("points", FLOAT, ["hits", 4])
        lengths = graph.input("lengths", INT64, ["events"])
        pairs = graph.input("pairs", INT64, [2, "pairs"])
        events, count = event_of_each_hit(points, lengths), lengths.length()
        positions, inputs = self.reader.prepare(points, events, count, detector)
        features = self.reader(positions, inputs, events, count)
        hits = Hits.of(through(self.reader.head, features), points, detector)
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


def _select_tracks(
    groups: np.ndarray, odds: np.ndarray, starts: np.ndarray, min_hits: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows of the groups that pass as tracks, and each such track's size and event."""
    sizes = np.bincount(groups, minlength=len(groups))
    event_sizes = np.diff(starts)
    spare = EVIDENCE * (event_sizes / CROWD).clip(max=1).repeat(event_sizes)
    is_sure = np.bincount(groups, odds, len(groups)) >= TRACK_ODDS * sizes + spare
    tracks = np.flatnonzero((sizes >= min_hits) & is_sure)
    event_of_track = starts.searchsorted(tracks, "right") - 1
    tracks = tracks[np.lexsort([-sizes[tracks], event_of_track])]  # each event's largest first

    track_of_group = np.full(len(groups), -1)
    track_of_group[tracks] = np.arange(len(tracks))
    by_track = np.argsort(track_of_group[groups], kind="stable")
    rejected = len(groups) - sizes[tracks].sum()  # these rows have the track -1, and sort first
    return by_track[rejected:], sizes[tracks], event_of_track


def _split_forks(
    groups: np.ndarray,
    members: np.ndarray,
    tracks: list[slice],
    centres: np.ndarray,
    way: np.ndarray,
    turned: np.ndarray,
) -> bool:
    """Give each arm of a fork a group of its own, in place, and tell whether there was any."""
    has_split = False
    for own in tracks:
        rows = members[own]
        if len(arm := second_arm(centres[rows], way[own], turned[own])):
            for part in (rows[arm], np.delete(rows, arm)):
                groups[part] = part.min()
            has_split = True
    return has_split


def _integrals_or_charges(events: Events) -> np.ndarray:
    """Return each hit's integral, or its charge in an event that lacks an integral for any hit."""
    if events.integrals is None:
        return events.points[:, 3]
    lacking = np.flatnonzero(~(np.isfinite(events.integrals) & (events.integrals >= 0)))
    lacks_any = np.diff(lacking.searchsorted(events.starts)) > 0
    return np.where(lacks_any.repeat(events.lengths), events.points[:, 3], events.integrals)


def _directions(hits: Hits, rows: np.ndarray) -> np.ndarray:
    """Return (rows, 3) directions of flight, whose lengths are the confidence in their signs."""
    axis, flight = (x.numpy(force=True)[rows].T.astype(float) for x in (hits.axis, hits.flight))
    along = np.eye(3)[:, axis[:3].argmax(axis=0)]
    for _ in range(4):  # power iteration finds the direction whose outer product the axis is
        along = np.array(times_axis(list(axis), *along))
    along /= np.linalg.norm(along, axis=0) + 1e-30
    signed_confidence = (along * flight).sum(axis=0) + 1e-9
    return np.ascontiguousarray((along * signed_confidence).T)
