"""The package as users get it: from a wheel, with no extras and no network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from runs.folders import metrics, wandb_summary
from tpc.samples import QUICK_PROBES, SMALL
from tracking.samples import write_events

ROOT = Path(__file__).parents[1]


def test_help_lists_the_experiments_without_importing_torch():
    for arguments in (["--help"], ["train", "--help"]):
        command = [sys.executable, "-X", "importtime", "-m", "recolab", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert all(name in done.stdout for name in ("tpc_paper", "tpc_encoder", "seeds", "jets"))
        assert " hydra" in done.stderr and " torch" not in done.stderr


@pytest.mark.parametrize("field", ["tpc", "tracks", "jets"])
def test_predict_imports_no_slow_library_that_it_can_do_without(field, recolab, shell, tmp_path):
    if field == "tracks":
        settings = "experiment=tracks", f"data.path={write_events(tmp_path / 'csv', 1)}"
    elif field == "jets":
        pytest.importorskip("awkward")
        particles = {"event": 0, "px": [30.0, 20.0], "py": 1.0, "pz": 0.0, "E": [31.0, 21.0]}
        pd.DataFrame(particles).to_parquet(tmp_path / "particles.parquet")
        settings = "experiment=jets", f"data.path={tmp_path}/particles.parquet"
    else:
        sample = recolab("simulate", "data.simulation.events=20")
        settings = "experiment=tpc_encoder", f"data.path={sample}/events.h5"
    # Numba loads every installed extension, and that of `vector` imports SymPy. So it is hidden.
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden/vector.py").touch()
    paths = os.pathsep.join(filter(None, [f"{tmp_path}/hidden", os.environ.get("PYTHONPATH")]))
    verbose = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONPATH": paths}
    lines = shell("predict", *settings, environment=verbose).stderr.splitlines()
    imported = {line.split("|")[-1].strip().partition(".")[0] for line in lines}
    assert "hydra" in imported
    assert not imported & {"pytorch_lightning", "torchmetrics", "sklearn", "onnx", "sympy"}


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
