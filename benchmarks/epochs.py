"""An epoch in Lightning's own loop, and its share of waiting for data: python -m benchmarks.epochs

The first STEPS of each are timed, and scaled to the whole epoch. Arguments choose experiments.
"""

import logging
import sys
import time
import warnings
from typing import Any

import numpy as np
from hydra.utils import instantiate
from pytorch_lightning import Callback, Trainer

from benchmarks import configs
from recolab.cli.models import model_to_train

STEPS = 40
WARM_UP = 5
CASES = [
    *(
        (name, f"model.engine={engine}")
        for name in ("tpc", "tpc_paper")
        for engine in ("builtin", "minkowski")
    ),
    ("tpc_encoder",),
    ("tracks",),
    ("seeds",),
]


class Clock(Callback):
    def __init__(self) -> None:
        self.starts: list[float] = []
        self.ends: list[float] = []

    def on_train_batch_start(self, *_: Any) -> None:
        self.starts.append(time.perf_counter())

    def on_train_batch_end(self, *_: Any) -> None:
        self.ends.append(time.perf_counter())


def measure(experiment: str, *overrides: str) -> str:
    config = configs.config(f"experiment={experiment}", *overrides)
    data, clock = instantiate(config.data), Clock()
    recipe = {group: instantiate(config[group]) for group in ("optimizer", "scheduler")}
    task = instantiate(config.task)(model_to_train(config, data)[0], seed=0, **recipe)
    trainer = Trainer(
        max_steps=WARM_UP + STEPS,
        limit_val_batches=0,
        gradient_clip_val=config.trainer.gradient_clip_val,
        callbacks=[clock],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(task, datamodule=data)
    starts, ends = np.array(clock.starts[WARM_UP:]), np.array(clock.ends[WARM_UP - 1 :])
    total, waiting = ends[-1] - ends[0], (starts - ends[:-1]).sum()
    seconds = total / STEPS * trainer.num_training_batches
    return f"{seconds:.3g} s an epoch, {waiting / total:.1%} between steps"


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    for case in CASES:
        if case[0] in sys.argv[1:] or not sys.argv[1:]:
            print(*case, measure(*case), flush=True)
