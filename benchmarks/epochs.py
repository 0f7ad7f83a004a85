"""An epoch in Lightning's own loop, and its share of waiting for data: python -m benchmarks.epochs

The first STEPS of each are timed, and scaled to the whole epoch. Arguments choose experiments.
"""

import logging
import sys
import time
import warnings
from typing import Any

from hydra.utils import get_object, instantiate
from pytorch_lightning import Callback, Trainer

from benchmarks import configs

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
        self.ends: list[float] = []

    def on_train_batch_end(self, *_: Any) -> None:
        self.ends.append(time.perf_counter())


def measure(experiment: str, *overrides: str) -> str:
    config = configs.config(f"experiment={experiment}", *overrides)
    source, of_training = configs.source_and_training_settings(config)
    data, clock = instantiate(config.datamodule)(source, **of_training), Clock()
    recipe = {group: instantiate(config[group]) for group in ("optimizer", "scheduler")}
    settings = {key: value for key, value in config.model.items() if key != "_target_"}
    model = get_object(config.model._target_)(**settings | data.model_arguments())
    task = instantiate(config.task)(model, seed=0, **recipe)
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
    seconds = (clock.ends[-1] - clock.ends[WARM_UP - 1]) / STEPS * trainer.num_training_batches
    start = time.perf_counter()
    for _ in data.train_dataloader():
        pass
    return f"{seconds:.3g} s an epoch, {(time.perf_counter() - start) / seconds:.1%} of it for data"


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    for case in CASES:
        if case[0] in sys.argv[1:] or not sys.argv[1:]:
            print(*case, measure(*case), flush=True)
