"""The log of bad input, which decides whether a bad event or file is skipped or refused."""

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
        """Return the sentence that reports `problem`, such as "a.csv, event 7 has no hits.".

        For a whole file, `problem` must be a sentence already, and is returned unchanged.
        """
        if self.event is None:
            return problem
        return f"{event_name(self.file, self.event, self.run, self.lumi)} {problem}."


@dataclass(frozen=True)
class Finding:
    """One fact about the input for a run's report, such as the number of skipped events.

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
    """A log to which readers report bad events and files, and remarks on files.

    A fault is listed only once, even if the input is read several times.

    Attributes:
        skip_bad_events: If true, bad input is listed in `skipped`, and reading goes on without it.
            Otherwise reporting it raises an `InputError`.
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

        With `skip_bad_events`, the file is listed and the program goes on after the block. Without
        it, an `InputError` is raised. A `SettingError` is never skipped.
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
        """List the events and files that were left out, in the order in which they came."""
        return list(self.skipped)

    def skipped_table(self) -> pd.DataFrame:
        """Return a table of what was skipped: `file`, any `run` and `lumi`, `event` and `problem`.

        The row of a whole file has no event.
        """
        rows = [(*key, problem) for key, problem in self.skipped.items()]
        skipped = pd.DataFrame(rows, columns=[*Skipped._fields, "problem"], dtype=object)
        return skipped.drop(columns=[tag for tag in ("run", "lumi") if not skipped[tag].any()])

    def findings(self) -> list[Finding]:
        """Return two findings for a report: `skipped_events` and `file_remarks`.

        Both are returned even if their count is 0. The first counts skipped files as well as
        events.
        """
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
        """Return, without raising it, the error that says that `path` gave no usable event.

        The message includes the first problem in the log, if there is one.
        """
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
    """An error in the settings or the installation, which prevents a sound file from being read.

    `skip_bad_events` never skips it, since that would lose good events.
    """


class _UnskippedError(InputError):
    """Bad input whose message is complete, so that an outer `bad_file` lets it pass."""


def event_name(file: str | Path, event: int, run: str = "", lumi: str = "") -> str:
    """Name an event for a message, as in "a.csv, run 3, event 7". Empty parts are left out."""
    parts = [str(file), run and f"run {run}", lumi and f"lumi {lumi}", f"event {event}"]
    return ", ".join(filter(None, parts))
