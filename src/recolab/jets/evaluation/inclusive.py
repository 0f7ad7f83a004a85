"""What jets look like without any truth: their pT spectrum, and their size against pT."""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from typing_extensions import override

from recolab.jets.data.grid import MOST_REACH
from recolab.jets.evaluation.figures import (
    add_legend,
    draw_bins,
    log_scale,
    panel_pairs,
    panels,
    pt_range,
)
from recolab.jets.evaluation.study import Section, Study
from recolab.jets.models.areas import disc_radius, jets_with_areas
from recolab.jets.models.baselines.fixed_radius import Baseline
from recolab.jets.models.clustering import Algorithm
from recolab.jets.models.sample import Sample
from recolab.jets.source import MINIMUM_BIAS
from recolab.runs.reporting.estimates import Estimate
from recolab.runs.reporting.scoreboard import Measure
from recolab.runs.results import Plot

SPECTRUM_EDGES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 21, 25, 30, 36, 45, 60, 80, 110, 150, 200)
FALLING_UP_TO = 45  # GeV; a sample's own cut on its partons makes a rise above this
RADIUS_EDGES = (5, 10, 15, 20, 30, 40, 60, 100, 200, 500)
RISE = Measure("largest_rise", "largest rise [standard errors]")
RATIO = Measure("largest_ratio", "largest ratio to the reference")
PRECISE = 0.1  # the relative error under which a bin's ratio counts


@dataclass(frozen=True, kw_only=True)
class Inclusive(Study):
    """Draws the pT spectrum of all jets, and checks that it falls with no hole or bump.

    Samples with bosons are shown only if there are no others, and are not scored. If the events are
    simulated, a minimum-bias sample is added.

    Attributes:
        reference_radius: The radius of the anti-kT jets by whose spectrum the others are divided.
    """

    title = "Inclusive jet spectrum"
    reference_radius: float = 0.6

    @override
    def fill(self, section: Section) -> str:
        reference, samples = Baseline("anti-kT", self.reference_radius), section.samples
        if section.source.path is None and MINIMUM_BIAS not in section.source.processes:
            samples = [*samples, section.source.minimum_bias.head(self.events)]
        # Bosons make a peak of their own.
        plain = [sample for sample in samples if "bosons" not in sample.truth]
        board, shown = section.board("inclusive"), plain or samples
        figure, pairs = panel_pairs(len(shown))
        for sample, (rates, ratios) in zip(shown, pairs, strict=True):
            usual = _spectrum(sample, reference)
            for rank, (name, algorithm) in enumerate(section.drawn.items()):
                bins = _spectrum(sample, algorithm)
                over = [ours / theirs for ours, theirs in zip(bins, usual, strict=True)]
                draw_bins(rates, SPECTRUM_EDGES, bins, name, rank)
                draw_bins(ratios, SPECTRUM_EDGES, over, name, rank)
                if plain:
                    precise = [each for each in over if each.error < PRECISE * each.value]
                    scores = {RISE: _largest_rise(bins)}
                    if precise:
                        scores[RATIO] = max(precise, key=lambda each: each.value)
                    board.add((sample.name, name), scores)
            rates.set(title=sample.name, ylabel="jets an event and GeV")
            log_scale(rates)
            ratios.set(title=sample.name, ylabel=f"over {reference}", ylim=(0, 3.5))
        caption = "A hole or a bump here would be the algorithm's own."
        section.show(Plot("inclusive", caption, add_legend(figure)))
        if plain:
            caption = (
                f"The rise is the largest step up between any two bins under {FALLING_UP_TO} GeV. "
                f"It is under 2 or so for a falling spectrum. The reference is {reference}."
            )
            section.show(board.table("inclusive", caption))
        return "Every jet counts here, also below the cut on pT and with one constituent."


@dataclass(frozen=True, kw_only=True)
class Radius(Study):
    """Measures the effective radius against pT: that of a disc with a jet's active area.

    The first `events` events of each sample are pooled. The pT is before any area subtraction.
    """

    title = "Effective radius"
    events: int | None = 50

    @override
    def fill(self, section: Section) -> str:
        sample, board = Sample.pooled(section.samples), section.board("radius", ("pT [GeV]",))
        figure, (axes,) = panels(1)
        reach = float(np.clip(sample.cuts.max_eta, 0.1, MOST_REACH))
        for rank, (name, algorithm) in enumerate(section.drawn.items()):
            jets = jets_with_areas(sample.momenta, sample.counts, algorithm, reach, sample.workers)
            assert jets.areas is not None
            radii, bins = disc_radius(jets.areas), []
            for low, high in pairwise(RADIUS_EDGES):
                inside = (low < jets.pt) & (jets.pt <= high)
                bins.append(sample.mean(radii[inside], jets.event[inside]))
                board.add((pt_range(low, high),), {Measure.of(name): bins[-1]})
            draw_bins(axes, RADIUS_EDGES, bins, name, rank)
        axes.set(ylabel="effective radius", ylim=(0, 1.1))
        caption = "The mean effective radius. Neighbours and the edge of the acceptance lower it."
        section.show(Plot("radius", caption, add_legend(figure)), board.table("radius", caption))
        return (
            f"On {len(sample):,} events. A jet's effective radius is that of a disc with the area "
            "from which the jet takes soft particles. The pT is before any area subtraction."
        )


def _spectrum(sample: Sample, algorithm: Algorithm) -> list[Estimate]:
    """Return the mean number of jets per event and GeV, in each bin of `SPECTRUM_EDGES`."""
    jets = sample.jets(algorithm)
    return [
        sample.mean(jets.per_event((low < jets.pt) & (jets.pt <= high), len(sample)) / (high - low))
        for low, high in pairwise(SPECTRUM_EDGES)
    ]


def _largest_rise(bins: list[Estimate]) -> Estimate:
    """Find the most by which a soft bin lies above an earlier one, in errors of the difference."""
    soft = bins[: SPECTRUM_EDGES.index(FALLING_UP_TO)]
    steps = [later - earlier for earlier, later in combinations(soft, 2)]
    rises = [step.value / step.error for step in steps if step.error]
    return Estimate(max(rises, default=np.nan), np.zeros(0))
