"""A user's files or the simulation, their labels, and the split."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader

from recolab.errors import InputError
from recolab.progress import progress
from recolab.runs.training.sampling import EpochSampler, MakeSampler
from recolab.settings import check_choice, check_count, check_number
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.calibration import Calibration, Charges
from recolab.tpc.data.detector import DetectorLike
from recolab.tpc.data.events import UNKNOWN, Events, Labelled
from recolab.tpc.data.range_energy import RangeEstimator, measured, range_and_energy
from recolab.tpc.data.stretches import calibrated
from recolab.tpc.defaults import with_defaults
from recolab.tpc.readers.gates import GateSource, check_gated, label_by_gates, load_gate
from recolab.tpc.readers.labels import Labels, LabelSource, track_classes
from recolab.tpc.readers.loading import (
    READER_SETTINGS,
    collect,
    detector_for,
    reader_for,
)
from recolab.tpc.readers.reader import EventSource, source_name
from recolab.tpc.simulation import Sample, Simulator
from recolab.tpc.training.examples import Examples, Split, charges_of

MAX_BATCH = 8192
ROUGH_HELD_OUT = 0.1


class TpcData:
    """The events of `path`, which is anything that `read` takes, or else a simulation.

    `labels` is anything that `align_labels` takes. The other settings are those of `read` and of
    conf/data/tpc_base.yaml, with the defaults of the detector's own file. A dict changes some parts
    of one, as `calibration={"counts_per_mev": 27500}`, and `simulation=2000` simulates that many
    events. No event is read until it is needed.
    """

    label_column: str | None
    calibration: Calibration
    range_estimator: RangeEstimator
    simulation: Simulator | None
    simulation_labels: Literal["gates", "process", "tracks"]
    simulation_gates: Mapping[str, GateSource]
    rough_runs: Mapping[str, Any] | None
    sample_format: str
    views: Augmentation
    validation_share: float
    test_share: float
    batch_size: int

    def __init__(
        self,
        path: EventSource | None = None,
        *,
        detector: DetectorLike | None = None,
        labels: LabelSource | None = None,
        gates: Mapping[str, GateSource] | None = None,
        sampler: MakeSampler | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        super().__init__()
        if labels is not None and (gates or path is None):
            raise InputError("data.labels needs data.path, and cannot be joined with data.gates.")
        if path is not None and isinstance(settings.get("simulation"), int | Mapping):
            raise InputError("simulation= has no effect with events of your own. Leave it out.")
        for name in settings:
            check_choice(
                "A setting of the data", name, [*TpcData.__annotations__, *READER_SETTINGS]
            )
        for_reader = {name: settings.pop(name) for name in READER_SETTINGS if name in settings}
        self.detector = detector_for(path, detector)
        vars(self).update(with_defaults(self.detector.name, settings))
        self._check_settings()
        self.source, self.path = path, None if path is None else source_name(path)
        self.seed, self.sampler = seed, sampler or partial(EpochSampler, seed=seed)

        if not gates and path is None and self.simulation_labels == "gates":
            gates = self.simulation_gates
        self.gates = {str(name): load_gate(source) for name, source in (gates or {}).items()}
        self.given_labels = None if labels is None else Labels.of(labels, self.label_column)
        named = [labels, *(gates or {}).values()]
        self._besides = [Path(n).expanduser() for n in named if isinstance(n, str | os.PathLike)]
        self.reader = reader_for(path, for_reader, self._besides)
        self.read_log = self.reader.new_log(path)
        for file in self._besides:
            if file.suffix.lower() not in (".npy", ".parquet", ".json"):
                self.read_log.check_line_end(file)

    def _check_settings(self) -> None:
        check_count("data.batch_size", self.batch_size)
        check_number("data.batch_size", self.batch_size, 1, MAX_BATCH)
        check_number("data.validation_share", self.validation_share, 0, 1)
        check_number("data.test_share", self.test_share, 0, 1)
        check_choice("data.range_estimator", self.range_estimator, get_args(RangeEstimator))
        check_choice(
            "data.simulation_labels", self.simulation_labels, ("gates", "process", "tracks")
        )
        check_choice("data.sample_format", self.sample_format, ("attpcroot", "spyral"))
        if self.simulation is not None:
            check_count("data.simulation.events", self.simulation.events)

    def idle_settings(self, command: str, data: Any) -> dict[str, str]:
        is_simulated, trains = self.is_simulated, command == "train"
        by_gates = self.simulation_labels == "gates"
        table = [  # settings, whether they are idle, and why; the last reason that holds is given
            ("views", True, "here: only tpc_encoder and tpc_finetune train with it"),
            (
                "batch_size validation_share test_share sampler seed views rough_runs",
                not trains,
                "outside `train`",
            ),
            ("sample_format", command != "simulate", "outside `simulate`"),
            ("range_estimator", not self.uses_plane(command), "here: nothing measures a range"),
            ("label_column", self.given_labels is None, "without data.labels"),
            ("simulation_gates", not by_gates, "unless data.simulation_labels=gates"),
            (
                "labels label_column gates simulation_labels simulation_gates simulation.events",
                command == "export",
                "in `export`",
            ),
            ("reader", is_simulated, "without data.path: events are simulated"),
            ("calibration", is_simulated and command != "export", "without data.path"),
            (
                "simulation simulation_labels simulation_gates rough_runs",
                not is_simulated,
                "with data.path",
            ),
        ]
        idle = {name: why for names, holds, why in table if holds for name in names.split()}
        if self.source is not None:
            of_reader = self.reader.idle_settings(self.source, self._besides)
            idle |= {f"reader.{name}": why for name, why in of_reader.items()}
        return idle

    def uses_plane(self, command: str) -> bool:
        """Whether the command measures range and energy. A classifier learns them too."""
        return command in ("train", "predict") or (bool(self.gates) and command != "export")

    @property
    def is_simulated(self) -> bool:
        return self.source is None

    @property
    def has_labels(self) -> bool:
        return self.is_simulated or self.given_labels is not None or bool(self.gates)

    def stream(self) -> Iterator[Events]:
        """The events in chunks, for runs that do not fit in memory."""
        if self.source is None:
            return iter([self.events])
        return calibrated(self._read(), self.calibration)

    def _read(self) -> Iterator[Events]:
        assert self.source is not None
        return self.reader.stream(self.source, self.detector, self.read_log, self._besides)

    def streamed_labels(self) -> np.ndarray:
        """For the events of `stream`, which it reads through once. Track counts stay as given."""
        if self.given_labels is not None:
            chunks = progress(self._read(), "Checking the labels")
            identity = pd.concat([chunk.identity() for chunk in chunks], ignore_index=True)
            return self.given_labels.labels_for(identity.fillna(""), self.read_log)
        chunks = progress(self.stream(), "Checking the gates")
        planes = [measured(chunk, self.range_estimator, estimated=False) for chunk in chunks]
        return self._gated(pd.concat(planes), need_all=False)

    @cached_property
    def sample(self) -> Sample:
        if self.simulation is None:
            raise InputError(f"{self.detector.title} has no simulation. Give data.path=.")
        return self.simulation.cached()

    @cached_property
    def events(self) -> Events:
        if self.path is None:
            return replace(self.sample.events, detector=self.detector)
        return collect(self.stream(), self.path)

    @cached_property
    def plane(self) -> pd.DataFrame:
        """Each event's `energy` and `range`. No estimate counts, since gates must not move."""
        if self.is_simulated:
            return range_and_energy(self.events, self.sample.calibration, self.range_estimator)
        return measured(self.events, self.range_estimator, estimated=False)[["energy", "range"]]

    @cached_property
    def labels(self) -> np.ndarray:
        """Each event's class, or "" if it has none."""
        if self.given_labels is not None:
            return self.given_labels.classes_for(self.events)
        if self.gates:
            return self._gated(self.plane, need_all=True)
        if not self.is_simulated:
            raise InputError(
                f"{self.path} needs labels here. Give a CSV of event and label with "
                "data.labels=FILE, or one gate for each class with +data.gates.NAME=FILE."
            )
        return self._true_labels(self.sample)

    @cached_property
    def labelled(self) -> Labelled:
        return Labelled(self.events, self.labels)[self.labels != ""]

    @cached_property
    def split(self) -> Split:
        return Split.by_class(self.labels, self.validation_share, self.test_share, self.seed)

    def model_arguments(self) -> dict[str, Any]:
        return self.arguments_for(self.labelled.classes, np.concatenate(self.split[:2]))

    def arguments_for(self, classes: list[str], rows: np.ndarray) -> dict[str, Any]:
        """Of a network that learns these classes from these rows."""
        if UNKNOWN in classes:
            raise InputError(
                f"'{UNKNOWN}' is what a classifier says when it names no class. Leave those labels "
                "empty, or give the class another name."
            )
        seen = self.events[rows[self.events.lengths[rows] > 0]]
        return {
            "classes": classes,
            "detector": asdict(self.detector),
            "seen": torch.tensor(seen.fingerprints()),
            "charges": self.charges,
        }

    @cached_property
    def charges(self) -> Charges | None:
        """The units that a network is trained in. A simulation's are those of its middle event."""
        if not self.is_simulated:
            return charges_of(self.events)
        gain, pedestal = self.sample.truth[["counts_per_mev", "pedestal"]].median().round()
        middle = Calibration(gain, pedestal, 1.0)
        return Charges(middle, middle, float(self.events.points[:, 3].max(initial=1)))

    def examples(self, held_out: bool) -> Examples:
        """What a classifier trains on, or calibrates its probabilities on; rough runs included."""
        own = self._examples[self.split.validation if held_out else self.split.train]
        if self._rough is None:
            return own
        first = round(ROUGH_HELD_OUT * len(self._rough))
        return own + self._rough[slice(first) if held_out else slice(first, None)]

    def train_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.examples(held_out=False), self.sampler)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._loader(self._examples[self.split.validation], None)

    @property
    def _examples(self) -> Examples:
        return Examples(Labelled(self.events, self.labels), self.plane.to_numpy().clip(0))

    @cached_property
    def _rough(self) -> Examples | None:
        if not (self.is_simulated and self.rough_runs and self.simulation):
            return None
        changes = dict(self.rough_runs)
        if not (count := round(changes.pop("share") * self.simulation.events)):
            return None
        own = {"events": count, "seed": self.simulation.seed + 1_000_000}
        sample = self.simulation.varied(own | changes).cached()
        sample = replace(sample, events=replace(sample.events, detector=self.detector))
        plane = range_and_energy(sample.events, sample.calibration, self.range_estimator).clip(0)
        truth = self._true_labels(sample)
        return Examples.of_rough_runs(sample, truth, plane, self.labelled.classes, self.gates)

    def _true_labels(self, sample: Sample) -> np.ndarray:
        if self.simulation_labels == "tracks":
            return track_classes(sample.truth["tracks"].to_numpy())
        return sample.truth["process"].to_numpy(object)

    def _loader(self, examples: Examples, sampler: MakeSampler | None) -> DataLoader[Any]:
        floor = 0.01 * self._examples.plane.mean(axis=0) + 1e-9
        known = np.log(self._examples.plane[self.split.train] + floor)
        logs = (np.log(examples.plane + floor) - known.mean(axis=0)) / (known.std(axis=0) + 1e-9)
        examples = replace(examples, plane=logs.astype(np.float32))
        converted = examples.in_units(self.charges, self.detector.typical_charge)
        return converted.loader(self.labelled.classes, self.batch_size, sampler)

    def _gated(self, plane: pd.DataFrame, need_all: bool) -> np.ndarray:
        labels = label_by_gates(plane, self.gates)
        check_gated(labels, plane["energy"], self.gates, need_all)
        return labels
