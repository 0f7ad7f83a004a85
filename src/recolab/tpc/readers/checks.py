"""The checks that all input passes, and the log of what they leave out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from typing_extensions import override

from recolab.errors import InputError
from recolab.sources.reading import Finding, ReadLog, SettingError, Skipped
from recolab.tpc.data.detector import Detector
from recolab.tpc.data.events import TAGS, Events, Layout, joined_integrals
from recolab.tpc.readers.cloud import MAX_HITS, BadEvent, Cloud, Clouds, Found, one_by_one

MARKER = -9999  # ATTPCROOT's x and y for a pad that is not in its map
MOST_RADII = 1.5  # the furthest that a hit may lie from the axis, in radii of the pad plane
MOST_Z = 10_000  # mm; real hits lie far outside the drift length, so that is no bound
CHUNK_EVENTS = 4096
CHUNK_HITS = 500_000


@dataclass(repr=False)
class HitLog(ReadLog):
    """A `ReadLog` that also records vetoed events and counts dropped marker hits.

    A marker hit has x = -9999, which ATTPCROOT writes for a pad that is not in its pad map.

    Attributes:
        drop_vetoed: Whether the vetoed events are left out.
        vetoed: The events that fired a veto pad, as the keys of a dict, which keeps their order.
        markers: The number of marker hits that were dropped, by file and chunk.
    """

    drop_vetoed: bool = False
    vetoed: dict[Skipped, None] = field(default_factory=dict)
    markers: dict[tuple[str, int], int] = field(default_factory=dict)

    def __repr__(self) -> str:
        sentences = [finding.sentence for finding in self.findings() if finding.count]
        return f"<ReadLog: {' '.join(sentences) or 'Nothing is left out.'}>"

    @property
    def marker_hits(self) -> int:
        """The number of marker hits that were dropped in all."""
        return sum(self.markers.values())

    @override
    def left_out(self) -> list[Skipped]:
        """List the skipped events and files and, with `drop_vetoed`, the vetoed events."""
        return [*self.skipped, *(self.vetoed if self.drop_vetoed else ())]

    @override
    def findings(self) -> list[Finding]:
        """Return the findings of `ReadLog`, then the counts of marker hits and vetoed events."""
        vetoed = pd.DataFrame(list(self.vetoed), columns=list(Skipped._fields))[["file", "event"]]
        fate = ", and are left out" if self.drop_vetoed else ""
        markers = f"{self.marker_hits:,} marker hits of unmapped pads were dropped."
        return [
            *super().findings(),
            Finding("marker_hits", self.marker_hits, markers),
            Finding(
                "vetoed_events",
                len(vetoed),
                f"{len(vetoed):,} events fired a veto pad{fate}.",
                vetoed,
            ),
        ]


def checked(found: Iterable[Found], name: str, detector: Detector, log: HitLog) -> Iterator[Events]:
    """Check the events of one file, and gather the usable ones into chunks.

    Masked hits and marker hits (see `HitLog`) are dropped, and so are vetoed events if the log says
    so. Events with no hits are kept. An event is bad if it is malformed, or has a value that is not
    finite or a hit beyond 1.5 radii of the pad plane or 10 m in z. The whole file is bad if its
    first hits suggest another detector or unit. If the file fails midway, the earlier events have
    already been yielded.

    Args:
        found: The file's events, singly or in blocks.
        name: The file's name.
        detector: The detector, whose size bounds the hits.
        log: Records what is left out. Its `skip_bad_events` decides whether bad input is skipped.

    Yields:
        Chunks of 1 to 4,096 events, in the file's order.

    Raises:
        InputError: If an event or the file is bad, and the log does not skip bad input.
    """
    kept, is_empty = 0, True
    with log.bad_file(name):
        try:
            for index, bunch in enumerate(_bunches(found, name)):
                events, is_empty = _whole_events(bunch, name, log), False
                events, markers = _without_markers(replace(events, detector=detector, read_log=log))
                events = _possible(events, name, detector, is_first=index == 0)
                log.markers[name, index] = markers
                kept += len(events)
                if len(events):
                    yield events
        except _FileError as error:
            message = str(error)
            if kept and log.skip_bad_events:
                message += f" Its first {kept:,} usable events are kept."
            raise InputError(message) from error
        if is_empty:
            log.remark(name, "has no events")


class _FileError(InputError):
    """A fault of a whole file, or of the rest of one, and not of a single event."""


def _bunches(found: Iterable[Found], name: str) -> Iterator[list[Found]]:
    """Yield lists of a chunk's size, and raise a fault of the file only after the last."""
    bunch: list[Found] = []
    events, hits, fault = 0, 0, None
    try:
        for item in _all_well_formed(found):
            rest: Found | None = item
            while rest is not None:
                part, rest = _fitting(rest, CHUNK_EVENTS - events, CHUNK_HITS - hits)
                bunch.append(part)
                events += len(part.numbers) if isinstance(part, Clouds) else 1
                hits += 0 if isinstance(part, BadEvent) else len(part.hits)
                if events == CHUNK_EVENTS or hits >= CHUNK_HITS:
                    yield bunch
                    bunch, events, hits = [], 0, 0
    except (SettingError, MemoryError):
        raise
    except Exception as error:  # a damaged file can make a library, or a user's reader, raise any
        fault = error
    if bunch:
        yield bunch
    if isinstance(fault, InputError):
        raise _FileError(str(fault)) from fault
    if fault:
        raise _FileError(f"{name} cannot be read ({type(fault).__name__}: {fault}).") from fault


def _fitting(item: Found, events: int, hits: int) -> tuple[Found, Found | None]:
    """Cut a block after so many events, or after the one that reaches so many hits."""
    if isinstance(item, Clouds):
        count = min(events, int(item.lengths.cumsum().searchsorted(hits)) + 1)
        if count < len(item.numbers):
            return item.part(0, count), item.part(count)
    return item, None


def _all_well_formed(found: Iterable[Found]) -> Iterator[Found]:
    for item in found:
        if not isinstance(item, Clouds):
            yield _well_formed(item)
        elif item.numbers and item.lengths.max() <= MAX_HITS and max(item.numbers) < 2**63:
            yield item
        else:
            yield from map(_well_formed, one_by_one([item]))


def _well_formed(event: Cloud | BadEvent) -> Cloud | BadEvent:
    """Return the event without its masked hits, or a `BadEvent` for a wrong number or shape."""
    if isinstance(event, BadEvent):
        return event
    shape = np.shape(event.hits)
    if not abs(event.number) < 2**63 or event.number % 1:
        problem = "has a number that is not whole, or is too large"
    elif shape[1:] != (4,):
        problem = f"has the shape {shape}, not (hits, 4)"
    elif event.integrals is not None and np.shape(event.integrals) != shape[:1]:
        problem = "has not as many integrals as hits"
    elif shape[0] > MAX_HITS:
        problem = f"has more than the limit of {MAX_HITS} hits"
    elif isinstance(event.hits, np.ma.MaskedArray):
        is_masked = np.ma.getmaskarray(event.hits)
        if (is_masked == is_masked[:, :1]).all():
            kept = ~is_masked[:, 0]
            integrals = None if event.integrals is None else event.integrals[kept]
            return event._replace(hits=event.hits.data[kept], integrals=integrals)
        problem = "has a hit that is masked in part; mask its whole row to leave it out"
    else:
        return event
    return BadEvent(event.number, problem, event.run, event.lumi, event.file)


def _whole_events(bunch: list[Found], name: str, log: HitLog) -> Events:
    """Report the bad and the vetoed events of a bunch, and gather the rest as `Events`."""
    parts: list[Cloud | Clouds] = []
    numbers: list[int] = []
    lengths: list[int] = []
    lines: dict[int, np.ndarray] = {}  # by the event's row
    for item in bunch:
        if isinstance(item, BadEvent):
            log.bad_event(item.file or name, item.number, item.problem, item.run, item.lumi)
            continue
        if isinstance(item, Clouds):
            numbers += item.numbers
            lengths += item.lengths.tolist()
        else:
            if item.vetoed:
                log.vetoed[Skipped(item.file or name, item.run, item.lumi, item.number)] = None
                if log.drop_vetoed:
                    continue
            if item.lines is not None:
                lines[len(numbers)] = item.lines
            numbers.append(item.number)
            lengths.append(len(item.hits))
        parts.append(item)

    counts = np.array([len(part.numbers) if isinstance(part, Clouds) else 1 for part in parts], int)
    with np.errstate(over="ignore"):  # to infinity, which is refused next
        points = np.concatenate([np.empty((0, 4)), *(p.hits for p in parts)], dtype=np.float32)
    files = np.array([part.file or name for part in parts], object).repeat(counts)
    tags = {tag: np.array([str(getattr(part, tag)) for part in parts], object) for tag in TAGS}
    tags = {tag: values.repeat(counts) for tag, values in tags.items() if any(values)}
    events = Events(
        np.ascontiguousarray(points),
        np.array(lengths, np.int64),
        np.asarray(numbers, np.int64),
        files,
        tags,
        integrals=joined_integrals([(part.hits, part.integrals) for part in parts]),
    )
    layouts = np.full(len(events), None)
    is_marker = events.points[:, 0] == MARKER
    for row in {*np.flatnonzero(_per_event(is_marker, events)).tolist(), *lines}:
        own = is_marker[events.starts[row] : events.starts[row + 1]]
        layouts[row] = Layout(own, name, lines.get(row))
    stretches = [part.stretch for part in parts if isinstance(part, Cloud)]
    known = np.array(stretches) if stretches and stretches[0] else None
    return replace(events, stretches=known, layouts=layouts)


def _without_markers(events: Events) -> tuple[Events, int]:
    marked = events.points[:, 0] == MARKER
    if not marked.any():
        return events, 0
    lengths = events.lengths - _per_event(marked, events)
    integrals = None if events.integrals is None else events.integrals[~marked]
    kept = replace(events, points=events.points[~marked], lengths=lengths, integrals=integrals)
    return kept, int(marked.sum())


def _possible(events: Events, name: str, detector: Detector, is_first: bool) -> Events:
    """Return the events without those that have a hit which the detector cannot give."""
    is_wild = ~(np.abs(events.points) < 1e30)
    if is_wild.any():
        is_bad = _per_event(is_wild.any(axis=1), events) > 0
        events = events.without(is_bad, "has a value that is missing or not finite")
    radii = np.hypot(events.points[:, 0], events.points[:, 1])
    outside = _per_event(radii > MOST_RADII * detector.radius, events) > 0
    plane = f"the pad plane of {detector.title} has a radius of {detector.radius:.0f} mm"
    advice = (
        "Choose the detector with data=gadget2 or data=attpc (in Python, detector=), and give "
        "lengths in mm."
    )
    if is_first and len(radii):  # the first chunk also shows a wrong detector or unit
        if outside.mean() > (0.2 if outside.sum() >= 20 else 0.5):
            finding = f"reach {radii.max():.0f} mm from the axis"
            raise _FileError(f"The hits of {name} {finding}, and {plane}. {advice}")
        if len(events) >= 20 and radii.max() < 0.16 * detector.radius:
            finding = f"stay within {radii.max():.3g} mm of the axis"
            raise _FileError(f"The hits of {name} {finding}, and {plane}. {advice}")
    events = events.without(
        outside,
        lambda hits: f"has a hit {np.hypot(*hits.T[:2]).max():.0f} mm from the axis, and {plane}",
    )
    return events.without(
        _per_event(np.abs(events.points[:, 2]) > MOST_Z, events) > 0,
        lambda hits: f"has a hit at z = {max(hits[:, 2], key=abs):.6g} mm, beyond any drift length",
    )


def _per_event(is_counted: np.ndarray, events: Events) -> np.ndarray:
    """Count each event's hits that are marked in `is_counted`."""
    return np.diff(np.flatnonzero(is_counted).searchsorted(events.starts))
