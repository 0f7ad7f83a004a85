"""Raising the chance of the steps that put bosons in their mass window."""

from collections.abc import Iterator, Sequence
from typing import Any

import numba
import numpy as np
import torch

from recolab.jets.evaluation.peaks import Peaks
from recolab.jets.models.baselines import Rivals
from recolab.jets.models.spectral import SpectralDefinition
from recolab.jets.models.variable_r import VariableR
from recolab.jets.models.walk import NO_SUBTRACTION, kept_share
from recolab.jets.training.data import BosonData
from recolab.jets.training.examples import Batch
from recolab.jets.training.mixture import between, check_range
from recolab.jets.training.network import Affinity
from recolab.jets.training.reward import Truth, score_steps
from recolab.runs.results import Results
from recolab.runs.task import Task
from recolab.settings import check_number

TOLERANCE = 3.0  # GeV; a cell's error in pT counts in proportion above it
HARD_PT = 10.0  # GeV; softer jets need not be steady
NEGLIGIBLE = 1e-4  # bosons; an edge with a smaller gradient is left out
CHUNK = 4096  # edges, which the processor's cache holds


class Rebuilding(Task):
    """Cells draw their steps with the odds affinity^sharpness. The loss is 1 - reward.

    conf/task/jets_affinity.yaml explains the settings.
    """

    def __init__(
        self,
        model: Affinity,
        *,
        sharpness: Sequence[float],
        steadiness: float,
        fidelity: float,
        **rest: Any,
    ) -> None:
        super().__init__(model, **rest)
        check_range("task.sharpness", sharpness, 1)
        check_number("task.steadiness", steadiness, 0)
        check_number("task.fidelity", fidelity, 0)
        self.sharpness, self.steadiness, self.fidelity = sharpness, steadiness, fidelity

    def training_step(self, batch: Batch) -> torch.Tensor:
        truth, (pt, diffuse, hard) = batch.truth, _plain(batch.loads).T
        power = between(self.sharpness, self.global_step / self.trainer.estimated_stepping_batches)
        closeness, kept = self._judged(batch)
        chances, taken = _draw(truth, power * closeness, torch.rand(len(truth.cells)).numpy())
        rewards, gains, slopes = score_steps(truth, chances, taken, kept)
        self._log("train/loss", rewards, truth)
        cell, seed = truth.edges.T
        advantages = power * chances * (gains - np.bincount(cell, chances * gains)[cell])

        # Under pile-up, a cell in any jet should keep the hard collision's pT.
        counted = chances * (diffuse > NO_SUBTRACTION)
        errors = kept * pt - hard
        slopes -= self.fidelity * counted * pt * errors / np.hypot(errors, TOLERANCE)

        # Most edges are long decided, and need no backward pass.
        rows = torch.from_numpy(np.flatnonzero(np.abs(advantages) + np.abs(slopes) > NEGLIGIBLE))
        judged = torch.stack(self._judge(batch.inputs[rows].float(), batch.loads[rows]))
        reward = (judged * judged.new_tensor(np.stack([advantages, slopes]))[:, rows]).sum()

        is_hard = np.bincount(seed, chances * pt)[seed] > HARD_PT
        torn = np.flatnonzero(is_hard & (counted == 0) & (np.abs(chances - 0.5) < 0.47))
        changes = self._changes(batch, torch.from_numpy(torn), chances[torn], power)
        self.log_epoch({"train/changes": changes.detach() / len(rewards)}, len(rewards))
        return (self.steadiness * changes - reward) / len(rewards)

    def validation_step(self, batch: Batch) -> None:
        closeness, kept = self._judged(batch)
        chances, taken = _draw(batch.truth, closeness, np.zeros(0, np.float32))
        self._log("val/loss", score_steps(batch.truth, 0 * chances, taken, kept)[0], batch.truth)

    def _changes(
        self, batch: Batch, rows: torch.Tensor, chances: np.ndarray, power: float
    ) -> torch.Tensor:
        """How many of these edges' cells a shake is expected to send another way."""
        inputs, loads = batch.inputs[rows].float(), batch.loads[rows]
        before = power * self._judge(inputs, loads)[0]
        after = power * self._judge(inputs + batch.shakes[rows], loads)[0]
        chance = (before.new_tensor(chances).logit() + before - before.detach()).sigmoid()
        return (chance * (1 - chance) * (after - before).abs()).sum()

    def _judge(self, inputs: torch.Tensor, loads: torch.Tensor) -> tuple[Any, Any]:
        """Each edge's log-affinity, and the share of its cell that it would keep."""
        closeness, doubts = self.model(inputs)
        return closeness, kept_share(loads[:, 0], loads[:, 1], doubts)

    @torch.no_grad()
    def _judged(self, batch: Batch) -> Iterator[np.ndarray]:
        chunks = zip(batch.inputs.split(CHUNK), batch.loads.split(CHUNK), strict=True)
        parts = [self._judge(inputs.float(), loads) for inputs, loads in chunks]
        return (_plain(torch.cat(values)) for values in zip(*parts, strict=True))

    def _log(self, name: str, rewards: np.ndarray, truth: Truth) -> None:
        self.log_epoch({name: 1 - rewards.sum() / len(truth.bosons)}, len(truth.bosons))


def test(model: Affinity, data: BosonData) -> Results | None:
    """The mass peaks of the usual processes, beside the shipped affinity and the rivals."""
    others: Any = {"shipped": SpectralDefinition(), "variable_r": VariableR()}
    rivals = Rivals(other_radii=(), definitions=others)
    return Peaks(rivals=rivals)(SpectralDefinition(weights=model), data.test)


def _plain(values: torch.Tensor) -> np.ndarray:
    return values.detach().cpu().double().numpy()


@numba.njit(cache=True)
def _draw(truth: Truth, logits: np.ndarray, dice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's chance, and whether its cell takes it. Without `dice` it takes the likeliest."""
    edges, first, likeliest = truth.edges, 0, len(dice) == 0
    chances, taken = np.empty(len(edges)), np.zeros(len(edges), np.bool_)
    while first < len(edges):
        cell, end, stays, best = edges[first, 0], first, 1.0, first
        total = 0.0
        while end < len(edges) and edges[end, 0] == cell:
            chances[end] = np.exp(min(max(logits[end], -300), 300))
            total += chances[end]
            stays *= edges[end, 1] != cell  # a seed stays by its edge to itself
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
