"""Each kind of ONNX file in old ONNX Runtimes, from the oldest that the manual names for it.

The reference is the installed runtime, which every export compares with PyTorch.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from recolab.tracking import read_seeds, read_tracks
from tpc.samples import TINY, simulated

ROOT = Path(__file__).parents[1]
FOLDER = Path(os.environ.get("RECOLAB_OLD_RUNTIMES", "")).absolute()
OLDEST = {"docs/tracking-onnx.md": "1.12.0", "docs/export.md": "1.14.0"}
RANKERS = ("seeds", "seeds_acts", "tracks", "tracks_acts", "reranker", "cleaner", "solver")
OTHERS = ("encoder", "encoder_int8", "classifier", "track_finder", "jets")
RELEASES = sorted({*OLDEST.values(), *(each.name for each in FOLDER.glob("releases/*"))})

pytestmark = pytest.mark.skipif(
    not os.environ.get("RECOLAB_OLD_RUNTIMES"),
    reason="RECOLAB_OLD_RUNTIMES does not name the folder of scripts/install_old_runtimes.sh",
)


def ranker_jobs(recolab, reference_data):
    """For each kind, its file and its inputs: a whole event, one row and none."""
    event = f"{reference_data}/acts/exact/event000000000-"
    seeds, tracks = read_seeds(f"{event}seed.csv").features, read_tracks(f"{event}tracks_ckf.csv")
    rows, lengths = tracks.features, tracks.hits.lengths
    hits = np.full((len(tracks), lengths.max()), -1)
    hits[np.arange(hits.shape[1]) < lengths[:, None]] = tracks.hits.ids
    rivals = np.random.default_rng(0).uniform(0, 2, (len(rows), 6)).astype(np.float32)

    def sizes(**inputs):
        return [{name: each[:count] for name, each in inputs.items()} for count in (None, 1, 0)]

    weights = ROOT / "src/recolab/tracking/weights"
    folders = {name: recolab("export", f"checkpoint={weights / name}.ckpt") for name in RANKERS[:4]}
    jobs = {
        name: (folder / "model.onnx", sizes(x=seeds if "seeds" in name else rows))
        for name, folder in folders.items()
    }
    unusual = {"x": rows * np.float32([1, 1, 1, 1, 1, 9, 1, 1]), "hits": hits}
    return jobs | {
        "reranker": (folders["tracks"] / "reranker.onnx", sizes(x=np.hstack([rows, rivals]))),
        "cleaner": (folders["tracks"] / "cleaner.onnx", sizes(x=rows)),
        "solver": (folders["tracks"] / "solver.onnx", [*sizes(x=rows, hits=hits), unusual]),
    }


def tpc_jobs(recolab):
    """With several events, with one hit, and with none."""
    clouds = list(simulated("gadget2", 8).events)
    events = [
        {"points": np.concatenate(batch), "lengths": np.array([len(hits) for hits in batch])}
        for batch in (clouds, [clouds[0][:0], clouds[0][:1]], [clouds[0][:0]])
    ]
    firsts = [np.arange(max(inputs["lengths"][0] - 1, 0)) for inputs in events]
    with_pairs = [
        inputs | {"pairs": np.stack([first, first + 1])}
        for inputs, first in zip(events, firsts, strict=True)
    ]
    folders = {
        "encoder": recolab("export", "experiment=tpc_encoder"),
        "encoder_int8": recolab("export", "experiment=tpc_encoder", "precision=int8"),
        "classifier": recolab("export", f"checkpoint={recolab('train', *TINY)}"),
    }
    jobs = {name: (folder / "model.onnx", events) for name, folder in folders.items()}
    finder = recolab("export", "experiment=tpc_tracks") / "model.onnx"
    return jobs | {"track_finder": (finder, with_pairs)}


def jet_jobs(recolab):
    edges = np.random.default_rng(0).uniform(0, 1, (300, 19)).astype(np.float32)
    inputs = [{"lengths": edges[:count, 0], "features": edges[:count, 1:]} for count in (300, 1, 0)]
    return {"jets": (recolab("export", "experiment=jets_affinity") / "model.onnx", inputs)}


@pytest.fixture(scope="module")
def jobs(recolab, reference_data, tmp_path_factory):
    """A folder as `run_onnx.py` takes it, and for each kind the right outputs of each input."""
    folder, expected = tmp_path_factory.mktemp("jobs"), {}
    made = ranker_jobs(recolab, reference_data) | tpc_jobs(recolab) | jet_jobs(recolab)
    for kind, (file, cases) in made.items():
        (folder / kind).mkdir()
        shutil.copy(file, folder / kind / "model.onnx")
        for number, inputs in enumerate(cases):
            np.savez(folder / kind / f"{number}.npz", **inputs)
        session = onnxruntime.InferenceSession(file)
        expected[kind] = [session.run(None, inputs) for inputs in cases]
    return folder, expected


@pytest.mark.parametrize("release", RELEASES)
def test_an_old_runtime_gives_the_same_answers(jobs, release, tmp_path):
    folder, expected = jobs
    done = subprocess.run(
        [FOLDER / "python/bin/python", ROOT / "tests/run_onnx.py", folder, tmp_path],
        env=os.environ | {"PYTHONPATH": str(FOLDER / "releases" / release)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.strip()) == (0, release), done.stderr
    faults = {}
    for kind in RANKERS + (OTHERS if release >= OLDEST["docs/export.md"] else ()):
        if (error := tmp_path / kind / "error.txt").exists():
            faults[kind] = error.read_text()
            continue
        for number, outputs in enumerate(expected[kind]):
            answers = np.load(tmp_path / kind / f"{number}.npz")
            for (name, answer), right in zip(answers.items(), outputs, strict=True):
                if not agree(kind, answer, right):
                    faults[kind] = f"{name} differs for input {number}"
    assert faults == {}


def agree(kind, answer, right):
    if answer.shape != right.shape:
        return False
    tolerance = 0.1 if kind == "encoder_int8" else 1e-4
    wrong = ~(np.abs(answer - right) <= tolerance * np.abs(right).max(initial=1))
    # Rounding can swap two rival seeds.
    return wrong.sum() <= (1e-3 * wrong.size if kind == "seeds" else 0)


@pytest.mark.parametrize(("page", "release"), OLDEST.items())
def test_the_manual_names_the_oldest_that_is_tested(page, release):
    named = re.findall(r"ONNX Runtime (\S+) or newer", (ROOT / page).read_text())
    assert named == [release.removesuffix(".0")]
