"""The terms of a loss that use each hit's true track, in a simulation or an overlay.

An event's number of tracks is one label for hundreds of voxels. Asking each voxel which tracks pass
through it gives a label to every one, so the network learns to tell close tracks apart far sooner.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from recolab.sparse import TorchTensor
from recolab.tpc.models.voxel_network import Output, VoxelNetwork
from recolab.tpc.simulation.simulator import VISIBLE_PADS
from recolab.tpc.training.corpus import MOST_COUNTED

TRUTH_WIDTHS = [1, MOST_COUNTED, MOST_COUNTED]  # of the three parts of `voxel_truth`
NOISE_WEIGHT = 0.13  # of a voxel with noise alone, which is easy, against one on a track
NUMBER_WEIGHT = 2.0  # of the term `tracks`, against each of the other two
TYPICAL_SIZE = 33.0  # hits of a track


def voxel_truth(voxels: TorchTensor, tracks: torch.Tensor) -> TorchTensor:
    """Sum up the true tracks of each voxel's hits, in a form that adds up to coarser voxels.

    Args:
        voxels: What `voxelize` made of the hits.
        tracks: The true track, or -1 for noise, of each of the last `len(tracks)` hits. Those of
            any earlier events are not known.

    Returns:
        A tensor on the sites of `voxels`, with 11 features: the number of noise hits; the number of
        hits of each of five tracks; and those five as shares of their tracks' hits. Any further
        track is counted with the fifth. Where the tracks are not known, all are zero.
    """
    sites = voxels.sites
    hits = torch.zeros(len(sites), 1 + MOST_COUNTED, device=voxels.features.device)
    assert sites.of_points is not None
    rows = sites.of_points[len(sites.of_points) - len(tracks) :]
    columns = (tracks.long() + 1).clamp(max=MOST_COUNTED)
    hits.index_put_((rows, columns), hits.new_ones(()), accumulate=True)
    sizes = replace(voxels, features=hits[:, 1:]).pool_events("sum").features
    shares = hits[:, 1:] / sizes[sites.events].clamp(min=1)
    return replace(voxels, features=torch.cat([hits, shares], dim=1))


class TrackLoss(nn.Module):
    """Linear heads that read the true tracks from a network's features, and their errors.

    Args:
        model: The network, for the sizes of its features.
    """

    def __init__(self, model: VoxelNetwork) -> None:
        super().__init__()
        self.number = nn.Linear(model.width, MOST_COUNTED + 1)
        self.sizes = nn.Linear(model.width, MOST_COUNTED)
        # The logits of none to five tracks, the size of the smallest, and the share of them all.
        self.voxels = nn.ModuleList(
            nn.Linear(width, MOST_COUNTED + 3) for width in model.scale_widths.values()
        )

    def forward(
        self, model: VoxelNetwork, voxels: TorchTensor
    ) -> tuple[Output, dict[str, torch.Tensor]]:
        """Run the network, and return its output with the terms `tracks`, `sizes` and `voxels`.

        For `tracks`, the embedding predicts how many tracks have 8 hits or more after augmentation.
        For `sizes`, it predicts the number of hits of each track, the largest first. For `voxels`,
        each voxel at each scale predicts how many tracks it holds, how many hits the smallest of
        those has in all, and what share of its tracks' hits it holds. Those shares add up over an
        event to its number of tracks. Events whose tracks are unknown are left out, and a
        network with no `scale_widths` has no term `voxels`.

        Args:
            model: The network that this loss was made for.
            voxels: What its `voxelize` made, with the `voxel_truth` after the features.
        """
        # The truth goes to the engine with the inputs, since an engine may reorder the voxels.
        both: Any = model.on_engine(voxels)
        parts = both.features.split([model.inputs.channels, sum(TRUTH_WIDTHS)], dim=1)
        x, truth = (replace(both, features=part.contiguous()) for part in parts)
        pooled, scales = model.encode_with_scales(x)
        embeddings = pooled.features

        noise, sizes, _ = truth.pool_events("sum").features.split(TRUTH_WIDTHS, dim=1)
        is_known = noise[:, 0] + sizes.sum(dim=1) > 0
        falling = torch.asinh(sizes.sort(descending=True).values / (VISIBLE_PADS / 2)) - 2
        visible = (sizes >= VISIBLE_PADS).sum(dim=1)
        miscounts = functional.cross_entropy(self.number(embeddings), visible, reduction="none")
        terms = {
            "tracks": NUMBER_WEIGHT * _mean(miscounts, is_known),
            "sizes": _mean(_error(self.sizes(embeddings), falling).mean(dim=1), is_known),
        }
        truths = [truth]
        for _ in range(max(model.scale_widths, default=0)):
            truths.append(truths[-1].pool("sum", 2, 2))
        errors = [
            _voxel_error(head(scale.features), truths[halvings].features)
            for head, scale, halvings in zip(self.voxels, scales, model.scale_widths, strict=True)
        ]
        if errors:
            terms["voxels"] = torch.stack(errors).mean()
        return model.output(pooled), terms


def _voxel_error(answers: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    # With the voxels along the last axis, each step below works on whole vectors.
    answers, truth = answers.t().contiguous(), truth.t().contiguous()
    noise, hits, shares = truth.split(TRUTH_WIDTHS)
    is_inside = hits.sign()
    count = is_inside.sum(dim=0)
    on_track = count.sign()
    inverse_sizes = shares / hits.clamp(min=1)  # of the tracks inside, and 0 for the others
    smallest = 1 / (inverse_sizes.amax(dim=0) + (1 - on_track))
    share = (hits * inverse_sizes.clamp(max=1 / VISIBLE_PADS)).sum(dim=0)  # a stub counts in part
    errors = (
        -answers[:-2].log_softmax(dim=0).gather(0, count.long()[None])[0]
        + _error(answers[-2], (smallest / TYPICAL_SIZE).log()) * on_track
        + _error(answers[-1], 3 * share.sqrt())
    )
    return _mean(errors, on_track.maximum(NOISE_WEIGHT * noise[0].sign()))


def _error(answers: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    return functional.smooth_l1_loss(answers, truth, beta=0.2, reduction="none")


def _mean(values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
