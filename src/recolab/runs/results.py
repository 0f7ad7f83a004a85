"""What an evaluator returns: values, which `runs` turns into files, a report and W&B calls."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from recolab.runs.pages import render

if TYPE_CHECKING:
    import torch
    from matplotlib.figure import Figure

Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Table:
    """A table of a report, which is also saved as `tables/<name>.csv`.

    Attributes:
        name: The file's name, without its suffix.
        caption: A sentence or two that say what the table shows.
        frame: Its rows. The index is not saved.
        headline: Whether the command's closing summary shows the table, which must then be narrow.
        in_report: Whether the HTML report shows it. With False it is only saved as a file.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    headline: bool = False
    in_report: bool = True


@dataclass(frozen=True)
class Plot:
    """A figure of a report, which is also saved as `figures/<name>.png`.

    Attributes:
        name: The file's name, without its suffix.
        caption: A sentence or two that say what the figure shows.
        figure: Made with Matplotlib's `Figure()`, and not with pyplot, which would keep it open.
    """

    name: str
    caption: str
    figure: "Figure"

    @cached_property
    def png(self) -> bytes:
        """The figure as the content of a PNG file."""
        image = io.BytesIO()
        self.figure.savefig(image, format="png", dpi=110)
        return image.getvalue()


@dataclass(frozen=True)
class PointMap:
    """An interactive scatter plot in the report, on which the reader views and labels events.

    Each dot is one event. A gallery is a titled set of the events, drawn side by side.

    Attributes:
        caption: A sentence or two above the map.
        positions: (dots, 2), each event's place on the map, in any unit.
        groups: For each dot, the name of the group that sets its colour.
        titles: For each dot, the text that is shown with its event.
        sketches: For each dot, (points, 4) in [0, 1]: the x, y, z and shade of the event's hits.
        keys: A row for each dot, with the columns that name its event in a file of labels.
        labels: The labels so far, also of events that are no dots: the columns of `keys`, and
            `label`.
        classes: The classes that the page offers at first.
        galleries: For each gallery's title, the numbers of its dots.
    """

    caption: str
    positions: np.ndarray
    groups: Sequence[str]
    titles: Sequence[str]
    sketches: Sequence[np.ndarray]
    keys: pd.DataFrame
    labels: pd.DataFrame
    classes: Sequence[str]
    galleries: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Headline:
    """One number for the top of the report and for the closing summary, beside a baseline's.

    Attributes:
        name: What was measured.
        value: The model's result, as text with its unit.
        baseline: The baseline's name.
        baseline_value: The baseline's result, as text.
    """

    name: str
    value: str
    baseline: str = ""
    baseline_value: str = ""


@dataclass(frozen=True)
class Results:
    """One section of a report, as values. A notebook shows the whole section.

    Attributes:
        title: The section's heading.
        summary: A paragraph under the heading.
        metrics: Numbers for `metrics.json` and the logger, under flat names such as
            `test/accuracy`.
        exhibits: Its tables, figures and maps, in order.
        headlines: Its numbers for the top of the report.
        models: Networks that the evaluation made, such as a fitted probe, each to be saved as
            `checkpoints/<name>.ckpt`.
    """

    title: str
    summary: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    exhibits: Sequence[Table | Plot | PointMap] = ()
    headlines: Sequence[Headline] = ()
    models: Mapping[str, "torch.nn.Module"] = field(default_factory=dict)

    @property
    def is_shown(self) -> bool:
        """Whether the report has anything to show of this section, rather than metrics alone."""
        return bool(self.summary or self.exhibits or self.headlines)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table's DataFrame, by its name."""
        return {table.name: table.frame for table in exhibits_of([self], Table)}

    @property
    def figures(self) -> dict[str, "Figure"]:
        """Each Matplotlib figure, by its name."""
        return {plot.name: plot.figure for plot in exhibits_of([self], Plot)}

    def _repr_html_(self) -> str:
        return render("section.html.j2", section=self, standalone=True)


def metrics_of(sections: Sequence[Results]) -> dict[str, float]:
    """Gather the metrics of all sections into one dict. Of two with one name, the later wins."""
    return {name: float(value) for section in sections for name, value in section.metrics.items()}


def exhibits_of(sections: Sequence[Results], kind: type[Kind]) -> list[Kind]:
    """List all sections' exhibits of one `kind`: `Table`, `Plot` or `PointMap`."""
    return [item for section in sections for item in section.exhibits if isinstance(item, kind)]


def literal(text: object) -> str:
    """Escape each `$` in a text, so that Matplotlib does not take the text for mathematics."""
    return str(text).replace("$", r"\$")
