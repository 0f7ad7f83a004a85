"""Kills, full disks and second runs in one folder."""

import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
import yaml
from filelock import FileLock

from runs.folders import checkpoint, metrics, record, wandb_records, wandb_run
from tpc.samples import BRIEF
from tracking import samples as toys

EPOCHS = (*BRIEF[:-1], "trainer.max_epochs=6", "logger=wandb")


def interrupt(folder, once_written, how, settings=EPOCHS):
    command = [sys.executable, "-m", "recolab", "train", *settings, f"hydra.run.dir={folder.name}"]
    with subprocess.Popen(command, cwd=folder.parent) as process:
        while not (folder / once_written).exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(how)
    return process.returncode


@pytest.fixture(scope="module")
def whole(recolab):
    return recolab("train", *EPOCHS)


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed") / "run"
    assert interrupt(folder, "checkpoints/last.ckpt", signal.SIGKILL) == -signal.SIGKILL
    assert checkpoint(folder, "last")["epoch"] < 5
    return folder


@pytest.fixture
def unfinished(killed, tmp_path):
    return shutil.copytree(killed, tmp_path / "moved (é)", symlinks=True)


def assert_ends_like(folder, whole):
    for name in ("best", "last"):
        ours, theirs = (checkpoint(run, name)["state_dict"] for run in (folder, whole))
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert metrics(folder) == metrics(whole)
    assert record(folder)["status"] == "finished"


def test_after_sigkill_the_folder_alone_resumes_to_the_same_weights(recolab, whole, unfinished):
    identity = record(unfinished)["id"]
    assert not (unfinished / "metrics.json").exists()
    recolab("train", f"resume='{unfinished}'")
    assert_ends_like(unfinished, whole)
    assert wandb_run(unfinished)["run_id"] == identity
    written = (unfinished / "metrics.json").stat().st_mtime_ns
    recolab("train", f"resume='{unfinished}'")
    assert (unfinished / "metrics.json").stat().st_mtime_ns == written


@pytest.mark.parametrize("moment", ["config.yaml", "checkpoints/last.ckpt"])
def test_sigterm_exits_143_and_resumes(recolab, whole, tmp_path, moment):
    assert interrupt(tmp_path / "run", moment, signal.SIGTERM) == 143
    recolab("train", f"resume={tmp_path}/run")
    assert_ends_like(tmp_path / "run", whole)


@pytest.mark.parametrize("name", ["tracks", "seeds"])
def test_a_ranker_resumes_to_the_same_weights(recolab, tmp_path, name):
    events = toys.write_events(tmp_path / "events", 3)
    settings = f"experiment={name}", f"data.path={events}", f"evaluator.{name}=null", *toys.BRIEF
    settings += ("trainer.max_epochs=10", "exporter=null", "logger=none")
    interrupt(tmp_path / "run", "checkpoints/last.ckpt", signal.SIGKILL, settings)
    assert checkpoint(tmp_path / "run", "last")["epoch"] < 9
    recolab("train", f"resume={tmp_path}/run")
    assert_ends_like(tmp_path / "run", recolab("train", *settings))


def test_the_same_command_goes_on_and_another_is_refused(recolab, whole, unfinished):
    place = f"hydra.run.dir='{unfinished}'"
    with pytest.raises(SystemExit, match="other settings"):
        recolab("train", *EPOCHS, "seed=1", place)
    with FileLock(unfinished / ".lock"), pytest.raises(SystemExit, match="Another run"):
        recolab("train", *EPOCHS, place)
    recolab("train", *EPOCHS, place)
    assert_ends_like(unfinished, whole)


def test_a_kill_after_the_last_epoch_trains_no_further(recolab, whole, tmp_path):
    folder = shutil.copytree(whole, tmp_path / "run", symlinks=True)
    (folder / "metrics.json").unlink()
    (folder / "run.json").write_text((whole / "run.json").read_text().replace('"fin', '"unfin'))
    recolab("train", f"resume={folder}")
    assert_ends_like(folder, whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"predictor": {"then": {"_target_": "builtins.print"}}}, "names code"),
        ({"name": "${oc.env:HOME}"}, "interpolation"),
        ({"data": {"test_share": 0.3}}, "have changed"),
    ],
)
def test_a_folder_that_was_tampered_with_is_refused(recolab, unfinished, change, message):
    settings = yaml.safe_load((unfinished / "config.yaml").read_text())
    for key, value in change.items():
        settings[key] = settings[key] | value if isinstance(value, dict) else value
    (unfinished / "config.yaml").write_text(yaml.safe_dump(settings))
    with pytest.raises(SystemExit, match=message):
        recolab("train", f"resume='{unfinished}'")


def test_a_full_disk_keeps_the_last_checkpoint_whole(recolab, whole, unfinished):
    before = (unfinished / "checkpoints/last.ckpt").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) * 3 // 4, limits[1]))
    try:
        with pytest.raises(SystemExit, match="Make room"):
            recolab("train", f"resume='{unfinished}'")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (unfinished / "checkpoints/last.ckpt").read_bytes() == before
    assert len(list((unfinished / "checkpoints").iterdir())) == 2
    recolab("train", f"resume='{unfinished}'")
    assert_ends_like(unfinished, whole)


def test_a_nan_loss_stops_the_run(recolab, tmp_path):
    with pytest.raises(SystemExit, match=r"loss became (nan|inf).*optimizer.lr"):
        recolab("train", *EPOCHS, "optimizer.lr=1e30", f"hydra.run.dir={tmp_path}")
    assert record(tmp_path)["status"] == "failed"


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("simulate data.simulation.events=600", "config.yaml"),
        ("simulate data.simulation.events=600", "labels.csv"),
        ("simulate simulator._target_=runs.own_parts.write_notes", "notes/new.txt"),
        ("export experiment=tracks", "duplicateClassifier.onnx"),
    ],
)
def test_a_users_file_in_the_run_folder_is_never_replaced(recolab, tmp_path, arguments, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    for _ in ("the first run", "the same again, which goes on with it"):
        with pytest.raises(SystemExit, match=f"already has a {name}"):
            recolab(*arguments.split(), "logger=none", f"hydra.run.dir={tmp_path}")
        assert (tmp_path / name).read_text() == "mine"
    if name != "config.yaml":  # the work was done, so it is kept
        assert [file.read_bytes() != b"mine" for file in tmp_path.glob(f"*-results/{name}")] == [
            True
        ] * 2


def test_wandb_is_given_only_copies_of_the_models(whole):
    artifacts = [entry["artifact"] for entry in wandb_records(whole) if "artifact" in entry]
    models = [artifact for artifact in artifacts if artifact["type"] == "model"]
    files = [entry for artifact in models for entry in artifact["manifest"]["contents"]]
    assert sorted(entry["path"] for entry in files) == ["best.ckpt", "model.onnx"]
    for entry in files:
        copy, original = Path(entry["local_path"]), next(whole.rglob(entry["path"]))
        assert copy.is_relative_to(whole / "wandb") and not copy.samefile(original)
        assert copy.read_bytes() == original.read_bytes()
