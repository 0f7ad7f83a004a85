"""What a classifier trains on: the split, the rough runs, the units of charge, and batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader

from recolab.errors import InputError
from recolab.runs.training.sampling import MakeSampler, batches
from recolab.tpc.data.calibration import Charges
from recolab.tpc.data.events import Events, Labelled
from recolab.tpc.readers.gates import label_by_gates
from recolab.tpc.simulation import JUNK, Sample

NO_CLASS = -1  # the target of an event that belongs to none


class Batch(NamedTuple):
    points: torch.Tensor
    lengths: torch.Tensor
    targets: torch.Tensor
    plane: torch.Tensor  # (events, 2): logs of energy and range, standardised


class Split(NamedTuple):
    """Rows of the events."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @classmethod
    def by_class(cls, labels: np.ndarray, validation: float, test: float, seed: int) -> "Split":
        """Each class is shared out in the same proportions."""
        if len(classes := sorted(set(labels) - {""})) < 2:
            raise InputError(f"Training needs two or more classes, and the labels give {classes}.")
        parts: list[list[np.ndarray]] = []
        rng = np.random.default_rng(seed)
        for name in classes:
            members = rng.permutation(np.flatnonzero(labels == name))
            sizes = np.round(np.array([test, validation]) * len(members))
            ends = np.maximum(sizes, 1).astype(int).cumsum()
            if ends[-1] >= len(members):
                raise InputError(
                    f"The class '{name}' has {len(members)} events, too few to split for "
                    "training, validation and test. Label more, or leave the class out."
                )
            parts.append(np.split(members, ends)[::-1])
        return cls(*(np.sort(np.concatenate(part)) for part in zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Examples:
    labelled: Labelled  # an event of no class has the label ""
    plane: np.ndarray  # (events, 2): energy and range

    @classmethod
    def of_rough_runs(
        cls,
        sample: Sample,
        truth: np.ndarray,
        plane: pd.DataFrame,
        classes: Sequence[str],
        gates: Mapping[str, np.ndarray],
    ) -> "Examples":
        """They are labelled by their `truth` where that names the classes, also between gates."""
        labels = label_by_gates(plane, gates) if gates and not {*classes} <= {*truth} else truth
        of_no_class = sample.truth["process"].isin(JUNK).to_numpy()
        energies = sample.truth["energy"].to_numpy()
        for name, gate in gates.items():  # below the gates, the bands meet
            of_no_class = of_no_class | ((labels == name) & (energies < gate[:, 0].min()))
        labelled = Labelled(sample.events, np.where(of_no_class, "", labels))
        return cls(labelled, plane.to_numpy())[of_no_class | np.isin(labels, classes)]

    def __len__(self) -> int:
        return len(self.plane)

    def __getitem__(self, which: np.ndarray | slice) -> "Examples":
        return Examples(self.labelled[which], self.plane[which])

    def __add__(self, other: "Examples") -> "Examples":
        labelled = Labelled.concatenate([self.labelled, other.labelled])
        return Examples(labelled, np.vstack([self.plane, other.plane]))

    def in_units(self, charges: Charges | None, typical_charge: float) -> "Examples":
        """Each event's hits as a classifier with these `charges` would convert them."""
        if charges is None:
            return self
        events = self.labelled.events
        points = events.points.copy()
        for rows, stretch in events.by_stretch():
            reading = charges.readings(stretch, typical_charge, trust_one_band=True)[0]
            if (transform := reading.transform()) is not None:
                hits, (factors, offsets, ceilings) = events.hits_of(rows), transform
                points[hits] = np.minimum(points[hits] * factors + offsets, ceilings)
        return replace(self, labelled=replace(self.labelled, events=replace(events, points=points)))

    def loader(
        self, classes: Sequence[str], batch_size: int, make_sampler: MakeSampler | None = None
    ) -> DataLoader[Any]:
        targets = pd.Index(classes).get_indexer(pd.Index(self.labelled.labels))

        def collate(chosen: list[int]) -> Batch:
            events = self.labelled.events[chosen]
            arrays = events.points, events.lengths, targets[chosen], self.plane[chosen]
            return Batch(*map(torch.from_numpy, arrays))

        # Events of no class keep their share, whatever the sampler balances.
        strata = np.where(targets == NO_CLASS, np.arange(len(self)) % len(classes), targets)
        return batches(
            len(self), batch_size, collate, make_sampler(strata) if make_sampler else None
        )


def charges_of(events: Events) -> Charges | None:
    """The units of the largest stretch whose calibration is known."""
    known = [(rows, each.best) for rows, each in events.by_stretch() if each.best.in_mev]
    if not known:
        return None
    rows, calibration = max(known, key=lambda stretch: len(stretch[0]))
    return Charges(calibration, calibration, float(events[rows].points[:, 3].max(initial=1)))
