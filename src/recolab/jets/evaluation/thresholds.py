"""Whether a lead in bosons outlives a change of the cut on jet pT.

An algorithm that inflates soft jets lifts more of them over a fixed cut. It then finds more bosons,
but also more jets in every background.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recolab.errors import InputError
from recolab.jets.evaluation.peaks import IN_WINDOW, mean_of_samples
from recolab.jets.evaluation.study import Section, Study, add_legend, panels
from recolab.jets.evaluation.tags import Tags
from recolab.jets.models.baselines.algorithms import Algorithm
from recolab.jets.sample import LEAST_CONSTITUENTS, Sample
from recolab.runs.reporting.estimates import Estimate, Measurement
from recolab.runs.reporting.scoreboard import Measure, slug
from recolab.runs.results import Plot
from recolab.settings import check_number

RESAMPLES = 30  # of the QCD events, for the error of a cut
CUT = Measure("cut", "the model's cut [GeV]")


@dataclass(frozen=True, kw_only=True)
class Thresholds(Study):
    """Bosons in the window with a sample's cuts on jet pT times each of `factors`.

    If there is a `qcd` sample, also with the model's cuts set to give each rival's rate of jets.
    """

    title, needs = "Cuts on jet pT", "bosons"
    factors: Sequence[float] = (0.3333, 0.6667, 1.0, 1.3333, 2.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.factors, Sequence) or not self.factors:
            raise InputError("evaluator.thresholds.factors must be a list such as [0.5,1,2].")
        for each in self.factors:
            check_number("Each of evaluator.thresholds.factors", each, 0)

    def fill(self, section: Section) -> str:
        board = section.board("thresholds", keys=("sample", "cut [GeV]"))
        figure, all_axes = panels(len(section.samples))
        for axes, sample in zip(all_axes, section.samples, strict=True):
            cuts = [sample.cuts.min_jet_pt * factor for factor in self.factors]
            shares = {
                name: [_share(sample, algorithm, factor) for factor in self.factors]
                for name, algorithm in section.drawn.items()
            }
            for k, cut in enumerate(cuts):
                ours, *others = (each[k] for each in shares.values())
                leads = zip(map(_lead_over, list(shares)[1:]), others, strict=True)
                scores = {IN_WINDOW: ours} | {lead: ours - theirs for lead, theirs in leads}
                board.add((sample.name, f"{cut:.3g}"), scores)
            for name, points in shares.items():
                values, errors = 100 * np.transpose([(each.value, each.error) for each in points])
                axes.errorbar(cuts, values, errors, marker="o", markersize=4, label=name)
            axes.set(title=sample.name, xlabel="cut on jet pT [GeV]", ylabel=IN_WINDOW.heading)
        caption = "Bosons in the mass window, with one cut for all algorithms."
        plot = Plot("thresholds", caption, add_legend(figure))
        section.show(plot, board.table("thresholds", caption))
        if qcd := next((each for each in section.data.samples if each.name == "qcd"), None):
            _at_equal_rates(section, qcd)
        return "A lead that holds at only one cut comes from jets that were lifted over it."


def _at_equal_rates(section: Section, qcd: Sample) -> None:
    board = section.board("equal_rates", keys=("rival", "sample"))
    lead, rivals = (
        Measure("lead", "the model's lead [points]", 100),
        list(section.drawn.items())[1:],
    )
    for name, rival in rivals:
        gaps, from_cuts = [], []
        for sample in section.samples:
            usual = sample.cuts.min_jet_pt
            cut = _cut_for_equal_rate(qcd, section.model, rival, usual)
            if np.isnan(cut.value + cut.error) or not usual:
                continue
            ours, below, above = (
                _share(sample, section.model, (cut.value + sign * cut.error) / usual)
                for sign in (0, -1, 1)
            )
            gaps.append(ours - _share(sample, rival, 1.0))
            from_cuts.append((below - above).value / 2)
            board.add((name, sample.name), {CUT: cut, lead: _widened(gaps[-1], from_cuts[-1])})
        if len(gaps) > 1:  # one sample gives all the cuts, so their errors do not average out
            mean = _widened(mean_of_samples(gaps), float(np.mean(from_cuts)))
            board.add((name, "mean"), {lead: mean})
    if rivals:
        caption = (
            "The rival has the usual cut, and the model the one that lets as many jets pass in "
            "QCD. The lead's error includes that of the cut."
        )
        section.show(board.table("equal_rates", caption))


def _cut_for_equal_rate(qcd: Sample, model: Algorithm, rival: Algorithm, cut: float) -> Measurement:
    """The pT above which the model has as many jets as the rival has above `cut`."""
    ours, theirs = qcd.jets(model), qcd.jets(rival)
    wanted = theirs.per_event(
        (theirs.pt > cut) & (qcd.sizes(theirs) >= LEAST_CONSTITUENTS), len(qcd)
    )
    rows = np.flatnonzero(qcd.sizes(ours) >= LEAST_CONSTITUENTS)
    rows = rows[np.argsort(-ours.pt[rows])]
    if not (wanted.any() and len(rows)):
        return Measurement(np.nan, np.nan)
    # The events as they are, and then drawn anew.
    draws = np.vstack(
        [np.ones(len(qcd)), np.random.default_rng(0).poisson(1, (RESAMPLES, len(qcd)))]
    )
    cuts = [
        np.interp(weights @ wanted + 0.5, np.cumsum(weights[ours.event[rows]]), ours.pt[rows])
        for weights in draws * qcd.weights
    ]
    return Measurement(float(cuts[0]), float(np.std(cuts[1:])))


def _widened(estimate: Estimate, error: float) -> Measurement:
    return Measurement(estimate.value, float(np.hypot(estimate.error, error)))


def _share(sample: Sample, algorithm: Algorithm, factor: float) -> Estimate:
    return Tags(sample.with_jet_cuts(factor), sample.jets(algorithm)).bosons.share()


def _lead_over(rival: str) -> Measure:
    return Measure(f"lead_over_{slug(rival)}", f"lead over {rival} [points]", 100)
