"""What users stored with each format must open for ever. Add to `stored/`, and never change it."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from recolab.cli import main
from recolab.runs.record import FORMAT_VERSION
from recolab.tpc import Classifier
from runs.folders import checkpoint, record

STORED = Path(__file__).parent / "stored"


FORMATS = sorted(int(folder.name.removeprefix("format_")) for folder in STORED.glob("format_*"))
# The validation loss of each epoch, when the release that wrote the run went on with it.
RESUMED_LOSSES = {
    1: [0.98593, 0.97856, 0.97604, 0.97266, 0.95751, 0.94214],
    2: [1.01007, 1.02078, 1.0092, 1.01559, 1.02108, 1.05962],
}


def test_every_format_has_its_samples():
    assert list(range(1, FORMAT_VERSION + 1)) == FORMATS
    assert [checkpoint(STORED / f"format_{n}/run")["recolab"]["format"] for n in FORMATS] == FORMATS


@pytest.fixture(params=FORMATS)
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


def test_a_killed_run_goes_on_when_its_own_command_is_queued_again(stored, monkeypatch):
    expected = RESUMED_LOSSES[checkpoint(stored / "run")["recolab"]["format"]]
    _, *typed = record(stored / "run")["overrides"]
    monkeypatch.setattr(sys, "argv", ["recolab", "train", *typed, "hydra.run.dir=run"])
    main()
    losses = pd.read_csv(stored / "run/tables/history.csv")["val/loss"]
    assert losses.tolist() == pytest.approx(expected, rel=2e-2)  # its events are mirrored otherwise


def test_a_killed_run_resumes(recolab, stored, monkeypatch):
    # The step then augments with the epoch's random numbers, as the releases did.
    monkeypatch.setattr(Classifier, "prepares_ahead", False)
    assert checkpoint(stored / "run", "last")["epoch"] < 5
    expected = RESUMED_LOSSES[checkpoint(stored / "run")["recolab"]["format"]]
    recolab("train", "resume=run")
    assert record(stored / "run")["status"] == "finished"
    losses = pd.read_csv(stored / "run/tables/history.csv").set_index("epoch")["val/loss"]
    assert losses.to_dict() == pytest.approx(dict(enumerate(expected, 1)), rel=1e-2)
    assert checkpoint(stored / "run")["epoch"] + 1 == losses.idxmin()
