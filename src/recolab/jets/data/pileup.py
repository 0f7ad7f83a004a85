"""Adding pile-up to simulated events, and removing it from any."""

from collections.abc import Callable
from dataclasses import replace

import awkward as ak
import numpy as np

from recolab.errors import InputError
from recolab.jets.arrays import as_records, column, event_of_each, flatten_momenta
from recolab.jets.data.events import Events
from recolab.jets.data.record import NONE
from recolab.jets.kinematics import COMPONENTS, azimuth, rapidity, rotated, transverse_momentum

SOFTKILLER_CELL = 0.4  # in rapidity and azimuth, as recommended in arXiv:1407.0408


def overlay(events: Events, pool: ak.Array, mean: float, rng: np.random.Generator) -> Events:
    """Add a Poisson number of collisions from `pool`, each turned about the beam at random.

    The pool's particles carry `charged`. Every charged one is taken to be traced to its vertex.
    """
    collisions = rng.poisson(mean, len(events))
    drawn = pool[rng.integers(len(pool), size=collisions.sum())]
    momenta, sizes = flatten_momenta(drawn)
    momenta = rotated(momenta, np.repeat(rng.uniform(0, 2 * np.pi, len(sizes)), sizes))
    counts = np.bincount(event_of_each(collisions), sizes, len(events)).astype(np.int64)
    unrelated = np.full(len(momenta), NONE)
    added = as_records(
        momenta, counts, index=unrelated, boson=unrelated, charged_pileup=column(drawn.charged)
    )
    hard = ak.with_field(events.particles, False, "charged_pileup")
    combined = ak.concatenate([hard, added], axis=1)
    return replace(events, particles=combined, without_pileup=events.particles)


def subtract_charged(particles: ak.Array, max_eta: float) -> ak.Array:
    """Charged-hadron subtraction: drop the tracks that come from other collisions."""
    return particles[particles["charged_pileup"] == 0]


def apply_puppi(particles: ak.Array, max_eta: float) -> ak.Array:
    """Scale each four-momentum by the weight that the file gives it."""
    weight = particles["puppi_weight"]
    for component in COMPONENTS:
        particles = ak.with_field(particles, particles[component] * weight, component)
    return particles[weight > 0]


def soft_kill(particles: ak.Array, max_eta: float) -> ak.Array:
    """SoftKiller: raise a cut on pT until half of a grid's cells within `max_eta` are empty."""
    momenta, counts = flatten_momenta(particles)
    pt, event, y = transverse_momentum(momenta), event_of_each(counts), rapidity(momenta)
    rows = max(round(2 * max_eta / SOFTKILLER_CELL), 1)
    columns = round(2 * np.pi / SOFTKILLER_CELL)
    inside = np.abs(y) < max_eta
    row = ((y[inside] + max_eta) / (2 * max_eta) * rows).astype(int)
    col = np.floor(azimuth(momenta[inside]) / (2 * np.pi) * columns).astype(int) % columns
    hardest = np.zeros((len(counts), rows * columns))
    np.maximum.at(hardest, (event[inside], row * columns + col), pt[inside])
    return particles[ak.unflatten(pt > np.median(hardest, axis=1)[event], counts)]


MITIGATIONS: dict[str, Callable[[ak.Array, float], ak.Array]] = {
    "chs": subtract_charged,
    "puppi": apply_puppi,
    "softkiller": soft_kill,
}
NEEDED_FIELD = {"chs": "charged_pileup", "puppi": "puppi_weight"}


def can_mitigate(particles: ak.Array, method: str) -> bool:
    return method not in NEEDED_FIELD or NEEDED_FIELD[method] in particles.fields


def mitigate(particles: ak.Array, method: str, max_eta: float) -> ak.Array:
    if not can_mitigate(particles, method):
        raise InputError(
            f"The mitigation {method} needs each particle's {NEEDED_FIELD[method]}, which these "
            "events lack. softkiller needs only momenta."
        )
    return MITIGATIONS[method](particles, max_eta)
