"""The seed graph and the whole solver as ONNX files, in Python's runtime and in C++."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import recolab
from recolab.errors import InputError
from recolab.runs.onnx_export import write_exports
from recolab.sparse.onnx.graph import FLOAT, Graph
from recolab.tracking import ActsFilter, Tracks, read_seeds, read_tracks
from recolab.tracking.data.seeds import POINTS, PT
from recolab.tracking.export import export_all_stages, export_ranker
from recolab.tracking.models.networks import OnnxNetwork, RowNetwork
from recolab.tracking.models.seeds.context import find_groups
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.readers.seeds import read_labelled_seeds
from tracking.samples import check_acts_interface, tracks_of

EXACT = "acts/exact/event000000000-"


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """Folders with the shipped models' files, exported with no setting."""
    folders = {name: tmp_path_factory.mktemp(name) for name in ("seeds", "tracks")}
    for name, export in (("seeds", export_ranker), ("tracks", export_all_stages)):
        write_exports(export(recolab.load(name), None), folders[name])
    return folders


@pytest.fixture(scope="module")
def graph(shipped):
    return OnnxNetwork(shipped["seeds"] / "model.onnx", 14)


@pytest.fixture(scope="module")
def solvers(shipped):
    """In Python, and as a function that runs `solver.onnx`."""
    session = onnxruntime.InferenceSession(shipped["tracks"] / "solver.onnx")

    def solve(tracks):
        lengths = tracks.hits.lengths
        hits = np.full((len(tracks), lengths.max(initial=0)), -1)
        hits[np.arange(hits.shape[1]) < lengths[:, None]] = tracks.hits.ids
        return np.flatnonzero(session.run(None, {"x": tracks.features, "hits": hits})[0]).tolist()

    return recolab.load("tracks"), solve


def test_the_groups_are_those_of_the_hit_ids(reference_data):
    file = reference_data / f"{EXACT}seed.csv"
    lines = sorted(file.read_text().splitlines()[1:], key=lambda line: int(line.split(",")[0]))
    hits = [line.partition("[")[2].split(",")[:3] for line in lines]
    keys = [key for b, m, t in hits for key in (b, m, t, f"{b} {m}", f"{m} {t}")]
    ids = find_groups(torch.tensor(read_seeds(file).features)).ids.t().flatten().tolist()
    assert len(set(keys)) == len(set(ids)) == len(set(zip(keys, ids, strict=True)))


def test_the_seed_graph_suits_acts_and_gives_pytorchs_scores(shipped, graph, reference_data):
    check_acts_interface(shipped["seeds"] / "model.onnx", 14)
    seeds = read_seeds(reference_data / f"{EXACT}seed.csv").features
    misses = np.abs(graph.score(seeds) - recolab.load("seeds").ranker_for_acts().score(seeds))
    assert np.mean(misses > 1e-3) < 1e-3  # rounding can swap two competitors


@pytest.mark.parametrize("chain", ["field_4T", "low_pt"])
def test_the_seed_graph_serves_other_chains_in_acts(graph, reference_data, chain):
    in_acts, kept, surviving = ActsFilter.with_ranker(graph), [], []
    for file in (reference_data / "faults/acts" / chain).glob("*seed.csv"):
        event = read_labelled_seeds(file, ["tracks_ckf"])
        chosen = np.isin(
            range(len(event.features)), in_acts.select_unchecked(event.seeds, Stopwatch())
        )
        kept += chosen.tolist()
        surviving += (event.best_by_particle(chosen) > 0).tolist()
    assert np.mean(kept) < 0.5 and np.mean(surviving) >= 0.99


@pytest.mark.parametrize(("size", "pt"), [(1, 0.5), (1, 2.5), (1.2, 1.2)])
def test_the_seed_graph_keeps_another_field_or_geometry(graph, reference_data, size, pt):
    seeds = read_seeds(reference_data / f"{EXACT}seed.csv").features[::10].copy()
    assert graph.score(seeds).min() < 0.1
    seeds[:, POINTS] *= size
    seeds[:, PT] *= pt
    assert graph.score(seeds).min() >= 0.1


def test_the_seed_graph_keeps_slower_seeds_than_it_learnt(graph, reference_data):
    seeds = read_seeds(reference_data / "faults/acts/low_pt/event000000000-seed.csv").features
    seeds[:, PT] *= 0.76  # as at 1.5 T, from 0.3 GeV
    scores, slow = graph.score(seeds), seeds[:, PT] < 0.5
    assert scores[slow].min() >= 0.1 > np.median(scores[~slow])


@pytest.mark.parametrize("folder", ["acts/exact", "acts/loose", "faults/acts/low_pt"])
def test_the_solver_file_keeps_what_python_keeps(solvers, reference_data, folder):
    model, solve = solvers
    tracks = read_tracks(reference_data / folder / "event000000000-tracks_ckf.csv")
    assert solve(tracks) == model.select(tracks).tolist()
    unusual = Tracks(tracks.features * np.float32([1, 1, 1, 1, 1, 9, 1, 1]), tracks.hits)
    verdict = model.judge(unusual, Stopwatch())
    assert solve(unusual) == verdict.kept.tolist() == verdict.unjudged["detector"].tolist()


@given(st.lists(st.lists(st.integers(0, 40), min_size=5, max_size=12), max_size=25))
def test_the_solver_file_agrees_on_tangled_tracks(solvers, hit_lists):
    model, solve = solvers
    tracks = tracks_of(hit_lists, np.linspace(1.5, 0.5, len(hit_lists)))
    assert solve(tracks) == model.solve(tracks, Stopwatch())[0].kept.tolist()


def test_the_solver_file_has_standard_operators_alone(shipped):
    model = onnx.load(shipped["tracks"] / "solver.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 17)]
    assert model.ir_version == 8 and not model.functions


class Descending(torch.nn.Module):
    def forward(self, values):
        return values.sort(descending=True)[0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_a_users_later_export_of_a_descending_sort_is_right(shipped, tmp_path):
    """With the TorchScript exporter, whose rules are shared by the whole process."""
    values, file = torch.tensor([2.0, 3.0, 1.0]), tmp_path / "own.onnx"
    torch.onnx.export(
        Descending(), (values,), file, input_names=["x"], opset_version=17, dynamo=False
    )
    (found,) = onnxruntime.InferenceSession(file).run(None, {"x": values.numpy()})
    assert found.tolist() == [3, 2, 1]


def test_a_function_with_no_rule_is_refused_by_name():
    with pytest.raises(InputError, match="`hardshrink`"):
        RowNetwork(1, 1, torch.nn.Hardshrink()).write_onnx(Graph().input("x", FLOAT, ["rows", 1]))


def test_the_cxx_example_keeps_the_same(shipped, graph, solvers, reference_data, request, tmp_path):
    if not os.environ.get("RECOLAB_ONNXRUNTIME"):
        pytest.skip("RECOLAB_ONNXRUNTIME does not name a folder with onnxruntime-cpp")
    root, program = Path(os.environ["RECOLAB_ONNXRUNTIME"]), tmp_path / "tracking"
    source = request.config.rootpath / "examples/tracking.cpp"
    paths = f"-I{root}/include/onnxruntime/core/session", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib"
    subprocess.run(
        ["g++", "-std=c++17", source, *paths, "-lonnxruntime", "-o", program], check=True
    )

    def kept(kind, file, rows):
        text = "".join(" ".join(map(str, row)) + "\n" for row in rows)
        command = [program, kind, shipped[kind] / file]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return list(map(int, done.stdout.split()))

    tracks = read_tracks(reference_data / f"{EXACT}tracks_ckf.csv")
    hit_lists = np.split(tracks.hits.ids, tracks.hits.starts[1:-1])
    rows = [(*row, *hits) for row, hits in zip(tracks.features, hit_lists, strict=True)]
    assert kept("tracks", "solver.onnx", rows) == solvers[0].select(tracks).tolist()
    seeds = read_seeds(reference_data / f"{EXACT}seed.csv").features
    expected = np.flatnonzero(graph.score(seeds) >= 0.1)
    assert len(np.setxor1d(kept("seeds", "model.onnx", seeds), expected)) <= 3 < len(expected)
    assert kept("tracks", "solver.onnx", []) == kept("seeds", "model.onnx", []) == []
