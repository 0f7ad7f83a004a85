"""`predict` as users wait for it: its start on tiny files, and its rate on long ones.

python -m benchmarks.commands [EVENTS [FORMAT...]] gives the long runs another length, or only some
formats. A million events need 2.5 GB of temporary disk.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import recolab
from benchmarks import configs, files
from benchmarks.timing import in_turns

LONG_RUN = 200_000  # events
DISTINCT = 5000  # events, which a long run repeats
MOST_TRACES = 30_000  # events of raw traces, which take 40 kB each
BRIEF_TRAINING = "data.simulation.events=2000 trainer.max_epochs=1 evaluator=[] exporter=null"
# For each field: its experiment, what makes a tiny simulation, and the files that this leaves.
TINY = {
    "tpc": ("tpc_encoder", "data.simulation.events=20", "events.h5"),
    "tracks": ("tracks", "data.simulation.events=2 data.simulation.pileup=0", "*tracks_ckf.csv"),
    "jets": ("jets", "data.events=5 data.processes=[top]", "*.hepmc*"),
}


def measure() -> dict[str, float]:
    return start_up() | reading(LONG_RUN, list(files.WRITERS))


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


def reading(count: int, formats: Sequence[str]) -> dict[str, float]:
    """Events a second of the whole command, over those of `embed` in memory just before it.

    The shipped encoder reads every format, and a briefly trained default classifier the first.
    `after_start` leaves out the time for a file of 5,000 events, which longer runs approach.
    """
    events, ratios = configs.data(f"data.simulation.events={DISTINCT}").events, {}
    several = events[np.arange(20_000) % DISTINCT]
    with tempfile.TemporaryDirectory() as folder:
        _recolab(folder, "experiment=tpc", "train", "hydra.run.dir=new", *BRIEF_TRAINING.split())
        models = {
            "encoder": "tpc_encoder",
            "classifier": str(next(Path(folder).rglob("best.ckpt"))),
        }
        short = files.write("parquet", events, DISTINCT, Path(folder))
        starts = {
            kind: min(_predict(model, short, DISTINCT)[0] for _ in range(2))
            for kind, model in models.items()
        }
        for name in formats:
            length = min(count, MOST_TRACES) if name == "traces" else count
            settings = [f"data.reader.gadget.mm_per_bucket={files.MM_PER_BUCKET}"] * (
                name == "traces"
            )
            with tempfile.TemporaryDirectory() as other_folder:
                path = files.write(name, events, length, Path(other_folder))
                for kind in models if name == formats[0] else ["encoder"]:
                    embed = partial(recolab.load(models[kind], "cpu").embed, several)
                    in_memory = len(several) / in_turns(embed, seconds=2)[0].median
                    seconds, peak = _predict(models[kind], path, length, *settings)
                    whole, later = length / seconds, (length - DISTINCT) / (seconds - starts[kind])
                    ratios[f"predict/reading/{kind}/{name}"] = whole / in_memory
                    ratios[f"predict/reading_after_start/{kind}/{name}"] = later / in_memory
                    print(
                        f"{kind}, {length:,} events in {name}: {whole:.0f} a second, {later:.0f} "
                        f"after {starts[kind]:.1f} s, {in_memory:.0f} in memory; {peak:.0f} MB",
                        flush=True,
                    )
    return ratios


def _predict(checkpoint: str, path: Path, count: int, *settings: str) -> tuple[float, float]:
    """The seconds and the peak memory in MB of `predict`, on a file of `count` events."""
    with tempfile.TemporaryDirectory() as folder:
        given = f"data.path={path}", "hydra.run.dir=out", "trainer.accelerator=cpu", *settings
        measured = _recolab(folder, f"checkpoint={checkpoint}", "predict", *given)
        assert len(np.load(f"{folder}/out/embeddings.npy", "r")) == count
    return measured


def _recolab(
    folder: str, model: str, command: str, *settings: str, **environment: str
) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "recolab", command, model, *settings],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


if __name__ == "__main__":
    events = int(sys.argv[1]) if sys.argv[1:] else LONG_RUN
    for key, ratio in reading(events, sys.argv[2:] or list(files.WRITERS)).items():
        print(f"{key:<56}{ratio:6.2f}")
