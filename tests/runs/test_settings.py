"""Every setting acts or is refused, and a refusal is one clear paragraph."""

import fnmatch
import json
import re
import shutil
import sys

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

from recolab.cli import main
from recolab.cli.idle import take_rules
from recolab.cli.overrides import compose_config
from recolab.cli.usage import COMMANDS, flatten
from recolab.configs import CONFIG_FOLDER, options
from recolab.runs.devices import choose_device
from runs.folders import checkpoint, metrics
from tpc.samples import NARROW, TINY

ENCODER = "experiment=tpc_encoder", "logger=none"


@pytest.fixture(scope="module")
def hits(recolab):
    return f"data.path={recolab('simulate', *TINY[:2])}/events.h5"


@pytest.fixture(scope="module")
def trained(recolab):
    return recolab("train", *TINY, "data.detector.typical_charge=500")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict optimizer.lr=1", "optimizer.lr has no effect in `predict`: .* setting of train"),
        ("predict optimizer=adam", "optimizer has no effect"),
        ("predict trainer.max_epochs=2", "trainer.max_epochs has no effect"),
        ("predict evaluator.search.like=[1]", "setting of train and evaluate"),
        ("predict +sed=3", "sed has no effect in `predict`: nothing reads it"),
        ("evaluate task.temperature=1", "task.temperature has no effect"),
        ("evaluate runs={trained}", "runs has no effect"),
        ("simulate model.width=3", "model.width has no effect"),
        ("predict trainer.accelerator=mps", "MPS has no float64"),
        ("predict trainer.accelerator=tpu", "auto, cpu or gpu"),
        ("predict objective=predict/event", "nearest are predict/events"),
        ("predict shipped_checkpoint=tpc", "must be one of .*tpc_encoder"),
        ("predict logger=wandb +logger.colour=red", "do not fit W&B"),
        ("predict +data.reader.colour=red", "settings of data.reader do not fit: .*'colour'"),
        ("train +trainer.logger=false", "Use logger= instead"),
        ("train +trainer.check_val_every_n_epoch=99", "No validation would run"),
        ("train +trainer.limit_val_batches=0", "No validation would run"),
        ("train experiment=tracks start_from_shipped=never", "has no adapter"),
        ("train trainer.precision=7", "settings do not fit: Precision"),
        ("train monitor=train/loss", "validation metric"),
        ("train monitor=val/mine", "monitor_mode=min or max"),
        ("train +callbacks.mine.patience=3", "needs the _target_"),
        ("train start_from_shipped=sometimes", "never, with_files, if_same_size"),
    ],
)
def test_a_setting_that_would_not_act_is_refused(recolab, hits, trained, arguments, message):
    command, *settings = arguments.format(trained=trained).split()
    with pytest.raises(SystemExit, match=message) as refusal:
        recolab(command, *ENCODER, *[hits] * (command != "simulate"), *settings)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("train experiment=tpc data.views.shift=1", "here: only tpc_encoder"),
        ("train experiment=tpc_encoder data.views.shift=1", "without data.path"),
        ("train experiment=tpc_encoder data.corpus.attpc.label_column=a", "here: a corpus"),
        ("train experiment=tpc_tracks data.test_share=0.5", "with data.mixture and without"),
        ("train experiment=tpc_tracks data.mixture=null data.mixture_events=5", "without data.mix"),
        ("export experiment=tpc_tracks model.min_hits=2", "in `export`"),
        ("train experiment=jets_affinity data.pileup_share=0 task.fidelity=1", "without data.pile"),
    ],
)
def test_an_experiments_rules_refuse_a_setting(recolab, arguments, reason):
    key = arguments.split()[-1].partition("=")[0]
    with pytest.raises(SystemExit, match=f"{key} has no effect {reason}"):
        recolab(*arguments.split())


@pytest.mark.parametrize("experiment", options("experiment"))
def test_every_rule_names_settings_that_exist(experiment):
    config = compose_config(["command=train", f"experiment={experiment}"], [CONFIG_FOLDER])
    keys = [key for key, _ in flatten(OmegaConf.to_container(config))]
    # A related experiment's model or evaluators may be the ones that have it.
    shared = r"model\.(reach|epsilon|soft_pt|soft_radius)|evaluator\..*"
    for rule in take_rules(config):
        for name in [*rule["settings"], *rule.get("with", []), *rule.get("without", [])]:
            assert fnmatch.filter(keys, name) or re.fullmatch(shared, name), name


def test_a_single_run_honours_hydras_own_settings(recolab):
    folder = recolab("simulate", TINY[0], "hydra.output_subdir=of_hydra")
    assert TINY[0] in (folder / "of_hydra/overrides.yaml").read_text()
    with pytest.raises(SystemExit, match="Ambiguous value"):  # and is not cut to its first
        recolab("simulate", "data.simulation.events=2,3")


def test_a_setting_that_another_refers_to_acts(recolab, tmp_path):
    recolab("simulate", *TINY[:2], "+tag=mine", f"hydra.run.dir={tmp_path}/${{tag}}")
    assert (tmp_path / "mine/events.h5").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
@pytest.mark.parametrize("command", ["train", "evaluate", "predict", "export"])
def test_a_gpu_that_is_not_there_is_refused(recolab, hits, command):
    with pytest.raises(SystemExit, match="finds no CUDA GPU"):
        recolab(command, *ENCODER, hits, "trainer.accelerator=gpu")


def test_auto_never_takes_apples_gpu(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == torch.device("cpu")


def test_the_detector_is_the_checkpoints_but_for_what_is_typed(recolab, trained, hits):
    def embed(*settings):
        folder = recolab("predict", f"checkpoint={trained}", hits, "logger=none", *settings)
        return np.load(folder / "embeddings.npy")

    stored = embed()
    assert np.array_equal(embed("data.detector.typical_charge=500"), stored)
    assert np.abs(embed("data.detector.typical_charge=900") - stored).max() > 1e-3
    assert np.abs(embed("data.detector.cell=3") - stored).max() > 1e-3


def test_an_item_of_a_stored_list_can_be_set(recolab, trained, hits):
    settings = f"checkpoint={trained}", hits, "logger=none"
    assert metrics(recolab("predict", *settings, "model.widths.0=8"))["predict/events"] == 300
    with pytest.raises(SystemExit, match=r"do not fit the model.*32"):
        recolab("predict", *settings, "model.widths.0=32")


@pytest.fixture
def unfinished(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(
        json.dumps(record | {"status": "unfinished", "trained": False})
    )
    return folder


@pytest.mark.parametrize("setting", ["optimizer.lr=0.5", "seed=4", "scheduler=constant"])
def test_what_a_checkpoint_would_undo_cannot_change_on_resuming(recolab, unfinished, setting):
    with pytest.raises(SystemExit, match="cannot change once a training has started"):
        recolab("train", f"resume={unfinished}", setting)


def test_predicting_from_an_unfinished_training_says_so(recolab, unfinished, trained, hits):
    def report(source):
        return (
            recolab("predict", f"checkpoint={source}", hits, "logger=none") / "report.html"
        ).read_text()

    assert "has not finished" in report(unfinished) and "has not finished" not in report(trained)
    shutil.rmtree(unfinished / "checkpoints")
    with pytest.raises(SystemExit, match=r"has not finished.*resume="):
        report(unfinished)


def test_a_newer_release_is_not_taken_for_damage(recolab, unfinished):
    content = checkpoint(unfinished)
    content["recolab"]["format"] = 99
    torch.save(content, unfinished / "newer.ckpt")
    (unfinished / "run.json").write_text('{"format": 99}')
    for source in (f"checkpoint={unfinished}/newer.ckpt", f"resume={unfinished}"):
        with pytest.raises(
            SystemExit, match=r"^error: \S+ was written by a newer recolab"
        ) as refusal:
            recolab("train", source)
        assert "damaged" not in str(refusal.value).replace(str(unfinished), "")


@pytest.mark.parametrize("flags", [(), ("-m",)])
def test_an_error_is_all_that_is_printed(shell, flags):
    done = shell("predict", *flags, "experiment=tracks", succeeds=False)
    *from_hydra, ours = done.stderr.splitlines()
    assert ours == "error: predict needs data.path=, a file, a folder or a glob."
    assert len(from_hydra) == len(flags)  # of a sweep, it names the job that failed


def help_of(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["recolab", *arguments, "--help"])
    main()
    return capsys.readouterr().out


@pytest.mark.parametrize("experiment", options("experiment"))
def test_help_explains_every_setting(monkeypatch, capsys, experiment):
    command = "evaluate" if experiment.startswith("jets") else "train"
    text = help_of(monkeypatch, capsys, command, f"experiment={experiment}")
    entries = re.split(r"\n  (?=\S)", text.partition("\nsettings:")[2])[1:]
    assert len(entries) > 20
    assert [entry for entry in entries if not re.search(r"\s\s+\S", entry)] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_only_the_commands_own_settings(monkeypatch, capsys, command):
    text = help_of(monkeypatch, capsys, command)
    assert ("optimizer.lr=" in text) == (command == "train")
    assert ("  runs=" in text) == (command == "compare")


def test_an_experiments_settings_for_an_evaluator_that_is_not_chosen_are_left_out(recolab):
    chosen = "experiment=tpc_encoder", "evaluator=[tpc_overview]", "data.simulation.events=300"
    with pytest.raises(SystemExit, match="that evaluator is not chosen"):
        recolab("evaluate", *chosen, "+evaluator.probe.standardise=false")
    paper = "experiment=tpc_paper", "evaluator=[tpc_classification]", "trainer.max_epochs=1"
    assert "test/accuracy" in metrics(recolab("train", *TINY[:3], *NARROW, *paper, "exporter=null"))
