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
        lumi: Its luminosity block, where one file holds several.
        file: The event's original file, where a table has a column `file`; otherwise "".
        lines: (hits,) each hit's line in a table that interleaves the rows of its events; otherwise
            None.
        stretch: The calibration that the event already has, if it comes from an `Events`.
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

    `Reader.clouds` yields it in place of the event's `Cloud`. The checks then raise an `InputError`
    or, with `skip_bad_events`, list the event in the log and leave it out.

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
