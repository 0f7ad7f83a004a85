"""The package as users get it: from a wheel, with no extras and no network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runs.folders import metrics, wandb_summary
from tpc.samples import QUICK_PROBES, SMALL

ROOT = Path(__file__).parents[1]


def test_help_lists_the_experiments_without_importing_torch():
    for arguments in (["--help"], ["train", "--help"]):
        command = [sys.executable, "-X", "importtime", "-m", "recolab", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert all(name in done.stdout for name in ("tpc_paper", "tpc_encoder", "seeds", "jets"))
        assert " hydra" in done.stderr and " torch" not in done.stderr


def test_telemetry_is_off_in_the_libraries_own_settings():
    script = (
        "import os, recolab, wandb.env;"
        "print(wandb.env.error_reporting_enabled(), os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    bare = {k: v for k, v in os.environ.items() if not k.startswith(("WANDB", "ORT"))}
    assert subprocess.check_output([sys.executable, "-c", script], env=bare).split() == [
        b"False",
        b"1",
    ]


def test_the_main_job_runs_with_loopback_only_and_writes_nothing_at_home(shell, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs a network namespace")
    bare = {k: v for k, v in os.environ.items() if not k.startswith(("WANDB", "ORT", "XDG"))}
    (tmp_path / "home").mkdir()
    probes = (f"evaluator.probe_{name}.task.simulation.events=60" for name in ("gadget2", "attpc"))
    settings = (
        *SMALL,
        *QUICK_PROBES,
        *probes,
        "trainer.max_epochs=1",
        f"hydra.run.dir={tmp_path}/run",
    )
    shell("train", *settings, prefix=isolated, environment=bare | {"HOME": str(tmp_path / "home")})
    assert wandb_summary(tmp_path / "run")["test/f1"] == metrics(tmp_path / "run")["test/f1"]
    written = [file for file in (tmp_path / "home").rglob("*") if file.is_file()]
    assert [file for file in written if "matplotlib" not in str(file)] == []
