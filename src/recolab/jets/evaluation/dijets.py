"""Whether an algorithm makes a peak where the events have no resonance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from recolab.errors import InputError
from recolab.jets.data.cuts import LEAST_CONSTITUENTS
from recolab.jets.data.kinematics import mass
from recolab.jets.evaluation.figures import add_legend, histograms, panels
from recolab.jets.evaluation.study import Section, Study
from recolab.jets.evaluation.tags import WINDOW
from recolab.jets.models.baselines.fixed_radius import Baseline
from recolab.jets.models.clustering import Algorithm
from recolab.jets.models.sample import Sample
from recolab.jets.source import JetSource
from recolab.runs.reporting.estimates import Estimate
from recolab.runs.reporting.scoreboard import Measure
from recolab.runs.results import Plot
from recolab.settings import check_number

STEP = (1 + WINDOW) / (1 - WINDOW)  # from one window to the next
LEADING = 6  # jets of an event that are paired
LEAST_PAIRS = 20  # in a window and in each sideband, for a Gaussian error
EXCESS = Measure("excess", "excess [%]", 100)

Pairs = tuple[np.ndarray, np.ndarray]  # the mass and the event of each


@dataclass(frozen=True, kw_only=True)
class Dijets(Study):
    """Looks for a bump in the mass of jet pairs, on the samples that have no bosons.

    Each event's `LEADING` hardest jets are paired in every way. The excess at a mass is the log of
    the pairs within 15% of it over the geometric mean of the two sidebands, less the same for the
    reference jets.

    Attributes:
        masses: The dijet masses at which a bump is sought, in GeV.
        min_jet_pt: The cut on the pT of the jets that are paired, in GeV. It replaces the sample's
            cuts on jet pT.
        reference_radius: The radius of the anti-kT jets whose spectrum counts as smooth.
    """

    title = "Dijet mass without a resonance"
    masses: Sequence[float] = (30, 40, 50, 65, 80, 100, 125, 160, 200)
    min_jet_pt: float = 15.0
    reference_radius: float = 0.6

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.masses, Sequence) or not self.masses:
            raise InputError("evaluator.dijets.masses must be a list such as [40,80].")
        for each in self.masses:
            check_number("Each of evaluator.dijets.masses", each, 1)
        check_number("evaluator.dijets.min_jet_pt", self.min_jet_pt, 0)

    @override
    def skip_reason(self, source: JetSource) -> str:
        """Return a reason to skip if every sample has bosons, and else ""."""
        if all("bosons" in truth for truth in source.truths):
            return "on these events, which have bosons"
        return ""

    @override
    def fill(self, section: Section) -> str:
        reference = Baseline("anti-kT", self.reference_radius)
        board = section.board("dijets", keys=("sample", "algorithm", "mass [GeV]"))
        lines = []
        for sample in (each for each in section.samples if "bosons" not in each.truth):
            algorithms = section.drawn | {str(reference): reference}
            pairs = {name: self._pairs(sample, each) for name, each in algorithms.items()}
            smooth = {at: _bump(sample, pairs[str(reference)], at) for at in self.masses}
            for name in [name for name in algorithms if name != str(reference)]:
                sigmas = {}
                for at in self.masses:
                    excess = _bump(sample, pairs[name], at) - smooth[at]
                    if excess.error > 0:
                        board.add((sample.name, name, f"{at:g}"), {EXCESS: excess})
                        sigmas[at] = excess.value / excess.error
                if sigmas and name == section.model_name:
                    at = max(sigmas, key=sigmas.__getitem__)
                    section.metrics[f"dijets/{sample.name}/largest_bump"] = sigmas[at]
                    lines.append(
                        f"In {sample.name}, the model's largest excess among {len(sigmas)} masses "
                        f"is {sigmas[at]:.1f} standard errors, at {at:g} GeV."
                    )
                    section.show(self._plot(sample, pairs, str(reference)))
        if not lines:
            return "Not measured: the model has too few pairs of jets in samples without bosons."
        caption = (
            f"The logarithm of the pairs within {WINDOW:.0%} of a mass, over the geometric mean of "
            f"the two windows beside it, less the same for {reference}. Errors are paired."
        )
        section.show(board.table("dijets", caption))
        opening = (
            f"Of all pairs among an event's {LEADING} hardest jets above {self.min_jet_pt:g} GeV."
        )
        return " ".join([opening, *lines])

    def _pairs(self, sample: Sample, algorithm: Algorithm) -> Pairs:
        """Pair up each event's `LEADING` hardest jets in every way."""
        jets = sample.jets(algorithm)
        kept = (jets.pt > self.min_jet_pt) & (sample.constituent_counts(jets) >= LEAST_CONSTITUENTS)
        momenta, event = jets.momenta[kept], jets.event[kept]
        rank = np.arange(len(event)) - np.searchsorted(event, event)
        later = [np.flatnonzero((rank >= gap) & (rank < LEADING)) for gap in range(1, LEADING)]
        softer = np.concatenate(later)
        harder = np.concatenate([rows - gap for gap, rows in enumerate(later, start=1)])
        return mass(momenta[harder] + momenta[softer]), event[softer]

    def _plot(self, sample: Sample, pairs: dict[str, Pairs], reference: str) -> Plot:
        figure, (counts, ratios) = panels(2)
        edges = np.geomspace(min(self.masses) / STEP**1.5, max(self.masses) * STEP**1.5, 25)
        series = {name: (masses, sample.weights[event]) for name, (masses, event) in pairs.items()}
        histograms(counts, series, edges)
        heights = {k: np.histogram(x, edges, weights=w)[0] for k, (x, w) in series.items()}
        for rank, height in enumerate(heights.values()):
            ratio = height / np.where(heights[reference] > 0, heights[reference], np.nan)
            ratios.stairs(ratio, edges, baseline=None, color=f"C{rank}", linewidth=1 if rank else 2)
        for axes, label in ((counts, "pairs"), (ratios, f"over {reference}")):
            axes.set(xscale="log", xlabel="mass of two jets [GeV]", ylabel=label, title=sample.name)
            axes.set_xticks(self.masses[::2], [f"{at:g}" for at in self.masses[::2]])
            axes.minorticks_off()
        caption = "An algorithm that favoured a mass would show a peak in the ratio."
        return Plot(f"dijets_{sample.name}", caption, add_legend(figure))


def _bump(sample: Sample, pairs: Pairs, at: float) -> Estimate:
    """Return the log of the pairs in the window at a mass, over its sidebands' geometric mean."""
    masses, event = pairs
    window = np.digitize(masses, at * (1 - WINDOW) * STEP ** np.arange(-1, 3))
    # The rows are the lower sideband, the window and the upper sideband, by event.
    counts = np.array([np.bincount(event[window == k], None, len(sample)) for k in (1, 2, 3)])
    contents, powers = counts * sample.weights, np.array([-0.5, 1, -0.5])
    totals = contents.sum(axis=1) * np.sign(sample.weights.sum())
    variances = (contents * sample.weights).sum(axis=1)
    if (totals <= 0).any() or (totals**2 < LEAST_PAIRS * variances).any():
        return Estimate(np.nan, np.full(len(sample), np.nan))
    shares = contents / contents.sum(axis=1, keepdims=True)
    return Estimate(float(powers @ np.log(totals)), powers @ shares)
