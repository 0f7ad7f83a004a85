"""Linear probes for a number, such as a vertex, an energy or an angle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from recolab.errors import InputError
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.settings import check_count
from recolab.tpc.data.events import Events
from recolab.tpc.evaluation.plots import label_curves
from recolab.tpc.evaluation.probe import FEATURES
from recolab.tpc.evaluation.probing import FOLDS, Trial, summary_features
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.readers.labels import LabelSource
from recolab.tpc.source import TpcSource

PENALTIES = np.logspace(-2, 4, 13)


def regress(
    encoder: EventNetwork,
    events: Events,
    labels: LabelSource,
    column: str | None = None,
    **settings: Any,
) -> Results:
    """As `probe`, for labels that are numbers. Settings are those of `Regression`."""
    detector = encoder.suited_to(events).detector
    data = TpcSource(events, labels=labels, label_column=column, detector=detector)
    return Regression(**settings)(encoder, data)


@dataclass(frozen=True)
class Regression:
    """Ridge regression of `data.label_column` on trained, untrained and simple features."""

    label_budgets: Sequence[int] = (30, 100, 300)
    repeats: int = 10
    max_events: int = 5000
    seed: int = 0

    def __call__(self, network: EventNetwork, data: TpcSource) -> Results:
        check_count("evaluator.regression.repeats", self.repeats)
        check_count("evaluator.regression.max_events", self.max_events)
        values, network = _numbers(data), network.on(data.detector)
        rows = np.flatnonzero(np.isfinite(values) & ~network.has_seen(data.events))
        rows = np.sort(np.random.default_rng(self.seed).permutation(rows)[: self.max_events])
        if len(rows) < 2 * FOLDS:
            raise InputError(
                f"A regression needs {2 * FOLDS} labelled events that the encoder was not trained "
                f"on, and there are {len(rows)}."
            )
        events, values = data.events[rows], values[rows]
        features = {
            "trained": network.embed(events),
            "random": network.untrained(self.seed).embed(events),
            "summary": summary_features(events),
        }
        trials = trials_of(len(rows), self.label_budgets, self.repeats, self.seed)
        errors = [
            (kind, len(trial.train) if trial.labels else 0, _error(array, values, trial))
            for kind, array in features.items()
            for trial in trials
        ]
        return probe_results(
            "regression",
            f"Ridge regression of {data.label_column or 'the label'} on {len(rows):,} events. "
            f"Their median alone is off by {np.median(abs(values - np.median(values))):.3g}.",
            "median absolute error",
            errors,
            FEATURES,
            len(trials[0].train),
        )


def trials_of(count: int, budgets: Sequence[int], repeats: int, seed: int) -> list[Trial]:
    """As `make_trials`, with no classes to keep in proportion."""
    rows = np.arange(count)
    trials = [
        Trial(0, *split) for split in KFold(FOLDS, shuffle=True, random_state=seed).split(rows)
    ]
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
    """`errors` has each trial's features, labelled events (0 for a fold, of `most`) and error."""
    grouped = pd.DataFrame(errors, columns=["features", "labels", "error"]).groupby(
        ["features", "labels"], sort=False
    )["error"]
    metrics = {
        f"{name}/{kind}/error" + f"_{labels}_labels" * bool(labels): error
        for (kind, labels), error in grouped.mean().items()
    }
    means, spreads = (
        table.unstack(sort=False).rename(index=titles, columns={0: most}).sort_index(axis="columns")
        for table in (grouped.mean(), grouped.std().fillna(0))
    )
    curves = label_curves(means, spreads)
    curves.axes[0].set_ylabel(measure)
    cells = means.map("{:.3g}".format) + " ± " + spreads.map("{:.2g}".format)
    caption = f"The {measure}: mean ± standard deviation over draws of the labels, or over folds."
    last, rival = means[most], means[most].iloc[1:].idxmin()
    return Results(
        name.replace("_", " ").capitalize(),
        summary,
        metrics,
        [
            Table(name, caption, cells.add_suffix(" events").reset_index(), headline=True),
            Plot(f"{name}_labels", f"The {measure} against the number of labels.", curves),
        ],
        [Headline(measure.capitalize(), f"{last.iloc[0]:.3g}", rival, f"{last[rival]:.3g}")],
    )


def _numbers(data: TpcSource) -> np.ndarray:
    if data.given_labels is None:
        raise InputError(
            "A regression needs data.path, data.labels and, as data.label_column, a column of "
            "numbers."
        )
    text = pd.Series(data.given_labels.labels_for(data.events.identity(), data.read_log))
    values = pd.to_numeric(text, errors="coerce")
    if len(words := text[values.isna() & (text != "")]):
        raise InputError(
            f"{data.given_labels.name} has the label '{words.iloc[0]}', which is no number. Name a "
            "column of numbers as data.label_column (in Python, column=)."
        )
    return values.to_numpy(float)


def _error(features: np.ndarray, values: np.ndarray, trial: Trial) -> float:
    model = make_pipeline(StandardScaler(), RidgeCV(PENALTIES))
    model.fit(features[trial.train].astype(float), values[trial.train])
    return float(np.median(abs(model.predict(features[trial.test]) - values[trial.test])))
