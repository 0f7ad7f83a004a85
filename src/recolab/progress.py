"""Progress bars for long loops, and a log that does not write over them."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TextIO, TypeVar

from rich.console import Console
from rich.progress import Progress

Item = TypeVar("Item")

BARS_WANTED = ContextVar("bars_wanted", default=True)


def new_bar() -> Progress:
    """Make a bar that vanishes at its end. It shows if stderr is a terminal and `BARS_WANTED`."""
    console = Console(stderr=True)
    shown = console.is_terminal and BARS_WANTED.get()
    # Rich puts what is printed meanwhile above the bar, which is wrong for output sent to a file.
    return Progress(
        console=console,
        transient=True,
        disable=not shown,
        redirect_stdout=shown and sys.stdout.isatty(),
    )


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Iterate over `items`, with the bar of `new_bar`."""
    with new_bar() as bar:
        yield from bar.track(items, total, description=description)


class LogAboveBars(logging.StreamHandler):
    """Logs to a stream and, if that is `sys.stdout`, follows it while a bar stands in for it."""

    def __init__(self, stream: TextIO | None = None) -> None:
        super().__init__(stream)
        self._follows_stdout = stream is sys.stdout

    def emit(self, record: logging.LogRecord) -> None:
        """Write one record."""
        if self._follows_stdout:
            self.stream = sys.stdout
        super().emit(record)


def leave_log_to_first_process() -> None:
    """Silence recolab's log in this process, but for errors. Every process would say the same."""
    logging.getLogger("recolab").setLevel(logging.ERROR)
