"""What each command does. None branches on the experiment: the config names every part."""

import inspect
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from rich.console import Console

from recolab.cli.models import Models
from recolab.cli.usage import Usage
from recolab.errors import InputError
from recolab.progress import BARS_WANTED
from recolab.runs import contracts
from recolab.runs.record import RunRecord
from recolab.runs.reporting.loggers import Run, Tracking, tracked
from recolab.runs.reporting.report import print_headlines, reading_results, write_results
from recolab.runs.results import Results
from recolab.runs.training.plan import Launch, Monitor

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

log = logging.getLogger(__name__)

Evaluators = dict[str, contracts.Evaluator[Any, Any]]
MOST_NOTES = 10


@dataclass(frozen=True)
class Job:
    """Builds the parts that a config names, and refuses what was typed for them in vain."""

    config: DictConfig
    usage: Usage
    choices: Mapping[str, str]
    folder: Path
    launch: Launch

    @cached_property
    def source(self) -> Any:
        """The source of events. It gets those settings under `data` that its constructor names."""
        make, of_training = self._data_settings
        if self.config.command != "train":
            self.usage.check("data", dict.fromkeys(of_training, "outside `train`"))
        elif self.config.datamodule is None:
            from recolab.runs.training.data import data_module

            make = partial(data_module(make.func), *make.args, **make.keywords)
        source = make()
        return self.checked("data", source, source)

    @cached_property
    def datamodule(self) -> Any:
        """The `LightningDataModule` over the source. It gets the other settings under `data`."""
        if self.config.datamodule is None:
            return self.source
        make = partial(self._made("datamodule"), **self._data_settings[1])
        _check_keywords("data", make)
        return self.checked("data", make(self.source), self.source)

    @cached_property
    def _data_settings(self) -> tuple["partial[Any]", dict[str, Any]]:
        """The source's constructor with its own settings, and the settings of training."""
        make = instantiate(self.config.data, _partial_=True)
        own = make.keywords
        if self.config.datamodule is not None:
            own = {k: v for k, v in own.items() if k in inspect.signature(make.func).parameters}
        of_training = {name: value for name, value in make.keywords.items() if name not in own}
        _check_keywords("data", make := partial(make.func, **own))
        return make, of_training

    @property
    def models(self) -> Models:
        return Models(self.config, self.choices, self.usage.typed)

    def model(self) -> Any:
        return self.checked("model", self.models.given(), self.source)

    def part(self, key: str, **options: Any) -> Any:
        return self.checked(key, self._made(key, **options), self.source)

    def _made(self, key: str, **options: Any) -> Any:
        if (node := OmegaConf.select(self.config, key)) is None:
            raise InputError(f"The experiment {self.config.name} has no {key}.")
        part = instantiate(node, **options)
        if isinstance(part, partial):  # Hydra leaves its settings unchecked until it is called
            _check_keywords(key, part)
        return part

    def parts(self, group: str) -> dict[str, Any]:
        """The named entries of a group, less those that are switched off."""
        named = self.config.get(group) or {}
        return {name: self.part(f"{group}.{name}") for name in named if named[name] is not None}

    def checked(self, key: str, part: Any, data: Any) -> Any:
        if isinstance(part, contracts.MaySkip) and (reason := part.skip_reason(data)):
            self.usage.check(key, {"": reason})
        elif isinstance(part, contracts.HasIdleSettings):
            self.usage.check(key, part.idle_settings(self.config.command, data))
        return part


def _check_keywords(key: str, part: "partial[Any]") -> None:
    try:
        inspect.signature(part.func).bind_partial(**part.keywords)
    except TypeError as error:
        raise InputError(f"{key} {error}. Check the spelling of its settings.") from error


@dataclass(frozen=True)
class Output:
    draft: Path  # for files, which are published together at the end
    record: RunRecord
    tracking: Tracking


def run(job: Job, record: RunRecord, sweep: str | None) -> list[Results]:
    """Run `config.command` and publish its results."""
    config, folder = job.config, job.folder
    BARS_WANTED.set(config.trainer.get("enable_progress_bar", True))
    plain: Any = OmegaConf.to_container(config, resolve=True)
    logger = instantiate(config.logger, _convert_="all") if config.get("logger") else None
    with tracked(logger, Run(folder, record, plain, sweep)) as tracking:
        with record.publishing(folder) as draft, _warnings() as warned:
            sections = list(COMMANDS[config.command](job, Output(draft, record, tracking)))
            if isinstance(data := vars(job).get("source"), contracts.LogsReading):
                sections.append(reading_results(data.read_log))
            notes = list(dict.fromkeys(entry.getMessage() for entry in warned))[:MOST_NOTES]
            title = f"recolab {config.command}: {config.name}"
            settings = (folder / "config.yaml").read_text(encoding="utf-8")
            write_results(sections, draft, title, settings, notes)
        tracking.log_results(sections)
    return sections


def announce(sections: list[Results], folder: Path) -> None:
    print_headlines(sections, Console())
    print(f"Run folder: {folder}\nReport:     {folder / 'report.html'}")


def train(job: Job, output: Output) -> Iterator[Results]:
    config = job.config
    if config.task is None:
        teacher = config.get("trained_by")
        raise InputError(
            f"The experiment {config.name} has nothing to train. Use `recolab evaluate "
            f"experiment={config.name}`, or tune its settings with a sweep (-m)."
            + (f" `recolab train experiment={teacher}` learns its weights." if teacher else "")
        )
    from recolab.runs.training.fitting import learning_curves

    # A wrong setting should show before the long work.
    evaluators, exporter = job.parts("evaluator"), config.exporter and job.part("exporter")
    fit(job, output.tracking.for_training())
    curves = learning_curves(job.folder, Monitor.of(config.monitor, config.monitor_mode))
    output.record.trained = True
    output.record.write(job.folder)
    yield curves
    model = job.models.load(job.folder)
    yield from _evaluate(evaluators, model, job)
    if exporter:
        yield _export(exporter, model, job, output)


def fit(job: Job, logger: "Logger | None") -> None:
    """The part of `train` that every process runs."""
    from recolab.runs.training import fitting

    config = job.config
    monitor = Monitor.of(config.monitor, config.monitor_mode)
    trainer = fitting.build_trainer(
        job.part("trainer", _convert_="all"),
        job.launch,
        job.folder,
        monitor,
        config.checkpoint_minutes,
        list(job.parts("callbacks").values()),
        logger,
    )
    recipe = {name: job.part(name, _convert_="all") for name in ("optimizer", "scheduler")}
    make_task = job.part("task")
    model, pretrained = job.models.to_train(
        job.datamodule, job.folder / "checkpoints" / "last.ckpt"
    )
    job.checked("model", model, job.source)
    task = make_task(model, **recipe, seed=config.seed, pretrained=pretrained)
    task.monitor = monitor.name
    fitting.fit(trainer, job.checked("task", task, job.datamodule), job.datamodule)


def evaluate(job: Job, output: Output) -> Iterator[Results]:
    evaluators = job.parts("evaluator")
    if evaluators and not any(getattr(part, "reads_data", True) for part in evaluators.values()):
        job.usage.check(idle={"data": f"with only {' and '.join(evaluators)}, which reads no data"})
    yield from _evaluate(evaluators, job.model(), job)


def predict(job: Job, output: Output) -> Iterator[Results]:
    if job.config.data.path is None:
        raise InputError("predict needs data.path=, a file, a folder or a glob.")
    _skip_numba_extensions()
    predictor: contracts.Predictor[Any, Any] = job.part("predictor")
    yield predictor(job.model(), job.source, output.draft)


def export(job: Job, output: Output) -> Iterator[Results]:
    if job.config.exporter is None:
        raise InputError(f"The experiment {job.config.name} has no network to export.")
    yield _export(job.part("exporter"), job.model(), job, output)


def simulate(job: Job, output: Output) -> Iterator[Results]:
    if job.config.data.path is not None:
        raise InputError("simulate writes into its run folder. Use hydra.run.dir=, not data.path=.")
    simulator: contracts.Simulator[Any] = job.part("simulator")
    yield simulator(job.source, output.draft)


def compare(job: Job, output: Output) -> Iterator[Results]:
    from recolab.runs.reporting import comparison

    config = job.config
    if config.runs is None:
        raise InputError("compare needs runs=, a sweep's folder or a glob of run folders.")
    patterns = config.metrics or config.dashboard.scores
    yield comparison.compare(
        str(config.runs), [patterns] if isinstance(patterns, str) else patterns
    )


def dashboard(job: Job, output: Output) -> Iterator[Results]:
    logger = job.config.get("logger") or {}
    if "project" not in logger:
        raise InputError("A dashboard is W&B's. Leave logger= out.")
    yield instantiate(job.config.dashboard).publish(
        output.draft, logger["entity"], logger["project"], online=logger["mode"] == "online"
    )


COMMANDS: dict[str, Callable[[Job, Output], Iterator[Results]]] = {
    command.__name__: command
    for command in (train, evaluate, predict, export, simulate, compare, dashboard)
}


def _evaluate(evaluators: Evaluators, model: Any, job: Job) -> Iterator[Results]:
    for name, evaluator in evaluators.items():
        if isinstance(evaluator, contracts.MaySkip) and evaluator.skip_reason(job.source):
            continue
        if (results := evaluator(model, job.source)) is not None:
            log.info("Evaluated: %s", name)
            yield results


def _export(
    exporter: contracts.Exporter[Any, Any], model: Any, job: Job, output: Output
) -> Results:
    from recolab.runs.onnx_export import is_rounded, write_exports

    log.info("Exporting to ONNX")
    if job.config.task is None:  # an algorithm, which holds any network on the CPU
        return write_exports(exporter(model, job.source), output.draft)
    # On the CPU, where ONNX Runtime checks it: a GPU may round more coarsely.
    return write_exports(exporter(model.cpu(), job.source), output.draft, is_rounded(model))


def _skip_numba_extensions() -> None:
    """Numba would import every package that extends it, and no loop of ours needs one."""
    from numba.core import entrypoints

    entrypoints._already_initialized = True


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """What the console warns of, the report repeats."""
    handler = BufferingHandler(capacity=10**9)
    handler.setLevel(logging.WARNING)
    logging.getLogger("recolab").addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger("recolab").removeHandler(handler)
