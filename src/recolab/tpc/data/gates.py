"""Polygon gates in the range-energy plane, and the labels that they give."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.path import Path as Polygon

from recolab.errors import InputError
from recolab.sources.number_lists import read_number_list
from recolab.sources.text import open_text

GateSource = str | Sequence[Sequence[float]]  # a file, or the vertices themselves


def load_gate(source: GateSource) -> np.ndarray:
    """(vertices, 2) as energy and range."""
    if not isinstance(source, str):
        return _checked(source, "A gate in the settings")
    path = Path(source).expanduser()
    with open_text(path) as file:
        text = file.read()
    if text.lstrip().startswith("{"):
        return _checked(_cut2d_vertices(text, path), str(path))
    headings = {"energy": r"energy|\be\b|mev|counts", "range": "range|length"}
    return _checked(read_number_list(path, headings).to_numpy(), str(path))


def label_by_gates(plane: pd.DataFrame, gates: Mapping[str, np.ndarray]) -> np.ndarray:
    """Each event's gate by name; "" for an event in none, or where gates overlap."""
    points = plane[["energy", "range"]].to_numpy()
    inside = np.array([Polygon(gate).contains_points(points) for gate in gates.values()])
    names = np.array(list(gates), object)
    return np.where(inside.sum(axis=0) == 1, names[inside.argmax(axis=0)], "")


def _cut2d_vertices(text: str, path: Path) -> Sequence[Sequence[float]]:
    try:
        cut = json.loads(text)
        vertices = cut["vertices"]
        x_is_range = re.search("range|length", str(cut.get("xaxis", "")), re.IGNORECASE)
        return [vertex[::-1] for vertex in vertices] if x_is_range else vertices
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a Cut2D JSON file with `vertices`: {error}") from error


def _checked(vertices: Sequence[Sequence[float]] | np.ndarray, name: str) -> np.ndarray:
    try:
        gate = np.array(vertices, float)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} has a vertex that is not two numbers.") from error
    if gate.shape[1:] != (2,) or len(np.unique(gate, axis=0)) < 3 or not np.isfinite(gate).all():
        raise InputError(f"{name} needs three or more vertices, each an energy and a range.")
    return gate
