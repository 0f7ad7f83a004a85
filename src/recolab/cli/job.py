"""One Hydra job: lock the run folder, then do the work."""

import difflib
import logging
import os
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from recolab.cli.error_messages import message_for
from recolab.cli.idle import idle_by_rules, take_rules
from recolab.cli.overrides import choices_of
from recolab.cli.stored import restore_model, resumed_config
from recolab.cli.usage import Usage
from recolab.errors import InputError
from recolab.progress import leave_log_to_first_process
from recolab.runs.record import RunRecord, claim
from recolab.runs.training.plan import Monitor, find_launch

log = logging.getLogger(__name__)


def run_job(config: DictConfig) -> float | None:
    """Lock the run folder, run the config's command in it, and print the outcome.

    Returns:
        The value of the metric that `objective` names, for a sweeper to optimise, or None if there
        is none or if a resumed run had finished already. In a training of several processes, all
        but the first only fit, and return 0.

    Raises:
        InputError: If a setting or an input is refused; or, once the results are saved, if
            `objective` names no metric although the user typed it or a sweeper optimises it.
    """
    hydra = HydraConfig.get()
    # Here, since a sweep's job may run in a process of its own.
    OmegaConf.register_new_resolver("direction", lambda *of: Monitor.of(*of).mode, replace=True)
    try:
        return _job(config, hydra)
    except Exception as error:
        if hydra.mode == RunMode.MULTIRUN:  # Hydra shows only the first failure, and at the end
            log.error("Job %s failed: %s", hydra.job.num, message_for(error) or repr(error))
        raise


def _job(config: DictConfig, hydra: Any) -> float | None:
    folder, overrides = Path(hydra.runtime.output_dir), list(hydra.overrides.task)
    chosen, rules = dict(hydra.runtime.choices), take_rules(config)
    usage = Usage.of(config, overrides, hydra)
    usage.check()
    resume = config.resume is not None or _is_queued_again_after_upgrade(folder, overrides)
    if resume:
        if RunRecord.read(folder).status == "finished":
            print(f"{folder} has finished already.")
            return None
        if config.resume is None:  # with resume=, the run's options were composed
            restore_model(folder, config, chosen)
        config = resumed_config(folder, config, overrides)
    elif config.checkpoint is not None:
        from recolab.cli.models import adopt_stored_data

        adopt_stored_data(config, chosen, usage.typed)
    usage.check(idle=idle_by_rules(rules, config))  # only now, with any stored settings in place
    sweep = Path(hydra.sweep.dir).resolve().name if hydra.mode == RunMode.MULTIRUN else None
    if sweep:
        _share_cores(hydra.launcher)

    launch = find_launch(config.trainer.get("num_nodes", 1), config.trainer.get("devices", 1))
    if config.command == "train" and launch.launcher and sweep and "nodes" not in hydra.launcher:
        raise InputError(
            f"Under {launch.launcher}, every process would run the whole sweep. Start each job "
            "apart, or let hydra/launcher=slurm start them."
        )
    if config.command == "train" and not launch.is_first:
        leave_log_to_first_process()
        if not sweep and "${now" in OmegaConf.to_yaml(hydra.run):
            _leave(folder)
        from recolab.cli.commands import fit
        from recolab.cli.parts import Parts

        fit(Parts(config, usage, chosen, folder, launch), logger=None)
        return 0.0

    choices = choices_of(overrides, chosen)
    record = RunRecord(config.command, choices, overrides, release=version("recolab"))
    with claim(folder, record, OmegaConf.to_yaml(config, resolve=True), resume) as record:
        from recolab.cli.commands import announce, run
        from recolab.cli.parts import Parts
        from recolab.runs.results import metrics_of

        sections = run(Parts(config, usage, chosen, folder, launch), record, sweep)
    # Only now, so that a closed pipe cannot fail a finished run. Resuming changes the directory.
    is_near = folder.is_relative_to(Path.cwd()) and not resume
    announce(sections, folder.relative_to(Path.cwd()) if is_near else folder)
    metrics = metrics_of(sections)
    is_searched = bool(sweep) and "BasicSweeper" not in hydra.sweeper._target_
    return _objective(config.objective, metrics, is_searched or "objective" in usage.typed)


def _is_queued_again_after_upgrade(folder: Path, overrides: list[str]) -> bool:
    """Whether another release left this very command's training unfinished in the folder.

    The defaults may have changed since, so the run goes on with its stored settings.
    """
    if not (folder / "checkpoints" / "last.ckpt").exists() or not (folder / "run.json").exists():
        return False
    earlier = RunRecord.read(folder)
    is_unfinished_job = earlier.status != "finished" and earlier.overrides == overrides
    return is_unfinished_job and earlier.release != version("recolab")


def _objective(name: str | None, metrics: dict[str, float], is_needed: bool) -> float | None:
    """Return the named metric. Names are known only once measured, so a wrong one shows last."""
    if is_needed and name not in metrics:
        near = difflib.get_close_matches(str(name), metrics, n=5, cutoff=0)
        raise InputError(
            f"objective={name} is not among this run's metrics; the nearest are {', '.join(near)}. "
            "The run's results are saved all the same."
        )
    if is_needed:
        print(f"Objective:  {name} = {metrics[str(name)]:.6g}")
    return metrics.get(str(name))


def _leave(folder: Path) -> None:
    """Remove the folder that Hydra made for this process: only the first process writes."""
    logging.getLogger().handlers.clear()
    with suppress(OSError):
        folder.rmdir()


def _share_cores(launcher: Any) -> None:
    """Give a submitit job only its own cores. The joblib launcher does so by itself."""
    if "cpus_per_task" in launcher:
        for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
            os.environ[f"{library}_NUM_THREADS"] = str(launcher.cpus_per_task or 1)
