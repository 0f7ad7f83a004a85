"""Losses that compare each particle's candidates with one another."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import softplus

from recolab.tracking.data.tracks import Label
from recolab.tracking.training.examples import UNLABELLED, Batch

# Each has which seeds serve their particle, and what a particle costs that none of those serves.
# A wasted seed costs 1.
Demands = Sequence[tuple[Tensor, float]]


def margin_ranking_loss(
    scores: Tensor,
    batch: Batch,
    duplicate_margin: float,
    fake_margin: float,
    missing_good_score: float,
    extra_count: int,
) -> Tensor:
    """ACTS's loss: a rival costs the amount by which its score plus a margin exceeds the good's.

    Each particle's costs are divided by its number of rivals plus `extra_count`, and their sum by
    the number of rows.
    """
    good = batch.labels == Label.GOOD
    reference = _largest(scores[good], batch.particles[good], len(batch.sizes), missing_good_score)
    margins = torch.where(batch.labels == Label.FAKE, fake_margin, duplicate_margin)
    costs = (scores + margins - reference[batch.particles]).relu()[~good]
    particles = batch.particles[~good]
    rivals = torch.bincount(particles, minlength=len(batch.sizes))
    return (costs / (rivals + extra_count)[particles]).sum() / len(scores)


def choice_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Cross entropy of a softmax over each particle's candidates, averaged over particles."""
    surprise = _log_sum_exp(logits, batch.particles, len(batch.sizes))[batch.particles] - logits
    return surprise[batch.labels == Label.GOOD].sum() / len(batch.sizes)


def useful_loss(logits: Tensor, batch: Batch, demands: Demands) -> Tensor:
    """Cross entropy of whether a seed leads to a real track, a mean over seeds.

    A particle's good seeds share one weight, because a particle with few is the one at risk.
    """
    weights = torch.zeros_like(logits)
    for good, weight in demands:
        counts = torch.bincount(batch.particles[good], minlength=len(batch.sizes))
        weights += weight * good / counts.clamp(min=1)[batch.particles]
    wasted = (weights == 0) & (batch.labels != UNLABELLED)
    return (softplus(-logits) * weights + softplus(logits) * wasted).mean()


def cover_loss(logits: Tensor, batch: Batch, demands: Demands) -> Tensor:
    """As `useful_loss`, but a particle needs one seed: its best-scored. The others are waste."""
    missed, wasted = logits.new_zeros(()), batch.labels != UNLABELLED
    for good, weight in demands:
        (seeds,) = good.nonzero(as_tuple=True)
        found, particles = batch.particles[seeds].unique_consecutive(return_inverse=True)
        own = logits[seeds]
        missed = missed + weight * softplus(-_log_sum_exp(own, particles, len(found))).sum()
        wasted[seeds[own == _largest(own.detach(), particles, len(found), 0.0)[particles]]] = False
    return (missed + (softplus(logits) * wasted).sum()) / len(logits)


def _log_sum_exp(logits: Tensor, particles: Tensor, count: int) -> Tensor:
    peaks = _largest(logits.detach(), particles, count, 0.0)
    totals = logits.new_zeros(count).index_add(0, particles, (logits - peaks[particles]).exp())
    return totals.log() + peaks


def _largest(values: Tensor, particles: Tensor, count: int, otherwise: float) -> Tensor:
    start = values.new_full((count,), otherwise)
    return start.scatter_reduce(0, particles, values, "amax", include_self=False)
