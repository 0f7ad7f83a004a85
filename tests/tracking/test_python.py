"""The library without a command."""

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import Trainer

import recolab
from recolab import tracking
from tracking.samples import toy_event, write_event, write_events

RECIPES = {
    "tracks": (tracking.TrackData, tracking.BestFirstSolver, tracking.BestFirstTrackTask),
    "tracks_acts": (tracking.TrackData, tracking.ActsSolver, tracking.ActsTrackTask),
    "seeds": (tracking.SeedData, tracking.BestFirstFilter, tracking.UsefulSeedTask),
    "seeds_acts": (tracking.SeedData, tracking.ActsFilter, tracking.ActsSeedTask),
}
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
CUDA = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])
@pytest.mark.parametrize("name", RECIPES)
def test_a_plain_trainer_leaves_a_checkpoint_that_load_opens(tmp_path, name, device):
    events = write_events(tmp_path / "csv", 3)
    data, model, task = RECIPES[name]
    trainer = Trainer(max_epochs=2, default_root_dir=tmp_path, accelerator=device, **QUIET)
    trainer.fit(task(fitted := model()), data(events))
    loaded = recolab.load(trainer.checkpoint_callback.best_model_path, device)
    assert (loaded.card.model, loaded.device.type) == (name, device)
    assert loaded.coverage == fitted.coverage is not None
    assert len(loaded.seen_events["training"]) == 2
    np.testing.assert_allclose(
        loaded.predict(events).score, fitted.predict(events).score, atol=1e-4
    )


@pytest.mark.parametrize("name", ["tracks", "seeds"])
def test_a_dataframe_gives_what_its_files_give_row_for_row(tmp_path, name):
    model = recolab.load(name, **{"min_pt": 1} if name == "seeds" else {})
    key, parts, expected = f"{name[:-1]}_id", [], []
    for run in (1, 2):  # which share their event number
        file = write_event(tmp_path / str(run), 7, **{name: toy_event(run)[name == "seeds"]})
        parts.append(pd.read_csv(file).assign(run=run, event=7))
        expected.append(model.predict(file))
        assert expected[-1].query("kept")[key].tolist() == model.select(file).tolist()
    frame = pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0)
    table = model.predict(frame)
    assert table.index.equals(frame.index) and table.run.equals(frame.run)
    assert table.sort_index().kept.tolist() == pd.concat(expected).kept.tolist()
    with pytest.raises(recolab.InputError, match="run column"):
        model.predict(frame.drop(columns="run"))


def test_hits_may_be_lists_and_a_missing_column_is_named():
    tracks = toy_event(0, particles=2)[0]
    lists = tracks.assign(Measurements_ID=[np.arange(n, n + 3) for n in range(len(tracks))])
    assert tracking.read_tracks(lists).hits.ids[:6].tolist() == [0, 1, 2, 1, 2, 3]
    with pytest.raises(recolab.InputError, match="no column nHoles"):
        tracking.read_tracks(tracks.drop(columns="nHoles"))


@pytest.mark.parametrize("name", ["tracks", "seeds"])
def test_a_trainer_tests_on_the_events_that_did_not_train(tmp_path, name, caplog):
    events = write_events(tmp_path / "csv", 3)
    data, model, task = RECIPES[name]
    trainer = Trainer(max_epochs=1, default_root_dir=tmp_path, **QUIET)
    trainer.fit(fitted := task(model()), data(events))
    evaluator = tracking.TrackEvaluator() if name == "tracks" else tracking.SeedEvaluator()
    measured = evaluator(fitted.model, data(events)).metrics
    assert measured[f"{name}/events"] == 1
    rates = ("found", "best", "duplicates", "fakes") if name == "tracks" else ("kept", "surviving")
    expected = pytest.approx({f"test/{rate}": measured[f"{name}/model/{rate}"] for rate in rates})
    assert trainer.test(fitted, data(events), verbose=False) == [expected]
    assert "validated on 1 of the 1 test events" in caplog.text

    fresh, best = task(model()), trainer.checkpoint_callback.best_model_path
    other = Trainer(default_root_dir=tmp_path, **QUIET)
    assert other.test(fresh, data(events), ckpt_path=best, verbose=False) == [expected]
    assert fresh.model.coverage == fitted.model.coverage


@pytest.mark.parametrize("name", ["tracks", "seeds"])
def test_a_trainer_predicts_without_truth_and_skips_bad_files_if_asked(tmp_path, name):
    for number in range(3):
        table = toy_event(number)[name == "seeds"].drop(columns="good/duplicate/fake")
        file = write_event(tmp_path, number, **{name: table})
    file.write_bytes(file.read_bytes()[:-9])
    data, _, task = RECIPES[name]
    model = recolab.load(name, "cpu")
    with pytest.raises(recolab.InputError, match="cut off"):
        Trainer(**QUIET).predict(task(model), data(tmp_path))
    tables = Trainer(**QUIET).predict(task(model), data(tmp_path, skip_bad_events=True))
    assert len(tables) == 2
    expected = model.predict(tmp_path, skip_bad_events=True)
    pd.testing.assert_frame_equal(pd.concat(tables, ignore_index=True), expected)


def test_a_trainer_refuses_to_drop_all_the_tracks_of_small_events(tmp_path):
    write_event(tmp_path, 0, toy_event(0, particles=1)[0].assign(nMeasurements=6))
    task = tracking.BestFirstTrackTask(recolab.load("tracks", "cpu"))
    with pytest.raises(recolab.InputError, match="min_measurements=7"):
        Trainer(**QUIET).predict(task, tracking.TrackData(tmp_path))


def test_a_datamodule_takes_a_source_of_its_own_kind(tmp_path):
    source = tracking.SeedSource(tmp_path, skip_bad_events=True)
    assert tracking.SeedData(source, batch_size=8).source is source
    with pytest.raises(recolab.InputError, match="needs a CkfTrackSource, not a SeedSource"):
        tracking.TrackData(source)
    with pytest.raises(recolab.InputError, match="no effect beside a source"):
        tracking.SeedData(source, track_stems=["other"])


def test_the_loaders_for_acts_take_the_names_that_load_takes():
    assert isinstance(tracking.load_filter("seeds_acts"), tracking.ActsFilter)
    assert tracking.load_solver("tracks_acts", min_measurements=5).min_measurements == 5


def test_a_model_that_is_trained_further_remembers_its_earlier_events(tmp_path):
    task = tracking.ActsTrackTask(tracking.ActsSolver())
    for name, first_seed in (("earlier", 0), ("later", 10)):
        events = write_events(tmp_path / name, 3, first_seed)
        trainer = Trainer(max_epochs=1, enable_checkpointing=False, **QUIET)
        trainer.fit(task, tracking.TrackData(events))
    assert len(set(task.model.seen_events["training"])) == 4


def test_masked_seeds_and_other_precisions_are_refused(tmp_path):
    with pytest.raises(recolab.InputError, match="masked"):
        tracking.read_seeds(np.ma.masked_array(np.ones((3, 14)), mask=np.eye(3, 14)))
    task = tracking.BestFirstTrackTask(recolab.load("tracks"))
    data = tracking.TrackData(write_events(tmp_path, 1))
    with pytest.raises(recolab.InputError, match="float32"):
        Trainer(precision="bf16-mixed", **QUIET).predict(task, data)
