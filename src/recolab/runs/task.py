"""The LightningModule that every trainable experiment extends."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler

from recolab.errors import InputError


class Task(LightningModule):
    """Holds a network, its optimiser and its schedule.

    A subclass adds the steps, and logs `train/loss` and `val/loss` for each epoch.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        optimizer: Callable[..., torch.optim.Optimizer],
        scheduler: Callable[..., torch.optim.lr_scheduler.LRScheduler],
        seed: int,
        pretrained: bool = False,
    ) -> None:
        """A `pretrained` model keeps its batch norms' statistics, which few events would spoil."""
        super().__init__()
        self.model = model
        self.make_optimizer = optimizer
        self.make_scheduler = scheduler
        self.seed = seed
        self.pretrained = pretrained

    def log_epoch(self, values: Mapping[str, Any], batch_size: int) -> None:
        """Log each value's mean over the epoch and over all processes."""
        by_epoch: Any = {"on_step": False, "on_epoch": True, "sync_dist": True}
        for name, value in values.items():
            self.log(
                name, value, prog_bar=name.endswith("/loss"), batch_size=batch_size, **by_epoch
            )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self.make_optimizer(self.parameters())
        return [optimizer], [self.make_scheduler(optimizer)]

    def on_train_epoch_start(self) -> None:
        # Dropout and augmentation then depend on seed and epoch alone, like the sampler.
        entropy = np.random.SeedSequence([self.seed, self.current_epoch, self.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        for module in self.model.modules():
            if self.pretrained and isinstance(module, torch.nn.BatchNorm1d):
                module.eval()

    def on_before_backward(self, loss: Any) -> None:
        if not torch.isfinite(loss):
            raise InputError(
                f"The loss became {loss.item()} at step {self.global_step}. "
                "Lower optimizer.lr, or look for extreme values in the input."
            )
