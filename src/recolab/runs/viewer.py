"""The report's interactive viewer, in which events are browsed, judged and labelled."""

import base64
import gzip
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from recolab.runs.colours import COLOURS, GREY
from recolab.sources.text import MISSING_ANY_CASE, MISSING_WORDS, WHOLE_FLOAT

MOST_HITS = 300_000  # in one viewer, which keeps its page to a few MB
STEPS = 64  # in a mm, to which places are rounded so that they compress


@dataclass(frozen=True)
class Plane:
    """A scatter plot of a viewer's events. A selection in one plane shows in the others.

    Attributes:
        x_title: What the horizontal axis shows, with its unit.
        y_title: Likewise for the vertical axis.
        places: (events, 2). An event with a NaN has no dot.
        corner: The upper right corner of the first view, which then starts at the origin. With
            None, the first view holds every dot.
    """

    x_title: str
    y_title: str
    places: np.ndarray
    corner: Sequence[float] | None = None


@dataclass(frozen=True)
class Viewer:
    """Some events with their hits, which the report's reader can browse, select and label.

    Attributes:
        caption: A sentence or two under the viewer.
        keys: A row for each event, with the columns that name it in a file of labels: `file`, any
            `run` and `lumi`, and `event`.
        hits: For each event, (hits, 4): x, y and z in mm, and a charge or, with `vertices`, a track
            number. If the events have over 300,000 in all, the largest show only their last rows.
        frames: (events, 2, 3) the lowest and the highest corner of each event's thumbnail, in mm.
        facts: For each event, what is known of it: texts by their headings.
        planes: One or two scatter plots of the events.
        galleries: By title, the rows of events to show side by side, in order.
        groups: For each event, the class that colours its dot until it is labelled, or "".
        colours: The colours of classes, as the report's figures have them.
        labels: The labels so far, also of other events: the columns of `keys`, and `label`.
        classes: The classes that the page offers at first, in the order of their keys.
        vertices: (events, 3) in mm, if the hits are coloured by track.
    """

    caption: str
    keys: pd.DataFrame
    hits: Sequence[np.ndarray]
    frames: np.ndarray
    facts: Sequence[Mapping[str, str]]
    planes: Sequence[Plane]
    galleries: Mapping[str, np.ndarray]
    groups: Sequence[str]
    colours: Mapping[str, str] = field(default_factory=dict)
    labels: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["label"]))
    classes: Sequence[str] = ()
    vertices: np.ndarray | None = None

    def content(self) -> dict[str, Any]:
        """Return the plain data that the page's scripts read."""
        tables = [table.astype(object) for table in (self.keys, self.labels)]  # ints stay exact
        named = pd.concat(tables, ignore_index=True).fillna("")
        paths = named["file"].unique()
        if len({PurePath(path).name for path in paths}) == len(paths):  # then the files may move
            named["file"] = [PurePath(path).name for path in named["file"]]
        columns = [name for name in ("file", "run", "lumi", "event") if name in named]
        rows = named[[*columns, "label"]].astype(str).to_numpy().tolist()
        sizes = np.array([len(hits) for hits in self.hits])
        most = _most_hits(sizes)
        hits = np.concatenate([own[-most:] for own in self.hits])
        packed = (np.round(hits.T * STEPS) / STEPS).astype("<f4").tobytes()
        count = len(self.keys)
        return {
            # The browser keeps its labels under this name, so other events never get them.
            "name": hashlib.sha256(packed + json.dumps(rows).encode()).hexdigest()[:20],
            "columns": columns,
            "keys": [row[:-1] for row in rows[:count]],
            "labels": rows[count:],
            "classes": list(self.classes),
            "groups": list(self.groups),
            "colours": dict(self.colours),
            "palette": COLOURS,
            "grey": GREY,
            "patterns": {
                "missing": MISSING_WORDS,
                "anyCase": MISSING_ANY_CASE,
                "float": WHOLE_FLOAT,
            },
            "facts": [list(facts.items()) for facts in self.facts],
            "planes": [vars(plane) | {"places": _plain(plane.places.T)} for plane in self.planes],
            "galleries": [(title, rows.tolist()) for title, rows in self.galleries.items()],
            "frames": _plain(self.frames),
            "vertices": None if self.vertices is None else _plain(self.vertices),
            "sizes": sizes.tolist(),
            "mostHits": most,
            "hits": base64.b64encode(gzip.compress(packed, 3, mtime=0)).decode(),
        }


def _most_hits(sizes: np.ndarray) -> int:
    """Return the largest number of hits for an event at which all events fit into `MOST_HITS`."""
    rising = np.sort(sizes)
    shares = (MOST_HITS - rising.cumsum() + rising) // np.arange(len(rising), 0, -1)
    return max(int(shares[shares < rising][0] if rising.sum() > MOST_HITS else rising[-1]), 1)


def _plain(array: np.ndarray) -> list[Any]:
    """Round to five digits, and turn what is not finite into None, since JSON has no NaN."""
    rounded = np.char.mod("%.5g", array).astype(float)
    return np.where(np.isfinite(array), rounded, None).tolist()  # type: ignore[call-overload]
