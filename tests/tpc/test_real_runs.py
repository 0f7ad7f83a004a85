"""Runs unlike the training: their calibration, their junk, and what a classifier makes of them."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from recolab import InputError, load, save, tpc
from recolab.tpc.data.bands import shapes_of
from recolab.tpc.data.range_energy import main_clusters
from recolab.tpc.evaluation.ranking import most_useful
from recolab.tpc.models.anchors import from_anchor
from recolab.tpc.training.abstention import _sharpness
from runs.folders import metrics
from tpc import samples
from tpc.samples import GAIN, PEDESTAL, scaled, tracks

DOUBLED = {"counts_per_mev": 2 * GAIN, "pedestal": 2 * PEDESTAL}


def estimate(clouds, **known):
    ((_, stretch),) = tpc.read(clouds, calibration=known).by_stretch()
    return stretch


@pytest.fixture(scope="module")
def probe():
    return samples.probe()


@pytest.fixture(scope="module")
def mixed():
    return tracks("proton")[15:] + tracks("alpha")[15:], np.repeat(["proton", "alpha"], 135)


@pytest.mark.parametrize("particles", [["proton"], ["alpha"], ["proton", "alpha"]])
@pytest.mark.parametrize(("gain", "pedestal"), [(14_000, 200), (27_500, 361), (50_000, 0)])
def test_the_bands_tell_the_simulations_gain(particles, gain, pedestal):
    readout = f"gain={gain}", f"pedestal={pedestal}", f"threshold={gain / 300}"
    run = estimate([cloud for particle in particles for cloud in tracks(particle, 60, *readout)])
    assert run.bands == tuple(particles)
    assert run.best.counts_per_mev == pytest.approx(gain, rel=0.12)
    assert run.best.pedestal == pytest.approx(pedestal, abs=80 if "proton" in particles else 150)


def test_the_table_of_bands_is_the_simulations():
    for band in tpc.Detector.of("gadget2").bands:
        sample = samples.line(
            band.name,
            [band.energies[1], band.energies[-2]],
            200,
            *samples.RUN_273,
            "gain=20000",
            "saturation=1e9",
        )
        shapes = shapes_of(main_clusters(sample.events), PEDESTAL, 1e9)
        energies, skews = (
            np.interp(shapes.length, band.lengths, v) for v in (band.energies, band.skews)
        )
        assert np.median(energies / sample.truth["energy"]) == pytest.approx(1, abs=0.04)
        assert np.median(skews - shapes.skew) == pytest.approx(0, abs=0.03)


def test_no_gain_is_made_up():
    blobs = list(samples.line("alpha", 0.5, 100, *samples.RUN_273).events)
    many_gains = list(
        samples.simulated("gadget2", 300, "data.simulation.readout.gain=[9e3,6e4]").events
    )
    branch = {"label": "pair", "share": 1, "particles": [["proton", 1.2], ["alpha", 0.5]]}
    changes = {"events": 60, "source": {"branches": [branch]}, "readout": {"gain": GAIN}}
    pairs = list(tpc.TpcData(simulation=changes).events)
    for clouds in (blobs, pairs, many_gains, tracks("proton")[:5]):
        assert not estimate(clouds).estimates
        assert set(load("tpc_encoder").predict(tpc.read(clouds))["energy_unit"]) == {"counts"}
    assert estimate(tracks("proton"), pedestal=300).best.pedestal == 300


def test_each_run_has_its_own_estimate_however_it_is_cut_into_chunks(monkeypatch):
    runs = {"a": tracks("proton"), "b": scaled(tracks("proton"), 0.5)}
    table = pd.concat(tpc.read(clouds).to_frame().assign(run=name) for name, clouds in runs.items())
    whole = tpc.read(table)
    first, second = (stretch.best.counts_per_mev for _, stretch in whole.by_stretch())
    assert second == pytest.approx(first / 2, rel=0.01)
    monkeypatch.setattr("recolab.tpc.readers.checks.CHUNK_EVENTS", 40)
    monkeypatch.setattr("recolab.tpc.data.stretches.FEWEST_EVENTS", 40)
    assert [each.best for each in tpc.read(table).stretches] == [s.best for s in whole.stretches]


@pytest.mark.parametrize("factor", [0.5, 0.7, 1, 1.45, 2])
def test_another_gain_leaves_the_classes_as_they_are(probe, mixed, factor):
    clouds, truth = mixed
    answers = probe.predict(tpc.read(scaled(clouds, factor)))["prediction"]
    assert (answers == truth).mean() >= (0.95 if factor < 2 else 0.8)
    assert (~answers.isin(["unknown"]) & (answers != truth)).mean() <= (
        0.01 if factor < 2 else 0.02
    )


def test_a_given_calibration_undoes_a_gain_exactly_also_in_onnx(probe, mixed, tmp_path):
    clouds = mixed[0][::30]  # too few for an estimate
    plain = tpc.read(clouds, calibration={"counts_per_mev": GAIN, "pedestal": PEDESTAL})
    doubled = [cloud * (1, 1, 1.5, 2) for cloud in clouds]
    events = tpc.read(doubled, calibration=DOUBLED | {"z_scale": 1.5})
    expected = probe.predict(plain)
    pd.testing.assert_frame_equal(probe.predict(events), expected, atol=5e-3)
    assert not np.allclose(
        probe.predict(tpc.read(doubled, calibration={"counts_per_mev": 1}))["p_alpha"],
        expected["p_alpha"],
        atol=0.1,
    )
    tpc.export_onnx(probe, events, tmp_path / "model.onnx")
    inputs = {"points": events.points, "lengths": events.lengths}
    (logits,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["logits"], inputs)
    np.testing.assert_allclose(softmax(logits, axis=1)[:, 0], expected["p_alpha"], atol=5e-3)


def test_a_typical_charge_and_an_estimate_do_not_both_correct_the_gain(probe, mixed):
    halved = tpc.read(scaled(mixed[0], 0.5), {"name": "gadget2", "typical_charge": 450})
    assert (probe.predict(halved)["prediction"] == mixed[1]).mean() >= 0.95


def test_training_converts_each_run_as_inference_does(mixed):
    clouds, truth = mixed
    runs = {"a": clouds, "b": scaled(clouds[::2], 0.5)}
    table = pd.concat(tpc.read(hits).to_frame().assign(run=name) for name, hits in runs.items())
    data = tpc.TpcData(table, labels=[*truth, *truth[::2]], batch_size=999)
    network = tpc.PointNet([8], **data.model_arguments()).eval()
    (batch,) = data.val_dataloader()
    expected = network.embed(data.events[data.split.validation])
    samples.assert_close(
        network(batch.points, batch.lengths).embedding.detach().numpy(), expected, 1e-4
    )
    assert batch.points[:, 3].min() > 0.8 * min(cloud[:, 3].min() for cloud in clouds)


def test_gates_follow_a_calibration_that_was_given_to_read(mixed):
    gates = {"low": [[0, 0], [1.7, 0], [1.7, 99], [0, 99]]}
    events = tpc.read(mixed[0][:20], calibration={"counts_per_mev": GAIN, "pedestal": PEDESTAL})
    assert set(tpc.TpcData(events, gates=gates).labels) == {"low"}


def test_no_class_may_be_called_unknown(mixed):
    with pytest.raises(InputError, match="another name"):
        tpc.fit_probe(load("tpc_encoder"), tpc.read(mixed[0][:8]), ["unknown", "proton"] * 4)


def test_the_export_command_takes_a_calibration(recolab, probe, tmp_path):
    save(probe, tmp_path / "probe.ckpt")
    given = [f"data.calibration.{name}={value}" for name, value in DOUBLED.items()]
    folder = recolab("export", f"checkpoint={tmp_path}/probe.ckpt", *given, "logger=none")
    described = (
        onnxruntime.InferenceSession(folder / "model.onnx").get_modelmeta().custom_metadata_map
    )
    assert json.loads(described["calibration"]) == DOUBLED | {"z_scale": 1}
    with pytest.raises(SystemExit, match="cannot go into the file"):
        recolab("export", "experiment=tpc_encoder", "data=attpc", *given, "logger=none")


def test_stray_saturated_hits_change_no_class(probe, mixed):
    rng, (clouds, truth) = np.random.default_rng(0), mixed
    strays = np.column_stack(
        [2.2 * rng.integers(-12, 12, (540, 2)) + 1.1, rng.uniform(60, 200, 540), np.full(540, 4095)]
    )
    hot = [np.vstack(pair) for pair in zip(clouds, strays.reshape(-1, 2, 4), strict=True)]
    assert (probe.predict(tpc.read(hot))["prediction"] == truth).mean() >= 0.96


@settings(max_examples=15)
@given(st.integers(0, 149), st.floats(-35, 35), st.floats(130, 500))
def test_the_central_anchor_is_on_the_track(row, x, z):
    points = torch.tensor(np.vstack([tracks("proton")[row], [[x, 0, z, 4095]] * 2])).float()
    events, detector = torch.zeros(len(points), dtype=torch.long), tpc.Detector.of("gadget2")
    anchor = points[0, :3] - from_anchor(points, events, 1, "central", detector)[0]
    assert abs(anchor[2] - 85) < 25


def test_junk_gets_no_class(probe):
    rng, pads = np.random.default_rng(0), tpc.TpcData().simulation.readout.pads.centres
    noise = [
        np.column_stack([rng.choice(pads, n), rng.uniform(10, 500, n), rng.uniform(60, 900, n)])
        for n in [0, *range(1, 41)]
    ]
    readout = {"spark_share": 1, "spark_radius": [8, 25]}
    sparks = list(tpc.TpcData(simulation={"events": 40, "readout": readout}).events)
    table = probe.predict(tpc.read(noise + sparks))
    assert (table["prediction"] == "unknown").mean() >= 0.95
    assert (table["reason"][:41] == "junk").mean() >= 0.9


def test_a_higher_confidence_leaves_more_between_the_classes(probe, mixed, tmp_path):
    save(probe, tmp_path / "probe.ckpt")
    table = load(tmp_path / "probe.ckpt", confidence=0.999).predict(tpc.read(mixed[0]))
    is_unsure = table[["p_alpha", "p_proton"]].max(axis=1) < 0.999
    assert is_unsure.any() and (table["prediction"][is_unsure] == "unknown").all()
    assert (table["reason"][~is_unsure] != "between classes").all()


def test_calibration_finds_the_factor_that_made_logits_too_sure():
    rng = np.random.default_rng(0)
    true = rng.normal(0, 2, (20_000, 3))
    targets = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
    assert _sharpness(2.5 * true, targets) == pytest.approx(1 / 2.5, rel=0.03)


def test_every_kind_of_event_is_offered_for_a_label_early():
    rng, sizes = np.random.default_rng(0), [900, 60, 20, 20]
    kinds = np.repeat(range(4), sizes)
    features = 12 * np.eye(4)[kinds] + rng.normal(size=(1000, 4))
    assert sorted(kinds[most_useful(features, 4)]) == [0, 1, 2, 3]
    assert sorted(kinds[most_useful(features, 2, known=[0, 900])]) == [2, 3]


def test_run_273_goes_from_its_file_to_an_800_kev_peak(recolab, probe, reference_data, tmp_path):
    save(probe, tmp_path / "probe.ckpt")
    file = reference_data / "tpc/gadget2_run273/273_800p_original.h5"
    folder = recolab(
        "predict", f"checkpoint={tmp_path}/probe.ckpt", f"data.path={file}", "logger=none"
    )
    table, scores = pd.read_csv(folder / "events.csv"), metrics(folder)
    assert scores["predict/share/proton"] >= 0.98
    assert scores["predict/peak/proton"] == pytest.approx(0.8, abs=0.025)
    assert table["energy"].median() == pytest.approx(0.8, abs=0.025)
    assert table["range"].median() == pytest.approx(18.7, abs=0.1)
    assert (
        pd.read_csv(folder / "tables/spectra.csv")["proton"].sum()
        == (table["prediction"] == "proton").sum()
    )
    figures = {"spectra", "range_energy", "gallery_proton", "beside_training", "reliability"}
    assert figures <= {figure.stem for figure in folder.glob("figures/*")}
