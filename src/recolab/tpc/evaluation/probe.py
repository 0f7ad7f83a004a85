"""The paper's comparison: linear probes on trained, untrained and simple features."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from recolab.errors import InputError
from recolab.progress import progress
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.tpc.data.events import Events, Labelled
from recolab.tpc.evaluation import plots
from recolab.tpc.evaluation.displays import examples
from recolab.tpc.evaluation.probing import FOLDS, make_trials, score_trials, summary_features
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.pointnet import PointNet
from recolab.tpc.readers.labels import LabelSource
from recolab.tpc.source import TpcSource

log = logging.getLogger(__name__)

FEATURES = {  # the name in metrics, and in the report
    "trained": "trained encoder",
    "random": "untrained twin",
    "pointnet": "untrained PointNet",
    "summary": "summary features",
    "mode": "always the mode",
}
SCORES = {"accuracy": "accuracy", "macro_f1": "macro F1", "weighted_f1": "weighted F1"}


def probe(encoder: EventNetwork, events: Events, labels: LabelSource, **settings: Any) -> Results:
    """The encoder against its untrained twin and simple features. Settings are those of `Probe`."""
    data = TpcSource(events, labels=labels, detector=encoder.suited_to(events).detector)
    results = Probe(**settings)(encoder, data)
    assert results is not None
    if not results.metrics:
        raise InputError(results.summary)
    return results


@dataclass(frozen=True)
class Probe:
    """Probes its `task` in a run on simulation or, having none, the user's labelled files."""

    pointnet: Callable[..., EventNetwork] | None = None
    standardise: bool = True  # the encoder's and its twin's features; the baselines' always are
    random_seeds: int = 3
    label_budgets: Sequence[int] = (30, 100, 300)
    repeats: int = 10
    max_events: int = 5000
    seed: int = 0
    task: TpcSource | None = None

    def idle_settings(self, command: str, data: TpcSource) -> dict[str, str]:
        if self.task is None:
            return (
                {} if data.has_labels and not data.is_simulated else {"": "without labelled files"}
            )
        if not data.is_simulated:
            return {"": "with data.path: it probes simulated events"}
        return {
            f"task.{name}": why
            for name, why in self.task.idle_settings("evaluate", self.task).items()
        }

    def __call__(self, network: EventNetwork, data: TpcSource) -> Results | None:
        if "" in self.idle_settings("evaluate", data):
            return None
        data = self.task or data
        name, origin = data.detector.name, "simulated" if data.is_simulated else "your events"
        title = f"Probe: {data.detector.title} ({origin})"
        labelled, remarks = self._choose_events(network, data.labelled)
        if len(labelled.classes) < 2:
            reason = f"No probe: it needs two classes with {FOLDS} events each. {remarks}"
            log.warning(reason)
            return Results(title, reason)

        features = self._features(network.on(data.detector), labelled.events)
        scores, predictions = self._score(features, labelled.labels)
        by_labels = scores.groupby(["features", "labels"], sort=False)
        means, spreads = by_labels.mean(), by_labels.std()
        compared = ("trained", "random")
        pca = plots.principal_components(
            {FEATURES[kind]: features[kind][0] for kind in compared}, labelled.labels
        )
        confusion = plots.confusions(
            labelled.labels, {FEATURES[kind]: predictions[kind] for kind in compared}
        )
        full = len(labelled) - len(labelled) // FOLDS
        curves = plots.label_curves(*(_by_budget(table, full) for table in (means, spreads)))
        method = (
            f"In percent: mean ± standard deviation over {FOLDS} folds, or over {self.repeats} "
            f"draws of a few labels, and over {self.random_seeds} seeds for untrained networks. "
            "All rows share the splits."
        )
        return Results(
            title,
            f"A linear SVM on {'standardised' if self.standardise else 'unscaled'} embeddings of "
            f"{len(labelled):,} events: {', '.join(labelled.classes)}. {remarks}",
            _metrics(f"probe/{name}", means, spreads),
            [
                Table(f"probe_{name}", method, _table(means, spreads), headline=True),
                Plot(f"probe_{name}_labels", "Accuracy against the number of labels.", curves),
                Plot(f"probe_{name}_pca", "Principal components of the embeddings.", pca),
                Plot(f"probe_{name}_confusion", "Each event in the fold that tests it.", confusion),
                Plot(f"probe_{name}_events", "The first events of each class.", examples(labelled)),
            ],
            _headlines(f"{data.detector.title} probe ({origin})", means),
        )

    def _choose_events(self, network: EventNetwork, labelled: Labelled) -> tuple[Labelled, str]:
        remarks = []
        seen = network.has_seen(labelled.events)
        if seen.any():
            remarks.append(f"{seen.sum():,} events that training saw are left out.")
        rows = np.flatnonzero(~seen)
        if len(rows) > self.max_events:
            remarks.append(f"They are a random choice of {len(rows):,}.")
            rng = np.random.default_rng(self.seed)
            rows = np.sort(rng.choice(rows, self.max_events, replace=False))
        names, counts = np.unique(labelled.labels[rows], return_counts=True)
        if len(rare := names[counts < FOLDS]):
            remarks.append(f"Classes with under {FOLDS} events are left out: {', '.join(rare)}.")
        return labelled[rows[~np.isin(labelled.labels[rows], rare)]], " ".join(remarks)

    def _features(self, network: EventNetwork, events: Events) -> dict[str, list[np.ndarray]]:
        with torch.random.fork_rng(devices=[]):  # `untrained` draws its weights from a seed
            pointnet = (self.pointnet or PointNet)(detector=network.detector)
        seeds = range(self.seed, self.seed + self.random_seeds)
        features = {
            "trained": [network.embed(events)],
            "random": [],
            "pointnet": [],
            "summary": [summary_features(events)],
        }
        for seed in progress(seeds, "Embedding with untrained networks"):
            features["random"].append(network.untrained(seed).embed(events))
            features["pointnet"].append(pointnet.untrained(seed).embed(events))
        return features

    def _score(
        self, features: dict[str, list[np.ndarray]], labels: np.ndarray
    ) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """A row for each trial of each set of features, and the first set's predictions."""
        trials = make_trials(labels, self.label_budgets, self.repeats, self.seed)
        sets = [(kind, array) for kind, arrays in features.items() for array in arrays]
        tables, predictions = [], dict[str, np.ndarray]()
        for kind, array in progress([*sets, ("mode", None)], "Fitting probes"):
            standardise = self.standardise or kind not in ("trained", "random")
            table, predicted = score_trials(array, labels, trials, standardise)
            tables.append(table.assign(features=kind))
            predictions.setdefault(kind, predicted)
        return pd.concat(tables), predictions


def _headlines(title: str, means: pd.DataFrame) -> list[Headline]:
    """With all labels and with the fewest."""
    accuracy, lines = means["accuracy"].unstack(), []
    for budget in accuracy.columns[:2]:
        rival = accuracy[budget].drop("trained").idxmax()
        ours, theirs = (f"{accuracy.loc[kind, budget]:.1%}" for kind in ("trained", rival))
        lines.append(Headline(f"{title}, {budget or 'all'} labels", ours, FEATURES[rival], theirs))
    return lines


def _metrics(prefix: str, means: pd.DataFrame, spreads: pd.DataFrame) -> dict[str, float]:
    metrics = {}
    for kind, labels in means.index:
        for score in ["accuracy"] if labels else SCORES:
            name = f"{prefix}/{kind}/{score}" + (f"_{labels}_labels" if labels else "")
            metrics[name] = means.loc[(kind, labels), score]
            metrics[f"{name}_std"] = spreads.loc[(kind, labels), score]
    return metrics


def _table(means: pd.DataFrame, spreads: pd.DataFrame) -> pd.DataFrame:
    cells = (100 * means).map("{:.1f}".format) + " ± " + (100 * spreads).map("{:.1f}".format)
    few = cells["accuracy"].unstack().drop(columns=0).add_suffix(" labels")
    table = cells.xs(0, level="labels").rename(columns=SCORES).join(few)
    return table.rename(index=FEATURES).reset_index()


def _by_budget(table: pd.DataFrame, full: int) -> pd.DataFrame:
    accuracy = table["accuracy"].unstack().rename(columns={0: full}).sort_index(axis="columns")
    return accuracy.loc[list(FEATURES)].rename(index=FEATURES)
