"""Two-particle events hidden among single tracks: python -m benchmarks.rare_events [CHECKPOINT]

All are simulated with one run's readout. Each draw hides 10 among 5,000, queries with 3 more, and
counts the hidden ones in the top 20.
"""

import sys

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import recolab
from benchmarks import configs
from recolab.tpc.evaluation.probing import summary_features
from recolab.tpc.evaluation.ranking import similarity
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.source import TpcSource

SINGLES = ("[[proton,[0.4,1.9]]]", "[[alpha,[1.0,6.0]]]")
PAIRS = {
    "proton + alpha": "[[proton,[0.6,1.5]],[alpha,[0.5,2.0]]]",
    "two alphas": "[[alpha,[1.0,3.0]],[alpha,[1.0,3.0]]]",
}
LOOKALIKES = 5  # single tracks within TOLERANCE of a pair, in energy, range and hits at once
TOLERANCE = 0.1
DRAWS = 100


def found(network: EventNetwork, seed: int = 900) -> pd.DataFrame:
    singles = configs.decays(5000, seed, *SINGLES)
    describe = {
        "encoder": lambda events: network.embed(events),
        "summary features": summary_features,
    }
    ordinary = {name: features(singles.events) for name, features in describe.items()}
    rows = []
    for number, (kind, particles) in enumerate(PAIRS.items(), start=1):
        pairs = configs.decays(2000, seed + number, particles)
        near = KDTree(_coarse(singles)).query_ball_point(
            _coarse(pairs), np.log1p(TOLERANCE), p=np.inf, return_length=True
        )
        for pool, chosen in {"overlapping": near >= LOOKALIKES, "all": near >= 0}.items():
            row = {"pairs": kind, "pool": pool, "events": chosen.sum()}
            for name, features in describe.items():
                counts = _draws(features(pairs.events[chosen]), ordinary[name])
                row[name] = f"{counts.mean():.2f} ± {counts.std() / np.sqrt(DRAWS):.2f}"
            rows.append(row)
    return pd.DataFrame(rows)


def _coarse(data: TpcSource) -> np.ndarray:
    return np.log(np.column_stack([data.plane, data.events.lengths]).clip(1e-3))


def _draws(pairs: np.ndarray, singles: np.ndarray) -> np.ndarray:
    rng, counts = np.random.default_rng(0), []
    for _ in range(DRAWS):
        features = np.vstack([rng.choice(pairs, 13, replace=False), singles])
        scores = similarity(features, like=[0, 1, 2])[3:]
        counts.append(np.count_nonzero(np.argsort(-scores)[:20] < 10))
    return np.array(counts)


if __name__ == "__main__":
    print(found(recolab.load(*sys.argv[1:] or ["tpc_encoder"])).to_string(index=False))
