"""Adding simulated pile-up to events."""

from dataclasses import replace

import awkward as ak
import numpy as np

from recolab.jets.data.arrays import as_records, column, event_of_each, flatten_momenta
from recolab.jets.data.events import Events
from recolab.jets.data.kinematics import rotated
from recolab.jets.data.record import NONE


def overlay(events: Events, pool: ak.Array, mean: float, rng: np.random.Generator) -> Events:
    """Add a Poisson number of collisions to each event, each turned about the beam at random.

    Args:
        events: The hard collisions.
        pool: The collisions to draw from, with replacement: a list of particles for each, with a
            four-momentum in GeV (such as px, py, pz and E) and the fields `pdg_id` and `charged`.
        mean: The mean number of collisions that are added to an event.
        rng: Draws the collisions and their angles.

    Returns:
        The events with the added particles at the end of each, and the original particles as
        `without_pileup`. Every added charged particle is marked `charged_pileup`, as if by a
        perfect tracker. The `index` and `boson` of an added particle are `NONE`.
    """
    collisions = rng.poisson(mean, len(events))
    drawn = pool[rng.integers(len(pool), size=collisions.sum())]
    momenta, sizes = flatten_momenta(drawn)
    momenta = rotated(momenta, np.repeat(rng.uniform(0, 2 * np.pi, len(sizes)), sizes))
    counts = np.bincount(event_of_each(collisions), sizes, len(events)).astype(np.int64)
    unrelated = np.full(len(momenta), NONE)
    added = as_records(
        momenta,
        counts,
        index=unrelated,
        boson=unrelated,
        pdg_id=column(drawn.pdg_id),
        charged_pileup=column(drawn.charged),
    )
    hard = ak.with_field(events.particles, False, "charged_pileup")
    combined = ak.concatenate([hard, added], axis=1)
    return replace(events, particles=combined, without_pileup=events.particles)
