"""The classifier's own score, on labelled events that its training never saw."""

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import precision_recall_fscore_support

from recolab.runs.results import Headline, Plot, Results, Table
from recolab.tpc.data.events import UNKNOWN, Labelled
from recolab.tpc.evaluation import plots
from recolab.tpc.evaluation.probing import summary_features
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.source import HasSource, TpcSource, source_of


def classification(network: EventNetwork, data: TpcSource | HasSource[TpcSource]) -> Results | None:
    """None if the labels are not the classifier's classes. `unknown` counts as wrong."""
    data = source_of(data)
    if not data.has_labels or not set(data.labelled.classes) <= set(network.classes):
        return None
    seen = network.has_seen(data.labelled.events)
    if not len(unseen := data.labelled[~seen]):
        return None
    _, logits, reasons = network.on(data.detector).infer(unseen.events)
    likeliest = np.array(network.classes, object)[logits.argmax(axis=1)]
    predicted, is_right = np.where(reasons, UNKNOWN, likeliest), likeliest == unseen.labels
    present = sorted({*unseen.labels, *predicted} - {UNKNOWN} | set(unseen.labels))
    averages = precision_recall_fscore_support(
        unseen.labels, predicted, labels=present, average="macro", zero_division=0
    )
    row = {
        "accuracy": np.mean(predicted == unseen.labels),
        "unknown": np.mean(reasons > 0),
        "wrong": np.mean(~is_right & (reasons == 0)),
        **dict(zip(("precision", "recall", "f1"), averages, strict=False)),
    }
    confidence = softmax(logits, axis=1).max(axis=1)
    baseline, its_accuracy = _baseline(data.labelled[seen], unseen)
    metrics = row | {
        "forced_accuracy": is_right.mean(),
        "calibration_error": plots.calibration_error(confidence, is_right),
        "baseline_accuracy": its_accuracy,
    }
    table = pd.DataFrame([{"events": len(unseen), **row}])
    origin = " (simulated)" * data.is_simulated
    return Results(
        f"Test: {' against '.join(unseen.classes)}{origin}",
        "The labelled events that were in neither training nor validation. Made to answer every "
        f"time, the classifier is right on {is_right.mean():.2%}.",
        {f"test/{name}": float(value) for name, value in metrics.items()},
        [
            Table(
                "test",
                "Unknown counts as wrong. Precision, recall and F1 are macro averages.",
                table,
                headline=True,
            ),
            Plot(
                "test_confusion",
                "The classifier's answers.",
                plots.confusions(unseen.labels, {"test events": predicted}),
            ),
            Plot(
                "test_reliability",
                "How often the likeliest class is right, against its probability.",
                plots.reliability(confidence, is_right),
            ),
        ],
        [
            Headline(
                f"Test events classified right{origin}",
                f"{row['accuracy']:.2%}",
                baseline,
                f"{its_accuracy:.2%}",
            )
        ],
    )


def _baseline(seen: Labelled, unseen: Labelled) -> tuple[str, float]:
    """What simple means make of the same labels."""
    if len(seen.classes) < 2 or len(seen) < 100:
        return "always the commonest class", pd.Series(unseen.labels).value_counts().max() / len(
            unseen
        )
    trees = HistGradientBoostingClassifier(random_state=0, early_stopping=False)
    trees.fit(summary_features(seen.events), seen.labels)
    return "boosted trees on ten summary features", trees.score(
        summary_features(unseen.events), unseen.labels
    )
