"""One W&B run for each command, kept inside the run folder."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import wandb

from recolab.errors import InputError
from recolab.runs.results import Plot, Results, Table, exhibits_of, metrics_of

MOST_ROWS = 10_000  # of a table; its CSV file has all


@contextmanager
def wandb_run(
    folder: Path, mode: Literal["offline", "online", "disabled"], **options: Any
) -> Iterator[wandb.Run]:
    """`options` are those of `wandb.init`, such as id, config, project and group."""
    if mode not in ("offline", "online", "disabled"):
        raise InputError(f"logger.mode is offline, online or disabled, not '{mode}'.")
    # Left alone, wandb stages files and writes logs under the home folder.
    for variable in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_ARTIFACT_DIR"):
        os.environ[variable] = str(folder / "wandb" / "staging")
    online = mode == "online"
    wandb.setup(wandb.Settings(mode=mode, silent=not online))
    settings = wandb.Settings(
        mode=mode,
        console="off",
        x_disable_stats=not online,  # the system monitor asks cloud hosts for their metadata
    )
    exit_code = 1
    try:
        try:
            run = wandb.init(dir=folder, resume="allow", settings=settings, **options)
        except wandb.Error as error:
            raise InputError(f"W&B did not start: {error} Try logger.mode=offline.") from error
        yield run
        exit_code = 0
    finally:
        wandb.teardown(exit_code)  # also makes the next job of a sweep read the folders anew


def log_results(run: wandb.Run, sections: Sequence[Results], figures: Mapping[str, Path]) -> None:
    run.summary.update(metrics_of(sections))
    tables = {
        f"tables/{table.name}": wandb.Table(
            dataframe=table.frame.head(MOST_ROWS), allow_mixed_types=True
        )
        for table in exhibits_of(sections, Table)
    }
    images = {
        f"figures/{plot.name}": wandb.Image(figures[plot.name], caption=plot.caption)
        for plot in exhibits_of(sections, Plot)
    }
    run.log({**tables, **images})


def log_models(run: wandb.Run, folder: Path, experiment: str, sections: Sequence[Results]) -> None:
    """Checkpoints and ONNX files, as artifacts whose metadata hold the run's metrics."""
    checkpoints = [file for file in folder.glob("checkpoints/*.ckpt") if file.stem != "last"]
    kinds = {"checkpoint": checkpoints, "onnx": _exported(folder, sections)}
    for kind, files in kinds.items():
        if files:
            name = re.sub(r"[^\w.-]", "-", f"{experiment}-{kind}")
            artifact = wandb.Artifact(name, "model", metadata={"metrics": metrics_of(sections)})
            for file in files:
                artifact.add_file(str(file), skip_cache=True, policy="immutable")  # no copies
            run.log_artifact(artifact)


def _exported(folder: Path, sections: Sequence[Results]) -> list[Path]:
    """Only what this run wrote: the folder may hold a user's files too."""
    tables = (table for table in exhibits_of(sections, Table) if table.name == "onnx")
    return [folder / name for table in tables for name in table.frame["file"]]
