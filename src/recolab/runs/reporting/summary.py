"""The few lines with which a command ends, in at most 80 columns."""

import textwrap
from collections.abc import Iterator, Sequence

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from recolab.errors import printable
from recolab.runs.results import Headline, Results, Table, exhibits_of

WIDTH = 80


def summary_lines(sections: Sequence[Results]) -> Iterator[str]:
    """Yield the lines that show each section's headlines, and its tables marked `headline`.

    The sections' summaries are included if there are at most two sections. The summary of the input
    that was left out always is.
    """
    for section in sections:
        if len(sections) <= 2 or "data/skipped_events" in section.metrics:
            yield from _wrapped(section.summary)
        for headline in section.headlines:
            yield from _headline_lines(headline)
        for table in exhibits_of([section], Table):
            if table.headline:
                yield from _table_lines(table)


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(printable(text), WIDTH, initial_indent=indent, subsequent_indent=indent)


def _headline_lines(headline: Headline) -> list[str]:
    """The result, and then the baseline's: on the same line if it fits, and else indented."""
    result = f"{headline.name}: {headline.value}"
    if not headline.baseline:
        return _wrapped(result)
    baseline = f"({headline.baseline}: {headline.baseline_value})"
    together = _wrapped(f"{result} {baseline}")
    return together if len(together) == 1 else _wrapped(result) + _wrapped(baseline, "    ")


def _table_lines(table: Table) -> list[str]:
    layout = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for name in table.frame.columns:
        layout.add_column(Text(str(name)), overflow="fold")
    for row in table.cells():
        layout.add_row(*map(Text, row))
    console = Console(width=WIDTH, color_system=None)
    with console.capture() as captured:
        console.print(layout)
    return [*(line.rstrip() for line in captured.get().splitlines()), ""]
