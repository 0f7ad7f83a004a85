"""The classifier's own score, on labelled events that its training never saw."""

import numpy as np
import pandas as pd
import torch

from recolab.runs.results import Plot, Results, Table
from recolab.tpc.data.module import TpcData
from recolab.tpc.evaluation import plots
from recolab.tpc.networks.base import EventNetwork
from recolab.tpc.networks.inference import infer
from recolab.tpc.training.classifier import classification_metrics


def classification(network: EventNetwork, data: TpcData) -> Results | None:
    """None if the labels are not the classifier's classes."""
    if not data.has_labels or not set(data.labelled.classes) <= set(network.classes):
        return None
    unseen = data.labelled[~network.has_seen(data.labelled.events)]
    if not len(unseen):
        return None
    predicted = infer(network.on(data.detector), unseen.events).logits.argmax(axis=1)
    targets = np.array([network.classes.index(label) for label in unseen.labels])
    measure = classification_metrics(len(network.classes), "test/")
    scores = measure(torch.from_numpy(predicted), torch.from_numpy(targets))
    metrics = {name: float(value) for name, value in scores.items()}
    row = {name: metrics[f"test/{name}"] for name in ("accuracy", "precision", "recall", "f1")}
    table = pd.DataFrame([{"events": len(unseen), **row}])
    names = np.array(network.classes, object)
    figure = plots.confusions(unseen.labels, {"test events": names[predicted]})
    return Results(
        f"Test: {' against '.join(unseen.classes)}{' (simulated)' * data.is_simulated}",
        "The labelled events that were in neither training nor validation.",
        metrics,
        [
            Table("test", "Precision, recall and F1 are macro averages.", table, headline=True),
            Plot("test_confusion", "The classifier's answers.", figure),
        ],
    )
