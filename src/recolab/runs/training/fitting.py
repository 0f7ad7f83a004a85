"""A command's training, in one process or several: its Trainer, resuming and learning curves."""

import logging
import signal
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pytorch_lightning import Callback, LightningDataModule, Trainer
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.loggers.logger import DummyLogger
from pytorch_lightning.plugins import environments
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from torch.multiprocessing import ProcessRaisedException

from recolab.errors import InputError
from recolab.runs.checkpoints import description, read_checkpoint
from recolab.runs.devices import choose_device
from recolab.runs.results import Plot, Results, Table
from recolab.runs.task import Task
from recolab.runs.training.callbacks import (
    CheckpointFiles,
    History,
    checkpointing,
    quiet_lightning,
)
from recolab.runs.training.plan import Launch, Monitor

log = logging.getLogger(__name__)

# The Trainer's arguments that a run folder needs as they are, and the setting to use instead.
RESERVED = {
    "logger": "logger=",
    "default_root_dir": "hydra.run.dir=",
    "enable_checkpointing": "monitor= and checkpoint_minutes=",
    "use_distributed_sampler": "sampler=",
}


def build_trainer(
    make: "partial[Trainer]",
    launch: Launch,
    folder: Path,
    monitor: Monitor,
    checkpoint_minutes: float,
    callbacks: list[Callback],
    logger: Logger | None,
) -> Trainer:
    """Build the Lightning `Trainer` of a command, with the callbacks and plugins of a run folder.

    Args:
        make: The `Trainer` class with the settings under `trainer`.
        launch: This process's rank, and the numbers of nodes and devices.
        folder: The run folder.
        monitor: The metric that chooses the best epoch.
        checkpoint_minutes: The minutes between saves of `last.ckpt` within an epoch.
        callbacks: The user's further callbacks.
        logger: Gets the learning curves. None logs nothing.

    Raises:
        InputError: A setting does not fit, is one that recolab sets, or leaves no validation.
    """
    quiet_lightning()
    given = dict(make.keywords)
    for name in RESERVED.keys() & given.keys():
        raise InputError(f"trainer.{name} is set by recolab. Use {RESERVED[name]} instead.")
    if steps := int(given.pop("fast_dev_run", 0)):  # Lightning's own would save no checkpoint
        given |= {"max_epochs": 1, "limit_train_batches": steps, "limit_val_batches": steps}
    callbacks = [*callbacks, *_listed(given.get("callbacks"))]
    if wrong := [callback for callback in callbacks if not isinstance(callback, Callback)]:
        raise InputError(f"A callback needs the _target_ of a Lightning Callback, not {wrong[0]}.")
    saving = checkpointing(folder / "checkpoints", monitor, checkpoint_minutes)
    given |= {
        "accelerator": choose_device(given.get("accelerator", "auto")).type,
        "num_nodes": launch.nodes,
        "devices": launch.devices,
        "strategy": _strategy(given.get("strategy", "auto"), launch),
        "callbacks": [History(monitor), *callbacks, *saving],
        # `EpochLog` draws recolab's bar. Lightning's counts epochs from 0, and writes into files.
        "enable_progress_bar": given.get("enable_progress_bar", True)
        and any(isinstance(callback, ProgressBar) for callback in callbacks),
        "plugins": _plugins(_listed(given.get("plugins")), launch),
        "logger": logger or DummyLogger(),
        "default_root_dir": folder,
        # The sampler shares out training. Each process validates on all: padded shares would
        # count some examples twice.
        "use_distributed_sampler": False,
    }
    try:
        trainer = make.func(**given)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise InputError(f"The trainer's settings do not fit: {error}") from error
    epochs, every = trainer.max_epochs or 0, trainer.check_val_every_n_epoch or 1
    if not trainer.limit_val_batches or (trainer.max_epochs is not None and 0 <= epochs < every):
        raise InputError(
            "No validation would run, and it chooses the best epoch. trainer.max_epochs must be at "
            f"least {every}, and trainer.limit_val_batches above 0."
        )
    return trainer


def _listed(value: Any) -> list[Any]:
    return [] if value is None else [*value] if isinstance(value, list | tuple) else [value]


def _strategy(strategy: Any, launch: Launch) -> Any:
    if (launch.nodes, launch.devices) == (1, 1) and strategy == "auto":
        return strategy
    if not (isinstance(strategy, str) and strategy.startswith(("auto", "ddp"))):
        return strategy
    _, marker, rest = strategy.partition("_find_unused")
    if launch.launcher:
        return f"ddp{marker}{rest}"
    # Left to start its own processes, plain ddp runs the whole command, or sweep, again in each.
    return strategy if "fork" in strategy else f"ddp_spawn{marker}{rest}"


def _plugins(own: list[Any], launch: Launch) -> list[Any]:
    if any(isinstance(plugin, environments.ClusterEnvironment) for plugin in own):
        return [CheckpointFiles(), *own]
    cluster: Any = {
        None: environments.LightningEnvironment,
        "torchrun": environments.TorchElasticEnvironment,
        # A run that is queued again goes on by itself, and submitit does the queueing.
        "srun": partial(environments.SLURMEnvironment, auto_requeue=False),
    }[launch.launcher]
    return [CheckpointFiles(), cluster(), *own]


def fit(trainer: Trainer, task: Task, data: LightningDataModule) -> None:
    """Train, going on from `checkpoints/last.ckpt` in the run folder if that exists.

    Raises:
        InputError: The model's arguments differ from those in `last.ckpt`, or the trainer's
            settings do not fit.
    """
    last = Path(trainer.default_root_dir) / "checkpoints" / "last.ckpt"
    if last.exists():
        _check_same_model(last, description(task.model)["recolab"]["arguments"])
        log.info("Going on from %s", last)
    try:
        trainer.fit(task, datamodule=data, ckpt_path=last if last.exists() else None)
    except SIGTERMException:  # whose exit code is 0
        raise SystemExit(128 + signal.SIGTERM) from None
    except MisconfigurationException as error:
        raise InputError(f"The trainer's settings do not fit: {error}") from error
    except ProcessRaisedException as error:  # only its text comes back from another process
        _, is_ours, message = str(error).rpartition(f"{InputError.__name__}: ")
        if is_ours:
            raise InputError(message) from error
        raise
    finally:
        if torch.distributed.is_initialized():  # all that follows is the first process's alone
            torch.distributed.destroy_process_group()


def _check_same_model(last: Path, arguments: dict[str, Any]) -> None:
    checkpoint = read_checkpoint(last)
    stored = checkpoint.card.arguments if checkpoint else {}
    # A later release may estimate the units of charge a little differently, from the same events.
    for name in stored.keys() & arguments.keys() - {"engine", "charges"}:
        if not _agrees(stored[name], arguments[name]):
            raise InputError(
                f"The data or the model's settings have changed since {last} was written (its "
                f"`{name}` differs). Restore them, or start a new run."
            )


def _agrees(old: Any, new: Any) -> bool:
    """A later release may know more settings than were stored, and training fills some in."""
    if new is None and isinstance(old, dict):
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        return all(name in new and _agrees(value, new[name]) for name, value in old.items())
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(_agrees, old, new))
    return torch.equal(old, new) if isinstance(old, torch.Tensor) else old == new


def learning_curves(folder: Path, monitor: Monitor) -> Results:
    """Make the report's section on the training: the loss by epoch, and the best epoch's metrics.

    They are read from the run folder's `last.ckpt`, since the training may have run in other
    processes.

    Raises:
        InputError: The training stopped before its first validation.
    """
    last, best_file = (folder / "checkpoints" / f"{name}.ckpt" for name in ("last", "best"))
    if not (last.exists() and best_file.exists()):
        raise InputError("The training stopped before its first validation. Let it run longer.")
    history = pd.DataFrame(CheckpointFiles().load_checkpoint(last)["callbacks"]["History"]["rows"])
    scores = history[monitor.name]
    best = history.loc[scores.idxmin() if monitor.mode == "min" else scores.idxmax()]
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    for column, label in {"train/loss": "training", "val/loss": "validation"}.items():
        if column in history:
            axes.plot("epoch", column, "o-", label=label, data=history.dropna(subset=column))
    axes.axvline(best["epoch"], color="grey", linestyle=":", label="best checkpoint")
    axes.set(xlabel="epoch", ylabel="loss", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return Results(
        "Training",
        f"Epoch {best['epoch']:.0f} of {history['epoch'].max():.0f} had the "
        f"{'lowest' if monitor.mode == 'min' else 'highest'} {monitor.name}. "
        "All that follows uses the checkpoint of that epoch.",
        {"best_epoch": best["epoch"], **best.filter(regex="^val").to_dict()},
        [Plot("loss", "Loss by epoch.", figure), Table("history", "Metrics by epoch.", history)],
    )
