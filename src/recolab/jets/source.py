"""Where the events come from: the user's files or Pythia. Nothing here needs Lightning."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.jets.data.arrays import flatten_momenta, split_events
from recolab.jets.data.cuts import Cuts
from recolab.jets.data.events import Events
from recolab.jets.data.kinematics import pseudorapidity
from recolab.jets.data.pileup import AREA, MITIGATIONS, mitigate
from recolab.jets.models.clustering import count_workers, size_faults
from recolab.jets.models.sample import Sample
from recolab.jets.readers.reading import READER_SETTINGS, EventInput, Reader, name_of
from recolab.jets.readers.validation import ReadContext
from recolab.jets.simulation.mixture import FIRST_SEED, boson_rows
from recolab.jets.simulation.pileup import overlay
from recolab.jets.simulation.processes import (
    BLOCK,
    Block,
    Process,
    cache_blocks,
    find_process,
    plan_blocks,
    plan_pileup,
    process_settings,
    simulate,
)
from recolab.settings import check_choice, check_count, check_number
from recolab.sources.reading import ReadLog

log = logging.getLogger(__name__)

FILES = "files"  # the name of the sample that `path` gives
MINIMUM_BIAS = "minimum_bias"
MOST_POOL_BLOCKS = 5  # of the collisions that pile-up is drawn from
FILE_CUTS = Process((), min_jet_pt=15.0)  # holds the usual cuts on the jets of the user's events
BOSON_PROCESSES = ("light_higgs", "heavy_higgs", "top")


@dataclass(frozen=True, kw_only=True, eq=False)
class JetSource:
    """The user's events, or simulated processes, as samples that are ready to be clustered.

    Nothing is read or simulated until it is asked for. The attributes are the settings under
    `data.`.

    Attributes:
        path: Anything that `read` takes. With None, the events are simulated.
        reader: The settings of reading.
        max_events: The most events to take from the start of the input, or of each process.
        processes: The names in `PROCESSES` to simulate. Each gives one sample.
        masses: From a process's name to the masses [parent, boson] in GeV that replace its
            defaults. The parent is the top quark or the heavier Higgs boson.
        events: How many events to simulate of each process.
        seed: The seed of the simulation.
        pythia: Further settings of Pythia, such as "PartonLevel:MPI = off".
        pileup: The mean number of pile-up collisions that are added to a simulated event.
        mitigation: Ways to remove pile-up: `chs`, `puppi` and `softkiller` act on the particles, in
            the order given and before the cuts, and `area` acts on the jets.
        min_particle_pt: The pT that a particle must exceed, in GeV.
        max_eta: The largest |pseudorapidity| of a particle.
        min_jet_pt: The pT that a jet must exceed, in GeV. None means 15 for files, and the default
            in `PROCESSES` for a simulated process.
        min_leading_jet_pt: The pT, in GeV, that an event's hardest jet needs for any of the event's
            jets to be scored. None means 0 for files, and the default in `PROCESSES` otherwise.
        workers: The number of worker processes; None for one per usable core.
    """

    path: EventInput | None = None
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
    def from_settings(
        cls, path: EventInput | None, command: str, settings: Mapping[str, Any]
    ) -> "JetSource":
        """Make a source from the keyword arguments of `predict` or `evaluate`.

        Args:
            path: Anything that `read` takes or gives, or None to simulate.
            command: "predict" or "evaluate", which decides the settings that can act.
            settings: Attributes of this class and of its `Reader`, in one mapping.

        Raises:
            InputError: If a setting is unknown, or would have no effect.
        """
        own_names = [each.name for each in fields(cls) if each.name not in ("path", "reader")]
        for name in settings:
            check_choice("A setting", name, [*own_names, *READER_SETTINGS])
        own = {name: value for name, value in settings.items() if name in own_names}
        of_reader = {name: value for name, value in settings.items() if name not in own_names}
        was_skipping = isinstance(path, Events) and path.read_log.skip_bad_events
        reader = replace(Reader(skip_bad_events=was_skipping), **of_reader)
        source = cls(path=path, reader=reader, **own)
        for key, why in source.idle_settings(command, source).items():
            name, _, entry = key.removeprefix("reader.").partition(".")
            if name in settings and (not entry or entry in settings[name]):
                raise InputError(f"{name} has no effect {why}. Leave it out.")
        return source

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        """Map each setting that cannot act to the reason, in words that follow "has no effect".

        The reader's settings cannot act on simulated events, nor the simulation's on files. The
        command `simulate` uses no cuts, mitigation or workers, and `predict` does not use
        `min_leading_jet_pt`. `data` is ignored.
        """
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
        """The log of skipped events and files and of remarks, which fills as files are read."""
        return ReadLog(self.reader.skip_bad_events)

    @property
    def whole(self) -> bool:
        """Whether the events hold all their particles, and not only their jets' constituents."""
        return self.path is None or self.raw[FILES].whole

    @property
    def truths(self) -> list[set[str]]:
        """For each sample, the kinds of truth that it holds: "partons", "bosons", both or neither.

        Files are read to find that out. Processes are simulated only if `pythia` is set.
        """
        if self.path is None and not self.pythia:
            return [set(find_process(name).truth) for name in self.processes]
        return [sample.truth for sample in self.samples]

    @property
    def knows_hard_collisions(self) -> bool:
        """Whether the true particles of each hard collision are known apart from its pile-up."""
        return self.path is None or self.raw[FILES].without_pileup is not None

    @property
    def origin(self) -> str:
        """A sentence for the report that says where the events come from."""
        if self.path is not None:
            return f"The events are those of {name_of(self.path)}."
        return "The events are simulated with Pythia 8, at particle level."

    @cached_property
    def samples(self) -> list[Sample]:
        """The events after mitigation and cuts: a sample for each process, or one for all files."""
        return [sample for _, sample in self._usable.values()]

    @property
    def raw(self) -> dict[str, Events]:
        """Each sample's events before any mitigation or cut, by the sample's name.

        Simulated pile-up is included. Events that were skipped as bad are not.
        """
        return {name: events for name, (events, _) in self._usable.items()}

    @cached_property
    def minimum_bias(self) -> Sample:
        """A sample of simulated minimum-bias events, with this source's size, seed and pile-up."""
        return self._within_limit(MINIMUM_BIAS, self._simulated(MINIMUM_BIAS))[1]

    def hard_collisions(self, name: str) -> Events:
        """Return the named sample's events before any cut, less their pile-up if that is known."""
        events = self.raw[name]
        if events.without_pileup is None:
            return events
        return replace(events, particles=events.without_pileup, without_pileup=None)

    def stream(self, algorithm: object = None) -> Iterator[Sample]:
        """Read the events of `path` a chunk at a time, without partons or other truth.

        Args:
            algorithm: The jet algorithm. An event that is too large for it counts as bad.

        Yields:
            Chunks after mitigation and cuts, none of them empty.

        Raises:
            InputError: If an event or a file is bad and is not skipped, or no event can be used.
        """
        assert self.path is not None
        chunks = self.reader.stream(
            self.path, self.read_log, self.max_events, self.workers, truth=False
        )
        found_any = False
        for chunk in chunks:
            _, sample = self._within_limit(FILES, chunk, algorithm)
            if len(sample):
                found_any = True
                yield sample
        if not found_any:
            raise self.read_log.nothing_usable(name_of(self.path))

    def make_sample(self, name: str, events: Events, mitigation: Sequence[str]) -> Sample:
        """Apply each method in `mitigation` to `events`, and then the cuts of the sample `name`."""
        for method in mitigation:
            events = mitigate(events, method, self.max_eta)
        workers = count_workers(self.workers)
        return Sample(name, events, self.cuts(name), workers, by_area=AREA in mitigation)

    def blocks(self, process: str) -> list[Block]:
        """Plan the runs of Pythia that make this source's events of one process."""
        count = min(self.events, self.max_events or self.events)
        return plan_blocks(process, count, self.seed, self.pythia, self.masses.get(process))

    def cuts(self, name: str) -> Cuts:
        """Return the cuts for a process or for "files". A jet cut that is None gets its default."""
        usual = FILE_CUTS if name == FILES else find_process(name)
        cuts = Cuts(self.min_particle_pt, self.max_eta, usual.min_jet_pt, usual.min_leading_jet_pt)
        chosen = {"min_jet_pt": self.min_jet_pt, "min_leading_jet_pt": self.min_leading_jet_pt}
        return replace(cuts, **{cut: value for cut, value in chosen.items() if value is not None})

    def add_pileup(self, name: str, events: Events, collisions: float) -> Events:
        """Lay simulated minimum-bias collisions over simulated events.

        They take those settings of `pythia` that `plan_pileup` names, such as the beams' energy.

        Args:
            name: The sample whose cuts on particles the pile-up must pass.
            events: The hard collisions, which the result keeps as `without_pileup`.
            collisions: The mean of the Poisson number of collisions that are added to an event.

        Returns:
            New events, as `overlay` describes them.
        """
        # A large sample would show the few hard jets of a small pool over and over.
        size = BLOCK * min(-(-self.events // 1000), MOST_POOL_BLOCKS)
        pool, _ = simulate(plan_pileup(size, self.seed, self.pythia), count_workers(self.workers))
        # Most of a collision's particles fail the cuts, and would only fill the memory.
        pool = self.cuts(name).accepted(pool)
        return overlay(events, pool, collisions, np.random.default_rng(self.seed))

    @cached_property
    def _usable(self) -> dict[str, tuple[Events, Sample]]:
        """By name, each sample's raw events and the sample made of them."""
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
        """Drop the events with too many particles as bad; return the rest raw and as a sample."""
        sample = self.make_sample(name, events, self.mitigation)
        if not (faults := size_faults(sample.counts, algorithm)):
            return events, sample
        if self.path is None:
            raise InputError(f"{events.name_event(min(faults))} {faults[min(faults)]}.")
        events = events.skip_faulty(faults)
        return events, self.make_sample(name, events, self.mitigation)

    def _simulated(self, process: str) -> Events:
        log.info("Simulating %s, or taking it from the cache", process)
        particles, partons = simulate(self.blocks(process), count_workers(self.workers))
        labels = pd.DataFrame({"file": process, "event": np.arange(len(particles))})
        events = ReadContext().checked_events(labels, particles, partons, unit="GeV").with_vectors()
        return self.add_pileup(process, events, self.pileup) if self.pileup else events


@dataclass(frozen=True, kw_only=True, eq=False)
class BosonSource:
    """The simulated events of the experiment `jets_affinity`, for its training and its test.

    Attributes:
        test_events: How many events of each of `BOSON_PROCESSES` the test has.
        min_particle_pt: The pT that a particle must exceed, in GeV.
        max_eta: The largest |pseudorapidity| of a particle.
        pythia: Further settings of Pythia, such as "PartonLevel:MPI = off".
        seed: The seed of the simulation.
        workers: The number of worker processes that run Pythia; None for one per usable core.
    """

    test_events: int = 1000
    min_particle_pt: float = 0.5
    max_eta: float = 2.5
    pythia: Sequence[str] = ()
    seed: int = 0
    workers: int | None = None

    def __post_init__(self) -> None:
        check_count("data.test_events", self.test_events)
        self.test.cuts(FILES)  # checks the other settings

    @property
    def path(self) -> None:
        """None, since these events are always simulated."""
        return None

    @cached_property
    def test(self) -> JetSource:
        """The source of the test events: `BOSON_PROCESSES` at their default masses.

        Training uses other seeds, so it never sees these events.
        """
        return JetSource(
            processes=BOSON_PROCESSES,
            events=self.test_events,
            seed=self.seed,
            pythia=self.pythia,
            min_particle_pt=self.min_particle_pt,
            max_eta=self.max_eta,
            workers=self.workers,
        )

    def cache(self, blocks: Sequence[Block]) -> None:
        """Run Pythia for those of the `blocks` that the cache on disk lacks."""
        cache_blocks(blocks, count_workers(self.workers))

    def boson_events(self, block: Block) -> list[tuple[np.ndarray, np.ndarray]]:
        """Simulate a block, or take it from the cache.

        Returns:
            For each event, the four-momenta within `max_eta`, (particles, 4) in GeV and with no cut
            on pT; and the bosons that decay to quarks, as `boson_rows` gives them.
        """
        particles, partons = simulate([block], workers=1)
        momenta = split_events(*flatten_momenta(self._central(particles)))
        return list(zip(momenta, boson_rows(partons), strict=True))

    def pileup_blocks(self, count: int) -> list[Block]:
        """Plan the runs of Pythia that make `count` minimum-bias collisions for a training."""
        return plan_pileup(count, FIRST_SEED * (self.seed + 1), self.pythia)

    def collisions(self, blocks: Sequence[Block]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Simulate the blocks of `pileup_blocks`, or take them from the cache.

        Returns:
            Two lists with an array for each collision: its four-momenta within `max_eta`,
            (particles, 4) in GeV and with no cut on pT; and those of its neutral particles.
        """
        particles, _ = simulate(blocks, count_workers(self.workers))
        whole = self._central(particles)
        neutral = whole[~whole.charged]
        return split_events(*flatten_momenta(whole)), split_events(*flatten_momenta(neutral))

    def _central(self, particles: ak.Array) -> ak.Array:
        momenta, counts = flatten_momenta(particles)
        return particles[ak.unflatten(np.abs(pseudorapidity(momenta)) < self.max_eta, counts)]
