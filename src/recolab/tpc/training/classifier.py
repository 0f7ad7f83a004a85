"""Training a network to tell the labelled classes apart, and to decline the rest."""

import copy
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torchmetrics import MetricCollection
from torchmetrics.classification import (
    MulticlassAccuracy,
    MulticlassF1Score,
    MulticlassPrecision,
    MulticlassRecall,
)

from recolab.errors import InputError
from recolab.runs.checkpoints import content_of
from recolab.runs.task import Task
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.events import Labelled
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.training.abstention import fit_abstention
from recolab.tpc.training.adapting import fit_head, log_losses, make_probe
from recolab.tpc.training.datamodule import TpcData
from recolab.tpc.training.examples import NO_CLASS, Batch

log = logging.getLogger(__name__)

PROBED_EVENTS = 5000
FEWEST_TO_JUDGE = 30  # validation events; a lead on fewer is chance
USUAL_AUGMENTATION = Augmentation(mirror=True, gain=1.15, hot_share=0.15, clipped_share=0.15)


def classification_metrics(class_count: int, prefix: str) -> MetricCollection:
    """Precision, recall and F1 are macro averages."""
    each = {"precision": MulticlassPrecision, "recall": MulticlassRecall, "f1": MulticlassF1Score}
    metrics: Any = {name: kind(class_count, average="macro") for name, kind in each.items()}
    accuracy = MulticlassAccuracy(class_count, average="micro")
    return MetricCollection({"accuracy": accuracy, **metrics}, prefix=prefix)


@dataclass
class _Rival:
    """The linear probe that a fine-tuning starts from, and has to beat."""

    network: EventNetwork  # fitted to the validation events too
    losses: np.ndarray  # on each validation event, before it was
    is_beaten: bool = False
    is_saved: bool = False


class Classifier(Task):
    """Cross-entropy and, with a `plane_weight`, the error of a linear guess at range and energy.

    Two classes alone teach an embedding to forget all else. The second term keeps the plane in it.
    An event of no class, such as a simulated spark, should make all classes equally likely.

    A `pretrained` network starts with a linear probe for its head. That probe is what the training
    leaves, unless the validation events show clearly that fine-tuning does better.
    """

    model: EventNetwork

    def __init__(
        self,
        model: EventNetwork,
        augmentation: Augmentation = USUAL_AUGMENTATION,
        plane_weight: float = 1.0,
        **recipe: Any,
    ) -> None:
        if len(model.classes) < 2:
            raise InputError("The model needs classes: build it with **data.model_arguments().")
        super().__init__(model, **recipe)
        self.plane_weight = plane_weight
        self.plane = torch.nn.Linear(model.width, 2) if plane_weight else None
        self.augmentation = augmentation
        self.train_metrics = classification_metrics(len(model.classes), "train/")
        self.val_metrics = classification_metrics(len(model.classes), "val/")
        self._rival: _Rival | None = None

    @property
    def data(self) -> TpcData:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, TpcData):
            raise InputError("Give the Trainer a TpcData, as in trainer.fit(task, data).")
        return data

    def setup(self, stage: str) -> None:
        if stage != "fit" or not self.pretrained:
            return
        train, validation = map(self._part, self.data.split[:2])
        probe = copy.deepcopy(self.model)
        make_probe(probe, Labelled.concatenate([train, validation]), self.seed)
        fit_head(self.model, train, self.seed)
        self._rival = _Rival(probe, self._losses(validation))

    def training_step(self, batch: Batch) -> torch.Tensor:
        points, lengths = self.augmentation(batch.points, batch.lengths)
        changed = batch._replace(points=points, lengths=lengths)
        return self._step(changed, "train/loss", self.train_metrics)

    def validation_step(self, batch: Batch) -> torch.Tensor:
        return self._step(batch, "val/loss", self.val_metrics)

    def on_validation_epoch_end(self) -> None:
        """Every checkpoint then has the abstention that suits its weights."""
        if self.trainer.sanity_checking or self.trainer.state.fn != "fit":
            return
        self.model.set_abstention(None)
        if rival := self._rival:
            gains = rival.losses - self._losses(self._part(self.data.split.validation))
            clear = 2 * gains.std() / np.sqrt(len(gains))
            rival.is_beaten = bool(len(gains) >= FEWEST_TO_JUDGE and gains.mean() > clear)
            self.log_dict(
                {"val/beats_probe": float(rival.is_beaten), "val/probe_loss": rival.losses.mean()}
            )
        parts = self.data.training_examples().labelled, self.data.held_out_examples().labelled
        learnt, held_out = (part[part.labels != ""] for part in parts)
        logits = self.model.infer(held_out.events).logits
        self.model.set_abstention(fit_abstention(self.model, learnt, held_out, logits, self.seed))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if (rival := self._rival) and "optimizer_states" not in checkpoint:
            rival.is_saved = not rival.is_beaten
            if rival.is_saved:
                probe = content_of(rival.network)
                checkpoint |= probe | {"state_dict": checkpoint["state_dict"] | probe["state_dict"]}

    def on_train_end(self) -> None:
        super().on_train_end()
        if (rival := self._rival) and not rival.is_beaten:
            self.model.load_state_dict(rival.network.state_dict())
            self.model.set_abstention(rival.network.abstention)
        if rival and rival.is_saved:
            log.warning(
                "The validation events did not show fine-tuning to beat a linear probe on the "
                "same labels, so the best checkpoint is that probe. Its loss is val/probe_loss; "
                "the other val/ scores are the fine-tuned network's."
            )

    def _part(self, rows: np.ndarray) -> Labelled:
        everything = Labelled(self.data.events, self.data.labels)
        order = np.random.default_rng(self.seed).permutation(rows)
        # The first of each class are always among them.
        firsts = order[np.unique(everything.labels[order], return_index=True)[1]]
        return everything[np.union1d(order[:PROBED_EVENTS], firsts)]

    def _losses(self, labelled: Labelled) -> np.ndarray:
        targets = np.searchsorted(self.model.classes, labelled.labels)
        return log_losses(self.model.infer(labelled.events).logits, targets)

    def _step(self, batch: Batch, loss_name: str, metrics: MetricCollection) -> torch.Tensor:
        embedding, logits = self.model(batch.points, batch.lengths, fitting=True)
        has_class = batch.targets != NO_CLASS
        wanted = functional.one_hot(batch.targets.clamp(min=0), logits.shape[1]).to(logits.dtype)
        loss = functional.cross_entropy(
            logits, wanted.where(has_class[:, None], 1 / logits.shape[1])
        )
        if self.plane is not None:
            error = functional.smooth_l1_loss(self.plane(embedding), batch.plane)
            loss = loss + self.plane_weight * error
        metrics.update(logits.argmax(dim=1)[has_class], batch.targets[has_class])
        self.log_epoch({loss_name: loss, **dict(metrics.items())}, len(logits))
        return loss
