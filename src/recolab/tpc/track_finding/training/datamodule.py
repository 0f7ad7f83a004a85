"""The `LightningDataModule` of the track finder: hits with their true tracks, in batches."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader
from typing_extensions import override

from recolab.configs import build, read_config
from recolab.errors import InputError
from recolab.runs.training.sampling import EpochSampler, MakeSampler, batches
from recolab.settings import check_choice, check_count, check_number
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events
from recolab.tpc.defaults import DEFAULT, Default, detector_setting
from recolab.tpc.readers.reader import EventSource
from recolab.tpc.simulation import Sample, Simulator
from recolab.tpc.track_finding.data.peaks import peaks_of
from recolab.tpc.track_finding.source import TpcTrackSource
from recolab.tpc.training.datamodule import BaseTpcData

# In training, this share of the events have their charge, and likewise their z, scaled by a factor
# from these ranges. That imitates the different units of other experimental groups.
ODD_SHARE = 0.25
ODD_GAINS = (0.03, 100.0)
ODD_Z_SCALES = (0.6, 1.9)
# The columns of HIT_TRUTH that hold vectors, which must turn with the hits.
TO_PATH, DIRECTION = slice(1, 4), slice(4, 7)


class Batch(NamedTuple):
    """Events of one detector, with the hits of each event in the order of rising z.

    The hits here are the merged ones that `peaks_of` gives, and the arrays stay on the CPU.

    Attributes:
        points: (hits, 4): x, y, z in mm and charge, event after event.
        lengths: (events,): the number of hits of each event.
        truth: (hits, len(HIT_TRUTH)): each hit's true track (-1 for noise), the vector in mm from
            the hit to the particle's path, and the path's direction. Unknown vectors are NaN.
        detector: Where the events come from.
    """

    points: np.ndarray
    lengths: np.ndarray
    truth: np.ndarray
    detector: Detector


class TrackFindingData(BaseTpcData):
    """Hits with their true tracks, on which `TrackFinding` trains a `TrackFinder`.

    With files, it trains on hit tables that have a column `track`. Without files, it trains on the
    simulations of `mixture`, and the source's own simulation is left for testing. A batch is a list
    with one `Batch` for each detector among its events. Training events are at random rotated about
    z, mirrored, flipped, stretched and shifted in z, and scaled in charge.

    Args:
        path: A `TpcTrackSource`, or the `path` of one: anything that `read` takes, or None.
        mixture: The simulations to train on, by name. Each has a `share` of `mixture_events`, and
            may have a `detector` and changes to that detector's `simulation`. The "default" is the
            mixture of the shipped finder. With None, training uses the source's simulation. With
            files, it is not used.
        mixture_events: The number of events that the mixture has in all.
        batch_size: The number of events in a step.
        validation_share: The share of the events that is held out to choose the best epoch.
        test_share: The share of the source's events that is kept out of training and validation. It
            is not used with a mixture.
        sampler: A function that makes the training's sampler from the events' labels, which are all
            0 here.
        seed: Fixes the split, and the order of the default sampler.
        **source_settings: The other arguments of `TpcSource`, as for `TpcData`.
    """

    source: TpcTrackSource

    def __init__(
        self,
        path: TpcTrackSource | EventSource | None = None,
        *,
        mixture: Mapping[str, Mapping[str, Any]] | Default | None = DEFAULT,
        mixture_events: int = 42_000,
        batch_size: int = 32,
        validation_share: float = 0.01,
        test_share: float = 0.2,
        sampler: MakeSampler | None = None,
        seed: int = 0,
        **source_settings: Any,
    ) -> None:
        source = TpcTrackSource.of(path, source_settings)
        sampler = sampler or partial(EpochSampler, seed=seed)
        super().__init__(source, batch_size, validation_share, test_share, sampler, seed)
        check_count("data.mixture_events", mixture_events)
        self.mixture_events = mixture_events
        self.mixture: Mapping[str, Mapping[str, Any]] | None = None
        if source.is_simulated and isinstance(mixture, str):
            check_choice("data.mixture, as a word,", mixture, [DEFAULT])
            self.mixture = build(read_config("experiment", "tpc_tracks")["data"]["mixture"])
        elif source.is_simulated and isinstance(mixture, Mapping):
            self.mixture = mixture
        for name, entry in (self.mixture or {}).items():
            check_number(f"data.mixture.{name}.share", entry.get("share"), 0, 1)

    def model_arguments(self) -> dict[str, Any]:
        """Return the arguments that these data fix, for `TrackFinder(**data.model_arguments())`.

        These are `detector`, and `seen`: the fingerprints of the training and validation events,
        which later evaluations leave out. With a mixture, `seen` is empty.
        """
        seen = np.empty(0, np.int64)
        if not self.mixture:
            events, _ = self.source.tracked
            seen = events[np.concatenate(self._split)].fingerprints()
        return {"detector": asdict(self.detector), "seen": torch.tensor(seen)}

    @override
    def prepare_data(self) -> None:
        """Simulate the mixture, or else the source's simulation, into the cache on disk."""
        if not self.mixture:
            self.source.fill_cache()
        for _, simulator in self._mixture_simulators():
            simulator.cached()

    @override
    def setup(self, stage: str) -> None:
        """Load the events, merge their hits into peaks and split them, whatever the `stage`."""
        _ = self._split  # computed once, at the first use

    @override
    def train_dataloader(self) -> DataLoader[Any]:
        """Return the training batches, in the sampler's order and randomly augmented."""
        rows, _ = self._split
        return self._loader(rows, training=True)

    @override
    def val_dataloader(self) -> DataLoader[Any]:
        """Return the validation batches, in a fixed order and with no augmentation."""
        _, rows = self._split
        return self._loader(rows, training=False)

    @override
    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """Leave the batch on the CPU, where the pairs of hits are chosen."""
        return batch

    def _mixture_simulators(self) -> list[tuple[Detector, Simulator]]:
        simulators = []
        for entry in (self.mixture or {}).values():
            if count := round(entry["share"] * self.mixture_events):
                changes = {**entry.get("simulation", {}), "events": count, "per_hit": True}
                detector = Detector.of(entry.get("detector", self.detector))
                simulators.append((detector, detector_setting(detector, "simulation", changes)))
        return simulators

    @cached_property
    def _pools(self) -> list["_Pool"]:
        """The events to train and validate on, with one pool for each detector."""
        if not self.mixture:
            return [_Pool.of(*self.source.tracked, self.detector)]
        by_detector: dict[Detector, list[Sample]] = {}
        for detector, simulator in self._mixture_simulators():
            by_detector.setdefault(detector, []).append(simulator.cached())
        pools = []
        for detector, samples in by_detector.items():
            events = Events.concatenate([sample.events for sample in samples])
            truth = np.concatenate([sample.hits for sample in samples])
            pools.append(_Pool.of(events, truth, detector))
        return pools

    @cached_property
    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows for training and for validation, counted through all pools."""
        lengths = np.concatenate([[], *(pool.events.lengths for pool in self._pools)])
        rows = np.random.default_rng(self.seed).permutation(np.flatnonzero(lengths))
        tested = 0 if self.mixture else round(self.test_share * len(rows))
        held_out = tested + max(round(self.validation_share * len(rows)), 1)
        if held_out >= len(rows):
            raise InputError(
                f"Of {len(rows)} events with hits, none is left to train on. Give more, or lower "
                "data.validation_share and data.test_share."
            )
        return rows[held_out:], rows[tested:held_out]

    def _loader(self, rows: np.ndarray, training: bool) -> DataLoader[Any]:
        first_rows = np.cumsum([0, *(len(pool.events) for pool in self._pools)])

        def collate(chosen: list[int]) -> list[Batch]:
            # Seeded from PyTorch, whose random state a checkpoint keeps.
            rng = np.random.default_rng(int(torch.randint(1 << 62, ()))) if training else None
            taken = rows[chosen]
            pool_of_each = first_rows.searchsorted(taken, "right") - 1
            return [
                self._pools[pool].batch(taken[pool_of_each == pool] - first_rows[pool], rng)
                for pool in np.unique(pool_of_each)
            ]

        sampler = self.sampler(np.zeros(len(rows))) if training else None
        return batches(len(rows), self.batch_size, collate, sampler)


@dataclass(frozen=True, eq=False)
class _Pool:
    """One detector's events, reduced to their peaks, with the truth of each peak."""

    events: Events
    truth: np.ndarray
    detector: Detector

    @classmethod
    def of(cls, events: Events, truth: np.ndarray, detector: Detector) -> "_Pool":
        peaks = peaks_of(events, detector)
        return cls(events.with_hits(peaks.points, peaks.lengths), truth[peaks.strongest], detector)

    def batch(self, rows: np.ndarray, rng: np.random.Generator | None) -> Batch:
        """Return the events in these rows, varied at random if there is an `rng`."""
        hits, lengths = self.events.hits_of(rows), self.events.lengths[rows]
        points, truth = self.events.points[hits], self.truth[hits]
        owners = np.arange(len(rows)).repeat(lengths)
        if rng is not None:
            self._vary(points, truth, owners, len(rows), rng)
        order = np.argsort(owners * 1e6 + points[:, 2])  # by event, then by z
        return Batch(points[order], lengths, truth[order], self.detector)

    def _vary(
        self,
        points: np.ndarray,
        truth: np.ndarray,
        owners: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        """Turn, mirror, stretch, shift and amplify each of `count` events, in place."""

        def odd_factors(low: float, high: float) -> np.ndarray:
            factors = low * (high / low) ** rng.random(count)
            return np.where(rng.random(count) < ODD_SHARE, factors, 1.0)

        quarter_turns = rng.uniform(0, 4, count)
        if not self.detector.beam_width:  # square pads keep their grid
            quarter_turns = quarter_turns.round()
        turns = np.exp(0.5j * np.pi * quarter_turns)
        # No sign of the field or of z is preferred.
        mirrors, flips = rng.choice([-1, 1], (2, count))
        stretches = flips * odd_factors(*ODD_Z_SCALES)
        shifts = rng.uniform(0, 100 * self.detector.cell, count)
        gains = rng.lognormal(0, 0.3, count) * odd_factors(*ODD_GAINS)

        by_event = np.array([turns.real, turns.imag, mirrors, stretches, shifts, gains], np.float32)
        cos, sin, mirror, stretch, shift, gain = by_event[:, owners]
        for vectors in (points, truth[:, TO_PATH], truth[:, DIRECTION]):
            x, y = vectors[:, 0], vectors[:, 1] * mirror
            vectors[:, 0], vectors[:, 1] = x * cos - y * sin, x * sin + y * cos
            vectors[:, 2] *= stretch
        truth[:, DIRECTION] /= np.linalg.norm(truth[:, DIRECTION], axis=1, keepdims=True)
        points[:, 2] += shift
        points[:, 3] *= gain
