"""Training in two processes."""

import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from runs.folders import checkpoint, metrics, wandb_summary
from tpc import samples

TWO = ("trainer.devices=2", "trainer.accelerator=cpu")


def test_the_classifier_trains_once_in_one_folder_under_multirun(shell, recolab, tmp_path):
    longer = "trainer.max_epochs=4", "optimizer.lr=0.01"
    shell("train", "-m", *samples.BRIEF, *longer, *TWO, f"hydra.sweep.dir={tmp_path}")
    assert [file.parent.name for file in tmp_path.rglob("run.json")] == ["0"]
    run, data = tmp_path / "0", samples.data("data.simulation.events=600")
    steps = -(-len(data.split.train) // (2 * 64))
    assert checkpoint(run, "last")["global_step"] == 4 * steps
    assert "train/loss" in wandb_summary(run)

    events = recolab("simulate", "data.simulation.events=600") / "events.h5"
    answers = pd.read_csv(
        recolab("predict", f"checkpoint={run}", f"data.path={events}") / "events.csv"
    )
    rows = data.split.validation
    expected = accuracy_score(data.labels[rows], answers["prediction"][rows])
    assert metrics(run)["val/accuracy"] == pytest.approx(expected)
