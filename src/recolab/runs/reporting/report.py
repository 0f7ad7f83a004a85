"""From results to metrics.json, tables, figures and the HTML report."""

import json
import math
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from recolab.runs.pages import render
from recolab.runs.reporting.spreadsheet import write_csv
from recolab.runs.results import Plot, Results, Table, exhibits_of, metrics_of
from recolab.runs.viewer import Viewer
from recolab.sources.reading import ReadLog


def write_results(
    sections: Sequence[Results],
    folder: Path,
    title: str,
    settings: str = "",
    notes: Sequence[str] = (),
) -> None:
    """Write `report.html` and `metrics.json`, and each table, figure and derived model as a file.

    Args:
        sections: The report's sections, in order.
        folder: An existing folder to write into. Files in it are replaced, except that an existing
            checkpoint raises an `InputError`.
        title: The report's heading.
        settings: The run's config as YAML, which the report shows too.
        notes: Warnings, which the report opens with.
    """

    def place(name: str) -> Path:
        (folder / name).parent.mkdir(exist_ok=True)
        return folder / name

    for table in exhibits_of(sections, Table):
        with place(f"tables/{table.name}.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(table.frame, file)
    for plot in exhibits_of(sections, Plot):
        place(f"figures/{plot.name}.png").write_bytes(plot.png)
    for section in sections:
        for name, model in section.models.items():
            from recolab.runs.checkpoints import save

            save(model, place(f"checkpoints/{name}.ckpt"))
    report = render(
        "report.html.j2",
        title=title,
        sections=sections,
        notes=notes,
        settings=settings,
        has_viewer=bool(exhibits_of(sections, Viewer)),
        version=version("recolab"),
    )
    place("report.html").write_text(report, encoding="utf-8")
    metrics = {  # JSON has no NaN
        name: value if math.isfinite(value) else None
        for name, value in metrics_of(sections).items()
    }
    place("metrics.json").write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")


def reading_results(read_log: ReadLog) -> Results:
    """Make the report's section on the input that was skipped or is doubtful.

    Its metrics `data/<name>` are always there. If all are 0, the report does not show the section.
    """
    findings = read_log.findings()
    found = [finding for finding in findings if finding.count]
    return Results(
        "Left out or doubtful",
        " ".join(finding.sentence for finding in found),
        {f"data/{finding.name}": finding.count for finding in findings},
        [Table(f.name, f.sentence, f.rows) for f in found if f.rows is not None],
    )
