"""Label files: a table of event number and label."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.sources.tables import Column, other_headings, read_table
from recolab.sources.text import whole_numbers
from recolab.tpc.events import Events
from recolab.tpc.readers.arrays import pickled_rows
from recolab.tpc.readers.hit_table import EVENT

FILE = Column("file", numeric=False, required=False)
TRACK_HEADINGS = ("tracks", "number of tracks")
LABEL_HEADINGS = ("label", "class", *TRACK_HEADINGS)


def track_classes(counts: np.ndarray) -> np.ndarray:
    """The paper's three classes of track count."""
    return np.array(["0-2 tracks", "3 tracks", "4-5 tracks"], object)[counts.clip(2, 4) - 2]


@dataclass(frozen=True, eq=False)
class LabelFile:
    path: Path
    table: pd.DataFrame  # by line: `event`, `label`, and `file`, which is "" for any file
    counts_tracks: bool

    @classmethod
    def read(cls, path: Path, heading: str | None = None) -> "LabelFile":
        if path.suffix.lower() == ".npy":
            heading = heading or "label"
            table = _pickled_labels(path, heading)
        else:
            heading = heading or _label_heading(path)
            table = read_table(path, [EVENT, FILE, Column(heading, numeric=False)])
        labels = table[heading].str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
        table = pd.DataFrame(
            {"event": table["event"], "file": table.get("file", ""), "label": labels}
        )
        table = table[table["label"] != ""]
        if table.empty:
            raise InputError(f"{path} has no label in its column '{heading}'.")
        table["event"] = whole_numbers(table["event"], path)
        # "Proton" and "proton" are one class, spelt as it first was.
        table["label"] = table.groupby(table["label"].str.casefold())["label"].transform("first")
        counts_tracks = _plain(heading) in TRACK_HEADINGS and labels.str.fullmatch(r"\d*").all()
        return cls(path, table.drop_duplicates(), counts_tracks)

    def labels_for(self, numbers: np.ndarray, files: np.ndarray) -> np.ndarray:
        """One for each event, "" if it has none. Every label must find exactly one event."""
        events = pd.DataFrame({"event": numbers, "source": files}).reset_index(names="row")
        matches = self.table.reset_index(names="line").merge(events, on="event")
        pairs = matches[["file", "source"]].drop_duplicates()
        named = pairs[np.array([names_file(*pair) for pair in pairs.itertuples(index=False)], bool)]
        matches = matches.merge(named).sort_values("line")

        absent = self.table.drop(matches["line"])
        if len(absent):
            raise InputError(
                f"{self.path} labels {len(absent)} events that are not in the data; the first is "
                f"event {absent['event'].iloc[0]}, on line {absent.index[0]}. Check that the "
                "labels belong to these files, and give event numbers, not row numbers."
            )
        if len(shared := matches[matches.duplicated("line")]):
            raise InputError(
                f"{self.path}, line {shared['line'].iloc[0]}: the data has more than one event "
                f"{shared['event'].iloc[0]}. Say which is meant in a `file` column."
            )
        matches = matches.drop_duplicates(["row", "label"])
        if len(torn := matches[matches.duplicated("row")]):
            raise InputError(
                f"{self.path}, line {torn['line'].iloc[0]}: event {torn['event'].iloc[0]} already "
                "has another label."
            )
        labels = np.full(len(numbers), "", object)
        labels[matches["row"]] = matches["label"]
        return labels

    def classes_for(self, events: Events) -> np.ndarray:
        """As `labels_for`, with track counts grouped as in the paper."""
        labels = self.labels_for(events.numbers, events.files)
        if self.counts_tracks:
            labels[labels != ""] = track_classes(labels[labels != ""].astype(int))
        return labels


def _pickled_labels(path: Path, heading: str) -> pd.DataFrame:
    rows = pickled_rows(path)
    if rows is None:
        raise InputError(f"{path} has no event numbers. Give labels as a CSV of event and label.")
    cells = [(row.number, "" if pd.isna(row.label) else str(row.label)) for row in rows]
    return pd.DataFrame(cells, range(1, len(rows) + 1), ["event", heading])


def _label_heading(path: Path) -> str:
    others = other_headings(path, [EVENT, FILE])
    candidates = [heading for heading in others if _plain(heading) in LABEL_HEADINGS] or others
    if len(candidates) != 1:
        raise InputError(
            f"{path} needs one column of labels beside `event`, and has {candidates or 'none'}. "
            "Call it `label`, or name it with data.label_column=."
        )
    return candidates[0]


def _plain(heading: str) -> str:
    return re.sub(r"[\s_]+", " ", heading.lower())


def names_file(given: str, source: str) -> bool:
    """Whether a `file` cell means this file: by its stem, its name, or the end of its path."""
    wanted, path = PurePosixPath(given.replace("\\", "/")).parts, Path(source).absolute()
    return not given or given == path.stem or path.parts[-len(wanted) :] == wanted
