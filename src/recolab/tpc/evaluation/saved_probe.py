"""The evaluator that makes a classifier to keep: the encoder with a head for the user's labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.runs.results import Headline, Plot, Results, Step, Table, percent
from recolab.tpc.data.events import Events, Labelled
from recolab.tpc.evaluation import plots
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.variants import with_detector_of
from recolab.tpc.readers.labels import LabelSource
from recolab.tpc.source import TpcSource
from recolab.tpc.training.adapting import adapted
from recolab.tpc.training.examples import classifier_arguments
from recolab.tpc.training.linear_probe import make_probe

FEWEST_LABELS = 3  # of each class


@sharing_cores()
def fit_probe(
    encoder: EventNetwork, events: Events, labels: LabelSource, **settings: Any
) -> EventNetwork:
    """Make a classifier from an encoder and a few labels, by fitting a linear head.

    Args:
        encoder: A trained network. It is left as it is.
        events: Hits as `recolab.tpc.read` returns them.
        labels: The classes of some or all events: a file, a DataFrame, a dict by event number, or a
            list with one for each event.
        **settings: The attributes of `SavedProbe`.

    Returns:
        A new network with the encoder's weights and the fitted head. It answers `unknown` for
        events that are unlike the labelled ones. Nothing is saved.

    Raises:
        InputError: There are fewer than two classes, or any class has fewer than three events that
            the encoder was not trained on.
    """
    source = TpcSource(events, labels=labels, detector=with_detector_of(encoder, events).detector)
    results = SavedProbe(**settings)(encoder, source)
    probe = results.models.get("probe")
    if not isinstance(probe, EventNetwork):
        raise InputError(results.summary)
    return probe


@dataclass(frozen=True)
class SavedProbe:
    """Makes a classifier of an encoder, by fitting a linear head to the user's labels.

    The commands save the classifier as `probe.ckpt`. Events that the encoder was trained on are
    left out.

    Attributes:
        max_events: The most events that the head is fitted to.
        seed: Seeds the choice of events, their augmentation and the folds.
    """

    max_events: int = 20_000
    seed: int = 0

    def skip_reason(self, source: TpcSource) -> str:
        """Say why no probe is fitted to this source, or return "" if one is."""
        return "" if source.has_labels and not source.is_simulated else "without labelled files"

    def __call__(self, network: EventNetwork, source: TpcSource) -> Results:
        """Return the classifier as `models["probe"]`, with its accuracy in cross-validation.

        With too few labels, the result has only a summary that says so.
        """
        rows = np.flatnonzero(source.labels != "")
        rows = rows[~network.has_seen(source.labelled.events)]
        rows = np.sort(np.random.default_rng(self.seed).permutation(rows)[: self.max_events])
        labelled = Labelled(source.events, source.labels)[rows]
        counts = pd.Series(labelled.labels).value_counts()
        counts = counts.reindex(source.labelled.classes).fillna(0)
        if len(counts) < 2 or counts.min() < FEWEST_LABELS:
            summary = (
                "No probe is made: it needs two classes, and in each class three events that the "
                f"encoder was not trained on. These are {counts.astype(int).to_dict()}."
            )
            return Results("Saved probe", summary)

        probe = adapted(network, classifier_arguments(source, labelled.classes, rows))
        penalty, logits = make_probe(probe, labelled, self.seed)
        is_right = np.array(probe.classes)[logits.argmax(axis=1)] == labelled.labels
        confidence = scipy.special.softmax(logits, axis=1).max(axis=1)
        table = Table(
            "saved_probe",
            "Accuracy of the likeliest class, in the folds that chose C.",
            pd.DataFrame([{"events": len(labelled), "C": penalty, "accuracy": is_right.mean()}]),
            shares=["accuracy"],
        )
        curve = Plot(
            "saved_probe_reliability",
            "How often it is right, against its probability.",
            plots.reliability(confidence, is_right),
        )
        headline = Headline(
            "Saved probe, in cross-validation",
            percent(is_right.mean()),
            "always the commonest class",
            percent(counts.max() / len(labelled)),
        )
        return Results(
            "Saved probe",
            "checkpoints/probe.ckpt classifies whole runs: give it to `recolab predict` as "
            f"checkpoint=. Its classes are {', '.join(labelled.classes)}.",
            {"probe/saved/accuracy": is_right.mean()},
            [table, curve],
            [headline],
            {"probe": probe},
            [Step("Classify whole runs with the saved probe, and get each class's spectrum.")],
        )
