"""What reading leaves out, and the one rule for going on past bad input."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from recolab.errors import InputError, printable
from recolab.sources.text import ends_mid_line

log = logging.getLogger(__name__)

LOGGED = 10  # bad events and files that the console shows; the report has all


class Skipped(NamedTuple):
    """Names an event or a file that reading left out.

    Attributes:
        file: The file's name.
        run: The event's run, or "".
        lumi: The event's luminosity block, or "".
        event: The event's number; None for a whole file, or for the rest of one.
    """

    file: str
    run: str = ""
    lumi: str = ""
    event: int | None = None

    def describe(self, problem: str) -> str:
        """Make a sentence of an event's `problem`. That of a file is a sentence already."""
        if self.event is None:
            return problem
        return f"{event_name(self.file, self.event, self.run, self.lumi)} {problem}."


@dataclass(frozen=True)
class Finding:
    """Something that the report tells the user about the input.

    Attributes:
        name: The name of its metric, `data/<name>`, and of its table, `tables/<name>.csv`.
        count: The metric's value.
        sentence: What the report says, if the count is not zero.
        rows: The table, if it has one.
    """

    name: str
    count: int
    sentence: str
    rows: pd.DataFrame | None = None


@dataclass
class ReadLog:
    """The account of bad input: a reader reports each bad event or file, to be listed or refused.

    Input may be read several times, and is listed once.

    Attributes:
        skip_bad_events: Whether bad input is listed. Otherwise, to report any raises `InputError`.
        skipped: The problem of each event or file that was left out.
        remarks: Pairs of a file and a remark on it, as the keys of a dict, which keeps their order.
    """

    skip_bad_events: bool = False
    skipped: dict[Skipped, str] = field(default_factory=dict)
    remarks: dict[tuple[str, str], None] = field(default_factory=dict)

    def bad_event(
        self, file: str | Path, event: int, problem: str, run: str = "", lumi: str = ""
    ) -> None:
        """Report an event that cannot be used. `problem` follows its name, as in "has no hits".

        Raises:
            InputError: Unless `skip_bad_events` is set.
        """
        self._skip(Skipped(str(file), run, lumi, event), problem)

    @contextmanager
    def bad_file(self, file: str | Path) -> Iterator[None]:
        """Report an `InputError` from within this `with` block as a fault of `file`.

        With `skip_bad_events`, the file is listed and the program goes on after the block. A
        `SettingError` is never skipped.
        """
        try:
            yield
        except (SettingError, _UnskippedError):
            raise
        except InputError as error:
            self._skip(Skipped(str(file)), str(error))

    def remark(self, file: str | Path, text: str) -> None:
        """Note a file that is passed over, or may be read wrongly. `text` follows its name."""
        key = str(file), printable(text)
        if key not in self.remarks:
            self.remarks[key] = None
            if len(self.remarks) <= LOGGED:
                log.info("%s %s.", *key)

    def check_line_end(self, file: Path) -> None:
        """Remark on a text file whose last line has no line end, since it may be cut short."""
        if ends_mid_line(file):
            self.remark(file, "has no line end after its last line, which may be cut short")

    def left_out(self) -> list[Skipped]:
        """List the events and files that are in the input, and not in what was read."""
        return list(self.skipped)

    def skipped_table(self) -> pd.DataFrame:
        """Return a table of what was skipped: `file`, any `run` and `lumi`, `event` and `problem`.

        The row of a whole file has no event.
        """
        rows = [(*key, problem) for key, problem in self.skipped.items()]
        skipped = pd.DataFrame(rows, columns=[*Skipped._fields, "problem"], dtype=object)
        return skipped.drop(columns=[tag for tag in ("run", "lumi") if not skipped[tag].any()])

    def findings(self) -> list[Finding]:
        """Sum up the skipped input and the remarks, for a report."""
        skipped = self.skipped_table()
        files = int(skipped["event"].isna().sum())
        counts = {"event": len(skipped) - files, "file": files}
        amounts = [f"1 {kind}" if n == 1 else f"{n:,} {kind}s" for kind, n in counts.items() if n]
        remarks = pd.DataFrame(list(self.remarks), columns=["file", "remark"])
        return [
            Finding(
                "skipped_events",
                len(skipped),
                f"{' and '.join(amounts)} could not be used.",
                skipped,
            ),
            Finding(
                "file_remarks",
                len(remarks),
                "Some files were passed over or are in doubt.",
                remarks,
            ),
        ]

    def nothing_usable(self, path: object) -> InputError:
        """Make the error for a reading of `path` that gave no event, with the first problem."""
        if not self.skipped:
            return InputError(f"{path} has no events.")
        first, problem = next(iter(self.skipped.items()))
        return InputError(f"Nothing in {path} can be used. {first.describe(problem)}")

    def _skip(self, key: Skipped, problem: str) -> None:
        message = key.describe(problem)
        if not self.skip_bad_events:
            raise _UnskippedError(
                f"{message} To list bad events and files and go on without them, add "
                "data.reader.skip_bad_events=true (in Python, skip_bad_events=True)."
            )
        if key not in self.skipped:
            self.skipped[key] = printable(problem)
            if len(self.skipped) <= LOGGED:
                log.info("Skipped: %s", printable(message))


class SettingError(InputError):
    """The settings do not suit a sound file. It is never skipped, as that would lose events."""


class _UnskippedError(InputError):
    """Bad input whose message is complete, so that an outer `bad_file` lets it pass."""


def event_name(file: str | Path, event: int, run: str = "", lumi: str = "") -> str:
    """Name an event for a message, as in "a.csv, run 3, event 7". Empty parts are left out."""
    parts = [str(file), run and f"run {run}", lumi and f"lumi {lumi}", f"event {event}"]
    return ", ".join(filter(None, parts))
