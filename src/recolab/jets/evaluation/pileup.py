"""What each way of removing pile-up recovers."""

from dataclasses import dataclass

from recolab.jets.data.pileup import can_mitigate
from recolab.jets.data.record import NONE
from recolab.jets.data.sample import Sample
from recolab.jets.data.source import FILES, JetData
from recolab.jets.evaluation.overview import JETS
from recolab.jets.evaluation.peaks import IN_WINDOW, MEDIAN, window_share
from recolab.jets.evaluation.study import (
    Measure,
    Section,
    Study,
)
from recolab.jets.evaluation.tags import Tags, nearest_jets
from recolab.jets.models.baselines import Algorithm
from recolab.jets.models.clustering import MAX_PARTICLES, size_faults
from recolab.runs.reporting.estimates import Estimate, Measurement, median_and_width
from recolab.settings import check_number

TREATMENTS = ((), ("chs",), ("softkiller",), ("chs", "softkiller"), ("puppi",))
PARTICLES = Measure("particles", "particles")
RESPONSE = Measure("response", "pT / true pT")
SPREAD = Measure("spread", "its IQR")


@dataclass(frozen=True, kw_only=True)
class Pileup(Study):
    """On the first sample. Simulated events with no pile-up are given `collisions` of it."""

    title = "Pile-up"
    events: int | None = 50
    collisions: float = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("evaluator.pileup.collisions", self.collisions, 0, 1000)

    def idle_settings(self, command: str, data: JetData) -> dict[str, str]:
        if data.path is not None and data.raw[FILES].without_pileup is None:
            return {"": "on these events, which lack the true particles of the hard collision"}
        return {} if _is_clean(data) else {"collisions": "on events that bring their own pile-up"}

    def fill(self, section: Section) -> str | None:
        data, name = section.data, section.samples[0].name
        crowded, origin = data.raw[name][: self.events], "as they are"
        if _is_clean(data):
            crowded = data.add_pileup(name, crowded, self.collisions)
            origin = f"with {self.collisions:g} simulated collisions added on average"
        if crowded.without_pileup is None:
            return None
        truth = data.prepare(name, crowded.with_particles(crowded.without_pileup), mitigation=())
        if size_faults(truth.counts):
            return f"Not measured: a hard collision has over {MAX_PARTICLES:,} true particles."

        samples, notes = {"truth": truth}, []
        for methods in TREATMENTS:
            if all(can_mitigate(crowded.particles, method) for method in methods):
                label, sample = " + ".join(methods) or "none", data.prepare(name, crowded, methods)
                if size_faults(sample.counts):
                    notes.append(
                        f" The treatment '{label}' leaves over {MAX_PARTICLES:,} particles."
                    )
                else:
                    samples[label] = sample
        board = section.board("pileup", keys=("algorithm", "treatment"))
        for label, algorithm in section.drawn.items():
            for treatment, sample in samples.items():
                board.add((label, treatment), _scores(sample, truth, algorithm))
        caption = "pT / true pT is a median, and the mass is that of the bosons."
        section.show(board.table("pileup", caption))
        return (
            f"On {len(crowded):,} {name} events, {origin}. The truth is the hard collision's own "
            "particles, and each of its jets is compared with the nearest jet of the full event."
        ) + "".join(notes)


def _is_clean(data: JetData) -> bool:
    return data.path is None and not data.pileup


def _scores(
    sample: Sample, truth: Sample, algorithm: Algorithm
) -> dict[Measure, Estimate | Measurement]:
    jets, _, counts = sample.scored_jets(algorithm)
    true_jets, wanted, _ = truth.scored_jets(algorithm)
    scores: dict[Measure, Estimate | Measurement] = {
        PARTICLES: Estimate.over_events(sample.counts),
        JETS: Estimate.over_events(counts),
    }
    if "bosons" in sample.truth:
        bosons = Tags(sample, jets).bosons
        scores[IN_WINDOW] = window_share(bosons, len(sample))
        scores[MEDIAN], _ = median_and_width(bosons.mass)
    if sample is not truth:
        # Half the cut, so that a jet which lost pT is still matched and the median is not biased.
        candidates = jets.pt > sample.cuts.min_jet_pt / 2
        match = nearest_jets(true_jets.momenta[wanted], true_jets.event[wanted], jets, candidates)
        ratios = jets.pt[match[match != NONE]] / true_jets.pt[wanted][match != NONE]
        scores[RESPONSE], scores[SPREAD] = median_and_width(ratios)
    return scores
