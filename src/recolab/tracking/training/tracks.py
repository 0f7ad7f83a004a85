"""Training the two track solvers, and the choice of the cleaner's cut."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor
from typing_extensions import override

from recolab.errors import InputError
from recolab.tracking.data.track_coverage import check_event, check_lengths, count_short
from recolab.tracking.data.tracks import INPUTS, Label, LabelledTracks, Tracks
from recolab.tracking.evaluation.rates import Rates, count_tracks
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.models.tracks.solvers import (
    CLEANER_CUT,
    ActsSolver,
    BestFirstSolver,
    TrackSolver,
)
from recolab.tracking.training.examples import Batch, Examples, distinct_tracks, every_track
from recolab.tracking.training.losses import choice_loss, margin_ranking_loss
from recolab.tracking.training.task import RankingTask

log = logging.getLogger(__name__)

FEWEST_FAKES = 10  # from which a cut can be chosen
_KEEP_ALL = -1e6  # a cut below any logit


class TrackTask(RankingTask):
    """What the two track tasks share: how `Trainer.test` and `Trainer.predict` treat a solver."""

    model: TrackSolver

    @override
    def count(self, rates: Rates, event: LabelledTracks, kept: np.ndarray) -> None:
        count_tracks(rates, event, kept)

    @override
    def on_predict_epoch_start(self) -> None:
        self._short = self._total = 0

    @override
    def predict_step(self, batch: tuple[Path, tuple[Tracks, pd.DataFrame]]) -> pd.DataFrame:
        _, (tracks, _) = batch
        self._short += count_short(tracks, self.model.min_measurements)
        self._total += len(tracks)
        return super().predict_step(batch)

    @override
    def on_predict_epoch_end(self) -> None:
        """Raise a `SettingError` if `min_measurements` dropped most tracks of all the events."""
        # Events that are too small for `check_event` may together lose most of their tracks.
        check_lengths(self._short, self._total, self.model.min_measurements)


class ActsTrackTask(TrackTask):
    """Trains an `ActsSolver` with ACTS's margin loss, on a `TrackData`.

    Args:
        model: The solver to train.
        margin: By how much a particle's good track should outscore each of its other tracks.
        settings: The other arguments of `Task`, such as `optimizer` and `scheduler`.
    """

    model: ActsSolver

    def __init__(self, model: ActsSolver, margin: float = 0.05, **settings: Any) -> None:
        super().__init__(model, **settings)
        self.margin = margin

    @override
    def examples(self, event: LabelledTracks) -> Examples:
        return every_track(event)

    @override
    def prepare(self, sample: Batch) -> None:
        """Fit the input scaling, and refuse a `min_measurements` that would drop most tracks."""
        super().prepare(sample)
        for event in self.data.calibration:  # now, and not when the trained solver first selects
            check_event(event.tracks, self.model.min_measurements)

    @override
    def loss(self, batch: Batch) -> Tensor:
        scores = self.model.network.logits(batch.rows)[:, 0].sigmoid()
        return margin_ranking_loss(
            scores, batch, self.margin, self.margin, missing_good_score=0.0, extra_count=0
        )


class BestFirstTrackTask(TrackTask):
    """Trains a `BestFirstSolver` on a `TrackData`.

    The ranker and the reranker learn together to pick each particle's good track. The cleaner is
    fitted once before that, and its cut is chosen after each epoch.

    Args:
        model: The solver to train.
        cleaning_loss: The largest fraction of the selected real tracks that the cleaner's cut may
            remove from the validation events. It is not a loss function.
        settings: The other arguments of `Task`, such as `optimizer` and `scheduler`.
    """

    model: BestFirstSolver

    def __init__(
        self, model: BestFirstSolver, cleaning_loss: float = 0.0005, **settings: Any
    ) -> None:
        if not 0 <= cleaning_loss < 1:
            raise InputError(
                f"task.cleaning_loss is a fraction, such as 0.001, not {cleaning_loss}."
            )
        super().__init__(model, **settings)
        self.cleaning_loss = cleaning_loss
        self._fakes: int | None = None  # that the latest selection left in the validation events

    @override
    def examples(self, event: LabelledTracks) -> Examples:
        return distinct_tracks(event, self.model.min_measurements)

    @override
    def prepare(self, sample: Batch) -> None:
        """Fit the input scaling, and then the cleaner."""
        super().prepare(sample)
        self.model.cleaner.fit(sample.rows.numpy(), sample.labels.numpy() != Label.FAKE)

    @override
    def loss(self, batch: Batch) -> Tensor:
        alone = self.model.network.logits(batch.rows[:, : len(INPUTS)])
        among_competitors = self.model.reranker.logits(batch.rows)
        return choice_loss(alone[:, 0], batch) + choice_loss(among_competitors[:, 0], batch)

    @override
    def calibrate(self, events: list[LabelledTracks]) -> None:
        """Choose the cleaner's cut with `cleaning_cut`, and shift its scores to put that at 0.5."""
        logits, labels = [], []
        for event in events:
            kept = self.model.select_uncleaned(event.tracks, Stopwatch())
            logits.append(self.model.cleaner.raw_logits(event.tracks.features[kept]))
            labels.append(event.labels[kept])
        fake = np.concatenate(labels) == Label.FAKE
        self._fakes = int(fake.sum())
        cut = cleaning_cut(np.concatenate(logits), fake, self.cleaning_loss)
        self.model.cleaner.calibrate(cut, CLEANER_CUT)

    @override
    def on_fit_end(self) -> None:
        """Log a note if the validation events had too few fakes to choose the cleaner's cut."""
        if self._fakes is not None and self._fakes < FEWEST_FAKES:
            log.info(
                "The cleaner will remove nothing: choosing its cut takes %d fakes that the "
                "selection leaves in the validation events, and there are %d.",
                FEWEST_FAKES,
                self._fakes,
            )


def cleaning_cut(logits: np.ndarray, fake: np.ndarray, loss: float) -> float:
    """Choose the logit below which the cleaner removes a track.

    The cut maximises the number of removed fakes less the number of removed real tracks.

    Args:
        logits: The cleaner's logit for each selected track.
        fake: Whether each of these tracks is a fake.
        loss: The largest share of the real tracks that the cut may remove.

    Returns:
        The cut. It is -1e6, which removes nothing, if there are under ten fakes, or if no cut gains
        anything.
    """
    if fake.sum() < FEWEST_FAKES:
        return _KEEP_ALL
    order = np.argsort(logits)
    real_lost, fakes_removed = np.cumsum(~fake[order]), np.cumsum(fake[order])
    gains = np.where(real_lost <= loss * real_lost[-1], fakes_removed - real_lost, 0)
    last = gains.argmax()
    return float(logits[order[last : last + 2]].mean()) if gains[last] > 0 else _KEEP_ALL
