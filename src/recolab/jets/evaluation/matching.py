"""How many partons get a jet, and how well that jet matches them."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from recolab.jets.data.kinematics import (
    azimuth,
    azimuth_gap,
    rapidity,
    transverse_momentum,
)
from recolab.jets.data.record import NONE
from recolab.jets.evaluation.figures import Weighted, add_legend, histograms, panels
from recolab.jets.evaluation.study import Section, Study
from recolab.jets.evaluation.tags import TAG_RADIUS, Tags
from recolab.runs.reporting.estimates import Estimate
from recolab.runs.reporting.scoreboard import Measure
from recolab.runs.results import Plot

TAGGED = Measure("tagged", "tagged [%]", 100)
B_JETS = Measure("b_jets", "b jets an event")
PT_GAP = Measure("pt_gap", "|ΔpT| [GeV]")
RAPIDITY_GAP = Measure("rapidity_gap", "|Δy|")
AZIMUTH_GAP = Measure("azimuth_gap", "|Δφ|")


@dataclass(frozen=True, kw_only=True)
class Matching(Study):
    """Counts the partons that tag a jet, and compares that jet's pT and direction with theirs.

    A parton tags the nearest jet that passes the cuts, if that lies within `TAG_RADIUS`.
    """

    title, needs = "Tagging", "partons"

    @override
    def fill(self, section: Section) -> str:
        board, b_jets, responses = section.board("tags"), {}, {}
        for sample in section.samples:
            tags = {
                name: Tags(sample, sample.jets(each)) for name, each in section.algorithms.items()
            }
            for name, each in tags.items():
                board.add((sample.name, name), _scores(each))
            responses[sample.name] = {name: _response(tags[name]) for name in section.drawn}
            b_jets[sample.name] = {
                name: (tags[name].b_jets(), sample.weights) for name in section.drawn
            }
        caption = "The gaps are means over tagged partons, between each and its jet."
        section.show(
            board.table("tags", caption),
            _plot("b_jets", b_jets, np.arange(-0.5, 5), "separate b jets", "events"),
            _plot("response", responses, np.linspace(0, 2, 31), "jet pT / parton pT", "partons"),
        )
        return (
            "Each quark or gluon of the hard process tags the nearest jet that passes the cuts, if "
            f"it lies within {TAG_RADIUS} in rapidity and azimuth."
        )


def _scores(tags: Tags) -> dict[Measure, Estimate]:
    tagged, mean = tags.jet != NONE, tags.sample.mean
    partons, jets = tags.momenta[tagged], tags.jets.momenta[tags.jet[tagged]]
    gaps = {
        PT_GAP: np.abs(transverse_momentum(jets) - transverse_momentum(partons)),
        RAPIDITY_GAP: np.abs(rapidity(jets) - rapidity(partons)),
        AZIMUTH_GAP: azimuth_gap(azimuth(jets), azimuth(partons)),
    }
    return {
        TAGGED: mean(tagged, tags.event),
        B_JETS: mean(tags.b_jets()),
        **{name: mean(gap, tags.event[tagged]) for name, gap in gaps.items()},
    }


def _response(tags: Tags) -> Weighted:
    tagged = tags.jet != NONE
    ratios = tags.jets.pt[tags.jet[tagged]] / transverse_momentum(tags.momenta[tagged])
    return ratios, tags.sample.weights[tags.event[tagged]]


def _plot(
    name: str, series: dict[str, dict[str, Weighted]], edges: np.ndarray, x: str, y: str
) -> Plot:
    figure, all_axes = panels(len(series), columns=4)
    for axes, (sample, values) in zip(all_axes, series.items(), strict=True):
        histograms(axes, values, edges)
        axes.set(title=sample, xlabel=x, ylabel=y)
    return Plot(name, f"The {y} by {x}.", add_legend(figure))
