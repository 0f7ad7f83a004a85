"""When a classifier says `unknown`, for NumPy and, beside it, for ONNX."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy
import torch

from recolab.sparse.onnx.graph import Value
from recolab.tpc.data.events import Events
from recolab.tpc.data.range_energy import range_and_energy

PROFILE = ("confidence", "correct", "distance", "hits", "charge", "range")


class Reason(IntEnum):
    """Why an event gets no class. Where several hold, the first is given."""

    NONE = 0
    JUNK = 1
    UNLIKE_TRAINING = 2
    BETWEEN_CLASSES = 3
    GAIN_UNCLEAR = 4


REASON_NAMES = np.array([r.name.lower().replace("_", " ") if r else "" for r in Reason], object)


def distances(embeddings: np.ndarray, whitening: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Mahalanobis's, to the nearest class."""
    whitened = embeddings @ whitening
    return np.min([np.linalg.norm(whitened - centre, axis=1) for centre in centres], axis=0)


def sizes_of(events: Events) -> dict[str, np.ndarray]:
    """Of each event as it was read: what a report compares between a run and the training."""
    charge, length = range_and_energy(events).to_numpy().T
    return {"hits": events.lengths, "charge": charge, "range": length}


@dataclass(frozen=True, eq=False)
class Abstention:
    """What a classifier has measured of its own embedding. `training.doubting` makes it."""

    sharpness: float  # the factor on the logits that calibrates the probabilities
    fewest_hits: int
    junk: np.ndarray  # (width + 1, kinds): linear scores and their offsets, positive for junk
    whitening: np.ndarray  # (width, width), scaled so that familiar events lie within 1 of a centre
    centres: np.ndarray  # (classes, width), whitened
    held_out: np.ndarray  # (events, PROFILE), of events that training did not learn from
    limit: float = 1.0  # of the distance; 0 finds every event unlike the training's
    # Of an event's mean charge. Far beyond the training's, the embedding no longer shows it.
    least_charge: float = -np.inf
    most_charge: float = np.inf

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        arrays = {name: v.numpy() for name, v in stored.items() if isinstance(v, torch.Tensor)}
        return cls(**{**stored, **arrays})

    def stored(self) -> dict[str, Any]:
        arrays = {k: torch.tensor(v).float() for k, v in vars(self).items() if np.ndim(v)}
        return vars(self) | arrays

    @property
    def profile(self) -> pd.DataFrame:
        return pd.DataFrame(self.held_out, columns=PROFILE)

    def distances(self, embeddings: np.ndarray) -> np.ndarray:
        return distances(embeddings, self.whitening, self.centres)

    def reasons(
        self,
        embeddings: np.ndarray,
        logits: np.ndarray,
        hits: np.ndarray,
        charges: np.ndarray,
        confidence: float,
    ) -> np.ndarray:
        """Each event's `Reason`, at one reading of its gain.

        `hits` counts those of its hits that have a positive charge, and `charges` is its mean
        charge in the network's units.
        """
        is_junk = (embeddings @ self.junk[:-1] + self.junk[-1] > 0).any(axis=1)
        is_beyond = (charges < self.least_charge) | (charges > self.most_charge)
        holding = [
            is_junk | (hits < self.fewest_hits),
            is_beyond | ~(self.distances(embeddings) < self.limit),
            scipy.special.softmax(logits, axis=1).max(axis=1) < confidence,
        ]
        return np.select(holding, [Reason.JUNK, Reason.UNLIKE_TRAINING, Reason.BETWEEN_CLASSES])

    def write_onnx(
        self, embeddings: Value, logits: Value, hits: Value, charges: Value, confidence: float
    ) -> Value:
        """As `reasons`."""
        op = embeddings.graph.op
        junk = (op("MatMul", embeddings, self.junk[:-1]) + self.junk[-1]).reduce("Max", 1)
        apart = op("MatMul", embeddings, self.whitening).unsqueeze(1) - self.centres
        is_far = op(
            "GreaterOrEqual", (apart * apart).reduce("Sum", 2).reduce("Min", 1), self.limit**2
        )
        is_beyond = op(
            "Or", op("Less", charges, self.least_charge), op("Greater", charges, self.most_charge)
        )
        holding = {
            Reason.BETWEEN_CLASSES: op(
                "Less", op("Softmax", logits).reduce("Max", 1), float(confidence)
            ),
            Reason.UNLIKE_TRAINING: op("Or", is_beyond, is_far),
            Reason.JUNK: op("Or", op("Greater", junk, 0.0), op("Less", hits, self.fewest_hits)),
        }
        reasons = hits * 0
        for reason, holds in holding.items():
            reasons = op("Where", holds, int(reason), reasons)
        return reasons


def across_readings_onnx(
    logits: Value, reasons: Value, count: Value, readings: int
) -> tuple[Value, Value]:
    """Each event's class, or -1; and its reason. The inputs have `count` rows for each reading."""
    op = logits.graph.op
    named = op("Where", op("Equal", reasons, 0), op("ArgMax", logits, axis=1, keepdims=0), -1)
    first, *others = (op("Slice", named, count * i, count * (i + 1)) for i in range(readings))
    reasons = op("Slice", reasons, [0], count)
    for other in others:
        both_name = op("And", op("Greater", first, -1), op("Greater", other, -1))
        differs = op("And", both_name, op("Not", op("Equal", first, other)))
        reasons = op("Where", differs, int(Reason.GAIN_UNCLEAR), reasons)
    return op("Where", op("Equal", reasons, 0), first, -1), reasons
