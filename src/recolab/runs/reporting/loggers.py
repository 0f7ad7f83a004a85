"""Where a run's curves and results go besides its folder: W&B, or any Lightning logger."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast, runtime_checkable

from recolab.errors import InputError
from recolab.runs.record import RunRecord
from recolab.runs.results import Plot, Results, Table, exhibits_of, metrics_of
from recolab.settings import check_choice

if TYPE_CHECKING:
    import wandb
    from pytorch_lightning.loggers import Logger

MOST_ROWS = 10_000  # of a table; its CSV file has all
_WANDB_HEADER_BYTES = 7  # all that a `.wandb` file holds before its first record


@dataclass(frozen=True)
class Run:
    """The description of a run that a logger gets.

    Attributes:
        folder: The run folder.
        record: The content of its `run.json`.
        config: Its settings, as plain data.
        sweep: The name of the sweep that it is a job of, or None.
    """

    folder: Path
    record: RunRecord
    config: dict[str, Any]
    sweep: str | None


@dataclass(frozen=True)
class OpenLogger:
    """The two things that a command asks of its logger. The defaults log nothing.

    Attributes:
        for_training: Gives the Lightning logger for the `Trainer`.
        log_results: Logs the report's sections, once their files are in the run folder.
    """

    for_training: Callable[[], "Logger | None"] = lambda: None
    log_results: Callable[[Sequence[Results]], None] = lambda _: None


@runtime_checkable
class RunLogger(Protocol):
    """A logger that is opened for the whole of a command, as W&B's is."""

    def open(self, run: Run) -> AbstractContextManager[OpenLogger]:
        """Start logging the run. The end of the `with` block finishes it."""


@contextmanager
def open_logger(
    logger: "RunLogger | Callable[..., Logger] | None", run: Run
) -> Iterator[OpenLogger]:
    """Open the logger of a run for the length of a `with` block.

    Args:
        logger: What the config's `logger` builds: a `RunLogger`; a callable that makes a Lightning
            logger from `save_dir`, which will be the run folder; or None, to log nothing.
        run: The run to log.
    """
    if logger is None:
        yield OpenLogger()
    elif isinstance(logger, RunLogger):
        with logger.open(run) as opened:
            yield opened
    else:
        make = partial(logger, save_dir=str(run.folder))
        made = make()
        yield OpenLogger(lambda: made, partial(_log_to_lightning, make, made, run))


def _log_to_lightning(
    make: Callable[..., "Logger"], logger: "Logger", run: Run, sections: Sequence[Results]
) -> None:
    from pytorch_lightning.loggers import TensorBoardLogger

    if isinstance(logger, TensorBoardLogger):
        # The training has closed its file, and one opened in the same second would overwrite it.
        logger = cast(TensorBoardLogger, make(version=logger.version, filename_suffix=".results"))
        for plot in exhibits_of(sections, Plot):
            logger.experiment.add_figure(f"figures/{plot.name}", plot.figure, close=False)
    logger.log_hyperparams(run.config)
    logger.log_metrics(metrics_of(sections))
    logger.finalize("success")


class Wandb:
    """One W&B run for each command, kept inside the run folder."""

    def __init__(self, mode: Literal["offline", "online", "disabled"], **options: Any) -> None:
        """`options` are those of `wandb.init`, such as project, entity, group and tags."""
        check_choice("logger.mode", mode, ("offline", "online", "disabled"))
        self.mode = mode
        self.options = options

    @contextmanager
    def open(self, run: Run) -> Iterator[OpenLogger]:
        """Start the W&B run, or go on with the one of a resumed training.

        W&B's staging and cache folders are moved into the run folder, by environment variables that
        stay set afterwards.

        Raises:
            InputError: W&B does not start, or does not take one of the options.
        """
        import wandb

        folder, online = run.folder, self.mode == "online"
        # Left alone, wandb stages files and writes logs under the home folder.
        for variable in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_ARTIFACT_DIR"):
            os.environ[variable] = str(folder / "wandb" / "staging")
        wandb.setup(wandb.Settings(mode=self.mode, silent=not online))
        settings = wandb.Settings(
            mode=self.mode,
            console="off",
            x_disable_stats=not online,  # the system monitor asks cloud hosts for their metadata
            x_transaction_log_flush_interval=1,  # seconds, which a killed run loses; W&B's is 15
        )
        options = {
            "id": run.record.id,
            "name": f"{run.sweep}/{folder.name}" if run.sweep else folder.name,
            "job_type": run.record.command,
            **self.options,
            "group": self.options.get("group") or run.sweep,
        }
        _remove_empty_parts(folder, options["id"])
        exit_code = 1
        try:
            try:
                started = wandb.init(
                    dir=folder, config=run.config, resume="allow", settings=settings, **options
                )
            except TypeError as error:
                raise InputError(f"The logger's settings do not fit W&B: {error}.") from error
            except wandb.Error as error:
                raise InputError(f"W&B did not start: {error} Try logger.mode=offline.") from error
            yield OpenLogger(partial(_wandb_logger, started), partial(_log_to_wandb, started, run))
            exit_code = 0
        finally:
            wandb.teardown(exit_code)  # also makes the next job of a sweep read the folders anew


def _remove_empty_parts(folder: Path, run_id: str) -> None:
    """A run that is killed at its start leaves a file at which `wandb sync` gives up on all."""
    for file in folder.glob("wandb/offline-run-*/*.wandb"):
        if file.name == f"run-{run_id}.wandb" and file.stat().st_size <= _WANDB_HEADER_BYTES:
            file.unlink()


def _wandb_logger(started: "wandb.Run") -> "Logger":
    from pytorch_lightning.loggers import WandbLogger

    return WandbLogger(experiment=started, save_dir=Path(started.dir).parents[2])


def _log_to_wandb(started: "wandb.Run", run: Run, sections: Sequence[Results]) -> None:
    import wandb

    metrics = metrics_of(sections)
    started.summary.update(metrics)
    tables = {
        f"tables/{table.name}": wandb.Table(
            dataframe=table.frame.head(MOST_ROWS), allow_mixed_types=True
        )
        for table in exhibits_of(sections, Table)
    }
    images = {
        f"figures/{plot.name}": wandb.Image(
            run.folder / "figures" / f"{plot.name}.png", caption=plot.caption
        )
        for plot in exhibits_of(sections, Plot)
    }
    started.log({**tables, **images})

    own = [run.folder / name for name in ("checkpoints/best.ckpt", *run.record.published)]
    for kind, suffix in {"checkpoint": ".ckpt", "onnx": ".onnx"}.items():
        files = {file for file in own if file.suffix == suffix and file.stem != "last"}
        if files := set(filter(Path.exists, files)):
            name = re.sub(r"[^\w.-]", "-", f"{run.config['name']}-{kind}")
            artifact = wandb.Artifact(name, "model", metadata={"metrics": metrics})
            for file in sorted(files):
                # W&B gets a copy: some of its releases delete the file that they have synced.
                artifact.add_file(str(file), skip_cache=True, policy="mutable")
            started.log_artifact(artifact)
