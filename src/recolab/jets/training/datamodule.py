"""Simulated events for training, each with its own scale, cuts, pile-up and detector."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import awkward as ak
import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from recolab.errors import InputError
from recolab.jets.data.arrays import column, flatten_momenta, split_events
from recolab.jets.data.kinematics import (
    azimuth,
    massless,
    pseudorapidity,
    rapidity,
    rotated,
    transverse_momentum,
)
from recolab.jets.models.clustering import count_workers
from recolab.jets.simulation.mixture import FIRST_SEED, between, check_range, plan_mixture
from recolab.jets.simulation.processes import BLOCK, plan_blocks, simulate
from recolab.jets.source import JetData
from recolab.jets.training.examples import Batch, Example, ExampleMaker, collate
from recolab.progress import progress
from recolab.runs.training.sampling import EpochSampler, MakeSampler, batches
from recolab.settings import check_count, check_number

SCALES = (0.86, 1.16)  # of all momenta, which fills the gaps between the simulated masses
JET_CUTS = (0.8, 1.25)  # times the process's own, so that no threshold can be learnt either
OTHER_CUT_SHARE = 1 / 7
CHS_SHARE = 0.5
TOWER = np.array([0.1, np.pi / 32])  # in pseudorapidity and azimuth


class BosonData(LightningDataModule):
    """conf/data/jets_bosons.yaml explains each setting."""

    path = None

    def __init__(
        self,
        *,
        mixture: Mapping[str, Mapping[str, Any] | None],
        events: int,
        validation_share: float,
        test_events: int,
        batch_size: int,
        pileup_share: float,
        pileup: Sequence[float],
        tower_share: float,
        min_particle_pt: float,
        max_eta: float,
        quiet_flow: float = 0.0,  # as in the runs of recolab 0.2, whose settings lack it
        pythia: Sequence[str] = (),
        sampler: MakeSampler = EpochSampler,
        seed: int = 0,
        workers: int | None = None,
    ) -> None:
        super().__init__()
        check_count("data.events", events, least=10)
        check_count("data.test_events", test_events)
        check_count("data.batch_size", batch_size)
        check_number("data.validation_share", validation_share, 1e-6, 0.5)
        check_number("data.pileup_share", pileup_share, 0, 1)
        check_number("data.tower_share", tower_share, 0, 1)
        check_number("data.quiet_flow", quiet_flow, 0)
        check_range("data.pileup", pileup, 1)
        self.test = JetData(
            processes=("light_higgs", "heavy_higgs", "top"),
            events=test_events,
            seed=seed,
            pythia=pythia,
            min_particle_pt=min_particle_pt,
            max_eta=max_eta,
            workers=workers,
        )
        self.cuts = self.test.cuts("top")
        self.planned = plan_mixture(mixture, events, seed, self.test.pythia)
        self.validation_share, self.batch_size, self.sampler = validation_share, batch_size, sampler
        self.pileup_share, self.pileup, self.tower_share = pileup_share, pileup, tower_share
        self.quiet_flow = quiet_flow

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        if command != "train":
            training = "mixture events validation_share batch_size pileup_share pileup tower_share"
            return dict.fromkeys([*training.split(), "quiet_flow"], "outside `train`")
        return {} if self.pileup_share else {"pileup": "while data.pileup_share is 0"}

    def model_arguments(self) -> dict[str, Any]:
        return {"quiet_flow": self.quiet_flow}

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, index: int) -> Batch:
        return Batch(batch.truth, *(values.to(device) for values in batch[1:]))

    def train_dataloader(self) -> DataLoader[Any]:
        examples = self.examples[self._held_back :]
        return self._batches(examples, self.sampler(np.zeros(len(examples))))

    def val_dataloader(self) -> DataLoader[Any]:
        return self._batches(self.examples[: self._held_back], None)

    @cached_property
    def examples(self) -> list[Example]:
        """Shuffled. Each event is there once, so that none is on both sides of the split."""
        examples, rng = [], np.random.default_rng(self.test.seed)
        workers = count_workers(self.test.workers)
        maker = ExampleMaker(rng, self.cuts.max_eta, self.quiet_flow)
        for start in progress(range(0, len(self.planned), workers), "Simulating"):
            blocks, cuts = zip(*self.planned[start : start + workers], strict=True)
            particles, partons = simulate(blocks, workers)
            for momenta, bosons, cut in zip(
                split_events(*flatten_momenta(self._central(particles))),
                _bosons(partons),
                np.repeat(cuts, [block.count for block in blocks]),
                strict=True,
            ):
                if len(bosons) and len(momenta):
                    scale = between(SCALES, rng.random())
                    truth = bosons * [scale, 1, 1, 1, 1], cut * between(JET_CUTS, rng.random())
                    examples.append(self._example(scale * momenta, *truth, maker))
        if len(examples) < 2:
            raise InputError("These events have no bosons that decay to quarks, or no particles.")
        return [examples[k] for k in rng.permutation(len(examples))]

    @property
    def _held_back(self) -> int:
        return max(round(self.validation_share * len(self.examples)), 1)

    @cached_property
    def _collisions(self) -> list[list[np.ndarray]]:
        """Minimum-bias events, whole and without their charged particles."""
        count = min(2 * BLOCK, sum(block.count for block, _ in self.planned))
        blocks = plan_blocks("minimum_bias", count, FIRST_SEED * (self.test.seed + 1))
        pool = self._central(simulate(blocks, count_workers(self.test.workers))[0])
        return [split_events(*flatten_momenta(each)) for each in (pool, pool[~pool.charged])]

    def _batches(self, examples: list[Example], sampler: Any) -> DataLoader[Any]:
        def chosen(rows: list[int]) -> Batch:
            return collate([examples[row] for row in rows])

        return batches(len(examples), self.batch_size, chosen, sampler)

    def _central(self, particles: ak.Array) -> ak.Array:
        momenta, counts = flatten_momenta(particles)
        return particles[ak.unflatten(np.abs(pseudorapidity(momenta)) < self.cuts.max_eta, counts)]

    def _example(
        self, momenta: np.ndarray, bosons: np.ndarray, jet_cut: float, maker: ExampleMaker
    ) -> Example:
        """Draw one event's cut on particles, its detector and its pile-up."""
        rng, least_pt = maker.rng, self.cuts.min_particle_pt
        if rng.random() < OTHER_CUT_SHARE:
            least_pt *= rng.uniform(0, 2)
        pileup = self._pileup(rng) if rng.random() < self.pileup_share else None
        in_towers = rng.random() < self.tower_share
        clean = _seen(momenta, least_pt, in_towers)
        if pileup is None:
            return maker.clean(clean, bosons, jet_cut)
        crowded = _seen(np.concatenate([momenta, pileup]), least_pt, in_towers)
        return maker.with_pileup(crowded, clean, bosons, jet_cut)

    def _pileup(self, rng: np.random.Generator) -> np.ndarray:
        """The particles of a random number of collisions, each turned about the beam."""
        pool = self._collisions[rng.random() < CHS_SHARE]
        count = 1 + rng.poisson(between(self.pileup, rng.random()) - 1)
        drawn = [pool[k] for k in rng.integers(len(pool), size=count)]
        turns = np.repeat(rng.uniform(0, 2 * np.pi, count), list(map(len, drawn)))
        return rotated(np.concatenate(drawn), turns)


def _seen(momenta: np.ndarray, least_pt: float, in_towers: bool) -> np.ndarray:
    """The particles or calorimeter towers above `least_pt`; at least the hardest."""
    pt = transverse_momentum(momenta)
    if in_towers:
        places = np.floor(np.stack([pseudorapidity(momenta), azimuth(momenta)], 1) / TOWER)
        towers, tower = np.unique(places, axis=0, return_inverse=True)
        pt = np.bincount(tower, pt)
        momenta = massless(pt, *((towers + 0.5) * TOWER).T)
    return momenta[pt >= min(least_pt, pt.max())]


def _bosons(partons: ak.Array) -> list[np.ndarray]:
    """Each event's rows of `Truth.bosons`."""
    quarks = partons[partons["boson"] >= 0]
    quarks = quarks[ak.argsort(quarks["boson"])]
    momenta, counts = flatten_momenta(quarks)
    places = np.stack([rapidity(momenta), azimuth(momenta)], axis=1).reshape(-1, 4)
    return split_events(np.column_stack([column(quarks["boson_mass"])[::2], places]), counts // 2)
