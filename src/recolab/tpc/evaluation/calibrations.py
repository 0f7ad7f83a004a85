"""The calibration of each stretch of each run, as a report shows it."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recolab.runs.colours import colour
from recolab.runs.reporting.figures import new_figure
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.tpc.data.calibration import Stretch
from recolab.tpc.data.events import Events

STEADY = 1.05  # the highest gain over the lowest, up to which one calibration serves for all
MOST_MARKED_RUNS = 30


def stretch_table(events: Events) -> pd.DataFrame:
    """List the stretches of the events' runs, each of which has one calibration.

    Returns:
        A row for each stretch, and none if the events have no `stretches`, as in a simulation. The
        columns are `file`, `run`, the `Stretch` object as `stretch`, the event numbers
        `first_event` and `last_event`, and the count of `events`.
    """
    runs = events.tags.get("run", np.full(len(events), "", object))
    stretches = np.full(len(events), None) if events.stretches is None else events.stretches
    is_first = np.arange(len(events)) == 0
    for values in (events.files, runs, pd.factorize(stretches)[0]):
        is_first[1:] |= values[1:] != values[:-1]
    firsts = np.flatnonzero(is_first)
    counts = np.diff(firsts, append=len(events))
    rows = pd.DataFrame(
        {
            "file": events.files[firsts],
            "run": runs[firsts],
            "stretch": stretches[firsts],
            "first_event": events.numbers[firsts],
            "last_event": events.numbers[firsts + counts - 1],
            "events": counts,
        }
    )
    return rows if len(rows) == 1 and events.stretches is not None else _merged(rows)


def calibration_results(stretches: pd.DataFrame) -> Results:
    """Report the calibration of each stretch, and where it comes from.

    Args:
        stretches: The `stretch_table` of the events, or those of several chunks joined.

    Returns:
        The table `calibration`. If any gain is estimated, also a plot of the gain along the runs,
        and the median gain and its pedestal as metrics. With no stretches the result is empty.
    """
    table = _merged(stretches)
    if table.empty:
        return Results("Calibration")
    described = {stretch: _described(stretch) for stretch in table["stretch"].unique()}
    table = table.join(pd.DataFrame([described[stretch] for stretch in table.pop("stretch")]))
    shown = table if table["run"].any() else table.drop(columns="run")
    caption = "The calibration of each stretch of a run. With none, energy is in ADC counts."
    exhibits: list[Table | Plot] = [Table("calibration", caption, shown)]
    estimated = table[table["origin"].str.startswith("estimated")]
    if estimated.empty:
        return Results("Calibration", exhibits=exhibits)
    caption = "The estimated gain. It stays level while it explains the tracks, to about 5%."
    exhibits.insert(0, Plot("gain", caption, _gain_figure(table)))
    gain, pedestal = _of_middle_event(estimated)
    least, most = estimated["counts_per_mev"].agg(["min", "max"])
    if most < STEADY * least:
        summary = (
            "The calibration is estimated from the bands. To hold it at these values, add "
            f"data.calibration.counts_per_mev={gain:g} data.calibration.pedestal={pedestal:g}."
        )
        headline = Headline("Gain, estimated from the run", f"{gain:,g} ADC counts for 1 MeV")
    else:
        summary = (
            "The calibration is estimated from the bands. The gain is not the same throughout, and "
            "each event's energy follows it."
        )
        headline = Headline(
            "Gain, which changes along the run", f"{least:,g} to {most:,g} ADC counts for 1 MeV"
        )
    metrics = {"calibration/counts_per_mev": gain, "calibration/pedestal": pedestal}
    return Results("Calibration", summary, metrics, exhibits, [headline])


def _merged(rows: pd.DataFrame) -> pd.DataFrame:
    """Join the rows of one stretch, unless another stretch of the run lies between them."""
    codes = pd.factorize(rows["stretch"])[0]
    rows = rows.reset_index(drop=True).assign(code=codes)[codes >= 0]
    by_run = ["file", "run"]
    rows["changes"] = rows.groupby(by_run, sort=False)["code"].diff() != 0
    rows["leg"] = rows.groupby(by_run, sort=False)["changes"].cumsum()
    joining = {"stretch": "first", "first_event": "first", "last_event": "last", "events": "sum"}
    merged = rows.groupby([*by_run, "leg"], sort=False, as_index=False).agg(joining)
    return merged.drop(columns="leg")


def _described(stretch: Stretch) -> dict[str, object]:
    """Return a stretch's calibration, as NaN if it is not in MeV, and its origin in words."""
    best, origin = stretch.best, "given"
    if len(stretch.estimates) == 1:
        of_runs = " of several small runs" if stretch.is_pooled else ""
        origin = f"estimated from {stretch.tracks:,} tracks{of_runs}: {' and '.join(stretch.bands)}"
    elif stretch.given.counts_per_mev is None:
        gains = " or ".join(f"{one.counts_per_mev:,}" for one in stretch.estimates)
        origin = f"none: {stretch.remark}"
        if gains:
            origin += f" ({gains} counts a MeV)"
    values = vars(best) if best.in_mev else dict.fromkeys(vars(best), np.nan)
    return {**values, "origin": origin}


def _of_middle_event(estimated: pd.DataFrame) -> tuple[float, float]:
    """Return the median gain of the events, and the pedestal that goes with it."""
    rising = estimated.sort_values("counts_per_mev")
    middle = rising.iloc[int(rising["events"].cumsum().searchsorted(rising["events"].sum() / 2))]
    return float(middle["counts_per_mev"]), float(middle["pedestal"])


def _gain_figure(table: pd.DataFrame) -> Figure:
    """Plot the gain against the number of events read, with the runs one after another."""
    table = table.sort_values(
        ["file", "run"], key=lambda names: names.factorize()[0], kind="stable"
    )
    edges, gains = np.append(0, table["events"].cumsum()), table["counts_per_mev"].to_numpy(float)
    figure = new_figure(7, 2.6)
    axes = figure.subplots()
    axes.stairs(gains, edges, baseline=None, color=colour(0), linewidth=2)
    top = 1.25 * np.nanmax(gains)
    if np.isnan(gains).any():
        axes.stairs(top * np.isnan(gains), edges, fill=True, color="0.9", label="no estimate")
    run_starts = edges[:-1][~table.duplicated(["file", "run"])][1:]
    if 0 < len(run_starts) < MOST_MARKED_RUNS:
        axes.vlines(run_starts, 0, top, colors="0.5", linestyles=":", label="a new run")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right")
    axes.set(xlabel="events read", ylabel="gain (counts a MeV)", xlim=(0, edges[-1]), ylim=(0, top))
    return figure
