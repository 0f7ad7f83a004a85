"""Training examples: rows of candidates, grouped by the particle that they compete for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import NamedTuple, Self
from weakref import finalize

import numpy as np
import torch
from torch import Tensor

from recolab.tracking.data.seed_coverage import have_labels
from recolab.tracking.data.seeds import INPUTS, LabelledSeeds, transverse_points
from recolab.tracking.data.track_coverage import check_event
from recolab.tracking.data.tracks import Label, LabelledTracks
from recolab.tracking.models.tracks.competitors import describe_competitors

UNLABELLED = -1  # a seed that is only there as a rival
# A seed's row goes on, after its inputs, with the lowest wanted track pT, the pT of the track that
# it led to (both in GeV; 0 for none), and whether it is real: pure, or the start of a real track.
WANTED_PT, LEAD_PT, REAL = range(len(INPUTS), len(INPUTS) + 3)


class Batch(NamedTuple):
    rows: Tensor  # (rows, width)
    labels: Tensor
    particles: Tensor  # each row's particle, numbered from 0 within the batch
    sizes: Tensor  # each particle's number of rows


@dataclass(frozen=True)
class Examples:
    """One event's rows, by particle. If they are `neighbours`, a batch takes an unbroken run."""

    rows: np.ndarray
    labels: np.ndarray
    starts: np.ndarray  # of each particle's rows
    neighbours: bool = False

    @classmethod
    def group(
        cls, particles: np.ndarray, rows: np.ndarray, labels: np.ndarray, neighbours: bool = False
    ) -> Self:
        order = np.argsort(particles, kind="stable")
        starts = np.unique(particles[order], return_index=True)[1]
        return cls(rows[order], labels[order], starts, neighbours)


class ExampleFile:
    """Many events' examples in a temporary file, so that memory does not grow with their number.

    A batch is `units_per_batch` units: particles, or one run of about `batch_size` neighbours.
    """

    def __init__(self, events: Iterable[Examples], batch_size: int) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 (it lasts as long as this object)
        finalize(self, self._file.close)
        self.units_per_batch = batch_size
        sizes, goods = [np.zeros(0, int)], [np.zeros(0, bool)]
        for event in (event for event in events if len(event.rows)):
            row = ("row", event.rows.dtype, event.rows.shape[1:])
            self._record = np.dtype([row, ("label", np.int8), ("is_first", bool)], align=True)
            records, starts = np.zeros(len(event.rows), self._record), event.starts
            records["row"], records["label"] = event.rows, event.labels
            records["is_first"][starts] = True
            self._file.write(records.tobytes())
            if event.neighbours:
                runs = np.array_split(starts, -(-len(starts) // batch_size))
                starts, self.units_per_batch = np.array([run[0] for run in runs]), 1
            sizes.append(np.diff(starts, append=len(records)))
            goods.append(np.logical_or.reduceat(event.labels == Label.GOOD, starts))
        self._file.flush()
        self._starts = np.concatenate([[0], *sizes]).cumsum()
        self.has_good = np.concatenate(goods)  # for each unit

    def __len__(self) -> int:
        return len(self.has_good)

    def batch(self, units: Sequence[int]) -> Batch:
        records = self._read(np.asarray(units))
        particles = np.cumsum(records["is_first"]) - 1
        arrays = (records["row"], records["label"], particles, np.bincount(particles))
        return Batch(*(torch.from_numpy(array.copy()) for array in arrays))

    def sample(self, rows: int) -> Batch:
        """Units from all over the file, with about so many rows in all."""
        return self.batch(range(0, len(self), 1 + self._starts[-1] // rows))

    def _read(self, units: np.ndarray) -> np.ndarray:
        pieces, size = [], self._record.itemsize
        for start, end in zip(self._starts[units], self._starts[units + 1], strict=True):
            self._file.seek(start * size)
            pieces.append(self._file.read((end - start) * size))
        return np.frombuffer(b"".join(pieces), self._record)


def every_track(event: LabelledTracks) -> Examples:
    return Examples.group(event.particles, event.tracks.features, event.labels)


def distinct_tracks(event: LabelledTracks, min_measurements: int) -> Examples:
    """One row for each hit list, good if it is the good track's: rounding is nothing to learn."""
    check_event(event.tracks, min_measurements)
    distinct, rows = describe_competitors(event.tracks, min_measurements)
    labels = np.where(event.best, np.int8(Label.GOOD), event.labels)
    return Examples.group(event.particles[distinct], rows, labels[distinct])


def matched_seeds(event: LabelledSeeds, min_pt: float | None = None) -> Examples:
    """ACTS's `seed_cleaned`: the seeds of the particles that have a good one."""
    chosen = np.isin(event.particles, event.particles[event.labels == Label.GOOD])
    chosen &= have_labels(event, min_pt)
    return Examples.group(event.particles[chosen], event.features[chosen], event.labels[chosen])


def useful_seeds(event: LabelledSeeds, min_pt: float | None = None) -> Examples:
    """Every seed. Those that lead to a particle's real track are good, and compete for it.

    The particles come in the order of phi, so that a batch is a wedge of the event, with the
    seeds' rivals in it.
    """
    seeds, found = event.leads.T
    # A seed that leads to two particles goes to the one with fewer seeds, which is at more risk.
    order = np.argsort(-np.bincount(found)[found], kind="stable")
    particles = len(event.findable_pt) + event.particles
    particles[seeds[order]] = found[order]
    labels = np.where(particles < len(event.findable_pt), Label.GOOD, Label.FAKE).astype(np.int8)
    labels[~have_labels(event, min_pt)] = UNLABELLED
    middle = transverse_points(event.features)[1]
    phi = np.arctan2(np.bincount(particles, middle.imag), np.bincount(particles, middle.real))
    lead_pt = np.zeros(len(labels), np.float32)
    lead_pt[seeds[order]] = event.lead_pt[order]
    inputs = event.seeds.with_threshold(event.edge.lowest)
    rows = np.column_stack([inputs, lead_pt, event.pure | (lead_pt > 0)])
    return Examples.group(phi.argsort().argsort()[particles], rows, labels, neighbours=True)
