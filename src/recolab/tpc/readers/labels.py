"""Reading events' labels from a file or from Python, and matching them to the events."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.identity import IDENTITY
from recolab.sources.reading import ReadLog, Skipped
from recolab.sources.tables import Column, Table, other_headings, plain_heading, read_table
from recolab.sources.text import plain_words, whole_numbers
from recolab.tpc.data.events import Events
from recolab.tpc.readers.arrays import pickled_rows
from recolab.tpc.readers.side_files import LABEL_HEADINGS, TRACK_HEADINGS

log = logging.getLogger(__name__)

ORIGIN = ["file", "run", "lumi"]  # what tells apart the events of one number
LabelSource: TypeAlias = (
    str
    | os.PathLike[str]
    | pd.DataFrame
    | pd.Series
    | Mapping[Any, Any]
    | np.ndarray
    | Sequence[Any]
)


def align_labels(labels: LabelSource, events: Events, column: str | None = None) -> np.ndarray:
    """Match labels to events, and return each event's class as text, or "" if it has none.

    Args:
        labels: A file or a DataFrame with the columns `event` and `label`, and `run` or `file`
            where runs share event numbers; a dict or Series by event number, or by (run, event); or
            a list or array, row for row with `events`.
        events: The events that the labels are of.
        column: The name of the table's column of labels. With None, it is found by its heading.
            Numbers in a column `tracks` are grouped into classes by `track_classes`.

    Returns:
        (events,) the labels, in the order of `events`.

    Raises:
        InputError: If a label fits no event or several, or an event gets two different labels.
            Labels of events that the reading left out are ignored.
    """
    return Labels.of(labels, column).classes_for(events)


def track_classes(counts: np.ndarray) -> np.ndarray:
    """Name the class of each number of tracks: "0-2 tracks", "3 tracks" or "4-5 tracks".

    These are the classes of arXiv:2511.11221. A number above 5 is in none of them, so it gets "",
    which is no label, and a warning says so.
    """
    names = np.array([*["0-2 tracks"] * 3, "3 tracks", *["4-5 tracks"] * 2, ""], object)
    if beyond := np.count_nonzero(counts > 5):
        log.warning("%d events have over 5 tracks, which is in no class, and get no label.", beyond)
    return names[counts.clip(0, 6)]


@dataclass(frozen=True, eq=False)
class Labels:
    """Labels as the user gave them, which are not yet matched to events. `Labels.of` reads them.

    Attributes:
        name: The labels' file, or "labels=", for messages.
        table: A row for each label, indexed by its line, with the text `label`. Unless the labels
            go row for row with the events, it also has `event`, and `file`, `run` and `lumi`, which
            are "" where they were not given, and then match any event.
        counts_tracks: Whether the labels are numbers of tracks.
    """

    name: str
    table: pd.DataFrame
    counts_tracks: bool = False

    @classmethod
    def of(cls, source: LabelSource, heading: str | None = None) -> "Labels":
        """Read labels from a file or from Python, without matching them to events.

        Labels that differ only in case become one class, spelt as the first of them is.

        Args:
            source: Anything that `align_labels` takes as `labels`.
            heading: The name of the table's column of labels. With None, it is found by its
                heading.

        Raises:
            InputError: If a table has no label, or it is unclear which column holds the labels.
        """
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            is_pickled = path.suffix.lower() == ".npy"
            return cls._read(_pickled(path, heading) if is_pickled else path, str(path), heading)
        if isinstance(source, Mapping | pd.Series):
            source = _by_number(pd.Series(source, dtype=object))
        if isinstance(source, pd.DataFrame):
            return cls._read(source, "labels=", heading)
        cells = np.asarray(source, object)
        if np.ma.isMaskedArray(source):
            cells = np.where(np.ma.getmaskarray(source), "", cells)
        if cells.ndim != 1:
            raise InputError(f"labels= needs one label an event, and has the shape {cells.shape}.")
        return cls("labels=", _classes(pd.Series(cells, dtype=object)).to_frame("label"))

    @classmethod
    def _read(cls, source: Table, name: str, heading: str | None) -> "Labels":
        heading = heading or _label_heading(source, name)
        origin = [c for c in IDENTITY if plain_heading(c.name) != plain_heading(heading)]
        cells = read_table(source, [*origin, Column(heading, numeric=False)])
        table = pd.DataFrame({"event": cells["event"], "label": _classes(cells[heading])})
        for key in ORIGIN:
            table[key] = plain_words(cells[key]) if key in cells and key != heading else ""
        counts_tracks = plain_heading(heading) in TRACK_HEADINGS
        table = table[~table["label"].isin(["", "-1"] if counts_tracks else [""])]
        if table.empty:
            raise InputError(f"{name} has no label in its column '{heading}'.")
        table["event"] = whole_numbers(table["event"], name)
        is_count = table["label"].str.fullmatch(r"\d{1,9}")
        if counts_tracks and table["label"][is_count].nunique() > 1 and not is_count.all():
            line = is_count.idxmin()
            raise InputError(
                f"{name}, line {line}: '{table['label'][line]}' is no number of tracks. Leave the "
                "cell empty, or call the column `label` to take each value for a class."
            )
        return cls(name, table.drop_duplicates(), counts_tracks and is_count.all())

    def classes_for(self, events: Events) -> np.ndarray:
        """Return what `labels_for` does, but with numbers of tracks grouped by `track_classes`."""
        labels = self.labels_for(events.identity(), events.read_log)
        if self.counts_tracks:
            labels[labels != ""] = track_classes(labels[labels != ""].astype(int))
        return labels

    def labels_for(self, identity: pd.DataFrame, read_log: ReadLog | None = None) -> np.ndarray:
        """Return each event's label as text, or "" if it has none.

        Args:
            identity: The events' `Events.identity()`.
            read_log: The log of their reading. Labels of the events that it left out are dropped.

        Raises:
            InputError: If a label fits no event or several, or an event gets two different labels.
        """
        left_out = read_log.left_out() if read_log else []
        gone = [key for key in left_out if key.event is not None]
        if "event" not in self.table:
            return self._row_for_row(identity["event"].to_numpy(), gone)
        events = identity.reindex(columns=list(Skipped._fields), fill_value="")
        if gone:
            events = pd.concat([events, pd.DataFrame(gone)], ignore_index=True)
        matches = self._matches(events)
        lost_files = [key.file for key in left_out if key.event is None]
        self._check_absent(self.table.drop(matches["line"]), set(identity["file"]), lost_files)
        shared = matches[matches.duplicated("line")]
        if len(shared):
            raise InputError(
                f"{self.name}, line {shared['line'].iloc[0]}: the data has more than one event "
                f"{shared['event'].iloc[0]}. Say which is meant in a `run` or `file` column."
            )
        matches = matches.drop_duplicates(["row", "label"])
        torn = matches[matches.duplicated("row")]
        if len(torn):
            raise InputError(
                f"{self.name}, line {torn['line'].iloc[0]}: event {torn['event'].iloc[0]} already "
                "has another label."
            )
        labels = np.full(len(events), "", object)
        labels[matches["row"].to_numpy(int)] = matches["label"]
        return labels[: len(identity)]

    def _matches(self, events: pd.DataFrame) -> pd.DataFrame:
        """Return `line`, `event`, `label` and `row`, for each event that a label can mean."""
        # Origins are few, so each of the labels' is compared with each of the events'.
        of_labels, given = pd.MultiIndex.from_frame(self.table[ORIGIN]).factorize()
        of_events, found = pd.MultiIndex.from_frame(events[ORIGIN]).factorize()
        fitting = [(i, j) for i, a in enumerate(given) for j, b in enumerate(found) if _fits(a, b)]
        pairs = pd.DataFrame(fitting, columns=["given", "found"], dtype=int)
        labels = self.table[["event", "label"]].assign(given=of_labels).reset_index(names="line")
        rows = events[["event"]].assign(found=of_events, row=range(len(events)))
        return labels.merge(rows.merge(pairs), on=["given", "event"]).sort_values("line")

    def _check_absent(self, absent: pd.DataFrame, read: set[str], lost_files: list[str]) -> None:
        """Refuse the labels that found no event, unless they may be of a file that was skipped."""
        if lost_files:  # which events these held, nobody knows
            whole = read - set(lost_files)
            named = [f for f in set(absent["file"]) if f and any(names_file(f, w) for w in whole)]
            absent = absent[absent["file"].isin(named)]
            if whole and not self.table[["file", "run"]].ne("").any(axis=None):
                log.warning(
                    "%s names no run or file, and %s was skipped. If runs share event numbers, "
                    "its labels now go to another run's events: add a `file` column.",
                    self.name,
                    lost_files[0],
                )
        if len(absent):
            raise InputError(
                f"{self.name} labels {len(absent)} events that are not in the data; the first is "
                f"event {absent['event'].iloc[0]}, on line {absent.index[0]}. Check that the "
                "labels belong to these events, and give event numbers, not row numbers."
            )

    def _row_for_row(self, numbers: np.ndarray, gone: list[Skipped]) -> np.ndarray:
        labels = self.table["label"].to_numpy(object, copy=True)
        if len(labels) == len(numbers):
            return labels
        # Arrays number their events by row, so the labels of those that were skipped can go.
        rows = np.setdiff1d(range(len(labels)), [key.event or 0 for key in gone])
        if np.array_equal(rows, numbers):
            return labels[rows]
        raise InputError(
            f"There are {len(labels):,} labels for {len(numbers):,} events. Give one for each, or "
            "a dict by event number."
        )


def names_file(given: str, source: str) -> bool:
    """Return whether `given`, an entry in a table's column `file`, can mean the file `source`.

    It can if it is empty, or is the file's stem, its name or the last parts of its path.
    """
    wanted, path = (PurePosixPath(text.replace("\\", "/")) for text in (given, source))
    whole = Path(path).absolute().parts
    return not given or given == path.stem or whole[-len(wanted.parts) :] == wanted.parts


def _fits(given: tuple[str, ...], found: tuple[str, ...]) -> bool:
    """Tell whether the file, run and lumi `given` with a label can be those of an event."""
    (file, *tags), (source, run, lumi) = given, found
    # With no run of its own, an event of a file called `run_0012` is of run 12.
    in_name = re.search(r"(?:^|[^a-z])run[ _-]?(\d+)", source.rpartition("/")[2], re.IGNORECASE)
    known = run or (in_name[1] if in_name else ""), lumi
    agree = (not (a and b) or _bare(a) == _bare(b) for a, b in zip(tags, known, strict=True))
    names_it = bool(tags[0]) and not run and names_file(tags[0], source)
    return (all(agree) or names_it) and names_file(file, source)


def _bare(run: str) -> str:
    return re.sub(r"^(run[ _-]?)?0*(?=\d)", "", run.lower())


def _classes(cells: pd.Series) -> pd.Series:
    words = plain_words(cells)
    # "Proton" and "proton" are one class, spelt as it first was.
    return words.groupby(words.map(str.casefold)).transform("first")


def _by_number(labels: pd.Series) -> pd.DataFrame:
    levels = labels.index.nlevels
    if not all(labels.index.names) and levels <= 2:
        labels = labels.rename_axis(["run", "event"][-levels:])
    return labels.to_frame(labels.name if isinstance(labels.name, str) else "label")


def _pickled(path: Path, heading: str | None) -> pd.DataFrame:
    rows = pickled_rows(path)
    if rows is None:
        raise InputError(f"{path} has no event numbers. Give labels as a CSV of event and label.")
    cells = [(row.number, row.label) for row in rows]
    return pd.DataFrame(cells, columns=["event", heading or "label"], dtype=object)


def _label_heading(source: Table, name: str) -> str:
    # What pandas and R call a column of row names when they read their own files back.
    others = [
        heading
        for heading in other_headings(source, IDENTITY)
        if not re.fullmatch(r"Unnamed: 0|X|\.\.\.1", heading)
    ]
    candidates = [other for other in others if plain_heading(other) in LABEL_HEADINGS] or others
    if len(candidates) != 1:
        raise InputError(
            f"{name} needs one column of labels beside `event`, and has {candidates or 'none'}. "
            "Call it `label`, or name it with data.label_column=."
        )
    return candidates[0]
