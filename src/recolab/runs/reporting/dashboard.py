"""A W&B workspace with the metrics, figures and tables that a field's runs log."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recolab.atomic import write_text
from recolab.errors import InputError
from recolab.runs.results import Results
from recolab.sources.extras import require_extra


@dataclass(frozen=True)
class Dashboard:
    """The panels of one field's W&B workspace, each named as the runs log it.

    Attributes:
        title: The workspace's name.
        scores: Final metrics, shown as bars. `recolab compare` shows them too.
        curves: Metrics that are plotted against the epoch.
        figures: Names of the report's figures.
        tables: Names of the report's tables.
    """

    title: str
    scores: Sequence[str]
    curves: Sequence[str]
    figures: Sequence[str]
    tables: Sequence[str]

    def workspace(self, entity: str, project: str) -> Any:
        """Build the `wandb_workspaces` object for a project, without contacting W&B."""
        require_extra("sweeps", "wandb_workspaces")
        from wandb_workspaces import workspaces
        from wandb_workspaces.reports import v2 as panels

        sections: dict[str, list[Any]] = {
            "Scores": [
                panels.BarPlot(title=name, metrics=[panels.SummaryMetric(name)])
                for name in self.scores
            ],
            "Training": [panels.LinePlot(title=name, x="epoch", y=[name]) for name in self.curves],
            "Figures": [panels.MediaBrowser(media_keys=[f"figures/{n}"]) for n in self.figures],
            "Tables": [
                panels.WeavePanelSummaryTable(table_name=f"tables/{n}") for n in self.tables
            ],
        }
        filled = [
            workspaces.Section(name, content, is_open=True)
            for name, content in sections.items()
            if content
        ]
        return workspaces.Workspace(entity, project, self.title, filled)

    def publish(self, folder: Path, entity: str | None, project: str, online: bool) -> Results:
        """Write `dashboard.json` into `folder` and, if `online`, save the workspace to W&B.

        Returns:
            A section of the report that says where the dashboard is.

        Raises:
            InputError: If `online` is set without an `entity`, or the `sweeps` extra is missing.
        """
        if online and entity is None:
            raise InputError("Say whose project gets the dashboard, with logger.entity=.")
        workspace = self.workspace(entity or "", project)
        view = workspace._to_model().spec.model_dump(mode="json", by_alias=True, exclude_none=True)
        write_text(folder / "dashboard.json", json.dumps(view, indent=1))
        if online:
            return Results("Dashboard", f"It is at {workspace.save().url}")
        return Results(
            "Dashboard",
            "dashboard.json describes it. To save it to W&B, add logger.mode=online and "
            "logger.entity=NAME.",
        )
