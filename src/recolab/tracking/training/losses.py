"""Losses that compare each particle's candidates with one another."""

import torch
from torch import Tensor

from recolab.tracking.data.examples import Batch
from recolab.tracking.tracks.candidates import Label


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
    count = len(batch.sizes)
    peaks = _largest(logits.detach(), batch.particles, count, 0.0)
    shifted = logits - peaks[batch.particles]
    totals = shifted.new_zeros(count).index_add(0, batch.particles, shifted.exp())
    surprise = totals.log()[batch.particles] - shifted
    return surprise[batch.labels == Label.GOOD].sum() / count


def _largest(values: Tensor, particles: Tensor, count: int, otherwise: float) -> Tensor:
    start = values.new_full((count,), otherwise)
    return start.scatter_reduce(0, particles, values, "amax", include_self=False)
