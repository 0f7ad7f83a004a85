"""The run folder: where results become metrics.json, tables, figures and the report."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from recolab.atomic import atomic_path, write_text
from recolab.runs.report import render_report
from recolab.runs.results import Plot, Results, Table, exhibits_of, metrics_of
from recolab.runs.spreadsheet import write_csv


def save_results(
    sections: Sequence[Results], folder: Path, title: str, settings: str
) -> dict[str, Path]:
    """Write everything, `metrics.json` last. Returns each plot's file by name."""
    for table in exhibits_of(sections, Table):
        with (
            atomic_path(folder / "tables" / f"{table.name}.csv") as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            write_csv(table.frame, file)
    figures = {}
    for plot in exhibits_of(sections, Plot):
        figures[plot.name] = folder / "figures" / f"{plot.name}.png"
        with atomic_path(figures[plot.name]) as draft:
            plot.figure.savefig(draft, dpi=110)
    images = {name: file.read_bytes() for name, file in figures.items()}
    write_text(folder / "report.html", render_report(title, sections, images, settings))
    metrics = {  # JSON has no NaN
        name: value if math.isfinite(value) else None
        for name, value in metrics_of(sections).items()
    }
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")
    return figures
