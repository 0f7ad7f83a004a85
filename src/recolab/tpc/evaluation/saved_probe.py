"""A probe to keep: the encoder with a linear head that is fitted to the user's labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from recolab.errors import InputError
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.tpc.data.events import Events, Labelled
from recolab.tpc.evaluation import plots
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.readers.labels import LabelSource
from recolab.tpc.source import TpcSource
from recolab.tpc.training.adapting import adapted, make_probe
from recolab.tpc.training.examples import classifier_arguments

FEWEST_LABELS = 3  # of each class


def fit_probe(
    encoder: EventNetwork, events: Events, labels: LabelSource, **settings: Any
) -> EventNetwork:
    """A classifier from a few labels. The settings are those of `SavedProbe`."""
    data = TpcSource(events, labels=labels, detector=encoder.suited_to(events).detector)
    results = SavedProbe(**settings)(encoder, data)
    assert results is not None
    if not isinstance(probe := results.models.get("probe"), EventNetwork):
        raise InputError(results.summary)
    return probe


@dataclass(frozen=True)
class SavedProbe:
    max_events: int = 20_000
    seed: int = 0

    def idle_settings(self, command: str, data: TpcSource) -> dict[str, str]:
        return {"": "without labelled files"} if data.is_simulated or not data.has_labels else {}

    def __call__(self, network: EventNetwork, data: TpcSource) -> Results | None:
        if data.is_simulated or not data.has_labels:
            return None
        rows = np.flatnonzero(data.labels != "")
        rows = rows[~network.has_seen(data.labelled.events)]
        rows = np.sort(np.random.default_rng(self.seed).permutation(rows)[: self.max_events])
        labelled = Labelled(data.events, data.labels)[rows]
        counts = pd.Series(labelled.labels).value_counts().reindex(data.labelled.classes).fillna(0)
        if len(counts) < 2 or counts.min() < FEWEST_LABELS:
            summary = (
                "No probe is made: it needs two classes, and in each class three events that the "
                f"encoder was not trained on. These are {counts.astype(int).to_dict()}."
            )
            return Results("Saved probe", summary)

        probe = adapted(network, classifier_arguments(data, labelled.classes, rows))
        penalty, logits = make_probe(probe, labelled, self.seed)
        is_right = np.array(probe.classes)[logits.argmax(axis=1)] == labelled.labels
        table = pd.DataFrame([{"events": len(labelled), "C": penalty, "accuracy": is_right.mean()}])
        curve = plots.reliability(scipy.special.softmax(logits, axis=1).max(axis=1), is_right)
        return Results(
            "Saved probe",
            "checkpoints/probe.ckpt classifies whole runs: give it to `recolab predict` as "
            f"checkpoint=. Its classes are {', '.join(labelled.classes)}.",
            {"probe/saved/accuracy": is_right.mean()},
            [
                Table(
                    "saved_probe",
                    "Accuracy of the likeliest class, in the folds that chose C.",
                    table,
                ),
                Plot(
                    "saved_probe_reliability",
                    "How often it is right, against its probability.",
                    curve,
                ),
            ],
            [
                Headline(
                    "Saved probe, in cross-validation",
                    f"{is_right.mean():.1%}",
                    "always the commonest class",
                    f"{counts.max() / len(labelled):.1%}",
                )
            ],
            {"probe": probe},
        )
