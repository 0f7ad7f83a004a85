"""Where a TPC's events and labels come from: a user's files, or the simulation."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeVar, get_args

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.progress import progress
from recolab.settings import argument_names, check_choice, check_count
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.calibration import Calibration
from recolab.tpc.data.detector import DetectorLike
from recolab.tpc.data.events import Events, Labelled
from recolab.tpc.data.range_energy import RangeEstimator, measured, range_and_energy
from recolab.tpc.data.stretches import calibrated
from recolab.tpc.defaults import DEFAULT, Default, detector_setting
from recolab.tpc.readers.gates import GateSource, check_gated, label_by_gates, load_gate
from recolab.tpc.readers.labels import Labels, LabelSource, track_classes
from recolab.tpc.readers.loading import READER_SETTINGS, collect, detector_for, reader_for
from recolab.tpc.readers.reader import EventSource, Reader, source_name
from recolab.tpc.simulation import Sample, Simulator

SimulationLabels = Literal["gates", "process", "tracks"]
SampleFormat = Literal["attpcroot", "spyral"]


class TpcSource:
    """The events of a TPC and their labels, read from files or simulated.

    No event is read until one is asked for. An argument that is left at "default" takes its value
    from the detector's file in `conf/data/`. For `calibration`, `simulation` and `views`, a dict
    changes only the parts that it names, as in `calibration={"counts_per_mev": 27500}`.

    Args:
        path: Anything that `recolab.tpc.read` takes. With None, the events are simulated.
        detector: "gadget2", "attpc", or the fields of a `Detector`. With None, it is the detector
            of `path` if that is an `Events`, and otherwise GADGET II.
        reader: How the files are read. With None, it is a `Reader` with the default settings.
        labels: The classes of the events of `path`, in any form that `align_labels` takes.
        label_column: The column of `labels` to use, where several could be the label.
        gates: For each class, a polygon of (energy, range in mm) or its file. An event is labelled
            by the gate that it lies in, and gets no label in none or in several. The energy is in
            MeV for a simulation or a given gain, and otherwise in ADC counts.
        calibration: The gain, pedestal and z scale of the user's runs. A gain that is not given is
            estimated along each run.
        range_estimator: How a track's range is measured: "spread", from the standard deviation of
            its hits along its axis, or "extent", the largest distance between two of its hits.
        simulation: What is simulated without `path`. A whole number simulates that many events.
        simulation_labels: How simulated events are labelled: by the "gates" of `simulation_gates`,
            by the true "process", or by the true number of "tracks". Any `gates` take precedence.
        simulation_gates: For each class, a polygon of (energy in MeV, range in mm).
        rough_runs: Describes a second simulation with more varied conditions, such as other gains,
            thresholds and noise, whose events `TpcData` adds to a classifier's training on
            simulated events. The key `share` is its size as a fraction of `simulation.events`, and
            the other keys override settings of `simulation`. None adds no events.
        sample_format: The file layout that `recolab simulate` writes, "attpcroot" or "spyral".
        views: The data augmentation for this detector, used in an encoder's training and by the
            experiment `tpc_finetune`. A view is a randomly changed copy of an event.

    Attributes:
        path: The name of the input as messages give it, or None for a simulation.
        given_labels: The user's `labels` before they are matched with events, or None.
        read_log: What reading has left out so far, and why.

    Raises:
        InputError: `labels` comes with `gates` or without `path`; a number or dict for `simulation`
            comes with `path`; or a setting is invalid.
    """

    def __init__(
        self,
        path: EventSource | None = None,
        *,
        detector: DetectorLike | None = None,
        reader: Reader | None = None,
        labels: LabelSource | None = None,
        label_column: str | None = None,
        gates: Mapping[str, GateSource] | None = None,
        calibration: Calibration | Mapping[str, float] | Default = DEFAULT,
        range_estimator: RangeEstimator | Default = DEFAULT,
        simulation: Simulator | Mapping[str, Any] | int | Default | None = DEFAULT,
        simulation_labels: SimulationLabels | Default = DEFAULT,
        simulation_gates: Mapping[str, GateSource] | Default | None = DEFAULT,
        rough_runs: Mapping[str, Any] | Default | None = DEFAULT,
        sample_format: SampleFormat | Default = DEFAULT,
        views: Augmentation | Mapping[str, Any] | Default = DEFAULT,
    ) -> None:
        if labels is not None and (gates or path is None):
            raise InputError("data.labels needs data.path, and cannot be joined with data.gates.")
        if isinstance(simulation, Integral):
            simulation = {"events": int(simulation)}
        if path is not None and isinstance(simulation, Mapping):
            raise InputError("simulation= has no effect with events of your own. Leave it out.")
        self.detector = detector_for(path, detector)

        def setting(name: str, given: object) -> Any:
            return detector_setting(self.detector, name, given)

        self.calibration: Calibration = setting("calibration", calibration)
        self.range_estimator: RangeEstimator = setting("range_estimator", range_estimator)
        self.simulation: Simulator | None = setting("simulation", simulation)
        self.simulation_labels: SimulationLabels = setting("simulation_labels", simulation_labels)
        self.rough_runs: Mapping[str, Any] | None = setting("rough_runs", rough_runs)
        self.sample_format: SampleFormat = setting("sample_format", sample_format)
        self.views: Augmentation = setting("views", views)
        check_choice("data.range_estimator", self.range_estimator, get_args(RangeEstimator))
        check_choice("data.simulation_labels", self.simulation_labels, get_args(SimulationLabels))
        check_choice("data.sample_format", self.sample_format, get_args(SampleFormat))
        if self.simulation is not None:
            check_count("data.simulation.events", self.simulation.events)

        if not gates and path is None and self.simulation_labels == "gates":
            gates = setting("simulation_gates", simulation_gates)
        self.gates = {str(name): load_gate(gate) for name, gate in (gates or {}).items()}
        self.label_column = label_column
        self.given_labels = None if labels is None else Labels.of(labels, label_column)

        self._input = path
        self._label_files = _label_files(labels, gates)
        self.path = None if path is None else source_name(path)
        self.reader = Reader() if reader is None else reader
        self.read_log = self.reader.new_log(path)
        for file in self._label_files:
            if file.suffix.lower() not in (".npy", ".parquet", ".json"):
                self.read_log.check_line_end(file)

    @classmethod
    def of(cls, given: "TpcSource | EventSource | None", settings: Mapping[str, Any]) -> Self:
        """Return `given` if it is a source already, or else build a source with it as `path`.

        Args:
            given: An existing source, or the `path` of a new one.
            settings: The other arguments of a new source. They may include the reader's settings as
                `recolab.tpc.read` takes them, such as `skip_bad_events`.

        Raises:
            InputError: A setting is unknown; or `given` is a source, and is of the wrong class or
                comes with settings.
        """
        own_names = [name for name in argument_names(cls) if name != "path"]
        for name in settings:
            check_choice(
                "A setting of the data", name, dict.fromkeys([*own_names, *READER_SETTINGS])
            )
        if isinstance(given, TpcSource):
            if not isinstance(given, cls):
                raise InputError(f"Give a {cls.__name__} here, not a {type(given).__name__}.")
            if settings:
                raise InputError(f"Give {', '.join(settings)} to the {cls.__name__} itself.")
            return given
        of_reader = {name: value for name, value in settings.items() if name in READER_SETTINGS}
        others = {name: value for name, value in settings.items() if name not in of_reader}
        label_files = _label_files(settings.get("labels"), settings.get("gates"))
        return cls(given, reader=reader_for(given, of_reader, label_files), **others)

    @property
    def is_simulated(self) -> bool:
        """Whether the events come from the simulation, because no `path` was given."""
        return self._input is None

    @property
    def has_labels(self) -> bool:
        """Whether `labels` is available: from the simulation, from given labels or from gates."""
        return self.is_simulated or self.given_labels is not None or bool(self.gates)

    @cached_property
    def events(self) -> Events:
        """All events, in memory. They are read or simulated at the first use.

        The hits stay as they were read. For files, each event's calibration is attached in
        `Events.stretches`, and is not applied.
        """
        if self.path is None:
            return replace(self.sample.events, detector=self.detector)
        return collect(self.stream(), self.path)

    @cached_property
    def labels(self) -> np.ndarray:
        """The class of each of `events`, or "" for an event that has none.

        Numbers of tracks are grouped into the classes of `track_classes`, such as "0-2 tracks".

        Raises:
            InputError: The events come from files, and neither labels nor gates were given; the
                labels do not match the events; or a gate holds no event.
        """
        if self.given_labels is not None:
            return self.given_labels.classes_for(self.events)
        if self.gates:
            return self._labels_by_gates(self.plane, need_all=True)
        if not self.is_simulated:
            raise InputError(
                f"{self.path} needs labels here. Give a CSV of event and label with "
                "data.labels=FILE, or one gate for each class with +data.gates.NAME=FILE."
            )
        return self.true_labels(self.sample)

    @cached_property
    def labelled(self) -> Labelled:
        """The events that have a class, with their classes."""
        return Labelled(self.events, self.labels)[self.labels != ""]

    @cached_property
    def plane(self) -> pd.DataFrame:
        """Each event's place in the range-energy plane: the columns `energy` and `range` (mm).

        Energy is in MeV for a simulation or a given calibration, and otherwise in ADC counts. An
        estimated calibration is not used, since it would move the events under the gates.
        """
        if self.is_simulated:
            return range_and_energy(self.events, self.sample.calibration, self.range_estimator)
        return measured(self.events, self.range_estimator, estimated=False)[["energy", "range"]]

    @cached_property
    def sample(self) -> Sample:
        """The simulated events with their truth, loaded from the disk cache or simulated into it.

        Raises:
            InputError: The detector has no simulation.
        """
        return self._simulator().cached()

    def fill_cache(self) -> None:
        """Simulate into the disk cache, and keep nothing in memory. With a `path`, do nothing."""
        if self.is_simulated:
            self._simulator().cached()

    def stream(self) -> Iterator[Events]:
        """Return the events in chunks, for runs that do not fit in memory.

        Each call reads the files again. A simulation is one chunk. As in `events`, the calibration
        is attached and not applied.
        """
        if self.is_simulated:
            return iter([self.events])
        return calibrated(self._read(), self.calibration)

    def streamed_labels(self) -> np.ndarray:
        """Return a label for each event of `stream`, by reading through the files once.

        The source must have given labels or gates. An event with no label gets "". Unlike in
        `labels`, numbers of tracks are not grouped into classes, and a gate that holds no event
        gives only a warning.

        Raises:
            InputError: The labels do not match the events; all gates are empty; or an empty gate is
                on another energy scale than the events.
        """
        if self.given_labels is not None:
            chunks = progress(self._read(), "Checking the labels")
            identity = pd.concat([chunk.identity() for chunk in chunks], ignore_index=True)
            return self.given_labels.labels_for(identity.fillna(""), self.read_log)
        chunks = progress(self.stream(), "Checking the gates")
        planes = [measured(chunk, self.range_estimator, estimated=False) for chunk in chunks]
        return self._labels_by_gates(pd.concat(planes), need_all=False)

    def true_labels(self, sample: Sample) -> np.ndarray:
        """Return the class that the truth gives each simulated event.

        If `simulation_labels` is "tracks", that is "0-2 tracks", "3 tracks" or "4-5 tracks".
        Otherwise it is the name of the process that the event was simulated from.
        """
        if self.simulation_labels == "tracks":
            return track_classes(sample.truth["tracks"].to_numpy())
        return sample.truth["process"].to_numpy(object)

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        """Name the settings that would have no effect in a command, so that it can refuse them.

        Args:
            command: The name of the `recolab` command, such as "train".
            data: Not used here; `HasIdleSettings` passes it to every part.

        Returns:
            A dict from each such setting's name below `data.` to the reason, worded to follow "has
            no effect", such as "outside `train`".
        """
        idle: dict[str, str] = {}

        def refuse(names: str, reason: str) -> None:  # a later reason replaces an earlier one
            idle.update(dict.fromkeys(names.split(), reason))

        applies_gates = bool(self.gates) and command != "export"
        if command != "train":
            refuse("views rough_runs", "outside `train`")
        if command != "simulate":
            refuse("sample_format", "outside `simulate`")
        if command not in ("train", "predict") and not applies_gates:
            refuse("range_estimator", "here: nothing measures a range")
        if self.given_labels is None:
            refuse("label_column", "without data.labels")
        if self.simulation_labels != "gates":
            refuse("simulation_gates", "unless data.simulation_labels=gates")
        if command == "export":
            refuse("labels label_column gates", "in `export`")
            refuse("simulation_labels simulation_gates simulation.events", "in `export`")
        if self._input is None:
            refuse("reader", "without data.path: events are simulated")
            if command != "export":
                refuse("calibration", "without data.path")
        else:
            refuse("simulation simulation_labels simulation_gates rough_runs", "with data.path")
            for name, reason in self.reader.idle_settings(self._input, self._label_files).items():
                refuse(f"reader.{name}", reason)
        return idle

    def _simulator(self) -> Simulator:
        if self.simulation is None:
            raise InputError(f"{self.detector.title} has no simulation. Give data.path=.")
        return self.simulation

    def _read(self) -> Iterator[Events]:
        """Read the user's events in chunks, with no calibration."""
        assert self._input is not None
        return self.reader.stream(self._input, self.detector, self.read_log, self._label_files)

    def _labels_by_gates(self, plane: pd.DataFrame, need_all: bool) -> np.ndarray:
        labels = label_by_gates(plane, self.gates)
        check_gated(labels, plane["energy"], self.gates, need_all)
        return labels


Source = TypeVar("Source", bound=TpcSource, covariant=True)


class HasSource(Protocol[Source]):
    """A DataModule, as seen by code that must not import Lightning."""

    @property
    def source(self) -> Source:
        """Where the DataModule's events come from."""


def source_of(data: Source | HasSource[Source]) -> Source:
    """Return a DataModule's source, or `data` itself if that is a source already."""
    return data if isinstance(data, TpcSource) else data.source


def _label_files(labels: LabelSource | None, gates: Mapping[str, GateSource] | None) -> list[Path]:
    """List the files of labels and gates, which a reader must not take for events."""
    given = [labels, *(gates or {}).values()]
    return [Path(each).expanduser() for each in given if isinstance(each, str | os.PathLike)]
