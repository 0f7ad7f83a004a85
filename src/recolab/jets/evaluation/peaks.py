"""Resonances rebuilt from tagged jets: the score by which the algorithm is tuned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from matplotlib.figure import Figure
from typing_extensions import override

from recolab.errors import InputError
from recolab.jets.evaluation.baselines import anti_kt
from recolab.jets.evaluation.figures import add_legend, histograms, panels
from recolab.jets.evaluation.study import Section, Study
from recolab.jets.evaluation.tags import WINDOW, Resonances, Tags
from recolab.jets.models.baselines.fixed_radius import Baseline
from recolab.jets.models.baselines.variable_r import VariableR
from recolab.jets.models.learnt.definition import LearntDefinition
from recolab.jets.simulation.processes import PROCESSES
from recolab.jets.source import FILES, JetSource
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

TagsByName = dict[str, Tags]  # by algorithm


@dataclass(frozen=True, kw_only=True)
class Peaks(Study):
    """Rebuilds bosons and their parents from tagged jets, and counts those in the mass window.

    The window is 15% either side of the true mass. A sample's "lead" is the model's share of bosons
    in the window, minus that of the best anti-kT or Variable-R. The metric `peaks/objective` is the
    minimum of (lead - goal) over the samples and of (mean lead - `mean_goal`), so it is positive if
    all goals are exceeded. `peaks/scaled_objective` is the same with each algorithm's mass scale
    fitted.

    Attributes:
        goals: From a sample's name to the lead that it should reach, as a fraction. A sample that
            is not named has the goal 0.
        mean_goal: The goal for the mean lead over all samples.
    """

    title, needs = "Mass peaks", "bosons"
    goals: Mapping[str, float] = field(default_factory=dict)
    mean_goal: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("evaluator.peaks.mean_goal", self.mean_goal, -1, 1)
        for sample in self.goals:
            check_choice("A sample in evaluator.peaks.goals", sample, [*PROCESSES, FILES])

    def idle_settings(self, command: str, source: JetSource) -> dict[str, str]:
        """Map each goal that lacks its sample, or any baseline, to why it has no effect."""
        samples = source.processes if source.path is None else [FILES]
        idle = {
            f"goals.{name}": "without that sample" for name in self.goals if name not in samples
        }
        if not self.rivals.to_beat():
            idle |= dict.fromkeys(("goals", "mean_goal"), "without anti-kT or Variable-R to beat")
        return idle

    @override
    def fill(self, section: Section) -> str:
        tagged: dict[str, TagsByName] = {}
        for sample in section.samples:
            tagged[sample.name] = {
                name: Tags(sample, sample.jets(each)) for name, each in section.algorithms.items()
            }
        for scaled in (False, True):
            self._against_the_best(section, tagged, scaled)
        _show_resonances(section, tagged, "bosons", "Bosons that decay to quarks")
        _show_resonances(section, tagged, "cascades", "Their parents")
        _show_purity(section, tagged)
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
        """Add the headlines, the leads over each family of baselines, and the objective."""
        prefix, window = ("scaled_", "scaled mass window") if scaled else ("", "mass window")
        board = section.board("peaks", keys=("sample, scale fitted" if scaled else "sample",))
        model = section.model_name

        def percent(name: str, heading: str) -> Measure:
            return Measure(prefix + name, heading, 100)

        lead = percent("lead", "lead over the best [points]")
        leads: dict[Measure, list[Estimate]] = {}  # one for each sample
        best_radii = []
        for sample, tags in tagged.items():
            shares = {
                name: each.bosons.scaled_share() if scaled else each.bosons.share()
                for name, each in tags.items()
            }
            section.headline(f"Bosons in the {window}, {sample}", shares)
            best = self._best_of_each_family(shares)
            if not best:
                continue
            row, gaps = {percent(model, f"{model} [%]"): shares[model]}, {}
            for family, name in best.items():
                row[percent(family, f"{family} [%]")] = shares[name]
                lead_over_family = percent(f"lead_over_{family}", f"lead over {family} [points]")
                gaps[lead_over_family] = shares[model] - shares[name]
            gaps[lead] = min(gaps.values(), key=lambda gap: gap.value)
            board.add((sample,), row | gaps)
            best_radii.append(best.get("anti-kT", ""))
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
        surpluses.append(means[lead].value - self.mean_goal)
        section.metrics[f"peaks/{prefix}objective"] = min(surpluses)

        caption = f"Bosons in the {window}. Anti-kT has each sample's best radius."
        table = board.table(f"{prefix}window", caption)
        del table.frame[lead.heading]
        table.frame["best radius"] = [*best_radii, ""][: len(table.frame)]  # the mean has none
        section.show(table)

    def _best_of_each_family(self, shares: dict[str, Estimate]) -> dict[str, str]:
        """Name the anti-kT with the highest share. Each Variable-R is a family of its own."""
        best = {}
        if names := anti_kt(self.rivals.radii):
            best["anti-kT"] = max(names, key=lambda name: shares[name].value)
        return best | {name: name for name in self.rivals.variable_r()}


@dataclass(frozen=True, kw_only=True)
class Scan(Study):
    """Counts the bosons in the mass window as the size of the model's jets is varied.

    Attributes:
        factors: The factors that multiply the model's `cutoff`, one for each point of the scan; or,
            in a model that has none, its `radius`, `rho` or `scale`.
    """

    title, needs = "Cut-off scan", "bosons"
    events: int | None = 500
    factors: Sequence[float] = (0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4)

    @override
    def fill(self, section: Section) -> str:
        model, samples = section.model, section.samples
        setting = SIZE_SETTINGS.get(type(model), "cutoff")
        models = {}
        for factor in sorted(self.factors):
            cutoff = getattr(model, setting) * factor
            try:
                models[cutoff] = replace(model, **{setting: cutoff})
            except InputError:
                section.remarks.add(f"The model does not take a {setting} of {cutoff:.3g}.")
        cutoffs = list(models)
        if not cutoffs:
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
    """Return the unweighted mean of estimates from independent samples, with its error."""
    shifts = np.concatenate([each.shifts for each in estimates]) / len(estimates)
    return Estimate(float(np.mean([each.value for each in estimates])), shifts)


def _show_resonances(section: Section, tagged: dict[str, TagsByName], kind: str, what: str) -> None:
    """Add the table and the mass peaks of one `kind` of resonance: "bosons" or "cascades"."""
    board, drawn = section.board(kind), {}
    for sample, tags in tagged.items():
        resonances = {name: getattr(each, kind) for name, each in tags.items()}
        if len(resonances[section.model_name].event):
            _score(board, sample, resonances)
            drawn[sample] = {name: resonances[name] for name in section.drawn}
    if drawn:
        caption = f"{what}. The lead's error is that of the difference on the same events."
        plot = Plot(kind, f"{what}, with the window shaded.", _mass_peaks(drawn))
        section.show(board.table(kind, caption), plot)


def _score(board: Scoreboard, sample: str, resonances: dict[str, Resonances]) -> None:
    """Add a row for each algorithm, of which the first is the model."""
    shares = {name: (each.share(), each.scaled_share()) for name, each in resonances.items()}
    model, scaled_model = next(iter(shares.values()))
    for rank, (name, each) in enumerate(resonances.items()):
        share, scaled = shares[name]
        median, width = each.median_and_width()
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


def _show_purity(section: Section, tagged: dict[str, TagsByName]) -> None:
    """Add signal loss against background, for samples whose particles have a known ancestry."""
    traced = {
        sample: tags
        for sample, tags in tagged.items()
        if "boson" in tags[section.model_name].sample.events.particles.fields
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
