"""Events for a script or a notebook, through the reader that the commands use."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from recolab.errors import InputError
from recolab.progress import progress
from recolab.settings import check_choice
from recolab.tpc.data.calibration import Calibration
from recolab.tpc.data.detector import Detector, DetectorLike
from recolab.tpc.data.events import Events
from recolab.tpc.data.stretches import calibrated
from recolab.tpc.readers.arrays import Arrays
from recolab.tpc.readers.gadget import GadgetRuns
from recolab.tpc.readers.reader import EventSource, Reader, source_name

MAX_HITS_IN_MEMORY = 500_000_000  # 8 GB
# Each keyword, and the setting of `Reader` that it belongs to.
READER_SETTINGS = {
    "reader": "reader",
    "skip_bad_events": "skip_bad_events",
    "drop_vetoed": "drop_vetoed",
    **{setting.name: "gadget" for setting in fields(GadgetRuns)},
    **{setting.name: "arrays" for setting in fields(Arrays)},
}


def read(
    source: EventSource,
    detector: DetectorLike | None = None,
    calibration: Calibration | Mapping[str, float] | None = None,
    **settings: Any,
) -> Events:
    """Read and check all events of `source`, and hold them in memory.

    Args:
        source: A file, folder or glob, or a list of them; a DataFrame with a row for each hit; a
            list of (hits, 4) arrays; one such array, of one event or of events with `lengths=` hits
            each; a padded (events, hits, columns) array; or `Events`. Coordinates are in mm.
        detector: "gadget2", "attpc", a `Detector`, or a dict of its fields. With None, an `Events`
            keeps its detector, and any other source is taken to be from GADGET II.
        calibration: A `Calibration`, or a dict with any of `counts_per_mev`, `pedestal` and
            `z_scale`. Without `counts_per_mev`, it is estimated along each run, if the detector has
            `bands`. The calibration is attached to the events, and not applied to their hits.
        **settings: Those of `Reader`, `GadgetRuns` and `Arrays` by their own names, such as
            `skip_bad_events=True` or `mm_per_bucket=1.088`. Or only `reader=`, your own `Reader`.

    Returns:
        The events in the order of the input, with uncalibrated hits. Their `read_log` lists what
        was left out.

    Raises:
        InputError: If an event or a file is bad, unless `skip_bad_events` is set; if a setting is
            unknown or has no effect on this source; or if there are over 500 million hits.
    """
    return collect(stream(source, detector, calibration, **settings), source_name(source))


def stream(
    source: EventSource,
    detector: DetectorLike | None = None,
    calibration: Calibration | Mapping[str, float] | None = None,
    **settings: Any,
) -> Iterator[Events]:
    """Read and check events a few thousand at a time, for runs that do not fit in memory.

    The arguments are those of `read`, and the calibration is likewise attached and not applied. Bad
    events and files raise their `InputError` only when the iteration reaches them.

    Returns:
        An iterator over chunks of the events, in their order.
    """
    reader = reader_for(source, settings)
    chunks = reader.stream(source, detector_for(source, detector), reader.new_log(source))
    return calibrated(chunks, Calibration.of(calibration))


def collect(chunks: Iterable[Events], name: str) -> Events:
    """Join a stream's chunks into one `Events`, and show the progress.

    Raises:
        InputError: If they have over 500 million hits. The message calls the input `name`.
    """
    kept, hits = [], 0
    for chunk in progress(chunks, "Reading"):
        kept.append(chunk)
        hits += len(chunk.points)
        if hits > MAX_HITS_IN_MEMORY:
            raise InputError(
                f"{name} has more than {MAX_HITS_IN_MEMORY:,} hits, the limit for training, "
                "evaluation and `read`. Choose fewer runs; `predict` and `stream` take any number."
            )
    return Events.concatenate(kept)


def detector_for(source: EventSource | None, given: DetectorLike | None) -> Detector:
    """Return the detector `given`; with None, that of an `Events` source, or else GADGET II."""
    own = source.detector if isinstance(source, Events) else None
    return Detector.of(given or own or "gadget2")


def reader_for(
    source: EventSource | None, settings: Mapping[str, Any], besides: Sequence[Path] = ()
) -> Reader:
    """Make the reader that the keyword settings of `read` describe.

    Args:
        source: What the reader is for; None for a simulation, on which no setting acts.
        settings: The `**settings` of `read`. If they hold `reader`, that reader is returned.
        besides: Files among those of `source` that hold no events, such as labels.

    Raises:
        InputError: If a setting is unknown, or would have no effect on `source`.
    """
    for name in settings:
        check_choice("A setting of the reader", name, READER_SETTINGS)
    if "reader" in settings:
        if len(settings) > 1:
            raise InputError("With reader=, give the reader's settings to the reader itself.")
        return settings["reader"]

    def of(*parts: str) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if READER_SETTINGS[name] in parts}

    reader = Reader(
        **of("skip_bad_events", "drop_vetoed"),
        gadget=GadgetRuns(**of("gadget")),
        arrays=Arrays(**of("arrays")),
    )
    if source is None:
        idle = dict.fromkeys(READER_SETTINGS.values(), "on simulated events")
    else:
        idle = reader.idle_settings(source, besides)
    for name in settings:
        if why := idle.get(READER_SETTINGS[name]):
            raise InputError(f"{name} has no effect {why}. Leave it out.")
    return reader
