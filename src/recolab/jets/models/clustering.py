"""Running a jet definition over many events, and the jets that come of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from recolab.cores import usable_cores
from recolab.jets.arrays import event_of_each, split_events, sum_by
from recolab.jets.kinematics import along_beam, azimuth, rapidity, transverse_momentum
from recolab.jets.models.merging import Merges
from recolab.jets.models.published import PublishedDefinition
from recolab.jets.models.spectral import Definition
from recolab.progress import progress
from recolab.settings import check_count

MAX_PARTICLES = 4000  # time grows as the cube of the count, and memory as its square
TASKS_PER_WORKER = 8
PAIRS_WORTH_A_POOL = 1e7  # about two seconds of work, which is what starting the workers costs


@dataclass(frozen=True)
class Jets:
    """The jets of many events, event by event and from the hardest down."""

    momenta: np.ndarray  # (jets, 4)
    event: np.ndarray  # (jets,)
    of_particle: np.ndarray  # (particles,): the row of each particle's jet
    kept: np.ndarray  # (particles,): the share of each one's momentum that its jet counts

    @classmethod
    def from_labels(
        cls,
        momenta: np.ndarray,
        counts: np.ndarray,
        labels: np.ndarray,
        kept: np.ndarray | None = None,
    ) -> "Jets":
        """`labels` are equal for the particles of a jet, and unique to it among all events."""
        _, first, jet = np.unique(labels, return_index=True, return_inverse=True)
        kept = np.ones(len(momenta)) if kept is None else kept
        sums, event = sum_by(jet, kept[:, None] * momenta, len(first)), event_of_each(counts)[first]
        order = np.lexsort((azimuth(sums), rapidity(sums), -transverse_momentum(sums), event))
        return cls(sums[order], event[order], np.argsort(order)[jet], kept)

    @classmethod
    def from_merges(
        cls, momenta: np.ndarray, counts: np.ndarray, histories: Sequence[Merges]
    ) -> "Jets":
        labels = [np.empty(0, np.int64)]
        for start, count, merges in zip(np.cumsum(counts) - counts, counts, histories, strict=True):
            labels.append(2 * start + final_ids(count, merges))  # an event has under 2N ids
        return cls.from_labels(momenta, counts, np.concatenate(labels))

    @property
    def pt(self) -> np.ndarray:
        return transverse_momentum(self.momenta)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.of_particle, minlength=len(self.momenta))

    def per_event(self, wanted: np.ndarray, events: int) -> np.ndarray:
        """How many of the `wanted` jets each event has."""
        return np.bincount(self.event[wanted], minlength=events)

    def head(self, events: int) -> "Jets":
        end = np.searchsorted(self.event, events)
        rows = self.of_particle < end
        return Jets(self.momenta[:end], self.event[:end], self.of_particle[rows], self.kept[rows])

    def members(self, wanted: np.ndarray) -> np.ndarray:
        """The rows of the `wanted` jets' particles, jet by jet."""
        order = np.argsort(self.of_particle, kind="stable")
        return order[wanted[self.of_particle[order]]]


def final_ids(count: int, merges: Merges) -> np.ndarray:
    """The id of the object in which each of `count` particles ends."""
    child = np.arange(count + len(merges.pairs))
    child[merges.pairs] = np.arange(count, len(child))[:, None]
    while not np.array_equal(grandchild := child[child], child):
        child = grandchild
    return child[:count]


def size_faults(counts: np.ndarray) -> dict[int, str]:
    """By the position of each event over `MAX_PARTICLES`, words that follow its name."""
    return {
        position: f"has {counts[position]:,} particles, and the limit is {MAX_PARTICLES:,}. Raise "
        "the cut on particle pT, or remove pile-up first"
        for position in np.flatnonzero(counts > MAX_PARTICLES).tolist()
    }


def count_workers(workers: int | None) -> int:
    """`workers` if given, else one for each usable core."""
    if workers is not None:
        check_count("workers", workers)
        return workers
    return usable_cores()


def cluster_events(
    momenta: np.ndarray,
    counts: np.ndarray,
    definition: Definition,
    n_jets: int | None = None,
    workers: int = 1,
) -> list[Merges]:
    """Each event's history. Enough work is shared among `workers` processes."""
    events = split_events(momenta, counts)
    embeddings = counts / 4 if isinstance(definition, PublishedDefinition) else 1
    if (embeddings * counts**2.0).sum() < PAIRS_WORTH_A_POOL:
        return _cluster_batch(events, definition, n_jets)
    size = -(-len(events) // (TASKS_PER_WORKER * workers))
    tasks = [
        joblib.delayed(_cluster_batch)(events[start : start + size], definition, n_jets)
        for start in range(0, len(events), size)
    ]
    batches = joblib.Parallel(workers if len(tasks) > 1 else 1, return_as="generator")(tasks)
    return [merges for batch in progress(batches, "Clustering", len(tasks)) for merges in batch]


def cluster_event(momenta: np.ndarray, definition: Definition, n_jets: int | None = None) -> Merges:
    """One event's history. Particles along the beam take no part."""
    # A fixed order settles even exact ties the same way, whatever the order of the input.
    order = np.lexsort((azimuth(momenta), rapidity(momenta), -transverse_momentum(momenta)))
    order = order[~along_beam(momenta[order])]
    if len(order) <= (n_jets or 1):
        return Merges(np.empty((0, 2), np.int64), np.empty(0))
    pairs, distances = definition.merges(momenta[order], n_jets)
    original_id = np.concatenate([order, len(momenta) + np.arange(len(pairs))])
    return Merges(np.sort(original_id[pairs]), distances)


def _cluster_batch(
    events: Sequence[np.ndarray], definition: Definition, n_jets: int | None
) -> list[Merges]:
    # Threads only slow down matrices of this size, and would make rounding depend on their number.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return [cluster_event(event, definition, n_jets) for event in events]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
