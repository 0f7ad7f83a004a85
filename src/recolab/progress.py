"""Progress bars for long loops."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

BARS_WANTED = ContextVar("bars_wanted", default=True)


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Iterate over `items`, with a progress bar if stderr is a terminal and `BARS_WANTED`."""
    console = Console(stderr=True)
    shown = console.is_terminal and BARS_WANTED.get()
    return track(items, description, total, console=console, transient=True, disable=not shown)
