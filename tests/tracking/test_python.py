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
CUDA = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])
@pytest.mark.parametrize("name", RECIPES)
def test_a_plain_trainer_leaves_a_checkpoint_that_load_opens(tmp_path, name, device):
    events = write_events(tmp_path / "csv", 3)
    data, model, task = RECIPES[name]
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = Trainer(max_epochs=2, default_root_dir=tmp_path, accelerator=device, **quiet)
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
