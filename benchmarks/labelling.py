"""The labels that a probe needs, in the report's order and at random.

    python -m benchmarks.labelling [EVENTS LABELS.csv]

Each run is 2,000 simulated GADGET II events with run 273's readout, or the given AT-TPC events.
The score is the mean recall of the classes, on events that were not offered.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import scale

import recolab
from benchmarks.real_runs import RUN_273
from recolab.tpc import TpcData
from recolab.tpc.evaluation.ranking import most_useful

BUDGETS = (6, 10, 15, 20, 30, 45, 60, 90, 120)
RUNS = 5
DRAWS = 10  # of a random order, in each run
BRANCHES = [
    {"label": "proton", "share": 70, "particles": [["proton", [0.6, 1.7]]]},
    {"label": "alpha", "share": 25, "particles": [["alpha", [1.5, 5.0]]]},
    {"label": "pair", "share": 5, "particles": [["proton", [0.7, 1.5]], ["alpha", [0.7, 2.0]]]},
]


def scores(embeddings: np.ndarray, labels: np.ndarray, order: np.ndarray) -> list[float]:
    features, rest = scale(embeddings.astype(float)), np.delete(np.arange(len(labels)), order)
    found = []
    for chosen in (order[:budget] for budget in BUDGETS):
        predicted = np.full(len(rest), labels[chosen[0]])
        if len(set(labels[chosen])) > 1:
            model = LogisticRegression(max_iter=500).fit(features[chosen], labels[chosen])
            predicted = model.predict(features[rest])
        found.append(balanced_accuracy_score(labels[rest], predicted))
    return found


def runs(files: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    encoder = recolab.load("tpc_encoder")
    if files:
        given = TpcData(files[0], labels=files[1], detector="attpc").labelled
        embeddings = encoder.embed(given.events)
    for seed in range(RUNS):
        if files:
            rows = np.random.default_rng(seed).permutation(len(given))[: len(given) * 2 // 3]
            yield embeddings[rows], given.labels[rows]
        else:
            changes = {"events": 2000, "seed": 300 + seed, "source": {"branches": BRANCHES}}
            data = TpcData(simulation=changes | {"readout": RUN_273}, simulation_labels="process")
            yield encoder.embed(data.events), data.labels


if __name__ == "__main__":
    rng, offered, random = np.random.default_rng(0), [], []
    for embeddings, labels in runs(sys.argv[1:]):
        offered.append(scores(embeddings, labels, most_useful(embeddings, BUDGETS[-1])))
        orders = (rng.permutation(len(labels))[: BUDGETS[-1]] for _ in range(DRAWS))
        random += [scores(embeddings, labels, order) for order in orders]
    means = {"the report's order": np.mean(offered, axis=0), "random": np.mean(random, axis=0)}
    print((100 * pd.DataFrame(means, BUDGETS).T).round(1).to_string())
