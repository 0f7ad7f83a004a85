"""The LightningModule that trains the network of the learnt jets by policy gradient."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from typing_extensions import override

from recolab.compiling import cached_njit
from recolab.jets.data.kinematics import PX, PY
from recolab.jets.models.learnt.definition import SOFT_RADIUS
from recolab.jets.models.learnt.flow import CELL, SEED, SEED_NEAR
from recolab.jets.models.learnt.network import Affinity
from recolab.jets.simulation.mixture import check_range, log_interpolate
from recolab.jets.training.examples import FIRST_FEATURE, LENGTH, Batch, spray_inputs
from recolab.jets.training.reward import (
    EDGE_START,
    SEED_START,
    Truth,
    count_jets,
    follow_steps,
    pileup_shifts,
    score_steps,
)
from recolab.runs.task import Task
from recolab.settings import check_number

HARD_PT = 10.0  # GeV; softer jets need not be steady
SOFT_FLOW = (8.0, 20.0)  # GeV near a seed; from the first to the second, its reach is set free
SOFT_EDGES = 1024  # of each kind, drawn in each step, to hold the reach of soft seeds
PILEUP_LEVELS = (15.0, 40.0, 75.0)  # the values of rho that part the levels of pile-up
AIMED_SHIFT = 0.7  # GeV; the cost of jets pulls the shift down by about as much
NEGLIGIBLE = 1e-4  # bosons; an edge with a smaller gradient is left out
CHUNK = 4096  # edges, which the processor's cache holds


class AffinityModule(Task):
    """Trains an `Affinity` by policy gradient, so that bosons' jets land in their mass window.

    Each cell draws the seed that it joins, with a probability in proportion to affinity^sharpness.

    The logged loss is the share of bosons that miss the window. `val/total` adds the four penalties
    below, so that the best epoch is not one that gains bosons through unstable or inflated jets. A
    penalty of 1 weighs as much as one missed boson.

    Args:
        model: The network.
        sharpness: That exponent at the start and at the end of the training, with a geometric
            schedule between them.
        steadiness: The penalty for a cell that changes jet under soft emissions or small rotations.
        fidelity: The penalty per jet and GeV^2 on (shift - `AIMED_SHIFT`)^2, where the shift is the
            mean change that pile-up makes to the jets' pT.
        jet_cost: The penalty for each jet above the pT cut, so that it does not pay to inflate soft
            jets.
        soft_cost: The penalty per event on the mean of (reach - `SOFT_RADIUS`)^2 over the edges to
            soft seeds, under pile-up and in events with nothing hard.
        **rest: The arguments of `Task`, such as the optimiser.
    """

    def __init__(
        self,
        model: Affinity,
        *,
        sharpness: Sequence[float],
        steadiness: float,
        fidelity: float,
        jet_cost: float = 0.0,
        soft_cost: float = 0.0,
        **rest: Any,
    ) -> None:
        super().__init__(model, **rest)
        check_range("task.sharpness", sharpness, 1)
        check_number("task.steadiness", steadiness, 0)
        check_number("task.fidelity", fidelity, 0)
        check_number("task.jet_cost", jet_cost, 0)
        check_number("task.soft_cost", soft_cost, 0)
        self.sharpness, self.steadiness, self.fidelity = sharpness, steadiness, fidelity
        self.jet_cost, self.soft_cost = jet_cost, soft_cost
        self._sprays = spray_inputs(np.random.default_rng(self.seed))

    @override
    def is_small_step(self, batch: Batch) -> bool:
        """Return True, since the network is tiny, and most of a step is outside PyTorch."""
        return True

    @override
    def training_step(self, batch: Batch) -> torch.Tensor:
        """Draw a seed for each cell, and return the policy-gradient surrogate plus the penalties.

        The returned value is not the logged `train/loss`, which is the share of missed bosons.
        """
        truth = batch.truth
        done = self.global_step / self.trainer.estimated_stepping_batches
        power = log_interpolate(self.sharpness, done)
        dice = torch.rand(len(truth.cells)).numpy()
        chances, taken = _draw(truth, power * self._all_affinities(batch), dice)
        walk = follow_steps(truth, taken)
        shifts = _mean_shifts(truth, pileup_shifts(truth, walk))
        compared = max(int(np.count_nonzero(shifts)), 1)  # every process must log the same names
        self.log_epoch({"train/pileup_shift": shifts.sum() / compared}, compared)
        prices = -2 * self.fidelity * _off_aim(shifts)  # the slope of their cost
        found, gains = score_steps(truth, walk, chances, self.jet_cost, prices)
        self._log("train/loss", found.sum(), truth)

        # The policy gradient. Most edges are long decided, and need no backward pass.
        cell = truth.edges[:, CELL]
        advantages = power * chances * (gains - np.bincount(cell, chances * gains)[cell])
        rows = np.flatnonzero(np.abs(advantages) > NEGLIGIBLE)
        affinities, _ = self._judge(batch.inputs[rows])
        reward = affinities @ affinities.new_tensor(advantages[rows])

        events = int(np.isfinite(truth.jet_cuts).sum())
        changes = self._changes(batch, chances, power) / events
        self.log_epoch({"train/changes": changes.detach()}, events)
        soft_gap = self._soft_gap(batch)
        return self.steadiness * changes + self.soft_cost * soft_gap - reward / events

    @override
    def validation_step(self, batch: Batch) -> None:
        """Give each cell its likeliest step, and log `val/loss` and `val/total`."""
        truth, power = batch.truth, self.sharpness[1]
        chances, taken = _draw(truth, power * self._all_affinities(batch), np.zeros(0, np.float32))
        walk = follow_steps(truth, taken)
        found, _ = score_steps(truth, walk, 0 * chances, 0.0, np.zeros(len(truth.seeds)))
        shifts = _mean_shifts(truth, pileup_shifts(truth, walk))
        costs = (
            self.jet_cost * count_jets(truth, walk)
            + self.steadiness * float(self._changes(batch, chances, power))
            + self.fidelity * (_off_aim(shifts) ** 2).sum()
            + self.soft_cost * float(self._soft_gap(batch)) * np.isfinite(truth.jet_cuts).sum()
        )
        self._log("val/loss", found.sum(), truth)
        self._log("val/total", found.sum() - costs, truth)

    def _changes(self, batch: Batch, chances: np.ndarray, power: float) -> torch.Tensor:
        """Return how many cells of hard jets the shakes are expected to send another way."""
        truth = batch.truth
        cell, seed = truth.edges.T
        pt = np.hypot(truth.cells[:, PX], truth.cells[:, PY])
        is_hard = np.bincount(seed, chances * pt[cell])[seed] > HARD_PT
        torn = np.flatnonzero(is_hard & (np.abs(chances - 0.5) < 0.47))  # edges not yet decided
        torn = torn[batch.shakes[torn].any(dim=1).numpy(force=True)]
        inputs = batch.inputs[torn].float()
        before = power * self._judge(inputs)[0]
        after = power * self._judge(inputs + batch.shakes[torn])[0]
        # These have the values of `chances`, and the gradient of `before`.
        chance = (before.new_tensor(chances[torn]).logit() + before - before.detach()).sigmoid()
        return (chance * (1 - chance) * (after - before).abs()).sum()

    def _soft_gap(self, batch: Batch) -> torch.Tensor:
        """Return the mean squared gap between the reach of soft seeds and a plain cone's.

        No boson says what soft jets should be under pile-up, or in events with nothing hard.
        """
        truth = batch.truth
        edge_counts = np.diff(truth.starts[:, EDGE_START])
        crowded = np.flatnonzero(np.repeat(truth.pileup > 0, edge_counts))
        drawn = torch.randint(max(len(crowded), 1), (min(len(crowded), SOFT_EDGES),))
        sprays = self._sprays[torch.randint(len(self._sprays), (SOFT_EDGES,))].to(self.device)
        total = torch.zeros((), device=self.device)
        for inputs in (batch.inputs[crowded[drawn.numpy()]].float(), sprays):
            flow = 3 * (2 * inputs[:, FIRST_FEATURE + SEED_NEAR]).expm1()  # in GeV again
            softness = ((SOFT_FLOW[1] - flow) / (SOFT_FLOW[1] - SOFT_FLOW[0])).clip(0, 1) ** 2
            _, reach = self._judge(inputs)
            gaps = reach - SOFT_RADIUS
            total = total + (softness * gaps**2).sum() / (softness.sum() + 1)
        return total

    def _judge(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = inputs.float()
        return self.model(inputs[:, LENGTH], inputs[:, FIRST_FEATURE:])

    @torch.no_grad()
    def _all_affinities(self, batch: Batch) -> np.ndarray:
        parts = [self._judge(inputs)[0] for inputs in batch.inputs.split(CHUNK)]
        return torch.cat(parts).double().numpy(force=True)

    def _log(self, name: str, found: float, truth: Truth) -> None:
        if bosons := len(truth.bosons):
            self.log_epoch({name: 1 - found / bosons}, bosons)


def _mean_shifts(truth: Truth, shifts: np.ndarray) -> np.ndarray:
    """Give each jet that has a shift the mean of those at its level of pile-up, and the rest 0."""
    known, means = ~np.isnan(shifts), np.zeros(len(shifts))
    seed_counts = np.diff(truth.starts[:, SEED_START])
    level = np.repeat(np.digitize(truth.pileup, PILEUP_LEVELS), seed_counts)[known]
    means[known] = np.bincount(level, shifts[known])[level] / np.bincount(level)[level]
    return means


def _off_aim(mean_shifts: np.ndarray) -> np.ndarray:
    """Return the mean shifts less `AIMED_SHIFT`. Jets that have none stay at 0."""
    return mean_shifts - AIMED_SHIFT * (mean_shifts != 0)


@cached_njit()
def _draw(truth: Truth, logits: np.ndarray, dice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each edge's chance, and whether its cell takes it: by `dice`, else the likeliest."""
    edges, first, likeliest = truth.edges, 0, len(dice) == 0
    chances, taken = np.empty(len(edges)), np.zeros(len(edges), np.bool_)
    while first < len(edges):
        cell, end, stays, best = edges[first, CELL], first, 1.0, first
        total = 0.0
        while end < len(edges) and edges[end, CELL] == cell:
            chances[end] = np.exp(min(max(logits[end], -300), 300))
            total += chances[end]
            stays *= edges[end, SEED] != cell  # a seed stays by its edge to itself
            best = end if chances[end] > chances[best] else best
            end += 1
        if likeliest:
            taken[best] = chances[best] > stays
        left = np.inf if likeliest else dice[cell] * (total + stays)
        for e in range(first, end):
            taken[e] |= 0 <= left < chances[e]
            left -= chances[e]
            chances[e] /= total + stays
        first = end
    return chances, taken
