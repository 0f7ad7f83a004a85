"""`predict` as users wait for it: its start on tiny files, and its rate on long ones.

python -m benchmarks.commands [EVENTS] gives the long runs another length, in every format.
A million events need 2 GB of temporary disk.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

import recolab
from benchmarks import configs, files
from benchmarks.timing import in_turns

LONG_RUN = 500_000  # events
# For each field: its experiment, what makes a tiny simulation, and the files that this leaves.
TINY = {
    "tpc": ("tpc_encoder", "data.simulation.events=20", "events.h5"),
    "tracks": ("tracks", "data.simulation.events=2 data.simulation.pileup=0", "*tracks_ckf.csv"),
    "jets": ("jets", "data.events=5 data.processes=[top]", "*.hepmc*"),
}


def measure() -> dict[str, float]:
    return start_up() | reading(LONG_RUN, ["hdf5"])


def start_up() -> dict[str, float]:
    """The time of `import torch` over ours, with compiled loops cached and with none."""
    ratios = {}
    for field, (experiment, settings, pattern) in TINY.items():
        with tempfile.TemporaryDirectory() as folder:
            run = partial(_recolab, folder, f"experiment={experiment}")
            run("simulate", "hydra.run.dir=tiny", *settings.split())
            predict = partial(run, "predict", f"data.path={min(Path(folder).rglob(pattern))}")
            torch = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)
            theirs, ours = in_turns(torch, predict, seconds=0)
            first, _ = predict(NUMBA_CACHE_DIR=f"{folder}/empty")
        ratios[f"predict/start/{field}"] = theirs.median / ours.median
        ratios[f"predict/first_start/{field}"] = theirs.median / first
        print(f"{field}: import torch {theirs}, predict {ours}, its first run {first:.1f} s")
    return ratios


def reading(count: int, formats: Iterable[str]) -> dict[str, float]:
    """Events a second of the whole command, over those of `embed` in memory; the lowest."""
    events = configs.data("data.simulation.events=5000").events
    network, several = recolab.load("tpc_encoder", "cpu"), events[np.arange(20_000) % len(events)]
    (timing,) = in_turns(lambda: network.embed(several))
    in_memory, rates = len(several) / timing.median, []
    print(f"In memory: {in_memory:.0f} events a second")
    for name in formats:
        with tempfile.TemporaryDirectory() as folder:
            path = files.write(name, events, count, Path(folder))
            settings = f"data.path={path}", "hydra.run.dir=out", "trainer.accelerator=cpu"
            seconds, peak = _recolab(folder, "experiment=tpc_encoder", "predict", *settings)
            assert len(np.load(f"{folder}/out/embeddings.npy", "r")) == count
        rates.append(count / seconds)
        print(f"{count:,} events in {name}: {rates[-1]:.0f} a second, {peak:.0f} MB", flush=True)
    return {"predict/reading": min(rates) / in_memory}


def _recolab(
    folder: str, experiment: str, command: str, *settings: str, **environment: str
) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "recolab", command, experiment, *settings],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


if __name__ == "__main__":
    print(reading(int(sys.argv[1]) if sys.argv[1:] else LONG_RUN, files.WRITERS))
