"""A user's own classes, which the tests name on the command line."""

import os
import signal
from pathlib import Path

import torch
from pytorch_lightning import Callback

from recolab.runs.results import Results
from recolab.tpc.training.classifier import Classifier


def threads_and_events(data, folder):
    return Results("Job", metrics={"threads": torch.get_num_threads(), "events": len(data.events)})


def write_notes(data, folder):
    (folder / "notes").mkdir()
    (folder / "notes/new.txt").write_text("the run's")
    return Results("Notes", "Written.")


class CountSteps(Callback):
    def __init__(self, file):
        self.file = Path(file)

    def on_train_end(self, trainer, task):
        self.file.write_text(str(trainer.global_step))


class StopAtStep(Callback):
    """Ends the process as a batch system does, once."""

    def __init__(self, step, marker):
        self.step, self.marker = step, Path(marker)

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == self.step and not self.marker.exists():
            self.marker.touch()
            raise SystemExit(128 + signal.SIGTERM)


class SaveWeights(Callback):
    def __init__(self, folder):
        self.folder = Path(folder)

    def on_train_end(self, trainer, task):
        name = f"{trainer.global_rank}_of_{trainer.world_size}_in_{os.getpid()}.pt"
        torch.save(task.state_dict(), self.folder / name)


class Marked(Classifier):
    def validation_step(self, batch):
        self.log("val/marked", 1.0, batch_size=1)
        return super().validation_step(batch)
