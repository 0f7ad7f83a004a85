"""What an encoder learns from without labels: simulated detectors, or a user's runs."""

import itertools
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, Sampler

from recolab.errors import InputError
from recolab.runs.training.sampling import EpochSampler, batches
from recolab.tpc.data.augmentation import Augmentation
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import Events
from recolab.tpc.defaults import encoder_corpus, encoder_settings
from recolab.tpc.readers.reader import EventSource
from recolab.tpc.source import TpcData

COUNTS = ("tracks", "particles", "protons", "alphas")
AMOUNTS = ("energy", "second_energy", "length", "second_length")
MOST_COUNTED = 5
FEWEST_EVENTS = 20


class Part(NamedTuple):
    """The events of a batch that come from one pool. Real events have no columns of truth."""

    points: torch.Tensor
    lengths: torch.Tensor
    counts: torch.Tensor  # (events, COUNTS)
    amounts: torch.Tensor  # (events, AMOUNTS), standardised


@dataclass(frozen=True, eq=False)
class Pool:
    """The events of one simulation, or of the user's runs, with what is true of them."""

    detector: Detector
    views: Augmentation
    events: Events
    counts: np.ndarray
    amounts: np.ndarray

    def part(self, rows: np.ndarray) -> Part:
        events = self.events[rows]
        arrays = events.points, events.lengths, self.counts[rows], self.amounts[rows]
        return Part(*map(torch.from_numpy, arrays))


class CorpusData(TpcData):
    """Trains on the simulations in `corpus` or, given a path, on those files. A batch is a list of
    one `Part` for each pool. Evaluators see the data of `TpcData`.

    The corpus is the shipped encoder's unless given, and `simulation=2000` shrinks it to that size.
    """

    def __init__(
        self,
        path: EventSource | None = None,
        *,
        corpus: Mapping[str, TpcData | None] | None = None,
        **settings: Any,
    ) -> None:
        shuffled = partial(EpochSampler, seed=settings.get("seed", 0), balanced=False)
        super().__init__(path, **{**encoder_settings(), "sampler": shuffled, **settings})
        if corpus is None and path is None:
            size = settings.get("simulation")
            members = encoder_corpus(int(size) if isinstance(size, Integral) else None)
            corpus = {name: TpcData(**member) for name, member in members.items()}
        self.corpus = {name: data for name, data in (corpus or {}).items() if data is not None}

    def idle_settings(self, command: str, data: Any) -> dict[str, str]:
        idle = super().idle_settings(command, data)
        idle["test_share"] = "here: an encoder is tested by probes"
        idle["rough_runs"] = "here: data.corpus says what an encoder learns from"
        if command != "train" or not self.is_simulated:
            idle["corpus"] = "with data.path" if command == "train" else "outside `train`"
        if command == "train" and self.is_simulated:
            idle["views"] = "without data.path: each simulation has its data.corpus.<name>.views"
        elif command == "train":
            del idle["views"]
        others = {*TpcData.__annotations__, "path", "reader", "labels", "gates", "sampler", "seed"}
        unused = itertools.product(self.corpus, sorted(others - {"simulation", "views"}))
        why = "in a corpus, which takes only each detector, simulation and views"
        return {f"corpus.{name}.{key}": why for name, key in unused} | idle

    def uses_plane(self, command: str) -> bool:
        return command == "predict" or (bool(self.gates) and command != "export")

    @cached_property
    def sources(self) -> list[Pool]:
        if self.is_simulated:
            return [_simulated(data) for data in self.corpus.values()]
        events = self.events[~self._kept_for_probes() & (self.events.lengths > 0)]
        if len(events) < FEWEST_EVENTS:
            raise InputError(
                f"{self.path} leaves {len(events)} events to train on, and {FEWEST_EVENTS} are "
                "the fewest that can be split. Give more runs."
            )
        no_truth = np.empty((len(events), 0), np.float32)
        return [Pool(self.detector, self.views, events, no_truth, no_truth)]

    def model_arguments(self) -> dict[str, Any]:
        if self.is_simulated:
            own = [data for data in self.corpus.values() if data.detector == self.detector]
            # The probes simulate with other seeds, so only a user's events need remembering.
            seen, charges = np.empty(0, np.int64), own[0].charges if own else None
        else:  # an embedding follows no estimate, so the units are known only if they are given
            events = self.sources[0].events
            seen, charges = (
                events.fingerprints(),
                self.charges if self.calibration.in_mev else None,
            )
        detector = asdict(self.detector)
        return {"classes": [], "detector": detector, "seen": torch.tensor(seen), "charges": charges}

    def train_dataloader(self) -> DataLoader[Any]:
        examples = self._rows(validation=False)
        return self._batches(examples, self.sampler(examples[:, 0]))

    def val_dataloader(self) -> DataLoader[Any]:
        return self._batches(self._rows(validation=True), None)

    def _kept_for_probes(self) -> np.ndarray:
        """The labelled events; a random half of all, if they are more than that."""
        kept = np.zeros(len(self.events), bool)
        if self.has_labels:
            labelled = np.random.default_rng(self.seed).permutation(
                np.flatnonzero(self.labels != "")
            )
            kept[labelled[: len(kept) // 2]] = True
        return kept

    def _rows(self, validation: bool) -> np.ndarray:
        """(examples, 2): each one's source, and its row there."""
        sizes = [len(source.events) for source in self.sources]
        examples = np.column_stack(
            [np.repeat(range(len(sizes)), sizes), np.concatenate([range(size) for size in sizes])]
        )
        examples = np.random.default_rng(self.seed).permutation(examples)
        # Two views must find one another among others, so a handful would tell nothing.
        held_out = max(round(self.validation_share * len(examples)), min(len(examples) // 4, 64), 2)
        return examples[:held_out] if validation else examples[held_out:]

    def _batches(self, examples: np.ndarray, sampler: Sampler[int] | None) -> DataLoader[Any]:
        def collate(chosen: list[int]) -> list[Part]:
            origins, rows = examples[chosen].T
            return [source.part(rows[origins == i]) for i, source in enumerate(self.sources)]

        return batches(len(examples), self.batch_size, collate, sampler)


def _simulated(data: TpcData) -> Pool:
    truth: pd.DataFrame = data.sample.truth
    amounts = truth[list(AMOUNTS)]
    amounts = np.arcsinh(amounts / (0.1 * amounts.mean()).clip(lower=1e-9))
    amounts = (amounts - amounts.mean()) / amounts.std().clip(lower=1e-9)
    counts = truth[list(COUNTS)].clip(upper=MOST_COUNTED).to_numpy(np.int64)
    return Pool(data.detector, data.views, data.events, counts, amounts.to_numpy(np.float32))
