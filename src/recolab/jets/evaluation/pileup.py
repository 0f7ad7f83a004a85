"""What each way of removing pile-up recovers."""

from collections.abc import Sequence
from dataclasses import dataclass

from typing_extensions import override

from recolab.errors import InputError
from recolab.jets.data.pileup import AREA, mitigation_obstacle
from recolab.jets.data.record import NONE
from recolab.jets.evaluation.baselines import anti_kt
from recolab.jets.evaluation.overview import JETS
from recolab.jets.evaluation.peaks import IN_WINDOW, LEAD, MEDIAN, SCALED, SCALED_LEAD
from recolab.jets.evaluation.study import NO_HARD_COLLISIONS, Section, Study
from recolab.jets.evaluation.tags import Tags, nearest_jets
from recolab.jets.models.baselines.variable_r import VariableR
from recolab.jets.models.clustering import MAX_PARTICLES, Algorithm, size_faults
from recolab.jets.models.sample import Sample
from recolab.jets.source import JetSource
from recolab.runs.reporting.estimates import median_and_width
from recolab.runs.reporting.scoreboard import Measure, Scores
from recolab.settings import check_number

TREATMENTS = ("none", AREA, "softkiller", "chs", f"chs + {AREA}", "chs + softkiller", "puppi")
CONTESTS = (AREA, f"chs + {AREA}")  # the treatments under which the model meets the baselines
PARTICLES = Measure("particles", "particles")
RESPONSE = Measure("response", "pT / true pT")
SPREAD = Measure("spread", "its IQR")


@dataclass(frozen=True, kw_only=True)
class Pileup(Study):
    """Compares the ways of removing pile-up, by how well each recovers the hard collision's jets.

    Only the first sample is used.

    Attributes:
        collisions: The mean number of collisions to add to simulated events that have no pile-up.
        radii: Radii of anti-kT beyond those of `rivals`, which are tried only with area
            subtraction.
        variable_r: [rho in GeV, min_radius, max_radius] of one more `VariableR`, which is also
            tried only with area subtraction; empty for none.
    """

    title = "Pile-up"
    events: int | None = 50
    collisions: float = 50
    radii: Sequence[float] = (0.3, 0.5, 0.6)
    variable_r: Sequence[float] = (17.0, 0.4, 0.6)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("evaluator.pileup.collisions", self.collisions, 0, 1000)
        self._narrow_baselines()

    def _narrow_baselines(self) -> dict[str, Algorithm]:
        """Return the further baselines, with the smaller jets that suit pile-up."""
        if not isinstance(self.variable_r, Sequence) or len(self.variable_r) not in (0, 3):
            raise InputError("evaluator.pileup.variable_r must be [rho,min_radius,max_radius].")
        if not self.variable_r:
            return anti_kt(self.radii)
        rho, least, most = self.variable_r
        narrow: Algorithm = VariableR(rho=rho, min_radius=least, max_radius=most)
        return {"narrow_variable_r": narrow} | anti_kt(self.radii)

    @override
    def skip_reason(self, source: JetSource) -> str:
        """Return a reason to skip if the hard collisions' true particles are unknown, else ""."""
        return "" if source.knows_hard_collisions else NO_HARD_COLLISIONS

    @override
    def fill(self, section: Section) -> str:
        source, name = section.source, section.samples[0].name
        crowded, origin = source.raw[name][: self.events], "as they are"
        if _is_clean(source):
            crowded = source.add_pileup(name, crowded, self.collisions)
            origin = f"with {self.collisions:g} simulated collisions added on average"
        assert crowded.without_pileup is not None
        truth = source.make_sample(
            name, crowded.with_particles(crowded.without_pileup), mitigation=()
        )
        if size_faults(truth.counts):
            return f"Not measured: a hard collision has over {MAX_PARTICLES:,} true particles."

        samples, notes = {"truth": truth}, []
        for label in TREATMENTS:
            methods = [method for method in label.split(" + ") if method != "none"]
            if not any(mitigation_obstacle(crowded, method, source.max_eta) for method in methods):
                sample = source.make_sample(name, crowded, methods)
                if size_faults(sample.counts):
                    notes.append(
                        f" The treatment '{label}' leaves over {MAX_PARTICLES:,} particles."
                    )
                else:
                    samples[label] = sample
        board = section.board("pileup", keys=("algorithm", "treatment"))
        narrow = self._narrow_baselines()
        for label, algorithm in (section.drawn | narrow).items():
            for treatment, sample in samples.items():
                if label in section.drawn_for(sample) or (label in narrow and sample.by_area):
                    board.add((label, treatment), _scores(sample, truth, algorithm))
        if "bosons" in truth.truth:
            self._contest(section, samples)
        caption = "pT / true pT is a median, and the mass is that of the bosons."
        section.show(board.table("pileup", caption))
        return (
            f"On {len(crowded):,} {name} events, {origin}. The truth is the hard collision's own "
            "particles, and each of its jets is compared with the nearest jet of the full event."
        ) + "".join(notes)

    def _contest(self, section: Section, samples: dict[str, Sample]) -> None:
        """Add the model's lead in bosons over each baseline, under each of `CONTESTS`."""
        board = section.board("pileup_leads", keys=("treatment", "rival"))
        baselines = self.rivals.drawn() | self._narrow_baselines()
        held = {
            label: samples[label]
            for label in CONTESTS
            if label in samples and section.model_name in section.drawn_for(samples[label])
        }
        for treatment, sample in held.items():
            model = Tags(sample, sample.jets(section.model)).bosons
            for name, algorithm in baselines.items():
                baseline = Tags(sample, sample.jets(algorithm)).bosons
                leads = {
                    LEAD: model.share() - baseline.share(),
                    SCALED_LEAD: model.scaled_share() - baseline.scaled_share(),
                }
                board.add((treatment, name), leads)
        if held and baselines:
            caption = (
                "Bosons in the window: the model's lead, with area subtraction for all. Jets of "
                "pile-up can fill a window by chance, a scaled one above all, so read each lead "
                "with the number of jets and the median mass below."
            )
            section.show(board.table("pileup_leads", caption))


def _is_clean(source: JetSource) -> bool:
    """Whether the events are simulated and have no pile-up."""
    return source.path is None and not source.pileup


def _scores(sample: Sample, truth: Sample, algorithm: Algorithm) -> Scores:
    jets, _, counts = sample.scored_jets(algorithm)
    true_jets, wanted, _ = truth.scored_jets(algorithm)
    scores: Scores = {PARTICLES: sample.mean(sample.counts), JETS: sample.mean(counts)}
    if "bosons" in sample.truth:
        bosons = Tags(sample, jets).bosons
        scores[IN_WINDOW], scores[SCALED] = bosons.share(), bosons.scaled_share()
        scores[MEDIAN], _ = bosons.median_and_width()
    if sample is not truth:
        # Half the cut, so that a jet which lost pT is still matched and the median is not biased.
        candidates = jets.pt > sample.cuts.min_jet_pt / 2
        match = nearest_jets(true_jets.momenta[wanted], true_jets.event[wanted], jets, candidates)
        ratios = jets.pt[match[match != NONE]] / true_jets.pt[wanted][match != NONE]
        weights = sample.weights[jets.event[match[match != NONE]]]
        scores[RESPONSE], scores[SPREAD] = median_and_width(ratios, weights)
    return scores
