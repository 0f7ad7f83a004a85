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

from recolab.runs.task import Task
from recolab.tpc.augmentation import Augmentation
from recolab.tpc.data import Batch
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
    def __init__(self, model: EventNetwork, augmentation: Augmentation, **recipe: Any) -> None:
        super().__init__(model, **recipe)
        self.augmentation = augmentation
        self.train_metrics = classification_metrics(len(model.classes), "train/")
        self.val_metrics = classification_metrics(len(model.classes), "val/")

    def training_step(self, batch: Batch) -> torch.Tensor:
        batch = batch._replace(points=self.augmentation(batch.points, batch.lengths))
        return self._step(batch, "train/loss", self.train_metrics)

    def validation_step(self, batch: Batch) -> torch.Tensor:
        return self._step(batch, "val/loss", self.val_metrics)

    def _step(self, batch: Batch, loss_name: str, metrics: MetricCollection) -> torch.Tensor:
        logits = self.model(batch.points, batch.lengths).logits
        loss = functional.cross_entropy(logits, batch.targets)
        metrics.update(logits.argmax(dim=1), batch.targets)
        by_epoch: Any = {"on_step": False, "on_epoch": True, "batch_size": len(logits)}
        self.log(loss_name, loss, prog_bar=True, sync_dist=True, **by_epoch)
        self.log_dict(metrics, **by_epoch)
        return loss
