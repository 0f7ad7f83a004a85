"""Epochs in Lightning's own loop, on one thread and on two: python -m benchmarks.epochs [NAME...]

The first STEPS of each experiment are timed, and scaled to the whole epoch.
"""

import logging
import sys
import time
import warnings
from typing import Any

import numpy as np
import torch
from hydra.utils import get_object, instantiate
from pytorch_lightning import Callback, Trainer

from benchmarks import configs

STEPS = 40
WARM_UP = 5
EXPERIMENTS = ("tpc", "tpc_paper", "tpc_encoder", "tpc_tracks", "tracks", "seeds")


class Clock(Callback):
    def __init__(self) -> None:
        self.steps: list[float] = []
        self.epoch = 0.0

    def on_train_epoch_start(self, *_: Any) -> None:
        self.epoch = -time.perf_counter()

    def on_train_batch_end(self, *_: Any) -> None:
        self.steps.append(time.perf_counter())

    def on_train_epoch_end(self, *_: Any) -> None:
        self.epoch += time.perf_counter()


class Training:
    def __init__(self, *overrides: str) -> None:
        logging.disable(logging.INFO)
        warnings.simplefilter("ignore")
        self.config = configs.config(*overrides)
        source, of_training = configs.source_and_training_settings(self.config)
        self.data = instantiate(self.config.datamodule)(source, **of_training)

    def fit(self, threads: int, **limits: int) -> tuple[Clock, Trainer]:
        torch.set_num_threads(threads)
        config, clock = self.config, Clock()
        recipe = {group: instantiate(config[group]) for group in ("optimizer", "scheduler")}
        settings = {key: value for key, value in config.model.items() if key != "_target_"}
        model = get_object(config.model._target_)(**settings | self.data.model_arguments())
        trainer = Trainer(
            accelerator="cpu",
            gradient_clip_val=config.trainer.gradient_clip_val,
            num_sanity_val_steps=0,
            callbacks=[clock],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            **limits,
        )
        trainer.fit(instantiate(config.task)(model, seed=0, **recipe), datamodule=self.data)
        return clock, trainer

    def scaled_epoch(self, threads: int) -> float:
        clock, trainer = self.fit(threads, max_steps=WARM_UP + STEPS, limit_val_batches=0)
        return (clock.steps[-1] - clock.steps[WARM_UP - 1]) / STEPS * trainer.num_training_batches


def second_core() -> float:
    """The time of a whole epoch of `tpc`, with its validation, on one thread over that on two."""
    training = Training("experiment=tpc")
    training.fit(2, max_steps=WARM_UP)
    turns = [[training.fit(n, max_epochs=1)[0].epoch for n in (1, 2)] for _ in range(2)]
    one, two = np.mean(turns, axis=0).tolist()
    print(f"An epoch of tpc: {one:.2f} s on one thread, {two:.2f} s on two", flush=True)
    return one / two


if __name__ == "__main__":
    for name in sys.argv[1:] or EXPERIMENTS:
        training = Training(f"experiment={name}")
        _, one, two = map(training.scaled_epoch, (2, 1, 2))  # the first compiles
        print(f"{name}: {one:.3g} s on one thread, {two:.3g} s on two", flush=True)
