import copy

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from recolab.errors import InputError
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.events import Events
from recolab.tpc.models.inference import infer, too_far
from recolab.tpc.models.onnx_graph import to_onnx
from recolab.tpc.models.variants import untrained_twin, with_detector
from tpc import samples

MODELS = {
    "default": samples.NARROW,
    "last layer": ("model=resnet14", *samples.NARROW),
    "paper": ("experiment=tpc_paper", *samples.NARROW),
    "lowest z": ("experiment=tpc_paper", "model.inputs.always_from_lowest_z=true", *samples.NARROW),
    "deeper": ("model.stem_width=8", "model.widths=[8,16]", "model.depths=[2,1]"),
    "pointnet": ("model=pointnet", "model.widths=[8,16]"),
}


@pytest.fixture(scope="module", params=MODELS)
def network(request):
    return samples.network(*MODELS[request.param])


@pytest.fixture(scope="module")
def events():
    clouds = list(samples.simulated("gadget2", 8).events)
    return Events.from_clouds([clouds[0][:0], *clouds, clouds[0][:1], clouds[0][:0]])


@settings(max_examples=8)
@given(rows=st.lists(st.integers(0, 10), min_size=1, max_size=12))
def test_an_embedding_does_not_depend_on_its_batch(network, events, rows):
    whole = network.embed(events)
    samples.assert_close(network.embed(events[np.array(rows)]), whole[rows], 1e-5)


def test_an_empty_event_pools_to_zeros(network, events):
    embeddings, expected = network.embed(events), torch.zeros(network.width)
    if hasattr(network, "mix"):  # its layers follow the pooling
        expected = torch.zeros(1, network.mix[0].bn.num_features)
        for layer in network.mix:
            expected = layer.compute(expected).detach()
    np.testing.assert_allclose(embeddings[[0, -1]], expected.expand(2, -1), atol=1e-6)
    assert (embeddings[1:-2] != embeddings[0]).any(axis=1).all()


@pytest.mark.parametrize("detector", ["gadget2", "attpc"])
def test_onnx_agrees_with_pytorch(network, events, detector):
    network = with_detector(network, samples.data(f"data={detector}").detector)
    session = onnxruntime.InferenceSession(to_onnx(network).SerializeToString())
    for batch in (events, events[:1], events[:0], samples.simulated(detector, 8).events):
        outputs = session.run(None, {"points": batch.points, "lengths": batch.lengths})
        for actual, expected in zip(outputs, infer(network, batch)[:2], strict=True):
            samples.assert_close(actual, expected, 1e-4)
    with pytest.raises(Exception, match="lengths do not add up"):
        session.run(None, {"points": events.points[1:], "lengths": events.lengths})


def test_the_default_ignores_the_order_of_hits_and_where_an_event_lies():
    network, events = samples.network(*samples.NARROW), samples.line("alpha", 4.0, 10).events
    assert sum((cloud[:, 3] == 4095).sum() > 1 for cloud in events) > 5  # ties for the anchor
    moved = Events.from_clouds([cloud[::-1] + np.array([4.4, -8.8, 64, 0]) for cloud in events])
    samples.assert_close(network.embed(moved), network.embed(events), 1e-4)


@pytest.mark.parametrize("stray_z", [-500, -350, -200, 350])
def test_a_stray_hit_cannot_push_the_track_into_the_blind_third(stray_z):
    stray = [[30, -30, stray_z, 100]]
    events = Events.from_clouds(
        [np.vstack([c, stray]) for c in samples.line("proton", 0.8, 30).events]
    )
    embeddings = samples.network(*samples.NARROW).embed(events)
    assert len(np.unique(embeddings.round(6), axis=0)) == len(events)


def test_real_protons_get_distinct_embeddings(reference_data):
    events = samples.data(f"data.path={reference_data}/tpc/gadget2_run273/*original.h5").events
    embeddings = samples.network(*samples.NARROW).embed(events)
    assert len(np.unique(embeddings.round(6), axis=0)) == 676


def test_a_hit_out_of_range_names_its_event(network, events):
    far = Events.from_clouds([events.cloud(1), [[0, 0, 0, 9], [0, 0, 1e6, 1]]], [5, 17], "run.h5")
    with pytest.raises(InputError, match=r"run\.h5, event 17 "):
        infer(network, far)


def test_the_twin_is_new_and_repeatable(network):
    before = {name: value.clone() for name, value in network.state_dict().items()}
    twin = untrained_twin(network, seed=3).state_dict()
    torch.testing.assert_close(untrained_twin(network, seed=3).state_dict(), twin)
    torch.testing.assert_close(network.state_dict(), before)
    for name, value in twin.items():
        if name.endswith(("kernel", "linear.weight", "running_var", "bias")):
            assert not torch.equal(value, before[name]), name


def test_augmentation_moves_each_event_rigidly(events):
    points, lengths = samples.tensors(events)
    moved, _ = Augmentation(shift=0.9, mirror=True)(points, lengths)
    assert torch.equal(moved[:, 3], points[:, 3])
    for old, new in zip(points.split(lengths.tolist()), moved.split(lengths.tolist()), strict=True):
        torch.testing.assert_close(
            torch.pdist(new[:, :3]), torch.pdist(old[:, :3]), atol=1e-3, rtol=0
        )
    assert 0.5 < (Augmentation(shift=0.9)(points, lengths)[0] - points).abs().max() < 0.901


def test_a_new_network_of_the_paper_has_one_transform_throughout(events):
    network = samples.network("experiment=tpc_paper", *samples.NARROW)
    as_trained = network(*samples.tensors(events), fitting=True).embedding.detach().numpy()
    samples.assert_close(network.embed(events), as_trained, 1e-6)


def test_too_far_names_the_events_that_would_be_refused(network, events):
    far = [[0, 0, 0, 9], [0, 0, 1e6, 1]]
    mixed = Events.from_clouds([events.cloud(1), far, [[0, 0, 1500, 9]], far])
    assert too_far(network, mixed).tolist() == [False, True, False, True]


def test_embedding_leaves_a_training_network_as_it_is(events):
    network = samples.network(*samples.NARROW)
    expected, before = network.embed(events), copy.deepcopy(network.state_dict())
    assert np.array_equal(network.train().embed(events), expected) and network.conv5.training
    torch.testing.assert_close(network.state_dict(), before)
