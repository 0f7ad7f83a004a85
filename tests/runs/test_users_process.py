"""A guest in the user's process: forks, threads and random generators."""

import copy
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import torch

import recolab
from recolab import jets, tpc
from recolab.jets.models.learnt.network import Affinity
from recolab.runs.loading import shipped_models


@pytest.fixture(scope="module")
def data():
    return tpc.TpcData(simulation=60)


def test_a_forked_worker_gives_its_parents_results():
    pytest.importorskip("awkward")
    two = os.environ | {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2"}
    subprocess.run(
        [sys.executable, Path(__file__).parent / "forking_script.py"], env=two, check=True
    )


@pytest.mark.parametrize(
    ("name", "method"),
    [("tpc_encoder", "embed"), ("tpc_tracks", "embed_hits"), ("tpc_tracks", "predict")],
)
def test_two_threads_leave_a_network_in_training_mode_as_it_is(data, name, method):
    network, events = recolab.load(name, "cpu"), data.events[:4]
    expected, before = getattr(network, method)(events), copy.deepcopy(network.state_dict())
    first_inside, second_inside, first_done = Event(), Event(), Event()

    def overlap(*_):
        """The first call ends while the second is in the middle of the network."""
        if not first_inside.is_set():
            first_inside.set()
            second_inside.wait(60)
        elif not second_inside.is_set():
            second_inside.set()
            first_done.wait(60)

    for layer in network.train().modules():
        layer.register_forward_pre_hook(overlap)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(getattr(network, method), events)
        assert first_inside.wait(60)
        second = pool.submit(getattr(network, method), events)
        first.add_done_callback(lambda _: first_done.set())
    for call in (first, second):
        assert pickle.dumps(call.result()) == pickle.dumps(expected)
    assert all(layer.training for layer in network.modules())
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


def test_an_export_leaves_the_mode_as_it_is(tmp_path):
    jets.export_onnx(network := Affinity(), tmp_path / "model.onnx")
    assert all(layer.training for layer in network.modules())


def generators():
    of_numpy = np.random.get_state()  # noqa: NPY002  (the global generator is the point)
    return pickle.dumps([random.getstate(), of_numpy, torch.get_rng_state().numpy()])


@pytest.mark.parametrize("name", shipped_models())
def test_loading_draws_no_random_number(name):
    before = generators()
    recolab.load(name, "cpu")
    assert generators() == before


def test_probing_draws_no_random_number(data):
    encoder, before = recolab.load("tpc_encoder", "cpu"), generators()
    tpc.probe(encoder, data.events, data.labels, random_seeds=1, repeats=2)
    tpc.fit_probe(encoder, data.events, data.labels).predict(data.events)
    assert generators() == before


def test_the_first_reading_with_its_imports_draws_no_random_number():
    script = (
        "import random; before = random.getstate(); import numpy, recolab;"
        "recolab.tpc.read([numpy.array([[1, 2, 80, 500]])]); assert random.getstate() == before"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
