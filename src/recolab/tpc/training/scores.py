"""A classifier's scores on test events, for `Trainer.test` and for the report alike."""

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from recolab.tpc.data.events import UNKNOWN


def classification_scores(
    labels: np.ndarray, likeliest: np.ndarray, abstains: np.ndarray
) -> dict[str, float]:
    """Score a classifier that may answer `unknown`.

    Args:
        labels: Each event's true class, by name.
        likeliest: Each event's likeliest class, by name.
        abstains: Whether the classifier answers `unknown` for each event.

    Returns:
        Fractions from 0 to 1. `accuracy`, `unknown` and `wrong` add up to 1: they are the shares of
        all events that get the right class, no class and a wrong class. `precision`, `recall` and
        `f1` are macro averages, in which `unknown` lowers the recall but not the precision.
        `forced_accuracy` is the accuracy of the likeliest class, with abstention ignored.
    """
    predicted, is_right = np.where(abstains, UNKNOWN, likeliest), likeliest == labels
    classes = sorted(set(labels) | (set(predicted) - {UNKNOWN}))
    precision, recall, f1, _ = precision_recall_fscore_support(
        labels, predicted, labels=classes, average="macro", zero_division=0
    )
    scores = {
        "accuracy": np.mean(predicted == labels),
        "unknown": np.mean(abstains),
        "wrong": np.mean(~is_right & ~abstains),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "forced_accuracy": is_right.mean(),
    }
    return {name: float(score) for name, score in scores.items()}
