"""Resonances rebuilt from tagged jets: the score by which the algorithm is tuned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from matplotlib.figure import Figure

from recolab.errors import InputError
from recolab.jets.evaluation.study import Section, Study, add_legend, histograms, panels
from recolab.jets.evaluation.tags import WINDOW, Resonances, Tags
from recolab.jets.models.baselines.algorithms import Baseline, anti_kt
from recolab.jets.models.baselines.variable_r import VariableR
from recolab.jets.models.learnt.definition import LearntDefinition
from recolab.jets.simulation.processes import PROCESSES
from recolab.jets.source import FILES, JetData
from recolab.runs.reporting.estimates import Estimate, Measurement
from recolab.runs.reporting.scoreboard import Measure, Scoreboard
from recolab.runs.results import Plot
from recolab.settings import check_choice, check_number

FOUND = Measure("found", "found [%]", 100)
IN_WINDOW = Measure("in_window", "in window [%]", 100)
LEAD = Measure("lead", "the model's lead [points]", 100)
SCALE = Measure("scale", "fitted scale")
SCALED = Measure("scaled_in_window", "in scaled window [%]", 100)
SCALED_LEAD = Measure("scaled_lead", "scaled lead [points]", 100)
MEDIAN = Measure("median", "median [GeV]")
WIDTH = Measure("width", "IQR [GeV]")
LOSS = Measure("signal_loss", "signal loss [GeV]")
BACKGROUND = Measure("background", "background [GeV]")
STEP = Measure("step", "change from the row above [points]", 100)

SIZE_SETTINGS = {Baseline: "radius", VariableR: "rho", LearntDefinition: "scale"}

TagsByName = dict[str, Tags]


@dataclass(frozen=True, kw_only=True)
class Peaks(Study):
    """`peaks/objective` is the worst sample's lead over its best standard rival, less its goal.

    If the mean lead less `mean_goal` is lower, it is that. `peaks/scaled_objective` is the same
    with each algorithm's mass scale fitted.
    """

    title, needs = "Mass peaks", "bosons"
    goals: Mapping[str, float] = field(default_factory=dict)
    mean_goal: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("evaluator.peaks.mean_goal", self.mean_goal, -1, 1)
        for sample in self.goals:
            check_choice("A sample in evaluator.peaks.goals", sample, [*PROCESSES, FILES])

    def idle_settings(self, command: str, data: JetData) -> dict[str, str]:
        samples = data.processes if data.path is None else [FILES]
        idle = {
            f"goals.{name}": "without that sample" for name in self.goals if name not in samples
        }
        if not self.rivals.to_beat():
            idle |= dict.fromkeys(("goals", "mean_goal"), "without anti-kT or Variable-R to beat")
        return idle | super().idle_settings(command, data)

    def fill(self, section: Section) -> str:
        tagged = {
            sample.name: {
                name: Tags(sample, sample.jets(each)) for name, each in section.algorithms.items()
            }
            for sample in section.samples
        }
        for scaled in (False, True):
            self._against_the_best(section, tagged, scaled)
        for kind, what in (
            ("bosons", "Bosons that decay to quarks"),
            ("cascades", "Their parents"),
        ):
            board, drawn = section.board(kind), {}
            for sample, tags in tagged.items():
                resonances = {name: getattr(each, kind) for name, each in tags.items()}
                if len(resonances[section.name].event):
                    _score(board, sample, resonances)
                    drawn[sample] = {name: resonances[name] for name in section.drawn}
            if drawn:
                caption = f"{what}. The lead's error is that of the difference on the same events."
                plot = Plot(kind, f"{what}, with the window shaded.", _mass_peaks(drawn))
                section.show(board.table(kind, caption), plot)
        _purity(section, tagged)
        return (
            "A resonance is found if each of its quarks tags a separate jet, and is in the window "
            f"if those jets' mass lies within {WINDOW:.0%} of its own. Shares are of all that were "
            "made. The scaled window moves to where it holds the most, for each algorithm and "
            "sample, so that none wins by a shift; each fifth of the events is scored with the "
            "scale that was fitted on the rest."
        )

    def _against_the_best(
        self, section: Section, tagged: dict[str, TagsByName], scaled: bool
    ) -> None:
        key, window = ("scaled_", "scaled mass window") if scaled else ("", "mass window")
        board = section.board("peaks", keys=("sample, scale fitted" if scaled else "sample",))
        name = section.name
        families = {"anti-kT": list(anti_kt(self.rivals.radii))}
        families |= {rival: [rival] for rival in self.rivals.variable_r()}
        leads: dict[Measure, list[Estimate]] = {}
        lead, radii = Measure(f"{key}lead", "lead over the best [points]", 100), []
        for sample, tags in tagged.items():
            shares = {
                each: t.bosons.scaled_share() if scaled else t.bosons.share()
                for each, t in tags.items()
            }
            section.headline(f"Bosons in the {window}, {sample}", shares)
            best = {
                family: max(names, key=lambda each: shares[each].value)
                for family, names in families.items()
                if names
            }
            if not best:
                continue
            row = {Measure(key + name, f"{name} [%]", 100): shares[name]}
            row |= {Measure(key + k, f"{k} [%]", 100): shares[v] for k, v in best.items()}
            gaps = {
                Measure(f"{key}lead_over_{k}", f"lead over {k} [points]", 100): shares[name]
                - shares[v]
                for k, v in best.items()
            }
            gaps[lead] = min(gaps.values(), key=lambda gap: gap.value)
            board.add((sample,), row | gaps)
            radii.append(best.get("anti-kT", ""))
            for measure, gap in gaps.items():
                leads.setdefault(measure, []).append(gap)
        if not leads:
            return
        means = {measure: mean_of_samples(gaps) for measure, gaps in leads.items()}
        if len(tagged) > 1:
            board.add(("mean",), means)
        surpluses = [
            gap.value - self.goals.get(sample, 0.0)
            for sample, gap in zip(tagged, leads[lead], strict=True)
        ]
        section.metrics[f"peaks/{key}objective"] = min(
            *surpluses, means[lead].value - self.mean_goal
        )
        caption = f"Bosons in the {window}. Anti-kT has each sample's best radius."
        table = board.table(f"{key}window", caption, headline=True)
        del table.frame[lead.heading]
        table.frame["best radius"] = [*radii, ""][: len(table.frame)]
        section.show(table)


@dataclass(frozen=True, kw_only=True)
class Scan(Study):
    """The model with its cut-off, or else its radius, rho or scale, times each factor."""

    title, needs = "Cut-off scan", "bosons"
    events: int | None = 500
    factors: Sequence[float] = (0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4)

    def fill(self, section: Section) -> str:
        model, samples = section.model, section.samples
        setting = SIZE_SETTINGS.get(type(model), "cutoff")
        models = {}
        for cutoff in (getattr(model, setting) * factor for factor in sorted(self.factors)):
            try:
                models[cutoff] = replace(model, **{setting: cutoff})
            except InputError:
                section.remarks.add(f"The model does not take a {setting} of {cutoff:.3g}.")
        if not (cutoffs := list(models)):
            return "Nothing is scanned."
        board = section.board("scan", keys=("sample", "cut-off"))
        figure, all_axes = panels(len(samples))
        for axes, sample in zip(all_axes, samples, strict=True):
            shares = []
            for cutoff in cutoffs:
                jets = sample.jets(models[cutoff])
                shares.append(Tags(sample, jets).bosons.share())
                step = {STEP: shares[-1] - shares[-2]} if len(shares) > 1 else {}
                board.add((sample.name, f"{cutoff:.4g}"), {IN_WINDOW: shares[-1], **step})
            values, errors = 100 * np.transpose([(share.value, share.error) for share in shares])
            axes.errorbar(cutoffs, values, errors, marker="o")
            axes.axvline(getattr(model, setting), color="0.6", linestyle=":")
            axes.set(title=sample.name, xlabel=setting, ylabel=IN_WINDOW.heading, ylim=(0, None))
        caption = "The dotted line is the model's cut-off. All points share their events."
        section.show(
            Plot("scan", caption, figure), board.table("scan", "Bosons in the mass window.")
        )
        return f"On the first {len(samples[0]):,} events of each sample."


def mean_of_samples(estimates: Sequence[Estimate]) -> Estimate:
    """The plain mean of estimates from independent samples."""
    shifts = np.concatenate([each.shifts for each in estimates]) / len(estimates)
    return Estimate(float(np.mean([each.value for each in estimates])), shifts)


def _score(board: Scoreboard, sample: str, resonances: dict[str, Resonances]) -> None:
    shares = {name: (each.share(), each.scaled_share()) for name, each in resonances.items()}
    model, scaled_model = next(iter(shares.values()))
    for rank, (name, each) in enumerate(resonances.items()):
        (share, scaled), (median, width) = shares[name], each.median_and_width()
        found = each.sample.mean(each.found, each.event)
        board.add((sample, name), {FOUND: found, MEDIAN: median, WIDTH: width, IN_WINDOW: share})
        board.add((sample, name), {SCALE: Measurement(each.scale(), 0.0), SCALED: scaled})
        if rank:
            board.add((sample, name), {LEAD: model - share, SCALED_LEAD: scaled_model - scaled})


def _mass_peaks(drawn: dict[str, dict[str, Resonances]]) -> Figure:
    figure, all_axes = panels(len(drawn))
    for axes, (sample, resonances) in zip(all_axes, drawn.items(), strict=True):
        true_mass = float(np.median(next(iter(resonances.values())).true_mass))
        masses = {name: (each.mass, each.weights) for name, each in resonances.items()}
        histograms(axes, masses, np.linspace(0.25, 2, 36) * true_mass)
        axes.axvspan(true_mass * (1 - WINDOW), true_mass * (1 + WINDOW), color="0.92", zorder=0)
        axes.set(title=sample, xlabel="mass of the jets [GeV]", ylabel="resonances")
    return add_legend(figure)


def _purity(section: Section, tagged: dict[str, TagsByName]) -> None:
    """Signal loss against background, for samples whose particles have a known ancestry."""
    traced = {
        sample: tags
        for sample, tags in tagged.items()
        if "boson" in tags[section.name].sample.events.particles.fields
    }
    if not traced:
        return
    board = section.board("bosons")
    figure, all_axes = panels(len(traced))
    for axes, (sample, tags) in zip(all_axes, traced.items(), strict=True):
        families: dict[str, list[tuple[float, ...]]] = {}
        for name, each in tags.items():
            loss, background = (
                each.sample.mean(values, each.bosons.event) for values in each.loss_and_background()
            )
            board.add((sample, name), {LOSS: loss, BACKGROUND: background})
            point = (background.value, loss.value, loss.error, background.error)
            families.setdefault(name.split()[0], []).append(point)
        for family, points in families.items():
            axes.errorbar(*np.transpose(sorted(points)), marker="o", markersize=4, label=family)
        axes.set(title=sample, xlabel=BACKGROUND.heading, ylabel=LOSS.heading)
    caption = (
        "Means over found bosons. Signal loss is the mass of a boson's accepted descendants less "
        "that of those in its jets; background is the mass of the jets' other constituents."
    )
    plot = Plot("purity", "Lower left is better. Lines join radii.", add_legend(figure))
    section.show(board.table("purity", caption), plot)
