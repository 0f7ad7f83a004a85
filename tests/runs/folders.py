"""Reading back what a run left in its folder."""

import json
import subprocess
import sys
from functools import cache

import pytest
import yaml


def without_wandb(command, *settings):
    """W&B takes seconds to start and stop, so it runs only where a setting names the logger."""
    named = any(setting.lstrip("+").startswith(("logger", "resume")) for setting in settings)
    return () if named or command in ("compare", "dashboard") else ("logger=none",)


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def record(folder):
    return json.loads((folder / "run.json").read_text())


def missing_from_dashboard(recolab, folder, experiment):
    """What the experiment's dashboard names, but its view or the W&B run in `folder` lacks."""
    pytest.importorskip("wandb_workspaces")
    made = recolab("dashboard", f"experiment={experiment}")
    board = yaml.safe_load((made / "config.yaml").read_text())["dashboard"]
    names = [*board["scores"], *board["curves"]]
    names += [f"{kind}/{name}" for kind in ("figures", "tables") for name in board[kind]]
    logged, view = wandb_summary(folder), (made / "dashboard.json").read_text()
    return [name for name in names if name not in logged or name not in view]


def checkpoint(folder, name="best"):
    import torch  # conftest.py imports this file before the workers start

    return torch.load(folder / f"checkpoints/{name}.ckpt", weights_only=True)


def wandb_records(folder):
    """All that the last offline run in `folder` would upload."""
    run = max((folder / "wandb").glob("offline-run-*"))
    sizes = tuple(file.stat().st_size for file in run.glob("*.wandb"))
    return [json.loads(line) for line in _inspected(run, sizes).splitlines()]


@cache
def _inspected(run, sizes):
    """`sizes` is for the cache, so that a run that has grown is read again."""
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", run]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def wandb_run(folder):
    return next(entry["run"] for entry in wandb_records(folder) if "run" in entry)


def wandb_summary(folder):
    """The last value under each name."""
    values = {}
    for entry in wandb_records(folder):
        values |= entry.get("history", {}).get("item", {})
        values |= entry.get("summary", {}).get("update", {})
    return values | {name.removesuffix("._type"): kind for name, kind in values.items()}
