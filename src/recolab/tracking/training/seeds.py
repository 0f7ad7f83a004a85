"""Training the two seed filters, and the choice of their cut."""

import logging
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.stats import binom
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from typing_extensions import override

from recolab.errors import InputError
from recolab.tracking.data.seeds import LabelledSeeds
from recolab.tracking.data.tracks import Label
from recolab.tracking.evaluation.rates import Rates, count_seeds
from recolab.tracking.loading import load_filter
from recolab.tracking.models.seeds.context import SIEVED, ContextRanker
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
from recolab.tracking.training.task import RankingTask, joined_events

log = logging.getLogger(__name__)

EARLY_STAGE_WEIGHT = 0.3  # of the loss of each stage before the last
# What a lost particle costs, where a wasted seed costs 1. A filter that is not told the CKF's cut
# serves slow particles, and must still serve a CKF that counts only the tracks above `FAST_PT`.
SLOW_WEIGHT, FAST_WEIGHT = 10.0, 40.0
FAST_PT = 1.0  # GeV, the cut of ACTS's ODD example
RAISED_SHARE = 0.5  # of the batches, which are trained with a higher cut than their event's
_BEYOND = 1.3 * FAST_PT  # so that many of the raised cuts stop at `FAST_PT` itself


class _ScoredEvent(NamedTuple):
    event: LabelledSeeds
    logits: np.ndarray
    unjudged: np.ndarray  # a mask of the seeds that are kept at any cut


class _Cut(NamedTuple):
    logit: float
    surviving: float  # the share of the particles that pass
    kept: float  # the share of the seeds that pass


class SeedTask(RankingTask):
    """The base of both seed tasks, which chooses the filter's cut after each validation.

    It finds the highest cut that reaches `efficiency`, and then shifts the network's scores so that
    this cut lies at 0.1, ACTS's default. `model.min_score` is not changed.

    The fractions of the particles and of the seeds that pass the cut are logged as `val/surviving`
    and `val/kept`.

    Args:
        model: The filter to train.
        efficiency: The share of the particles that the cut is to let survive.
        confidence: The confidence level at which new events must reach `efficiency`, so that few
            validation events give a looser cut. With None, the validation events just reach it.
        settings: The other arguments of `Task`, such as `optimizer` and `scheduler`.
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
        self._shortfalls: dict[str, str] = {}  # warnings about the latest cut

    @override
    def count(self, rates: Rates, event: LabelledSeeds, kept: np.ndarray) -> None:
        count_seeds(rates, event, kept)

    @override
    def calibrate(self, events: list[LabelledSeeds]) -> None:
        """Choose the cut, shift the scores to put it at 0.1, and log what passes."""
        model, network, scored = self.model, self.model.network, []
        for event in events:
            logits = network.raw_logits(model.network_input(event.seeds))
            logits = np.where(logits > SIEVED, logits, -np.inf)
            unjudged, _ = model.find_out_of_domain(event.seeds)
            scored.append(_ScoredEvent(event, logits, unjudged))
        self._shortfalls = {}
        cut = self._choose_cut("the selection", model, scored)
        network.calibrate(cut.logit, MIN_SEED_SCORE)
        self.log_dict({"val/surviving": cut.surviving, "val/kept": cut.kept}, sync_dist=True)
        if isinstance(network, ContextRanker):
            in_acts = self._choose_cut("ACTS's clustering", ActsFilter.with_ranker(network), scored)
            network.acts_allowance.fill_(cut.logit - in_acts.logit)

    @override
    def on_fit_end(self) -> None:
        """Warn if the last cut missed `efficiency`, or rested on too few particles."""
        for message in self._shortfalls.values():
            log.warning(message)

    def _choose_cut(self, name: str, selection: SeedFilter, scored: list[_ScoredEvent]) -> _Cut:
        """Find the highest cut at which this `selection` reaches the efficiency."""
        seed_cuts, particle_cuts = [], []
        for event, logits, unjudged in scored:
            seed_cuts.append(selection.passing_cuts(event.features, logits, unjudged))
            particle_cuts.append(event.best_by_particle(seed_cuts[-1]))
        seeds, particles = np.concatenate(seed_cuts), np.concatenate(particle_cuts)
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
        return _Cut(cut, surviving, float(np.mean(seeds >= cut)))


class ActsSeedTask(SeedTask):
    """Trains an `ActsFilter` with ACTS's margin loss, on a `SeedData`.

    Args:
        model: The filter to train.
        duplicate_margin: By how much a particle's good seed should outscore each duplicate.
        fake_margin: By how much it should outscore each fake.
        efficiency: The share of the particles that the cut is to let survive.
        confidence: The confidence level at which new events must reach `efficiency`. With None, the
            validation events just reach it.
        settings: The other arguments of `Task`, such as `optimizer` and `scheduler`.
    """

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

    @override
    def examples(self, event: LabelledSeeds) -> Examples:
        return matched_seeds(event, self.model.min_pt)

    @override
    def loss(self, batch: Batch) -> Tensor:
        scores = self.model.network.logits(batch.rows)[:, 0].sigmoid()
        return margin_ranking_loss(
            scores, batch, *self.margins, missing_good_score=1.0, extra_count=1
        )


class UsefulSeedTask(SeedTask):
    """Trains a `BestFirstFilter` to keep one seed that leads to each particle, on a `SeedData`.

    The network's stages learn in turn which seeds are real, which lead to a wanted track, and which
    one of those each particle needs. A real seed need not be wanted, but it shows which particle
    its space points belong to, and so exposes the fakes that use them.

    Args:
        model: The filter to train. `recolab.load("seeds")` gives a start from the shipped weights,
            which needs far fewer events than a new `BestFirstFilter()` does.
        efficiency: The share of the particles that the cut is to let survive.
        settings: The `confidence` of `SeedTask`, and the other arguments of `Task`, such as
            `optimizer` and `scheduler`.
    """

    def __init__(self, model: SeedFilter, efficiency: float = 0.992, **settings: Any) -> None:
        super().__init__(model, efficiency, **settings)

    @override
    def prepare(self, sample: Batch) -> None:
        """Fit a new network's input scaling, and set the range of the wanted pT."""
        network, coverage = self.model.network, self.model.coverage
        if not network.has_scaling:  # trained weights only work with the scaling that they know
            super().prepare(sample)
        if isinstance(network, ContextRanker):
            network.thresholds.copy_(torch.tensor([coverage.lowest_pt, coverage.highest_pt]))

    @override
    def examples(self, event: LabelledSeeds) -> Examples:
        return useful_seeds(event, self.model.min_pt)

    @override
    def training_step(self, batch: Batch) -> Tensor:
        """Take a step, in half of the batches with a wanted pT that is raised at random.

        It is raised to at most 1 GeV, and never beyond the highest of the training events.
        """
        # A CKF's pT cut only drops tracks, so an event also stands for those of higher cuts.
        wanted = batch.rows[:, WANTED_PT]
        own_cut, highest_cut = float(wanted[0]), min(self.model.coverage.highest_pt, FAST_PT)
        chance = float(torch.rand(()))
        reads_cut = isinstance(self.model.network, ContextRanker)
        if reads_cut and own_cut < highest_cut and chance < RAISED_SHARE:
            raised_cut = own_cut * (_BEYOND / own_cut) ** (chance / RAISED_SHARE)
            wanted.fill_(min(raised_cut, highest_cut))
        return super().training_step(batch)

    @override
    def loss(self, batch: Batch) -> Tensor:
        stages = [logits[:, 0] for logits in self.model.network.stages(batch.rows)]
        pt, wanted = batch.rows[:, LEAD_PT], batch.rows[:, WANTED_PT]
        is_seen = stages[0] > SIEVED
        good = (batch.labels == Label.GOOD) & (pt >= wanted) & is_seen
        if len(stages) == 1:
            # A network without rounds keeps all of a particle's seeds, so on average each of them
            # weighs as much as a fake.
            seeds_per_particle = int(good.sum()) / max(len(batch.particles[good].unique()), 1)
            return useful_loss(stages[0], batch, [(good, seeds_per_particle)])
        demands = [(good, SLOW_WEIGHT), (good & (pt >= FAST_PT), FAST_WEIGHT - SLOW_WEIGHT)]
        losses = [
            binary_cross_entropy_with_logits(stages[0], batch.rows[:, REAL] * is_seen),
            useful_loss(stages[1], batch, demands),
            *(cover_loss(logits, batch, demands) for logits in stages[2:]),
        ]
        return losses[-1] + EARLY_STAGE_WEIGHT * sum(losses[:-1])


def adapt(parent: SeedFilter, of_data: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the constructor arguments and weights that a new filter takes from a trained one.

    The experiment `seeds` names this function as its `adapter`. The new filter describes only its
    own training's seeds in `trained_on`, but remembers the events of both trainings. It does not
    take over `min_pt`, which is the cut of the parent's track finding.

    Args:
        parent: The trained filter.
        of_data: The `model_arguments()` of the `SeedData` that the new training uses.
    """
    seen = of_data["seen_events"]
    # Nobody holds the shipped filter's events, and a run must resume after that filter is renewed.
    if parent.seen_events != load_filter().seen_events:
        seen = joined_events(parent.seen_events, seen)
    return of_data | {"seen_events": seen, "min_pt": None}, parent.state_dict()


def allowed_losses(particles: int, efficiency: float, confidence: float | None) -> int:
    """Work out how many of the validation particles a cut may lose.

    Args:
        particles: The number of validation particles.
        efficiency: The share of the particles that is to survive.
        confidence: With None, the validation particles themselves just reach `efficiency`.
            Otherwise the allowance is so small that a cut whose true efficiency is too low would
            stay within it at most 1 - `confidence` of the time.

    Returns:
        The number of particles, or -1 if they are so few that even losing none would not reach the
        `confidence`.
    """
    if confidence is None:
        return particles - int(np.ceil(efficiency * particles - 1e-9))
    return int(binom.ppf(1 - confidence, particles, 1 - efficiency)) - 1


def efficient_cut(passing_cuts: np.ndarray, losses: int) -> float:
    """Find the highest cut that loses at most `losses` particles, or else as few as possible.

    Args:
        passing_cuts: For each particle, the highest cut that it survives; -inf if it survives none.
        losses: How many particles may be lost.
    """
    descending = np.sort(passing_cuts[np.isfinite(passing_cuts)])[::-1]
    needed = len(passing_cuts) - losses
    # The slack keeps the last particle in when the shifted score is rounded.
    return float(np.min(descending[:needed], initial=descending.max(initial=0.0))) - 1e-4
