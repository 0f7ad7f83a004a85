"""Running any jet algorithm over many events, in one process or in several."""

import math
from collections.abc import Sequence
from functools import cache

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from recolab.cores import usable_cores
from recolab.errors import InputError
from recolab.jets.data.arrays import split_events
from recolab.jets.data.jets import Jets
from recolab.jets.data.kinematics import along_beam, azimuth, rapidity, transverse_momentum
from recolab.jets.models.baselines.fixed_radius import Baseline
from recolab.jets.models.baselines.variable_r import VariableR
from recolab.jets.models.history import Merges, final_ids
from recolab.jets.models.learnt.definition import LearntDefinition
from recolab.jets.models.spectral.default import SpectralDefinition
from recolab.jets.models.spectral.published import PublishedDefinition
from recolab.jets.models.spectral.talk import TalkDefinition
from recolab.progress import progress
from recolab.settings import check_count

MAX_PARTICLES = 50_000
MAX_DENSE = 4000  # particles, if the algorithm `is_dense`; its time grows as their cube or more
TASKS_PER_WORKER = 8
PAIRS_WORTH_A_POOL = 1e7  # about two seconds of work, which is what starting the workers costs
PAIRS_A_PARTICLE = 15  # other algorithms spend on a particle what dense ones do on this many pairs

Spectral = SpectralDefinition | TalkDefinition | PublishedDefinition  # these have an eigenspace
Definition = Spectral | LearntDefinition  # these give a merge history
Standard = Baseline | VariableR  # these give only each particle's jet
Algorithm = Definition | Standard


def is_dense(algorithm: object) -> bool:
    """Return whether the algorithm is a `TalkDefinition` or a `PublishedDefinition`.

    These two keep a matrix of all pairs of particles, so they take at most `MAX_DENSE` particles.
    They are also not infrared safe.
    """
    return isinstance(algorithm, TalkDefinition | PublishedDefinition)


def size_faults(counts: np.ndarray, algorithm: object = None) -> dict[int, str]:
    """Find the events that have too many particles for `algorithm`.

    The limit is `MAX_DENSE` if the algorithm `is_dense`, and otherwise, as for None,
    `MAX_PARTICLES`.

    Returns:
        From each such event's position in `counts` to a phrase such as "has 60,000 particles, ...".
    """
    limit, other = MAX_PARTICLES, ""
    if is_dense(algorithm):
        limit, other = MAX_DENSE, f" for this form ({MAX_PARTICLES:,} for the default)"
    return {
        position: f"has {counts[position]:,} particles, and the limit is {limit:,}{other}. Raise "
        "the cut on particle pT, or remove pile-up first"
        for position in np.flatnonzero(counts > limit).tolist()
    }


def check_sizes(counts: np.ndarray, algorithm: object) -> None:
    """Raise an `InputError` if any of `counts` is more particles than the algorithm takes."""
    if faults := size_faults(counts, algorithm):
        raise InputError(f"An event {faults[min(faults)]}.")


def count_workers(workers: int | None) -> int:
    """Return how many worker processes to start: `workers`, or with None one per usable core.

    Raises:
        InputError: If `workers` is neither None nor a positive integer.
    """
    if workers is not None:
        check_count("workers", workers)
    return usable_cores(workers)


def cluster_events(
    momenta: np.ndarray,
    counts: np.ndarray,
    definition: Definition,
    n_jets: int | None = None,
    workers: int = 1,
) -> list[Merges]:
    """Compute the merge history of each event.

    Args:
        momenta: The particles of several events end to end, (particles, 4) in GeV.
        counts: The number of particles in each event.
        definition: A spectral or learnt algorithm.
        n_jets: If given, merge until this many exclusive jets remain.
        workers: The number of processes that share the work, if there is enough of it.

    Returns:
        A history for each event. Particles along the beam take no part in it.
    """
    events = split_events(momenta, counts)
    pairs = counts**2.0 if is_dense(definition) else counts * PAIRS_A_PARTICLE
    embeddings = counts / 4 if isinstance(definition, PublishedDefinition) else 1
    if (embeddings * pairs).sum() < PAIRS_WORTH_A_POOL:
        return _cluster_batch(events, definition, n_jets)
    workers = usable_cores(workers)  # the caller may have counted them before a fork
    size = math.ceil(len(events) / (TASKS_PER_WORKER * workers))
    tasks = [
        joblib.delayed(_cluster_batch)(events[start : start + size], definition, n_jets)
        for start in range(0, len(events), size)
    ]
    batches = joblib.Parallel(workers if len(tasks) > 1 else 1, return_as="generator")(tasks)
    return [merges for batch in progress(batches, "Clustering", len(tasks)) for merges in batch]


def _cluster_batch(
    events: Sequence[np.ndarray], definition: Definition, n_jets: int | None
) -> list[Merges]:
    momenta = np.concatenate([np.empty((0, 4)), *events])
    # A fixed order settles even exact ties the same way, whatever the order of the input.
    keys = azimuth(momenta), rapidity(momenta), -transverse_momentum(momenta), along_beam(momenta)
    by_event = split_events(np.stack(keys, 1), np.array([len(each) for each in events], np.int64))
    # Threads only slow down matrices of this size, and would make rounding depend on their number.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return [
            _cluster_event(event, key, definition, n_jets)
            for event, key in zip(events, by_event, strict=True)
        ]


def _cluster_event(
    momenta: np.ndarray, keys: np.ndarray, definition: Definition, n_jets: int | None
) -> Merges:
    """Cluster in the order of `keys`. The last key marks particles along the beam, to skip."""
    order = np.lexsort(keys.T)[: len(keys) - np.count_nonzero(keys[:, -1])]
    if len(order) <= (n_jets or 1):
        return Merges(np.empty((0, 2), np.int64), np.empty(0))
    pairs, distances = definition.merges(momenta.take(order, 0), n_jets)
    original_id = np.concatenate([order, np.arange(len(momenta), len(momenta) + len(pairs))])
    pairs = original_id[pairs]
    first, second = pairs.T
    pairs[:, 0], pairs[:, 1] = np.minimum(first, second), np.maximum(first, second)
    return Merges(pairs, distances)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def find_jets(momenta: np.ndarray, counts: np.ndarray, algorithm: Algorithm, workers: int) -> Jets:
    """Find the inclusive jets of several events. Each jet is the sum of its particles.

    No cut is applied, so every particle is in exactly one jet.

    Args:
        momenta: The particles of the events end to end, (particles, 4) in GeV.
        counts: The number of particles in each event.
        algorithm: Any jet algorithm.
        workers: The number of processes that a spectral or learnt algorithm may use.

    Raises:
        InputError: If an event has too many particles for the algorithm.
    """
    check_sizes(counts, algorithm)
    return Jets.from_labels(momenta, counts, jet_labels(momenta, counts, algorithm, workers))


def jet_labels(
    momenta: np.ndarray, counts: np.ndarray, algorithm: Algorithm, workers: int
) -> np.ndarray:
    """Give each particle a number that only the particles of its jet share.

    The arguments are those of `find_jets`, but the events' sizes are not checked.
    """
    if isinstance(algorithm, Standard):
        return algorithm.labels(momenta, counts)
    return final_ids(counts, cluster_events(momenta, counts, algorithm, workers=workers))
