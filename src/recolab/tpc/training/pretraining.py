"""The LightningModule that trains an encoder without labels."""

import copy
import math
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from typing_extensions import override

from recolab.runs.task import Task
from recolab.sparse import TorchTensor, stack
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.training.corpus import AMOUNTS, COUNTS, MOST_COUNTED, Part, Pool
from recolab.tpc.training.track_loss import TrackLoss, voxel_truth


class Pretraining(Task):
    """Trains an `EventNetwork` as an encoder, on the unlabelled events of a `CorpusData`.

    The loss has up to four parts.

    - Contrast: two randomly augmented copies ("views") of an event must have embeddings more alike
      than those of the batch's other events. This is the InfoNCE loss.
    - Truth, on simulated events: linear heads predict the true numbers of tracks and particles, and
      their energies and lengths, from the embedding.
    - Tracks, on simulations with `per_hit`: linear heads predict the tracks and their sizes from
      the embedding and, in an `Encoder`, which tracks each voxel holds. See `TrackLoss`.
    - Anchor, on real events with a `pretrained` network: the embedding stays near the one that the
      training started from.

    Args:
        model: The encoder.
        contrast_weight: The weight of the contrast term.
        contrast_share: The share of a training batch's events that get a second view.
        temperature: Divides the similarities in the contrast term.
        amount_weight: The weight of the regression of energies and lengths. The prediction of the
            numbers has the weight 1.
        anchor_weight: The weight of the anchor term.
        continuing_rate: The factor on the learning rate for a `pretrained` network.
        track_weight: The weight of the terms on tracks.
        **recipe: The arguments of `Task`: `optimizer`, `scheduler`, `seed` and `pretrained`.
    """

    model: EventNetwork

    def __init__(
        self,
        model: EventNetwork,
        contrast_weight: float = 0.1,
        contrast_share: float = 0.15,
        temperature: float = 0.2,
        amount_weight: float = 1.0,
        anchor_weight: float = 1.0,
        continuing_rate: float = 0.05,
        track_weight: float = 1.0,
        **recipe: Any,
    ) -> None:
        super().__init__(model, **recipe)
        self.contrast_weight = contrast_weight
        self.contrast_share = contrast_share
        self.temperature = temperature
        self.amount_weight = amount_weight
        self.anchor_weight = anchor_weight
        self.track_weight = track_weight
        self.slow_if_pretrained(continuing_rate)
        self.counts = nn.Linear(model.width, len(COUNTS) * (MOST_COUNTED + 1))
        self.amounts = nn.Linear(model.width, len(AMOUNTS))
        self.projection = nn.Linear(model.width, model.width)
        self.tracks: TrackLoss | None = None
        self.start = copy.deepcopy(model).requires_grad_(False) if self.pretrained else None

    @override
    def setup(self, stage: str) -> None:
        """Freeze the heads for the truth if the events are real, and add any `TrackLoss`."""
        # Real events have no truth, and DDP would wait for these heads' gradients.
        has_truth = self._pools()[0].counts.shape[1] > 0
        for head in (self.counts, self.amounts):
            head.requires_grad_(has_truth)
        knows_tracks = any(pool.tracks is not None for pool in self._pools())
        if knows_tracks and self.track_weight and self.tracks is None:
            self.tracks = TrackLoss(self.model)

    @override
    def training_step(self, parts: list[Part]) -> torch.Tensor:
        """Log the terms of the loss under `train/`, and return their sum."""
        # A second view doubles an event's cost, so in training only a few events get one.
        return self._step(parts, "train", self.contrast_share)

    @override
    def validation_step(self, parts: list[Part], batch_index: int) -> torch.Tensor:
        """Return the loss with two views of every event, which are the same in every epoch."""
        with torch.random.fork_rng():  # the same views in every epoch, so that losses compare
            torch.manual_seed(batch_index)
            return self._step(parts, "val", 1)

    def _pools(self) -> list[Pool]:
        return self.trainer.datamodule.pools  # type: ignore[attr-defined]

    def _step(self, parts: list[Part], stage: str, second_share: float) -> torch.Tensor:
        voxels, viewed_twice = self._views(parts, second_share)
        embeddings, terms = self._embed(voxels)
        counts = torch.cat([part.counts for part in parts])
        amounts = torch.cat([part.amounts for part in parts])
        event_count = len(counts)
        first, second = embeddings[:event_count], embeddings[event_count:]

        terms["contrast"] = self.contrast_weight * self._contrast(first, second, viewed_twice)
        if counts.shape[1]:
            logits = self.counts(first).unflatten(1, (-1, len(COUNTS)))
            terms["counts"] = functional.cross_entropy(logits, counts)
            error = functional.smooth_l1_loss(self.amounts(first), amounts, beta=0.2)
            terms["amounts"] = self.amount_weight * error
        elif self.start is not None:
            before = self.start.eval().forward_voxels(voxels).embedding
            terms["anchor"] = self.anchor_weight * functional.mse_loss(embeddings, before)
        terms["loss"] = torch.stack(list(terms.values())).sum()
        self.log_epoch({f"{stage}/{name}": value for name, value in terms.items()}, event_count)
        return terms["loss"]

    def _embed(self, voxels: TorchTensor) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        """Return the embeddings, and any terms of the `TrackLoss`."""
        if self.tracks is None:
            return self.model.forward_voxels(voxels).embedding, {}
        output, terms = self.tracks(self.model, voxels)
        return output.embedding, {name: self.track_weight * term for name, term in terms.items()}

    def _views(self, parts: list[Part], second_share: float) -> tuple[TorchTensor, list[int]]:
        """Return a view of every event followed by second views, and the events that have two."""
        pairs = list(zip(parts, self._pools(), strict=True))
        first_views = [self._view(part.points, part.lengths, pool) for part, pool in pairs]
        second_views, viewed_twice, first_event = [], list[int](), 0
        for part, pool in pairs:
            lengths = part.lengths[: math.ceil(second_share * len(part.lengths))]
            second_views.append(self._view(part.points[: lengths.sum()], lengths, pool))
            viewed_twice += range(first_event, first_event + len(lengths))
            first_event += len(part.lengths)
        return stack(first_views + second_views), viewed_twice

    def _view(self, points: torch.Tensor, lengths: torch.Tensor, pool: Pool) -> TorchTensor:
        """Augment and voxelise hits. For a `TrackLoss`, the `voxel_truth` follows the features."""
        points, lengths = pool.views(points, lengths)
        voxels = self.model.voxelize(points[:, :4], lengths, pool.detector, fitting=True)
        if self.tracks is None:
            return voxels
        return voxels.concatenate(voxel_truth(voxels, points[:, 4:].flatten()))

    def _contrast(
        self, first: torch.Tensor, second: torch.Tensor, viewed_twice: list[int]
    ) -> torch.Tensor:
        """Compute InfoNCE on a projection, so the embedding may keep what views do not share."""
        first, second = (functional.normalize(self.projection(view)) for view in (first, second))
        targets = torch.tensor(viewed_twice, dtype=torch.long, device=self.device)
        similarities = second @ first.T / self.temperature
        total = functional.cross_entropy(similarities, targets, reduction="sum")
        return total / max(len(viewed_twice), 1)
