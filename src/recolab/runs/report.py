"""The self-contained HTML report, and the short tables in the terminal."""

import base64
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from recolab.runs.results import PointMap, Results, Table, exhibits_of

SHOWN_ROWS = 60


def render_report(
    title: str, sections: Sequence[Results], images: Mapping[str, bytes], settings: str
) -> str:
    """`images` holds each plot's PNG by name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("recolab.runs", "."), autoescape=True, trim_blocks=True
    )
    environment.filters["cell"] = format_cell
    environment.filters["dots"] = _dots
    return environment.get_template("report.html.j2").render(
        title=title,
        sections=sections,
        images={name: base64.b64encode(png).decode() for name, png in images.items()},
        settings=settings,
        has_map=bool(exhibits_of(sections, PointMap)),
        shown_rows=SHOWN_ROWS,
        version=version("recolab"),
    )


def _dots(point_map: PointMap) -> dict[str, Any]:
    """What point_map.js draws. A sketch is a byte for each number, in base 64."""
    names, groups = np.unique(point_map.groups, return_inverse=True)
    shifted = point_map.positions - point_map.positions.min(axis=0)
    sketches = (np.round(255 * sketch).astype(np.uint8).tobytes() for sketch in point_map.sketches)
    return {
        "positions": (shifted.astype(float) / shifted.max(axis=0).clip(1e-12)).round(4).tolist(),
        "groups": groups.tolist(),
        "names": names.tolist(),
        "titles": list(point_map.titles),
        "sketches": [base64.b64encode(sketch).decode() for sketch in sketches],
    }


def print_headlines(sections: Sequence[Results], console: Console) -> None:
    for section in sections:
        if len(sections) == 1:
            console.print(Text(section.summary), soft_wrap=True)
        for exhibit in exhibits_of([section], Table):
            if exhibit.headline:
                table = rich.table.Table(
                    box=rich.box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0)
                )
                for name in exhibit.frame.columns:
                    table.add_column(Text(str(name)), overflow="fold")
                for row in exhibit.frame.itertuples(index=False):
                    table.add_row(*(Text(format_cell(cell)) for cell in row))
                console.print(Text(section.title, style="bold"), table)


def format_cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.4g}" if abs(float(value)) < 1e4 else f"{value:.0f}"
    return str(value)
