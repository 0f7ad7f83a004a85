"""What users of Lightning expect of a training."""

import struct
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hydra.utils import instantiate
from tensorboardX.proto.event_pb2 import Event

from runs.folders import checkpoint, metrics, record
from tpc import samples
from tpc.samples import TINY


def history(folder):
    return pd.read_csv(folder / "tables/history.csv")


def test_the_monitor_chooses_the_best_epoch_in_its_own_direction(recolab):
    folder = recolab("train", *TINY, "trainer.max_epochs=5", "monitor=val/accuracy")
    accuracy = history(folder)["val/accuracy"]
    assert accuracy.idxmax() != accuracy.idxmin()
    assert checkpoint(folder)["epoch"] == accuracy.idxmax()
    assert metrics(folder)["val/accuracy"] == accuracy.max()


def test_early_stopping_ends_the_run_for_good(recolab):
    never_better = "callbacks.early_stopping.min_delta=99", "callbacks.early_stopping.patience=2"
    folder = recolab(
        "train", *TINY, "trainer.max_epochs=9", "callbacks=early_stopping", *never_better
    )
    assert history(folder)["epoch"].tolist() == [1, 2, 3]
    (folder / "run.json").write_text((folder / "run.json").read_text().replace('"fin', '"unfin'))
    recolab("train", f"resume={folder}")
    assert history(folder)["epoch"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("form", ["+callbacks.mine={{{}}}", "+trainer.callbacks=[{{{}}}]"])
def test_a_users_own_callback_runs(recolab, tmp_path, form):
    own = form.format(f"_target_:runs.own_parts.CountSteps,file:{tmp_path}/steps")
    folder = recolab("train", *TINY, own)
    assert int((tmp_path / "steps").read_text()) == checkpoint(folder, "last")["global_step"] > 0


def test_a_plateau_lowers_the_rate_only_after_validations(recolab):
    every_other = "trainer.max_epochs=7", "+trainer.check_val_every_n_epoch=2"
    plateau = "scheduler=plateau", "scheduler.patience=0", "+scheduler.threshold=0.99"
    folder = recolab("train", *TINY, *every_other, *plateau, "optimizer.lr=0.01")
    rows = history(folder)
    assert rows.dropna(subset="val/loss")["epoch"].tolist() == [2, 4, 6]
    np.testing.assert_allclose(rows["learning_rate"], 0.01 * 0.3 ** np.array([0, 0, 0, 0, 1, 1, 2]))
    assert checkpoint(folder)["epoch"] == rows["val/loss"].idxmin()


@pytest.mark.parametrize(
    ("setting", "steps"), [("+trainer.max_steps=3", 3), ("+trainer.fast_dev_run=true", 1)]
)
def test_a_run_that_is_cut_short_still_has_a_best_checkpoint(recolab, setting, steps):
    assert checkpoint(recolab("train", *TINY, setting))["global_step"] == steps


def test_the_csv_logger_gets_curves_rates_and_results(recolab):
    folder = recolab("train", *TINY, "trainer.max_epochs=2", "logger=csv", "callbacks=lr_monitor")
    logged, rows = pd.read_csv(folder / "csv/version_0/metrics.csv"), history(folder)
    np.testing.assert_allclose(logged["train/loss"].dropna(), rows["train/loss"])
    np.testing.assert_allclose(logged["lr-Adam"].dropna(), rows["learning_rate"])
    assert logged["test/f1"].dropna().tolist() == pytest.approx([metrics(folder)["test/f1"]])
    assert not (folder / "wandb").exists()


def test_tensorboard_gets_curves_results_and_figures(recolab, monkeypatch):
    # Its files are named by the second, so a quick run must not write the same one twice.
    monkeypatch.setattr("tensorboardX.event_file_writer.time", SimpleNamespace(time=lambda: 1.8e9))
    folder = recolab("train", *TINY, "logger=tensorboard")
    values = {}
    for file in (folder / "tensorboard").glob("events.*"):
        content = file.read_bytes()
        while content:  # a length, its checksum, the event, its checksum
            (size,) = struct.unpack("Q", content[:8])
            event, content = Event.FromString(content[12 : 12 + size]), content[16 + size :]
            values |= {value.tag: value for value in event.summary.value}
    assert values["train/loss"].simple_value == pytest.approx(history(folder)["train/loss"][0])
    assert values["test/f1"].simple_value == pytest.approx(metrics(folder)["test/f1"])
    assert values["figures/loss"].image.width > 100


def test_without_a_logger_only_the_results_are_written(recolab):
    names = {entry.name for entry in recolab("train", *TINY, "logger=none").iterdir()}
    results = {"checkpoints", "figures", "tables", "report.html", "metrics.json"}
    assert names - {".lock", "recolab.log"} == results | {"config.yaml", "run.json"}


@pytest.mark.parametrize("step", [2, 8])
def test_a_run_goes_on_within_an_epoch_to_the_same_weights(recolab, tmp_path, step):
    settings = *TINY, "trainer.max_epochs=3", "scheduler=plateau", "checkpoint_minutes=1e-9"
    stop = f"+callbacks.stop={{_target_:runs.own_parts.StopAtStep,step:{step},marker:{tmp_path}/m}}"
    with pytest.raises(SystemExit, match="143"):
        recolab("train", *settings, stop, f"hydra.run.dir={tmp_path}/run")
    whole = recolab("train", *settings)
    assert step % (checkpoint(whole, "last")["global_step"] // 3), "the stop is within an epoch"
    assert checkpoint(tmp_path / "run", "last")["global_step"] == step
    recolab("train", f"resume={tmp_path}/run", stop)
    for name in ("best", "last"):
        ours, theirs = (checkpoint(run, name)["state_dict"] for run in (tmp_path / "run", whole))
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert history(tmp_path / "run")["val/loss"].tolist() == history(whole)["val/loss"].tolist()


def test_a_resumed_run_keeps_the_users_task(recolab, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "")  # to be restored
    (tmp_path / "own/task").mkdir(parents=True)
    (tmp_path / "own/task/marked.yaml").write_text(
        "defaults: [tpc_classifier, _self_]\n_target_: runs.own_parts.Marked\n"
    )
    ways = {
        "by_group": ("--config-dir", f"{tmp_path}/own", "task=marked"),
        "by_target": ("task._target_=runs.own_parts.Marked",),
    }
    for name, own in ways.items():
        folder = tmp_path / name
        with pytest.raises(SystemExit, match="val/none is not logged"):
            recolab(
                "train",
                *TINY,
                *own,
                "monitor=val/none",
                "monitor_mode=min",
                f"hydra.run.dir={folder}",
            )
        assert record(folder)["status"] == "failed"
        with pytest.raises(SystemExit, match=r"task/marked|names code under task"):
            recolab("train", f"resume={folder}", "monitor=val/loss")
        recolab("train", f"resume={folder}", "monitor=val/loss", *own[:2])
        assert metrics(folder)["val/marked"] == 1


def test_any_evaluator_can_be_switched_off_alone():
    for name in samples.config().evaluator:
        settings = samples.config(f"evaluator.{name}=null").evaluator
        others = [instantiate(settings[other]) for other in settings if other != name]
        assert len(others) == len(settings) - 1 and all(map(callable, others))


def test_one_evaluator_can_be_chosen(recolab):
    folder = recolab("evaluate", "experiment=tpc_encoder", "evaluator=tpc_overview", *TINY[:2])
    assert {name.partition("/")[0] for name in metrics(folder)} == {"data"}
