"""The LightningModule that the tasks of all four experiments extend."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor
from typing_extensions import override

from recolab.errors import InputError
from recolab.runs.task import Task
from recolab.tracking.evaluation.rates import Rate, Rates
from recolab.tracking.models.networks import RowNetwork
from recolab.tracking.models.selector import SeenEvents, Selector, Stopwatch
from recolab.tracking.training.datamodule import EventData
from recolab.tracking.training.examples import Batch, Examples

SCALING_ROWS = 200_000  # that the input scaling is fitted to, at most
SMALL_BATCH = 30_000  # rows


class RankingTask(Task):
    """Trains, tests and applies a track solver or a seed filter, on a `TrackData` or `SeedData`.

    `Trainer.fit` fits the input scaling before training, and sets the model's cut after each epoch.
    Both live in the networks' buffers, so every checkpoint has the cut that suits its weights.

    `Trainer.test` runs the whole selection, and logs the rates of the evaluator's report as
    fractions: `test/found`, `test/best`, `test/duplicates` and `test/fakes` for tracks, and
    `test/kept` and `test/surviving` for seeds. `Trainer.predict` returns, for each event, the
    DataFrame that `model.predict` gives for the event's file.
    """

    model: Selector

    def examples(self, event: Any) -> Examples:
        """Pick from a labelled event the rows that the loss needs."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        """Compute the loss of a batch, as one number."""
        raise NotImplementedError

    def count(self, rates: Rates, event: Any, kept: np.ndarray) -> None:
        """Add to `rates` one labelled event, of whose candidates the model `kept` these indices."""
        raise NotImplementedError

    def prepare(self, sample: Batch) -> None:
        """Fit what needs no gradient, such as the input scaling, to a sample of training rows."""
        for module in self.model.modules():
            if isinstance(module, RowNetwork):
                module.fit_scaling(sample.rows.numpy())

    def calibrate(self, events: list[Any]) -> None:
        """Choose the model's cuts on these labelled validation events, if it has any cuts."""

    @property
    def data(self) -> EventData:
        """The DataModule that the Trainer was given."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, EventData):
            raise InputError("Give the Trainer a SeedData or a TrackData, and not its loaders.")
        return data

    @override
    def setup(self, stage: str) -> None:
        """Before a fit, record the events in the model, and call `prepare` on a training sample."""
        data = self.data  # in every stage, so that bare loaders are refused early
        if self.trainer.precision != "32-true":
            raise InputError(
                f"A ranker computes in float32, as ACTS does, and not in {self.trainer.precision}. "
                "Leave the trainer's precision out."
            )
        if stage == "fit":
            of_data = data.model_arguments()
            # A model that is trained further has still seen its earlier events.
            seen = joined_events(self.model.seen_events, of_data["seen_events"])
            self.model.remember_training(seen, of_data["trained_on"])
            self.prepare(data.training.sample(SCALING_ROWS))

    @override
    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Also restore the model's record of its training events, unless a fit is resuming."""
        super().on_load_checkpoint(checkpoint)
        # With `ckpt_path=`, Lightning restores the weights alone. Their record belongs with them.
        stored = checkpoint.get("recolab", {}).get("arguments", {})
        is_resuming = self._trainer is not None and self.trainer.state.fn == "fit"
        if "seen_events" in stored and not is_resuming:
            self.model.remember_training(stored["seen_events"], stored.get("trained_on"))

    @override
    def is_small_step(self, batch: Batch) -> bool:
        """Tell whether the batch has too few rows to repay more threads."""
        return len(batch.rows) < SMALL_BATCH

    @override
    def training_step(self, batch: Batch) -> Tensor:
        loss = self.loss(batch)
        self.log_epoch({"train/loss": loss}, len(batch.sizes))
        return loss

    @override
    def validation_step(self, batch: Batch) -> None:
        self.log_epoch({"val/loss": self.loss(batch)}, len(batch.sizes))

    @override
    def on_validation_epoch_end(self) -> None:
        """Choose the model's cuts anew with `calibrate`."""
        self.calibrate(self.data.calibration)

    @override
    def on_test_epoch_start(self) -> None:
        self._test_rates: Rates = defaultdict(Rate)

    @override
    def test_step(self, batch: tuple[Path, Any]) -> None:
        """Run the whole selection on one event, and add the outcome to the test's rates."""
        _, event = batch
        self.count(self._test_rates, event, self.model.select(event.candidates))

    @override
    def on_test_epoch_end(self) -> None:
        """Log each rate over all test events as `test/<rate>`."""
        values = {f"test/{name}": rate.estimate.value for name, rate in self._test_rates.items()}
        self.log_dict(values, sync_dist=True)

    @override
    def predict_step(self, batch: tuple[Path, tuple[Any, pd.DataFrame]]) -> pd.DataFrame:
        """Return the table that `model.predict` gives for one event's file."""
        file, (candidates, rows) = batch
        verdict = self.model.judge(candidates, Stopwatch())
        return self.model.tabulate(file, candidates, rows, verdict)


def joined_events(earlier: SeenEvents, later: SeenEvents) -> SeenEvents:
    """Join the fingerprints of two trainings' events, under "training" and under "validation"."""
    return {part: list(dict.fromkeys([*earlier[part], *later[part]])) for part in later}
