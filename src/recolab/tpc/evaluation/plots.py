"""Figures of events, embeddings and classifications."""

from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix

from recolab.runs.results import literal
from recolab.tpc.events import Events

MOST_POINTS = 20_000  # in a scatter plot


def colour(index: int) -> tuple[float, ...]:
    return matplotlib.colormaps["tab10"](index % 10)


def range_energy(
    plane: pd.DataFrame, labels: np.ndarray, gates: Mapping[str, np.ndarray], energy_unit: str
) -> Figure:
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    axes = figure.subplots()
    shown = np.arange(len(plane)) % (len(plane) // MOST_POINTS + 1) == 0
    for index, name in enumerate([*sorted(gates), ""]):
        members = labels == name
        tint = colour(index) if name else "0.6"
        legend = f"{literal(name) or 'left out'} ({members.sum():,})"
        axes.scatter("energy", "range", 2, color=tint, label=legend, data=plane[members & shown])
        if name:
            axes.fill(*gates[name].T, fill=False, edgecolor=tint)
    axes.set(xlabel=f"energy ({energy_unit})", ylabel="range (mm)", xlim=(0, None), ylim=(0, None))
    axes.legend(markerscale=5, loc="upper right")
    return figure


def event_displays(events: Events, titles: Sequence[str], columns: int = 6) -> Figure:
    """Each event on the pad plane and, below, from the side."""
    columns = min(columns, len(events))
    bands = -(-len(events) // columns)
    figure = Figure(figsize=(1.7 * columns + 0.8, 3.4 * bands), layout="constrained")
    grid = figure.subplots(2 * bands, columns, squeeze=False)
    charges = np.append(events.points[:, 3].clip(1), 1 if not len(events.points) else [])
    norm = LogNorm(charges.min(), charges.max() + 1)
    for index, (cloud, title) in enumerate(zip(events, titles, strict=True)):
        band, column = divmod(index, columns)
        x, y, z, charge = cloud[cloud[:, 3].argsort()].T
        size = np.clip(1200 / (len(cloud) + 1), 1.5, 25)
        for axes, across, name in zip(grid[2 * band :, column], (x, z), "xz", strict=False):
            dots = axes.scatter(
                across, y, size, charge.clip(1), marker="s", norm=norm, linewidths=0
            )
            axes.set_aspect("equal", adjustable="datalim")
            axes.margins(0.12)
            axes.tick_params(labelsize=7)
            axes.set_xlabel(f"{name} (mm)", fontsize=8, labelpad=0)
            axes.set_ylabel("y (mm)" if column == 0 else "", fontsize=8)
        grid[2 * band, column].set_title(literal(title), fontsize=8)
    for axes in grid.flat:
        axes.set_visible(bool(axes.collections))
    figure.colorbar(dots, ax=grid, label="charge", aspect=30 * bands, pad=0.01)
    return figure


def principal_components(embeddings: Mapping[str, np.ndarray], labels: np.ndarray) -> Figure:
    """For each embedding, its first two components and their marginals, by class."""
    figure = Figure(figsize=(4.7 * len(embeddings), 4.5), layout="constrained")
    panels = figure.subfigures(1, len(embeddings), squeeze=False)[0]
    for panel, (title, embedding) in zip(panels, embeddings.items(), strict=True):
        pca = PCA(2, random_state=0)
        components = pca.fit_transform(embedding)
        (top, corner), (main, side) = panel.subplots(
            2, 2, sharex="col", sharey="row", width_ratios=[5, 1], height_ratios=[1, 5]
        )
        bins = [np.histogram_bin_edges(values, 40) for values in components.T]
        for index, name in enumerate(np.unique(labels)):
            first, second = components[labels == name].T
            tint = colour(index)
            main.scatter(first, second, 6, color=tint, alpha=0.6, linewidths=0, label=literal(name))
            top.hist(first, bins[0], histtype="step", color=tint)
            side.hist(second, bins[1], histtype="step", color=tint, orientation="horizontal")
        for axes in (top, corner, side):
            axes.set_axis_off()
        shares = pca.explained_variance_ratio_
        main.set(xlabel=f"PC 1 ({shares[0]:.0%})", ylabel=f"PC 2 ({shares[1]:.0%})")
        main.legend(markerscale=2.5, fontsize=8)
        panel.suptitle(title)
    return figure


def confusions(truth: np.ndarray, predictions: Mapping[str, np.ndarray]) -> Figure:
    classes = np.unique(np.concatenate([truth, *predictions.values()]))
    side = 2.4 + 0.4 * len(classes)
    figure = Figure(figsize=(side * len(predictions) + 0.4, side), layout="constrained")
    panels = figure.subplots(1, len(predictions), squeeze=False, sharey=True)[0]
    for axes, (title, predicted) in zip(panels, predictions.items(), strict=True):
        counts = confusion_matrix(truth, predicted, labels=classes)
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
    """Both tables have a row for each kind of features and a column for each number of labels."""
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, accuracy in means.iterrows():
        axes.errorbar(means.columns, accuracy, spreads.loc[name], fmt="o-", capsize=3, label=name)
    axes.set(xscale="log", xlabel="labelled events", ylabel="accuracy")
    axes.set_xticks(means.columns, map(str, means.columns))
    axes.set_xticks([], minor=True)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    return figure
