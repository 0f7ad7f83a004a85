"""One table and plots for the runs of a sweep."""

import fnmatch
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recolab.errors import InputError
from recolab.runs.record import RunRecord, find_runs
from recolab.runs.results import Plot, Results, Table, literal

MOST_PANELS = 12  # metrics in a plot against a setting


def compare(runs: str, patterns: Sequence[str]) -> Results:
    """Compare the runs of a sweep in tables and plots. Runs that differ only in seed are repeats.

    The settings are read from each run's command line, not from its config.

    Args:
        runs: A sweep's folder, or a glob of run folders.
        patterns: The metrics to show, with wildcards, such as `test/*`.

    Returns:
        Each metric's mean and standard deviation over the repeats, for each combination of the
        settings that differ between the runs' command lines. Unfinished runs are listed, and left
        out.

    Raises:
        InputError: If no run is found or has finished, if a run's metrics cannot be read, or if no
            metric matches `patterns`.
    """
    folders = find_runs(runs)
    records = [RunRecord.read(folder) for folder in folders]
    settings = _varied_settings(records)
    listing = pd.DataFrame(
        {
            "run": [str(folder) for folder in folders],
            "status": [record.status for record in records],
            "error": [record.error for record in records],
        }
    ).join(settings)
    done = listing["status"] == "finished"
    if not done.any():
        raise InputError(f"No run in {runs} has finished. {folders[0]}: {records[0].error}".strip())
    metrics = pd.DataFrame([_metrics(folders[row]) for row in done.index[done]], done.index[done])
    shown = list(dict.fromkeys(n for p in patterns for n in fnmatch.filter(metrics.columns, p)))
    if not shown:
        raise InputError(
            f"No run has a metric like {list(patterns)}. Choose with 'metrics=[PATTERN]' from "
            f"{', '.join(metrics.columns[:8])} and so on."
        )

    settings = settings[done].drop(columns="seed", errors="ignore")
    keys = [settings[name] for name in settings] or [
        pd.Series("all", metrics.index, name="runs of")
    ]
    groups = metrics.groupby(keys, sort=False)
    means, spreads = groups.mean(), groups.std()
    cells = pd.DataFrame({name: list(map(_cell, means[name], spreads[name])) for name in shown})
    table = groups.size().rename("runs").reset_index().join(cells)
    everything = pd.concat({"mean": means.stack(), "std": spreads.stack()}, axis="columns")
    everything = everything.rename_axis([*means.index.names, "metric"]).reset_index()

    exhibits: list[Table | Plot] = [
        Table("comparison", "Mean ± standard deviation over seeds.", table),
        Table("headline", "The same, by metric.", _by_metric(table, shown), headline=True),
        Plot("metrics", "Each run, and the mean and spread of all.", _overall(metrics[shown])),
    ]
    for index, name in enumerate(settings, start=1):
        figure = _against(settings[name], metrics[shown[:MOST_PANELS]])
        exhibits.append(Plot(f"setting_{index}", f"Each run, against {name}.", figure))
    every_run = listing.merge(
        metrics[shown], "left", left_index=True, right_index=True, suffixes=("", " (metric)")
    )
    exhibits.append(Table("runs", "Every run.", every_run))
    exhibits.append(Table("all_metrics", "Every metric.", everything))
    if not done.all():
        missing = listing.loc[~done, ["run", "status", "error"]]
        exhibits.insert(2, Table("left_out", "Runs that are left out.", missing, headline=True))
    summary = f"{done.sum()} of the {len(done)} runs in {runs} have finished."
    counts = {"compare/runs": len(done), "compare/finished": done.sum()}
    return Results("Comparison", summary, counts, exhibits)


def _metrics(folder: Path) -> pd.Series:
    try:
        return pd.Series(json.loads((folder / "metrics.json").read_text("utf-8")), dtype=float)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"The metrics of {folder} cannot be read: {error}") from error


def _varied_settings(records: Sequence[RunRecord]) -> pd.DataFrame:
    pairs = (
        dict(text.lstrip("+").partition("=")[::2] for text in record.overrides)
        for record in records
    )
    settings = pd.DataFrame(pairs, range(len(records))).fillna("default")
    return settings.loc[:, settings.nunique() > 1]


def _cell(mean: float, spread: float) -> str:
    if np.isnan(mean):
        return ""
    return f"{mean:.4g}" if np.isnan(spread) else f"{mean:.4g} ± {spread:.2g}"


def _by_metric(table: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Give each metric rows in place of a column, since a terminal is narrow."""
    return table.melt([name for name in table if name not in metrics], var_name="metric")


def _overall(metrics: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7, 1 + 0.3 * metrics.shape[1]), layout="constrained")
    axes = figure.subplots()
    rows = np.arange(metrics.shape[1])
    axes.plot(metrics.T, rows, ".", color="0.7")
    axes.errorbar(metrics.mean(), rows, xerr=metrics.std(), fmt="o", capsize=3)
    axes.set_yticks(rows, map(literal, metrics.columns))
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    return figure


def _against(setting: pd.Series, metrics: pd.DataFrame) -> Figure:
    numbers = pd.to_numeric(setting, errors="coerce")
    values = numbers if numbers.notna().all() else setting.map(lambda text: literal(text[-24:]))
    columns = min(metrics.shape[1], 3)
    rows = -(-metrics.shape[1] // columns)
    figure = Figure(figsize=(3.3 * columns, 2.7 * rows), layout="constrained")
    for place, (name, scores) in enumerate(metrics.items(), start=1):
        axes, repeats = figure.add_subplot(rows, columns, place), scores.groupby(values)
        axes.plot(values, scores, ".", color="0.7")
        axes.errorbar(repeats.mean().index, repeats.mean(), repeats.std(), fmt="o", capsize=3)
        axes.set_title(literal(name), fontsize=9)
        axes.tick_params("x", rotation=0 if values is numbers else 30)
        axes.grid(alpha=0.3)
    figure.supxlabel(literal(setting.name), fontsize=10)
    return figure
