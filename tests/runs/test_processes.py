"""Training in two processes, and on two machines."""

import os
import re
import socket
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import accuracy_score

from recolab.runs.training.plan import find_launch
from recolab.tracking.loading import load_filter
from recolab.tracking.readers.files import fingerprint
from recolab.tracking.readers.seeds import read_seeds
from runs.folders import checkpoint, metrics, record, wandb_summary
from tpc import samples
from tracking import samples as toys

TWO = ("trainer.devices=2", "trainer.accelerator=cpu")


def test_the_classifier_trains_once_in_one_folder_under_multirun(shell, recolab, tmp_path):
    longer = "trainer.max_epochs=4", "optimizer.lr=0.01", "data.rough_runs=null", "exporter=null"
    done = shell("train", "-m", *samples.BRIEF, *longer, *TWO, f"hydra.sweep.dir={tmp_path}")
    assert [file.parent.name for file in tmp_path.rglob("run.json")] == ["0"]
    run, data = tmp_path / "0", samples.data("data.simulation.events=600")
    steps = -(-len(data.split.train) // (2 * 64))
    assert checkpoint(run, "last")["global_step"] == 4 * steps
    assert "train/loss" in wandb_summary(run)
    for text in (done.stdout, (run / "recolab.log").read_text()):
        assert re.findall(r"Epoch (\d)/4: train/loss", text) == ["1", "2", "3", "4"]

    events = recolab("simulate", "data.simulation.events=600") / "events.h5"
    answers = pd.read_csv(
        recolab("predict", f"checkpoint={run}", f"data.path={events}") / "events.csv"
    )
    rows = data.split.validation
    likeliest = np.where(answers["p_proton"] > 0.5, "proton", "alpha")
    expected = accuracy_score(data.labels[rows], likeliest[rows])
    assert metrics(run)["val/accuracy"] == pytest.approx(expected)


@pytest.mark.parametrize(("name", "particles"), [("tracks", 40), ("seeds", 80)])
def test_a_ranker_trains_on_shared_out_particles(recolab, tmp_path, name, particles):
    events = toys.write_events(tmp_path / "events", 6)
    settings = f"experiment={name}", f"data.path={events}", "sampler=balanced", *toys.BRIEF
    settings += ("exporter=null", "logger=none")
    recolab("train", "-m", *settings, *TWO, f"hydra.sweep.dir={tmp_path}/sweep")
    (run,) = (file.parent for file in tmp_path.rglob("run.json"))
    assert checkpoint(run, "last")["global_step"] == 6 * 4 * particles // (2 * 16)
    scores = metrics(run)
    if name == "tracks":
        assert scores["tracks/model/found"] == 1
        return
    model = load_filter(run)
    validation = model.seen_events["validation"]
    seeds = [read_seeds(f) for f in events.glob("*seed.csv") if fingerprint(f) in validation]
    kept = np.mean([len(model.select(event)) / len(event) for event in seeds])
    assert scores["val/kept"] == pytest.approx(kept)


def test_pretraining_on_a_users_events_runs_in_two_processes(recolab):
    events = recolab("simulate", *samples.TINY[:2]) / "events.h5"
    settings = "experiment=tpc_encoder", f"data.path={events}", "trainer.max_epochs=2"
    folder = recolab("train", *settings, *samples.only(), "exporter=null", "logger=csv", *TWO)
    assert checkpoint(folder, "last")["global_step"] == 2
    curves = pd.concat(map(pd.read_csv, folder.glob("csv/*/metrics.csv")))
    assert curves["train/loss"].count() == 2


def two_nodes(launcher):
    """The words before each node's command, and its environment."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    for node in (0, 1):
        if launcher == "torchrun":
            place = f"--nnodes=2 --node-rank={node} --master-addr=127.0.0.1 --master-port={port}"
            yield ["-m", "torch.distributed.run", *place.split(), "-m", "recolab", "train"], {}
        else:  # what srun sets for one task on each of two nodes
            given = {
                "NTASKS": 2,
                "NTASKS_PER_NODE": 1,
                "PROCID": node,
                "LOCALID": 0,
                "NODEID": node,
            }
            given |= {"STEP_ID": 0, "JOB_NAME": "train", "NODELIST": "127.0.0.1"}
            environment = {f"SLURM_{name}": str(value) for name, value in given.items()}
            yield (
                ["-m", "recolab", "train", "trainer.num_nodes=2"],
                environment | {"MASTER_PORT": str(port)},
            )


@pytest.mark.parametrize("launcher", ["torchrun", "srun"])
def test_two_nodes_train_as_one_process_does_with_twice_the_batch(recolab, tmp_path, launcher):
    """This loss is a mean over particles, with no batch norm or dropout, so the two agree."""
    events = toys.write_events(tmp_path / "events", 3)
    settings = "experiment=tracks", f"data.path={events}", "evaluator.tracks=null"
    settings += "trainer.max_epochs=3", "trainer.accelerator=cpu", "exporter=null", "logger=none"
    settings += ("optimizer._target_=torch.optim.SGD",)
    own = "--config-dir", str(Path(__file__).parent), "data.batch_size=8"
    own += (f"+callbacks.each={{_target_:own_parts.SaveWeights,folder:{tmp_path}}}",)
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    nodes = [
        subprocess.Popen(
            [sys.executable, *words, *settings, *own], cwd=tmp_path, env=loopback | more
        )
        for words, more in two_nodes(launcher)
    ]
    try:
        assert [node.wait(timeout=300) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()

    (run,) = (tmp_path / "outputs").iterdir()
    assert record(run)["status"] == "finished"
    alone = checkpoint(recolab("train", *settings, "data.batch_size=16"), "last")["state_dict"]
    each = sorted(tmp_path.glob("*.pt"))
    assert [file.name[:6] for file in each] == ["0_of_2", "1_of_2"]
    for weights in (checkpoint(run, "last")["state_dict"], *map(torch.load, each)):
        torch.testing.assert_close(weights, alone, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("environment", "nodes", "devices", "expected"),
    [
        ("", 1, 2, (None, 0, 1, 2)),
        ("RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4", 1, 1, ("torchrun", 5, 2, 4)),
        ("SLURM_NTASKS=4 SLURM_PROCID=3 SLURM_STEP_ID=0", 2, 2, ("srun", 3, 2, 2)),
        ("SLURM_NTASKS=4 SLURM_PROCID=3 SLURM_STEP_ID=0", 1, 1, (None, 0, 1, 1)),  # a task farm
        ("SLURM_NTASKS=2 SLURM_PROCID=0", 1, 2, (None, 0, 1, 2)),  # a batch script with no srun
    ],
)
def test_only_tasks_that_belong_together_join(monkeypatch, environment, nodes, devices, expected):
    for setting in environment.split():
        monkeypatch.setenv(*setting.split("="))
    assert astuple(find_launch(nodes, devices)) == expected
