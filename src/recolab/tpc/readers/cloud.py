"""What every file format yields, an event at a time."""

from typing import NamedTuple

import numpy as np

from recolab.tpc.data.calibration import Stretch

MAX_HITS = 1_000_000  # in one event


class Cloud(NamedTuple):
    """One event's hits, as `Reader.clouds` yields them. Most readers give just `number` and `hits`.

    Attributes:
        number: The event's number in its file.
        hits: (hits, 4) x, y, z in mm and charge.
        vetoed: Whether a veto pad fired. The hits of veto pads are not among `hits`.
        run: The event's run, where one file holds several.
        lumi: Its luminosity block, likewise.
        file: The file that it first came from, where a table has a column of those.
        lines: The line of each hit, in a table that mixes the rows of its events.
        stretch: The calibration of an event that was read before.
    """

    number: int
    hits: np.ndarray
    vetoed: bool = False
    run: str = ""
    lumi: str = ""
    file: str = ""
    lines: np.ndarray | None = None
    stretch: Stretch | None = None


class BadEvent(NamedTuple):
    """An event that cannot be used, in a file whose other events can.

    `Reader.clouds` yields it in place of the event's `Cloud`. It stops the reading or, with
    `skip_bad_events`, is listed.

    Attributes:
        number: The event's number in its file.
        problem: The words that follow the event's name in the message, such as "has no hits".
        run: As for `Cloud`.
        lumi: As for `Cloud`.
        file: As for `Cloud`.
    """

    number: int
    problem: str
    run: str = ""
    lumi: str = ""
    file: str = ""
