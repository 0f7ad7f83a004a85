"""The `LightningDataModule` of a classifier, and what all the TPC's DataModules share."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader
from typing_extensions import override

from recolab.runs.training.sampling import EpochSampler, MakeSampler
from recolab.settings import check_count, check_number
from recolab.sources.reading import ReadLog
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events, Labelled
from recolab.tpc.data.range_energy import range_and_energy
from recolab.tpc.readers.reader import EventSource
from recolab.tpc.simulation import Simulator
from recolab.tpc.source import TpcSource
from recolab.tpc.training.examples import Examples, Split, classifier_arguments, training_units

MAX_BATCH = 8192
ROUGH_HELD_OUT = 0.1  # the share of the rough runs on which probabilities are calibrated
ROUGH_SEED_OFFSET = 1_000_000  # from the simulation's seed, so that the rough runs are new events


class BaseTpcData(LightningDataModule):
    """The base of `TpcData`, `CorpusData` and `TrackFindingData`: a source, and batch settings.

    Attributes:
        source: Reads or simulates the events. The properties below forward to it.
    """

    def __init__(
        self,
        source: TpcSource,
        batch_size: int,
        validation_share: float,
        test_share: float,
        sampler: MakeSampler,
        seed: int,
    ) -> None:
        super().__init__()
        check_count("data.batch_size", batch_size)
        check_number("data.batch_size", batch_size, 1, MAX_BATCH)
        check_number("data.validation_share", validation_share, 0, 1)
        check_number("data.test_share", test_share, 0, 1)
        self.source = source
        self.batch_size = batch_size
        self.validation_share = validation_share
        self.test_share = test_share
        self.sampler = sampler
        self.seed = seed

    @property
    def events(self) -> Events:
        """All events of the source, in memory."""
        return self.source.events

    @property
    def labels(self) -> np.ndarray:
        """The class of each of `events`, or "" for an event that has none."""
        return self.source.labels

    @property
    def labelled(self) -> Labelled:
        """The events that have a class, with their classes."""
        return self.source.labelled

    @property
    def detector(self) -> Detector:
        """The detector that the events come from."""
        return self.source.detector

    @property
    def simulation(self) -> Simulator | None:
        """The detector's simulator, or None if the detector has none."""
        return self.source.simulation

    @property
    def read_log(self) -> ReadLog:
        """What reading has left out so far, and why."""
        return self.source.read_log

    def stream(self) -> Iterator[Events]:
        """Return the events in chunks, for runs that do not fit in memory."""
        return self.source.stream()


class TpcData(BaseTpcData):
    """Labelled events on which a `Classifier` is trained, validated, tested and applied.

    `TpcData("run.h5", labels="labels.csv")` reads a file, and `TpcData()` simulates GADGET II.
    Training and validation batches are `Batch`es. Test batches are `Labelled` events, and
    prediction goes through all `Events` of the source, which need no labels for that.

    Args:
        path: A `TpcSource`, or the `path` of one: anything that `read` takes, or None to
            simulate.
        batch_size: The number of events in a step.
        validation_share: The share of each class that is held out to choose the best epoch.
        test_share: The share of each class that is kept out of training and validation.
        sampler: Makes the sampler of the training from each example's class. With None, every class
            is drawn equally often.
        seed: Seeds the split and the default sampler.
        **source_settings: The other arguments of `TpcSource`, such as `labels`, `gates`, `detector`
            or `simulation`, and the reader's settings as `read` takes them.
    """

    def __init__(
        self,
        path: TpcSource | EventSource | None = None,
        *,
        batch_size: int = 64,
        validation_share: float = 0.1,
        test_share: float = 0.2,
        sampler: MakeSampler | None = None,
        seed: int = 0,
        **source_settings: Any,
    ) -> None:
        source = TpcSource.of(path, source_settings)
        sampler = sampler or partial(EpochSampler, seed=seed)
        super().__init__(source, batch_size, validation_share, test_share, sampler, seed)

    @cached_property
    def split(self) -> Split:
        """The rows of `events` for training, validation and test."""
        return Split.by_class(self.labels, self.validation_share, self.test_share, self.seed)

    def model_arguments(self) -> dict[str, Any]:
        """Return what a network must know of these data, as in `ResNet(**data.model_arguments())`.

        The keys are the sorted `classes`, the `detector`, `charges` (the training's calibration, or
        None), and `seen`: the fingerprints of the training and validation events, which later
        evaluations leave out.
        """
        classes = self.labelled.classes
        rows = np.concatenate([self.split.train, self.split.validation])
        return classifier_arguments(self.source, classes, rows)

    def training_examples(self) -> Examples:
        """Return the events that the weights are fitted to.

        They are the training split, followed by 90% of any extra events that the source's
        `rough_runs` simulates.
        """
        own = self._examples(self.split.train)
        rough = self._rough_examples
        return own if rough is None else own + rough[round(ROUGH_HELD_OUT * len(rough)) :]

    def held_out_examples(self) -> Examples:
        """Return the events on which the probabilities are calibrated.

        They are the validation split, followed by the other 10% of any `rough_runs` events.
        """
        own = self._examples(self.split.validation)
        rough = self._rough_examples
        return own if rough is None else own + rough[: round(ROUGH_HELD_OUT * len(rough))]

    @override
    def prepare_data(self) -> None:
        """Simulate the events and any `rough_runs` into the disk cache. With files, do nothing."""
        self.source.fill_cache()
        if (simulator := self._rough_simulator()) is not None:
            simulator.cached()

    @override
    def setup(self, stage: str) -> None:
        """Load the events into memory and, unless the stage is "predict", label and split them."""
        # Both are computed once, at their first use. Prediction needs no labels, and so no split.
        _ = self.events if stage == "predict" else self.split

    @override
    def train_dataloader(self) -> DataLoader[Any]:
        """Batch `training_examples` in the sampler's order, converted to `training_units`."""
        return self._loader(self.training_examples(), self.sampler)

    @override
    def val_dataloader(self) -> DataLoader[Any]:
        """Batch the validation split in order, converted to `training_units`."""
        return self._loader(self._examples(self.split.validation), None)

    @override
    def test_dataloader(self) -> DataLoader[Any]:
        """Batch the test split in order, as `Labelled` events with their hits as read."""
        return self._in_order(Labelled(self.events, self.labels)[self.split.test])

    @override
    def predict_dataloader(self) -> DataLoader[Any]:
        """Batch all events of the source in order, as `Events`."""
        return self._in_order(self.events)

    @override
    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """Move a `Batch` to the device, but leave `Events` and `Labelled` on the CPU."""
        if isinstance(batch, Events | Labelled):  # inference moves the hits by itself
            return batch
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    @property
    def _plane(self) -> np.ndarray:
        """(events, 2): each event's energy and range, neither below zero."""
        return self.source.plane.to_numpy().clip(0)

    def _examples(self, rows: np.ndarray) -> Examples:
        return Examples(Labelled(self.events, self.labels), self._plane)[rows]

    def _rough_simulator(self) -> Simulator | None:
        source = self.source
        if not (source.is_simulated and source.rough_runs and source.simulation):
            return None
        changes = dict(source.rough_runs)
        count = round(changes.pop("share") * source.simulation.events)
        if not count:
            return None
        own = {"events": count, "seed": source.simulation.seed + ROUGH_SEED_OFFSET}
        return source.simulation.varied(own | changes)

    @cached_property
    def _rough_examples(self) -> Examples | None:
        if (simulator := self._rough_simulator()) is None:
            return None
        source, sample = self.source, simulator.cached()
        sample = replace(sample, events=replace(sample.events, detector=self.detector))
        plane = range_and_energy(sample.events, sample.calibration, source.range_estimator).clip(0)
        truth = source.true_labels(sample)
        return Examples.of_rough_runs(sample, truth, plane, self.labelled.classes, source.gates)

    def _loader(self, examples: Examples, sampler: MakeSampler | None) -> DataLoader[Any]:
        """Batch examples in the network's units, with their energy and range standardised."""
        floor = 0.01 * self._plane.mean(axis=0) + 1e-9  # keeps the logarithm of a zero finite
        of_training = np.log(self._plane[self.split.train] + floor)
        mean, spread = of_training.mean(axis=0), of_training.std(axis=0) + 1e-9
        standardised = (np.log(examples.plane + floor) - mean) / spread
        examples = replace(examples, plane=standardised.astype(np.float32))
        converted = examples.in_units(training_units(self.source), self.detector.typical_charge)
        return converted.loader(self.labelled.classes, self.batch_size, sampler)

    def _in_order(self, events: Events | Labelled) -> DataLoader[Any]:
        rows: Any = range(len(events))
        return DataLoader(
            rows, batch_size=self.batch_size, collate_fn=lambda chosen: events[np.array(chosen)]
        )
