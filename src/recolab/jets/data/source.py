"""What the `data` config builds: the user's files, or simulated processes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recolab.errors import InputError
from recolab.jets.data.events import Events
from recolab.jets.data.pileup import MITIGATIONS, mitigate, overlay
from recolab.jets.data.processes import Process, find_process
from recolab.jets.data.readers import read_events
from recolab.jets.data.sample import Cuts, Sample
from recolab.jets.data.simulation import BLOCK, Block, plan_blocks, simulate
from recolab.jets.workers import count_workers
from recolab.settings import check_choice, check_count, check_number

log = logging.getLogger(__name__)

FILES = "files"  # the name of the sample that `path` gives
FILE_CUTS = Process((), min_jet_pt=15.0)


@dataclass(frozen=True, kw_only=True)
class JetData:
    """conf/data/jets.yaml explains each setting. Nothing is read until it is asked for."""

    path: str | None = None
    max_events: int | None = None
    processes: Sequence[str] = ("light_higgs", "heavy_higgs", "top", "qcd")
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
        for method in self.mitigation:
            check_choice("data.mitigation", method, MITIGATIONS)
        check_count("data.events", self.events)
        check_count("data.seed", self.seed, least=0)
        check_number("data.pileup", self.pileup, 0, 1000)
        if self.max_events is not None:
            check_count("data.max_events", self.max_events)
        count_workers(self.workers)

    @property
    def origin(self) -> str:
        """A sentence for the report."""
        if self.path is not None:
            return f"The events are those of {self.path}."
        return "The events are simulated with Pythia 8, at particle level."

    @cached_property
    def samples(self) -> list[Sample]:
        return [self.prepare(name, events, self.mitigation) for name, events in self.raw.items()]

    @cached_property
    def raw(self) -> dict[str, Events]:
        """Each sample's events, before any mitigation or cut."""
        if self.path is not None:
            return {
                FILES: read_events(str(self.path), self.max_events, count_workers(self.workers))
            }
        return {process: self._simulated(process) for process in self.processes}

    def prepare(self, name: str, events: Events, mitigation: Sequence[str]) -> Sample:
        particles = events.particles
        for method in mitigation:
            particles = mitigate(particles, method, self.max_eta)
        workers = count_workers(self.workers)
        return Sample(name, events.with_particles(particles), self.cuts(name), workers)

    def blocks(self, process: str) -> list[Block]:
        count = min(self.events, self.max_events or self.events)
        return plan_blocks(process, count, self.seed, self.pythia)

    def cuts(self, name: str) -> Cuts:
        usual = FILE_CUTS if name == FILES else find_process(name)
        cuts = Cuts(self.min_particle_pt, self.max_eta, usual.min_jet_pt, usual.min_leading_jet_pt)
        chosen = {"min_jet_pt": self.min_jet_pt, "min_leading_jet_pt": self.min_leading_jet_pt}
        return replace(cuts, **{cut: value for cut, value in chosen.items() if value is not None})

    def add_pileup(self, name: str, events: Events, collisions: float) -> Events:
        """Simulated `events` under a mean number of further collisions."""
        pool, _ = simulate(plan_blocks("minimum_bias", BLOCK, self.seed), workers=1)
        # Most of a collision's particles fail the cuts, and would only fill the memory.
        pool = self.cuts(name).accepted(pool)
        return overlay(events, pool, collisions, np.random.default_rng(self.seed))

    def _simulated(self, process: str) -> Events:
        log.info("Simulating %s, or taking it from the cache", process)
        particles, partons = simulate(self.blocks(process), count_workers(self.workers))
        events = Events.checked(process, np.arange(len(particles)), particles, partons)
        return self.add_pileup(process, events, self.pileup) if self.pileup else events
