"""Training examples: rows of candidates, grouped by the particle that they compete for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from recolab.tracking.files import Label


class Batch(NamedTuple):
    rows: Tensor  # (rows, width)
    labels: Tensor
    weights: Tensor
    particles: Tensor  # each row's particle, numbered from 0 within the batch
    sizes: Tensor  # each particle's number of rows


@dataclass(frozen=True)
class Examples:
    """One example is a particle. Its `sizes[i]` rows follow those of the particle before."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray
    starts: np.ndarray

    @classmethod
    def group(
        cls,
        particles: np.ndarray,
        rows: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Self:
        order = np.argsort(particles, kind="stable")
        _, starts, sizes = np.unique(particles[order], return_index=True, return_counts=True)
        weights = np.ones(len(rows)) if weights is None else weights[order]
        return cls(rows[order], labels[order], weights.astype(np.float32), sizes, starts)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        rows, labels, weights, sizes = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("rows", "labels", "weights", "sizes")
        )
        return cls(rows, labels, weights, sizes, np.cumsum(sizes) - sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def has_good(self) -> np.ndarray:
        return np.logical_or.reduceat(self.labels == Label.GOOD, self.starts)

    def batch(self, chosen: Sequence[int]) -> Batch:
        sizes = self.sizes[chosen]
        particles = np.repeat(np.arange(len(sizes)), sizes)
        offsets = self.starts[chosen] - (np.cumsum(sizes) - sizes)
        index = offsets[particles] + np.arange(len(particles))
        arrays = (self.rows[index], self.labels[index], self.weights[index], particles, sizes)
        return Batch(*map(torch.from_numpy, arrays))
