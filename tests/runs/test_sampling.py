import numpy as np
import pytest
import torch

from recolab.runs.training.sampling import EpochSampler

LABELS = np.array(["rare"] * 100 + ["common"] * 3900)


def order(seed, epoch, balanced=True):
    sampler = EpochSampler(LABELS, seed, balanced)
    sampler.set_epoch(epoch)
    return list(sampler)


@pytest.mark.parametrize("balanced", [True, False])
def test_the_order_depends_on_seed_and_epoch_alone(balanced):
    first = order(1, 2, balanced)
    torch.rand(3)
    assert order(1, 2, balanced) == first
    assert order(2, 1, balanced) != first != order(1, 3, balanced)


def test_balanced_draws_each_class_equally():
    assert (LABELS[order(0, 0)] == "rare").mean() == pytest.approx(0.5, abs=0.03)


def test_shuffled_takes_every_example_once():
    assert sorted(order(0, 0, balanced=False)) == list(range(len(LABELS)))


@pytest.mark.parametrize("balanced", [True, False])
def test_processes_take_turns_in_one_order(monkeypatch, balanced):
    whole, shares = order(0, 1, balanced), []
    for rank in range(3):
        monkeypatch.setattr("recolab.runs.training.sampling._place", lambda rank=rank: (rank, 3))
        shares.append(order(0, 1, balanced))
    assert np.transpose(shares).ravel().tolist() == whole + whole[:2]


@pytest.mark.parametrize("balanced", [True, False])
def test_a_small_set_is_drawn_more_than_once(balanced):
    drawn = list(EpochSampler(["a", "b"] * 5, balanced=balanced, shortest_epoch=205))
    assert len(drawn) == 205 and set(drawn) == set(range(10))
    assert balanced or set(np.bincount(drawn)) == {20, 21}
    assert len(EpochSampler(LABELS, balanced=balanced, shortest_epoch=205)) == len(LABELS)
