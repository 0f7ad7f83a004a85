"""The terms of an encoder's loss that use each simulated hit's true track.

An event's number of tracks is one label for hundreds of voxels. Asking each voxel which tracks pass
through it gives a label to every one, so the encoder learns to tell close tracks apart far sooner.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn
from torch.nn import functional

from recolab.sparse import SparseTensor, TorchTensor
from recolab.tpc.simulation.simulator import VISIBLE_PADS
from recolab.tpc.training.corpus import MOST_COUNTED

TRUTH_WIDTHS = [1, MOST_COUNTED, MOST_COUNTED]  # of the three parts of `voxel_truth`
NOISE_WEIGHT = 0.13  # of a voxel with noise alone, which is easy, against one on a track
NUMBER_WEIGHT = 2.0  # of the term `tracks`, against each of the other two
TYPICAL_SIZE = 33.0  # hits of a track


def voxel_truth(voxels: TorchTensor, tracks: torch.Tensor | None) -> TorchTensor:
    """Sum up the true tracks of each voxel's hits, in a form that adds up to coarser voxels.

    Args:
        voxels: What `voxelize` made of the hits.
        tracks: (hits,) each hit's true track, or -1 for noise. None if that is not known.

    Returns:
        A tensor on the sites of `voxels`, with 11 features: the number of noise hits; the number of
        hits of each of five tracks; and those five as shares of their tracks' hits. Any further
        track is counted with the fifth. Without `tracks`, all are zero.
    """
    sites = voxels.sites
    hits = torch.zeros(len(sites), 1 + MOST_COUNTED, device=voxels.features.device)
    if tracks is not None and sites.of_points is not None:
        columns = (tracks.long() + 1).clamp(max=MOST_COUNTED)
        hits.index_put_((sites.of_points, columns), hits.new_ones(()), accumulate=True)
    sizes = replace(voxels, features=hits[:, 1:]).pool_events("sum").features
    shares = hits[:, 1:] / sizes[sites.events].clamp(min=1)
    return replace(voxels, features=torch.cat([hits, shares], dim=1))


class TrackLoss(nn.Module):
    """Linear heads that read the true tracks from an encoder's features, and their errors.

    Args:
        width: The length of an embedding.
        scale_widths: The number of features of a voxel at each scale. Each scale is half as fine as
            the one before. It is empty for a network that does not show its voxels.
    """

    def __init__(self, width: int, scale_widths: Sequence[int]) -> None:
        super().__init__()
        self.number = nn.Linear(width, MOST_COUNTED + 1)
        self.sizes = nn.Linear(width, MOST_COUNTED)
        # The logits of none to five tracks, the size of the smallest, and the share of them all.
        self.voxels = nn.ModuleList(nn.Linear(each, MOST_COUNTED + 3) for each in scale_widths)

    def forward(
        self, embeddings: torch.Tensor, scales: Sequence[SparseTensor], truth: SparseTensor
    ) -> dict[str, torch.Tensor]:
        """Compute the terms `tracks`, `sizes` and, if there are `scales`, `voxels`.

        For `tracks`, the embedding predicts how many tracks have 8 hits or more after augmentation.
        For `sizes`, it predicts the number of hits of each track, the largest first. For `voxels`,
        each voxel at each scale predicts how many tracks it holds, how many hits the smallest of
        those has in all, and what share of its tracks' hits it holds. Those shares add up over an
        event to its number of tracks. Events whose tracks are unknown are left out.

        Args:
            embeddings: (events, width).
            scales: The encoder's voxels at each scale, from the finest.
            truth: The `voxel_truth`, on the sites of the finest scale.
        """
        noise, sizes, _ = truth.pool_events("sum").features.split(TRUTH_WIDTHS, dim=1)
        is_known = noise[:, 0] + sizes.sum(dim=1) > 0
        falling = torch.asinh(sizes.sort(descending=True).values / (VISIBLE_PADS / 2)) - 2
        visible = (sizes >= VISIBLE_PADS).sum(dim=1)
        miscounts = functional.cross_entropy(self.number(embeddings), visible, reduction="none")
        terms = {
            "tracks": NUMBER_WEIGHT * _mean(miscounts, is_known),
            "sizes": _mean(_error(self.sizes(embeddings), falling).mean(dim=1), is_known),
        }
        errors: list[torch.Tensor] = []
        for head, voxels in zip(self.voxels, scales, strict=True):
            truth = truth.pool("sum", 2, 2) if errors else truth
            errors.append(_voxel_error(head(voxels.features), truth.features))
        return terms | ({"voxels": torch.stack(errors).mean()} if errors else {})


def _voxel_error(answers: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    noise, hits, shares = truth.split(TRUTH_WIDTHS, dim=1)
    is_inside = hits > 0
    on_track = is_inside.any(dim=1)
    sizes = (hits / shares).where(is_inside, torch.inf)
    smallest = sizes.amin(dim=1).where(on_track, TYPICAL_SIZE)
    share = (hits / sizes.clamp(min=VISIBLE_PADS)).sum(dim=1)  # a stub counts as part of a track
    errors = (
        functional.cross_entropy(answers[:, :-2], is_inside.sum(dim=1), reduction="none")
        + _error(answers[:, -2], (smallest / TYPICAL_SIZE).log()) * on_track
        + _error(answers[:, -1], 3 * share.sqrt())
    )
    return _mean(errors, torch.where(on_track, 1, NOISE_WEIGHT * (noise[:, 0] > 0)))


def _error(answers: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    return functional.smooth_l1_loss(answers, truth, beta=0.2, reduction="none")


def _mean(values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
