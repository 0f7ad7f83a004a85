"""Training the two seed filters, and the choice of their cut."""

import logging
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from recolab.errors import InputError
from recolab.tracking.data.examples import Batch, Examples, matched_seeds, useful_seeds
from recolab.tracking.models.filters import ALWAYS, MIN_SEED_SCORE, SeedFilter
from recolab.tracking.seeds.candidates import LabelledSeeds
from recolab.tracking.tracks.candidates import Label
from recolab.tracking.training.losses import margin_ranking_loss
from recolab.tracking.training.task import RankingTask

log = logging.getLogger(__name__)


class SeedTask(RankingTask):
    """Shifts the scores so that 0.1 keeps `efficiency` of the validation events' particles."""

    model: SeedFilter

    def __init__(self, model: SeedFilter, efficiency: float = 0.9955, **settings: Any) -> None:
        if not 0 < efficiency <= 1:
            raise InputError(f"task.efficiency is a fraction, such as 0.996, not {efficiency}.")
        super().__init__(model, **settings)
        self.efficiency = efficiency
        self.reached = efficiency

    def calibrate(self, events: list[LabelledSeeds]) -> None:
        model, network = self.model, self.model.network
        seeds = [
            model.passing_cuts(
                e.features, network.raw_logits(e.features), model.unjudged(e.seeds)[0]
            )
            for e in events
        ]
        particles = np.concatenate(list(map(LabelledSeeds.best_by_particle, events, seeds)))
        # Unjudged particles survive any cut, and must not buy the others a harder one.
        cut = efficient_cut(particles[particles < ALWAYS], self.efficiency)
        network.calibrate(cut, MIN_SEED_SCORE)
        self.reached = float(np.mean(particles >= cut))
        kept = float(np.mean(np.concatenate(seeds) >= cut))
        self.log_dict({"val/surviving": self.reached, "val/kept": kept}, sync_dist=True)

    def on_fit_end(self) -> None:
        if self.reached < self.efficiency:
            log.warning(
                "No cut reaches task.efficiency=%g: the selection alone leaves %.4f of particles.",
                self.efficiency,
                self.reached,
            )


class ActsSeedTask(SeedTask):
    def __init__(
        self,
        model: SeedFilter,
        duplicate_margin: float = 0.2,
        fake_margin: float = 0.4,
        efficiency: float = 0.995,
        **settings: Any,
    ) -> None:
        super().__init__(model, efficiency, **settings)
        self.margins = (duplicate_margin, fake_margin)

    def examples(self, event: LabelledSeeds) -> Examples:
        return matched_seeds(event, self.model.min_pt)

    def loss(self, batch: Batch) -> Tensor:
        scores = self.model.network.logits(batch.rows)[:, 0].sigmoid()
        return margin_ranking_loss(
            scores, batch, *self.margins, missing_good_score=1.0, extra_count=1
        )


class UsefulSeedTask(SeedTask):
    def examples(self, event: LabelledSeeds) -> Examples:
        return useful_seeds(event, self.model.min_pt)

    def loss(self, batch: Batch) -> Tensor:
        logits = self.model.network.logits(batch.rows)[:, 0]
        useful = (batch.labels == Label.GOOD).to(logits.dtype)
        return binary_cross_entropy_with_logits(logits, useful, batch.weights)


def efficient_cut(passing_cuts: np.ndarray, efficiency: float) -> float:
    """The highest cut that `efficiency` of the particles pass; failing that, all that can."""
    descending = np.sort(passing_cuts[np.isfinite(passing_cuts)])[::-1]
    needed = int(np.ceil(efficiency * len(passing_cuts) - 1e-9))
    # The slack keeps the last particle in when the shifted score is rounded.
    return float(np.min(descending[:needed], initial=descending.max(initial=0.0))) - 1e-4
