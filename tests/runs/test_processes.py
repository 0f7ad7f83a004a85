"""Training in two processes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from recolab.tracking.files import fingerprint
from recolab.tracking.loading import load_filter
from recolab.tracking.seeds.candidates import read_seeds
from runs.folders import checkpoint, metrics, wandb_summary
from tpc import samples
from tracking import samples as toys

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


@pytest.mark.parametrize(("name", "particles"), [("tracks", 40), ("seeds", 80)])
def test_a_ranker_trains_on_shared_out_particles(recolab, tmp_path, name, particles):
    events = toys.write_events(tmp_path / "events", 6)
    settings = f"experiment={name}", f"data.path={events}", "sampler=balanced", *toys.BRIEF
    recolab("train", "-m", *settings, *TWO, f"hydra.sweep.dir={tmp_path}/sweep")
    (run,) = (file.parent for file in tmp_path.rglob("run.json"))
    assert checkpoint(run, "last")["global_step"] == 6 * 4 * particles // (2 * 16)
    scores = metrics(run)
    if name == "tracks":
        assert scores["tracks/model/found"] == 1
        return
    model = load_filter(run)
    validation = model.seen_events["validation"]
    seeds = [read_seeds(f)[0] for f in events.glob("*seed.csv") if fingerprint(f) in validation]
    kept = np.mean([len(model.select(event)) / len(event) for event in seeds])
    assert scores["val/kept"] == pytest.approx(kept)
