"""Running a training, in one process or several: checkpoints, resuming and the learning curves."""

import logging
import math
import signal
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch.multiprocessing import ProcessRaisedException

from recolab.errors import InputError
from recolab.runs.card import ModelCard
from recolab.runs.checkpoints import load_plain, read_checkpoint, write_checkpoint
from recolab.runs.results import Plot, Results, Table
from recolab.runs.task import Task

log = logging.getLogger(__name__)


def fit(
    task: Task,
    data: LightningDataModule,
    make_trainer: "partial[Trainer]",
    card: ModelCard,
    folder: Path,
    logger: Logger,
) -> Results:
    """Train, or go on from `last.ckpt`; that and `best.ckpt` are in the folder's `checkpoints`."""
    last = folder / "checkpoints" / "last.ckpt"
    if last.exists():
        _check_same_model(last, card)
        log.info("Going on from %s", last)
    trainer = _trainer(make_trainer, card, folder, logger)
    try:
        trainer.fit(
            task, datamodule=data, ckpt_path=last if last.exists() else None, weights_only=True
        )
    except SIGTERMException:  # whose exit code is 0
        raise SystemExit(128 + signal.SIGTERM) from None
    except ProcessRaisedException as error:  # only its text comes back from another process
        _, is_ours, message = str(error).rpartition(f"{InputError.__name__}: ")
        if is_ours:
            raise InputError(message.strip()) from error
        raise
    if not last.exists():
        raise InputError("No epoch was finished. trainer.max_epochs must be at least 1.")
    history = load_plain(last)["callbacks"][EpochKeeper.__name__]["history"]
    return _learning_curves(pd.DataFrame(history))


def _trainer(make: "partial[Trainer]", card: ModelCard, folder: Path, logger: Logger) -> Trainer:
    _quiet_lightning()
    strategy = make.keywords.get("strategy", "auto")
    if make.keywords["devices"] != 1 and strategy in ("auto", "ddp"):
        strategy = "ddp_spawn"  # plain ddp runs the whole command, or sweep, again in each process
    return make(
        strategy=strategy,
        default_root_dir=folder,
        logger=logger,
        callbacks=[EpochKeeper(folder / "checkpoints")],
        # Lightning's Slurm environment would requeue, and resume, behind submitit's back.
        plugins=[CheckpointWriter(card), LightningEnvironment()],
        enable_checkpointing=False,
        # The sampler shares out training. Each process validates on all: padded shares would
        # count some examples twice.
        use_distributed_sampler=False,
    )


def _quiet_lightning() -> None:
    """Silence advice that does not apply: batches are cut from arrays in memory."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for text in ("many workers", "smaller than the logging interval", "LeafSpec", "in eval mode"):
        warnings.filterwarnings("ignore", f".*{text}.*")


def _check_same_model(last: Path, card: ModelCard) -> None:
    checkpoint = read_checkpoint(last)
    stored = checkpoint.card.arguments if checkpoint else {}
    for name in stored.keys() & card.arguments.keys() - {"engine"}:
        old, new = stored[name], card.arguments[name]
        if not (torch.equal(old, new) if isinstance(old, torch.Tensor) else old == new):
            raise InputError(
                f"The data or the model's settings have changed since {last} was written (its "
                f"`{name}` differs). Restore them, or start a new run."
            )


class CheckpointWriter(TorchCheckpointIO):
    """Adds the model's card, and saves atomically: a kill can cut Lightning's own saves short."""

    def __init__(self, card: ModelCard) -> None:
        super().__init__()
        self.card = card

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        write_checkpoint(checkpoint, self.card, Path(path))


class EpochKeeper(Callback):
    """Records each epoch's metrics, and saves it as the last and, by validation loss, the best."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.history: list[dict[str, float]] = []
        self.rate = math.nan

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        _quiet_lightning()  # a spawned process starts afresh

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.rate = trainer.optimizers[0].param_groups[0]["lr"]

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = {name: float(value) for name, value in trainer.callback_metrics.items()}
        epoch = trainer.current_epoch + 1
        if not math.isfinite(metrics["val/loss"]):
            raise InputError(
                f"The validation loss became {metrics['val/loss']} in epoch {epoch}. "
                "Lower optimizer.lr, or look for extreme values in the input."
            )
        improved = all(metrics["val/loss"] < earlier["val/loss"] for earlier in self.history)
        self.history.append({"epoch": epoch, "learning_rate": self.rate, **metrics})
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
