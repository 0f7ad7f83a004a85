"""Polygon gates in the range-energy plane, and the labels that they give."""

import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.path import Path as Polygon

from recolab.errors import InputError
from recolab.sources.headings import IN_MM, Column, require
from recolab.sources.number_lists import plain_headings, read_number_list
from recolab.sources.text import open_text

log = logging.getLogger(__name__)

GateSource = str | os.PathLike[str] | Sequence[Sequence[float]] | np.ndarray  # a file, or vertices
# A gate in counts stays in counts, as the energies of events with no calibration do.
IN_MEV = {"mev": 1.0, "ev": 1e-6, "kev": 1e-3, "gev": 1e3, "counts": 1.0, "adc": 1.0}
AXES = (
    Column("energy", aliases=("e", "de", "ke", "edep", "ekin", "etot", "charge"), units=IN_MEV),
    Column("range", aliases=("r", "l", "len", "length"), units=IN_MM),
)


def load_gate(source: GateSource) -> np.ndarray:
    """Read a gate's polygon.

    Args:
        source: The vertices, as pairs of energy and range; or a text table or a Cut2D JSON file of
            them, whose headings may give another order and units.

    Returns:
        (vertices, 2) the energy in MeV, or in counts if it was given so, and the range in mm.

    Raises:
        InputError: If the file is unreadable, or there are not three distinct, finite vertices.
    """
    if not isinstance(source, str | os.PathLike):
        return _checked(source, "A gate in the settings")
    path = Path(source).expanduser()
    with open_text(path) as file:
        text = file.read()
    if text.lstrip().startswith("{"):
        return _cut2d(text, path)
    if re.match(r",?0,1\r?\n.*\.", text):
        raise InputError(
            f"{path}, line 1: '0,1' could be a vertex, or the column numbers that pandas writes. "
            "Write '0.0,1.0' for a vertex, or the header 'energy,range'."
        )
    return _checked(read_number_list(path, AXES).to_numpy(), str(path))


def label_by_gates(plane: pd.DataFrame, gates: Mapping[str, np.ndarray]) -> np.ndarray:
    """Label each event with the name of the gate that it lies in; "" for none, or for several.

    Args:
        plane: A row for each event, with its `energy` and `range` in the units of the gates.
        gates: The polygons from `load_gate`, by the name of their class.

    Returns:
        (events,) the labels, in the order of the rows.
    """
    points = plane[["energy", "range"]].to_numpy()
    inside = np.array([Polygon(gate).contains_points(points) for gate in gates.values()])
    names = np.array(list(gates), object)
    return np.where(inside.sum(axis=0) == 1, names[inside.argmax(axis=0)], "")


def check_gated(
    labels: np.ndarray, energies: pd.Series, gates: Mapping[str, np.ndarray], need_all: bool
) -> None:
    """Check that each gate labels some event; log a warning or raise for one that does not.

    Args:
        labels: The result of `label_by_gates`.
        energies: The events' energies.
        gates: The polygons, by the name of their class.
        need_all: Whether every gate must label some event.

    Raises:
        InputError: If a gate labels no event and, besides, `need_all` is set, or no gate labels
            any, or the gate's energies are so far from the events' that the units must differ.
    """
    low, high = energies.quantile([0.01, 0.99])
    for name, gate in gates.items():
        if name in labels:
            continue
        least, most = gate[:, 0].min(), gate[:, 0].max()
        if need_all or (labels == "").all() or 20 * most < energies.median() or least > 100 * high:
            raise InputError(
                f"No event lies in the gate '{name}' alone. It spans energies of {least:.4g} to "
                f"{most:.4g}, and the events {low:.4g} to {high:.4g}. For a gate in MeV, set "
                "data.calibration.counts_per_mev and data.calibration.pedestal."
            )
        log.warning("No event lies in the gate '%s' alone.", name)


def _cut2d(text: str, path: Path) -> np.ndarray:
    try:
        cut = json.loads(text)
        vertices, titles = cut["vertices"], [str(cut.get(f"{axis}axis", "")) for axis in "xy"]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a Cut2D JSON file with `vertices`: {error}") from error
    headings = plain_headings(titles, AXES)
    unnamed = (axis.name for axis in AXES if not any(h.startswith(axis.name) for h in headings))
    found = require([heading or next(unnamed) for heading in headings], AXES, path)
    return _checked(vertices, str(path))[:, list(found)] * [one.factor for one in found.values()]


def _checked(vertices: Sequence[Sequence[float]] | np.ndarray, name: str) -> np.ndarray:
    try:
        gate: np.ndarray = np.ma.array(vertices, float, copy=True).filled(np.nan)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} has a vertex that is not two numbers.") from error
    if gate.shape[1:] != (2,) or len(np.unique(gate, axis=0)) < 3 or not np.isfinite(gate).all():
        raise InputError(f"{name} needs three or more vertices, each a finite energy and range.")
    return gate
