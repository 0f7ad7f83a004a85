"""Conversions between the awkward arrays that users hold and plain arrays of four-momenta.

Most of the package holds many events "end to end": `momenta`, of shape (particles, 4), has px, py,
pz and E in GeV for one event after another, and `counts` has the number of particles in each.
"""

from collections.abc import Mapping, Sequence

import awkward as ak
import numpy as np

from recolab.errors import InputError
from recolab.jets.data.kinematics import COMPONENTS, PX, PY

# Rounding, even to two digits or to 0.01 GeV, leaves an energy above these margins.
LEAST_ENERGY_SHARE = 0.9  # of the momentum
ROUNDING = 0.02  # GeV
MOST_PT = 1e5  # GeV; twice the energy of any planned beam
LHC_BEAM = 7000.0  # GeV
LACKS_ENERGY = "an energy far below the momentum"
RIGHT_ORDER = "Give px, py, pz and E in that order, or columns named pt, eta, phi and mass."

# Each coordinate's spellings in lower case; the later ones are those of the `vector` package.
CARTESIAN = {"px": ("px",), "py": ("py",), "pz": ("pz",)}
POLAR = {"pt": ("pt", "rho"), "eta": ("eta",), "phi": ("phi",)}
RAPIDITY = {"pt": ("pt",), "rapidity": ("rapidity", "rap"), "phi": ("phi",)}
GEOMETRIC = {"px": ("x",), "py": ("y",), "pz": ("z",)}
ENERGY = {"E": ("e", "energy")}
MASS = {"mass": ("mass", "m")}
LAYOUTS = [
    *(CARTESIAN | last for last in (ENERGY, MASS)),
    *(direction | last for direction in (POLAR, RAPIDITY) for last in (MASS, ENERGY)),
    *(
        direction | last
        for direction in (POLAR, GEOMETRIC)
        for last in ({"E": ("t",)}, {"mass": ("tau",)}, ENERGY, MASS)
    ),
    *(RAPIDITY | {"rapidity": ("y",)} | last for last in (MASS, ENERGY)),
]


def momentum_fields(fields: Sequence[str]) -> dict[str, str] | None:
    """Find the four fields that make up a four-momentum, in any of the usual spellings.

    Returns:
        From each coordinate, such as "pt" or "E", to the field that holds it; or None if `fields`
        make no four-momentum.
    """
    spelled = {field.lower(): field for field in fields}
    for layout in LAYOUTS:
        found = {
            coordinate: spelled[name]
            for coordinate, names in layout.items()
            for name in reversed(names)
            if name in spelled
        }
        if len(found) == 4:
            return found
    return None


def flatten_momenta(particles: ak.Array, kind: str = "Particles") -> tuple[np.ndarray, np.ndarray]:
    """Convert events of particle records, in any coordinates, to four-momenta end to end.

    The values are not checked; `momentum_faults` does that.

    Args:
        particles: A list of records for each event. A missing list counts as an empty one.
        kind: What an error message calls the records.

    Returns:
        The float64 px, py, pz and E, (particles, 4), and the number of particles in each event.

    Raises:
        InputError: If the records' fields make no four-momentum.
    """
    fields = momentum_fields(particles.fields)
    if fields is None:
        raise InputError(
            f"{kind} need the fields px, py, pz and E, or pt, eta (or rapidity), phi and mass. "
            f"These have: {', '.join(particles.fields) or 'none'}."
        )
    counts = ak.to_numpy(ak.fill_none(ak.num(particles[next(iter(fields.values()))]), 0))
    columns = {name: np.asarray(column(particles[field]), float) for name, field in fields.items()}
    with np.errstate(all="ignore"):
        momenta = np.stack(_cartesian(columns), axis=-1)
    return momenta, counts


def _cartesian(given: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Return px, py, pz and E from the columns of any of the `LAYOUTS`.

    A negative mass is that of a spacelike vector, and a negative pT gives a negative energy.
    """
    squared = np.copysign(given["mass"] ** 2, given["mass"]) if "mass" in given else None
    pt = given.get("pt")
    if pt is None:
        px, py, pz = given["px"], given["py"], given["pz"]
    else:
        px, py = pt * np.cos(given["phi"]), pt * np.sin(given["phi"])
        if "eta" in given:  # a particle along the beam is stored with an infinite or dummy eta
            pz = np.where(pt == 0, 0, pt * np.sinh(given["eta"]))
        elif squared is None:
            pz = given["E"] * np.tanh(given["rapidity"])
        else:
            transverse_mass = np.sqrt(np.maximum(pt**2 + squared, 0))
            pz = np.where(transverse_mass == 0, 0, transverse_mass * np.sinh(given["rapidity"]))
    if squared is None:
        energy = given["E"]
    else:
        energy = np.sqrt(np.maximum(px**2 + py**2 + pz**2 + squared, 0))
    return [px, py, pz, energy if pt is None else np.where(pt < 0, -1, energy)]


def momentum_faults(momenta: np.ndarray) -> dict[str, np.ndarray]:
    """Find the unphysical ones among four-momenta, (particles, 4) in GeV, without raising.

    Returns:
        From each fault, in words that follow "has", to a mask of the particles that have it.
    """
    px, py, pz, energy = momenta.T
    with np.errstate(all="ignore"):
        transverse = px * px + py * py
        momentum = np.sqrt(transverse + pz * pz)
        return {
            "a momentum that is missing, NaN or infinite": ~np.isfinite(momentum + energy),
            "a negative energy or pT": energy < 0,
            LACKS_ENERGY: energy < LEAST_ENERGY_SHARE * momentum - ROUNDING,
            f"a pT over {MOST_PT / 1e3:g} TeV, which no collider makes": transverse > MOST_PT**2,
        }


def first_faults(
    faults: Mapping[str, np.ndarray], counts: np.ndarray, kind: str, index: np.ndarray
) -> dict[int, str]:
    """Describe one fault of each event that has a faulty particle.

    Args:
        faults: What `momentum_faults` returns.
        counts: The number of particles in each event.
        kind: What to call a particle, such as "parton".
        index: (particles,), the number by which to name each particle.

    Returns:
        From an event's position to words that follow the event's name, such as
        "has a negative energy or pT (particle 3)".
    """
    found: dict[int, str] = {}
    for fault, wrong in faults.items():
        events, first = np.unique(_events_of(wrong, counts), return_index=True)
        for position, number in zip(events.tolist(), index[wrong][first], strict=True):
            found.setdefault(position, f"has {fault} ({kind} {number})")
    return found


def check_order(faults: Mapping[str, np.ndarray], counts: np.ndarray, source: str) -> None:
    """Raise an `InputError` if the columns of the four-momenta seem to be in the wrong order.

    That is so if over a quarter of the particles, spread over more than half of the non-empty
    events, have an energy far below their momentum.

    Args:
        faults: What `momentum_faults` returns.
        counts: The number of particles in each event.
        source: What the message calls the events.
    """
    wrong = faults[LACKS_ENERGY]
    events = len(np.unique(_events_of(wrong, counts)))
    if 4 * wrong.sum() > len(wrong) and 2 * events > np.count_nonzero(counts):
        raise InputError(
            f"In {source}, the energy is far below the momentum for {wrong.mean():.0%} of the "
            f"particles, so the four-momenta seem to be in the wrong order. {RIGHT_ORDER}"
        )


def check_unit(
    momenta: np.ndarray, counts: np.ndarray, source: str, error: type[InputError] = InputError
) -> None:
    """Raise `error` if most events look as if their momenta were in MeV.

    An event looks so if one pT exceeds the LHC's beam energy, or if the pT sum exceeds twice that
    and most particles are above 100 GeV. The last condition spares pile-up and heavy-ion events.
    `source` is what the message calls the events.
    """
    with np.errstate(all="ignore"):
        pt = np.sqrt(momenta[:, PX] ** 2 + momenta[:, PY] ** 2)
    starts = (np.cumsum(counts) - counts)[counts > 0]
    mostly_hard = 2 * np.add.reduceat(pt > 100, starts) > counts[counts > 0]
    sum_too_high = np.add.reduceat(pt, starts) > 2 * LHC_BEAM
    one_too_high = np.maximum.reduceat(pt, starts) > LHC_BEAM
    if 2 * np.count_nonzero((mostly_hard & sum_too_high) | one_too_high) > len(starts):
        raise error(
            f"In {source}, most events have momenta that no collider makes, if they are in GeV. If "
            "they are in MeV, add data.reader.unit=MeV, or in Python use read(..., unit='MeV'). If "
            "they are in GeV all the same, give that unit."
        )


def _events_of(marked: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.cumsum(counts), np.flatnonzero(marked), "right")


def plain_records(momenta: np.ndarray, counts: np.ndarray, **columns: np.ndarray) -> ak.Array:
    """Convert four-momenta end to end into a list of records for each event.

    This undoes `flatten_momenta`. Each of `columns` has a value for each particle, and becomes a
    further field beside px, py, pz and E.
    """
    components = {name: np.ascontiguousarray(momenta[:, k]) for k, name in enumerate(COMPONENTS)}
    return ak.unflatten(ak.zip(components | columns, with_name="Momentum4D"), counts)


def as_records(momenta: np.ndarray, counts: np.ndarray, **columns: np.ndarray) -> ak.Array:
    """Do what `plain_records` does, and give the records `vector`'s `.pt`, `.mass` and so on."""
    return with_vectors(plain_records(momenta, counts, **columns))


def with_vectors(records: ak.Array) -> ak.Array:
    """Give records of four-momenta the properties of `vector`, such as `.pt` and `.mass`.

    The records must have the name "Momentum4D" already, as those from `plain_records` do.
    """
    import vector  # only here: it imports SymPy, which would slow the start of `predict`

    return ak.Array(records, behavior=vector.backends.awkward.behavior)


def column(values: ak.Array) -> np.ndarray:
    """Flatten a list of numbers for each event into one NumPy array, with NaN for missing ones."""
    flat = ak.to_numpy(ak.flatten(values))
    return flat.astype(float).filled(np.nan) if np.ma.is_masked(flat) else np.asarray(flat)


def positions(counts: np.ndarray) -> np.ndarray:
    """Number each particle from 0 within its event, given the number of particles in each event."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def event_of_each(counts: np.ndarray) -> np.ndarray:
    """Return the index of each particle's event, given the number of particles in each event."""
    return np.repeat(np.arange(len(counts)), counts)


def split_events(flat: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """Split rows that lie end to end into one array for each event, with `counts` rows each."""
    return np.split(flat, np.cumsum(counts))[:-1]


def sum_by(group: np.ndarray, momenta: np.ndarray, groups: int) -> np.ndarray:
    """Add up four-momenta by group.

    Args:
        group: Each row's group, from 0 to `groups` - 1.
        momenta: The rows, (rows, 4).
        groups: The number of groups.

    Returns:
        The sums, (groups, 4), which are zero for an empty group.
    """
    return np.stack([np.bincount(group, part, groups) for part in momenta.T], axis=-1, dtype=float)
