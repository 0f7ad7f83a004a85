"""One W&B run for each command, kept inside the run folder."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import wandb

from recolab.runs.results import Results, Table


@contextmanager
def wandb_run(
    folder: Path,
    job_type: str,
    config: dict[str, Any],
    mode: Literal["offline", "online", "disabled"],
    **options: Any,
) -> Iterator[wandb.Run]:
    """`options` are those of `wandb.init`, such as project and group."""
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
        yield wandb.init(dir=folder, job_type=job_type, config=config, settings=settings, **options)
        exit_code = 0
    finally:
        wandb.teardown(exit_code)  # also makes the next job of a sweep read the folders anew


def log_results(run: wandb.Run, sections: Sequence[Results], figures: Mapping[str, Path]) -> None:
    logged: dict[str, Any] = {}
    for section in sections:
        run.summary.update({name: float(value) for name, value in section.metrics.items()})
        for exhibit in section.exhibits:
            if isinstance(exhibit, Table):
                logged[f"tables/{exhibit.name}"] = wandb.Table(dataframe=exhibit.frame)
            else:
                image = wandb.Image(figures[exhibit.name], caption=exhibit.caption)
                logged[f"figures/{exhibit.name}"] = image
    run.log(logged)
