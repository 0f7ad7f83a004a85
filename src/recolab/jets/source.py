"""What the `data` config builds: the user's files, or simulated processes."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.jets.data.events import Events
from recolab.jets.models.clustering import count_workers, size_faults
from recolab.jets.pileup import AREA, MITIGATIONS, mitigate, overlay
from recolab.jets.readers.reading import READER_SETTINGS, Reader, Source, name_of
from recolab.jets.readers.validation import Intake
from recolab.jets.sample import Cuts, Sample
from recolab.jets.simulation.processes import (
    BLOCK,
    Block,
    Process,
    find_process,
    plan_blocks,
    process_settings,
    simulate,
)
from recolab.settings import check_choice, check_count, check_number
from recolab.sources.reading import ReadLog

log = logging.getLogger(__name__)

FILES = "files"  # the name of the sample that `path` gives
MINIMUM_BIAS = "minimum_bias"
MOST_POOL_BLOCKS = 5  # of the collisions that pile-up is drawn from
FILE_CUTS = Process((), min_jet_pt=15.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class JetData:
    """conf/data/jets.yaml explains each setting. Nothing is read until it is asked for."""

    path: Source | None = None
    reader: Reader = field(default_factory=Reader)
    max_events: int | None = None
    processes: Sequence[str] = ("light_higgs", "heavy_higgs", "top", "qcd")
    masses: Mapping[str, Sequence[float] | None] = field(default_factory=dict)
    events: int = 1000
    seed: int = 0
    pythia: Sequence[str] = ()
    pileup: float = 0.0
    mitigation: Sequence[str] = ()
    min_particle_pt: float = 0.5
    max_eta: float = 2.5
    min_jet_pt: float | None = None
    min_leading_jet_pt: float | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        for name in ("processes", "pythia", "mitigation"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        if not self.processes:
            raise InputError("data.processes is empty. Name at least one process.")
        for process in self.processes:
            find_process(process)
        if not isinstance(self.masses, Mapping):
            raise InputError("Give masses by process, as in data.masses.light_higgs=[200,60].")
        for process, masses in self.masses.items():
            process_settings(process, masses)
        for method in self.mitigation:
            check_choice("data.mitigation", method, MITIGATIONS)
        check_count("data.events", self.events)
        check_count("data.seed", self.seed, least=0)
        check_number("data.pileup", self.pileup, 0, 1000)
        if self.max_events is not None:
            check_count("data.max_events", self.max_events)
        count_workers(self.workers)

    @classmethod
    def of(cls, source: Source | None, command: str, settings: dict[str, Any]) -> "JetData":
        """For Python, where a setting that would not act is refused as it is in `command`."""
        known = [each.name for each in fields(cls) if each.name not in ("path", "reader")]
        for name in settings:
            check_choice("A setting", name, [*known, *READER_SETTINGS])
        given = {name: value for name, value in settings.items() if name in known}
        was_skipping = isinstance(source, Events) and source.read_log.skip_bad_events
        reading = {name: value for name, value in settings.items() if name not in known}
        reader = replace(Reader(was_skipping), **reading)
        data = cls(path=source, reader=reader, **given)
        for key, why in data.idle_settings(command, data).items():
            name, _, entry = key.removeprefix("reader.").partition(".")
            if name in settings and (not entry or entry in settings[name]):
                raise InputError(f"{name} has no effect {why}. Leave it out.")
        return data

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        if self.path is None:
            idle = {f"reader.{name}": "on simulated events" for name in READER_SETTINGS}
            absent = self.masses.keys() - {*self.processes}
            idle |= {f"masses.{name}": "without that process" for name in absent}
        else:
            simulation = ("processes", "masses", "events", "seed", "pythia", "pileup")
            idle = dict.fromkeys(
                simulation, "on your own events: it is a setting of the simulation"
            )
        if command == "simulate":
            unused = ("mitigation", "workers", *(cut.name for cut in fields(Cuts)))
            idle |= dict.fromkeys(unused, "in `simulate`, which writes whole events one by one")
        if command == "predict":
            idle["min_leading_jet_pt"] = "in `predict`, which keeps every event"
        return idle

    @cached_property
    def read_log(self) -> ReadLog:
        return ReadLog(self.reader.skip_bad_events)

    @property
    def whole(self) -> bool:
        return self.path is None or self.raw[FILES].whole

    def may_hold(self, truth: str) -> bool:
        """Whether a sample has `partons` or `bosons`, as far as is known without simulating."""
        if self.path is not None:
            return truth in self.samples[0].truth
        return bool(self.pythia) or any(truth in find_process(p).truth for p in self.processes)

    @property
    def origin(self) -> str:
        """A sentence for the report."""
        if self.path is not None:
            return f"The events are those of {name_of(self.path)}."
        return "The events are simulated with Pythia 8, at particle level."

    @cached_property
    def samples(self) -> list[Sample]:
        return [sample for _, sample in self._usable.values()]

    @property
    def raw(self) -> dict[str, Events]:
        """Each sample's events, before any mitigation or cut."""
        return {name: events for name, (events, _) in self._usable.items()}

    @cached_property
    def minimum_bias(self) -> Sample:
        """As many simulated minimum-bias events as each process has, treated in the same way."""
        return self._within_limit(MINIMUM_BIAS, self._simulated(MINIMUM_BIAS))[1]

    def hard_collisions(self, name: str) -> Events:
        """A sample's events before any cut, and without their pile-up where that is known."""
        events = self.raw[name]
        if events.without_pileup is None:
            return events
        return replace(events, particles=events.without_pileup, without_pileup=None)

    def stream(self, algorithm: object = None) -> Iterator[Sample]:
        """The user's events that `algorithm` can take, without their truth, a chunk at a time."""
        assert self.path is not None
        parts = self.reader.stream(self.path, self.read_log, self.max_events, self.workers, False)
        samples = filter(len, (self._within_limit(FILES, each, algorithm)[1] for each in parts))
        if (first := next(samples, None)) is None:
            raise self.read_log.nothing_usable(name_of(self.path))
        yield first
        yield from samples

    def prepare(self, name: str, events: Events, mitigation: Sequence[str]) -> Sample:
        for method in mitigation:
            events = mitigate(events, method, self.max_eta)
        workers = count_workers(self.workers)
        return Sample(name, events, self.cuts(name), workers, by_area=AREA in mitigation)

    def blocks(self, process: str) -> list[Block]:
        count = min(self.events, self.max_events or self.events)
        return plan_blocks(process, count, self.seed, self.pythia, self.masses.get(process))

    def cuts(self, name: str) -> Cuts:
        usual = FILE_CUTS if name == FILES else find_process(name)
        cuts = Cuts(self.min_particle_pt, self.max_eta, usual.min_jet_pt, usual.min_leading_jet_pt)
        chosen = {"min_jet_pt": self.min_jet_pt, "min_leading_jet_pt": self.min_leading_jet_pt}
        return replace(cuts, **{cut: value for cut, value in chosen.items() if value is not None})

    def add_pileup(self, name: str, events: Events, collisions: float) -> Events:
        """Simulated `events` under a mean number of further collisions."""
        # A large sample would show the few hard jets of a small pool over and over.
        size = BLOCK * min(-(-self.events // 1000), MOST_POOL_BLOCKS)
        pool, _ = simulate(plan_blocks(MINIMUM_BIAS, size, self.seed), count_workers(self.workers))
        # Most of a collision's particles fail the cuts, and would only fill the memory.
        pool = self.cuts(name).accepted(pool)
        return overlay(events, pool, collisions, np.random.default_rng(self.seed))

    @cached_property
    def _usable(self) -> dict[str, tuple[Events, Sample]]:
        if self.path is None:
            return {
                name: self._within_limit(name, self._simulated(name)) for name in self.processes
            }
        events = self.reader.read(self.path, self.read_log, self.max_events, self.workers)
        events, sample = self._within_limit(FILES, events)
        if not len(events):
            raise self.read_log.nothing_usable(name_of(self.path))
        return {FILES: (events, sample)}

    def _within_limit(
        self, name: str, events: Events, algorithm: object = None
    ) -> tuple[Events, Sample]:
        sample = self.prepare(name, events, self.mitigation)
        if not (faults := size_faults(sample.counts, algorithm)):
            return events, sample
        if self.path is None:
            raise InputError(f"{events.name_event(min(faults))} {faults[min(faults)]}.")
        events = events.without(faults)
        return events, self.prepare(name, events, self.mitigation)

    def _simulated(self, process: str) -> Events:
        log.info("Simulating %s, or taking it from the cache", process)
        particles, partons = simulate(self.blocks(process), count_workers(self.workers))
        labels = pd.DataFrame({"file": process, "event": np.arange(len(particles))})
        events = Intake().events(labels, particles, partons, unit="GeV").with_vectors()
        return self.add_pileup(process, events, self.pileup) if self.pileup else events
