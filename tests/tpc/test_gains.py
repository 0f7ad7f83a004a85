"""Gains that change along a run, and runs that tell little or nothing of theirs."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recolab import InputError, save, tpc
from tpc.samples import GAIN, PEDESTAL, RUN_273, line, probe, scaled, tracks

pytestmark = pytest.mark.filterwarnings("ignore:Some events are unknown")


def run_of(count):
    """Protons and alphas in a random order, and each one's class. No hit is saturated yet."""
    clouds = tracks("proton", 150, "saturation=1e9") + tracks("alpha", 150, "saturation=1e9")
    classes = np.repeat(["proton", "alpha"], 150)
    rows = np.random.default_rng(0).integers(0, len(clouds), count)
    return [clouds[row] for row in rows], classes[rows]


def gains_of(events):
    """Each event's estimated gain, over the simulation's."""
    return np.array([stretch.best.counts_per_mev for stretch in events.stretches]) / GAIN


def right_and_wrong(events, classes):
    answers = probe().predict(events)["prediction"]
    return (answers == classes).mean(), ((answers != classes) & (answers != "unknown")).mean()


def in_runs_of(size, clouds):
    hits = tpc.read(clouds).to_frame()
    return tpc.read(hits.assign(run=hits["event"] // size))


def onnx_answers(file, events):
    inputs = {"points": events.points, "lengths": events.lengths}
    session = onnxruntime.InferenceSession(file)
    classes, reasons = session.run(["prediction", "reason"], inputs)
    names = json.loads(session.get_modelmeta().custom_metadata_map["reasons"])
    return np.array([*probe().classes, "unknown"])[classes], np.array(names)[reasons]


ROW = np.arange(2400)
CHANGES = {
    "steady": np.ones(len(ROW)),
    "step": np.where(ROW < 1000, 1, 2),
    "late fall": np.where(ROW < 2300, 1, 0.5),
    "burst": np.where(ROW // 100 == 14, 2, 1),
    "drift": 1 + ROW / len(ROW),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_gain_is_followed_along_a_run(change):
    clouds, classes = run_of(len(ROW))
    events = tpc.read(scaled(clouds, CHANGES[change], saturation=None))
    assert (len(events.by_stretch()) == 1) == (change == "steady")
    assert np.quantile(abs(gains_of(events) / CHANGES[change] - 1), 0.99) < 0.12
    known = tpc.read(clouds[::4], calibration={"counts_per_mev": GAIN, "pedestal": PEDESTAL})
    found, expected = probe().predict(events[::4]), probe().predict(known)
    error = np.quantile(abs(found["energy"] / expected["energy"] - 1), 0.95)
    assert error < (0.15 if change == "drift" else 0.1)  # a drift is followed in steps
    assert (found["prediction"] == classes[::4]).mean() > 0.97


@settings(max_examples=4)
@given(st.integers(100, 2300), st.sampled_from([0.5, 0.7, 1.5, 3.0]), st.integers(150, 3000))
def test_a_step_is_found_where_it_is_however_the_run_is_cut_into_chunks(step, factor, chunk):
    clouds = scaled(run_of(len(ROW))[0], np.where(step > ROW, 1, factor), saturation=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("recolab.tpc.readers.checks.CHUNK_EVENTS", chunk)
        patch.setattr("recolab.tpc.data.stretches.FEWEST_EVENTS", chunk)
        chunks = list(tpc.stream(clouds))
    assert np.concatenate([part.numbers for part in chunks]).tolist() == ROW.tolist()
    gains = np.concatenate([gains_of(part) for part in chunks])
    assert (abs(gains / np.where(step > ROW, 1, factor) - 1) > 0.15).sum() <= 5


def test_a_stream_holds_back_few_events(monkeypatch):
    monkeypatch.setattr("recolab.tpc.readers.checks.CHUNK_EVENTS", 200)
    monkeypatch.setattr("recolab.tpc.data.stretches.FEWEST_EVENTS", 200)
    assert max(map(len, tpc.stream(run_of(4000)[0]))) <= 1400


def test_tracks_after_noise_tell_the_gain():
    rng, (clouds, classes) = np.random.default_rng(0), run_of(200)
    noise = [rng.uniform((-30, -30, 10, 60), (30, 30, 500, 900), (9, 4)) for _ in range(1200)]
    events = tpc.read(noise + scaled(clouds, 2))[1200:]
    assert gains_of(events) == pytest.approx(2, rel=0.15)
    right, wrong = right_and_wrong(events, classes)
    assert right > 0.85 and wrong <= 0.02


@pytest.mark.parametrize("size", [1, 10])
def test_small_runs_share_an_estimate_where_they_share_a_gain(size):
    clouds, classes = run_of(300)
    right, wrong = right_and_wrong(in_runs_of(size, scaled(clouds, 2)), classes)
    assert right > 0.8 and wrong <= 0.02


def test_dumps_of_one_short_track_follow_the_gain_that_all_others_share():
    blobs = list(line("alpha", 0.8, 10, *RUN_273).events)
    events = in_runs_of(1, scaled(run_of(100)[0] + blobs, 0.5))
    assert gains_of(events[100:]) == pytest.approx(0.5, rel=0.1)


def test_small_runs_of_many_gains_get_no_common_one():
    clouds, classes = run_of(300)
    factors = 2 ** np.random.default_rng(0).uniform(-1, 1, 30).repeat(10)
    events = in_runs_of(10, scaled(clouds, factors))
    assert not any(stretch.estimates for stretch in events.stretches)
    assert right_and_wrong(events, classes)[1] <= 0.02


@pytest.mark.parametrize("factor", [0.5, 2, 4, 60])
def test_an_event_alone_gets_no_class_that_hangs_on_its_gain(factor):
    clouds, classes = run_of(100)
    alone = [tpc.read([cloud]) for cloud in scaled(clouds, factor, saturation=None)]
    assert right_and_wrong(tpc.Events.concatenate(alone), classes)[1] <= 0.02


def test_an_unclear_gain_comes_with_advice_that_works():
    protons = scaled(tracks("proton")[:8], 2)
    with pytest.warns(UserWarning, match="counts_per_mev"):
        assert "gain unclear" in set(probe().predict(tpc.read(protons))["reason"])
    given = tpc.read(protons, calibration={"counts_per_mev": 2 * GAIN, "pedestal": 2 * PEDESTAL})
    assert (probe().predict(given)["prediction"] == "proton").sum() >= 7


def test_protons_in_another_unit_stay_protons():
    table = probe().predict(tpc.read(scaled(tracks("proton"), 60, saturation=None)))
    assert (table["prediction"] == "proton").mean() > 0.9 and "alpha" not in {*table["prediction"]}


def test_saturated_protons_do_not_pass_for_alphas_at_the_usual_gain():
    events = tpc.read(tracks("proton", 100, f"gain={4 * GAIN}"))
    assert len(events.stretches[0].estimates) == 2
    assert right_and_wrong(events, "proton")[1] <= 0.05  # a few look like alphas at either gain


@pytest.mark.parametrize("factor", [0, -1])
@pytest.mark.parametrize("calibration", [{}, {"counts_per_mev": GAIN}])
def test_charges_of_zero_or_less_are_junk(factor, calibration):
    events = tpc.read(scaled(run_of(30)[0], factor), calibration=calibration)
    assert set(probe().predict(events)["reason"]) == {"junk"}


@pytest.mark.parametrize("count", [120, 8], ids=["estimated", "unknown"])
def test_an_export_takes_the_gain_as_predict_does(count, tmp_path):
    events = tpc.read(scaled(run_of(count)[0], 2))
    tpc.export_onnx(probe(), events, tmp_path / "model.onnx")
    expected = probe().predict(events)
    assert ("gain unclear" in set(expected["reason"])) == (count == 8)
    classes, reasons = onnx_answers(tmp_path / "model.onnx", events)
    assert classes.tolist() == expected["prediction"].tolist()
    assert reasons.tolist() == expected["reason"].tolist()
    no_charge = tpc.read(scaled(list(events[:3]), -1))
    assert set(onnx_answers(tmp_path / "model.onnx", no_charge)[1]) == {"junk"}


def test_an_export_refuses_events_of_two_gains(tmp_path):
    events = tpc.read(scaled(run_of(300)[0], np.repeat([1, 2], 150)))
    with pytest.raises(InputError, match="several calibrations"):
        tpc.export_onnx(probe(), events, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_the_report_shows_a_step_in_the_gain(recolab, tmp_path):
    hits = tpc.read(scaled(run_of(400)[0], np.repeat([1, 0.5], [250, 150]))).to_frame()
    hits.drop(columns="file").to_parquet(tmp_path / "run.parquet")
    save(probe(), tmp_path / "probe.ckpt")
    files = f"checkpoint={tmp_path}/probe.ckpt", f"data.path={tmp_path}/run.parquet"
    folder = recolab("predict", *files, "logger=none")
    table = pd.read_csv(folder / "tables/calibration.csv")
    assert table["first_event"].tolist() == pytest.approx([0, 250], abs=2)
    assert table["counts_per_mev"].tolist() == pytest.approx([GAIN, GAIN / 2], rel=0.1)
    assert (folder / "figures/gain.png").is_file()
