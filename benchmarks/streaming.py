"""`predict` with the shipped encoder on ever longer GADGET II runs: time and peak memory.

python -m benchmarks.streaming [EVENTS ...]. A million events need 2 GB of temporary disk.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

import recolab
from benchmarks import configs
from benchmarks.timing import in_turns
from recolab.tpc.events import Events
from recolab.tpc.samples import ATTPCROOT_HIT


def main(counts: list[int]) -> None:
    events = configs.data("data.simulation.events=5000").events
    network = recolab.load("tpc_encoder", "cpu")
    (timing,) = in_turns(lambda: network.infer(events))
    print(f"In memory: {len(events) / timing.median:.0f} events a second; {timing}")
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            _write_run(events, count, Path(folder, "run.h5"))
            settings = "experiment=tpc_encoder", "data.path=run.h5", "hydra.run.dir=out"
            start = time.perf_counter()
            command = [sys.executable, "-m", "recolab", "predict", *settings]
            process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            assert status == 0 and len(np.load(f"{folder}/out/embeddings.npy", "r")) == count
        print(
            f"{count:,} events: {seconds:.0f} s, {count / seconds:.0f} a second, "
            f"{usage.ru_maxrss / 1024:.0f} MB"
        )


def _write_run(events: Events, count: int, path: Path) -> None:
    """The same events again and again, under new numbers."""
    records = [np.insert(cloud, 3, 0, axis=1).view(ATTPCROOT_HIT)[:, 0] for cloud in events]
    with h5py.File(path, "w") as file:
        for number, hits in zip(range(count), itertools.cycle(records), strict=False):
            file[f"Event_[{number}]"] = hits


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [100_000, 1_000_000])
