"""The learnt jets: their walk, their weights, and their ONNX file."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

pytest.importorskip("fastjet")

import awkward as ak
import onnxruntime
import pandas as pd

from jets import plain
from jets.toys import cambridge_aachen, even, jets_of, partition, seeds, spray
from recolab.errors import InputError
from recolab.jets import LearntDefinition, export_onnx
from recolab.jets.data.arrays import split_events
from recolab.jets.models.cells import find_cells
from recolab.jets.models.learnt import flow
from recolab.jets.models.learnt.definition import judge_edges
from recolab.jets.models.learnt.flow import build_graph
from runs.folders import metrics

LEARNT = LearntDefinition()
STORED = Path(__file__).parents[1] / "stored" / "jets_affinity"


def check_against_plain(momenta):
    rows, cells = cambridge_aachen(momenta, 0.08)
    ends = plain.walk(cells, LEARNT.layers)
    jets, left = [np.flatnonzero(ends == k) for k in {*ends} - {-1}], np.flatnonzero(ends < 0)
    if len(left):
        jets += [left[group] for group in cambridge_aachen(cells[left], 0.7)[0]]
    expected = partition([row for cell in jet for row in rows[cell]] for jet in jets)
    assert jets_of(momenta, LEARNT) == expected


@settings(max_examples=10)
@given(seeds)
def test_matches_the_plain_walk(seed):
    check_against_plain(spray(seed))


def test_matches_the_plain_walk_on_full_events(light_higgs):
    first, second, *_ = split_events(light_higgs.momenta, light_higgs.counts)
    check_against_plain(first)
    check_against_plain(np.concatenate([second, even(0, 300, reach=1.0)]))


def test_the_scale_sets_the_size_of_jets(light_higgs):
    sample = light_higgs.head(30)
    counts = [len(sample.jets(replace(LEARNT, scale=each)).pt) for each in (0.65, 1, 1.5)]
    assert counts[0] > 1.1 * counts[1] > 1.2 * counts[2]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"weights": "/no/such"}, "no checkpoint at"),
        ({"weights": 3}, "not from `train experiment=jets_affinity`"),
        ({"weights": "tracks"}, "not from `train experiment=jets_affinity`"),
        ({"scale": 0}, "scale must be"),
    ],
)
def test_a_wrong_setting_is_named(setting, message):
    with pytest.raises(InputError, match=message):
        LearntDefinition(**setting)


def test_a_worker_gets_the_weights_without_pytorch():
    sent = pickle.dumps(LearntDefinition(weights=LEARNT.network))
    assert b"torch" not in sent
    assert jets_of(spray(0, 80), pickle.loads(sent)) == jets_of(spray(0, 80), LEARNT)


def test_the_onnx_file_judges_edges_as_clustering_does(light_higgs, tmp_path):
    export_onnx(LEARNT, tmp_path / "affinity.onnx")
    places = find_cells(light_higgs.momenta[: light_higgs.counts[0]]).places
    graph = build_graph(places)
    inputs = {name: getattr(graph, name).astype(np.float32) for name in ("lengths", "features")}
    outputs = onnxruntime.InferenceSession(tmp_path / "affinity.onnx").run(None, inputs)
    expected = judge_edges(LEARNT.layers, graph.lengths, graph.features)
    np.testing.assert_allclose(outputs, expected, rtol=1e-3, atol=1e-4)


def test_only_the_learnt_jets_have_a_network_to_export(recolab):
    assert metrics(recolab("export", "experiment=jets", "model=learnt"))["onnx/difference"] < 1e-4
    with pytest.raises(SystemExit, match="Only model=learnt has one"):
        recolab("export", "experiment=jets")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A training that recolab 0.2.0 began, and the jets above 15 GeV that it found with it."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def test_a_stored_network_finds_the_jets_that_it_did(recolab, stored):
    weights = "model.weights=run/checkpoints/last.ckpt"
    folder = recolab(
        "predict", "experiment=jets", "model=learnt", weights, "data.path=events.parquet"
    )
    then, now = (
        ak.from_parquet(file).jets for file in ("predicted.parquet", folder / "jets.parquet")
    )
    assert now.constituents.tolist() == then.constituents.tolist()
    np.testing.assert_allclose(ak.flatten(now.pt), ak.flatten(then.pt))


def test_a_stored_training_resumes_and_exports(recolab, stored):
    recolab("train", "resume=run", "trainer.max_epochs=29")
    losses = pd.read_csv("run/tables/history.csv")["train/loss"].to_numpy()
    assert len(losses) == 29
    assert losses[-2:].mean() == pytest.approx(losses[-7:-2].mean(), abs=0.04)
    assert losses[-2:].mean() < losses[0] - 0.05
    assert LearntDefinition(weights="run/checkpoints/last.ckpt").quiet_flow == 0
    assert metrics(recolab("export", "checkpoint=run"))["onnx/difference"] < 1e-4


def test_each_features_constant_is_its_column():
    assert [getattr(flow, name.upper()) for name in flow.FEATURES] == list(range(18))
