"""Running a training: checkpoints at each epoch's end, and the learning curves."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.io import TorchCheckpointIO

from recolab.atomic import atomic_path
from recolab.errors import InputError
from recolab.runs.checkpoints import ModelCard
from recolab.runs.results import Plot, Results, Table
from recolab.runs.task import Task


def fit(
    task: Task,
    data: LightningDataModule,
    make_trainer: Callable[..., Trainer],
    card: ModelCard,
    folder: Path,
    logger: Logger,
) -> Results:
    """Train, leaving `best.ckpt` and `last.ckpt` in the run folder's `checkpoints`."""
    keeper = EpochKeeper(folder / "checkpoints")
    trainer = make_trainer(
        default_root_dir=folder,
        logger=logger,
        callbacks=[keeper],
        plugins=[CheckpointWriter(card)],
        enable_checkpointing=False,
    )
    trainer.fit(task, datamodule=data)
    if not keeper.history:
        raise InputError("No epoch was finished. trainer.max_epochs must be at least 1.")
    return _learning_curves(pd.DataFrame(keeper.history))


class CheckpointWriter(TorchCheckpointIO):
    """Adds the model's card, and saves atomically: a kill can cut Lightning's own saves short."""

    def __init__(self, card: ModelCard) -> None:
        super().__init__()
        self.card = card

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        with atomic_path(Path(path)) as draft, draft.open("wb") as file:
            torch.save({**checkpoint, "recolab": self.card.to_plain()}, file)


class EpochKeeper(Callback):
    """Records each epoch's metrics, and saves it as the last and, by validation loss, the best."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.history: list[dict[str, float]] = []

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = {name: float(value) for name, value in trainer.callback_metrics.items()}
        if not math.isfinite(metrics["val/loss"]):
            raise InputError(
                f"The validation loss became {metrics['val/loss']} in epoch "
                f"{trainer.current_epoch + 1}. Look for extreme values in the input."
            )
        improved = all(metrics["val/loss"] < earlier["val/loss"] for earlier in self.history)
        rate = trainer.optimizers[0].param_groups[0]["lr"]
        self.history.append({"epoch": trainer.current_epoch + 1, "learning_rate": rate, **metrics})
        if improved:
            trainer.save_checkpoint(self.folder / "best.ckpt", weights_only=True)
        trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]


def _learning_curves(history: pd.DataFrame) -> Results:
    best = history.loc[history["val/loss"].idxmin()]
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(history["epoch"], history["train/loss"], "o-", label="training")
    axes.plot(history["epoch"], history["val/loss"], "o-", label="validation")
    axes.axvline(best["epoch"], color="grey", linestyle=":", label="best checkpoint")
    axes.set(xlabel="epoch", ylabel="loss", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return Results(
        "Training",
        f"Epoch {best['epoch']:.0f} of {len(history)} had the lowest validation loss. "
        "All that follows uses its weights.",
        {"best_epoch": best["epoch"], **best.filter(like="val/").to_dict()},
        [Plot("loss", "Loss by epoch.", figure), Table("history", "Metrics by epoch.", history)],
    )
