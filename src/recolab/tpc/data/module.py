"""The DataModule: a user's files or the simulation, their labels, and the split."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Sampler

from recolab.errors import InputError
from recolab.progress import progress
from recolab.runs.training.sampling import batches
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.gates import GateSource, label_by_gates, load_gate
from recolab.tpc.data.labels import LabelFile, track_classes
from recolab.tpc.detector import Detector
from recolab.tpc.events import Events, Labelled
from recolab.tpc.range_energy import Calibration, range_and_energy
from recolab.tpc.readers import Reader, ReadLog
from recolab.tpc.simulation import Sample, Simulator

MAX_BATCH = 8192
MAX_HITS_IN_MEMORY = 500_000_000  # 8 GB; `predict` streams, and has no limit


class Batch(NamedTuple):
    points: torch.Tensor
    lengths: torch.Tensor
    targets: torch.Tensor
    plane: torch.Tensor  # (events, 2): logs of energy and range, standardised


class Split(NamedTuple):
    """Rows of the events."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


class TpcData(LightningDataModule):
    """conf/data/tpc_base.yaml explains the settings. Nothing is read until it is needed."""

    def __init__(
        self,
        *,
        detector: Mapping[str, Any],
        path: str | None,
        reader: Reader,
        labels: str | None,
        label_column: str | None,
        gates: Mapping[str, GateSource],
        calibration: Calibration,
        range_estimator: Literal["spread", "extent"],
        simulation: Simulator | None,
        simulation_labels: Literal["gates", "process", "tracks"],
        simulation_gates: Mapping[str, GateSource],
        sample_format: str,
        views: Augmentation,
        validation_share: float,
        test_share: float,
        batch_size: int,
        sampler: Callable[[np.ndarray], Sampler[int]],
        seed: int,
    ) -> None:
        super().__init__()
        if labels is not None and (gates or path is None):
            raise InputError("data.labels needs data.path, and cannot be joined with data.gates.")
        if not (isinstance(batch_size, int) and 1 <= batch_size <= MAX_BATCH):
            raise InputError(f"data.batch_size is from 1 to {MAX_BATCH}, not {batch_size}.")
        if simulation is not None and simulation.events < 1:
            raise InputError("data.simulation.events must be at least 1.")
        self.detector = Detector(**detector)
        self.path = None if path is None else str(path)
        self.reader = reader
        self.label_file = (
            None if labels is None else LabelFile.read(Path(labels).expanduser(), label_column)
        )
        if not gates and path is None and simulation_labels == "gates":
            gates = simulation_gates
        self.gates = {str(name): load_gate(source) for name, source in gates.items()}
        self.gate_files = [Path(s).expanduser() for s in gates.values() if isinstance(s, str)]
        self.calibration = calibration
        self.range_estimator = range_estimator
        self.simulation = simulation
        self.simulation_labels = simulation_labels
        self.sample_format = sample_format
        self.views = views
        self.validation_share = validation_share
        self.test_share = test_share
        self.batch_size = batch_size
        self.sampler = sampler
        self.seed = seed
        self.tpc_log = ReadLog()

    @property
    def is_simulated(self) -> bool:
        return self.path is None

    @property
    def has_labels(self) -> bool:
        return self.is_simulated or self.label_file is not None or bool(self.gates)

    @cached_property
    def files(self) -> list[Path]:
        assert self.path is not None
        label_files = [self.label_file.path] if self.label_file else []
        return self.reader.files(self.path, besides=[*label_files, *self.gate_files])

    def stream(self) -> Iterator[Events]:
        """The files' events in chunks, for runs that do not fit in memory."""
        self.tpc_log = ReadLog()
        return self.reader.chunks(self.files, self.detector, self.tpc_log)

    @cached_property
    def sample(self) -> Sample:
        if self.simulation is None:
            raise InputError(f"{self.detector.title} has no simulation. Give data.path=.")
        return self.simulation.cached()

    @cached_property
    def events(self) -> Events:
        if self.is_simulated:
            return self.sample.events
        chunks, hits = [], 0
        for chunk in progress(self.stream(), "Reading"):
            chunks.append(chunk)
            if (hits := hits + len(chunk.points)) > MAX_HITS_IN_MEMORY:
                raise InputError(
                    f"{self.path} has more than {MAX_HITS_IN_MEMORY:,} hits, the limit for "
                    "training and evaluation. Choose fewer runs; `predict` takes any number."
                )
        if not chunks:
            raise InputError(f"{self.path} has no events.")
        return Events.concatenate(chunks)

    @cached_property
    def plane(self) -> pd.DataFrame:
        """Each event's `energy` and `range`. A simulated event has its own run's calibration."""
        calibration = self.calibration
        if self.is_simulated:
            truth = self.sample.truth
            calibration = Calibration(**{key: truth[key].to_numpy() for key in asdict(calibration)})
        return range_and_energy(self.events, calibration, self.range_estimator)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each event's class, or "" if it has none."""
        if self.label_file is not None:
            return self.label_file.classes_for(self.events)
        if self.gates:
            return self._gated_labels()
        if not self.is_simulated:
            raise InputError(
                f"{self.path} needs labels here. Give a CSV of event and label with "
                "data.labels=FILE, or one gate for each class with +data.gates.NAME=FILE."
            )
        if self.simulation_labels == "tracks":
            return track_classes(self.sample.truth["tracks"].to_numpy())
        return self.sample.truth["process"].to_numpy(object)

    @cached_property
    def labelled(self) -> Labelled:
        return Labelled(self.events, self.labels)[self.labels != ""]

    @cached_property
    def split(self) -> Split:
        """Each class is shared out in the same proportions."""
        labels, classes = self.labels, self.labelled.classes
        if len(classes) < 2:
            raise InputError(f"Training needs two or more classes, and the labels give {classes}.")
        parts: list[list[np.ndarray]] = []
        rng = np.random.default_rng(self.seed)
        for name in classes:
            members = rng.permutation(np.flatnonzero(labels == name))
            shares = np.array([self.test_share, self.validation_share])
            ends = np.maximum(np.round(shares * len(members)), 1).astype(int).cumsum()
            if ends[-1] >= len(members):
                raise InputError(
                    f"The class '{name}' has {len(members)} events, too few to split for "
                    "training, validation and test. Label more, or leave the class out."
                )
            parts.append(np.split(members, ends)[::-1])
        return Split(*(np.sort(np.concatenate(part)) for part in zip(*parts, strict=True)))

    def model_arguments(self) -> dict[str, Any]:
        seen = self.events[np.concatenate([self.split.train, self.split.validation])]
        return {
            "classes": self.labelled.classes,
            "detector": asdict(self.detector),
            "seen": torch.tensor(seen[seen.lengths > 0].fingerprints()),
        }

    def train_dataloader(self) -> DataLoader[Any]:
        rows = self.split.train
        return self._labelled_batches(rows, self.sampler(self.labels[rows]))

    def val_dataloader(self) -> DataLoader[Any]:
        return self._labelled_batches(self.split.validation, None)

    def _labelled_batches(self, rows: np.ndarray, sampler: Sampler[int] | None) -> DataLoader[Any]:
        targets = np.searchsorted(self.labelled.classes, self.labels[rows])
        plane = self.plane.to_numpy().clip(0)
        logs = np.log(plane + 0.01 * plane.mean(axis=0) + 1e-9)
        known = logs[self.split.train]
        logs = ((logs[rows] - known.mean(axis=0)) / (known.std(axis=0) + 1e-9)).astype(np.float32)

        def collate(chosen: list[int]) -> Batch:
            events = self.events[rows[chosen]]
            arrays = events.points, events.lengths, targets[chosen], logs[chosen]
            return Batch(*map(torch.from_numpy, arrays))

        return batches(len(rows), self.batch_size, collate, sampler)

    def _gated_labels(self) -> np.ndarray:
        labels = label_by_gates(self.plane, self.gates)
        for name, gate in self.gates.items():
            if name not in labels:
                low, high = self.plane["energy"].quantile([0.01, 0.99])
                raise InputError(
                    f"No event lies in the gate '{name}' alone. It spans energies of "
                    f"{gate[:, 0].min():.4g} to {gate[:, 0].max():.4g}, and the events {low:.4g} "
                    f"to {high:.4g}. For a gate in MeV, set data.calibration.counts_per_mev and "
                    "data.calibration.pedestal."
                )
        return labels
