"""The `LightningDataModule` of an encoder, which learns from simulations or runs without labels."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Sampler
from typing_extensions import override

from recolab.configs import read_config
from recolab.errors import InputError
from recolab.runs.training.sampling import EpochSampler, MakeSampler, batches
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events
from recolab.tpc.readers.reader import EventSource
from recolab.tpc.simulation.hit_truth import HIT_TRUTH
from recolab.tpc.source import TpcSource, source_of
from recolab.tpc.training.datamodule import BaseTpcData
from recolab.tpc.training.examples import training_units

# The columns of the simulation's truth that the encoder learns to predict.
COUNTS = ("tracks", "particles", "protons", "alphas")
AMOUNTS = ("energy", "second_energy", "length", "second_length")
MOST_COUNTED = 5  # a higher count is taken as this one
FEWEST_EVENTS = 20


class Part(NamedTuple):
    """The events of a batch that come from one `Pool`.

    Attributes:
        points: (hits, 4): x, y, z in mm and charge, event after event. A simulation with `per_hit`
            adds a fifth column: the hit's true track, or -1 for noise.
        lengths: (events,): the number of hits of each event.
        counts: (events, 4): the true numbers of tracks, particles, protons and alphas, each capped
            at 5. Real events have no columns.
        amounts: (events, 4): the true energies and lengths that `AMOUNTS` names, compressed by
            asinh and standardised within the pool. Real events have no columns.
    """

    points: torch.Tensor
    lengths: torch.Tensor
    counts: torch.Tensor
    amounts: torch.Tensor


@dataclass(frozen=True, eq=False)
class Pool:
    """The events of one simulation with their truth, or the events of the user's runs.

    Attributes:
        detector: Where the events come from.
        views: The augmentation that training applies to these events.
        events: The hits.
        counts: As in `Part`, for all events.
        amounts: As in `Part`, for all events.
        tracks: (hits,): each hit's true track, or -1 for noise. None if that is not known.
    """

    detector: Detector
    views: Augmentation
    events: Events
    counts: np.ndarray
    amounts: np.ndarray
    tracks: np.ndarray | None = None

    def part(self, rows: np.ndarray) -> Part:
        """Return the events in these rows as tensors."""
        events = self.events[rows]
        points = events.points
        if self.tracks is not None:
            points = np.column_stack([points, self.tracks[self.events.hits_of(rows)]])
        arrays = points, events.lengths, self.counts[rows], self.amounts[rows]
        return Part(*map(torch.from_numpy, arrays))


class CorpusData(BaseTpcData):
    """Events on which `Pretraining` trains an encoder without labels.

    With files, as in `CorpusData("run.h5")`, it trains on their events. Labelled events, up to half
    of all, are kept out so that probes can be scored on them. Without files, it trains on the
    simulations of `corpus`. A batch is a list with one `Part` for each of `pools`.

    Args:
        path: A `TpcSource`, or the `path` of one: anything that `read` takes, or None.
        corpus: The simulations to train on, by name; one that is None is left out. With None, they
            are those of `shipped_corpus`, and a number such as `simulation=2000` scales them to
            that many events in all. With files, `corpus` is not used.
        batch_size: The number of events in a step.
        validation_share: The share of the events that is held out to choose the best epoch. At
            least 64 events are held out, or a quarter of all if that is fewer.
        test_share: Unused, since an encoder is tested by probes. The commands refuse it.
        sampler: Makes the sampler of the training from each example's pool. With None, every
            example comes once in an epoch.
        seed: Seeds the split, the choice of events that are kept for probes, and the default
            sampler.
        **source_settings: The other arguments of `TpcSource`, as for `TpcData`.
    """

    def __init__(
        self,
        path: TpcSource | EventSource | None = None,
        *,
        corpus: Mapping[str, TpcSource | BaseTpcData | None] | None = None,
        batch_size: int = 192,
        validation_share: float = 0.03,
        test_share: float = 0.2,
        sampler: MakeSampler | None = None,
        seed: int = 0,
        **source_settings: Any,
    ) -> None:
        source = TpcSource.of(path, source_settings)
        if source.is_simulated and "views" in source_settings:
            raise InputError(
                "views= has no effect without files. Give it to each source of corpus."
            )
        sampler = sampler or partial(EpochSampler, seed=seed, balanced=False)
        super().__init__(source, batch_size, validation_share, test_share, sampler, seed)
        size = source_settings.get("simulation")
        if size is not None and (corpus is not None or not isinstance(size, Integral)):
            raise InputError(
                "simulation= takes only a number of events here, which scales the default corpus. "
                "Give other changes to each source of corpus=."
            )
        if corpus is None and source.is_simulated:
            corpus = shipped_corpus(None if size is None else int(size))
        self.corpus: dict[str, TpcSource] = {
            name: source_of(member) for name, member in (corpus or {}).items() if member is not None
        }

    @cached_property
    def pools(self) -> list[Pool]:
        """The events to train and validate on: a pool for each simulation, or one for all files.

        Raises:
            InputError: The files leave fewer than 20 events with hits.
        """
        if self.source.is_simulated:
            return [_simulated_pool(member) for member in self.corpus.values()]
        events = self.events[~self._kept_for_probes() & (self.events.lengths > 0)]
        if len(events) < FEWEST_EVENTS:
            raise InputError(
                f"{self.source.path} leaves {len(events)} events to train on, and {FEWEST_EVENTS} "
                "are the fewest that can be split. Give more runs."
            )
        no_truth = np.empty((len(events), 0), np.float32)
        return [Pool(self.detector, self.source.views, events, no_truth, no_truth)]

    def model_arguments(self) -> dict[str, Any]:
        """Return what an encoder must know of these data, as in `Encoder(**model_arguments())`.

        The keys are `detector`, `charges` (the training's calibration, or None), an empty list of
        `classes`, and `seen`: the fingerprints of the user's events that it learns from, which
        later probes leave out.
        """
        if self.source.is_simulated:
            # The probes simulate with other seeds, so only a user's events need remembering.
            seen = np.empty(0, np.int64)
            own = [member for member in self.corpus.values() if member.detector == self.detector]
            charges = training_units(own[0]) if own else None
        else:
            seen = self.pools[0].events.fingerprints()
            # An embedding follows no estimated calibration, so only a given one tells the units.
            charges = training_units(self.source) if self.source.calibration.in_mev else None
        detector = asdict(self.detector)
        return {"classes": [], "detector": detector, "seen": torch.tensor(seen), "charges": charges}

    @override
    def prepare_data(self) -> None:
        """Simulate each member of the corpus into the disk cache. With files, do nothing."""
        if self.source.is_simulated:
            for member in self.corpus.values():
                member.fill_cache()

    @override
    def setup(self, stage: str) -> None:
        """Load all `pools` into memory."""
        _ = self.pools  # computed once, at the first use

    @override
    def train_dataloader(self) -> DataLoader[Any]:
        examples, _ = self._split()
        pool_of_each = examples[:, 0]
        return self._loader(examples, self.sampler(pool_of_each))

    @override
    def val_dataloader(self) -> DataLoader[Any]:
        _, examples = self._split()
        return self._loader(examples, None)

    def _kept_for_probes(self) -> np.ndarray:
        """Mark the labelled events, or a random choice of them if they are over half of all."""
        kept = np.zeros(len(self.events), bool)
        if self.source.has_labels:
            labelled = np.flatnonzero(self.labels != "")
            shuffled = np.random.default_rng(self.seed).permutation(labelled)
            kept[shuffled[: len(kept) // 2]] = True
        return kept

    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the examples of training and of validation, each as (its pool, its row there)."""
        sizes = [len(pool.events) for pool in self.pools]
        pools = np.repeat(range(len(sizes)), sizes)
        rows = np.concatenate([range(size) for size in sizes])
        examples = np.random.default_rng(self.seed).permutation(np.column_stack([pools, rows]))
        # Two views must find one another among other events, so a handful would tell nothing.
        fewest = max(min(len(examples) // 4, 64), 2)
        held_out = max(round(self.validation_share * len(examples)), fewest)
        return examples[held_out:], examples[:held_out]

    def _loader(self, examples: np.ndarray, sampler: Sampler[int] | None) -> DataLoader[Any]:
        def collate(chosen: list[int]) -> list[Part]:
            origins, rows = examples[chosen].T
            return [pool.part(rows[origins == index]) for index, pool in enumerate(self.pools)]

        return batches(len(examples), self.batch_size, collate, sampler)


def shipped_corpus(events: int | None = None) -> dict[str, TpcSource]:
    """Return a source for each simulation that the shipped encoder was trained on, by name.

    Args:
        events: Scales all simulations alike, to about this many events in all. With None, they have
            their full sizes.
    """
    entries = read_config("experiment", "tpc_encoder")["data"]["corpus"]
    total = sum(entry["simulation"]["events"] for entry in entries.values())
    corpus = {}
    for name, entry in entries.items():
        if events is not None:
            simulation = entry["simulation"]
            simulation["events"] = max(round(simulation["events"] * events / total), 2)
        entry.setdefault("detector", name)
        corpus[name] = TpcSource(**entry)
    return corpus


def _simulated_pool(source: TpcSource) -> Pool:
    truth = source.sample.truth
    amounts = truth[list(AMOUNTS)]
    amounts = np.arcsinh(amounts / (0.1 * amounts.mean()).clip(lower=1e-9))
    amounts = (amounts - amounts.mean()) / amounts.std().clip(lower=1e-9)
    counts = truth[list(COUNTS)].clip(upper=MOST_COUNTED).to_numpy(np.int64)
    hits = source.sample.hits
    tracks = hits[:, HIT_TRUTH.index("track")].copy() if len(hits) else None
    known = counts, amounts.to_numpy(np.float32), tracks
    return Pool(source.detector, source.views, source.events, *known)
