"""Whether the model still finds more bosons than the baselines at other cuts on jet pT.

An algorithm that inflates soft jets lifts more of them over a fixed cut. It then finds more bosons,
but also more jets in every background.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from recolab.errors import InputError
from recolab.jets.data.cuts import LEAST_CONSTITUENTS
from recolab.jets.evaluation.figures import add_legend, panels
from recolab.jets.evaluation.peaks import IN_WINDOW, LEAD, mean_of_samples
from recolab.jets.evaluation.study import Section, Study
from recolab.jets.evaluation.tags import Tags
from recolab.jets.models.clustering import Algorithm
from recolab.jets.models.sample import Sample
from recolab.runs.reporting.estimates import Estimate, Measurement
from recolab.runs.reporting.scoreboard import Measure, slug
from recolab.runs.results import Plot
from recolab.settings import check_number

RESAMPLES = 30  # of the QCD events, for the error of a cut
CUT = Measure("cut", "the model's cut [GeV]")


@dataclass(frozen=True, kw_only=True)
class Thresholds(Study):
    """Counts the bosons in the mass window at several cuts on jet pT.

    If there is a `qcd` sample, the model is also scored with the cuts that give it each baseline's
    rate of jets there.

    Attributes:
        factors: The factors that multiply each sample's `min_jet_pt` and `min_leading_jet_pt`, one
            for each point.
    """

    title, needs = "Cuts on jet pT", "bosons"
    factors: Sequence[float] = (0.3333, 0.6667, 1.0, 1.3333, 2.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.factors, Sequence) or not self.factors:
            raise InputError("evaluator.thresholds.factors must be a list such as [0.5,1,2].")
        for each in self.factors:
            check_number("Each of evaluator.thresholds.factors", each, 0)

    @override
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
                ours = shares[section.model_name][k]
                scores = {IN_WINDOW: ours}
                for name in list(shares)[1:]:
                    scores[_lead_over(name)] = ours - shares[name][k]
                board.add((sample.name, f"{cut:.3g}"), scores)
            for name, points in shares.items():
                values, errors = 100 * np.transpose([(each.value, each.error) for each in points])
                axes.errorbar(cuts, values, errors, marker="o", markersize=4, label=name)
            axes.set(title=sample.name, xlabel="cut on jet pT [GeV]", ylabel=IN_WINDOW.heading)
        caption = "Bosons in the mass window, with one cut for all algorithms."
        plot = Plot("thresholds", caption, add_legend(figure))
        section.show(plot, board.table("thresholds", caption))
        for sample in section.source.samples:
            if sample.name == "qcd":
                _at_equal_rates(section, sample.head(self.events))
        return "A lead that holds at only one cut comes from jets that were lifted over it."


def _at_equal_rates(section: Section, qcd: Sample) -> None:
    """Add the model's leads at the cuts that give it each baseline's rate of jets in `qcd`."""
    board = section.board("equal_rates", keys=("rival", "sample"))
    _, *baselines = section.drawn.items()
    for name, baseline in baselines:
        leads, cut_errors = [], []
        for sample in section.samples:
            usual = sample.cuts.min_jet_pt
            cut = _cut_for_equal_rate(qcd, section.model, baseline, usual)
            if np.isnan(cut.value + cut.error) or not usual:
                continue
            ours, below, above = (
                _share(sample, section.model, (cut.value + sign * cut.error) / usual)
                for sign in (0, -1, 1)
            )
            leads.append(ours - _share(sample, baseline, 1.0))
            cut_errors.append((below - above).value / 2)
            board.add((name, sample.name), {CUT: cut, LEAD: _widened(leads[-1], cut_errors[-1])})
        if len(leads) > 1:  # one sample gives all the cuts, so their errors do not average out
            mean = _widened(mean_of_samples(leads), float(np.mean(cut_errors)))
            board.add((name, "mean"), {LEAD: mean})
    if baselines:
        caption = (
            "The rival has the usual cut, and the model the one that lets as many jets pass in "
            "QCD. The lead's error includes that of the cut."
        )
        section.show(board.table("equal_rates", caption))


def _cut_for_equal_rate(
    qcd: Sample, model: Algorithm, baseline: Algorithm, cut: float
) -> Measurement:
    """Find the pT above which the model has as many jets as the baseline has above `cut`."""
    ours, theirs = qcd.jets(model), qcd.jets(baseline)
    counted = (theirs.pt > cut) & (qcd.constituent_counts(theirs) >= LEAST_CONSTITUENTS)
    wanted = theirs.per_event(counted, len(qcd))
    rows = np.flatnonzero(qcd.constituent_counts(ours) >= LEAST_CONSTITUENTS)
    rows = rows[np.argsort(-ours.pt[rows])]
    if not (wanted.any() and len(rows)):
        return Measurement(np.nan, np.nan)
    # The first row counts each event once, and the others are a Poisson bootstrap.
    resampled = np.random.default_rng(0).poisson(1, (RESAMPLES, len(qcd)))
    draws = np.vstack([np.ones(len(qcd)), resampled])
    cuts = [
        np.interp(weights @ wanted + 0.5, np.cumsum(weights[ours.event[rows]]), ours.pt[rows])
        for weights in draws * qcd.weights
    ]
    return Measurement(float(cuts[0]), float(np.std(cuts[1:])))


def _widened(estimate: Estimate, error: float) -> Measurement:
    return Measurement(estimate.value, float(np.hypot(estimate.error, error)))


def _share(sample: Sample, algorithm: Algorithm, factor: float) -> Estimate:
    return Tags(sample.with_jet_cuts(factor), sample.jets(algorithm)).bosons.share()


def _lead_over(baseline: str) -> Measure:
    return Measure(f"lead_over_{slug(baseline)}", f"lead over {baseline} [points]", 100)
