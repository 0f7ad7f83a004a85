"""Training examples: rows of candidates, grouped by the particle that they compete for.

A candidate is a track or a seed. Each `LightningModule` of this package makes its examples with one
of `every_track`, `distinct_tracks`, `matched_seeds` and `useful_seeds`.
"""

import math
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

UNLABELLED = -1  # the label of a seed that no loss counts, and that is only there as a competitor
# A seed's row goes on, after its inputs, with the lowest wanted track pT, the pT of the track that
# it led to (both in GeV; 0 for none), and whether it is real: pure, or the start of a real track.
WANTED_PT, LEAD_PT, REAL = range(len(INPUTS), len(INPUTS) + 3)


class Batch(NamedTuple):
    """The candidates of some particles, with each particle's rows next to one another.

    Attributes:
        rows: (rows, width), the network's inputs, and any further columns that the loss reads.
        labels: (rows,), each a `Label` or `UNLABELLED`.
        particles: (rows,), each row's particle, numbered from 0 within the batch.
        sizes: (particles,), each particle's number of rows.
    """

    rows: Tensor
    labels: Tensor
    particles: Tensor
    sizes: Tensor


@dataclass(frozen=True)
class Examples:
    """One event's training rows, sorted by particle.

    Attributes:
        rows: (rows, width), as in a `Batch`.
        labels: (rows,), each a `Label` or `UNLABELLED`.
        starts: (particles,), the first row of each particle.
        neighbours: Whether the particles are sorted by phi and a batch must take consecutive ones.
            Such a slice of the event in phi is called a wedge.
        balanced_by: A balanced sampler draws the particles that have a row with this label as often
            as those that have none. Wedges are balanced by `balance_wedge` instead.
    """

    rows: np.ndarray
    labels: np.ndarray
    starts: np.ndarray
    neighbours: bool = False
    balanced_by: Label = Label.GOOD

    @classmethod
    def group(
        cls,
        particles: np.ndarray,
        rows: np.ndarray,
        labels: np.ndarray,
        neighbours: bool = False,
        balanced_by: Label = Label.GOOD,
    ) -> Self:
        """Sort `rows` and `labels` by `particles`, which has each row's particle number."""
        order = np.argsort(particles, kind="stable")
        starts = np.unique(particles[order], return_index=True)[1]
        return cls(rows[order], labels[order], starts, neighbours, balanced_by)


class ExampleFile:
    """Many events' examples in a temporary file, so that memory does not grow with their number.

    A sampler draws units, and `len` counts them. A unit is one particle or, where the examples are
    `neighbours`, one wedge of at most `batch_size` particles.

    Args:
        events: The examples of one event after another.
        batch_size: The particles in a batch.

    Attributes:
        has_wedges: Whether the units are wedges.
        units_per_batch: `batch_size`, or 1 where the units are wedges.
        classes: (units,), each unit's class for a sampler: whether the particle has a row labelled
            `Examples.balanced_by`. Wedges are all of one class.
        has_good: Whether any row at all is labelled good.
    """

    def __init__(self, events: Iterable[Examples], batch_size: int) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 (it lasts as long as this object)
        finalize(self, self._file.close)
        self.has_wedges = self.has_good = False
        sizes, classes = [np.zeros(0, int)], [np.zeros(0, bool)]
        for event in events:
            if not len(event.rows):
                continue
            self._write(event)
            self.has_good |= bool(np.any(event.labels == Label.GOOD))
            starts = event.starts
            if event.neighbours:
                self.has_wedges = True
                wedges = np.array_split(starts, math.ceil(len(starts) / batch_size))
                starts = np.array([wedge[0] for wedge in wedges])
                classes.append(np.ones(len(starts), bool))
            else:
                classes.append(np.logical_or.reduceat(event.labels == event.balanced_by, starts))
            sizes.append(np.diff(starts, append=len(event.rows)))
        self._file.flush()
        self._starts = np.concatenate([[0], *sizes]).cumsum()  # each unit's first row, and the end
        self.classes = np.concatenate(classes)
        self.units_per_batch = 1 if self.has_wedges else batch_size

    def __len__(self) -> int:
        return len(self.classes)

    def batch(self, units: Sequence[int]) -> Batch:
        """Read these units, in this order, as one batch."""
        records = self._read(np.asarray(units))
        particles = np.cumsum(records["is_first"]) - 1
        arrays = (records["row"], records["label"], particles, np.bincount(particles))
        return Batch(*(torch.from_numpy(array.copy()) for array in arrays))

    def sample(self, rows: int) -> Batch:
        """Read evenly spaced units from the whole file, with about this many `rows` at most.

        Training sets the scaling of the network's inputs from this batch.
        """
        step = 1 + self._starts[-1] // rows
        return self.batch(range(0, len(self), step))

    def _write(self, event: Examples) -> None:
        row = ("row", event.rows.dtype, event.rows.shape[1:])
        self._record = np.dtype([row, ("label", np.int8), ("is_first", bool)], align=True)
        records = np.zeros(len(event.rows), self._record)
        records["row"], records["label"] = event.rows, event.labels
        records["is_first"][event.starts] = True
        self._file.write(records.tobytes())

    def _read(self, units: np.ndarray) -> np.ndarray:
        pieces, size = [], self._record.itemsize
        for start, end in zip(self._starts[units], self._starts[units + 1], strict=True):
            self._file.seek(start * size)
            pieces.append(self._file.read((end - start) * size))
        return np.frombuffer(b"".join(pieces), self._record)


def balance_wedge(batch: Batch, rng: np.random.Generator) -> Batch:
    """Return a wedge in which as many particles with a good seed as without count in the loss.

    A wedge cannot be drawn particle by particle, since each seed needs its competitors beside it.
    So all rows stay, and a random surplus of the commoner class becomes `UNLABELLED`. A wedge with
    only one of the two classes is left as it is.
    """
    particles, labels = batch.particles.numpy(), batch.labels.numpy()
    with_good = np.unique(particles[labels == Label.GOOD])
    without_good = np.setdiff1d(particles[labels != UNLABELLED], with_good)
    rarer, commoner = sorted((with_good, without_good), key=len)
    if not len(rarer):
        return batch
    surplus = rng.permutation(commoner)[len(rarer) :]
    is_surplus = torch.from_numpy(np.isin(particles, surplus))
    return batch._replace(labels=batch.labels.masked_fill(is_surplus, UNLABELLED))


def every_track(event: LabelledTracks) -> Examples:
    """Make the examples of `ActsTrackTask`: every track's 8 `Tracks.features` and ACTS's label."""
    return Examples.group(event.particles, event.tracks.features, event.labels)


def distinct_tracks(event: LabelledTracks, min_measurements: int) -> Examples:
    """Make the examples of `BestFirstTrackTask`: one row for each distinct set of hits.

    A row has 14 columns: the 8 `Tracks.features`, and 6 that `describe_competitors` computes from
    the tracks that share hits with this one.

    A row is good if its track is no fake and has the hits of a good track. Which of several copies
    ACTS calls good depends on rounding, from which nothing can be learnt.

    Args:
        event: The event's tracks with their truth.
        min_measurements: Shorter tracks are left out.

    Raises:
        InputError: If `min_measurements` would drop most of the tracks, as in `check_event`.
    """
    check_event(event.tracks, min_measurements)
    distinct, rows = describe_competitors(event.tracks, min_measurements)
    labels = np.where(event.best, np.int8(Label.GOOD), event.labels)
    return Examples.group(event.particles[distinct], rows, labels[distinct])


def matched_seeds(event: LabelledSeeds, min_pt: float | None = None) -> Examples:
    """Make the examples of `ActsSeedTask`: the seeds of the particles that have a good seed.

    These are the rows of ACTS's own `seed_cleaned` files, with the 14 `Seeds.features`, less the
    seeds whose labels cannot be trusted. Since all the particles have a good seed, a balanced
    sampler draws those with a fake seed as often as those without.

    Args:
        event: The event's seeds with their truth.
        min_pt: The CKF's pT cut in GeV, if it is known. It only decides whether the labels of seeds
            of low pT can be trusted, as their tracks may be missing from the file; see
            `have_labels`.
    """
    chosen = np.isin(event.particles, event.particles[event.labels == Label.GOOD])
    chosen &= have_labels(event, min_pt)
    rows, labels = event.features[chosen], event.labels[chosen]
    return Examples.group(event.particles[chosen], rows, labels, balanced_by=Label.FAKE)


def useful_seeds(event: LabelledSeeds, min_pt: float | None = None) -> Examples:
    """Make the examples of `UsefulSeedTask`: every seed, labelled by whether it finds a particle.

    A seed is good if it grew into a real track of a particle that has a good track. Any other is
    labelled fake, and one whose label cannot be trusted is `UNLABELLED`.

    A good seed belongs to the particle that it leads to, and any other to the particle with the
    most hits on it. The particles stand in order of phi, so that a batch is a wedge of the event
    and holds its seeds' competitors.

    Args:
        event: The event's seeds with their truth.
        min_pt: As in `matched_seeds`.

    Returns:
        Examples whose rows have 17 columns: the 14 `Seeds.features`; `WANTED_PT`, the lowest pT in
        the event's track file; `LEAD_PT`, the pT of the track that the seed led to, or 0; and
        `REAL`, 1 if the seed is pure or good. Both pT are in GeV.
    """
    seeds, found = event.leads.T
    findable_count = len(event.findable_pt)
    # A seed that leads to two particles goes to the one with fewer seeds, which is at more risk:
    # of two assignments to one seed, the later holds.
    order = np.argsort(-np.bincount(found)[found], kind="stable")
    particles = findable_count + event.particles
    particles[seeds[order]] = found[order]
    lead_pt = np.zeros(len(particles), np.float32)
    lead_pt[seeds[order]] = event.lead_pt[order]

    labels = np.where(particles < findable_count, Label.GOOD, Label.FAKE).astype(np.int8)
    labels[~have_labels(event, min_pt)] = UNLABELLED
    inputs = event.seeds.with_threshold(event.edge.lowest)
    rows = np.column_stack([inputs, lead_pt, event.pure | (lead_pt > 0)])

    _, middle, _ = transverse_points(event.features)
    phi = np.arctan2(np.bincount(particles, middle.imag), np.bincount(particles, middle.real))
    places_in_phi = phi.argsort().argsort()
    return Examples.group(places_in_phi[particles], rows, labels, neighbours=True)
