"""Between the awkward arrays that users hold and plain arrays of four-momenta."""

from collections.abc import Callable, Sequence

import awkward as ak
import numpy as np
import vector

from recolab.errors import InputError
from recolab.jets.kinematics import COMPONENTS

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


def flatten_momenta(
    particles: ak.Array, name_event: Callable[[int], str] = "Event {}".format
) -> tuple[np.ndarray, np.ndarray]:
    """Events of particle records as float64 momenta (all particles, 4) and each event's count."""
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

    faults = {
        "is missing, NaN or infinite": ~np.isfinite([*columns.values(), *momenta.T]).all(axis=0),
        "has a negative energy or pT": (momenta[:, 3] < 0) | (columns.get("pt", 0) < 0),
    }
    for fault, wrong in faults.items():
        if wrong.any():
            event = int(event_of_each(counts)[wrong.argmax()])
            particle = wrong.argmax() - counts[:event].sum()
            raise InputError(f"{name_event(event)}: the momentum of particle {particle} {fault}.")
    return momenta, counts


def as_records(momenta: np.ndarray, counts: np.ndarray, **columns: np.ndarray) -> ak.Array:
    """The inverse of `flatten_momenta`. The records have `vector`'s pt, mass and so on."""
    records = ak.zip(
        {name: np.ascontiguousarray(momenta[:, k]) for k, name in enumerate(COMPONENTS)} | columns,
        with_name="Momentum4D",
        behavior=vector.backends.awkward.behavior,
    )
    return ak.unflatten(records, counts)


def event_of_each(counts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(counts)), counts)


def split_events(flat: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    return np.split(flat, np.cumsum(counts))[:-1]


def sum_by(group: np.ndarray, momenta: np.ndarray, groups: int) -> np.ndarray:
    """The total four-momentum of each of `groups` groups."""
    return np.stack([np.bincount(group, part, groups) for part in momenta.T], axis=-1, dtype=float)
