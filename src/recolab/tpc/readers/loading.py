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
    """All events of `source`, checked. What is left out is in their `read_log`.

    `source` is a file, folder or glob, or a list of them; a DataFrame with a row a hit; a list of
    (hits, 4) arrays; one such array, of one event or of `lengths=` hits each; or a padded array.
    `detector` is "gadget2" (the default), "attpc" or the fields of your own. `calibration` has
    `counts_per_mev`, `pedestal` and `z_scale`; with no gain, it is estimated along each run. The
    settings are those under `data.reader` by their last names, as `skip_bad_events=True` or
    `mm_per_bucket=1.088`; or `reader=`, your own `Reader`.
    """
    return collect(stream(source, detector, calibration, **settings), source_name(source))


def stream(
    source: EventSource,
    detector: DetectorLike | None = None,
    calibration: Calibration | Mapping[str, float] | None = None,
    **settings: Any,
) -> Iterator[Events]:
    """As `read`, a few thousand events at a time, for runs that do not fit in memory."""
    reader = reader_for(source, settings)
    chunks = reader.stream(source, detector_for(source, detector), reader.new_log(source))
    return calibrated(chunks, Calibration.of(calibration))


def collect(chunks: Iterable[Events], name: str) -> Events:
    kept, hits = [], 0
    for chunk in progress(chunks, "Reading"):
        kept.append(chunk)
        if (hits := hits + len(chunk.points)) > MAX_HITS_IN_MEMORY:
            raise InputError(
                f"{name} has more than {MAX_HITS_IN_MEMORY:,} hits, the limit for training, "
                "evaluation and `read`. Choose fewer runs; `predict` and `stream` take any number."
            )
    return Events.concatenate(kept)


def detector_for(source: EventSource | None, given: DetectorLike | None) -> Detector:
    own = source.detector if isinstance(source, Events) else None
    return Detector.of(given or own or "gadget2")


def reader_for(
    source: EventSource | None, settings: Mapping[str, Any], besides: Sequence[Path] = ()
) -> Reader:
    """The reader that keywords describe. One that would not act on `source` is refused."""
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
