"""ACTS's events as `LightningDataModule`s, split by event."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, IterableDataset
from typing_extensions import override

from recolab.errors import InputError
from recolab.runs.training.sampling import EpochSampler, MakeSampler, batches
from recolab.settings import check_count
from recolab.sources.reading import ReadLog
from recolab.tracking.data.seed_coverage import SeedCoverage
from recolab.tracking.data.track_coverage import TrackCoverage
from recolab.tracking.readers import files
from recolab.tracking.source import CkfTrackSource, EventSource, SeedSource
from recolab.tracking.training.examples import Batch, ExampleFile, Examples, balance_wedge

log = logging.getLogger(__name__)

# Enough to fix a cut to 0.03 points at 200 pile-up. More would only slow each epoch down.
CALIBRATION_EVENTS = 50
COVERAGE_EVENTS = 30  # spread over the files, to describe what a model was trained on


class Split(NamedTuple):
    """The files of the training events, and of the validation events."""

    training: list[Path]
    validation: list[Path]


class EventData(LightningDataModule):
    """What `TrackData` and `SeedData` share: the split of the events, and the four loaders.

    For `fit` and `validate`, a batch is a `Batch` of rows. These wait in a temporary file, so
    memory does not grow with the number of events. For `test` and `predict`, a batch is one whole
    event. `test` takes the events that the model was not trained on, which include the validation
    events: there is no third split. `predict` takes all and needs no truth.

    Args:
        path: ACTS's CSV files, as a folder, a glob or one file; or a source. With None, ACTS
            simulates the events.
        simulation: The arguments of `Simulation`, if there is no `path`.
        examples: Turns a labelled event into the rows that the loss needs. The default is the
            `examples` method of the task that is being trained.
        sampler: Makes the order of training from `ExampleFile.classes`. The default shuffles. A
            balanced `EpochSampler` draws the two classes of particle equally often; see
            `Examples.balanced_by`.
        batch_size: The number of particles in a batch, each with all its candidates.
        validation_fraction: The share of the events that choose the epoch and the cuts.
        split_seed: The seed of the random split into training and validation events.
        track_stems: The stems that the CKF's track files may have, in `event…-<stem>.csv`.
        skip_bad_events: Whether to list unreadable files in `source.read_log` and go on.

    Attributes:
        source: Reads or simulates the events.
        training: The training examples, once `setup` has run for `fit` or `validate`.
        validation: The validation examples, likewise.
        calibration: Up to 50 whole validation events, on which a task chooses its cuts; likewise.
    """

    SOURCE: ClassVar[Any]  # the class of the source
    COVERAGE: ClassVar[Any]  # the class that describes what a model was trained on

    def __init__(
        self,
        path: str | Path | EventSource[Any] | None = None,
        simulation: Mapping[str, Any] | None = None,
        examples: Callable[[Any], Examples] | None = None,
        sampler: MakeSampler | None = None,
        batch_size: int = 256,
        validation_fraction: float = 1 / 3,
        split_seed: int = 0,
        track_stems: Sequence[str] = files.TRACK_STEMS,
        skip_bad_events: bool = False,
    ) -> None:
        super().__init__()
        if not 0 < validation_fraction < 1:
            raise InputError(
                f"data.validation_fraction must lie between 0 and 1, not {validation_fraction}."
            )
        check_count("data.batch_size", batch_size)
        if not isinstance(path, EventSource):
            path = self.SOURCE(path, simulation, track_stems, skip_bad_events)
        elif not isinstance(path, self.SOURCE):
            raise InputError(
                f"{type(self).__name__} needs a {self.SOURCE.__name__}, not a "
                f"{type(path).__name__}."
            )
        elif simulation is not None or track_stems != files.TRACK_STEMS or skip_bad_events:
            raise InputError(
                "simulation, track_stems and skip_bad_events have no effect beside a source. Give "
                "them to the source."
            )
        self.source: EventSource[Any] = path
        self.make_examples = examples
        self.make_sampler = sampler or partial(EpochSampler, balanced=False)
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.split_seed = split_seed

    @cached_property
    def split(self) -> Split:
        """The events' files, split at random. Each part has at least one event.

        Raises:
            InputError: If there are fewer than two events.
        """
        events = self.source.labelled_files()
        if self.source.read_log.skip_bad_events:  # else one part could have bad files alone
            events = [file for file, _ in self.source.labelled_events(events)]
        if len(events) < 2:
            raise InputError(
                f"Training needs two events or more, to validate on; {events[0]} is the only one."
            )
        count = np.clip(round(len(events) * self.validation_fraction), 1, len(events) - 1)
        order = np.random.default_rng(self.split_seed).permutation(len(events))
        return Split(
            training=[events[index] for index in sorted(order[count:])],
            validation=[events[index] for index in sorted(order[:count])],
        )

    def model_arguments(self) -> dict[str, Any]:
        """Describe the events for the constructor of the model that is to be trained on them.

        Returns:
            `seen_events`, the fingerprints of the training and the validation events; and
            `trained_on`, a summary of their candidates by which the model notices other input.
        """
        return self._description

    @override
    def prepare_data(self) -> None:
        """Simulate the events into the cache, if there is no `path` and they are not there yet."""
        self.source.locate()

    @override
    def setup(self, stage: str) -> None:
        """For `fit` and `validate`, read the events and make their examples."""
        if stage not in ("fit", "validate"):
            return  # the other loaders read each event when it is due
        training, validation = self.split
        log.info("Reading %d training and %d validation events", len(training), len(validation))
        self.training = self._examples(self._read(training), "training")
        # They are spread over the files, since later ones may be of another chain.
        spread = np.linspace(0, len(validation) - 1, CALIBRATION_EVENTS).round().astype(int)
        chosen = dict.fromkeys(validation[index] for index in spread)
        self.calibration = list(self._read(list(chosen)))
        others = self._read([file for file in validation if file not in chosen])
        self.validation = self._examples(chain(self.calibration, others), "validation")

    @override
    def train_dataloader(self) -> DataLoader[Any]:
        """Return batches in the sampler's order. A balanced sampler also balances each wedge."""
        examples = self.training
        sampler = self.make_sampler(examples.classes)
        collate: Callable[[list[int]], Batch] = examples.batch
        if examples.has_wedges and isinstance(sampler, EpochSampler) and sampler.balanced:
            collate = partial(_balanced_wedge, examples, sampler)
        return batches(len(examples), examples.units_per_batch, collate, sampler)

    @override
    def val_dataloader(self) -> DataLoader[Any]:
        examples = self.validation
        return batches(len(examples), examples.units_per_batch, examples.batch)

    @override
    def test_dataloader(self) -> DataLoader[Any]:
        """Return a loader of (file, labelled event), and warn if the model has seen any of them."""
        source = self.source
        seen = self._task.model.seen_events if self.trainer else {"training": []}
        chosen = source.files_to_measure(seen["training"])
        known = set(chain(*seen.values()))
        if familiar := sum(source.fingerprints.get(file) in known for file in chosen):
            log.warning(
                "The model was trained or validated on %d of the %d test events, so the figures "
                "flatter it. Test on new events for figures to quote.",
                familiar,
                len(chosen),
            )
        return _event_loader(chosen, source.read_labelled, source.read_log)

    @override
    def predict_dataloader(self) -> DataLoader[Any]:
        """Return a loader of (file, (candidates, the file's rows)) for every event."""
        return _event_loader(self.source.files, self.source.read, self.source.read_log)

    @override
    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """Move a `Batch` to the device, and leave a whole event as it is."""
        if not isinstance(batch, Batch):
            return batch  # a whole event is in NumPy's arrays, and the model moves what it needs
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    @property
    def _task(self) -> Any:
        if self.trainer is None:
            raise InputError("Without a Trainer there is no task to make examples. Give examples=.")
        return self.trainer.lightning_module

    @cached_property
    def _description(self) -> dict[str, Any]:
        parts = self.split._asdict()
        seen = {name: list(map(files.fingerprint, part)) for name, part in parts.items()}
        events = list(chain(*self.split))
        spread = events[:: 1 + len(events) // COVERAGE_EVENTS]
        one_by_folder = {file.parent: file for file in events}  # each may hold another chain
        coverage = self.COVERAGE.of(self._read(sorted({*spread, *one_by_folder.values()})))
        return {"seen_events": seen, "trained_on": None if coverage is None else asdict(coverage)}

    def _read(self, event_files: Sequence[Path]) -> Iterator[Any]:
        return (event for _, event in self.source.labelled_events(event_files))

    def _examples(self, events: Iterable[Any], part: str) -> ExampleFile:
        make = self.make_examples or self._task.examples
        examples = ExampleFile(map(make, events), self.batch_size)
        if not examples.has_good:
            raise InputError(
                f"No {part} event of {self.source.path or 'the simulation'} has a good track."
            )
        return examples


class TrackData(EventData):
    """The CKF's track candidates, for a `Trainer` and for `TrackEvaluator`.

    The arguments are those of `EventData`, as in `TrackData("csv", batch_size=128)`.
    """

    SOURCE = CkfTrackSource
    COVERAGE = TrackCoverage


class SeedData(EventData):
    """ACTS's seeds, labelled by the CKF's tracks, for a `Trainer` and for `SeedEvaluator`.

    The arguments are those of `EventData`, as in `SeedData("csv", batch_size=512)`.
    """

    SOURCE = SeedSource
    COVERAGE = SeedCoverage


class _Events(IterableDataset[tuple[Path, Any]]):
    """Each file with what `read` makes of it, but for the files that the log skips."""

    def __init__(
        self, event_files: Sequence[Path], read: Callable[[Path], Any], read_log: ReadLog
    ) -> None:
        self._files, self._read, self._read_log = event_files, read, read_log

    @override
    def __iter__(self) -> Iterator[tuple[Path, Any]]:
        return files.read_each(self._files, self._read, self._read_log)


def _event_loader(
    event_files: Sequence[Path], read: Callable[[Path], Any], read_log: ReadLog
) -> DataLoader[Any]:
    # PyTorch's own collation would turn an event's arrays into tensors.
    return DataLoader(_Events(event_files, read, read_log), batch_size=None, collate_fn=tuple)


def _balanced_wedge(examples: ExampleFile, sampler: EpochSampler, units: list[int]) -> Batch:
    # Like the sampler's order, the draw depends on the seed and the epoch, so that a run can go on.
    rng = np.random.default_rng([sampler.seed, sampler.epoch, *units])
    return balance_wedge(examples.batch(units), rng)
