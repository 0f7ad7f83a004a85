"""What every file format yields, an event at a time."""

from typing import NamedTuple

import numpy as np

from recolab.tpc.data.calibration import Stretch

MAX_HITS = 1_000_000  # in one event


class Cloud(NamedTuple):
    number: int
    hits: np.ndarray  # (hits, 4): x, y, z, charge
    vetoed: bool = False  # whether a veto pad fired; its hits are not among these
    run: str = ""  # these three where one file holds events of several
    lumi: str = ""
    file: str = ""
    lines: np.ndarray | None = None  # of its hits, in a table that mixes the rows of events
    stretch: Stretch | None = None  # of an event that was read before


class BadEvent(NamedTuple):
    """An event that cannot be used, in a file whose other events can."""

    number: int
    problem: str  # follows the event's name, as in "has no hits"
    run: str = ""
    lumi: str = ""
    file: str = ""
