"""Losses that compare each particle's candidates with one another."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import softplus

from recolab.tracking.data.tracks import Label
from recolab.tracking.training.examples import UNLABELLED, Batch

# A demand is a mask of the seeds that lead to their particle, and the cost of a particle that
# has such seeds and loses them all. A wasted seed costs 1.
Demands = Sequence[tuple[Tensor, float]]


def margin_ranking_loss(
    scores: Tensor,
    batch: Batch,
    duplicate_margin: float,
    fake_margin: float,
    missing_good_score: float,
    extra_count: int,
) -> Tensor:
    """Compute ACTS's loss, which asks each particle's good candidate to outscore the others.

    Each other candidate costs the amount by which its score plus a margin exceeds the good one's.
    A particle's costs are averaged, and their sum is divided by the batch's number of rows.

    Args:
        scores: (rows,), from 0 to 1.
        batch: The rows' labels and particles.
        duplicate_margin: The margin of a duplicate.
        fake_margin: The margin of a fake.
        missing_good_score: Stands in for the good score of a particle that has no good candidate.
        extra_count: Is added to the number of candidates that a particle's costs are averaged over.
    """
    good = batch.labels == Label.GOOD
    reference = _largest(scores[good], batch.particles[good], len(batch.sizes), missing_good_score)
    margins = torch.where(batch.labels == Label.FAKE, fake_margin, duplicate_margin)
    costs = (scores + margins - reference[batch.particles]).relu()[~good]
    particles = batch.particles[~good]
    competitors = torch.bincount(particles, minlength=len(batch.sizes))
    return (costs / (competitors + extra_count)[particles]).sum() / len(scores)


def choice_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Compute the cross entropy of picking the good one among each particle's candidates.

    Args:
        logits: (rows,), of which a softmax is taken within each particle.
        batch: The rows' labels and particles.

    Returns:
        The sum over the particles, divided by their number. A particle without a good candidate
        adds nothing to the sum, but is counted.
    """
    surprise = _log_sum_exp(logits, batch.particles, len(batch.sizes))[batch.particles] - logits
    return surprise[batch.labels == Label.GOOD].sum() / len(batch.sizes)


def useful_loss(logits: Tensor, batch: Batch, demands: Demands) -> Tensor:
    """Compute a weighted binary cross entropy of whether each seed is useful.

    A seed is useful if a mask in `demands` holds it. A particle's useful seeds share that demand's
    weight, because a particle with few is the one at risk. Any other seed should score low and has
    the weight 1, unless it is `UNLABELLED`. The result is the mean over all the seeds.

    Args:
        logits: (seeds,).
        batch: The seeds' labels and particles.
        demands: Pairs of a boolean mask, (seeds,), and the weight of each particle that has seeds
            in that mask. Where masks overlap the weights add up, so that a second demand can give
            more weight to the particles of high pT, for example.
    """
    weights = torch.zeros_like(logits)
    for good, weight in demands:
        counts = torch.bincount(batch.particles[good], minlength=len(batch.sizes))
        weights += weight * good / counts.clamp(min=1)[batch.particles]
    wasted = (weights == 0) & (batch.labels != UNLABELLED)
    return (softplus(-logits) * weights + softplus(logits) * wasted).mean()


def cover_loss(logits: Tensor, batch: Batch, demands: Demands) -> Tensor:
    """Compute a loss that asks for one seed of each particle, as a mean over the seeds.

    For each demand, a particle with seeds in the mask costs the weight times log(1 + 1/S), where S
    is the sum of exp(logit) over those seeds. Every labelled seed also costs log(1 + exp(logit)),
    unless it has its particle's highest logit within one of the masks. The arguments are those of
    `useful_loss`.
    """
    missed, wasted = logits.new_zeros(()), batch.labels != UNLABELLED
    for good, weight in demands:
        (seeds,) = good.nonzero(as_tuple=True)
        found, particles = batch.particles[seeds].unique_consecutive(return_inverse=True)
        own = logits[seeds]
        missed = missed + weight * softplus(-_log_sum_exp(own, particles, len(found))).sum()
        is_best = own == _largest(own.detach(), particles, len(found), 0.0)[particles]
        wasted[seeds[is_best]] = False
    return (missed + (softplus(logits) * wasted).sum()) / len(logits)


def _log_sum_exp(logits: Tensor, particles: Tensor, count: int) -> Tensor:
    """Compute log(sum(exp(logits))) within each of `count` particles."""
    peaks = _largest(logits.detach(), particles, count, 0.0)
    totals = logits.new_zeros(count).index_add(0, particles, (logits - peaks[particles]).exp())
    return totals.log() + peaks


def _largest(values: Tensor, particles: Tensor, count: int, otherwise: float) -> Tensor:
    """Find the largest value of each of `count` particles, or `otherwise` where one has none."""
    start = values.new_full((count,), otherwise)
    return start.scatter_reduce(0, particles, values, "amax", include_self=False)
