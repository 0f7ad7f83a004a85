"""Losses that compare each particle's candidates with one another."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from recolab.tracking.data.examples import UNLABELLED, Batch
from recolab.tracking.tracks.candidates import Label

PARTICLE_WEIGHT = 16.0  # of a particle's good seeds together, where each other seed has 1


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


def useful_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Cross entropy of whether a seed leads to a real track, a mean over seeds.

    A particle's good seeds share one weight, because a particle with few is the one at risk.
    """
    missed = (softplus(-logits) / batch.sizes[batch.particles])[batch.labels == Label.GOOD]
    wasted = softplus(logits)[batch.labels == Label.FAKE]
    return (PARTICLE_WEIGHT * missed.sum() + wasted.sum()) / len(logits)


def cover_loss(logits: Tensor, batch: Batch) -> Tensor:
    """As `useful_loss`, but a particle needs one seed: its best-scored. The others are waste."""
    good = batch.labels == Label.GOOD
    found, particles = batch.particles[good].unique(return_inverse=True)
    missed = softplus(-_log_sum_exp(logits[good], particles, len(found)))
    needed = good.clone()
    needed[good] = logits[good] == _largest(logits[good], particles, len(found), 0.0)[particles]
    wasted = softplus(logits)[~needed & (batch.labels != UNLABELLED)]
    return (PARTICLE_WEIGHT * missed.sum() + wasted.sum()) / len(logits)


def _log_sum_exp(logits: Tensor, particles: Tensor, count: int) -> Tensor:
    peaks = _largest(logits.detach(), particles, count, 0.0)
    totals = logits.new_zeros(count).index_add(0, particles, (logits - peaks[particles]).exp())
    return totals.log() + peaks


def _largest(values: Tensor, particles: Tensor, count: int, otherwise: float) -> Tensor:
    start = values.new_full((count,), otherwise)
    return start.scatter_reduce(0, particles, values, "amax", include_self=False)
