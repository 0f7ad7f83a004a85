"""How pile-up shifts and smears a jet's pT, once it has been subtracted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from recolab.errors import InputError
from recolab.jets.data.events import Events
from recolab.jets.data.pileup import AREA, mitigation_obstacle
from recolab.jets.data.record import NONE
from recolab.jets.evaluation.figures import add_legend, draw_bins, panel_pairs, pt_range
from recolab.jets.evaluation.study import NO_HARD_COLLISIONS, Section, Study, area_obstacle
from recolab.jets.evaluation.tags import nearest_jets
from recolab.jets.models.clustering import Algorithm
from recolab.jets.models.sample import Sample
from recolab.jets.source import JetSource
from recolab.runs.reporting.estimates import Estimate, Measurement, median_and_width
from recolab.runs.reporting.scoreboard import Measure, Scores
from recolab.runs.results import Plot
from recolab.settings import check_number

EDGES = (20, 30, 40, 60, 100, 200, 500)  # GeV
SOFT = (20, 60)  # GeV; the jets of the headline table
MATCH_RADIUS = 0.3  # in rapidity and azimuth
TREATMENTS = ((AREA,), ("chs", AREA))
SHIFT = Measure("shift", "mean shift [GeV]")
MEDIAN = Measure("median_shift", "median shift [GeV]")
SPREAD = Measure("spread", "spread [GeV]")
MATCHED = Measure("matched", "matched [%]", 100)
RESPONSE = Measure("response", "pT / true pT")
RESOLUTION = Measure("resolution", "resolution")
IQR_OVER_SIGMA = 1.349  # of a normal distribution


class Matches(NamedTuple):
    """The true jets, which are those of the events without pile-up, and their pT under pile-up.

    Each array has a row for each true jet above 20 GeV.

    Attributes:
        event: The event of each true jet.
        true_pt: The true jet's pT in GeV.
        pt: The pT of the nearest jet under pile-up; NaN if none is within `MATCH_RADIUS`.
    """

    event: np.ndarray
    true_pt: np.ndarray
    pt: np.ndarray

    def between(self, low: float, high: float) -> "Matches":
        """Return the rows whose true pT is above `low` and at most `high`."""
        inside = (low < self.true_pt) & (self.true_pt <= high)
        return Matches(*(values[inside] for values in self))


@dataclass(frozen=True, kw_only=True)
class Response(Study):
    """Measures how pile-up shifts and smears jet pT after area subtraction, with and without `chs`.

    `chs` is charged-hadron subtraction, and is tried only if the events mark their charged pile-up.
    The first `events` events of each sample (a simulated process, or all the user's files) are
    pooled. The true jets are the same algorithm's jets without pile-up, also after area
    subtraction.

    Attributes:
        collisions: The mean numbers of pile-up collisions to add to simulated events. Each is
            measured separately. The user's events bring their own pile-up.
    """

    title = "Response under pile-up"
    events: int | None = 25
    collisions: Sequence[float] = (50, 140)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.collisions, Sequence) or not self.collisions:
            raise InputError("evaluator.response.collisions must be a list such as [50,140].")
        for each in self.collisions:
            check_number("Each of evaluator.response.collisions", each, 1, 1000)

    @override
    def skip_reason(self, source: JetSource) -> str:
        """Say why the study does not apply to `source`, or return "" if it does.

        The study needs the hard collisions' true particles, and events that allow area subtraction.
        """
        return area_obstacle(source) if source.knows_hard_collisions else NO_HARD_COLLISIONS

    @override
    def fill(self, section: Section) -> str:
        source, name = section.source, section.samples[0].name
        hard = [source.hard_collisions(each.name)[: self.events] for each in section.samples]
        clean = Events.concatenate(hard)
        truth = source.make_sample(name, clean, [AREA])
        crowded = dict(self._crowded(source, name, clean))

        keys = ("pile-up", "algorithm")
        soft = section.board("response", keys)
        binned = section.board("response", (*keys, "pT [GeV]"))
        shifts: dict[str, dict[str, Estimate | Measurement]] = {}
        figure, pairs = panel_pairs(len(crowded))
        for (label, sample), pair in zip(crowded.items(), pairs, strict=True):
            for algorithm_name, algorithm in section.drawn_for(sample).items():
                matches, row = _match(truth, sample, algorithm), (label, algorithm_name)
                of_soft = _shifts(sample, matches.between(*SOFT))
                soft.add(row, of_soft)
                shifts.setdefault(label, {})[algorithm_name] = of_soft[SHIFT]
                bins = [_ratios(sample, matches.between(*edges)) for edges in pairwise(EDGES)]
                for edges, scores in zip(pairwise(EDGES), bins, strict=True):
                    binned.add((*row, pt_range(*edges)), scores)
                rank = list(section.drawn).index(algorithm_name)
                for axes, measure in zip(pair, (RESPONSE, RESOLUTION), strict=True):
                    draw_bins(axes, EDGES, [each[measure] for each in bins], algorithm_name, rank)
            pair[0].axhline(1, color="0.6", linestyle=":")
            pair[0].set(title=label, xlabel="true pT [GeV]", ylabel="response")
            pair[1].set(title=label, xlabel="true pT [GeV]", ylabel="resolution", ylim=(0, None))
        if shifts:
            label, by_algorithm = next(iter(shifts.items()))
            title = f"Shift of jets of {pt_range(*SOFT)} GeV, in GeV: {label}"
            section.headline(title, by_algorithm, lower_wins=True, unit="")
        caption = (
            "The response is the mean of pT over true pT. The resolution, like the spread above, "
            f"is an interquartile range over {IQR_OVER_SIGMA}, which a normal distribution has as "
            "its standard deviation."
        )
        section.show(
            soft.table("shifts", f"Jets of a true pT from {pt_range(*SOFT)} GeV."),
            Plot("pileup_response", caption, add_legend(figure)),
            binned.table("pileup_response", "The same as a table."),
        )
        return (
            f"On {len(clean):,} events. An algorithm's true jets are its own on the hard collision "
            "alone. They have area subtraction too, since that takes out the underlying event. "
            f"Each is compared with the nearest jet under pile-up, within {MATCH_RADIUS:g}."
        )

    def _crowded(self, source: JetSource, name: str, clean: Events) -> Iterator[tuple[str, Sample]]:
        """Yield a label and a sample for each amount of pile-up and each usable treatment."""
        if source.path is None:
            levels = {
                f"{mean:g} collisions": source.add_pileup(name, clean, mean)
                for mean in self.collisions
            }
        else:
            levels = {"as read": source.raw[name][: self.events]}
        for level, events in levels.items():
            for methods in TREATMENTS:
                if not any(
                    mitigation_obstacle(events, method, source.max_eta) for method in methods
                ):
                    yield (
                        f"{level}, {' + '.join(methods)}",
                        source.make_sample(name, events, methods),
                    )


def _match(truth: Sample, crowded: Sample, algorithm: Algorithm) -> Matches:
    true, jets = truth.jets(algorithm), crowded.jets(algorithm)
    hard = true.pt > EDGES[0]
    nearest = nearest_jets(true.momenta[hard], true.event[hard], jets, jets.pt > 0, MATCH_RADIUS)
    pt = np.where(nearest == NONE, np.nan, np.append(jets.pt, 0)[nearest])
    return Matches(true.event[hard], true.pt[hard], pt)


def _shifts(sample: Sample, matches: Matches) -> Scores:
    mean, median, spread = _summary(sample, matches.pt - matches.true_pt, matches.event)
    matched = sample.mean(~np.isnan(matches.pt), matches.event)
    return {SHIFT: mean, MEDIAN: median, SPREAD: spread, MATCHED: matched}


def _ratios(sample: Sample, matches: Matches) -> Scores:
    mean, _, spread = _summary(sample, matches.pt / matches.true_pt, matches.event)
    return {RESPONSE: mean, RESOLUTION: spread}


def _summary(
    sample: Sample, values: np.ndarray, event: np.ndarray
) -> tuple[Estimate, Measurement, Measurement]:
    """Return the mean, the median, and a spread that a few wrong matches do not rule."""
    median, width = median_and_width(values, sample.weights[event])
    spread = Measurement(width.value / IQR_OVER_SIGMA, width.error / IQR_OVER_SIGMA)
    return sample.mean(values, event), median, spread
