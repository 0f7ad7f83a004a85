"""Simulated training events, augmented in momentum scale, cuts, pile-up and granularity."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Sampler
from typing_extensions import override

from recolab.errors import InputError
from recolab.jets.data.kinematics import (
    azimuth,
    massless,
    pseudorapidity,
    rotated,
    transverse_momentum,
)
from recolab.jets.models.clustering import count_workers
from recolab.jets.simulation.mixture import Mixture, check_range, log_interpolate, plan_mixture
from recolab.jets.simulation.processes import BLOCK
from recolab.jets.source import BosonSource
from recolab.jets.training.examples import Batch, Example, ExampleMaker, collate
from recolab.jets.training.reward import BOSON_MASS
from recolab.progress import progress
from recolab.runs.training.sampling import EpochSampler, MakeSampler, batches
from recolab.settings import check_count, check_number

log = logging.getLogger(__name__)

SCALES = (0.86, 1.16)  # of all momenta, which fills the gaps between the simulated masses
JET_CUTS = (0.8, 1.25)  # times the process's own, so that no threshold can be learnt either
OTHER_CUT_SHARE = 1 / 7  # of the events, whose cut on particles is from 0 to twice the usual one
CHS_SHARE = 0.5  # of the events with pile-up, which lose its charged particles
TOWER = np.array([0.1, np.pi / 32])  # a calorimeter tower's size in pseudorapidity and azimuth
MOST_COLLISIONS = 2 * BLOCK  # in the pool that pile-up is drawn from


class BosonData(LightningDataModule):
    """Batches of simulated events with bosons, on which `AffinityModule` trains.

    Each event is augmented once, in `setup`, so all epochs see the same examples.

    Args:
        source: Simulates the events, and holds the seed and the cuts on particles.
        mixture: The processes and their ranges of masses, as `plan_mixture` takes them.
        events: How many events to simulate in all.
        validation_share: The share of the events that is held back for validation.
        batch_size: The events in a batch.
        pileup_share: The share of the events that get pile-up.
        pileup: The range of the mean number of pile-up collisions in those events. Each event's
            mean is drawn from it log-uniformly.
        tower_share: The share of the events that are seen as calorimeter towers.
        quiet_flow: The pile-up density, in GeV per unit area, well below which `build_graph` takes
            the density as 0. It is stored with the network.
        sampler: Makes the sampler that orders the training examples.

    Attributes:
        examples: After `setup`, one example for each usable event, in a random order.
    """

    def __init__(
        self,
        source: BosonSource,
        *,
        mixture: Mixture,
        events: int,
        validation_share: float,
        batch_size: int,
        pileup_share: float,
        pileup: Sequence[float],
        tower_share: float,
        quiet_flow: float = 0.0,  # as in the runs of recolab 0.2, whose settings lack it
        sampler: MakeSampler = EpochSampler,
    ) -> None:
        super().__init__()
        check_count("data.events", events, least=10)
        check_count("data.batch_size", batch_size)
        check_number("data.validation_share", validation_share, 1e-6, 0.5)
        check_number("data.pileup_share", pileup_share, 0, 1)
        check_number("data.tower_share", tower_share, 0, 1)
        check_number("data.quiet_flow", quiet_flow, 0)
        check_range("data.pileup", pileup, 1)
        self.source = source
        self.validation_share = validation_share
        self.batch_size = batch_size
        self.pileup_share = pileup_share
        self.pileup = pileup
        self.tower_share = tower_share
        self.quiet_flow = quiet_flow
        self.sampler = sampler
        self.examples: list[Example] = []

        self._planned = plan_mixture(mixture, events, source.seed, source.test.pythia)
        pool_size = min(MOST_COLLISIONS, sum(block.count for block, _ in self._planned))
        self._pileup_blocks = source.pileup_blocks(pool_size) if pileup_share else []
        self._whole_collisions: list[np.ndarray] = []
        self._neutral_collisions: list[np.ndarray] = []

    def model_arguments(self) -> dict[str, Any]:
        """Return `quiet_flow`, which the network stores to build the same graphs in inference."""
        return {"quiet_flow": self.quiet_flow}

    @override
    def prepare_data(self) -> None:
        """Run Pythia for the signal and pile-up events that the cache on disk lacks."""
        blocks = [block for block, _ in self._planned] + self._pileup_blocks
        log.info("Simulating with Pythia, or taking the events from the cache")
        at_once = count_workers(self.source.workers)
        for start in progress(range(0, len(blocks), at_once), "Simulating"):
            self.source.cache(blocks[start : start + at_once])

    @override
    def setup(self, stage: str) -> None:
        """On the first call, augment each event that has a boson, build its graph, and shuffle."""
        if self.examples:
            return
        if self._pileup_blocks:
            collisions = self.source.collisions(self._pileup_blocks)
            self._whole_collisions, self._neutral_collisions = collisions
        rng = np.random.default_rng(self.source.seed)
        maker = ExampleMaker(rng, self.source.max_eta, self.quiet_flow)
        examples = []
        for block, jet_cut in progress(self._planned, "Building graphs"):
            for momenta, bosons in self.source.boson_events(block):
                if len(bosons) and len(momenta):
                    examples.append(self._varied_example(momenta, bosons, jet_cut, maker))
        if len(examples) < 2:
            raise InputError("These events have no bosons that decay to quarks, or no particles.")
        # Each event is there once, so that none is on both sides of the split.
        self.examples = [examples[k] for k in rng.permutation(len(examples))]

    @override
    def train_dataloader(self) -> DataLoader[Any]:
        """Batch the examples that are not held back, in the order that `sampler` gives."""
        examples = self.examples[self._validation_size :]
        return self._batches(examples, self.sampler(np.zeros(len(examples))))

    @override
    def val_dataloader(self) -> DataLoader[Any]:
        """Batch the first `validation_share` of the examples, in a fixed order."""
        return self._batches(self.examples[: self._validation_size], None)

    @override
    def transfer_batch_to_device(
        self, batch: Batch, device: torch.device, dataloader_idx: int
    ) -> Batch:
        """Move the network's inputs to `device`, and leave the truth in NumPy."""
        # Compiled loops score the steps on the CPU.
        return Batch(batch.truth, batch.inputs.to(device), batch.shakes.to(device))

    @property
    def _validation_size(self) -> int:
        return max(round(self.validation_share * len(self.examples)), 1)

    def _batches(self, examples: list[Example], sampler: Sampler[int] | None) -> DataLoader[Any]:
        def collate_rows(rows: list[int]) -> Batch:
            return collate([examples[row] for row in rows])

        return batches(len(examples), self.batch_size, collate_rows, sampler)

    def _varied_example(
        self, momenta: np.ndarray, bosons: np.ndarray, jet_cut: float, maker: ExampleMaker
    ) -> Example:
        """Draw one event's scale, its cuts on jets and particles, its pile-up and its detector."""
        rng = maker.rng
        scale = log_interpolate(SCALES, rng.random())
        momenta, bosons = scale * momenta, bosons.copy()
        bosons[:, BOSON_MASS] *= scale
        jet_cut *= log_interpolate(JET_CUTS, rng.random())
        least_pt = self.source.min_particle_pt
        if rng.random() < OTHER_CUT_SHARE:
            least_pt *= rng.uniform(0, 2)
        pileup = self._draw_pileup(rng) if rng.random() < self.pileup_share else None
        in_towers = rng.random() < self.tower_share

        clean = _detected(momenta, least_pt, in_towers)
        if pileup is None:
            return maker.clean(clean, bosons, jet_cut)
        crowded = _detected(np.concatenate([momenta, pileup]), least_pt, in_towers)
        return maker.with_pileup(crowded, clean, bosons, jet_cut)

    def _draw_pileup(self, rng: np.random.Generator) -> np.ndarray:
        """Return the particles of a random number of collisions, each turned about the beam."""
        pool = self._neutral_collisions if rng.random() < CHS_SHARE else self._whole_collisions
        count = 1 + rng.poisson(log_interpolate(self.pileup, rng.random()) - 1)
        drawn = [pool[k] for k in rng.integers(len(pool), size=count)]
        angles = np.repeat(rng.uniform(0, 2 * np.pi, count), list(map(len, drawn)))
        return rotated(np.concatenate(drawn), angles)


def _detected(momenta: np.ndarray, least_pt: float, in_towers: bool) -> np.ndarray:
    """Return the particles or calorimeter towers above `least_pt`, and at least the hardest."""
    pt = transverse_momentum(momenta)
    if in_towers:
        places = np.floor(np.stack([pseudorapidity(momenta), azimuth(momenta)], 1) / TOWER)
        towers, tower = np.unique(places, axis=0, return_inverse=True)
        pt = np.bincount(tower, pt)
        momenta = massless(pt, *((towers + 0.5) * TOWER).T)
    return momenta[pt >= min(least_pt, pt.max())]
