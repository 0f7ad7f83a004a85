"""Training a network to tell the labelled classes apart."""

from typing import Any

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
from recolab.runs.task import Task
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.module import Batch
from recolab.tpc.networks.base import EventNetwork


def classification_metrics(class_count: int, prefix: str) -> MetricCollection:
    """Precision, recall and F1 are macro averages."""
    return MetricCollection(
        {
            "accuracy": MulticlassAccuracy(class_count, average="micro"),
            "precision": MulticlassPrecision(class_count, average="macro"),
            "recall": MulticlassRecall(class_count, average="macro"),
            "f1": MulticlassF1Score(class_count, average="macro"),
        },
        prefix=prefix,
    )


class Classifier(Task):
    """Cross-entropy and, with a `plane_weight`, the error of a linear guess at range and energy.

    Two classes alone teach an embedding to forget all else. The second term keeps the plane in it.
    """

    def __init__(
        self,
        model: EventNetwork,
        augmentation: Augmentation | None = None,
        plane_weight: float = 1.0,
        **recipe: Any,
    ) -> None:
        if len(model.classes) < 2:
            raise InputError("The model needs classes: build it with **data.model_arguments().")
        super().__init__(model, **recipe)
        self.plane_weight = plane_weight
        self.plane = torch.nn.Linear(model.width, 2) if plane_weight else None
        self.augmentation = augmentation or Augmentation(mirror=True)
        self.train_metrics = classification_metrics(len(model.classes), "train/")
        self.val_metrics = classification_metrics(len(model.classes), "val/")

    def training_step(self, batch: Batch) -> torch.Tensor:
        points, lengths = self.augmentation(batch.points, batch.lengths)
        return self._step(
            batch._replace(points=points, lengths=lengths), "train/loss", self.train_metrics
        )

    def validation_step(self, batch: Batch) -> torch.Tensor:
        return self._step(batch, "val/loss", self.val_metrics)

    def _step(self, batch: Batch, loss_name: str, metrics: MetricCollection) -> torch.Tensor:
        embedding, logits = self.model(batch.points, batch.lengths, fitting=True)
        loss = functional.cross_entropy(logits, batch.targets)
        if self.plane is not None:
            error = functional.smooth_l1_loss(self.plane(embedding), batch.plane)
            loss = loss + self.plane_weight * error
        metrics.update(logits.argmax(dim=1), batch.targets)
        self.log_epoch({loss_name: loss, **dict(metrics.items())}, len(logits))
        return loss
