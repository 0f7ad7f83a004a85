"""A probe to keep: the encoder with a linear head that is fitted to the user's labels."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

from recolab.runs.results import Results, Table
from recolab.tpc.data.module import TpcData
from recolab.tpc.evaluation.probing import FOLDS
from recolab.tpc.evaluation.ranking import spreads_of
from recolab.tpc.networks.base import EventNetwork
from recolab.tpc.networks.inference import infer


@dataclass(frozen=True)
class SavedProbe:
    """Logistic regression, since an SVM gives no probabilities. Log loss chooses its penalty."""

    max_events: int
    seed: int

    def __call__(self, network: EventNetwork, data: TpcData) -> Results | None:
        if data.is_simulated or not data.has_labels:
            return None
        labelled = data.labelled[~network.has_seen(data.labelled.events)]
        rows = np.random.default_rng(self.seed).permutation(len(labelled))[: self.max_events]
        labelled = labelled[np.sort(rows)]
        counts = pd.Series(labelled.labels).value_counts().reindex(data.labelled.classes).fillna(0)
        if len(counts) < 2 or counts.min() < 3:
            summary = (
                "None is saved: it needs two classes, and in each class three events that the "
                f"encoder was not trained on. These are {counts.astype(int).to_dict()}."
            )
            return Results("Saved probe", summary)

        network = network.on(data.detector)
        embeddings = infer(network, labelled.events).embeddings.astype(float)
        mean, spread = embeddings.mean(axis=0), spreads_of(embeddings)
        scaled, folds = (embeddings - mean) / spread, int(min(counts.min(), FOLDS))
        splits = StratifiedKFold(folds, shuffle=True, random_state=self.seed)
        choices = {"C": [0.01, 0.1, 1.0, 10.0]}
        search = GridSearchCV(
            LogisticRegression(max_iter=2000), choices, scoring="neg_log_loss", cv=splits
        )
        model = search.fit(scaled, labelled.labels).best_estimator_
        accuracy = cross_val_score(model, scaled, labelled.labels, cv=splits).mean()

        weight, bias = model.coef_ / spread, model.intercept_ - model.coef_ @ (mean / spread)
        if len(weight) == 1:  # two classes share one row: the second's logit over the first's
            weight, bias = np.vstack([0 * weight, weight]), np.append(0, bias)
        head = {"final.linear.weight": weight, "final.linear.bias": bias}
        arguments = {
            "classes": labelled.classes,
            "detector": asdict(network.detector),
            "seen": torch.tensor(np.append(network.seen, labelled.events.fingerprints())),
        }
        probe = network.rebuilt(**arguments)
        probe.load_state_dict(network.state_dict() | {k: torch.tensor(v) for k, v in head.items()})
        table = pd.DataFrame([{"events": len(labelled), "C": model.C, "accuracy": accuracy}])
        return Results(
            "Saved probe",
            "checkpoints/probe.ckpt classifies whole runs: give it to `recolab predict` as "
            f"checkpoint=. Its classes are {', '.join(labelled.classes)}.",
            {"probe/saved/accuracy": accuracy},
            [Table("saved_probe", f"Accuracy in the {folds} folds that chose C.", table)],
            models={"probe": probe},
        )
