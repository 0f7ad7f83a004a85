"""Commands on shared cores, and what the second core gains: python -m benchmarks.cores [FIELD...]

Two workers, pinned to the same two cores and with no setting for threads, run small commands. Their
imports, simulations and compiled loops are ready before any clock starts.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks import epochs


class Field(NamedTuple):
    simulation: str  # the settings that make its files
    files: str  # where those are
    train: str
    evaluate: str = ""


ACTS = "data.simulation.events=3 data.simulation.pileup=100"
FIELDS = {
    "tpc": Field(
        "data.simulation.events=6000",
        "events.h5",
        "data.simulation.events=2500 trainer.max_epochs=2",
        "evaluator=tpc_search",
    ),
    "tpc_tracks": Field(
        "data.simulation.events=150",
        "hits.parquet",
        "data.path={files} data.batch_size=16 trainer.max_epochs=1",
    ),
    "tracks": Field(ACTS, "events", "data.path={files} trainer.max_epochs=3"),
    "seeds": Field(ACTS, "events", "data.path={files} trainer.max_epochs=1"),
    "jets": Field(
        "data.events=150 data.processes=[top]",
        "top.hepmc.gz",
        "experiment=jets_affinity data.events=1000 data.test_events=20 trainer.max_epochs=2",
    ),
}


def measure(*fields: str) -> dict[str, float]:
    """Unlike the other parts, `cores/two_jobs` and `cores/beside_busy` are better when lower."""
    ratios = {}
    with tempfile.TemporaryDirectory() as folder, _workers(folder) as workers:
        for field in fields or FIELDS:
            for command, arguments in _commands(field, workers[0], folder).items():
                _seconds(workers, arguments)
                both, alone = _seconds(workers, arguments), _seconds(workers[:1], arguments)
                ratios[f"cores/two_jobs/{field}/{command}"] = both / alone
                line = f"{field} {command}: {alone:.2f} s alone, {both / alone:.2f} times as two"
                if command == "train":
                    with _busy_process():
                        beside = _seconds(workers[:1], arguments)
                    ratios[f"cores/beside_busy/{field}/{command}"] = beside / alone
                    line += f", {beside / alone:.2f} beside a busy process"
                print(line, flush=True)
        ratios["cores/two_jobs"] = max(r for name, r in ratios.items() if "two_jobs" in name)
        if not fields:
            ratios["cores/second_core"] = workers[0].submit(epochs.second_core).result()
    return ratios


def _commands(name: str, worker: ProcessPoolExecutor, folder: str) -> dict[str, list[str]]:
    """Simulate a field's files, and return the arguments of its three commands."""
    field, experiment, sample = FIELDS[name], f"experiment={name}", Path(folder, name)
    worker.submit(_run, ["simulate", experiment, *field.simulation.split()], sample).result()
    files = sample / field.files
    applied = "experiment=tpc_encoder" if name == "tpc" else experiment  # tpc ships no weights
    trained = [] if "experiment=" in field.train else [experiment]
    only_fit = "evaluator=[]", "exporter=null", "trainer.accelerator=cpu"
    return {
        "train": ["train", *trained, *field.train.format(files=files).split(), *only_fit],
        "predict": ["predict", applied, f"data.path={files}"],
        "evaluate": ["evaluate", applied, f"data.path={files}", *field.evaluate.split()],
    }


def _seconds(workers: list[ProcessPoolExecutor], arguments: list[str]) -> float:
    """The time until each of the workers has run the command once."""
    start = time.perf_counter()
    for job in [worker.submit(_run, arguments) for worker in workers]:
        job.result()
    return time.perf_counter() - start


def _run(arguments: list[str], folder: Path | None = None) -> None:
    from recolab.cli import main

    settings = f"hydra.run.dir={folder or tempfile.mkdtemp(dir='.')}", "logger=none"
    with Path("log.txt").open("a") as log, mock.patch.multiple(sys, stdout=log, stderr=log):
        sys.argv = ["recolab", *arguments, *settings]
        main()


@contextmanager
def _workers(folder: str) -> Iterator[list[ProcessPoolExecutor]]:
    unset = {name: text for name, text in os.environ.items() if not name.endswith("_NUM_THREADS")}
    with ExitStack() as afterwards:
        afterwards.enter_context(mock.patch.dict(os.environ, unset, clear=True))
        afterwards.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # new processes inherit it
        start = 1, multiprocessing.get_context("spawn"), os.chdir, (folder,)
        workers = [afterwards.enter_context(ProcessPoolExecutor(*start)) for _ in range(2)]
        for worker in workers:
            afterwards.callback(worker.submit, _end_joblibs_processes)
        yield workers


def _end_joblibs_processes() -> None:
    """A worker's exit would wait five minutes for them."""
    for process in multiprocessing.active_children():
        process.terminate()


@contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    measure(*sys.argv[1:])
