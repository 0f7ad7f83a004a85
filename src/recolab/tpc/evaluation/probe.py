"""The evaluator that compares linear probes on trained, untrained and simple features."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.progress import progress
from recolab.runs.colours import class_colours
from recolab.runs.results import Headline, Plot, Results, Table, percent
from recolab.tpc.data.events import Events, Labelled
from recolab.tpc.evaluation import plots
from recolab.tpc.evaluation.displays import show_classes
from recolab.tpc.evaluation.probing import (
    ALL_LABELS,
    FOLDS,
    make_trials,
    score_trials,
    summary_features,
)
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.pointnet import PointNet
from recolab.tpc.models.variants import untrained_twin, with_detector, with_detector_of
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


@sharing_cores()
def probe(encoder: EventNetwork, events: Events, labels: LabelSource, **settings: Any) -> Results:
    """Measure how well a linear classifier tells classes apart from an encoder's embeddings.

    Args:
        encoder: A trained network. Events that it was trained on are left out.
        events: Hits as `recolab.tpc.read` returns them.
        labels: The classes of some or all events: a file, a DataFrame, a dict by event number, or a
            list with one for each event.
        **settings: The attributes of `Probe`, such as `repeats`.

    Returns:
        The scores and figures that `Probe` describes, beside those of its baselines. No classifier
        is returned; `fit_probe` makes one.

    Raises:
        InputError: Fewer than two classes have five events that the encoder was not trained on.
    """
    source = TpcSource(events, labels=labels, detector=with_detector_of(encoder, events).detector)
    results = Probe(**settings)(encoder, source)
    if not results.metrics:
        raise InputError(results.summary)
    return results


@dataclass(frozen=True)
class Probe:
    """Scores a linear SVM on a network's embeddings, as arXiv:2511.11221 does, beside baselines.

    The baselines are the same network with random weights, an untrained PointNet, ten summary
    features, and the commonest class. Each is scored by five-fold cross-validation, and again after
    fitting to only as many labels as each of `label_budgets`. Events that the network was trained
    on, and classes with under five events, are left out.

    Attributes:
        pointnet: Builds the PointNet, given `detector=`. With None, it has the default sizes.
        standardise: Whether the features of the network and of its copy with random weights are
            standardised. Those of the other baselines always are.
        random_seeds: The number of untrained networks of each kind.
        label_budgets: The numbers of labelled events to learn from.
        repeats: How often the labelled events of each budget are drawn.
        max_events: The most events that are used. Of more, a random sample is taken.
        seed: Seeds the choice of events, the splits and the untrained weights.
        task: A source to probe on in place of the command's. Such a probe runs only if the
            command's source is simulated. With None, the probe runs only on the user's labelled
            files.
    """

    pointnet: Callable[..., EventNetwork] | None = None
    standardise: bool = True
    random_seeds: int = 3
    label_budgets: Sequence[int] = (30, 100, 300)
    repeats: int = 10
    max_events: int = 5000
    seed: int = 0
    task: TpcSource | None = None

    def skip_reason(self, source: TpcSource) -> str:
        """Say why this probe does not apply to a source, or return "" if it does."""
        if self.task is not None:
            return "" if source.is_simulated else "with data.path: it probes simulated events"
        return "" if source.has_labels and not source.is_simulated else "without labelled files"

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        """Name the settings of `task` that an evaluation does not use, each with the reason."""
        if self.task is None:
            return {}
        idle = self.task.idle_settings("evaluate", self.task)
        return {f"task.{name}": reason for name, reason in idle.items()}

    def __call__(self, network: EventNetwork, source: TpcSource) -> Results:
        """Return the scores as the table `probe_<detector>` and the metrics `probe/<detector>/*`.

        The figures show accuracy against the number of labels, the embeddings, the confusions and
        some events. With too few labels, the result has only a summary that says so.
        """
        source = self.task or source
        detector, name = source.detector, source.detector.name
        origin = "simulated" if source.is_simulated else "your events"
        title = f"Probe: {detector.title} ({origin})"
        labelled, remarks = self._choose_events(network, source.labelled)
        if len(labelled.classes) < 2:
            reason = f"No probe: it needs two classes with {FOLDS} events each. {remarks}"
            log.warning(reason)
            return Results(title, reason)

        features = self._features(with_detector(network, detector), labelled.events)
        scores, predictions = self._score(features, labelled.labels)
        by_labels = scores.groupby(["features", "labels"], sort=False)
        means, spreads = by_labels.mean(), by_labels.std()
        compared, colours = ("trained", "random"), class_colours(source.labelled.classes)
        pca = plots.principal_components(
            {FEATURES[kind]: features[kind][0] for kind in compared}, labelled.labels, colours
        )
        confusion = plots.confusions(
            labelled.labels, {FEATURES[kind]: predictions[kind] for kind in compared}
        )
        in_fold = len(labelled) - len(labelled) // FOLDS
        curves = plots.label_curves(_by_budget(means, in_fold), _by_budget(spreads, in_fold))
        events = show_classes(labelled)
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
                Table(f"probe_{name}", method, _table(means, spreads)),
                Plot(f"probe_{name}_labels", "Accuracy against the number of labels.", curves),
                Plot(f"probe_{name}_pca", "Principal components of the embeddings.", pca),
                Plot(f"probe_{name}_confusion", "Each event in the fold that tests it.", confusion),
                Plot(f"probe_{name}_events", "The first events of each class.", events),
            ],
            _headlines(f"{detector.title} probe ({origin})", means),
        )

    def _choose_events(self, network: EventNetwork, labelled: Labelled) -> tuple[Labelled, str]:
        """Return the events to probe on, and sentences on those that are left out."""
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
        rare = names[counts < FOLDS]
        if len(rare):
            remarks.append(f"Classes with under {FOLDS} events are left out: {', '.join(rare)}.")
        return labelled[rows[~np.isin(labelled.labels[rows], rare)]], " ".join(remarks)

    def _features(self, network: EventNetwork, events: Events) -> dict[str, list[np.ndarray]]:
        """Compute each kind of features; an untrained kind has one array for each seed."""
        with torch.random.fork_rng(devices=[]):  # each twin draws its weights from a seed
            pointnet = (self.pointnet or PointNet)(detector=network.detector)
        seeds = range(self.seed, self.seed + self.random_seeds)
        features = {
            "trained": [network.embed(events)],
            "random": [],
            "pointnet": [],
            "summary": [summary_features(events)],
        }
        for seed in progress(seeds, "Embedding with untrained networks"):
            features["random"].append(untrained_twin(network, seed).embed(events))
            features["pointnet"].append(untrained_twin(pointnet, seed).embed(events))
        return features

    def _score(
        self, features: dict[str, list[np.ndarray]], labels: np.ndarray
    ) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """Return a row of scores for each trial and array, and each kind's first predictions."""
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
    """Set the encoder's accuracy beside the best baseline's, with all labels and the fewest."""
    accuracy, lines = means["accuracy"].unstack(), []
    for budget in accuracy.columns[:2]:
        baseline = accuracy[budget].drop("trained").idxmax()
        lines.append(
            Headline(
                f"{title}, {budget or 'all'} labels",
                percent(accuracy.loc["trained", budget]),
                FEATURES[baseline],
                percent(accuracy.loc[baseline, budget]),
            )
        )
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
    few = cells["accuracy"].unstack().drop(columns=ALL_LABELS).add_suffix(" labels")
    table = cells.xs(ALL_LABELS, level="labels").rename(columns=SCORES).join(few)
    return table.rename(index=FEATURES).reset_index()


def _by_budget(table: pd.DataFrame, in_fold: int) -> pd.DataFrame:
    """Lay accuracies out with a row for each kind of features and a column for each budget."""
    accuracy = table["accuracy"].unstack().rename(columns={ALL_LABELS: in_fold})
    accuracy = accuracy.sort_index(axis="columns")
    return accuracy.loc[list(FEATURES)].rename(index=FEATURES)
