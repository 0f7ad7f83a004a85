"""What each command does. None branches on the experiment: the config names every part."""

import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import wandb
from hydra.core.hydra_config import HydraConfig
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from rich.console import Console

from recolab.cli.models import build_model, given_checkpoint, load_model, model_arguments
from recolab.errors import InputError
from recolab.runs.folder import RunFolder
from recolab.runs.report import print_headlines
from recolab.runs.results import Results
from recolab.runs.wandb_run import log_results, wandb_run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    config: DictConfig
    data: Any
    folder: Path
    tracker: wandb.Run


def run(config: DictConfig) -> float | None:
    """Run `config.command` and publish its results. Returns the metric that a sweeper optimises."""
    folder = RunFolder(
        Path(HydraConfig.get().runtime.output_dir),
        title=f"recolab {config.command}: {config.name}",
        settings=OmegaConf.to_yaml(config, resolve=True),
    )
    data = instantiate(config.data)
    plain: Any = OmegaConf.to_container(config, resolve=True)
    with wandb_run(folder.path, config.command, plain, **plain["logger"]) as tracker:
        sections = list(COMMANDS[config.command](Job(config, data, folder.path, tracker)))
        log_results(tracker, sections, figures=folder.save(sections))
    print_headlines(sections, Console())
    print(f"Run folder: {folder.path}\nReport:     {folder.path / 'report.html'}")
    metrics = {name: value for section in sections for name, value in section.metrics.items()}
    return float(metrics[config.objective]) if config.objective in metrics else None


def train(job: Job) -> Iterator[Results]:
    config = job.config
    if config.task is None:
        raise InputError(
            f"The experiment {config.name} has nothing to train. Use `recolab evaluate "
            f"experiment={config.name}`, or tune its settings with a sweep (-m)."
        )
    if config.checkpoint is not None:
        raise InputError("train starts from new weights. Leave checkpoint= out.")

    import torch
    from pytorch_lightning.loggers import WandbLogger

    from recolab.runs.checkpoints import ModelCard
    from recolab.runs.fitting import fit

    _quiet_lightning()
    evaluators = _evaluators(config)  # a wrong setting should show before the long work
    choices = HydraConfig.get().runtime.choices
    arguments = model_arguments(config) | job.data.model_arguments()
    card = ModelCard(config.field, config.name, choices["data"], choices["model"], arguments)
    torch.manual_seed(config.seed)
    task = instantiate(config.task)(
        build_model(config, arguments),
        optimizer=instantiate(config.optimizer),
        scheduler=instantiate(config.scheduler),
        seed=config.seed,
    )
    logger = WandbLogger(experiment=job.tracker)
    yield fit(task, job.data, instantiate(config.trainer), card, job.folder, logger)
    model = load_model(config, job.folder)
    yield from _evaluate(evaluators, model, job)
    yield _export(model, job)


def evaluate(job: Job) -> Iterator[Results]:
    model = load_model(job.config, given_checkpoint(job.config))
    yield from _evaluate(_evaluators(job.config), model, job)


def predict(job: Job) -> Iterator[Results]:
    if job.config.data.path is None:
        raise InputError("predict needs data.path=, a file, a folder or a glob.")
    model = load_model(job.config, given_checkpoint(job.config))
    yield instantiate(job.config.predictor)(model, job.data, job.folder)


def export(job: Job) -> Iterator[Results]:
    if job.config.exporter is None:
        raise InputError(f"The experiment {job.config.name} has no network to export.")
    yield _export(load_model(job.config, given_checkpoint(job.config)), job)


def simulate(job: Job) -> Iterator[Results]:
    yield instantiate(job.config.simulator)(job.data, job.folder)


COMMANDS: dict[str, Callable[[Job], Iterator[Results]]] = {
    command.__name__: command for command in (train, evaluate, predict, export, simulate)
}


def _evaluators(config: DictConfig) -> dict[str, Callable[[Any, Any], Results | None]]:
    named = config.get("evaluator", {})
    return {name: instantiate(entry) for name, entry in named.items() if entry is not None}


def _evaluate(
    evaluators: dict[str, Callable[[Any, Any], Results | None]], model: Any, job: Job
) -> Iterator[Results]:
    for name, evaluator in evaluators.items():
        log.info("Evaluating: %s", name)
        if (results := evaluator(model, job.data)) is not None:
            yield results


def _export(model: Any, job: Job) -> Results:
    from recolab.runs.onnx_export import write_exports

    log.info("Exporting to ONNX")
    return write_exports(instantiate(job.config.exporter)(model, job.data), job.folder)


def _quiet_lightning() -> None:
    """Silence advice that does not apply: batches are cut from arrays in memory."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", ".*does not have many workers.*")
    warnings.filterwarnings("ignore", ".*smaller than the logging interval.*")
    warnings.filterwarnings("ignore", ".*LeafSpec.*")
