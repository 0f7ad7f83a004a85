"""What another gain or z scale costs the AT-TPC probe.

python -m benchmarks.robustness EVENTS LABELS.csv [CHECKPOINT]
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import recolab
from benchmarks import configs
from recolab.tpc.evaluation.probing import Trial, make_trials, predict_trial
from recolab.tpc.models.variants import with_detector

CHANGES = {  # factors for z and for charge
    "none": (1, 1),
    "gain x 1.7": (1, 1.7),
    "gain / 1.7": (1, 1 / 1.7),
    "z x 1.3": (1.3, 1),
    "z x 0.7": (0.7, 1),
}


def main(path: str, labels: str, *checkpoint: str) -> None:
    data = configs.data("data=attpc", f"data.path={path}", f"data.labels={labels}")
    network = with_detector(recolab.load(*checkpoint or ["tpc_encoder"]), data.detector)
    events, classes, count = data.labelled.events, data.labelled.labels, len(data.labelled)
    before, rows = network.embed(events), {}
    for name, factors in CHANGES.items():
        changed = replace(events, points=events.points * np.array([1, 1, *factors], np.float32))
        both = np.vstack([before, network.embed(changed)])
        right = {"probe kept": np.empty(count), "probe refitted": np.empty(count)}
        for fold in make_trials(classes, [], 0, seed=0):
            for outcome, train in zip(
                right.values(), (fold.train, fold.train + count), strict=True
            ):
                trial = Trial(0, train, fold.test + count)
                predicted = predict_trial(both, np.tile(classes, 2), trial, standardise=True)
                outcome[fold.test] = predicted == classes[fold.test]
        rows[name] = {key: outcome.mean() for key, outcome in right.items()}
        rows[name]["kept, odd rows"] = right["probe kept"][1::2].mean()
    print(pd.DataFrame(rows).T.round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
