import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from recolab.tpc.data.events import Events
from recolab.tpc.evaluation.probing import make_trials, score_trials, summary_features

RNG = np.random.default_rng(0)
CLASSES = RNG.choice(["a", "b", "c"], 150, p=[0.5, 0.3, 0.2])
FEATURES = (RNG.normal(size=(150, 6)) + (CLASSES[:, None] == list("abcabc"))) * [
    1,
    1,
    3,
    0.1,
    0.1,
    1,
]


@pytest.mark.parametrize(
    ("features", "standardise", "reference"),
    [
        (FEATURES, False, SVC(kernel="linear")),
        (FEATURES, True, make_pipeline(StandardScaler(), SVC(kernel="linear"))),
        (None, True, DummyClassifier()),
    ],
)
def test_scores_are_scikit_learns(features, standardise, reference):
    trials = make_trials(CLASSES, budgets=[30], repeats=3, seed=0)
    scores, predictions = score_trials(features, CLASSES, trials, standardise)
    names = {"accuracy": "accuracy", "macro_f1": "f1_macro", "weighted_f1": "f1_weighted"}
    splits = [(trial.train, trial.test) for trial in trials]
    expected = cross_validate(reference, FEATURES, CLASSES, cv=splits, scoring=names)
    np.testing.assert_allclose(scores["accuracy"], expected["test_accuracy"])
    for name in ("macro_f1", "weighted_f1"):  # of the five folds
        np.testing.assert_allclose(scores[name][:5], expected[f"test_{name}"][:5])
    assert (predictions == CLASSES).mean() == pytest.approx(scores["accuracy"][:5].mean())


def test_trials_keep_test_events_out_of_training_and_skip_budgets_that_do_not_fit():
    trials = make_trials(CLASSES, budgets=[2, 30, 500], repeats=3, seed=0)
    assert [len(trial.train) for trial in trials] == [120] * 5 + [30] * 3
    assert not any(set(trial.train) & set(trial.test) for trial in trials)


def test_summary_features_of_a_known_event():
    cloud = np.array([[3, 4, 10, 1], [-3, -4, 20, 5]])
    features = summary_features(Events.from_clouds([cloud, cloud[:0]]))
    np.testing.assert_allclose(features[0], [*np.log([3, 7, 6, 4, 4]), 3, 4, 5, 5, 15])
    assert not features[1].any()
