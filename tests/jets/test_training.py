"""Learning the affinity of the learnt jets."""

from functools import partial

import numpy as np
import pytest

pytest.importorskip("fastjet")

import pandas as pd
import torch
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader

from jets.toys import dijet, even, event, jets_of, records, spray
from recolab.configs import read_config
from recolab.jets import LearntDefinition, predict
from recolab.jets.data.kinematics import mass
from recolab.jets.models.learnt.definition import SOFT_RADIUS
from recolab.jets.models.learnt.network import Affinity
from recolab.jets.simulation.mixture import plan_mixture
from recolab.jets.source import BosonSource
from recolab.jets.training.datamodule import BosonData
from recolab.jets.training.examples import ExampleMaker, collate, spray_inputs
from recolab.jets.training.reward import (
    CENTRE,
    CUT_EDGE,
    EDGE,
    follow_steps,
    pileup_shifts,
    score_steps,
)
from recolab.jets.training.task import AIMED_SHIFT, AffinityModule
from runs.folders import checkpoint

NO_BOSONS = np.empty((0, 5))


def maker():
    return ExampleMaker(np.random.default_rng(0))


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

    def counted(rows):
        return 1 / (1 + np.exp((1 - np.hypot(*momenta[rows].sum(axis=0)[:2]) / 28) / CUT_EDGE))

    example = maker().clean(momenta, np.array([[66.0, 0, 0, 0, 2]]), 28.0)
    truth, inputs, _ = collate([example, example])
    taken, pt = inputs[:, 0].numpy() < 0.2, np.hypot(*truth.cells[truth.edges[:, 0], :2].T)
    walk, chances = follow_steps(truth, taken), np.full(len(taken), 0.5)
    found, gains = score_steps(truth, walk, chances, 0.0, np.zeros(len(truth.seeds)))
    np.testing.assert_allclose(found, reward([0, 1, 2, 3]), rtol=1e-5)
    for row, cell_pt in ((4, 0.9), (5, 6)):
        edge = np.isclose(pt, cell_pt) & ~taken
        own = gains[np.isclose(pt, cell_pt) & taken].sum() / 2
        expected = reward([0, 1, 2, 3, row]) - found[0]
        np.testing.assert_allclose(gains[edge] - own, [expected] * 2, rtol=1e-4)

    _, charged = score_steps(truth, walk, chances, 0.5, np.full(len(truth.seeds), 0.01))
    expected = 0.01 * 0.9 - 0.5 * (counted([0, 1, 4]) - counted([0, 1]))
    np.testing.assert_allclose((charged - gains)[np.isclose(pt, 0.9)], [expected] * 2, rtol=1e-4)


def soft_dijet(seed):
    """Two jets of 50 and 30 GeV. One has a halo of 6 GeV, at 0.5 from its axis."""
    turns = np.random.default_rng(seed).uniform(0, 2 * np.pi, 10)
    halo = event(*[(0.6, 0.2 + 0.5 * np.cos(turn), 0.5 * np.sin(turn)) for turn in turns])
    return np.concatenate([dijet() / 4, halo])


def test_the_shift_is_that_of_a_subtracted_jet_against_its_twin():
    clean = dijet() / 4
    crowded = np.concatenate([clean, event((0.9, 0.2, 0.25))])
    truth, inputs, _ = collate([maker().with_pileup(crowded, clean, NO_BOSONS, 15.0)])
    shifts = pileup_shifts(truth, follow_steps(truth, inputs[:, 0].numpy() < 0.4))
    assert shifts[:2] == pytest.approx([0.9 * np.cos(0.25), 0], abs=0.02)
    assert np.isnan(shifts[2:]).all()


def trained(examples, steps, start=0.0, **costs):
    """A network that starts from cones, whose size `start` sets, and meets only these costs."""
    torch.manual_seed(0)
    network = Affinity(hidden=(8,))
    network.biases[-1].data[0] = start
    costs = {"steadiness": 0, "fidelity": 0, "jet_cost": 0, "soft_cost": 0} | costs
    optimizer = partial(torch.optim.Adam, lr=0.02)
    task = AffinityModule(network, sharpness=[8, 8], optimizer=optimizer, **costs)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_epochs=steps, accelerator="cpu", enable_model_summary=False, **quiet)
    trainer.fit(task, DataLoader([collate(examples)], None, collate_fn=lambda batch: batch))
    return network


def test_the_pile_up_loss_removes_a_shift():
    # Pile-up lies in a ring round the jet too, where the median does not see it.
    pairs = []
    for seed in range(4):
        ring = event(
            *[(0.7, 0.2 + 0.7 * np.cos(k), 0.7 * np.sin(k)) for k in range(seed, seed + 20)]
        )
        pairs.append((np.concatenate([soft_dijet(seed), ring, even(seed, 200)]), soft_dijet(seed)))
    examples = [maker().with_pileup(*pair, NO_BOSONS, 15.0) for pair in pairs]

    def shift(network):
        jets = (
            predict(records(*events), LearntDefinition(weights=network), mitigation="area").jets
            for events in zip(*pairs, strict=True)
        )
        crowded, clean = (np.mean(each.pt[:, :2]) for each in jets)
        return crowded - clean

    assert shift(trained(examples, 30)) > 3.5
    assert abs(shift(trained(examples, 30, fidelity=0.002)) - AIMED_SHIFT) < 1.5


def test_the_cost_of_jets_narrows_those_near_the_cut():
    examples = [maker().clean(soft_dijet(0), NO_BOSONS, 55.0)]
    sizes = [
        max(map(len, jets_of(soft_dijet(0), LearntDefinition(weights=network))))
        for network in (trained(examples, 15, jet_cost=cost) for cost in (0, 0.1))
    ]
    assert sizes == [20, 10]


def test_the_soft_cost_makes_cones_of_soft_jets():
    examples = [maker().clean(soft_dijet(0), NO_BOSONS, 15.0)]
    inputs = spray_inputs(np.random.default_rng(1))
    before, after = (
        trained(examples, 30, start=0.6, soft_cost=cost)(inputs[:, 0], inputs[:, 1:])[1].median()
        for cost in (0, 1)
    )
    assert before > 1
    assert after.item() == pytest.approx(SOFT_RADIUS, abs=0.08)


def test_a_plain_trainer_fits_the_datamodule():
    light = {"process": "light_higgs", "share": 14, "boson": [24, 75], "parent": [2.4, 4.2]}
    data = BosonData(
        BosonSource(workers=1),
        mixture={"light": light},
        events=50,  # the same run of Pythia as in the next test
        validation_share=0.2,
        batch_size=12,
        pileup_share=0,
        pileup=[5, 10],
        tower_share=0,
    )
    data.prepare_data()
    assert not data.examples

    network = Affinity(hidden=(8,), **data.model_arguments())
    task = AffinityModule(network, sharpness=[8, 8], steadiness=0, fidelity=0)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_epochs=1, accelerator="cpu", enable_model_summary=False, **quiet)
    trainer.fit(task, data)
    assert trainer.global_step == 4  # 40 events in batches of 12
    assert sum(len(batch.truth.jet_cuts) for batch in data.val_dataloader()) == 10
    assert 0 < trainer.callback_metrics["val/loss"] < 1


def test_a_setting_of_training_is_refused_elsewhere(recolab):
    with pytest.raises(SystemExit, match=r"data\.events has no effect outside `train`"):
        recolab("evaluate", "experiment=jets_affinity", "data.events=50")


def test_a_training_gives_weights_to_cluster_with(recolab):
    others = [f"data.mixture.{name}=null" for name in ("heavy", "top", "boosted")]
    small = [
        "data.events=50",
        "data.batch_size=12",
        "data.pileup_share=0.1",
        "data.pileup=[5,10]",
        "data.workers=1",
    ]
    settings = ["trainer.max_epochs=10", "evaluator.peaks=null", "logger=none"]
    folder = recolab("train", "experiment=jets_affinity", *others, *small, *settings)
    history = pd.read_csv(folder / "tables/history.csv")
    losses = history["train/loss"].dropna().to_numpy()
    assert (history["val/total"] > history["val/loss"]).all()
    assert checkpoint(folder)["epoch"] == history["val/total"].argmin()
    assert history["train/pileup_shift"].abs().max() > 0
    assert losses[-3:].mean() < losses[:2].mean() - 0.02
    learnt, momenta = LearntDefinition(weights=folder), spray(0, 200)
    assert jets_of(momenta, learnt) != jets_of(momenta, LearntDefinition())
