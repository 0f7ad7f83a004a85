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
    """Saved as `tables/<name>.csv`. A headline table is also printed in the terminal."""

    name: str
    caption: str
    frame: pd.DataFrame
    headline: bool = False
    in_report: bool = True


@dataclass(frozen=True)
class Plot:
    """Saved as `figures/<name>.png`. Build the figure with `Figure()`, not pyplot."""

    name: str
    caption: str
    figure: "Figure"

    @cached_property
    def png(self) -> bytes:
        image = io.BytesIO()
        self.figure.savefig(image, format="png", dpi=110)
        return image.getvalue()


@dataclass(frozen=True)
class PointMap:
    """A scatter plot and galleries in the report, in which the reader labels the dots."""

    caption: str
    positions: np.ndarray  # (dots, 2)
    groups: Sequence[str]
    titles: Sequence[str]
    sketches: Sequence[np.ndarray]  # each (points, 4) in [0, 1]: x, y, z and a shade
    keys: pd.DataFrame  # the columns that name each dot in a file of labels
    labels: pd.DataFrame  # those that there are, also of others than the dots: keys and `label`
    classes: Sequence[str]
    galleries: Mapping[str, np.ndarray]  # of dots


@dataclass(frozen=True)
class Headline:
    """A figure for the top of the report, beside the strongest baseline if there is one."""

    name: str
    value: str
    baseline: str = ""
    baseline_value: str = ""


@dataclass(frozen=True)
class Results:
    """One section of the report. Metric names are flat, such as `test/accuracy`.

    Each of `models` is saved as `checkpoints/<name>.ckpt`. A notebook shows the whole section.
    """

    title: str
    summary: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    exhibits: Sequence[Table | Plot | PointMap] = ()
    headlines: Sequence[Headline] = ()
    models: Mapping[str, "torch.nn.Module"] = field(default_factory=dict)

    @property
    def is_shown(self) -> bool:
        return bool(self.summary or self.exhibits or self.headlines)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {table.name: table.frame for table in exhibits_of([self], Table)}

    @property
    def figures(self) -> dict[str, "Figure"]:
        return {plot.name: plot.figure for plot in exhibits_of([self], Plot)}

    def _repr_html_(self) -> str:
        return render("section.html.j2", section=self, standalone=True)


def metrics_of(sections: Sequence[Results]) -> dict[str, float]:
    return {name: float(value) for section in sections for name, value in section.metrics.items()}


def exhibits_of(sections: Sequence[Results], kind: type[Kind]) -> list[Kind]:
    return [item for section in sections for item in section.exhibits if isinstance(item, kind)]


def literal(text: object) -> str:
    """A user's text for a figure, where matplotlib must not take it for mathematics."""
    return str(text).replace("$", r"\$")
