"""Removing pile-up from events' particles. `models/areas.py` subtracts it from jets instead."""

from collections.abc import Callable

import awkward as ak
import numpy as np

from recolab.jets.data.arrays import event_of_each, flatten_momenta
from recolab.jets.data.events import PARTIAL, Events
from recolab.jets.data.grid import MOST_REACH, grid_cells
from recolab.jets.data.kinematics import COMPONENTS, transverse_momentum
from recolab.sources.reading import SettingError

AREA = "area"
SOFTKILLER_CELL = 0.4  # in rapidity and azimuth, as recommended in arXiv:1407.0408


def subtract_charged(particles: ak.Array, max_eta: float) -> ak.Array:
    """Drop the particles that are marked `charged_pileup`: charged-hadron subtraction.

    `max_eta` is not used, and is there so that all `MITIGATIONS` are called alike.
    """
    return particles[particles["charged_pileup"] == 0]


def apply_puppi(particles: ak.Array, max_eta: float) -> ak.Array:
    """Scale each four-momentum by its `puppi_weight`, and drop the particles of weight 0.

    `max_eta` is not used, and is there so that all `MITIGATIONS` are called alike.
    """
    weight = particles["puppi_weight"]
    for component in COMPONENTS:
        particles = ak.with_field(particles, particles[component] * weight, component)
    return particles[weight > 0]


def soft_kill(particles: ak.Array, max_eta: float) -> ak.Array:
    """Apply SoftKiller: cut each event at the pT that leaves half of a grid's cells empty.

    The grid covers the rapidities up to `max_eta`. `particles` have a list for each event.
    """
    momenta, counts = flatten_momenta(particles)
    pt, event = transverse_momentum(momenta), event_of_each(counts)
    cell, cells = grid_cells(momenta, max_eta, SOFTKILLER_CELL)
    hardest = np.zeros((len(counts), cells + 1))
    np.maximum.at(hardest, (event, cell), pt)
    return particles[ak.unflatten(pt > np.median(hardest[:, :cells], axis=1)[event], counts)]


MITIGATIONS: dict[str, Callable[[ak.Array, float], ak.Array]] = {
    "chs": subtract_charged,
    "puppi": apply_puppi,
    "softkiller": soft_kill,
    AREA: lambda particles, max_eta: particles,  # `Sample` applies it, to jets
}
NEEDED_FIELD = {"chs": "charged_pileup", "puppi": "puppi_weight"}
WHY_LACKING = {
    "chs": "Delphes writes it, as IsRecoPU, only from version 3.5.1 on",
    "puppi": "NanoAOD's PFCand needs none, since its momenta are weighted already",
}


def mitigation_obstacle(events: Events, method: str, max_eta: float) -> str:
    """Return the reason why the mitigation `method` cannot be used on `events`, or "" if it can.

    The reason is worded to follow the method's name in a message.
    """
    if method not in NEEDED_FIELD:
        return grid_obstacle(events.whole, max_eta)
    field = NEEDED_FIELD[method]
    if field not in events.particles.fields:
        return f"needs each particle's {field}, which these events lack ({WHY_LACKING[method]})"
    return ""


def grid_obstacle(whole: bool, max_eta: float) -> str:
    """Return the reason why pile-up cannot be measured on a grid up to `max_eta`, or "" if it can.

    `whole` is `Events.whole`. The reason is worded to follow a method's name in a message.
    """
    if not 0 < max_eta <= MOST_REACH:
        return f"needs a data.max_eta where the particles end, {MOST_REACH:g} at most"
    return "" if whole else f"measures pile-up between the jets, and {PARTIAL}"


def mitigate(events: Events, method: str, max_eta: float) -> Events:
    """Return a copy of the events with pile-up removed by "chs", "puppi" or "softkiller".

    For "area", which acts on jets, this only checks that the events allow it.

    Raises:
        SettingError: If the events lack what the method needs.
    """
    if why := mitigation_obstacle(events, method, max_eta):
        usable = [other for other in MITIGATIONS if not mitigation_obstacle(events, other, max_eta)]
        advice = f"They allow {' and '.join(usable)}." if usable else "Leave it out."
        raise SettingError(f"The mitigation {method} {why}. {advice}")
    return events.with_particles(MITIGATIONS[method](events.particles, max_eta))
