"""What every file format yields, an event or a block of events at a time."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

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
        integrals: (hits,) the integral of each hit's peak, if `hits` has its amplitude.
    """

    number: int
    hits: np.ndarray
    vetoed: bool = False
    run: str = ""
    lumi: str = ""
    file: str = ""
    lines: np.ndarray | None = None
    stretch: Stretch | None = None
    integrals: np.ndarray | None = None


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
        integrals: (hits,) as for `Cloud`.
    """

    numbers: list[int]
    lengths: np.ndarray
    hits: np.ndarray
    run: str = ""
    lumi: str = ""
    file: str = ""
    integrals: np.ndarray | None = None

    def part(self, first: int, end: int | None = None) -> "Clouds":
        """Return the events in the rows from `first` up to, but without, `end`."""
        hits = slice(self.lengths[:first].sum(), self.lengths[:end].sum())
        return self._replace(
            numbers=self.numbers[first:end],
            lengths=self.lengths[first:end],
            hits=self.hits[hits],
            integrals=None if self.integrals is None else self.integrals[hits],
        )


Found = Cloud | Clouds | BadEvent  # what the readers of the formats yield


def one_by_one(found: Iterable[Found]) -> Iterator[Cloud | BadEvent]:
    """Yield what a reader found, with a `Cloud` for each event of any `Clouds`."""
    for item in found:
        if isinstance(item, Clouds):
            tags: dict[str, Any] = {"run": item.run, "lumi": item.lumi, "file": item.file}
            for number, end, length in zip(
                item.numbers, item.lengths.cumsum(), item.lengths, strict=True
            ):
                own = slice(end - length, end)
                integrals = None if item.integrals is None else item.integrals[own]
                yield Cloud(number, item.hits[own], integrals=integrals, **tags)
        else:
            yield item
