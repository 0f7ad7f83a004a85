"""ACTS's CSV files, split by event."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch.utils.data import DataLoader, Sampler

from recolab.errors import InputError
from recolab.runs.training.sampling import EpochSampler, MakeSampler, batches
from recolab.settings import check_count
from recolab.sources.cache import cached_folder
from recolab.sources.reading import ReadLog
from recolab.tracking.data.seed_coverage import SeedCoverage
from recolab.tracking.data.seeds import LabelledSeeds
from recolab.tracking.data.track_coverage import TrackCoverage
from recolab.tracking.data.tracks import LabelledTracks
from recolab.tracking.readers import files
from recolab.tracking.readers.seeds import find_tracks, read_labelled_seeds
from recolab.tracking.readers.tracks import read_labelled_tracks
from recolab.tracking.simulation.settings import Simulation
from recolab.tracking.training.examples import ExampleFile, Examples

log = logging.getLogger(__name__)

# Enough to fix a cut to 0.03 points at 200 pile-up. More would only slow each epoch down.
CALIBRATION_EVENTS = 50
COVERAGE_EVENTS = 30  # spread over the files, to describe what a model was trained on
_OF_TRAINING = ("examples", "sampler", "batch_size", "validation_fraction", "split_seed")


class EventData:
    """The events at `path` or, without one, simulated ones. A batch is `batch_size` particles.

    `examples` turns a labelled event into what the loss needs; by default as the task does. Those
    rows wait in a temporary file, and all else reads one event at a time. `reader` is the
    commands' way to give `skip_bad_events`.
    """

    COVERAGE: ClassVar[Any]

    def __init__(
        self,
        path: str | Path | None = None,
        simulation: Mapping[str, Any] | None = None,
        examples: Callable[[Any], Examples] | None = None,
        sampler: MakeSampler | None = None,
        batch_size: int = 256,
        validation_fraction: float = 1 / 3,
        split_seed: int = 0,
        track_stems: Sequence[str] = files.TRACK_STEMS,
        skip_bad_events: bool = False,
        reader: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        if not 0 < validation_fraction < 1:
            raise InputError(
                f"data.validation_fraction must lie between 0 and 1, not {validation_fraction}."
            )
        check_count("data.batch_size", batch_size)
        self.path = None if path is None else str(path)
        self.simulation = Simulation(**simulation or {})
        self.make_examples = examples
        self.make_sampler = sampler or partial(EpochSampler, balanced=False)
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.split_seed = split_seed
        self.track_stems = [track_stems] if isinstance(track_stems, str) else list(track_stems)
        self.read_log = ReadLog(**{"skip_bad_events": skip_bad_events, **(reader or {})})

    @property
    def stems(self) -> Sequence[str]:
        raise NotImplementedError

    def read_labelled(self, file: Path) -> Any:
        raise NotImplementedError

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        idle = {} if command == "train" else dict.fromkeys(_OF_TRAINING, "outside training")
        if self.path is None:
            idle |= dict.fromkeys(("reader", "track_stems"), "without data.path")
        else:
            idle["simulation"] = "with data.path, whose events are read and not simulated"
        if command == "export":
            names = ("path", "simulation", "reader", "track_stems")
            idle |= dict.fromkeys(names, "in `export`, which reads no events")
        return idle

    @cached_property
    def files(self) -> list[Path]:
        if self.path is not None:
            return files.find_events(self.path, self.stems)
        recipe = {**self.simulation.recipe(), "recolab": version("recolab")}
        return files.find_events(cached_folder("acts", recipe, self.simulation.write), self.stems)

    def labelled_files(self) -> list[Path]:
        """`files`, once all that their labels need is known to be there."""
        return self.files

    def events(self, event_files: Sequence[Path]) -> Iterator[tuple[Path, Any]]:
        return files.read_each(event_files, self.read_labelled, self.read_log)

    @cached_property
    def split(self) -> dict[str, list[Path]]:
        events = self.labelled_files()
        if self.read_log.skip_bad_events:  # else one part could be left with bad files alone
            events = [file for file, _ in self.events(events)]
        if len(events) < 2:
            raise InputError(
                f"Training needs two events or more, to validate on; {events[0]} is the only one."
            )
        count = np.clip(round(len(events) * self.validation_fraction), 1, len(events) - 1)
        order = np.random.default_rng(self.split_seed).permutation(len(events))
        parts = {"training": order[count:], "validation": order[:count]}
        return {name: [events[i] for i in sorted(part)] for name, part in parts.items()}

    def model_arguments(self) -> dict[str, Any]:
        return self._description

    def setup(self, stage: str) -> None:
        training, validation = self.split.values()
        log.info("Reading %d training and %d validation events", len(training), len(validation))
        self.training = self._examples(self._read(training), "training")
        self.calibration = list(self._read(validation[:CALIBRATION_EVENTS]))
        others = self._read(validation[CALIBRATION_EVENTS:])
        self.validation = self._examples(chain(self.calibration, others), "validation")

    def train_dataloader(self) -> DataLoader:
        return self._loader(self.training, self.make_sampler(self.training.has_good))

    def val_dataloader(self) -> DataLoader:
        return self._loader(self.validation, None)

    @cached_property
    def _description(self) -> dict[str, Any]:
        seen = {name: list(map(files.fingerprint, part)) for name, part in self.split.items()}
        events = list(chain(*self.split.values()))
        # Each folder may hold another chain.
        spread = events[:: 1 + len(events) // COVERAGE_EVENTS]
        chosen = {*spread, *{file.parent: file for file in events}.values()}
        coverage = self.COVERAGE.of(self._read(sorted(chosen)))
        return {"seen_events": seen, "trained_on": coverage and asdict(coverage)}

    def _read(self, event_files: Sequence[Path]) -> Iterator[Any]:
        return (event for _, event in self.events(event_files))

    def _examples(self, events: Iterable[Any], name: str) -> ExampleFile:
        make: Any = self.make_examples or self.trainer.lightning_module.examples  # type: ignore[attr-defined]
        examples = ExampleFile(map(make, events), self.batch_size)
        if not examples.has_good.any():
            raise InputError(
                f"No {name} event of {self.path or 'the simulation'} has a good track."
            )
        return examples

    def _loader(self, examples: ExampleFile, sampler: Sampler[int] | None) -> DataLoader:
        return batches(len(examples), examples.units_per_batch, examples.batch, sampler)


class TrackData(EventData):
    COVERAGE = TrackCoverage

    @property
    def stems(self) -> Sequence[str]:
        return self.track_stems

    def read_labelled(self, file: Path) -> LabelledTracks:
        return read_labelled_tracks(file)


class SeedData(EventData):
    COVERAGE = SeedCoverage

    @property
    def stems(self) -> Sequence[str]:
        return files.SEED_STEMS

    def read_labelled(self, file: Path) -> LabelledSeeds:
        return read_labelled_seeds(file, self.track_stems)

    def labelled_files(self) -> list[Path]:
        for file in self.files:
            with self.read_log.bad_file(file):
                find_tracks(file, self.track_stems)
        if self.path is not None and Path(self.path).expanduser().is_dir():
            for file in files.find_events(self.path, self.track_stems):
                with self.read_log.bad_file(file):
                    if files.partner(file, files.SEED_STEMS) is None:
                        raise InputError(
                            f"{file} has no {files.event_name(file)}-seed.csv beside it. Restore "
                            "that file, or choose the seed files with a glob."
                        )
        return self.files
