"""What an evaluator returns: values, which `runs` turns into files, a report and W&B calls."""

from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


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
class Results:
    """One section of the report. Metric names are flat, such as `test/accuracy`."""

    title: str
    summary: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    exhibits: list[Table | Plot] = field(default_factory=list)
