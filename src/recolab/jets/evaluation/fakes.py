"""Null tests: what an algorithm finds where there is no hard jet, and what it must not lose."""

from dataclasses import dataclass

import awkward as ak
import numpy as np
from typing_extensions import override

from recolab.jets.data.kinematics import ENERGY, massless
from recolab.jets.data.pileup import AREA
from recolab.jets.evaluation.figures import add_legend, draw_bins, log_scale, panels
from recolab.jets.evaluation.study import Section, Study, area_obstacle
from recolab.jets.evaluation.tags import Tags
from recolab.jets.models.clustering import Algorithm, find_jets
from recolab.jets.models.sample import Sample
from recolab.jets.source import JetSource
from recolab.runs.reporting.estimates import Estimate
from recolab.runs.reporting.scoreboard import Measure
from recolab.runs.results import Plot
from recolab.settings import check_number

FAKE_PT = 20  # GeV
THRESHOLDS = (10, 15, 20, 25, 30, 40, 50)  # GeV
PLANTED_PTS = (5.0, 10.0, 15.0)  # GeV
PLANTED_RAPIDITY = 0.6  # the share of the acceptance in which they are put
FAKES = Measure("fakes", f"jets above {FAKE_PT:g} GeV an event")
BOSONS = Measure("in_window", "bosons in the window [%]", 100)

ISOTROPIC_PARTICLES = 1000  # of 1 GeV each
SPRAY_PARTICLES, SPRAY_PT, SPRAY_RADIUS = 28, 0.95, 0.3
KEPT = Measure("isotropic_kept", "energy of an isotropic event in jets [%]", 100)
ONE_JET = Measure("spray_is_one_jet", f"sprays that are one jet above {FAKE_PT:g} GeV [%]", 100)


@dataclass(frozen=True, kw_only=True)
class Fakes(Study):
    """Measures the jets that algorithms find in pile-up alone, after `chs` and area subtraction.

    The events are those of the first sample, with all particles replaced by simulated pile-up. They
    keep their partons, to show how often jets of pile-up pass for a boson. Separately, single
    particles of 5, 10 and 15 GeV are added, to measure the pT of the jets that they end up in.

    Attributes:
        collisions: The mean number of simulated collisions in an event.
        seed: The seed for the directions of the added particles.
    """

    title = "Pure pile-up"
    events: int | None = 200
    collisions: float = 50
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("evaluator.fakes.collisions", self.collisions, 1, 1000)

    @override
    def skip_reason(self, source: JetSource) -> str:
        """Return a reason to skip for events from files, or if area subtraction is impossible."""
        if source.path is not None:
            return "on your own events: it simulates pile-up"
        return area_obstacle(source)

    @override
    def fill(self, section: Section) -> str:
        source, name = section.source, section.samples[0].name
        events = source.hard_collisions(name)[: self.events]
        emptied = events.with_particles(ak.to_packed(events.particles[:, :0]))
        pileup = source.add_pileup(name, emptied, self.collisions)
        sample = source.make_sample(name, pileup, ["chs", AREA])
        board = section.board("fakes", keys=("algorithm",))
        figure, (axes,) = panels(1)
        fakes = {}
        for rank, (label, algorithm) in enumerate(section.drawn_for(sample).items()):
            jets = sample.jets(algorithm)
            rates = {
                pt: sample.mean(jets.per_event(jets.pt > pt, len(sample))) for pt in THRESHOLDS
            }
            fakes[label] = rates[FAKE_PT]
            scores = {FAKES: fakes[label]}
            if "bosons" in sample.truth:
                scores[BOSONS] = Tags(sample, jets).bosons.share()
            board.add((label,), scores | self._planted(sample, algorithm))
            draw_bins(axes, THRESHOLDS, list(rates.values()), label, rank)
        axes.set(xlabel="cut on jet pT [GeV]", ylabel="jets an event")
        log_scale(axes)
        title = f"Jets above {FAKE_PT:g} GeV an event, in pure pile-up"
        section.headline(title, fakes, lower_wins=True, unit="")
        caption = (
            "No boson is there to be found. The last columns give the mean pT of the jet that "
            "holds a single particle which was put into the pile-up."
        )
        section.show(
            board.table("fakes", caption),
            Plot("fakes", "The rate of jets in pure pile-up.", add_legend(figure)),
        )
        return (
            f"On {len(sample):,} events of {self.collisions:g} simulated collisions on average, "
            f"with the hard collision of {name} taken out, after chs and area subtraction."
        )

    def _planted(self, sample: Sample, algorithm: Algorithm) -> dict[Measure, Estimate]:
        """Put a particle of each of `PLANTED_PTS` into every event, and score the pT of its jet."""
        rng, count = np.random.default_rng(self.seed), len(PLANTED_PTS)
        y = rng.uniform(-1, 1, (len(sample), count)) * PLANTED_RAPIDITY * sample.cuts.max_eta
        phi = 2 * np.pi * (rng.random((len(sample), 1)) + np.arange(count) / count)
        planted = massless(np.broadcast_to(PLANTED_PTS, y.shape), y, phi).reshape(-1, 4)
        starts = np.repeat(np.cumsum(sample.counts) - sample.counts, count)
        momenta = np.insert(sample.momenta, starts, planted, axis=0)
        jets = sample.find_jets(momenta, sample.counts + count, algorithm)
        found = jets.pt[jets.of_particle[starts + np.arange(len(starts))]].reshape(-1, count)
        return {
            Measure(f"particle_of_{pt:g}_GeV", f"{pt:g} GeV gives"): sample.mean(values)
            for pt, values in zip(PLANTED_PTS, found.T, strict=True)
        }


@dataclass(frozen=True, kw_only=True)
class Extremes(Study):
    """Checks that jets hold all of an isotropic event's energy, and that a soft spray is one jet.

    A spray is 28 particles of 0.95 GeV within a radius of 0.3. The events are random toy events,
    whatever the source holds, and nothing is cut or subtracted.

    Attributes:
        events: The number of sprays; None means 100.
        seed: The seed of the made-up events.
    """

    title = "Events with no hard particle"
    events: int | None = 100
    seed: int = 0

    @override
    def fill(self, section: Section) -> str:
        rng, sprays = np.random.default_rng(self.seed), self.events or 100
        y, phi = rng.uniform(-1, 1, (2, ISOTROPIC_PARTICLES)) * [[2.5], [np.pi]]
        isotropic = massless(np.ones(len(y)), y, phi)
        # Evenly over a disc, as complex numbers of rapidity and azimuth.
        squared, turn = rng.random((2, sprays * SPRAY_PARTICLES))
        places = SPRAY_RADIUS * np.sqrt(squared) * np.exp(2j * np.pi * turn)
        sprayed = massless(np.full(len(places), SPRAY_PT), places.real, places.imag)

        board = section.board("extremes", keys=("algorithm",))
        for name, algorithm in section.drawn.items():
            jets = find_jets(isotropic, np.array([len(isotropic)]), algorithm, workers=1)
            kept = np.array([jets.momenta[:, ENERGY].sum() / isotropic[:, ENERGY].sum()])
            jets = find_jets(sprayed, np.full(sprays, SPRAY_PARTICLES), algorithm, workers=1)
            single = jets.per_event(jets.pt > FAKE_PT, sprays) == 1
            board.add(
                (name,), {KEPT: Estimate.over_events(kept), ONE_JET: Estimate.over_events(single)}
            )
        section.show(
            board.table(
                "extremes",
                "Both should be 100. The first is, if every jet is the sum of its particles.",
            )
        )
        return (
            f"One event holds {ISOTROPIC_PARTICLES:,} particles of 1 GeV, evenly spread. Each of "
            f"{sprays:,} sprays holds {SPRAY_PARTICLES} particles of {SPRAY_PT:g} GeV within "
            f"{SPRAY_RADIUS:g} of its axis."
        )
