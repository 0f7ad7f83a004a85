"""HTML from the templates beside this file. Users' text is escaped."""

import base64
from functools import cache
from typing import Any

import jinja2
import numpy as np
import pandas as pd

SHOWN_ROWS = 60


def render(template: str, **values: Any) -> str:
    """Fill in one of the Jinja templates in `runs/templates`, and return the HTML."""
    return _environment().get_template(template).render(shown_rows=SHOWN_ROWS, **values)


def format_cell(value: object) -> str:
    """Format a table's cell: a float to four significant digits, and a missing value as "".

    A float of 10,000 or more in size is written as a whole number.
    """
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.4g}" if abs(float(value)) < 1e4 else f"{value:.0f}"
    return str(value)


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("recolab.runs")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters |= {"cell": format_cell, "dots": _dots, "base64": _base64}
    return environment


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _dots(point_map: Any) -> dict[str, Any]:
    """What point_map.js draws. A sketch is a byte for each number, in base 64."""
    names, groups = np.unique(point_map.groups, return_inverse=True)
    shifted = point_map.positions - point_map.positions.min(axis=0)
    sketches = (np.round(255 * sketch).astype(np.uint8).tobytes() for sketch in point_map.sketches)
    return {
        "positions": (shifted.astype(float) / shifted.max(axis=0).clip(1e-12)).round(4).tolist(),
        "groups": groups.tolist(),
        "names": names.tolist(),
        "titles": list(point_map.titles),
        "columns": list(point_map.keys),
        "keys": point_map.keys.astype(str).to_numpy().tolist(),
        "labels": point_map.labels[[*point_map.keys, "label"]].astype(str).to_numpy().tolist(),
        "classes": list(point_map.classes),
        "galleries": [(name, dots.tolist()) for name, dots in point_map.galleries.items()],
        "sketches": list(map(_base64, sketches)),
    }
