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
    file: str
    run: str = ""
    lumi: str = ""
    event: int | None = None  # None for a whole file, or the rest of one

    def describe(self, problem: str) -> str:
        if self.event is None:
            return problem
        return f"{event_name(self.file, self.event, self.run, self.lumi)} {problem}."


@dataclass(frozen=True)
class Finding:
    """Something that the user should know of the input. It becomes the metric `data/<name>`."""

    name: str
    count: int
    sentence: str  # shown if the count is not zero
    rows: pd.DataFrame | None = None  # saved as `tables/<name>.csv`


@dataclass
class ReadLog:
    """Bad input stops the reading, unless `skip_bad_events` lists it here instead.

    Input may be read several times, and is listed once.
    """

    skip_bad_events: bool = False
    skipped: dict[Skipped, str] = field(default_factory=dict)
    remarks: dict[tuple[str, str], None] = field(default_factory=dict)

    def bad_event(
        self, file: str | Path, event: int, problem: str, run: str = "", lumi: str = ""
    ) -> None:
        """`problem` follows the event's name, as in "has no hits"."""
        self._skip(Skipped(str(file), run, lumi, event), problem)

    @contextmanager
    def bad_file(self, file: str | Path) -> Iterator[None]:
        """An `InputError` inside counts as the file's own fault. `SettingError`s pass."""
        try:
            yield
        except (SettingError, _UnskippedError):
            raise
        except InputError as error:
            self._skip(Skipped(str(file)), str(error))

    def remark(self, file: str | Path, text: str) -> None:
        """Of a file that is passed over, or is read with a doubt. `text` follows its name."""
        if (key := (str(file), printable(text))) not in self.remarks:
            self.remarks[key] = None
            if len(self.remarks) <= LOGGED:
                log.info("%s %s.", *key)

    def check_line_end(self, file: Path) -> None:
        if ends_mid_line(file):
            self.remark(file, "has no line end after its last line, which may be cut short")

    def left_out(self) -> list[Skipped]:
        return list(self.skipped)

    def skipped_table(self) -> pd.DataFrame:
        """`file`, `run` and `lumi` if any, `event` and `problem`. A whole file has no event."""
        rows = [(*key, problem) for key, problem in self.skipped.items()]
        skipped = pd.DataFrame(rows, columns=[*Skipped._fields, "problem"], dtype=object)
        return skipped.drop(columns=[tag for tag in ("run", "lumi") if not skipped[tag].any()])

    def findings(self) -> list[Finding]:
        skipped = self.skipped_table()
        files = int(skipped["event"].isna().sum())
        counts = {"event": len(skipped) - files, "file": files}
        amounts = [f"{n:,} {kind}{'s' * (n != 1)}" for kind, n in counts.items() if n]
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
        """For a reader that ends with no event at all."""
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
    """The settings do not suit a sound file. To skip it would lose good events, so none does."""


class _UnskippedError(InputError):
    pass


def event_name(file: str | Path, event: int, run: str = "", lumi: str = "") -> str:
    parts = [str(file), run and f"run {run}", lumi and f"lumi {lumi}", f"event {event}"]
    return ", ".join(filter(None, parts))
