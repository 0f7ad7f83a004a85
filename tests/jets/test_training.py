"""Learning the default's affinity."""

import numpy as np
import pytest

pytest.importorskip("fastjet")

import pandas as pd

from jets.toys import event, jets_of, spray
from recolab.configs import read_config
from recolab.jets import SpectralDefinition
from recolab.jets.kinematics import mass, transverse_momentum
from recolab.jets.training.examples import collate, make_example
from recolab.jets.training.mixture import plan_mixture
from recolab.jets.training.reward import CENTRE, EDGE, score_steps


def test_the_mixture_has_no_favourite_mass():
    data = read_config("data", "jets_bosons")
    blocks = [block for block, _ in plan_mixture(data["mixture"], data["events"], 0, ())]
    masses = [float(line.split()[-1]) for b in blocks for line in b.settings if ":m0" in line]
    bosons = np.unique(masses[1::2])
    assert sum(block.count for block in blocks) == data["events"]
    assert (bosons[1:] / bosons[:-1]).max() < 1.15
    assert len({block.seed for block in blocks}) == len(blocks)


def test_a_steps_gain_is_what_it_adds_to_the_reward():
    # Two quarks' jets, a soft particle, and a gluon's jet.
    momenta = event((30, 0, 0), (5, 0.1, 0), (25, 0, 2), (5, 0.1, 2), (0.9, 0.7, 0), (6, 0.8, 2))

    def reward(rows):
        return 1 / (
            1 + np.exp((abs(mass(momenta[rows].sum(axis=0)) / (CENTRE * 66) - 1) - 0.15) / EDGE)
        )

    bosons, pt = np.array([[66.0, 0, 0, 0, 2]]), transverse_momentum(momenta)
    example = make_example(momenta, pt, bosons, 15.0, np.random.default_rng(0))
    truth, inputs, loads, _ = collate([example, example])
    taken = inputs[:, 0].numpy() < 0.2
    rewards, gains, _ = score_steps(truth, np.full(len(taken), 0.5), taken, np.ones(len(taken)))
    np.testing.assert_allclose(rewards, reward([0, 1, 2, 3]))
    for row in (4, 5):
        edge = np.isclose(loads[:, 0], pt[row]) & ~taken
        own = gains[np.isclose(loads[:, 0], pt[row]) & taken].sum() / 2
        np.testing.assert_allclose(gains[edge] - own, [reward([0, 1, 2, 3, row]) - rewards[0]] * 2)


def test_a_training_gives_weights_to_cluster_with(recolab):
    others = [f"data.mixture.{name}=null" for name in ("heavy", "top", "boosted")]
    small = ["data.events=50", "data.batch_size=12", "data.pileup_share=0", "data.workers=1"]
    settings = ["trainer.max_epochs=10", "evaluator.peaks=null", "logger=none"]
    folder = recolab("train", "experiment=jets_affinity", *others, *small, *settings)
    losses = pd.read_csv(folder / "tables/history.csv")["train/loss"].dropna().to_numpy()
    assert losses[-3:].mean() < losses[:2].mean() - 0.02
    learnt, momenta = SpectralDefinition(weights=folder), spray(0, 200)
    assert jets_of(momenta, learnt) != jets_of(momenta, SpectralDefinition())
