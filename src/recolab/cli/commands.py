"""What each command does. None branches on the experiment: the config names every part.

Each command is a generator, which does its work as it yields the sections of the report.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from recolab.cli.parts import Parts
from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.progress import BARS_WANTED
from recolab.runs import contracts
from recolab.runs.record import RunRecord
from recolab.runs.reporting.loggers import OpenLogger, Run, open_logger
from recolab.runs.reporting.report import reading_results, write_results
from recolab.runs.reporting.summary import summary_lines
from recolab.runs.results import Results
from recolab.runs.training.plan import Monitor

if TYPE_CHECKING:
    from pytorch_lightning import Callback
    from pytorch_lightning.loggers import Logger

log = logging.getLogger(__name__)

Evaluators = dict[str, contracts.Evaluator[Any, Any]]
MOST_NOTES = 10


@dataclass(frozen=True)
class Output:
    """Where a command's results go.

    Attributes:
        draft: A hidden folder for files, which move into the run folder together at the end.
        record: The content of the run's `run.json`.
        logger: The run's connection to W&B or another logger.
    """

    draft: Path
    record: RunRecord
    logger: OpenLogger


def run(parts: Parts, record: RunRecord, sweep: str | None) -> list[Results]:
    """Run `config.command`, write its report and files into the run folder, and log its results.

    Args:
        parts: The job's config, and the objects that it names.
        record: The run's record, which lists the published files.
        sweep: The name of the sweep that the job belongs to, or None.

    Returns:
        The sections of the report.
    """
    config, folder = parts.config, parts.folder
    BARS_WANTED.set(config.trainer.get("enable_progress_bar", True))
    plain: Any = OmegaConf.to_container(config, resolve=True)
    logger = instantiate(config.logger, _convert_="all") if config.get("logger") else None
    with open_logger(logger, Run(folder, record, plain, sweep)) as opened:
        with record.publishing(folder) as draft, _warnings() as warned:
            sections = list(COMMANDS[config.command](parts, Output(draft, record, opened)))
            if parts.has_source and isinstance(parts.source, contracts.LogsReading):
                sections.append(reading_results(parts.source.read_log))
            notes = list(dict.fromkeys(entry.getMessage() for entry in warned))[:MOST_NOTES]
            title = f"recolab {config.command}: {config.name}"
            settings = (folder / "config.yaml").read_text(encoding="utf-8")
            log.info("Writing the report")
            write_results(sections, draft, title, settings, notes)
        opened.log_results(sections)
    return sections


def announce(sections: list[Results], folder: Path) -> None:
    """Print the summary of a finished run, and where its folder and report are."""
    places = f"Run folder: {folder}", f"Report:     {folder / 'report.html'}"
    print("", *summary_lines(sections), *places, sep="\n")


def train(parts: Parts, output: Output) -> Iterator[Results]:
    """Fit the model, then evaluate and export its best checkpoint. Yield the report's sections.

    Raises:
        InputError: The experiment has nothing to train.
    """
    config = parts.config
    if config.task is None:
        teacher = config.get("trained_by")
        hint = f" `recolab train experiment={teacher}` learns its weights." if teacher else ""
        raise InputError(
            f"The experiment {config.name} has nothing to train. Use `recolab evaluate "
            f"experiment={config.name}`, or tune its settings with a sweep (-m).{hint}"
        )
    from recolab.runs.training.fitting import learning_curves

    # A wrong setting should show before the long work.
    evaluators = parts.evaluators()
    exporter = parts.build("exporter") if config.exporter else None
    fit(parts, output.logger.for_training())
    curves = learning_curves(parts.folder, Monitor.of(config.monitor, config.monitor_mode))
    output.record.trained = True
    output.record.write(parts.folder)
    log.info("The best epoch is %d", curves.metrics["best_epoch"])
    yield curves
    model = parts.models.load(parts.folder)
    yield from _evaluate(evaluators, model, parts)
    if exporter:
        yield _export(exporter, model, parts, output)


@sharing_cores()
def fit(parts: Parts, logger: "Logger | None") -> None:
    """Build the trainer and the task, and fit. Every process of a training runs this part.

    It goes on from the run folder's `checkpoints/last.ckpt` if that exists.
    """
    from recolab.runs.training import fitting

    config = parts.config
    monitor = Monitor.of(config.monitor, config.monitor_mode)
    trainer = fitting.build_trainer(
        parts.build("trainer", _convert_="all"),
        parts.launch,
        parts.folder,
        monitor,
        config.checkpoint_minutes,
        [*parts.build_group("callbacks").values(), _epoch_log(config)],
        logger,
    )
    if config.adapter is None:
        parts.usage.check(idle={"start_from_shipped": "here: this experiment has no adapter"})
    recipe = {name: parts.build(name, _convert_="all") for name in ("optimizer", "scheduler")}
    make_task = parts.build("task")
    log.info("Preparing the training on %s", parts.source.path or "simulated events")
    if parts.launch.launcher is None and parts.launch.devices != 1:
        parts.datamodule.prepare_data()  # here, since a spawned process gets its log only later
    model, pretrained = parts.models.for_training(
        parts.datamodule, parts.folder / "checkpoints" / "last.ckpt"
    )
    parts.checked("model", model, parts.source)
    task = make_task(model, **recipe, seed=config.seed, pretrained=pretrained)
    task.monitor = monitor.name
    fitting.fit(trainer, parts.checked("task", task, parts.datamodule), parts.datamodule)


def evaluate(parts: Parts, output: Output) -> Iterator[Results]:
    """Run each evaluator that applies to the data, and yield its section of the report."""
    evaluators = parts.evaluators()
    if evaluators and not any(getattr(part, "reads_data", True) for part in evaluators.values()):
        parts.usage.check(
            idle={"data": f"with only {' and '.join(evaluators)}, which reads no data"}
        )
    yield from _evaluate(evaluators, parts.model(), parts)


def predict(parts: Parts, output: Output) -> Iterator[Results]:
    """Apply the model to `data.path`. The predictor writes its files into `output.draft`."""
    if parts.config.data.path is None:
        raise InputError("predict needs data.path=, a file, a folder or a glob.")
    predictor: contracts.Predictor[Any, Any] = parts.build("predictor")
    model, source = parts.model(), parts.source
    log.info("Predicting on %s", source.path)
    with sharing_cores():  # only now, since it acts on the libraries that the parts have loaded
        results = predictor(model, source, output.draft)
    yield results


def export(parts: Parts, output: Output) -> Iterator[Results]:
    """Write the model as ONNX files, each checked in ONNX Runtime."""
    if parts.config.exporter is None:
        raise InputError(f"The experiment {parts.config.name} has no network to export.")
    yield _export(parts.build("exporter"), parts.model(), parts, output)


def simulate(parts: Parts, output: Output) -> Iterator[Results]:
    """Write simulated events in the field's own file format."""
    if parts.config.data.path is not None:
        raise InputError("simulate writes into its run folder. Use hydra.run.dir=, not data.path=.")
    simulator: contracts.Simulator[Any] = parts.build("simulator")
    yield simulator(parts.source, output.draft)


def compare(parts: Parts, output: Output) -> Iterator[Results]:
    """Gather the metrics of the runs in `runs=` into one table and plots."""
    from recolab.runs.reporting import comparison

    config = parts.config
    if config.runs is None:
        raise InputError("compare needs runs=, a sweep's folder or a glob of run folders.")
    patterns = config.metrics or config.dashboard.scores
    yield comparison.compare(
        str(config.runs), [patterns] if isinstance(patterns, str) else patterns
    )


def dashboard(parts: Parts, output: Output) -> Iterator[Results]:
    """Describe the experiment's W&B dashboard in a file and, online, save it to W&B."""
    logger = parts.config.get("logger") or {}
    if "project" not in logger:
        raise InputError("A dashboard is W&B's. Leave logger= out.")
    yield instantiate(parts.config.dashboard).publish(
        output.draft, logger["entity"], logger["project"], online=logger["mode"] == "online"
    )


COMMANDS: dict[str, Callable[[Parts, Output], Iterator[Results]]] = {
    command.__name__: command
    for command in (train, evaluate, predict, export, simulate, compare, dashboard)
}


def _epoch_log(config: DictConfig) -> "Callback":
    """The callback that logs the dashboard's curves and the monitored metric after each epoch."""
    from recolab.runs.training.epoch_log import EpochLog

    curves = OmegaConf.select(config, "dashboard.curves") or []
    settings: Any = OmegaConf.to_container(HydraConfig.get().job_logging, resolve=True)
    return EpochLog(
        ["train/loss", "val/loss", config.monitor, *curves],
        config.trainer.get("enable_progress_bar", True),
        settings if settings.get("root") else None,
    )


def _evaluate(evaluators: Evaluators, model: Any, parts: Parts) -> Iterator[Results]:
    for name, evaluator in evaluators.items():
        if isinstance(evaluator, contracts.MaySkip) and evaluator.skip_reason(parts.source):
            continue
        log.info("Evaluating: %s", name)
        source = parts.source
        with sharing_cores():
            results = evaluator(model, source)
        if results is not None:
            yield results


@sharing_cores()
def _export(
    exporter: contracts.Exporter[Any, Any], model: Any, parts: Parts, output: Output
) -> Results:
    from recolab.runs.onnx_export import is_rounded, write_exports

    log.info("Exporting to ONNX")
    if parts.config.task is None:  # an algorithm, which holds any network on the CPU
        return write_exports(exporter(model, parts.source), output.draft)
    # On the CPU, where ONNX Runtime checks it: a GPU may round more coarsely.
    return write_exports(exporter(model.cpu(), parts.source), output.draft, is_rounded(model))


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """Collect recolab's logged warnings, which the report repeats."""
    handler = BufferingHandler(capacity=10**9)
    handler.setLevel(logging.WARNING)
    logging.getLogger("recolab").addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger("recolab").removeHandler(handler)
