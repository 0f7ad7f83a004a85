"""The commands from end to end, on small simulations and narrow networks."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from recolab import InputError, load
from recolab.tpc import TpcData
from recolab.tpc.models.variants import untrained_twin, with_detector
from runs.folders import checkpoint, metrics, missing_from_dashboard, wandb_records, wandb_summary
from tpc import samples
from tpc.samples import BRIEF, QUICK_PROBES, SMALL


@pytest.fixture(scope="module")
def trained(recolab):
    return recolab(
        "train",
        *SMALL,
        *QUICK_PROBES,
        "evaluator.probe_gadget2.task.simulation.events=150",
        "evaluator.probe_attpc.task.simulation.events=60",
        "model.dropout=0",
        "optimizer.lr=0.01",
        "trainer.max_epochs=8",
        "logger=wandb",
    )


@pytest.fixture(scope="module")
def sample(recolab):
    """The very events that `trained` was given, as a user's file."""
    return recolab("simulate", "data.simulation.events=600")


def test_training_learns_and_reports(trained):
    scores = metrics(trained)
    assert scores["test/forced_accuracy"] > 0.75
    assert scores["test/accuracy"] + scores["test/unknown"] + scores["test/wrong"] == pytest.approx(
        1
    )
    assert scores["probe/gadget2/summary/accuracy"] > 0.8
    assert scores["probe/gadget2/mode/accuracy"] < 0.45
    task = TpcData(detector="attpc", simulation={"events": 60, "seed": 1002}).labelled
    twin = untrained_twin(with_detector(load(trained), "attpc"), seed=0).embed(task.events)
    draws = StratifiedShuffleSplit(2, train_size=30, random_state=0)
    svm = make_pipeline(StandardScaler(), SVC(kernel="linear"))
    expected = cross_val_score(svm, twin.astype(float), task.labels, cv=draws).mean()
    assert scores["probe/attpc/random/accuracy_30_labels"] == pytest.approx(expected, abs=0.02)
    report = (trained / "report.html").read_text()
    assert report.count('<img src="data:') == len(list((trained / "figures").iterdir())) > 8
    assert "http" not in report.split("<body>")[0]
    logged = wandb_summary(trained)
    assert all(name in logged for name in ("test/f1", "train/loss", "figures/range_energy"))


def test_the_best_checkpoint_has_the_lowest_validation_loss(trained):
    history = pd.read_csv(trained / "tables/history.csv")
    assert checkpoint(trained)["epoch"] == history["val/loss"].idxmin()
    assert checkpoint(trained, "last")["epoch"] == 7


def test_test_metrics_are_scikit_learns_on_the_predictions(recolab, trained, sample):
    folder = recolab("predict", f"checkpoint={trained}", f"data.path={sample}/events.h5")
    data = samples.data("data.simulation.events=600")
    predicted = pd.read_csv(folder / "events.csv").set_index("event")["prediction"]
    pair = data.labels[data.split.test], predicted[data.events.numbers[data.split.test]]
    assert metrics(trained)["test/accuracy"] == pytest.approx(accuracy_score(*pair))
    for name, score in {
        "precision": precision_score,
        "recall": recall_score,
        "f1": f1_score,
    }.items():
        assert metrics(trained)[f"test/{name}"] == pytest.approx(
            score(*pair, labels=["alpha", "proton"], average="macro")
        )


def test_evaluating_the_training_file_leaves_out_what_training_saw(recolab, trained, sample):
    files = f"data.path={sample}", f"data.labels={sample}/labels.csv"
    folder = recolab("evaluate", f"checkpoint={trained}", *files, *QUICK_PROBES)
    assert metrics(folder)["test/f1"] == metrics(trained)["test/f1"]
    unseen = len(samples.data("data.simulation.events=600").split.test)
    assert f"embeddings of {unseen} events" in (folder / "report.html").read_text()


@pytest.mark.parametrize("detector", ["gadget2", "attpc"])
def test_predict_and_the_exported_file_agree(recolab, trained, detector, tmp_path):
    lone = shutil.copy(trained / "checkpoints/best.ckpt", tmp_path)
    settings = f"checkpoint={lone}", f"data={detector}"
    simulated = recolab("simulate", f"data={detector}", "data.simulation.events=40")
    files = f"data.path={simulated}/events.h5", f"data.labels={simulated}/labels.csv"
    folder = recolab("predict", *settings, *files)
    exported = recolab("export", *settings) / "model.onnx"

    events = samples.data(f"data={detector}", files[0]).events
    inputs = {"points": events.points, "lengths": events.lengths}
    embeddings, logits, answers, reasons = onnxruntime.InferenceSession(exported).run(None, inputs)
    samples.assert_close(embeddings, np.load(folder / "embeddings.npy"), 1e-4)
    table = pd.read_csv(folder / "events.csv")
    assert table["hits"].tolist() == events.lengths.tolist()
    filled = events.lengths > 0
    np.testing.assert_allclose(table["p_proton"][filled], softmax(logits, 1)[filled, 1], atol=1e-4)
    assert (
        table["prediction"].tolist() == np.array(["alpha", "proton", "unknown"])[answers].tolist()
    )
    described = {p.key: p.value for p in onnx.load(exported).metadata_props}
    names = np.array(json.loads(described["reasons"]))
    assert table["reason"].fillna("").tolist() == names[reasons].tolist()
    assert (answers == -1).all() == (detector == "attpc")
    labels = pd.read_csv(simulated / "labels.csv")["label"].fillna("")
    assert np.load(folder / "labels.npy").tolist() == labels.tolist()
    assert described["detector"] == detector


def test_the_papers_recipe(recolab):
    folder = recolab("train", "experiment=tpc_paper", *BRIEF[:-1], "data.simulation.events=60")
    rates = pd.read_csv(folder / "tables/history.csv")["learning_rate"]
    np.testing.assert_allclose(rates, 2.5e-4 * (1 + np.cos(np.arange(15) * np.pi / 13)), atol=1e-12)
    assert (
        checkpoint(folder, "last")["optimizer_states"][0]["param_groups"][0]["weight_decay"] == 1e-4
    )


def test_the_same_seed_gives_the_same_weights_on_either_engine(recolab):
    def weights(*settings):
        # Few steps: Adam magnifies the engines' rounding wherever a gradient is nearly 0.
        plain = "optimizer.lr=0.002", "data.rough_runs=null", "exporter=null"
        return checkpoint(recolab("train", *BRIEF, *plain, *settings))["state_dict"]

    first = weights()
    torch.testing.assert_close(weights(), first, rtol=0, atol=0)
    assert not torch.equal(weights("seed=1")["model.conv1.0.kernel"], first["model.conv1.0.kernel"])
    pytest.importorskip("MinkowskiEngine")
    torch.testing.assert_close(weights("model.engine=minkowski"), first, rtol=0, atol=3e-3)


def test_training_on_a_users_file_with_gates(recolab, sample, tmp_path):
    (tmp_path / "short.txt").write_text("0 0\n0 20\n99 20\n99 0\n")
    (tmp_path / "long.json").write_text(
        '{"name": "l", "vertices": [[0,30],[0,200],[99,200],[99,30]]}'
    )
    gates = f"+data.gates.short={tmp_path}/short.txt", f"+data.gates.long={tmp_path}/long.json"
    settings = (*BRIEF[1:], f"data.path={sample}/events.h5", *gates)
    with pytest.raises(SystemExit, match="counts_per_mev"):
        recolab("train", *settings)
    folder = recolab("train", *settings, "data.calibration.counts_per_mev=27500")
    assert checkpoint(folder)["recolab"]["arguments"]["classes"] == ["long", "short"]


def test_a_users_own_encoder_trains_and_exports(recolab):
    example = Path(__file__).parents[2] / "examples/own_encoder"
    settings = [s for s in BRIEF if not s.startswith("model.")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", "")  # to be restored
        folder = recolab("train", "--config-dir", str(example), "model=two_scales", *settings)
    from two_scales import TwoScales

    with pytest.raises(InputError, match="model_class="):
        load(folder)
    events, session = (
        samples.simulated("gadget2", 8).events,
        onnxruntime.InferenceSession(folder / "model.onnx"),
    )
    (embeddings,) = session.run(["embedding"], {"points": events.points, "lengths": events.lengths})
    assert embeddings.shape == (8, 96) and len(np.unique(embeddings, axis=0)) == 8
    samples.assert_close(embeddings, load(folder, model_class=TwoScales).embed(events), 1e-4)


def test_real_attpc_events_embed_alike_in_onnx(recolab, trained, reference_data):
    settings = "data=attpc", f"data.path={reference_data}/tpc/attpc_e20020"
    folder = recolab("predict", f"checkpoint={trained}", *settings)
    assert metrics(folder)["data/marker_hits"] == 2
    assert 1238171 in pd.read_csv(folder / "events.csv")["event"].tolist()
    session = onnxruntime.InferenceSession(
        recolab("export", f"checkpoint={trained}", "data=attpc") / "model.onnx"
    )
    events = samples.data(*settings).events
    (embeddings,) = session.run(["embedding"], {"points": events.points, "lengths": events.lengths})
    samples.assert_close(embeddings, np.load(folder / "embeddings.npy"), 1e-4)


class RunsCode:
    def __reduce__(self):
        return print, ("code ran",)


def test_the_dashboard_shows_only_what_a_run_logs(recolab, trained):
    assert missing_from_dashboard(recolab, trained, "tpc") == []


def test_wandb_has_the_config_the_curves_and_the_models(trained):
    records = wandb_records(trained)
    (run,) = (record["run"] for record in records if "run" in record)
    assert run["config"]["update"]["optimizer"]["lr"] == 0.01
    assert wandb_summary(trained)["test/f1"] == metrics(trained)["test/f1"]
    artifacts = {r["artifact"]["name"]: r["artifact"] for r in records if "artifact" in r}
    for name, file in {"tpc-checkpoint": "best.ckpt", "tpc-onnx": "model.onnx"}.items():
        assert [entry["path"] for entry in artifacts[name]["manifest"]["contents"]] == [file]
        assert json.loads(artifacts[name]["metadata"])["metrics"] == metrics(trained)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "${oc.env:HOME}"}, "not the name of a config"),
        ({"field": "jets"}, "does not fit"),
        ({"arguments": RunsCode()}, "could run code"),
    ],
)
def test_a_foreign_checkpoint_is_refused(recolab, trained, tmp_path, capsys, change, message):
    content = checkpoint(trained)
    content["recolab"] |= change
    torch.save(content, tmp_path / "changed.ckpt")
    with pytest.raises(SystemExit, match=message):
        recolab("export", f"checkpoint={tmp_path}/changed.ckpt")
    assert "code ran" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fly", "no command 'fly'"),
        ("train trainer.max_epoch=1", "Did you mean trainer.max_epochs"),
        ("train trainer.max_epochs=many", "takes a number"),
        ("train +trainer.max_epoch=1", "unexpected keyword"),
        ("train data.batch_size=0", "data.batch_size"),
        ("train resume={sample}/none", "not a run folder"),
        ("compare runs={sample}/none", "no run in"),
        ("train experiment=tcp", "tpc_paper"),
        ("train data.path=~/my(run).h5", "quotes"),
        ("train data.path=missing.h5", "Nothing is found"),
        ("train data.path={sample}/events.h5", "needs labels"),
        ("train data.simulation.events=12 data.simulation_labels=process", "too few"),
        ("train data.simulation.events=600 model.engine=spconv", "builtin or minkowski"),
        ("predict checkpoint={trained}", "needs data.path"),
        ("predict data.path={sample}/events.h5", "needs checkpoint"),
        ("export checkpoint={sample}", "no checkpoint at"),
        ("export checkpoint={sample}/labels.csv", "not a PyTorch checkpoint"),
        ("export checkpoint={trained} model.stem_width=9", "do not fit"),
        ("export checkpoint={trained} hydra.run.dir={trained}", "earlier run"),
    ],
)
def test_a_mistake_gets_a_message(recolab, trained, sample, arguments, message):
    with pytest.raises(SystemExit, match=message):
        recolab(*arguments.format(trained=trained, sample=sample).split())
