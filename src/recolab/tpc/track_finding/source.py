"""Events with each hit's true track: from simulations, or from a table's `track` column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader

from recolab.configs import read_config
from recolab.errors import InputError
from recolab.runs.training.sampling import batches
from recolab.settings import check_count, check_number
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events
from recolab.tpc.defaults import with_defaults
from recolab.tpc.readers.reader import EventSource
from recolab.tpc.readers.track_column import read_tracks
from recolab.tpc.simulation import Sample
from recolab.tpc.simulation.hit_truth import HIT_TRUTH
from recolab.tpc.source import TpcData
from recolab.tpc.track_finding.data.peaks import peaks_of

DEFAULTS = read_config("experiment", "tpc_tracks")["data"]
# In training, this share of events get a factor from each range, as other groups' units give them.
ODD_SHARE, ODD_GAINS, ODD_Z_SCALES = 0.25, (0.03, 100.0), (0.6, 1.9)


class Batch(NamedTuple):
    """Events of one detector, each by rising z."""

    points: np.ndarray  # (hits, 4)
    lengths: np.ndarray
    truth: np.ndarray  # (hits, HIT_TRUTH); NaN where the path is not known
    detector: Detector


@dataclass(frozen=True, eq=False)
class _Part:
    """The peaks of one detector's events. The second `Events` holds their truth as its points."""

    events: Events
    truth: Events
    detector: Detector

    @classmethod
    def of(cls, events: Events, truth: np.ndarray, detector: Detector) -> "_Part":
        peaks = peaks_of(events, detector.cell)
        events = replace(events, points=peaks.points, lengths=peaks.lengths)
        return cls(events, replace(events, points=truth[peaks.strongest]), detector)

    def batch(self, rows: np.ndarray, rng: np.random.Generator | None) -> Batch:
        events, truth = self.events[rows], self.truth[rows].points
        points, owners = events.points, np.arange(len(rows)).repeat(events.lengths)
        if rng is not None:
            self._vary(points, truth, owners, len(rows), rng)
        order = np.argsort(owners * 1e6 + points[:, 2])  # by event, then by z
        return Batch(points[order], events.lengths, truth[order], self.detector)

    def _vary(
        self,
        points: np.ndarray,
        truth: np.ndarray,
        owners: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        """In place. No sign of the field or of z is preferred, and square pads keep their grid."""

        def now_and_then(low: float, high: float) -> np.ndarray:
            return (low * (high / low) ** rng.random(count)) ** (rng.random(count) < ODD_SHARE)

        turns = rng.uniform(0, 4, count)
        turn = np.exp(0.5j * np.pi * (turns if self.detector.beam_width else turns.round()))
        mirrors, flips = rng.choice([-1, 1], (2, count))
        cos, sin, mirror, stretch, shift, gain = np.array(
            [
                turn.real,
                turn.imag,
                mirrors,
                flips * now_and_then(*ODD_Z_SCALES),
                rng.uniform(0, 100 * self.detector.cell, count),
                rng.lognormal(0, 0.3, count) * now_and_then(*ODD_GAINS),
            ],
            np.float32,
        )[:, owners]
        for vectors in (points, truth[:, 1:4], truth[:, 4:7]):
            x, y = vectors[:, 0], vectors[:, 1] * mirror
            vectors[:, 0], vectors[:, 1] = x * cos - y * sin, x * sin + y * cos
            vectors[:, 2] *= stretch
        truth[:, 4:7] /= np.linalg.norm(truth[:, 4:7], axis=1, keepdims=True)
        points[:, 2] += shift
        points[:, 3] *= gain


class TrackData(TpcData):
    """As `TpcData`. To train or evaluate, `path` is hit tables with a column `track`.

    With no `path`, training takes `mixture_events` from the simulations in `mixture`, and the
    detector's own simulation is for testing. `mixture=None` trains on that one instead.
    """

    def __init__(
        self,
        path: EventSource | None = None,
        *,
        mixture: Mapping[str, Mapping[str, Any]] | None = DEFAULTS["mixture"],
        mixture_events: int = DEFAULTS["mixture_events"],
        **settings: Any,
    ) -> None:
        own = {name: DEFAULTS[name] for name in ("batch_size", "validation_share")}
        super().__init__(path, **own | settings)
        check_count("data.mixture_events", mixture_events)
        self.mixture, self.mixture_events = mixture if path is None else None, mixture_events
        for name, entry in (self.mixture or {}).items():
            check_number(f"data.mixture.{name}.share", entry.get("share"), 0, 1)

    def idle_settings(self, command: str, data: Any) -> dict[str, str]:
        of_events = (
            "labels label_column gates calibration range_estimator simulation_labels "
            "simulation_gates rough_runs views sample_format"
        )
        idle = super().idle_settings(command, data)
        idle |= dict.fromkeys(of_events.split(), "in finding tracks")
        if command != "train" or not self.is_simulated:
            return idle | dict.fromkeys(
                ["mixture", "mixture_events"], "outside `train` on simulation"
            )
        if self.mixture:
            return idle | {"test_share": "with data.mixture: data.simulation is the test"}
        return idle | {"mixture_events": "without data.mixture"}

    def stream(self) -> Iterator[Events]:
        """Tracks need no calibration, so none is estimated."""
        if self.source is None:
            return iter([self.events])
        return self.reader.stream(self.source, self.detector, self.read_log)

    @cached_property
    def sample(self) -> Sample:
        if self.simulation is None:
            return super().sample
        return replace(self.simulation, per_hit=True).cached()

    @cached_property
    def tracked(self) -> tuple[Events, np.ndarray]:
        """The events whose tracks are known, and their hits' HIT_TRUTH."""
        if self.source is None:
            return self.events, self.sample.hits
        events, tracks = read_tracks(self.source, self.reader, self.events)
        if not len(tracks):
            raise self.read_log.nothing_usable(self.path)
        truth = np.full((len(tracks), len(HIT_TRUTH)), np.nan, np.float32)
        truth[:, 0] = tracks
        return events, truth

    def unseen(self, seen: np.ndarray, most: int) -> tuple[np.ndarray, Events, np.ndarray]:
        """The rows, events and true tracks of the first that have none of these fingerprints."""
        events, truth = self.tracked
        is_new = ~np.isin(events.fingerprints(), seen) & (events.lengths > 0)
        if not len(rows := np.flatnonzero(is_new)[:most]):
            raise InputError(
                "The finder was trained on all of these events. Give others, or train with a "
                "larger data.test_share."
            )
        return rows, events[rows], replace(events, points=truth[:, 0])[rows].points

    def model_arguments(self) -> dict[str, Any]:
        seen = np.empty(0, np.int64)
        if not self.mixture:
            seen = self.tracked[0][np.concatenate(self._rows)].fingerprints()
        return {"detector": asdict(self.detector), "seen": torch.tensor(seen)}

    def train_dataloader(self) -> DataLoader[Any]:
        return self._batches(self._rows[0], training=True)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._batches(self._rows[1], training=False)

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch  # pairs are chosen on the CPU

    @cached_property
    def _parts(self) -> Sequence[_Part]:
        if not self.mixture:
            return [_Part.of(*self.tracked, self.detector)]
        samples: dict[Detector, list[Sample]] = {}
        for entry in self.mixture.values():
            if count := round(entry["share"] * self.mixture_events):
                changes = {**entry.get("simulation", {}), "events": count, "per_hit": True}
                detector = Detector.of(entry.get("detector", self.detector))
                simulator = with_defaults(detector.name, {"simulation": changes})["simulation"]
                samples.setdefault(detector, []).append(simulator.cached())
        return [
            _Part.of(
                Events.concatenate([sample.events for sample in own]),
                np.concatenate([sample.hits for sample in own]),
                detector,
            )
            for detector, own in samples.items()
        ]

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        """For training and for validation, counted through all parts."""
        lengths = pd.Series(np.concatenate([[], *(part.events.lengths for part in self._parts)]))
        rows = np.random.default_rng(self.seed).permutation(np.flatnonzero(lengths))
        tested = 0 if self.mixture else round(self.test_share * len(rows))
        held_out = tested + max(round(self.validation_share * len(rows)), 1)
        if held_out >= len(rows):
            raise InputError(
                f"Of {len(rows)} events with hits, none is left to train on. Give more, or lower "
                "data.validation_share and data.test_share."
            )
        return rows[held_out:], rows[tested:held_out]

    def _batches(self, rows: np.ndarray, training: bool) -> DataLoader[Any]:
        firsts = np.cumsum([0, *(len(part.events) for part in self._parts)])

        def collate(chosen: list[int]) -> list[Batch]:
            rng = np.random.default_rng(int(torch.randint(1 << 62, ()))) if training else None
            taken = rows[chosen]
            owners = firsts.searchsorted(taken, "right") - 1
            return [
                self._parts[owner].batch(taken[owners == owner] - firsts[owner], rng)
                for owner in np.unique(owners)
            ]

        sampler = self.sampler(np.zeros(len(rows))) if training else None
        return batches(len(rows), self.batch_size, collate, sampler)
