"""What an evaluator returns: values, which `runs` turns into files, a report and W&B calls."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from recolab.runs.pages import render
from recolab.runs.viewer import Viewer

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
        shares: The columns that hold shares from 0 to 1, which are shown in percent.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    headline: bool = False
    in_report: bool = True
    shares: Collection[str] = ()

    def cells(self, rows: int | None = None) -> list[list[str]]:
        """Return the first `rows` rows, or all, as the texts that a reader sees."""
        forms = [percent if name in self.shares else _cell for name in self.frame.columns]
        return [
            ["" if pd.isna(value) else form(value) for form, value in zip(forms, row, strict=True)]
            for row in self.frame.iloc[:rows].itertuples(index=False)
        ]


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
class Step:
    """Something for the reader to do next, which the top of the report lists.

    Attributes:
        words: A sentence. Without a command, it links to its section.
        command: The command that does it, if any.
    """

    words: str
    command: str = ""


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
        exhibits: Its tables, figures and viewers, in order.
        headlines: Its numbers for the top of the report.
        models: Networks that the evaluation made, such as a fitted probe, each to be saved as
            `checkpoints/<name>.ckpt`.
        next_steps: What its reader might do next.
    """

    title: str
    summary: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    exhibits: Sequence[Table | Plot | Viewer] = ()
    headlines: Sequence[Headline] = ()
    models: Mapping[str, "torch.nn.Module"] = field(default_factory=dict)
    next_steps: Sequence[Step] = ()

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
    """List all sections' exhibits of one `kind`: `Table`, `Plot` or `Viewer`."""
    return [item for section in sections for item in section.exhibits if isinstance(item, kind)]


def percent(share: float) -> str:
    """Write a share in percent: with one decimal, or with two if it is within 1% of none or all."""
    return f"{share:.2%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.1%}"


def _cell(value: Any) -> str:
    """Write a float with four significant digits, or as a whole number from 10,000 on."""
    if isinstance(value, float | np.floating):
        return f"{value:.4g}" if abs(float(value)) < 1e4 else f"{value:.0f}"
    return str(value)


def literal(text: object) -> str:
    """Escape each `$` in a text, so that Matplotlib does not take the text for mathematics."""
    return str(text).replace("$", r"\$")
