"""Training the two seed filters, and the choice of their cut."""

import logging
from typing import Any

import numpy as np
import torch
from scipy.stats import binom
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from recolab.errors import InputError
from recolab.runs.loading import load, shipped_models
from recolab.tracking.data.seeds import LabelledSeeds
from recolab.tracking.data.tracks import Label
from recolab.tracking.models.seeds.context import ContextRanker
from recolab.tracking.models.seeds.filters import ALWAYS, ActsFilter, SeedFilter
from recolab.tracking.models.seeds.graph import MIN_SEED_SCORE
from recolab.tracking.training.examples import (
    LEAD_PT,
    REAL,
    WANTED_PT,
    Batch,
    Examples,
    matched_seeds,
    useful_seeds,
)
from recolab.tracking.training.losses import cover_loss, margin_ranking_loss, useful_loss
from recolab.tracking.training.task import RankingTask

log = logging.getLogger(__name__)

EARLY_STAGE_WEIGHT = 0.3
# What a lost particle costs, where a wasted seed costs 1. A filter that is not told the CKF's cut
# serves slow particles, and must still serve a CKF that counts only the tracks above `FAST_PT`.
SLOW_WEIGHT, FAST_WEIGHT = 10.0, 40.0
FAST_PT = 1.0  # GeV, the cut of ACTS's ODD example
RAISED_SHARE = 0.5  # of the batches, which are trained with a higher cut than their event's
_BEYOND = 1.3 * FAST_PT  # so that many of the raised cuts stop at `FAST_PT` itself


class SeedTask(RankingTask):
    """Shifts the scores so that 0.1 keeps `efficiency` of the particles.

    That holds for new events with this `confidence`; without one, for the validation events.
    """

    model: SeedFilter

    def __init__(
        self,
        model: SeedFilter,
        efficiency: float,
        confidence: float | None = 0.95,
        **settings: Any,
    ) -> None:
        if not 0 < efficiency <= 1:
            raise InputError(f"task.efficiency is a fraction, such as 0.996, not {efficiency}.")
        if confidence is not None and not 0 < confidence < 1:
            raise InputError(f"task.confidence is a fraction, such as 0.9, not {confidence}.")
        super().__init__(model, **settings)
        self.efficiency, self.confidence = efficiency, confidence
        self._shortfalls: dict[str, str] = {}

    def calibrate(self, events: list[LabelledSeeds]) -> None:
        model, network = self.model, self.model.network
        scored = [
            (event, network.raw_logits(model.rows(event.seeds)), model.unjudged(event.seeds)[0])
            for event in events
        ]
        self._shortfalls = {}
        cut, surviving, kept = self._cut("the selection", model, scored)
        network.calibrate(cut, MIN_SEED_SCORE)
        self.log_dict({"val/surviving": surviving, "val/kept": kept}, sync_dist=True)
        if isinstance(network, ContextRanker):
            in_acts = self._cut("ACTS's clustering", ActsFilter.around(network), scored)[0]
            network.acts_allowance.fill_(cut - in_acts)

    def on_fit_end(self) -> None:
        for message in self._shortfalls.values():
            log.warning(message)

    def _cut(self, name: str, selection: SeedFilter, scored: list[Any]) -> tuple[float, ...]:
        """The logit at which to cut, and the shares of particles and of seeds that pass it."""
        seeds = [selection.passing_cuts(event.features, *others) for event, *others in scored]
        particles = np.concatenate(
            [event.best_by_particle(cuts) for (event, *_), cuts in zip(scored, seeds, strict=True)]
        )
        # Unjudged particles survive any cut, and must not buy the others a harder one.
        judged = particles[particles < ALWAYS]
        losses = allowed_losses(len(judged), self.efficiency, self.confidence)
        cut = efficient_cut(judged, max(losses, 0))
        surviving = float(np.mean(particles >= cut))
        if surviving < self.efficiency:
            self._shortfalls[name] = (
                f"No cut reaches task.efficiency={self.efficiency:g}: {name} alone leaves "
                f"{surviving:.4f} of particles."
            )
        elif losses < 0:
            self._shortfalls["few"] = (
                f"The cut may miss task.efficiency={self.efficiency:g}: {len(judged)} validation "
                "particles are too few to be sure of it. Train on more events."
            )
        return cut, surviving, float(np.mean(np.concatenate(seeds) >= cut))


class ActsSeedTask(SeedTask):
    def __init__(
        self,
        model: SeedFilter,
        duplicate_margin: float = 0.2,
        fake_margin: float = 0.4,
        efficiency: float = 0.995,
        confidence: float | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(model, efficiency, confidence, **settings)
        self.margins = (duplicate_margin, fake_margin)

    def examples(self, event: LabelledSeeds) -> Examples:
        return matched_seeds(event, self.model.min_pt)

    def loss(self, batch: Batch) -> Tensor:
        scores = self.model.network.logits(batch.rows)[:, 0].sigmoid()
        return margin_ranking_loss(
            scores, batch, *self.margins, missing_good_score=1.0, extra_count=1
        )


class UsefulSeedTask(SeedTask):
    """With `warm_start`, a network of the shipped one's size starts from its weights."""

    def __init__(
        self,
        model: SeedFilter,
        efficiency: float = 0.992,
        warm_start: bool = True,
        **settings: Any,
    ) -> None:
        super().__init__(model, efficiency, **settings)
        self.warm_start = warm_start

    def prepare(self, sample: Batch) -> None:
        super().prepare(sample)
        network = self.model.network
        if not isinstance(network, ContextRanker):
            return
        if self.warm_start:
            shipped = load(shipped_models()["seeds"], "cpu").network.state_dict()
            if _shapes(shipped) == _shapes(network.state_dict()):
                log.info("Starting from the shipped filter's weights")
                network.load_state_dict(shipped)
        known = self.model.coverage
        network.thresholds.copy_(network.tensor(np.array([known.lowest_pt, known.highest_pt])))

    def examples(self, event: LabelledSeeds) -> Examples:
        return useful_seeds(event, self.model.min_pt)

    def training_step(self, batch: Batch) -> Tensor:
        """A CKF's pT cut only drops tracks, so an event also stands for those of higher cuts."""
        highest, wanted = min(self.model.coverage.highest_pt, FAST_PT), batch.rows[:, WANTED_PT]
        lowest, chance = float(wanted[0]), float(torch.rand(()))
        is_told = isinstance(self.model.network, ContextRanker)  # no other reads the cut
        if is_told and lowest < highest and chance < RAISED_SHARE:
            wanted.fill_(min(lowest * (_BEYOND / lowest) ** (chance / RAISED_SHARE), highest))
        return super().training_step(batch)

    def loss(self, batch: Batch) -> Tensor:
        """The stages learn which seeds are real, then which are useful, then which are needed.

        A real seed need not be wanted, but it shows whose its points are, and so exposes fakes.
        """
        *early, last = stages = [stage[:, 0] for stage in self.model.network.stages(batch.rows)]
        pt, wanted = batch.rows[:, LEAD_PT], batch.rows[:, WANTED_PT]
        good = (batch.labels == Label.GOOD) & (pt >= wanted)
        if not early:  # it keeps all of a particle's seeds, so on average each weighs as a fake
            found = len(batch.particles[good].unique())
            return useful_loss(last, batch, [(good, int(good.sum()) / max(found, 1))])
        demands = [(good, SLOW_WEIGHT), (good & (pt >= FAST_PT), FAST_WEIGHT - SLOW_WEIGHT)]
        losses = [
            binary_cross_entropy_with_logits(stages[0], batch.rows[:, REAL]),
            useful_loss(stages[1], batch, demands),
            *(cover_loss(logits, batch, demands) for logits in stages[2:]),
        ]
        return losses[-1] + EARLY_STAGE_WEIGHT * sum(losses[:-1])


def _shapes(weights: dict[str, Tensor]) -> dict[str, Any]:
    return {name: tensor.shape for name, tensor in weights.items()}


def allowed_losses(particles: int, efficiency: float, confidence: float | None) -> int:
    """How many validation particles the cut may lose; -1 if even none would prove too little.

    A cut that is too hard would lose so few at most 1 - `confidence` of the time.
    """
    if confidence is None:
        return particles - int(np.ceil(efficiency * particles - 1e-9))
    return int(binom.ppf(1 - confidence, particles, 1 - efficiency)) - 1


def efficient_cut(passing_cuts: np.ndarray, losses: int) -> float:
    """The highest cut that all but `losses` of the particles pass; failing that, all that can."""
    descending = np.sort(passing_cuts[np.isfinite(passing_cuts)])[::-1]
    needed = len(passing_cuts) - losses
    # The slack keeps the last particle in when the shifted score is rounded.
    return float(np.min(descending[:needed], initial=descending.max(initial=0.0))) - 1e-4
