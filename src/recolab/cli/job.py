"""One Hydra job: take the run folder, then do the work."""

import logging
import os
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from recolab.cli.advice import advice
from recolab.cli.resume import stored_config
from recolab.runs.record import GROUPS, RunRecord, claim

log = logging.getLogger(__name__)


def job(config: DictConfig) -> float | None:
    """Returns the metric that a sweeper optimises."""
    hydra = HydraConfig.get()
    folder, overrides = Path(hydra.runtime.output_dir), list(hydra.overrides.task)
    resume = config.resume is not None
    if resume:
        if RunRecord.read(folder).status == "finished":
            print(f"{folder} has finished already.")
            return None
        settings = [text for text in overrides if text.partition("=")[0] not in GROUPS]
        config = stored_config(folder, config, settings)
        config.resume = None
    if hydra.mode == RunMode.MULTIRUN:
        config.logger.group = config.logger.group or Path(hydra.sweep.dir).resolve().name
        _share_cores(hydra.launcher)

    choices = {group: hydra.runtime.choices[group] for group in GROUPS}
    record = RunRecord(config.command, choices, overrides)
    try:
        with claim(folder, record, OmegaConf.to_yaml(config, resolve=True), resume) as record:
            from recolab.cli.commands import run

            return run(config, folder, record)
    except Exception as error:
        if hydra.mode == RunMode.MULTIRUN:  # Hydra shows only the first failure, and at the end
            log.error("Job %s failed: %s", hydra.job.num, advice(error) or repr(error))
        raise


def _share_cores(launcher: Any) -> None:
    """Give a submitit job only its own cores. The joblib launcher does so by itself."""
    if "cpus_per_task" in launcher:
        for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
            os.environ[f"{library}_NUM_THREADS"] = str(launcher.cpus_per_task or 1)
