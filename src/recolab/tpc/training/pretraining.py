"""Training an encoder without labels."""

import copy
import math
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from recolab.runs.task import Task
from recolab.sparse import TorchTensor, stack
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.training.corpus import AMOUNTS, COUNTS, MOST_COUNTED, Part, Pool


class Pretraining(Task):
    """The loss has up to three terms.

    - Truth, in simulation: linear heads predict counts, energies and lengths from the embedding.
    - Contrast: two views of an event must find one another among the batch's other events.
    - Anchor, on real events: the embedding stays near the one that it started from.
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
        **recipe: Any,
    ) -> None:
        super().__init__(model, **recipe)
        self.contrast_weight = contrast_weight
        self.contrast_share = contrast_share
        self.temperature = temperature
        self.amount_weight = amount_weight
        self.anchor_weight = anchor_weight
        self.slow_if_pretrained(continuing_rate)
        self.counts = nn.Linear(model.width, len(COUNTS) * (MOST_COUNTED + 1))
        self.amounts = nn.Linear(model.width, len(AMOUNTS))
        self.projection = nn.Linear(model.width, model.width)
        self.start = copy.deepcopy(model).requires_grad_(False) if self.pretrained else None

    def setup(self, stage: str) -> None:
        # Real events have no truth, and DDP would wait for these heads' gradients.
        for head in (self.counts, self.amounts):
            head.requires_grad_(bool(self._sources()[0].counts.shape[1]))

    def _sources(self) -> list[Pool]:
        return self.trainer.datamodule.pools  # type: ignore[attr-defined]

    def training_step(self, parts: list[Part]) -> torch.Tensor:
        return self._step(parts, "train")

    def validation_step(self, parts: list[Part], batch_index: int) -> torch.Tensor:
        with torch.random.fork_rng():  # the same views in every epoch, so that losses compare
            torch.manual_seed(batch_index)
            return self._step(parts, "val")

    def _step(self, parts: list[Part], stage: str) -> torch.Tensor:
        sources = self._sources()
        # A second view doubles an event's cost, so in training only a few of each part get one.
        share = self.contrast_share if stage == "train" else 1
        firsts = [self._view(part, source) for part, source in zip(parts, sources, strict=True)]
        seconds, twinned, count = [], list[int](), 0
        for part, source in zip(parts, sources, strict=True):
            twins = math.ceil(share * len(part.lengths))
            lengths = part.lengths[:twins]
            seconds.append(
                self._view(
                    part._replace(points=part.points[: lengths.sum()], lengths=lengths), source
                )
            )
            twinned += range(count, count + twins)
            count += len(part.lengths)
        voxels = stack(firsts + seconds)
        embeddings = self.model.forward_voxels(voxels).embedding
        first, second = embeddings[:count], embeddings[count:]

        terms = {"contrast": self.contrast_weight * self._contrast(first, second, twinned)}
        counts, amounts = (
            torch.cat([p.counts for p in parts]),
            torch.cat([p.amounts for p in parts]),
        )
        if counts.shape[1]:
            logits = self.counts(first).unflatten(1, (-1, len(COUNTS)))
            terms["counts"] = functional.cross_entropy(logits, counts)
            terms["amounts"] = self.amount_weight * functional.smooth_l1_loss(
                self.amounts(first), amounts, beta=0.2
            )
        elif self.start is not None:
            before = self.start.eval().forward_voxels(voxels).embedding
            terms["anchor"] = self.anchor_weight * functional.mse_loss(embeddings, before)
        terms["loss"] = torch.stack(list(terms.values())).sum()
        self.log_epoch({f"{stage}/{name}": value for name, value in terms.items()}, count)
        return terms["loss"]

    def _view(self, part: Part, source: Pool) -> TorchTensor:
        view = source.views(part.points, part.lengths)
        return self.model.voxelize(*view, source.detector, fitting=True)

    def _contrast(
        self, first: torch.Tensor, second: torch.Tensor, twinned: list[int]
    ) -> torch.Tensor:
        """InfoNCE, on a projection: what views do not share may stay in the embedding."""
        first, second = (functional.normalize(self.projection(view)) for view in (first, second))
        targets = torch.tensor(twinned, dtype=torch.long, device=self.device)
        total = functional.cross_entropy(
            second @ first.T / self.temperature, targets, reduction="sum"
        )
        return total / max(len(twinned), 1)
