"""Figures of spectra, embeddings and classifications."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from recolab.runs.colours import class_colours
from recolab.runs.reporting.figures import new_figure
from recolab.runs.results import literal
from recolab.tpc.data.events import UNKNOWN
from recolab.tpc.evaluation import ranking

MOST_POINTS = 20_000  # in a scatter plot
MOST_PANELS = 8
_FILLED: dict[str, Any] = {"color": "0.8", "label": "training"}
_OUTLINE: dict[str, Any] = {"histtype": "step", "linewidth": 1.5, "label": "this run"}


def range_energy_corner(plane: pd.DataFrame) -> list[float] | None:
    """Choose the highest energy and range to show, so that a few sparks do not squeeze the rest."""
    corner = 1.25 * plane[["energy", "range"]].quantile(0.999)
    return corner.tolist() if (corner > 0).all() else None


def range_energy(
    plane: pd.DataFrame,
    labels: np.ndarray,
    colours: Mapping[str, str],
    gates: Mapping[str, np.ndarray],
    energy_unit: str,
) -> Figure:
    """Plot each event's range against its energy, coloured by class, with any gates.

    Args:
        plane: Each event's `energy`, and its `range` in mm.
        labels: Each event's class, or "" if it has none.
        colours: Each class's colour, as from `class_colours`.
        gates: For each class, a polygon of (energy, range). It may be empty.
        energy_unit: For the axis's label.
    """
    figure = new_figure(7, 4.6)
    axes = figure.subplots()
    shown = np.arange(len(plane)) % (len(plane) // MOST_POINTS + 1) == 0
    size = np.clip(3000 / len(plane), 2, 14)
    for name, tint in colours.items():
        if (members := labels == name).any():
            legend = f"{literal(name) or 'left out'} ({members.sum():,})"
            axes.scatter(
                "energy", "range", size, color=tint, label=legend, data=plane[members & shown]
            )
        if name in gates:
            axes.fill(*gates[name].T, fill=False, edgecolor=tint)
    corner = None if gates else range_energy_corner(plane[labels != UNKNOWN])
    right, top = corner or (None, None)
    axes.set(xlabel=f"energy ({energy_unit})", ylabel="range (mm)")
    axes.set(xlim=(0, right), ylim=(0, top))
    axes.legend(markerscale=(30 / size) ** 0.5, loc="upper right")
    return figure


def spectra(counts: pd.DataFrame, peaks: pd.DataFrame, energy_unit: str) -> Figure:
    """Plot the energy spectrum of each class that has events, one panel for each.

    At most the first eight such classes are drawn.

    Args:
        counts: A column for each class, indexed by the middles of equal bins that start at 0.
        peaks: A row for each peak to mark, with its `class` and `energy`.
        energy_unit: For the axis's label.
    """
    filled = [name for name in counts if counts[name].any()][:MOST_PANELS] or [counts.columns[0]]
    figure = new_figure(7, 0.6 + 1.7 * len(filled))
    panels = figure.subplots(len(filled), sharex=True, squeeze=False)[:, 0]
    half = counts.index[0]
    for axes, name in zip(panels, filled, strict=True):
        legend = f"{literal(name)} ({counts[name].sum():,})"
        tint = class_colours(counts.columns)[name]
        axes.stairs(
            counts[name], np.append(0, counts.index + half), fill=True, color=tint, label=legend
        )
        for energy in peaks["energy"][peaks["class"] == name]:
            words = f"{energy:.3g}" if energy < 100 else f"{energy:,.0f}"
            height = counts[name][abs(counts.index - energy) < 4 * half].max()
            axes.text(energy, height, words, ha="center", va="bottom", fontsize=8)
        axes.set(ylabel="events", xlim=(0, counts.index[-1] + half))
        axes.set_ylim(0, 1.2 * counts[name].max() + 1)
        axes.legend()
    panels[-1].set_xlabel(f"energy ({energy_unit})")
    return figure


def beside_training(run: pd.DataFrame, training: pd.DataFrame) -> Figure:
    """Histogram a run's events over held-out events of the training, to show where they differ.

    Each table has a row for each event, with its `hits`, `charge`, `range`, `distance` and
    `confidence`.
    """
    names = {"hits": "hits", "charge": "charge (counts)", "range": "range (mm)"}
    names |= {"distance": "distance from the nearest class", "confidence": "highest probability"}
    figure = new_figure(11, 2.5)
    for axes, (column, name) in zip(figure.subplots(1, len(names)), names.items(), strict=True):
        ends = [np.nanquantile(each[column], [0, 0.99]) for each in (run, training)]
        low, high = np.min(ends), max(np.max(ends), 0)
        if column == "distance":  # show the limit of 1, and not much beyond it
            high = np.clip(high, 1, 3)
        bins = np.linspace(min(low, high - 1e-3), high, 25)
        for each, style in ((training, _FILLED), (run, _OUTLINE)):
            weights = np.full(len(each), 1 / len(each))
            axes.hist(each[column].clip(upper=high), bins, weights=weights, **style)
        axes.set(xlabel=name, yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def reliability(confidence: np.ndarray, is_right: np.ndarray) -> Figure:
    """Plot how often the likeliest class is right, against the probability that it was given.

    Args:
        confidence: Each event's highest probability.
        is_right: Whether each event's likeliest class is its true one.
    """
    bins = _by_confidence(confidence, is_right)
    # Wilson's interval of one standard deviation, which stays honest at a share of 1.
    count, share = bins["events"], bins["right"]
    middle = (share + 0.5 / count) / (1 + 1 / count)
    error = np.sqrt(share * (1 - share) / count + 0.25 / count**2) / (1 + 1 / count)
    figure = new_figure(4.4, 4)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="0.5", label="perfectly calibrated")
    axes.vlines(bins["confidence"], middle - error, middle + error)
    axes.plot("confidence", "right", "o", data=bins, label=f"{len(is_right):,} events")
    least = min(bins["confidence"].min(), share.min(), 0.5) - 0.05
    axes.set(
        xlabel="probability", ylabel="share that is right", xlim=(least, 1.02), ylim=(least, 1.02)
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="lower right")
    return figure


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """Compute the expected calibration error of a classifier's probabilities.

    It is the absolute gap between the accuracy and the mean confidence in each bin of the
    `reliability` plot, averaged with the bins' numbers of events as weights.
    """
    bins = _by_confidence(confidence, is_right)
    return float(np.average(abs(bins["right"] - bins["confidence"]), weights=bins["events"]))


def _by_confidence(confidence: np.ndarray, is_right: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame({"confidence": confidence, "right": is_right.astype(float)})
    groups = table.groupby(np.digitize(confidence, [0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97]))
    return groups.mean().assign(events=groups.size())


def principal_components(
    embeddings: Mapping[str, np.ndarray], labels: np.ndarray, colours: Mapping[str, str]
) -> Figure:
    """Plot the first two principal components of embeddings, coloured by class.

    Args:
        embeddings: By title, an array of (events, width). Each gets a panel.
        labels: Each event's class.
        colours: Each class's colour, as from `class_colours`.
    """
    figure = new_figure(4.7 * len(embeddings), 4.5)
    panels = figure.subfigures(1, len(embeddings), squeeze=False)[0]
    for panel, (title, embedding) in zip(panels, embeddings.items(), strict=True):
        components, shares = ranking.principal_components(embedding)
        (top, corner), (main, side) = panel.subplots(
            2, 2, sharex="col", sharey="row", width_ratios=[5, 1], height_ratios=[1, 5]
        )
        bins = [np.histogram_bin_edges(values, 40) for values in components.T]
        for name in np.unique(labels):
            first, second = components[labels == name].T
            tint = colours[name]
            main.scatter(first, second, 6, color=tint, alpha=0.6, linewidths=0, label=literal(name))
            top.hist(first, bins[0], histtype="step", color=tint)
            side.hist(second, bins[1], histtype="step", color=tint, orientation="horizontal")
        for axes in (top, corner, side):
            axes.set_axis_off()
        main.set(xlabel=f"PC 1 ({shares[0]:.0%})", ylabel=f"PC 2 ({shares[1]:.0%})")
        main.legend(markerscale=2.5, fontsize=8)
        panel.suptitle(title)
    return figure


def confusions(truth: np.ndarray, predictions: Mapping[str, np.ndarray]) -> Figure:
    """Plot confusion matrices, with counts as numbers and shares of each true class as shades.

    Args:
        truth: Each event's true class.
        predictions: By title, each event's predicted class. Each gets a panel.
    """
    classes = np.unique(np.concatenate([truth, *predictions.values()]))
    side = 2.4 + 0.4 * len(classes)
    figure = new_figure(side * len(predictions) + 0.4, side)
    panels = figure.subplots(1, len(predictions), squeeze=False, sharey=True)[0]
    for axes, (title, predicted) in zip(panels, predictions.items(), strict=True):
        counts = (truth == classes[:, None]).astype(int) @ (predicted == classes[:, None]).T
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, count, ha="center", va="center", color=ink)
        names = [literal(name) for name in classes]
        axes.set_xticks(range(len(names)), names, rotation=25, ha="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(title=title, xlabel="predicted")
    panels[0].set_ylabel("label")
    return figure


def label_curves(means: pd.DataFrame, spreads: pd.DataFrame) -> Figure:
    """Plot a probe's accuracy against the number of labelled events.

    Args:
        means: A row for each kind of features, and a column for each number of labels.
        spreads: The error bars, laid out in the same way.
    """
    figure = new_figure(7, 3.6)
    axes = figure.subplots()
    for name, accuracy in means.iterrows():
        axes.errorbar(means.columns, accuracy, spreads.loc[name], fmt="o-", capsize=3, label=name)
    axes.set(xscale="log", xlabel="labelled events", ylabel="accuracy")
    axes.set_xticks(means.columns, map(str, means.columns))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    return figure
