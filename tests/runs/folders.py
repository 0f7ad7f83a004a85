"""Reading back what a run left in its folder."""

import json
import subprocess
import sys

import pytest
import torch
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
    return torch.load(folder / f"checkpoints/{name}.ckpt", weights_only=True)


def wandb_records(folder):
    """All that the last offline run in `folder` would upload."""
    run = max((folder / "wandb").glob("offline-run-*"))
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", run]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [json.loads(line) for line in lines.splitlines()]


def wandb_run(folder):
    return next(entry["run"] for entry in wandb_records(folder) if "run" in entry)


def wandb_summary(folder):
    """The last value under each name."""
    values = {}
    for entry in wandb_records(folder):
        values |= entry.get("history", {}).get("item", {})
        values |= entry.get("summary", {}).get("update", {})
    return values | {name.removesuffix("._type"): kind for name, kind in values.items()}
