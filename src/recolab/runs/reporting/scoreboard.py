"""A table of scores with their errors, which gives both a report's table and a run's metrics."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from recolab.runs.reporting.estimates import Estimate, Measurement
from recolab.runs.results import Table


@dataclass(frozen=True)
class Measure:
    """One column of a `Scoreboard`.

    Attributes:
        name: The last part of its metrics' names.
        heading: Its heading in the table.
        scale: The factor on its values in the table. Metrics hold shares as fractions, and a scale
            of 100 shows them as percentages.
        form: A fixed format of its cells, as `with_error` takes it.
    """

    name: str
    heading: str
    scale: float = 1.0
    form: str = ""

    @classmethod
    def of(cls, label: str) -> "Measure":
        """Make a column that has `label` as its heading, and `slug(label)` as its name."""
        return cls(slug(label), label)


Scores = dict[Measure, Estimate | Measurement]


class Scoreboard:
    """Collects scores row by row, for a table and as metrics.

    Args:
        prefix: The start of each metric's name, which is `<prefix>/<row>/<measure>`. A second
            metric, whose name ends in `_error`, holds the statistical error.
        keys: The headings of the columns that name a row, such as ("sample", "algorithm").
        metrics: The caller's dict, which `add` changes in place.
    """

    def __init__(self, prefix: str, keys: tuple[str, ...], metrics: dict[str, float]) -> None:
        self._prefix, self._keys, self._metrics = prefix, keys, metrics
        self._rows: dict[tuple[str, ...], dict[str, str]] = {}

    def add(
        self, row: tuple[str, ...], scores: Mapping[Measure, Estimate | Measurement], name: str = ""
    ) -> None:
        """Add scores to a row of the table, and to the metrics.

        Args:
            row: The row's label for each key. A row that exists already gets further cells.
            scores: By column, the value with its error. A value of NaN is left out.
            name: The row's part of the metrics' names, if that is not to be made from its labels.
        """
        row_name = [name] if name else [slug(label) for label in row]
        cells = self._rows.setdefault(row, dict(zip(self._keys, row, strict=True)))
        for measure, score in scores.items():
            if math.isnan(score.value):
                continue
            metric = "/".join([self._prefix, *row_name, measure.name])
            self._metrics |= {metric: score.value, f"{metric}_error": score.error}
            cells[measure.heading] = with_error(
                score.value * measure.scale, score.error * measure.scale, measure.form
            )

    def table(self, name: str, caption: str) -> Table:
        """Return the rows so far as a `Table`, with each cell written as "value ± error"."""
        return Table(name, caption, pd.DataFrame(list(self._rows.values())).fillna(""))


def with_error(value: float, error: float, form: str = "") -> str:
    """Return "value ± error", with both rounded to the error's second significant digit.

    No digit before the decimal point is rounded away.

    Args:
        value: The number.
        error: Its error. It is left out if it is NaN or, without a `form`, 1e-9 or less.
        form: A fixed format in place of that rounding, such as ".3f", or "+.3f" for a difference.
    """
    if form:
        text = f"{value:{form}}" if math.isfinite(value) else ""
        return f"{text} ± {error:{form.lstrip('+')}}" if math.isfinite(error) else text
    if value < 0:  # a spreadsheet would take a leading hyphen for a formula
        return "\N{MINUS SIGN}" + with_error(-value, error)
    if not error > 1e-9:
        return f"{value:.4g}"
    digits = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:.{digits}f} ± {error:.{digits}f}"


def slug(label: str) -> str:
    """Turn a label into a part of a metric's name: spaces become `_`; `/` and `,` are removed."""
    return "_".join(label.replace("/", "").replace(",", "").split())
