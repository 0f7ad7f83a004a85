"""The two ways to start jobs: one plain run directly, and anything else through `hydra.main`.

`hydra.main` composes the config twice, the first time only to learn whether it is a sweep. That is
a large part of the start of a short command, so a plain run is composed once and started here.
"""

import copy
import os
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import configure_log
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict, read_write

from recolab.cli.job import run_job
from recolab.cli.overrides import check_spelling, compose_config, has_sweep
from recolab.cli.usage import key_of


def launch(command: str, overrides: list[str], flags: list[str], folders: list[Path]) -> None:
    """Check the command line's spelling, and run its job or its sweep.

    Args:
        command: The command's name.
        overrides: The settings, such as `seed=1`.
        flags: Hydra's own flags, such as `-m`.
        folders: recolab's folder of configs, then any of the user's.
    """
    # The direct way finds a user's folder by `hydra.searchpath`, so that must be free.
    sets_search_path = "hydra.searchpath" in map(key_of, overrides)
    if flags or has_sweep(overrides) or sets_search_path:
        check_spelling(overrides, folders)
        _run_hydras_main(command, overrides, flags, folders)
        return
    try:
        config = compose_config(overrides, folders)
    except Exception:
        check_spelling(overrides, folders)  # whose message is the clearer, if it finds the cause
        raise
    check_spelling(overrides, folders, names_are_known=True)
    if _is_plain(config.hydra):
        _run_plainly(config)
    else:
        _run_hydras_main(command, overrides, flags, folders)


def _is_plain(settings: DictConfig) -> bool:
    """Whether Hydra's settings ask for no more than one job, with its folder and its log."""
    extras = settings.callbacks, settings.output_subdir, settings.job.chdir, settings.job.env_set
    return settings.mode != RunMode.MULTIRUN and not any(extras)


def _run_plainly(config: DictConfig) -> None:
    """Make the run folder, set up the log and `HydraConfig` as Hydra does, and run the job."""
    current = HydraConfig.instance()
    config.hydra.mode = RunMode.RUN
    try:
        current.set_config(config)  # the folder's name may refer to `${hydra:...}`
        folder = os.path.abspath(config.hydra.run.dir)  # noqa: PTH100 (it must not follow links)
        with read_write(config.hydra):
            config.hydra.runtime.output_dir = folder
        current.set_config(config)
        Path(folder).mkdir(parents=True, exist_ok=True)
        configure_log(config.hydra.job_logging, config.hydra.verbose)
        of_job = copy.deepcopy(config)
        with open_dict(of_job):
            del of_job.hydra
        run_job(of_job)
    finally:
        current.cfg = None


def _run_hydras_main(
    command: str, overrides: list[str], flags: list[str], folders: list[Path]
) -> None:
    own_folder = [f"--config-dir={folder}" for folder in folders[1:]]
    sys.argv = [f"recolab {command}", *overrides, *flags, *own_folder]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that its own errors reach `main` as exceptions
    failures: list[Exception] = []

    def run_one(config: DictConfig) -> float | None:
        """Hydra would announce a job's error under a line that repeats the whole command."""
        try:
            return run_job(config)
        except Exception as error:
            if HydraConfig.get().mode == RunMode.MULTIRUN:  # a sweeper must know of it
                raise
            failures.append(error)
            return None

    hydra.main(str(folders[0]), "config", version_base="1.3")(run_one)()
    if failures:
        raise failures[0]
