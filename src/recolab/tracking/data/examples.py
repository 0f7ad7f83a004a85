"""Training examples: rows of candidates, grouped by the particle that they compete for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from recolab.tracking.seeds.candidates import LabelledSeeds
from recolab.tracking.seeds.coverage import have_labels
from recolab.tracking.tracks.candidates import Label, LabelledTracks
from recolab.tracking.tracks.coverage import check_event
from recolab.tracking.tracks.rivals import describe_rivals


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


def every_track(event: LabelledTracks) -> Examples:
    return Examples.group(event.particles, event.tracks.features, event.labels)


def distinct_tracks(event: LabelledTracks, min_measurements: int) -> Examples:
    """One row for each hit list, good if it is the good track's: rounding is nothing to learn."""
    check_event(event.tracks, min_measurements)
    distinct, rows = describe_rivals(event.tracks, min_measurements)
    labels = np.where(event.best, np.int8(Label.GOOD), event.labels)
    return Examples.group(event.particles[distinct], rows, labels[distinct])


def matched_seeds(event: LabelledSeeds, min_pt: float | None = None) -> Examples:
    """ACTS's `seed_cleaned`: the seeds of the particles that have a good one."""
    chosen = np.isin(event.particles, event.particles[event.labels == Label.GOOD])
    chosen &= have_labels(event, min_pt)
    return Examples.group(event.particles[chosen], event.features[chosen], event.labels[chosen])


def useful_seeds(event: LabelledSeeds, min_pt: float | None = None) -> Examples:
    """Every seed with a label, good if it leads to a real track.

    A particle's useful seeds share one weight, because a particle with few is the one at risk.
    """
    seeds, particles = event.leads.T
    shares = np.zeros(len(event.features))
    np.maximum.at(shares, seeds, 1 / np.bincount(particles)[particles])
    useful = shares > 0
    weights = np.ones(len(shares))
    weights[useful] = shares[useful] * useful.sum() / shares.sum() if useful.any() else []
    labels = np.where(useful, np.int8(Label.GOOD), np.int8(Label.FAKE))
    chosen = have_labels(event, min_pt)
    return Examples.group(*(a[chosen] for a in (event.particles, event.features, labels, weights)))
