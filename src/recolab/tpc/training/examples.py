"""What a classifier trains on: the split, extra simulated events, units of charge, and batches."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader

from recolab.errors import InputError
from recolab.runs.training.sampling import MakeSampler, batches
from recolab.sparse import TorchTensor
from recolab.tpc.data.calibration import Calibration, Charges
from recolab.tpc.data.events import UNKNOWN, Events, Labelled
from recolab.tpc.models.calibrations import converted_hits
from recolab.tpc.readers.gates import label_by_gates
from recolab.tpc.simulation import JUNK, Sample
from recolab.tpc.source import TpcSource

NO_CLASS = -1  # the target of an event that belongs to no class


class Batch(NamedTuple):
    """The events of one step of a classifier's training or validation.

    Attributes:
        points: (hits, 4): x, y, z in mm and charge, event after event. `TpcData` has converted them
            to its `training_units`.
        lengths: (events,): the number of hits of each event.
        targets: (events,): the index of each event's class, or `NO_CLASS`.
        plane: (events, 2): the logarithms of energy and range, standardised.
        voxels: The network's input, once `Classifier.prepare_batch` has made it. Any overlays
            follow the events there, and their `voxel_truth` then follows the features.
        amounts: (overlays, amounts): what the network must estimate of those overlays.
    """

    points: torch.Tensor
    lengths: torch.Tensor
    targets: torch.Tensor
    plane: torch.Tensor
    voxels: TorchTensor | None = None
    amounts: torch.Tensor | None = None


class Split(NamedTuple):
    """The rows of the events for training, validation and test, each in rising order."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @classmethod
    def by_class(cls, labels: np.ndarray, validation: float, test: float, seed: int) -> "Split":
        """Split the labelled events at random, every class in the same proportions.

        Args:
            labels: Each event's class. An event with the label "" is in no part.
            validation: The share of each class for validation; at least one event is taken.
            test: The share of each class for the test; at least one event is taken.
            seed: Seeds the random choice.

        Raises:
            InputError: There are fewer than two classes, or a class has no event left to train on.
        """
        classes = sorted(set(labels) - {""})
        if len(classes) < 2:
            raise InputError(f"Training needs two or more classes, and the labels give {classes}.")
        by_class = []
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
            tested, validated, trained = np.split(members, ends)
            by_class.append((trained, validated, tested))
        return cls(*(np.sort(np.concatenate(part)) for part in zip(*by_class, strict=True)))


@dataclass(frozen=True, eq=False)
class Examples:
    """Events with a classifier's targets. Indexing selects events, and `+` joins two sets.

    Attributes:
        labelled: The events and their classes. An event of no class has the label "".
        plane: (events, 2): each event's energy and range, the targets of the auxiliary regression.
    """

    labelled: Labelled
    plane: np.ndarray

    @classmethod
    def of_rough_runs(
        cls,
        sample: Sample,
        truth: np.ndarray,
        plane: pd.DataFrame,
        classes: Sequence[str],
        gates: Mapping[str, np.ndarray],
    ) -> "Examples":
        """Label the extra events of `TpcSource.rough_runs` with a classifier's classes.

        If every one of `classes` occurs in `truth`, or there are no gates, the events are labelled
        by `truth`. Otherwise they are labelled by the gates. Noise, pile-up and sparks are kept
        with the label "", and so is an event whose true energy is below its class's gate. All other
        events whose label is not in `classes` are left out.

        Args:
            sample: The simulated events.
            truth: Each event's true class.
            plane: Each event's measured `energy` and `range`.
            classes: The classifier's classes.
            gates: For each class, its polygon of (energy in MeV, range in mm). It may be empty.
        """
        needs_gates = gates and not set(classes) <= set(truth)
        labels = label_by_gates(plane, gates) if needs_gates else truth
        of_no_class = sample.truth["process"].isin(JUNK).to_numpy()
        energies = sample.truth["energy"].to_numpy()
        for name, gate in gates.items():  # below the gates, the bands meet
            lowest_energy = gate[:, 0].min()
            of_no_class = of_no_class | ((labels == name) & (energies < lowest_energy))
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
        """Return the examples with their hits converted to the calibration `charges.trained`.

        Each stretch of a run is converted at the first of `Charges.candidates`. `plane` is
        unchanged.

        Args:
            charges: The classifier's units. With None, the hits stay as they were read.
            typical_charge: The detector's typical charge, at which an estimated calibration is
                compared with the assumed one.
        """
        if charges is None:
            return self
        events = self.labelled.events
        points = events.points.copy()
        for rows, stretch in events.by_stretch():
            calibration = charges.candidates(stretch, typical_charge, trust_one_band=True)[0]
            if calibration.transform() is not None:
                hits = events.hits_of(rows)
                points[hits] = converted_hits(points[hits], calibration)
        converted = Labelled(replace(events, points=points), self.labelled.labels)
        return Examples(converted, self.plane)

    def loader(
        self, classes: Sequence[str], batch_size: int, make_sampler: MakeSampler | None = None
    ) -> DataLoader[Any]:
        """Return a loader that yields the examples as `Batch`es.

        Args:
            classes: The class names, in the order of the network's logits.
            batch_size: The number of events in a batch.
            make_sampler: Makes a sampler from each example's class. With None, the order is kept.
        """
        targets = pd.Index(classes).get_indexer(pd.Index(self.labelled.labels))

        def collate(rows: list[int]) -> Batch:
            events = self.labelled.events[rows]
            arrays = events.points, events.lengths, targets[rows], self.plane[rows]
            return Batch._make([*map(torch.from_numpy, arrays), None, None])

        # Events of no class are dealt out to the classes, so that balancing keeps their share.
        strata = np.where(targets == NO_CLASS, np.arange(len(self)) % len(classes), targets)
        sampler = make_sampler(strata) if make_sampler else None
        return batches(len(self), batch_size, collate, sampler)


def classifier_arguments(source: TpcSource, classes: list[str], rows: np.ndarray) -> dict[str, Any]:
    """Return what an `EventNetwork` must know of the events from which it learns its classes.

    Args:
        source: The source of the events.
        classes: The class names.
        rows: The rows of the events that training or validation will use.

    Returns:
        The network's arguments `classes`, `detector`, `seen` and `charges`.

    Raises:
        InputError: A class is called "unknown".
    """
    if UNKNOWN in classes:
        raise InputError(
            f"'{UNKNOWN}' is what a classifier says when it names no class. Leave those labels "
            "empty, or give the class another name."
        )
    seen = source.events[rows[source.events.lengths[rows] > 0]]
    return {
        "classes": classes,
        "detector": asdict(source.detector),
        "seen": torch.tensor(seen.fingerprints()),
        "charges": training_units(source),
    }


def training_units(source: TpcSource) -> Charges | None:
    """Return the `Charges` of a network that is trained on a source.

    Its trained and assumed calibrations are the same. For a simulation they have the median gain
    and pedestal. For files they are those of the stretch with the most events, among the stretches
    whose gain is given or estimated. If there is no such stretch, the result is None.
    """
    events = source.events
    if source.is_simulated:
        gain, pedestal = source.sample.truth[["counts_per_mev", "pedestal"]].median().round()
        return _units(Calibration(gain, pedestal, 1.0), events)
    known = [(rows, stretch.best) for rows, stretch in events.by_stretch() if stretch.best.in_mev]
    if not known:
        return None
    rows, calibration = max(known, key=lambda pair: len(pair[0]))
    return _units(calibration, events[rows])


def _units(calibration: Calibration, events: Events) -> Charges:
    highest_charge = float(events.points[:, 3].max(initial=1))
    return Charges(trained=calibration, assumed=calibration, ceiling=highest_charge)
