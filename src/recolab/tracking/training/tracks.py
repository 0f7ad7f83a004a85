"""Training the two track solvers, and the choice of the cleaner's cut."""

import logging
from typing import Any

import numpy as np
from torch import Tensor

from recolab.errors import InputError
from recolab.tracking.data.track_coverage import check_event
from recolab.tracking.data.tracks import INPUTS, Label, LabelledTracks
from recolab.tracking.models.selector import Stopwatch
from recolab.tracking.models.tracks.solvers import CLEANER_CUT, ActsSolver, BestFirstSolver
from recolab.tracking.training.examples import Batch, Examples, distinct_tracks, every_track
from recolab.tracking.training.losses import choice_loss, margin_ranking_loss
from recolab.tracking.training.task import RankingTask

log = logging.getLogger(__name__)

FEWEST_FAKES = 10
_KEEP_ALL = -1e6


class ActsTrackTask(RankingTask):
    model: ActsSolver

    def __init__(self, model: ActsSolver, margin: float = 0.05, **settings: Any) -> None:
        super().__init__(model, **settings)
        self.margin = margin

    def examples(self, event: LabelledTracks) -> Examples:
        return every_track(event)

    def prepare(self, sample: Batch) -> None:
        super().prepare(sample)
        for event in self.data.calibration:  # now, and not when the trained solver first selects
            check_event(event.tracks, self.model.min_measurements)

    def loss(self, batch: Batch) -> Tensor:
        scores = self.model.network.logits(batch.rows)[:, 0].sigmoid()
        return margin_ranking_loss(
            scores, batch, self.margin, self.margin, missing_good_score=0.0, extra_count=0
        )


class BestFirstTrackTask(RankingTask):
    """Trains both rankers together. Cleaning may cost `cleaning_loss` of the particles."""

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
        self.fakes: int | None = None

    def examples(self, event: LabelledTracks) -> Examples:
        return distinct_tracks(event, self.model.min_measurements)

    def prepare(self, sample: Batch) -> None:
        super().prepare(sample)
        self.model.cleaner.fit(sample.rows.numpy(), sample.labels.numpy() != Label.FAKE)

    def loss(self, batch: Batch) -> Tensor:
        alone = self.model.network.logits(batch.rows[:, : len(INPUTS)])
        among_rivals = self.model.reranker.logits(batch.rows)
        return choice_loss(alone[:, 0], batch) + choice_loss(among_rivals[:, 0], batch)

    def calibrate(self, events: list[LabelledTracks]) -> None:
        logits, labels = [], []
        for event in events:
            kept = self.model.select_uncleaned(event.tracks, Stopwatch())
            logits.append(self.model.cleaner.raw_logits(event.tracks.features[kept]))
            labels.append(event.labels[kept])
        fake = np.concatenate(labels) == Label.FAKE
        self.fakes = int(fake.sum())
        cut = cleaning_cut(np.concatenate(logits), fake, self.cleaning_loss)
        self.model.cleaner.calibrate(cut, CLEANER_CUT)

    def on_fit_end(self) -> None:
        if self.fakes is not None and self.fakes < FEWEST_FAKES:
            log.info(
                "The cleaner will remove nothing: choosing its cut takes %d fakes that the "
                "selection leaves in the validation events, and there are %d.",
                FEWEST_FAKES,
                self.fakes,
            )


def cleaning_cut(logits: np.ndarray, fake: np.ndarray, loss: float) -> float:
    """The logit below which tracks go: most fakes net of real tracks, for at most `loss` of those.

    With too few fakes to tell, or nothing to gain, it lies below any track.
    """
    if fake.sum() < FEWEST_FAKES:
        return _KEEP_ALL
    order = np.argsort(logits)
    real_lost = np.cumsum(~fake[order])
    gains = np.where(real_lost <= loss * real_lost[-1], np.cumsum(fake[order]) - real_lost, 0)
    last = gains.argmax()
    return float(logits[order[last : last + 2]].mean()) if gains[last] > 0 else _KEEP_ALL
