"""What each command does. None branches on the experiment: the config names every part."""

import inspect
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import wandb
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from rich.console import Console

from recolab.atomic import staged_into
from recolab.cli.models import given_checkpoint, load_model, model_to_train
from recolab.errors import InputError
from recolab.runs import comparison
from recolab.runs.card import ModelCard
from recolab.runs.folder import save_results
from recolab.runs.record import RunRecord
from recolab.runs.report import print_headlines
from recolab.runs.results import Results, metrics_of
from recolab.runs.wandb_run import log_models, log_results, wandb_run

log = logging.getLogger(__name__)

Evaluators = dict[str, Callable[[Any, Any], Results | None]]


@dataclass(frozen=True)
class Job:
    config: DictConfig
    folder: Path
    tracker: wandb.Run

    @cached_property
    def data(self) -> Any:
        return instantiate(self.config.data)


def run(config: DictConfig, folder: Path, record: RunRecord) -> float | None:
    """Run `config.command` and publish its results. Returns the objective, if there is one."""
    plain: Any = OmegaConf.to_container(config, resolve=True)
    name = "/".join(folder.parts[-2:]) if folder.name.isdecimal() else folder.name
    identity = {"id": record.id, "name": name, "job_type": config.command}
    with wandb_run(folder, config=plain, **identity, **plain["logger"]) as tracker:
        sections = list(COMMANDS[config.command](Job(config, folder, tracker)))
        title = f"recolab {config.command}: {config.name}"
        figures = save_results(sections, folder, title, OmegaConf.to_yaml(plain))
        log_results(tracker, sections, figures)
        log_models(tracker, folder, config.name, sections)
    print_headlines(sections, Console())
    print(f"Run folder: {folder}\nReport:     {folder / 'report.html'}")
    return metrics_of(sections).get(config.objective)


def train(job: Job) -> Iterator[Results]:
    config = job.config
    if config.task is None:
        raise InputError(
            f"The experiment {config.name} has nothing to train. Use `recolab evaluate "
            f"experiment={config.name}`, or tune its settings with a sweep (-m)."
        )
    from pytorch_lightning.loggers import WandbLogger

    from recolab.runs.fitting import fit

    evaluators = _evaluators(config)  # a wrong setting should show before the long work
    trainer, optimizer, scheduler = (
        _deferred(config, group) for group in ("trainer", "optimizer", "scheduler")
    )
    model, card, pretrained = model_to_train(config, job.data)
    task = instantiate(config.task)(
        model, optimizer=optimizer, scheduler=scheduler, seed=config.seed, pretrained=pretrained
    )
    logger = WandbLogger(experiment=job.tracker)
    yield fit(task, job.data, trainer, card, job.folder, logger)
    model, card = load_model(config, job.folder)
    yield from _evaluate(evaluators, model, card, job)
    yield _export(model, job)


def evaluate(job: Job) -> Iterator[Results]:
    evaluators = _evaluators(job.config)
    yield from _evaluate(evaluators, *load_model(job.config, given_checkpoint(job.config)), job)


def predict(job: Job) -> Iterator[Results]:
    if job.config.data.path is None:
        raise InputError("predict needs data.path=, a file, a folder or a glob.")
    model, _ = load_model(job.config, given_checkpoint(job.config))
    with staged_into(job.folder) as draft:
        results = instantiate(job.config.predictor)(model, job.data, draft)
    yield results


def export(job: Job) -> Iterator[Results]:
    if job.config.exporter is None:
        raise InputError(f"The experiment {job.config.name} has no network to export.")
    model, _ = load_model(job.config, given_checkpoint(job.config))
    yield _export(model, job)


def simulate(job: Job) -> Iterator[Results]:
    with staged_into(job.folder) as draft:
        results = instantiate(job.config.simulator)(job.data, draft)
    yield results


def compare(job: Job) -> Iterator[Results]:
    config = job.config
    if config.runs is None:
        raise InputError("compare needs runs=, a sweep's folder or a glob of run folders.")
    patterns = config.metrics or config.dashboard.scores
    yield comparison.compare(
        str(config.runs), [patterns] if isinstance(patterns, str) else patterns
    )


def dashboard(job: Job) -> Iterator[Results]:
    logger = job.config.logger
    yield instantiate(job.config.dashboard).publish(
        job.folder, logger.entity, logger.project, online=logger.mode == "online"
    )


COMMANDS: dict[str, Callable[[Job], Iterator[Results]]] = {
    command.__name__: command
    for command in (train, evaluate, predict, export, simulate, compare, dashboard)
}


def _deferred(config: DictConfig, group: str) -> Any:
    """A `_partial_`, whose settings Hydra would leave unchecked until it is called."""
    make = instantiate(config[group])
    try:
        inspect.signature(make.func).bind_partial(**make.keywords)
    except TypeError as error:
        raise InputError(f"{group} {error}. Check the spelling of its settings.") from error
    return make


def _evaluators(config: DictConfig) -> Evaluators:
    named = config.get("evaluator", {})
    return {name: instantiate(entry) for name, entry in named.items() if entry is not None}


def _evaluate(evaluators: Evaluators, model: Any, card: ModelCard, job: Job) -> Iterator[Results]:
    for name, evaluator in evaluators.items():
        if (results := evaluator(model, job.data)) is None:
            continue
        log.info("Evaluated: %s", name)
        for derived in results.models:
            from recolab.runs.checkpoints import save_derived

            save_derived(derived, card, job.folder)
        yield results


def _export(model: Any, job: Job) -> Results:
    from recolab.runs.onnx_export import write_exports

    log.info("Exporting to ONNX")
    return write_exports(instantiate(job.config.exporter)(model, job.data), job.folder)
