"""The LightningModule that all four rankers extend."""

from typing import Any

import torch
from torch import Tensor

from recolab.runs.task import Task
from recolab.tracking.data import EventData
from recolab.tracking.examples import Batch
from recolab.tracking.networks import RowNetwork

SCALING_ROWS = 200_000


class RankingTask(Task):
    """Fits the input scaling before training, and lets a subclass set its cut after each epoch.

    Both live in the networks' buffers, so every checkpoint has the cut that suits its weights.
    """

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def calibrate(self, events: list[Any]) -> None:
        """Choose cuts on these labelled validation events."""

    @property
    def data(self) -> EventData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        rows = self.data.training.rows
        sample = torch.from_numpy(rows[:: 1 + len(rows) // SCALING_ROWS])
        for module in self.model.modules():
            if isinstance(module, RowNetwork):
                module.fit_scaling(sample)

    def training_step(self, batch: Batch) -> Tensor:
        return self._logged("train/loss", batch)

    def validation_step(self, batch: Batch) -> None:
        self._logged("val/loss", batch)

    def on_validation_epoch_end(self) -> None:
        self.calibrate(self.data.calibration)

    def _logged(self, name: str, batch: Batch) -> Tensor:
        loss = self.loss(batch)
        particles = len(batch.sizes)
        self.log(name, loss, on_step=False, on_epoch=True, batch_size=particles, sync_dist=True)
        return loss
