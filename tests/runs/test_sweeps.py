"""Multirun with each launcher, and the comparison of its runs."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from recolab.configs import CONFIG_FOLDER
from runs.folders import metrics, record, wandb_run
from tpc.samples import BRIEF, TINY

HERE = Path(__file__).parent
pytest.importorskip("hydra_plugins.hydra_submitit_launcher")


@pytest.fixture(scope="module")
def sweep(recolab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps") / "voxels"
    varied = "+sweep=voxel", "model.inputs.voxel=0,1,2", "seed=0,1", "logger=wandb"
    with pytest.raises(SystemExit, match="must be positive"):
        recolab("train", *BRIEF, "exporter=null", *varied, f"hydra.sweep.dir={folder}")
    return folder


def test_a_failed_job_is_recorded_and_the_others_go_on(sweep):
    records = [record(sweep / str(job)) for job in range(6)]
    assert [entry["status"] for entry in records] == ["failed"] * 2 + ["finished"] * 4
    assert "must be positive" in records[0]["error"]
    runs = [wandb_run(sweep / str(job)) for job in (0, 2, 3)]
    assert {run["run_group"] for run in runs} == {"voxels"}
    assert len({run["run_id"] for run in runs}) == 3


def test_compare_gives_means_and_spreads_over_seeds(recolab, sweep):
    folder = recolab("compare", f"runs={sweep}")
    table = pd.read_csv(folder / "tables/all_metrics.csv")
    row = table.set_index(["model.inputs.voxel", "metric"]).loc[2, "val/loss"]
    losses = [metrics(sweep / job)["val/loss"] for job in "45"]
    assert row.tolist() == pytest.approx([np.mean(losses), np.std(losses, ddof=1)])
    assert pd.read_csv(folder / "tables/comparison.csv")["runs"].tolist() == [2, 2]
    assert len(pd.read_csv(folder / "tables/left_out.csv")) == 2
    assert (folder / "figures/setting_1.png").exists()


def test_optuna_is_given_the_objective(recolab, tmp_path):
    search = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "optimizer.lr=interval(1e-4,1e-2)"
    recolab("train", "-m", *TINY, *search, f"hydra.sweep.dir={tmp_path}")
    best = re.search(r"best_value: (.*)", (tmp_path / "optimization_results.yaml").read_text())
    assert float(best[1]) == min(metrics(tmp_path / job)["val/loss"] for job in "01")


def test_one_job_for_each_file(recolab, sweep, tmp_path):
    events = recolab("simulate", "data.simulation.events=600") / "events.h5"
    for name in ("run (1).h5", "run,2.h5"):
        (tmp_path / name).symlink_to(events)
    files = "+sweep=files", f"files={tmp_path}/*.h5", f"hydra.sweep.dir={tmp_path}/out"
    recolab("predict", f"checkpoint={sweep}/2", *files)
    sources = [pd.read_csv(tmp_path / f"out/{job}/events.csv")["file"][0] for job in "01"]
    assert [Path(source).name for source in sources] == ["run (1).h5", "run,2.h5"]


def slurm_on_the_local_executor():
    """The shipped Slurm settings, less those that only a cluster has."""
    settings = yaml.safe_load((CONFIG_FOLDER / "hydra/launcher/slurm.yaml").read_text())
    kept = {name: settings[name] for name in ("timeout_min", "mem_gb")} | {"cpus_per_task": 1}
    return "hydra/launcher=submitit_local", *(f"hydra.launcher.{k}={v}" for k, v in kept.items())


def test_the_slurm_config_becomes_an_array_job(recolab, tmp_path, monkeypatch):
    for name in ("sbatch", "srun"):  # stand-ins, which keep the script and refuse it
        (tmp_path / name).write_text(
            f'#!/bin/sh\ncp "$1" {tmp_path}/submitted\necho full >&2\nexit 1\n'
        )
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    launcher = "hydra/launcher=slurm", "hydra.launcher.partition=short"
    with pytest.raises(RuntimeError, match="full"):
        recolab("train", "-m", *launcher, "seed=0,1,2", f"hydra.sweep.dir={tmp_path}/sweep")
    asked = re.findall(r"#SBATCH --(\S+)", (tmp_path / "submitted").read_text())
    assert {"array=0-2%3", "partition=short", "cpus-per-task=4", "time=120"} <= set(asked)


@pytest.mark.parametrize(
    "launcher",
    [
        ("hydra/launcher=joblib", f"hydra.launcher.n_jobs={max(os.cpu_count(), 2)}"),
        slurm_on_the_local_executor(),
    ],
    ids=["joblib", "submitit"],
)
def test_parallel_jobs_share_the_cores_and_the_cache(shell, tmp_path, launcher):
    environment = {key: value for key, value in os.environ.items() if "NUM_THREADS" not in key}
    environment["RECOLAB_CACHE"] = str(tmp_path / "cache")
    counting = "--config-dir", HERE, "simulator._target_=own_parts.threads_and_events"
    jobs = "data.simulation.events=30", "logger.project=a,b", f"hydra.sweep.dir={tmp_path}"
    jobs += ("logger.mode=disabled",)
    shell("simulate", "-m", *launcher, *counting, *jobs, environment=environment)
    for job in "01":
        assert metrics(tmp_path / job).items() >= {"threads": 1, "events": 30}.items()
    assert sum(entry.is_dir() for entry in (tmp_path / "cache").iterdir()) == 1
