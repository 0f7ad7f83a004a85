"""The callbacks of every training: its history, and its best and last checkpoints."""

import logging
import math
import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.plugins.io import CheckpointIO
from typing_extensions import override

from recolab.errors import InputError
from recolab.runs.checkpoints import load_plain, write_plain
from recolab.runs.training.plan import Monitor


class History(Callback):
    """Keeps the logged metrics of each epoch and validation, also across a resumed training.

    It raises an `InputError` if the validation loss is not finite or `monitor` is not logged. A
    training that was stopped early does not go on when it is resumed.

    Attributes:
        rows: A dict for each step at which an epoch or a validation ended, with `epoch` (from 1),
            `step`, `learning_rate` and the metrics.
    """

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        self.rows: list[dict[str, float]] = []
        self.rate = math.nan

    @override
    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Silence Lightning's advice in this process too."""
        quiet_lightning()  # a spawned process starts afresh

    @override
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Raise an `InputError` unless all processes start from the same step."""
        if trainer.strategy.reduce_boolean_decision(
            trainer.strategy.broadcast(trainer.global_step) != trainer.global_step, all=False
        ):
            raise InputError(
                "The processes did not all find the same last.ckpt. Give every one the same "
                "hydra.run.dir or resume=, on a disk that they share."
            )

    @override
    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        """Note the learning rate of the first parameter group, for the next row."""
        self.rate = trainer.optimizers[0].param_groups[0]["lr"]

    @override
    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        """At `max_steps`, ask the Trainer to stop, so that it validates once more."""
        trainer.should_stop |= trainer.global_step == trainer.max_steps  # which validates once more

    @override
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Record the validation's metrics, and check the loss and the monitored metric."""
        if trainer.sanity_checking:
            return
        metrics = self._record(trainer, validation=True)
        if self.monitor.name not in metrics:
            raise InputError(
                f"monitor={self.monitor.name} is not logged. Choose from {', '.join(metrics)}."
            )
        if not math.isfinite(loss := metrics.get("val/loss", 0)):
            raise InputError(
                f"The validation loss became {loss} in epoch {trainer.current_epoch + 1}. "
                "Lower optimizer.lr, or look for extreme values in the input."
            )

    @override
    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Record the epoch's training metrics."""
        self._record(trainer, validation=False)

    @override
    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """Store whether early stopping has ended the training."""
        checkpoint["stopped_early"] = bool(
            trainer.should_stop and getattr(trainer.early_stopping_callback, "stopped_epoch", 0)
        )

    @override
    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """Stop at once if early stopping had ended the training."""
        trainer.should_stop = checkpoint["stopped_early"]

    @override
    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    @override
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]

    def _record(self, trainer: Trainer, validation: bool) -> dict[str, float]:
        """Lightning keeps each metric's last value, so those of the other stage are stale."""
        logged = trainer.callback_metrics.items()
        metrics = {name: float(v) for name, v in logged if name.startswith("val") == validation}
        if not self.rows or self.rows[-1].get("step") != trainer.global_step:
            place = {"epoch": trainer.current_epoch + 1, "step": trainer.global_step}
            self.rows.append({**place, "learning_rate": self.rate})
        self.rows[-1] |= metrics
        return metrics


def checkpointing(folder: Path, monitor: Monitor, minutes: float) -> list[Callback]:
    """Make the callbacks that save a training's two checkpoints into `folder`.

    `best.ckpt` has the weights at the best validation by `monitor`, without the optimiser's state.
    `last.ckpt` has all that resuming needs. It is saved after each epoch, and at intervals of
    `minutes` within one.
    """
    best = {"monitor": monitor.name, "mode": monitor.mode, "save_weights_only": True}
    return [
        _Best(folder, "best", **best, save_on_train_epoch_end=False),
        _Last(folder, "last", save_on_train_epoch_end=True),
        _WithinEpochs(folder, "last", train_time_interval=timedelta(minutes=minutes)),
    ]


class _Last(ModelCheckpoint):
    """One file under a fixed name. Its state holds no path, so that a run folder can be moved."""

    def __init__(self, folder: Path, name: str, **when: Any) -> None:
        super().__init__(folder, name, enable_version_counter=False, **when)

    @property
    def state_key(self) -> str:
        return type(self).__name__.lstrip("_")

    def state_dict(self) -> dict[str, Any]:
        return {}


class _Best(_Last):
    def state_dict(self) -> dict[str, Any]:
        return {} if self.best_model_score is None else {"score": self.best_model_score}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_model_path = self.kth_best_model_path = self.format_checkpoint_name({})
        self.best_model_score = self.kth_value = state_dict["score"]
        self.best_k_models = {self.best_model_path: self.kth_value}


class _WithinEpochs(_Last):
    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        # From these two states Lightning would go on without a validation, or without gradients.
        validates = (
            trainer.is_last_batch or (index + 1) % (trainer.val_check_batch or math.inf) == 0
        )
        if not validates and (index + 1) % trainer.accumulate_grad_batches == 0:
            super().on_train_batch_end(trainer, module, outputs, batch, index)


class CheckpointFiles(CheckpointIO):
    """Lightning's plugin for checkpoint files, which writes each whole or not at all.

    A kill can cut Lightning's own saves short. This plugin also opens recolab's older formats.
    """

    @override
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        write_plain(checkpoint, Path(path), replace=True)

    @override
    def load_checkpoint(self, path: str | Path, *_: Any, **__: Any) -> dict[str, Any]:
        content = dict(load_plain(Path(path), mapped=False))
        return _from_format_1(content) if "EpochKeeper" in content.get("callbacks", ()) else content

    @override
    def remove_checkpoint(self, path: str | Path) -> None:
        Path(path).unlink(missing_ok=True)


def _from_format_1(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """One callback kept the history, and took the lowest validation loss for the best."""
    rows = checkpoint["callbacks"]["EpochKeeper"]["history"]
    best = torch.tensor(min(row["val/loss"] for row in rows))
    states = {"History": {"rows": rows}, "Best": {"score": best}}
    return checkpoint | {"callbacks": states, "stopped_early": False}


def quiet_lightning() -> None:
    """Silence Lightning's info messages, and the warnings that do not apply to recolab.

    This holds for the rest of the process.
    """
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for text in (
        "many workers",
        "smaller than the logging interval",
        "LeafSpec",
        "in eval mode",
        "exists and is not empty",
        "The `srun` command is available",
    ):
        warnings.filterwarnings("ignore", f".*{text}.*")
