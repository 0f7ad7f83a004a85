"""What an evaluator returns: values, which `runs` turns into files, a report and W&B calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Table:
    """Saved as `tables/<name>.csv`. A headline table is also printed in the terminal."""

    name: str
    caption: str
    frame: pd.DataFrame
    headline: bool = False


@dataclass(frozen=True)
class Plot:
    """Saved as `figures/<name>.png`. Build the figure with `Figure()`, not pyplot."""

    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class PointMap:
    """A scatter plot in the report, where pointing at a dot shows its title and its sketch."""

    caption: str
    positions: np.ndarray  # (dots, 2)
    groups: Sequence[str]
    titles: Sequence[str]
    sketches: Sequence[np.ndarray]  # each (points, 4) in [0, 1]: x, y, z and a shade


@dataclass(frozen=True)
class DerivedModel:
    """Saved as `checkpoints/<name>.ckpt`: the run's model with other arguments and weights."""

    name: str
    arguments: Mapping[str, Any]  # those that differ
    weights: Mapping[str, Any]


@dataclass(frozen=True)
class Results:
    """One section of the report. Metric names are flat, such as `test/accuracy`."""

    title: str
    summary: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    exhibits: Sequence[Table | Plot | PointMap] = ()
    models: Sequence[DerivedModel] = ()


def metrics_of(sections: Sequence[Results]) -> dict[str, float]:
    return {name: float(value) for section in sections for name, value in section.metrics.items()}


def exhibits_of(sections: Sequence[Results], kind: type[Kind]) -> list[Kind]:
    return [item for section in sections for item in section.exhibits if isinstance(item, kind)]


def literal(text: object) -> str:
    """A user's text for a figure, where matplotlib must not take it for mathematics."""
    return str(text).replace("$", r"\$")
