"""Ghosts: particles too soft to change any jet, which show the jet that a direction belongs to."""

import numpy as np

from recolab.jets.data.arrays import event_of_each, split_events
from recolab.jets.data.jets import Jets
from recolab.jets.data.kinematics import along_beam, azimuth, rapidity, transverse_momentum
from recolab.jets.models.clustering import Algorithm, check_sizes, is_dense, jet_labels

GHOST_SCALE = 1e-100  # on a ghost's four-momentum, which keeps its rapidity and azimuth
NEAREST_WITHIN = 0.4  # in rapidity and azimuth; how far a ghost seeks a particle to follow
NO_JET = -1


def cluster_with_ghosts(
    momenta: np.ndarray,
    counts: np.ndarray,
    ghosts: np.ndarray,
    ghost_counts: np.ndarray,
    algorithm: Algorithm,
    workers: int = 1,
) -> tuple[Jets, np.ndarray]:
    """Find the particles' jets, and the jet that catches each ghost.

    The ghosts are scaled down and clustered with the particles. That would change the jets of
    `TalkDefinition` and `PublishedDefinition`, which are not infrared safe. With these two, a ghost
    joins the jet of the nearest particle within `NEAREST_WITHIN` in rapidity and azimuth, so that
    the jets' areas are Voronoi areas.

    Args:
        momenta: The particles of several events, end to end: (particles, 4), in GeV.
        counts: The number of particles in each event.
        ghosts: The ghosts of the same events, end to end: (ghosts, 4). Only their rapidity and
            azimuth count. A ghost along the beam, or of no momentum, falls in no jet.
        ghost_counts: The number of ghosts in each event.
        algorithm: Any jet algorithm.
        workers: The number of processes that may share the work.

    Returns:
        The jets, which hold no ghosts; and for each ghost the row of its jet among the jets of all
        events, or `NO_JET`.

    Raises:
        InputError: If an event has more particles than the algorithm takes.
    """
    check_sizes(counts, algorithm)
    usable, of_ghost = ~along_beam(ghosts), np.full(len(ghosts), NO_JET)
    ghost_counts = np.bincount(event_of_each(ghost_counts)[usable], minlength=len(counts))
    ghosts = ghosts[usable] / transverse_momentum(ghosts[usable])[:, None]
    if is_dense(algorithm):
        jets = Jets.from_labels(momenta, counts, jet_labels(momenta, counts, algorithm, workers))
        followed = _nearest_particles(momenta, counts, ghosts, ghost_counts)
        of_ghost[usable] = np.append(jets.of_particle, NO_JET)[followed]
        return jets, of_ghost
    places = np.cumsum(counts)[event_of_each(ghost_counts)]
    is_real = np.insert(np.ones(len(momenta), bool), places, False)
    with_ghosts = np.insert(momenta, places, GHOST_SCALE * ghosts, axis=0)
    labels = jet_labels(with_ghosts, counts + ghost_counts, algorithm, workers)
    jets = Jets.from_labels(momenta, counts, labels[is_real])
    jet_of_label = np.full(labels.max(initial=0) + 1, NO_JET)
    jet_of_label[labels[is_real]] = jets.of_particle
    of_ghost[usable] = jet_of_label[labels[~is_real]]
    return jets, of_ghost


def _nearest_particles(
    momenta: np.ndarray, counts: np.ndarray, ghosts: np.ndarray, ghost_counts: np.ndarray
) -> np.ndarray:
    """For each ghost the row of its event's nearest particle, or `len(momenta)` if none is near."""
    from scipy.spatial import KDTree  # only here, since it would slow the start of `predict`

    nearest = []
    for rows, own in zip(
        split_events(np.arange(len(momenta)), counts),
        split_events(ghosts, ghost_counts),
        strict=True,
    ):
        rows = rows[~along_beam(momenta[rows])]
        _, found = KDTree(_on_cylinder(momenta[rows]), boxsize=[0, 2 * np.pi]).query(
            _on_cylinder(own), distance_upper_bound=NEAREST_WITHIN
        )
        nearest.append(np.append(rows, len(momenta))[found])
    return np.concatenate([np.empty(0, np.int64), *nearest])


def _on_cylinder(momenta: np.ndarray) -> np.ndarray:
    return np.column_stack([rapidity(momenta), (azimuth(momenta) + np.pi) % (2 * np.pi)])
