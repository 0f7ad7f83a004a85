"""What every file format yields, an event or a block of events at a time."""

from collections.abc import Iterable, Iterator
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


class Clouds(NamedTuple):
    """Consecutive events of a file in one array, which spares the checks a step for each event.

    Attributes:
        numbers: Each event's number in its file.
        lengths: (events,) each event's number of hits.
        hits: (hits, 4) x, y, z in mm and charge, event after event.
        run: As for `Cloud`, and the same for all the events.
        lumi: Likewise.
        file: Likewise.
    """

    numbers: list[int]
    lengths: np.ndarray
    hits: np.ndarray
    run: str = ""
    lumi: str = ""
    file: str = ""

    def split(self, count: int) -> tuple["Clouds", "Clouds"]:
        """Return the first `count` events, and the rest."""
        numbers, lengths, hits = self.numbers, self.lengths, self.hits
        end, tags = lengths[:count].sum(), (self.run, self.lumi, self.file)
        return (
            Clouds(numbers[:count], lengths[:count], hits[:end], *tags),
            Clouds(numbers[count:], lengths[count:], hits[end:], *tags),
        )


Found = Cloud | Clouds | BadEvent  # what the readers of the formats yield


def one_by_one(found: Iterable[Found]) -> Iterator[Cloud | BadEvent]:
    """Yield what a reader found, with a `Cloud` for each event of any `Clouds`."""
    for item in found:
        if isinstance(item, Clouds):
            of_events = np.split(item.hits, item.lengths.cumsum())[:-1]
            for number, hits in zip(item.numbers, of_events, strict=True):
                yield Cloud(number, hits, run=item.run, lumi=item.lumi, file=item.file)
        else:
            yield item
