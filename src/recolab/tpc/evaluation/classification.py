"""The evaluator that scores a classifier on labelled events that its training never saw."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier

from recolab.cores import sharing_cores
from recolab.runs.results import Headline, Plot, Results, Table, percent
from recolab.tpc.data.events import UNKNOWN, Labelled
from recolab.tpc.evaluation import plots
from recolab.tpc.evaluation.probing import summary_features
from recolab.tpc.models.abstention import Reason
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.inference import infer
from recolab.tpc.models.variants import with_detector
from recolab.tpc.source import HasSource, TpcSource, source_of
from recolab.tpc.training.scores import classification_scores

TABLE_SCORES = ("accuracy", "unknown", "wrong", "precision", "recall", "f1")
FEWEST_FOR_TREES = 100  # events that the baseline's boosted trees need to learn from


@sharing_cores()
def classification(network: EventNetwork, data: TpcSource | HasSource[TpcSource]) -> Results | None:
    """Score a classifier on the labelled events that were in neither its training nor validation.

    Args:
        network: A trained classifier.
        data: A `TpcData` or a `TpcSource`.

    Returns:
        The report section that `Classification` describes. It is None if the data have no labels,
        if the network lacks one of their classes, or if it has seen every labelled event.
    """
    evaluator, source = Classification(), source_of(data)
    return None if evaluator.skip_reason(source) else evaluator(network, source)


@dataclass(frozen=True)
class Classification:
    """Scores a classifier on labelled events that its training never saw, beside a baseline.

    An `unknown` answer lowers the accuracy, but is counted apart from the `wrong` ones. The
    baseline is boosted trees on `summary_features`, fitted to the source's events that the
    classifier has seen. If these are fewer than 100, or all of one class, the baseline always
    answers the commonest class of the scored events.
    """

    def skip_reason(self, source: TpcSource) -> str:
        """Say why this source cannot be scored, or return "" if it can."""
        return "" if source.has_labels else "without labels"

    def __call__(self, network: EventNetwork, source: TpcSource) -> Results | None:
        """Return the report's section "Test", with a confusion matrix and a reliability curve.

        Its metrics, under `test/`, lie from 0 to 1: `accuracy`, `unknown`, `wrong`, `precision`,
        `recall`, `f1` and `forced_accuracy`, which `classification_scores` defines, and also
        `calibration_error` and `baseline_accuracy`. The result is None if the network lacks one of
        the labelled classes (an encoder has none), or if it has seen every labelled event.
        """
        if not set(source.labelled.classes) <= set(network.classes):
            return None
        is_seen = network.has_seen(source.labelled.events)
        unseen = source.labelled[~is_seen]
        if not len(unseen):
            return None
        _, logits, reasons = infer(with_detector(network, source.detector), unseen.events)
        likeliest = np.array(network.classes, object)[logits.argmax(axis=1)]
        abstains, is_right = reasons != Reason.NONE, likeliest == unseen.labels
        confidence = softmax(logits, axis=1).max(axis=1)
        baseline, baseline_accuracy = _baseline(source.labelled[is_seen], unseen)
        scores = classification_scores(unseen.labels, likeliest, abstains)
        scores["calibration_error"] = plots.calibration_error(confidence, is_right)
        scores["baseline_accuracy"] = baseline_accuracy

        row = {"events": len(unseen)} | {name: scores[name] for name in TABLE_SCORES}
        predicted = np.where(abstains, UNKNOWN, likeliest)
        exhibits: list[Table | Plot] = [
            Table(
                "test",
                "Unknown lowers the accuracy. Precision, recall and F1 are macro averages.",
                pd.DataFrame([row]),
                shares=TABLE_SCORES,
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
        ]
        origin = " (simulated)" if source.is_simulated else ""
        headline = Headline(
            f"Test events classified right{origin}",
            percent(scores["accuracy"]),
            baseline,
            percent(baseline_accuracy),
        )
        return Results(
            f"Test: {' against '.join(unseen.classes)}{origin}",
            "The labelled events that were in neither training nor validation. Made to answer "
            f"every time, the classifier is right on {percent(scores['forced_accuracy'])}.",
            {f"test/{name}": score for name, score in scores.items()},
            exhibits,
            [headline],
        )


def _baseline(seen: Labelled, unseen: Labelled) -> tuple[str, float]:
    """Return the baseline's name, and its accuracy on the unseen events."""
    if len(seen.classes) < 2 or len(seen) < FEWEST_FOR_TREES:
        commonest = pd.Series(unseen.labels).value_counts().max()
        return "always the commonest class", float(commonest / len(unseen))
    trees = HistGradientBoostingClassifier(random_state=0, early_stopping=False)
    trees.fit(summary_features(seen.events), seen.labels)
    accuracy = trees.score(summary_features(unseen.events), unseen.labels)
    return "boosted trees on ten summary features", float(accuracy)
