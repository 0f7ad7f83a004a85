"""The LightningModule that all four rankers extend."""

from typing import Any

from torch import Tensor

from recolab.runs.task import Task
from recolab.tracking.models.networks import RowNetwork
from recolab.tracking.models.selector import Selector
from recolab.tracking.source import EventData
from recolab.tracking.training.examples import Batch, Examples

SCALING_ROWS = 200_000


class RankingTask(Task):
    """Fits the input scaling before training, and lets a subclass set its cut after each epoch.

    Both live in the networks' buffers, so every checkpoint has the cut that suits its weights.
    """

    model: Selector

    def examples(self, event: Any) -> Examples:
        """The rows of a labelled event that the loss needs."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def calibrate(self, events: list[Any]) -> None:
        """Choose cuts on these labelled validation events."""

    @property
    def data(self) -> EventData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.model.remember(**self.data.model_arguments())
            self.prepare(self.data.training.sample(SCALING_ROWS))

    def prepare(self, sample: Batch) -> None:
        """Fit what needs no gradient."""
        for module in self.model.modules():
            if isinstance(module, RowNetwork):
                module.fit_scaling(sample.rows.numpy())

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.loss(batch)
        self.log_epoch({"train/loss": loss}, len(batch.sizes))
        return loss

    def validation_step(self, batch: Batch) -> None:
        self.log_epoch({"val/loss": self.loss(batch)}, len(batch.sizes))

    def on_validation_epoch_end(self) -> None:
        self.calibrate(self.data.calibration)
