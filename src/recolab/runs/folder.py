"""The run folder: where results become metrics.json, tables, figures and the report."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from recolab.atomic import atomic_path, write_text
from recolab.errors import InputError
from recolab.runs.report import render_report
from recolab.runs.results import Results, Table
from recolab.runs.spreadsheet import write_csv


class RunFolder:
    def __init__(self, path: Path, title: str, settings: str) -> None:
        """`settings` is the run's whole configuration, as YAML."""
        if (path / "metrics.json").exists() or (path / "checkpoints").exists():
            raise InputError(
                f"{path} holds an earlier run. Choose another hydra.run.dir, or remove that folder."
            )
        self.path = path
        self.title = title
        self.settings = settings
        write_text(path / "config.yaml", settings)

    def save(self, sections: Sequence[Results]) -> dict[str, Path]:
        """Write everything, `metrics.json` last. Returns each plot's file by name."""
        figures = {}
        for exhibit in (exhibit for section in sections for exhibit in section.exhibits):
            if isinstance(exhibit, Table):
                with (
                    atomic_path(self.path / "tables" / f"{exhibit.name}.csv") as draft,
                    draft.open("w", encoding="utf-8", newline="") as file,
                ):
                    write_csv(exhibit.frame, file)
            else:
                figures[exhibit.name] = self.path / "figures" / f"{exhibit.name}.png"
                with atomic_path(figures[exhibit.name]) as draft:
                    exhibit.figure.savefig(draft, dpi=110)
        images = {name: file.read_bytes() for name, file in figures.items()}
        report = render_report(self.title, sections, images, self.settings)
        write_text(self.path / "report.html", report)
        metrics = {  # JSON has no NaN
            name: float(value) if math.isfinite(value) else None
            for section in sections
            for name, value in section.metrics.items()
        }
        write_text(self.path / "metrics.json", json.dumps(metrics, indent=2) + "\n")
        return figures
