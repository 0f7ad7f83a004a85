"""What users stored with each format must open for ever. Add to `stored/`, and never change it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from runs.folders import checkpoint, record

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=[1])
def stored(request, tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / f"format_{request.param}", tmp_path / "stored")
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(
    ("source", "inputs"),
    [
        ("run", "tpc/events.h5"),
        ("probe.ckpt", "tpc/events.h5"),
        ("tracks.ckpt", "acts"),
        ("seeds.ckpt", "acts"),
    ],
)
def test_a_checkpoint_predicts_what_it_did_when_it_was_written(recolab, stored, source, inputs):
    folder = recolab("predict", f"checkpoint={source}", f"data.path={inputs}")
    (file,) = (stored / "predicted" / Path(source).stem).iterdir()
    then = pd.read_csv(file)
    now = pd.read_csv(folder / file.name)[then.columns]
    pd.testing.assert_frame_equal(now, then, rtol=1e-4)


def test_a_killed_run_resumes(recolab, stored):
    assert checkpoint(stored / "run", "last")["epoch"] < 5
    recolab("train", "resume=run")
    assert record(stored / "run")["status"] == "finished"
    assert pd.read_csv(stored / "run/tables/history.csv")["epoch"].tolist() == [1, 2, 3, 4, 5, 6]
