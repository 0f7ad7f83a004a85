"""The tables, metrics and headlines that the reports on tracks and seeds share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from recolab.runs.reporting.scoreboard import Measure, Scoreboard, with_error
from recolab.runs.results import Headline, Table
from recolab.tracking.evaluation.rates import Rate, Rates
from recolab.tracking.models.selector import Stopwatch

MODEL = "model"  # among the methods, the name of the one that is being evaluated


@dataclass
class Tally:
    """What has been measured of one method so far: a row of the report.

    Attributes:
        title: The method's name in tables and legends.
        rates: Its rates, by name.
        stopwatch: The CPU time of its steps, summed over the events.
    """

    title: str
    rates: Rates = field(default_factory=lambda: defaultdict(Rate))
    stopwatch: Stopwatch = field(default_factory=Stopwatch)


Tallies = Mapping[str, Tally]  # by the method's name in metrics; `MODEL` comes first


def rate_tables(
    prefix: str, tallies: Tallies, definitions: str
) -> tuple[list[Table], dict[str, float]]:
    """Tabulate each method's rates, and the model's paired difference from each other method.

    Args:
        prefix: The start of the tables' and the metrics' names.
        tallies: The methods.
        definitions: The caption of the first table, which explains the rates.

    Returns:
        The two tables, in percent; and the metrics `<prefix>/<method>/<rate>` and
        `<prefix>/model_minus_<method>/<rate>`, as fractions, each with its `_error`.
    """
    metrics: dict[str, float] = {}
    values, differences = (Scoreboard(prefix, ("method",), metrics) for _ in range(2))
    for method, tally in tallies.items():
        scores = {_percent(name, ".3f"): rate.estimate for name, rate in tally.rates.items()}
        values.add((tally.title,), scores, name=method)
    for method, tally in tallies.items():
        if method != MODEL:
            gains = {
                _percent(name, "+.3f"): tallies[MODEL].rates[name].estimate - rate.estimate
                for name, rate in tally.rates.items()
            }
            differences.add((tally.title,), gains, name=f"{MODEL}_minus_{method}")
    paired = "This model minus each other method, in points, with errors paired by event."
    tables = [
        values.table(prefix, definitions),
        differences.table(f"{prefix}_differences", paired),
    ]
    return tables, metrics


def rate_headline(title: str, tallies: Tallies, rate: str, baselines: Sequence[str]) -> Headline:
    """Put the model's value of one `rate` beside the highest value among the `baselines`."""

    def in_percent(method: str) -> str:
        estimate = tallies[method].rates[rate].estimate
        return with_error(100 * estimate.value, 100 * estimate.error, ".2f") + "%"

    best = max(baselines, key=lambda method: tallies[method].rates[rate].estimate.value)
    return Headline(title, in_percent(MODEL), tallies[best].title, in_percent(best))


def time_table(prefix: str, tallies: Tallies, events: int) -> tuple[Table, dict[str, float]]:
    """Tabulate the CPU time of each timed method's steps, in milliseconds per event.

    Returns:
        The table, and each method's total as the metric `<prefix>/<method>/milliseconds`.
    """
    rows, metrics = [], {}
    for method, tally in tallies.items():
        steps = {step: 1e3 * total / events for step, total in tally.stopwatch.seconds.items()}
        if steps:
            rows.append({"method": tally.title, "total": sum(steps.values()), **steps})
            metrics[f"{prefix}/{method}/milliseconds"] = sum(steps.values())
    caption = "Milliseconds of CPU an event for each step. Reading files is not counted."
    return Table(f"{prefix}_time", caption, pd.DataFrame(rows)), metrics


def _percent(rate: str, form: str) -> Measure:
    return Measure(rate, f"{rate} (%)", scale=100, form=form)
