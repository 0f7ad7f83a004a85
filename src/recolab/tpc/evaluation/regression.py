"""The evaluator that probes embeddings for a number, such as a vertex, an energy or an angle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.settings import check_count
from recolab.tpc.data.events import Events
from recolab.tpc.evaluation.plots import label_curves
from recolab.tpc.evaluation.probe import FEATURES
from recolab.tpc.evaluation.probing import ALL_LABELS, FOLDS, Trial, summary_features
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.variants import untrained_twin, with_detector, with_detector_of
from recolab.tpc.readers.labels import LabelSource
from recolab.tpc.source import TpcSource

PENALTIES = np.logspace(-2, 4, 13)


@sharing_cores()
def regress(
    encoder: EventNetwork,
    events: Events,
    labels: LabelSource,
    column: str | None = None,
    **settings: Any,
) -> Results:
    """Measure how well a linear fit on an encoder's embeddings predicts a number.

    Args:
        encoder: A trained network. Events that it was trained on are left out.
        events: Hits as `recolab.tpc.read` returns them.
        labels: The number for some or all events: a file, a DataFrame, a dict by event number, or a
            list with one for each event.
        column: The column of `labels` that holds the number, where several could.
        **settings: The attributes of `Regression`.

    Returns:
        The errors that `Regression` describes, beside those of its baselines.

    Raises:
        InputError: A label is not a number, or fewer than ten events that the encoder was not
            trained on have one.
    """
    detector = with_detector_of(encoder, events).detector
    source = TpcSource(events, labels=labels, label_column=column, detector=detector)
    return Regression(**settings)(encoder, source)


@dataclass(frozen=True)
class Regression:
    """Scores a ridge regression of the labels, as numbers, on a network's embeddings.

    The baselines are the same network with random weights, and ten summary features.

    Attributes:
        label_budgets: The numbers of labelled events to learn from, besides five-fold
            cross-validation on all of them.
        repeats: How often the labelled events of each budget are drawn.
        max_events: The most events that are used.
        seed: Seeds the choice of events, the splits and the untrained weights.
    """

    label_budgets: Sequence[int] = (30, 100, 300)
    repeats: int = 10
    max_events: int = 5000
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("evaluator.regression.repeats", self.repeats)
        check_count("evaluator.regression.max_events", self.max_events)

    def __call__(self, network: EventNetwork, source: TpcSource) -> Results:
        """Return the median absolute errors, in the labels' unit, as a table and as metrics.

        The metrics are `regression/<features>/error` for cross-validation and
        `regression/<features>/error_<budget>_labels`, where `<features>` is "trained", "random" or
        "summary".

        Raises:
            InputError: The source has no given labels, a label is not a number, or fewer than ten
                events that the network was not trained on have one.
        """
        values, network = _numbers(source), with_detector(network, source.detector)
        rows = np.flatnonzero(np.isfinite(values) & ~network.has_seen(source.events))
        rows = np.sort(np.random.default_rng(self.seed).permutation(rows)[: self.max_events])
        if len(rows) < 2 * FOLDS:
            raise InputError(
                f"A regression needs {2 * FOLDS} labelled events that the encoder was not trained "
                f"on, and there are {len(rows)}."
            )
        events, values = source.events[rows], values[rows]
        features = {
            "trained": network.embed(events),
            "random": untrained_twin(network, self.seed).embed(events),
            "summary": summary_features(events),
        }
        trials = trials_of(len(rows), self.label_budgets, self.repeats, self.seed)
        errors = [
            (kind, trial.labels, _error(array, values, trial))
            for kind, array in features.items()
            for trial in trials
        ]
        return probe_results(
            "regression",
            f"Ridge regression of {source.label_column or 'the label'} on {len(rows):,} events. "
            f"Their median alone is off by {np.median(abs(values - np.median(values))):.3g}.",
            "median absolute error",
            errors,
            FEATURES,
            len(trials[0].train),
        )


def trials_of(count: int, budgets: Sequence[int], repeats: int, seed: int) -> list[Trial]:
    """Split `count` events as `make_trials` does, but with no classes to keep in proportion."""
    rows = np.arange(count)
    folds = KFold(FOLDS, shuffle=True, random_state=seed)
    trials = [Trial(ALL_LABELS, *split) for split in folds.split(rows)]
    for budget in budgets:
        check_count("Each of label_budgets", budget)
        if budget < len(trials[0].train):
            draws = ShuffleSplit(repeats, train_size=budget, random_state=seed)
            trials += [Trial(budget, *split) for split in draws.split(rows)]
    return trials


def probe_results(
    name: str,
    summary: str,
    measure: str,
    errors: Sequence[tuple[str, int, float]],
    titles: Mapping[str, str],
    most: int,
) -> Results:
    """Lay out the errors of a probe's trials as a section of the report.

    Args:
        name: Names the section and its table, and starts its metrics' names.
        summary: The section's paragraph.
        measure: What the errors are, such as "median absolute error".
        errors: For each trial, its kind of features, its `Trial.labels` and its error. The first
            kind is the network's, and the others are baselines.
        titles: For each kind of features, its name in the report.
        most: The number of training events in a fold, under which the trials with `ALL_LABELS` are
            shown.
    """
    trials = pd.DataFrame(errors, columns=["features", "labels", "error"])
    grouped = trials.groupby(["features", "labels"], sort=False)["error"]
    metrics = {}
    for (kind, labels), error in grouped.mean().items():
        budget = "" if labels == ALL_LABELS else f"_{labels}_labels"
        metrics[f"{name}/{kind}/error{budget}"] = error

    def by_budget(values: pd.Series) -> pd.DataFrame:
        table = values.unstack(sort=False).rename(index=titles, columns={ALL_LABELS: most})
        return table.sort_index(axis="columns")

    means, spreads = by_budget(grouped.mean()), by_budget(grouped.std().fillna(0))
    curves = label_curves(means, spreads)
    curves.axes[0].set_ylabel(measure)
    cells = means.map("{:.3g}".format) + " ± " + spreads.map("{:.2g}".format)
    caption = f"The {measure}: mean ± standard deviation over draws of the labels, or over folds."
    with_all = means[most]
    baseline = with_all.iloc[1:].idxmin()
    headline = Headline(
        measure.capitalize(), f"{with_all.iloc[0]:.3g}", baseline, f"{with_all[baseline]:.3g}"
    )
    return Results(
        name.replace("_", " ").capitalize(),
        summary,
        metrics,
        [
            Table(name, caption, cells.add_suffix(" events").reset_index()),
            Plot(f"{name}_labels", f"The {measure} against the number of labels.", curves),
        ],
        [headline],
    )


def _numbers(source: TpcSource) -> np.ndarray:
    """Return each event's label as a number, or NaN if it has none."""
    if source.given_labels is None:
        raise InputError(
            "A regression needs data.path, data.labels and, as data.label_column, a column of "
            "numbers."
        )
    text = pd.Series(source.given_labels.labels_for(source.events.identity(), source.read_log))
    values = pd.to_numeric(text, errors="coerce")
    words = text[values.isna() & (text != "")]
    if len(words):
        raise InputError(
            f"{source.given_labels.name} has the label '{words.iloc[0]}', which is no number. "
            "Name a column of numbers as data.label_column (in Python, column=)."
        )
    return values.to_numpy(float)


def _error(features: np.ndarray, values: np.ndarray, trial: Trial) -> float:
    model = make_pipeline(StandardScaler(), RidgeCV(PENALTIES))
    model.fit(features[trial.train].astype(float), values[trial.train])
    return float(np.median(abs(model.predict(features[trial.test]) - values[trial.test])))
