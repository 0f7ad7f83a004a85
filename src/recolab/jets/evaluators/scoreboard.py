"""Measured values, gathered once for both a table and the flat metrics."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from recolab.runs.reporting.estimates import Estimate, Measurement
from recolab.runs.results import Table


@dataclass(frozen=True)
class Measure:
    """A column. Metrics hold shares as fractions; a `scale` of 100 shows them as percentages."""

    name: str
    heading: str
    scale: float = 1.0


class Scoreboard:
    """A row for each tuple of `keys`. Metrics are `<prefix>/<row>/<measure>`, and that `_error`."""

    def __init__(self, prefix: str, keys: tuple[str, ...] = ("sample", "algorithm")) -> None:
        self.metrics: dict[str, float] = {}
        self._prefix, self._keys = prefix, keys
        self._rows: dict[tuple[str, ...], dict[str, str]] = {}

    def add(self, row: tuple[str, ...], scores: Mapping[Measure, Estimate | Measurement]) -> None:
        cells = self._rows.setdefault(row, dict(zip(self._keys, row, strict=True)))
        for measure, score in scores.items():
            if math.isnan(score.value):
                continue
            name = "/".join([self._prefix, *map(slug, row), measure.name])
            self.metrics |= {name: score.value, f"{name}_error": score.error}
            cells[measure.heading] = with_error(
                score.value * measure.scale, score.error * measure.scale
            )

    def table(self, name: str, caption: str, headline: bool = False) -> Table:
        return Table(name, caption, pd.DataFrame(list(self._rows.values())).fillna(""), headline)


def with_error(value: float, error: float) -> str:
    """Both rounded to the error's second digit."""
    if value < 0:  # a spreadsheet would take a leading hyphen for a formula
        return "\N{MINUS SIGN}" + with_error(-value, error)
    if not error > 1e-9:
        return f"{value:.4g}"
    digits = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:.{digits}f} ± {error:.{digits}f}"


def slug(label: str) -> str:
    return "_".join(label.replace("/", "").replace(",", "").split())
