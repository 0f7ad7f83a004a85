"""When a classifier says `unknown`. Each rule takes NumPy arrays or the values of an ONNX graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from recolab.sparse import algebra
from recolab.sparse.algebra import Matrix, Vector, equal, row_max, where
from recolab.tpc.data.events import Events
from recolab.tpc.data.range_energy import range_and_energy

PROFILE = ("confidence", "correct", "distance", "hits", "charge", "range")


class Reason(IntEnum):
    """Why an event gets no class. Where several reasons hold, the lowest number is given.

    - `NONE`: the event gets a class.
    - `JUNK`: it has too few hits, or looks like noise or a spark.
    - `UNLIKE_TRAINING`: its embedding is far from every class, or its mean charge is out of range.
    - `BETWEEN_CLASSES`: no class reaches the network's `confidence`.
    - `GAIN_UNCLEAR`: its class differs between the gains that its run may have.
    """

    NONE = 0
    JUNK = 1
    UNLIKE_TRAINING = 2
    BETWEEN_CLASSES = 3
    GAIN_UNCLEAR = 4

    @property
    def words(self) -> str:
        """The reason as tables write it. `NONE` has the empty string."""
        return self.name.lower().replace("_", " ") if self else ""


REASON_NAMES = np.array([reason.words for reason in Reason], object)  # by number
REASON_MEANINGS = {
    Reason.JUNK.words: "too few hits, or like noise or a spark",
    Reason.UNLIKE_TRAINING.words: "far from every class, or with a charge that training never had",
    Reason.BETWEEN_CLASSES.words: "no class is likely enough",
    Reason.GAIN_UNCLEAR.words: "its class depends on a gain that the run does not tell",
}


@dataclass(frozen=True, eq=False)
class Abstention:
    """The fitted rules by which a classifier answers "unknown" in place of a class.

    `recolab.tpc.training.abstention.fit_abstention` makes it, and checkpoints store it.

    Attributes:
        sharpness: The factor on the logits that calibrates the probabilities: the inverse
            temperature of temperature scaling.
        fewest_hits: An event with fewer hits of positive charge is junk.
        junk: (width + 1, kinds): the weights of a linear score for each kind of junk, with the
            offsets in the last row. An event with a positive score is junk.
        whitening: (width, width): the matrix that whitens the embeddings' covariance within
            classes. It is scaled so that events like the training's lie within 1 of a centre.
        centres: (classes, width): the whitened mean embedding of each class.
        held_out: (events, len(PROFILE)): the table `profile`, as an array.
        limit: An event at this distance or more from every centre is unlike the training. With 0,
            every event is.
        least_charge: An event whose mean charge is lower is unlike the training. The embedding
            alone does not show a charge that is far beyond the training's.
        most_charge: An event whose mean charge is higher is unlike the training.
    """

    sharpness: float
    fewest_hits: int
    junk: np.ndarray
    whitening: np.ndarray
    centres: np.ndarray
    held_out: np.ndarray
    limit: float = 1.0
    least_charge: float = -np.inf
    most_charge: float = np.inf

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild an abstention from what `stored` returned."""
        tensors = {name: v for name, v in stored.items() if isinstance(v, torch.Tensor)}
        arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
        return cls(**{**stored, **arrays})

    def stored(self) -> dict[str, Any]:
        """Return the attributes as plain numbers and float32 tensors, for a checkpoint."""
        arrays = {name: value for name, value in vars(self).items() if np.ndim(value)}
        return vars(self) | {name: torch.tensor(array).float() for name, array in arrays.items()}

    @property
    def profile(self) -> pd.DataFrame:
        """A table of up to 3,000 held-out training events, with which reports compare a run.

        The columns are the highest probability (`confidence`), whether that class was `correct`,
        the `distance` to the nearest class, and the `hits`, `charge` and `range` of `sizes_of`.
        """
        return pd.DataFrame(self.held_out, columns=PROFILE)

    def distances(self, embeddings: Matrix) -> Vector:
        """Compute the (events,) whitened distances from embeddings to the nearest class centre."""
        return class_distances(embeddings, self.whitening, self.centres)

    def reasons(
        self, embeddings: Matrix, logits: Matrix, hits: Vector, charges: Vector, confidence: float
    ) -> Vector:
        """Decide for each event whether it gets a class, at one calibration of its run.

        Args:
            embeddings: (events, width).
            logits: (events, classes), already multiplied by `sharpness`.
            hits: Each event's number of hits that have a positive charge.
            charges: The mean charge of each event's hits, in the network's units.
            confidence: The probability that a class needs.

        Returns:
            (events,): the number of each event's `Reason`, which is 0 if the event gets a class.
        """
        junk_weights, junk_offsets = self.junk[:-1], self.junk[-1]
        junk_scores = algebra.matmul(embeddings, junk_weights) + junk_offsets
        is_junk = (row_max(junk_scores) > 0.0) | (hits < self.fewest_hits)
        has_odd_charge = (charges < self.least_charge) | (charges > self.most_charge)
        is_unlike = has_odd_charge | ~(self.distances(embeddings) < float(self.limit))
        is_between = row_max(algebra.softmax(logits)) < float(confidence)

        reasons = where(is_between, Reason.BETWEEN_CLASSES.value, Reason.NONE.value)
        reasons = where(is_unlike, Reason.UNLIKE_TRAINING.value, reasons)
        return where(is_junk, Reason.JUNK.value, reasons)


def class_distances(embeddings: Matrix, whitening: np.ndarray, centres: np.ndarray) -> Vector:
    """Compute the Mahalanobis distance from each embedding to the nearest class.

    Args:
        embeddings: (events, width).
        whitening: (width, width): the matrix after which distances are Euclidean.
        centres: (classes, width): the whitened mean of each class.
    """
    whitened = algebra.matmul(embeddings, whitening)
    squares = []
    for centre in centres:
        apart = whitened - centre
        squares.append(algebra.as_column(algebra.row_sum(apart * apart)))
    return algebra.sqrt(algebra.row_min(algebra.join(*squares)))


def named_classes(logits: Matrix, reasons: Vector) -> Vector:
    """Return the index of each event's likeliest class, or -1 if it has a `Reason` to get none."""
    return where(equal(reasons, Reason.NONE.value), algebra.row_argmax(logits), -1)


def vetoed(reasons: Vector, classes: Vector, other_classes: Vector) -> Vector:
    """Mark the events whose class differs at another possible calibration of their run.

    Args:
        reasons: Each event's `Reason` at the first calibration.
        classes: The `named_classes` at the first calibration.
        other_classes: The `named_classes` at the other one. An event with -1 at either calibration
            keeps its reason.

    Returns:
        `reasons`, with `GAIN_UNCLEAR` where the two calibrations name different classes.
    """
    differ = (classes >= 0) & (other_classes >= 0) & ~equal(classes, other_classes)
    return where(differ, Reason.GAIN_UNCLEAR.value, reasons)


def sizes_of(events: Events) -> dict[str, np.ndarray]:
    """Measure the size of each event, with no calibration applied.

    Returns:
        Three (events,) arrays: the number of `hits` in the whole event, and the summed `charge` in
        counts and the `range` in mm of its main cluster.
    """
    charge, length = range_and_energy(events).to_numpy().T
    return {"hits": events.lengths, "charge": charge, "range": length}
