"""Sums of the values that steps log, which reach Lightning a few times an epoch.

Each call of `LightningModule.log` takes over half a millisecond. A small network that logged five
values in every step would spend a fifth of its time on that.
"""

from collections.abc import Mapping
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torchmetrics import Metric, MetricCollection
from typing_extensions import override

BATCHES_AT_ONCE = 50


def log_by_epoch(module: LightningModule, values: Mapping[str, Any], batch_size: int) -> None:
    """Log `values` at once. They and `batch_size` are as for `Task.log_epoch`."""
    by_epoch: Any = {"on_step": False, "on_epoch": True, "sync_dist": True}
    for name, value in values.items():
        each = value.items() if isinstance(value, MetricCollection) else [(name, value)]
        for key, one in each:
            module.log(key, one, prog_bar=key.endswith("/loss"), batch_size=batch_size, **by_epoch)


class EpochMeans(Callback):
    """Gathers what training and validation steps log, and passes on the means of 50 batches.

    The means are weighted by the batches' sizes, so each epoch's mean is the same as if every step
    had logged by itself.

    Attributes:
        is_gathering: Whether a training or validation batch is under way, as `add` needs.
    """

    def __init__(self) -> None:
        self.is_gathering = False
        self._sums: dict[bool, dict[str, tuple[Any, int]]] = {True: {}, False: {}}

    def add(self, values: Mapping[str, Any], batch_size: int, training: bool) -> None:
        """Add the values of one batch of the training or, if not `training`, of a validation."""
        sums = self._sums[training]
        for name, value in values.items():
            total, count = sums.get(name, (0.0, 0))
            if isinstance(value, Metric | MetricCollection):  # which keeps its own sums
                total = value
            else:
                number = value.detach().float() if isinstance(value, torch.Tensor) else value
                total = total + number * batch_size
            sums[name] = total, count + batch_size

    @override
    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        self.is_gathering = True

    @override
    def on_validation_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.is_gathering = len(_validation_batches(trainer)) == 1  # else names get a suffix

    @override
    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        stops = trainer.should_stop or trainer.global_step == trainer.max_steps
        validates = (index + 1) % (trainer.val_check_batch or trainer.num_training_batches) == 0
        self._end_batch(module, index, trainer.is_last_batch or stops or validates, training=True)

    @override
    def on_validation_batch_end(
        self,
        trainer: Trainer,
        module: LightningModule,
        outputs: Any,
        batch: Any,
        index: int,
        dataloader_idx: int = 0,
    ) -> None:
        count = _validation_batches(trainer)[dataloader_idx]
        self._end_batch(module, index, count in (index + 1, float("inf")), training=False)

    def _end_batch(self, module: LightningModule, index: int, is_due: bool, training: bool) -> None:
        self.is_gathering = False
        if is_due or index % BATCHES_AT_ONCE == 0:
            sums, self._sums[training] = self._sums[training], {}
            for name, (total, count) in sums.items():
                is_metric = isinstance(total, Metric | MetricCollection)
                log_by_epoch(module, {name: total if is_metric else total / max(count, 1)}, count)


def _validation_batches(trainer: Trainer) -> list[int | float]:
    """The number of batches that the running validation takes from each of its loaders."""
    return trainer.num_sanity_val_batches if trainer.sanity_checking else trainer.num_val_batches
