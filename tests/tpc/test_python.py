"""The library, as a notebook uses it. It gives what the commands give."""

import inspect
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import recolab as library
from recolab import InputError, load, save, tpc
from recolab.configs import read_config, target
from recolab.sparse.builtin.cpu_tile import MULTIPLIES_BYTES
from recolab.tpc.models.variants import untrained_twin
from runs.folders import metrics
from tpc import samples

ENCODER = "experiment=tpc_encoder", "logger=none"


@pytest.fixture(scope="module")
def run(recolab):
    readout = (f"data.simulation.readout.{setting}" for setting in samples.RUN_273)
    return recolab("simulate", "data.simulation.events=150", *readout, "logger=none")


@pytest.fixture(scope="module")
def events(run):
    return tpc.read(run / "events.h5")


@pytest.fixture(scope="module")
def evaluated(recolab, run):
    files = f"data.path={run}/events.h5", f"data.labels={run}/labels.csv"
    return recolab(
        "evaluate", *ENCODER, *files, *samples.QUICK_PROBES, "evaluator.search.like=[3,8]"
    )


def test_importing_is_quick_and_every_public_name_is_there():
    script = "import recolab, recolab.tpc, recolab.tracking, sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
    for package in (library, tpc):
        assert set(package.__all__) <= set(dir(package))
        assert all(getattr(package, name) is not None for name in package.__all__)


def test_a_probe_and_a_search_are_the_commands(run, events, evaluated):
    encoder = load("tpc_encoder")
    results = tpc.probe(encoder, events, run / "labels.csv", random_seeds=1, repeats=2)
    assert results.metrics == pytest.approx(
        {name: metrics(evaluated)[name] for name in results.metrics}
    )
    assert "untrained twin" in results._repr_html_()
    found, written = (
        tpc.search(encoder, events, like=[3, 8]),
        pd.read_csv(evaluated / "tables/similar.csv"),
    )
    assert (
        found["event"].tolist() == written["event"].tolist() == events.numbers[found.index].tolist()
    )


def test_predictions_are_the_commands(recolab, run, events, evaluated):
    folder = recolab(
        "predict", f"checkpoint={evaluated}", f"data.path={run}/events.h5", "logger=none"
    )
    written = pd.read_csv(folder / "events.csv").fillna({"reason": ""})
    for classifier in (
        load(evaluated),
        tpc.fit_probe(load("tpc_encoder"), events, run / "labels.csv"),
    ):
        pd.testing.assert_frame_equal(
            classifier.predict(events), written, check_dtype=False, atol=1e-6
        )
        assert np.array_equal(classifier.embed(events), np.load(folder / "embeddings.npy"))
    summary = tpc.summarise(classifier, events).metrics
    assert summary == pytest.approx({name: metrics(folder)[name] for name in summary})


def test_a_plain_trainer_writes_checkpoints_that_open_everywhere(recolab, run, events, tmp_path):
    data = tpc.TpcData(events, labels=run / "labels.csv", batch_size=16)
    torch.manual_seed(2)
    network = tpc.ResNet(16, [16, 32], [1, 1], dropout=0.0, **data.model_arguments())
    trainer = samples.quiet_trainer(
        max_epochs=20, default_root_dir=tmp_path, enable_checkpointing=True
    )
    trainer.fit(tpc.Classifier(network), data)
    assert tpc.classification(network, data).metrics["test/forced_accuracy"] > 0.8

    save(network, tmp_path / "mine.ckpt")
    with pytest.raises(InputError, match="exists already"):
        save(network, tmp_path / "mine.ckpt")
    expected, lightnings = network.predict(events), trainer.checkpoint_callback.best_model_path
    for file in (tmp_path / "mine.ckpt", lightnings):
        pd.testing.assert_frame_equal(load(file).predict(events), expected)
    folder = recolab(
        "predict", f"checkpoint='{lightnings}'", f"data.path={run}/events.h5", "logger=none"
    )
    np.testing.assert_allclose(
        pd.read_csv(folder / "events.csv")["p_alpha"], expected["p_alpha"], atol=1e-6
    )

    tpc.export_onnx(network, events, tmp_path / "mine.onnx")
    inputs = {"points": events.points, "lengths": events.lengths}
    (embeddings,) = onnxruntime.InferenceSession(tmp_path / "mine.onnx").run(["embedding"], inputs)
    samples.assert_close(embeddings, network.embed(events), 1e-4)


def test_a_shipped_name_that_is_also_a_run_must_be_spelt_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tpc.PointNet([4]), "tpc_encoder/checkpoints/best.ckpt")
    with pytest.raises(InputError, match=r"Write './tpc_encoder'"):
        load("tpc_encoder")
    assert load("./tpc_encoder").width == 4


@pytest.mark.parametrize(
    ("group", "name"),
    [("model", name) for name in ("resnet14", "resnet14_multiscale", "encoder", "pointnet")]
    + [("task", name) for name in ("tpc_classifier", "tpc_pretraining", "tpc_tracks")],
)
def test_pythons_defaults_are_the_configs(group, name):
    cls, written = target(group, name), read_config(group, name)
    defaults = {
        key: parameter.default
        for owner in cls.__mro__[2::-1]
        for key, parameter in inspect.signature(owner.__init__).parameters.items()
    }
    for key, value in written.items():
        if isinstance(value, dict) and "_target_" in value:
            assert library.configs.build(value) == defaults[key]
        elif not key.startswith("_"):
            assert (tuple(value) if isinstance(value, list) else value) == defaults[key], key


def test_a_stray_hit_does_not_change_the_scale_of_a_display(events):
    def width(shown):
        return tpc.show(shown).get_supxlabel()

    noisy = tpc.read([np.vstack([events[0], [[35, 0, 490, 200]]]), *events[1:6]])
    sizes = [
        [float(word) for word in width(shown).split() if word.isdecimal()]
        for shown in (events[:6], noisy)
    ]
    np.testing.assert_allclose(*sizes, rtol=0.15)


@pytest.mark.cuda
def test_inference_and_probes_run_on_the_gpu(recolab, run, events, evaluated):
    on_gpu, on_cpu = load(evaluated), load(evaluated, "cpu")
    assert on_gpu.device.type == untrained_twin(on_gpu, 0).device.type == "cuda"
    samples.assert_close(on_gpu.embed(events), on_cpu.embed(events), 1e-4)
    settings = f"checkpoint={evaluated}", f"data.path={run}/events.h5", "trainer.accelerator=gpu"
    samples.assert_close(
        np.load(recolab("predict", *settings) / "embeddings.npy"), on_cpu.embed(events), 1e-4
    )


def test_the_commands_move_the_model_to_the_chosen_device(recolab, run, monkeypatch):
    """With no GPU at hand, PyTorch's device without data shows where the network computes."""
    monkeypatch.setattr("recolab.runs.loading.choose_device", lambda _: torch.device("meta"))
    devices = []

    def note_device(network, points, lengths, calibration):
        devices.append((network.device.type, points.device.type))
        raise InputError("far enough")

    monkeypatch.setattr(tpc.Encoder, "forward", note_device)
    for command, settings in {"predict": (), "evaluate": ("evaluator=tpc_search",)}.items():
        with pytest.raises(SystemExit, match="far enough"):
            recolab(command, *ENCODER, f"data.path={run}/events.h5", *settings)
    assert devices == [("meta", "meta")] * 2


@pytest.mark.skipif(not MULTIPLIES_BYTES, reason="needs AVX2")
def test_int8_is_near_float32_in_python_in_predict_and_in_the_export(recolab, run, events):
    exact, rounded = (
        load("tpc_encoder", "cpu", precision=name).embed(events) for name in ("float32", "int8")
    )
    errors = np.linalg.norm(rounded - exact, axis=1) / np.linalg.norm(exact, axis=1)
    assert 1e-4 < errors.max() < 0.03
    settings = *ENCODER, f"data.path={run}/events.h5", "precision=int8", "trainer.accelerator=cpu"
    samples.assert_close(np.load(recolab("predict", *settings) / "embeddings.npy"), rounded, 1e-4)
    session = onnxruntime.InferenceSession(recolab("export", *settings) / "model.onnx")
    assert session.get_modelmeta().custom_metadata_map["precision"] == "int8"
    (exported,) = session.run(["embedding"], {"points": events.points, "lengths": events.lengths})
    assert 1e-4 < np.linalg.norm(exported - exact) / np.linalg.norm(exact) < 0.02


@pytest.mark.parametrize(
    ("model", "precision", "message"),
    [("tracks", "int8", "has no effect"), ("tpc_encoder", "bf16", "float32, int8")],
)
def test_a_precision_that_would_not_act_is_refused(model, precision, message):
    with pytest.raises(InputError, match=message):
        load(model, "cpu", precision=precision)


def test_batches_on_several_threads_keep_their_order_and_their_errors(events, monkeypatch):
    monkeypatch.setattr("recolab.tpc.models.inference.BATCH_EVENTS", 16)
    encoder, before = load("tpc_encoder", "cpu"), torch.get_num_threads()
    far = replace(events, points=events.points.copy())
    far.points[-1, 2] = 1e7
    try:
        torch.set_num_threads(1)
        alone = encoder.embed(events)
        torch.set_num_threads(3)
        assert np.array_equal(encoder.embed(events), alone)
        with pytest.raises(InputError, match=f"event {events.numbers[-1]} .*too far"):
            encoder.embed(far)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_a_training_on_the_gpu_learns_and_exports(recolab, precision):
    settings = "data.simulation.events=1500", "trainer.max_epochs=5", "data.batch_size=64"
    on_gpu = "trainer.accelerator=gpu", f"trainer.precision={precision}", "optimizer.fused=false"
    folder = recolab("train", *settings, *on_gpu, "evaluator=[tpc_classification]")
    assert metrics(folder)["test/forced_accuracy"] > 0.93
    assert (folder / "model.onnx").exists()


@pytest.mark.cuda
def test_the_track_finder_agrees_on_the_gpu():
    events = tpc.TrackFindingData(detector="attpc", simulation=20).events
    on_gpu, on_cpu = (load("tpc_tracks", device).find(events) for device in ("cuda", "cpu"))
    assert (on_gpu.labels == on_cpu.labels).mean() > 0.99
