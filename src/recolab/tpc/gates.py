"""Polygon gates in the range-energy plane, and the labels that they give."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.path import Path as Polygon

from recolab.errors import InputError
from recolab.sources.text import open_text, parse_numbers

GateSource = str | Sequence[Sequence[float]]  # a file, or the vertices themselves


def load_gate(source: GateSource) -> np.ndarray:
    """(vertices, 2) as energy and range."""
    if not isinstance(source, str):
        return _checked(source, "A gate in the settings")
    path = Path(source).expanduser()
    with open_text(path) as file:
        text = file.read()
    read = _cut2d_vertices if text.lstrip().startswith("{") else _listed_vertices
    return _checked(read(text, path), str(path))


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


def _listed_vertices(text: str, path: Path) -> np.ndarray:
    rows: dict[int, list[str]] = {}
    order = slice(None)
    for number, line in enumerate(text.splitlines(), start=1):
        content = line.partition("#")[0].replace('"', "").strip(" \t,;")
        if not rows and re.search(r"(?<![\d.])[a-z]", content, re.IGNORECASE):  # a title or header
            if re.match(r"\W*(range|length).*[\s,;]\W*e", content, re.IGNORECASE):
                order = slice(None, None, -1)
        elif content:
            # A comma parts the two numbers only where nothing else does.
            cells = re.split(r"\s*[;|]\s*|\s*,\s+|\s+,?", content)
            rows[number] = cells if len(cells) > 1 else content.split(",")
            if len(rows[number]) != 2:
                raise InputError(
                    f"{path}, line {number}: '{content}' is not two numbers, energy and range."
                )
    cells_by_line = pd.DataFrame(list(rows.values()), list(rows), ["energy", "range"][order])
    return parse_numbers(cells_by_line, path)[["energy", "range"]].to_numpy()


def _checked(vertices: Sequence[Sequence[float]] | np.ndarray, name: str) -> np.ndarray:
    try:
        gate = np.array(vertices, float)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} has a vertex that is not two numbers.") from error
    if gate.shape[1:] != (2,) or len(np.unique(gate, axis=0)) < 3 or not np.isfinite(gate).all():
        raise InputError(f"{name} needs three or more vertices, each an energy and a range.")
    return gate
