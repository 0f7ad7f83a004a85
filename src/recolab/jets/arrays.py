"""Between the awkward arrays that users hold and plain arrays of four-momenta."""

from collections.abc import Mapping, Sequence

import awkward as ak
import numpy as np
import vector

from recolab.errors import InputError
from recolab.jets.kinematics import COMPONENTS

# Rounding, even to two digits or to 0.01 GeV, leaves an energy above these margins.
LEAST_ENERGY_SHARE = 0.9  # of the momentum
ROUNDING = 0.02  # GeV
RIGHT_ORDER = "Give px, py, pz and E in that order, or columns named pt, eta, phi and mass."

# Each coordinate's spellings in lower case; the later ones are those of the `vector` package.
CARTESIAN = {"px": ("px",), "py": ("py",), "pz": ("pz",)}
POLAR = {"pt": ("pt", "rho"), "eta": ("eta",), "phi": ("phi",)}
GEOMETRIC = {"px": ("x",), "py": ("y",), "pz": ("z",)}
ENERGY = {"E": ("e", "energy")}
MASS = {"mass": ("mass", "m")}
LAYOUTS = [
    *(CARTESIAN | last for last in (ENERGY, MASS)),
    *(POLAR | last for last in (MASS, ENERGY)),
    *(
        direction | last
        for direction in (POLAR, GEOMETRIC)
        for last in ({"E": ("t",)}, {"mass": ("tau",)}, ENERGY, MASS)
    ),
]


def momentum_fields(fields: Sequence[str]) -> dict[str, str] | None:
    """Which of `fields` holds each coordinate, or None if they do not make a four-momentum."""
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


def flatten_momenta(particles: ak.Array) -> tuple[np.ndarray, np.ndarray]:
    """Events of particle records as float64 momenta (all particles, 4) and each event's count.

    What is wrong with a particle is left for `momentum_faults` to find.
    """
    fields = momentum_fields(particles.fields)
    if fields is None:
        raise InputError(
            "Particles need the fields px, py, pz and E, or pt, eta, phi and mass. "
            f"These have: {', '.join(particles.fields) or 'none'}."
        )
    counts = ak.to_numpy(ak.fill_none(ak.num(particles[next(iter(fields.values()))]), 0))
    columns = {
        coordinate: ak.to_numpy(ak.fill_none(ak.flatten(particles[field]), np.nan)).astype(float)
        for coordinate, field in fields.items()
    }
    if "pt" in columns:  # a particle along the beam is stored with an infinite or dummy eta
        columns["eta"][columns["pt"] == 0] = 0
    with np.errstate(all="ignore"):
        vectors = vector.array(columns)
        momenta = np.stack([getattr(vectors, name) for name in COMPONENTS], axis=-1)
    momenta[columns.get("pt", momenta[:, 3]) < 0, 3] = -1
    momenta[~np.isfinite(list(columns.values())).all(axis=0)] = np.nan
    return momenta, counts


def momentum_faults(momenta: np.ndarray) -> dict[str, np.ndarray]:
    """From what a particle must not have, to the particles that have it."""
    return {
        "a momentum that is missing, NaN or infinite": ~np.isfinite(momenta).all(axis=1),
        "a negative energy or pT": momenta[:, 3] < 0,
        "an energy far below the momentum": _lacks_energy(momenta),
    }


def first_faults(
    faults: Mapping[str, np.ndarray], counts: np.ndarray, kind: str, index: np.ndarray
) -> dict[int, str]:
    """By each faulty event's position, words that follow its name. `index` numbers particles."""
    found: dict[int, str] = {}
    event = event_of_each(counts)
    for fault, wrong in faults.items():
        positions, first = np.unique(event[wrong], return_index=True)
        for position, number in zip(positions.tolist(), index[wrong][first], strict=True):
            found.setdefault(position, f"has {fault} ({kind} {number})")
    return found


def check_order(momenta: np.ndarray, counts: np.ndarray, source: str) -> None:
    """Where most events lack energy the columns are at fault, and the others are wrong too."""
    wrong = _lacks_energy(momenta)
    events = len(np.unique(event_of_each(counts)[wrong]))
    if 4 * wrong.sum() > len(wrong) and 2 * events > np.count_nonzero(counts):
        raise InputError(
            f"In {source}, the energy is far below the momentum for {wrong.mean():.0%} of the "
            f"particles, so the four-momenta seem to be in the wrong order. {RIGHT_ORDER}"
        )


def _lacks_energy(momenta: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        least = LEAST_ENERGY_SHARE * np.linalg.norm(momenta[:, :3], axis=1) - ROUNDING
        return momenta[:, 3] < least


def as_records(momenta: np.ndarray, counts: np.ndarray, **columns: np.ndarray) -> ak.Array:
    """The inverse of `flatten_momenta`. The records have `vector`'s pt, mass and so on."""
    records = ak.zip(
        {name: np.ascontiguousarray(momenta[:, k]) for k, name in enumerate(COMPONENTS)} | columns,
        with_name="Momentum4D",
        behavior=vector.backends.awkward.behavior,
    )
    return ak.unflatten(records, counts)


def column(values: ak.Array) -> np.ndarray:
    """One field of all events' entries, end to end."""
    return ak.to_numpy(ak.flatten(values), allow_missing=False)


def event_of_each(counts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(counts)), counts)


def split_events(flat: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    return np.split(flat, np.cumsum(counts))[:-1]


def sum_by(group: np.ndarray, momenta: np.ndarray, groups: int) -> np.ndarray:
    """The total four-momentum of each of `groups` groups."""
    return np.stack([np.bincount(group, part, groups) for part in momenta.T], axis=-1, dtype=float)
