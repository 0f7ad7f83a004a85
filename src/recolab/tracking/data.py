"""DataModules over ACTS's CSV files, split by event."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Sampler

from recolab.errors import InputError
from recolab.progress import progress
from recolab.runs.training.sampling import batches
from recolab.sources.cache import cached_folder
from recolab.tracking import files
from recolab.tracking.examples import Examples
from recolab.tracking.seeds.candidates import (
    LabelledSeeds,
    find_tracks,
    read_labelled_seeds,
    read_seeds,
)
from recolab.tracking.simulation import Simulation
from recolab.tracking.tracks.candidates import (
    LabelledTracks,
    Tracks,
    read_labelled_tracks,
    read_tracks,
)

log = logging.getLogger(__name__)

# Enough to fix a cut to 0.03 points at 200 pile-up. More would only slow each epoch down.
CALIBRATION_EVENTS = 50


class EventData(LightningDataModule):
    """The events at `path` or, without one, simulated ones. A batch is `batch_size` particles.

    `examples` turns a labelled event into what the experiment's loss needs. Only those rows stay
    in memory; evaluation and prediction read one event at a time.
    """

    output_stem: str

    def __init__(
        self,
        path: str | None,
        simulation: Mapping[str, Any],
        examples: Callable[[Any], Examples],
        sampler: Callable[[np.ndarray], Sampler[int]],
        batch_size: int,
        validation_fraction: float,
        split_seed: int,
        track_stems: Sequence[str],
    ) -> None:
        super().__init__()
        if not 0 < validation_fraction < 1:
            raise InputError(
                f"data.validation_fraction must lie between 0 and 1, not {validation_fraction}."
            )
        self.path = path
        self.simulation = Simulation(**simulation)
        self.make_examples = examples
        self.make_sampler = sampler
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.split_seed = split_seed
        self.track_stems = list(track_stems)

    def find(self, path: str | Path) -> list[Path]:
        raise NotImplementedError

    def read(self, file: Path) -> tuple[Any, np.ndarray]:
        """An event's candidates, without truth, and the line that each stands on."""
        raise NotImplementedError

    def read_labelled(self, file: Path) -> Any:
        raise NotImplementedError

    @cached_property
    def files(self) -> list[Path]:
        if self.path is not None:
            return self.find(str(self.path))
        recipe = {**vars(self.simulation), "recolab": version("recolab")}
        return self.find(cached_folder("acts", recipe, self.simulation.write))

    def labelled_files(self) -> list[Path]:
        """`files`, once all that their labels need is known to be there."""
        return self.files

    def split(self) -> dict[str, list[Path]]:
        events = self.labelled_files()
        if len(events) < 2:
            raise InputError(
                f"Training needs two events or more, to validate on; {events[0]} is the only one."
            )
        count = np.clip(round(len(events) * self.validation_fraction), 1, len(events) - 1)
        order = np.random.default_rng(self.split_seed).permutation(len(events))
        parts = {"training": order[count:], "validation": order[:count]}
        return {name: [events[i] for i in sorted(part)] for name, part in parts.items()}

    def model_arguments(self) -> dict[str, Any]:
        parts = self.split().items()
        return {"seen_events": {name: list(map(files.fingerprint, part)) for name, part in parts}}

    def setup(self, stage: str) -> None:
        split = self.split()
        log.info("Reading %d training and %d validation events", *map(len, split.values()))
        self.training = self._examples(self.events(split["training"]), "training")
        self.calibration = list(self.events(split["validation"][:CALIBRATION_EVENTS]))
        others = self.events(split["validation"][CALIBRATION_EVENTS:])
        self.validation = self._examples(chain(self.calibration, others), "validation")

    def events(self, event_files: Sequence[Path]) -> Iterator[Any]:
        return map(self.read_labelled, progress(event_files, "Reading events"))

    def train_dataloader(self) -> DataLoader:
        return self._loader(self.training, self.make_sampler(self.training.has_good()))

    def val_dataloader(self) -> DataLoader:
        return self._loader(self.validation, None)

    def _examples(self, events: Iterable[Any], name: str) -> Examples:
        examples = Examples.join([self.make_examples(event) for event in events])
        if not (examples.labels == files.Label.GOOD).any():
            raise InputError(
                f"No {name} event of {self.path or 'the simulation'} has a good track."
            )
        return examples

    def _loader(self, examples: Examples, sampler: Sampler[int] | None) -> DataLoader:
        return batches(len(examples), self.batch_size, examples.batch, sampler)


class TrackData(EventData):
    output_stem = "tracks_ambiML"

    def find(self, path: str | Path) -> list[Path]:
        return files.find_events(path, self.track_stems)

    def read(self, file: Path) -> tuple[Tracks, np.ndarray]:
        return read_tracks(file)

    def read_labelled(self, file: Path) -> LabelledTracks:
        return read_labelled_tracks(file)


class SeedData(EventData):
    output_stem = "seed_filtered"

    def find(self, path: str | Path) -> list[Path]:
        return files.find_events(path, files.SEED_STEMS)

    def read(self, file: Path) -> tuple[np.ndarray, np.ndarray]:
        return read_seeds(file)

    def read_labelled(self, file: Path) -> LabelledSeeds:
        return read_labelled_seeds(file, self.track_stems)

    def labelled_files(self) -> list[Path]:
        for file in self.files:
            find_tracks(file, self.track_stems)
        if self.path is not None and Path(str(self.path)).expanduser().is_dir():
            for file in files.find_events(str(self.path), self.track_stems):
                if files.partner(file, files.SEED_STEMS) is None:
                    raise InputError(
                        f"{file} has no {files.event_name(file)}-seed.csv beside it. Restore that "
                        "file, or choose the seed files with a glob."
                    )
        return self.files
