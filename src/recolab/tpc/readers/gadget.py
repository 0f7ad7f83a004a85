"""GADGET II's merged runs: raw GET traces in the group `get`, and hits in the group `clouds`.

A merged run is an HDF5 file in which the data of the GET electronics are gathered into events. A
trace is one pad's ADC samples, with a sample for each time bucket.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import h5py
import numpy as np

from recolab.errors import InputError
from recolab.settings import check_choice, check_number
from recolab.sources.headings import IN_MM, Column
from recolab.sources.number_lists import read_number_list
from recolab.sources.reading import SettingError
from recolab.sources.text import whole_numbers
from recolab.tpc.readers.cloud import BadEvent, Cloud, Found
from recolab.tpc.readers.hdf5 import Stored, converted, numbered_names, pick_columns, read_events

HEADER = 5  # CoBo, AsAd, AGET, channel and pad stand before each trace
PITCH = 2.2  # mm
RADIUS = 39.39  # of the outermost pads' centres, mm
PAD_COUNT = 1020
VETO_PADS = (253, 254, 508, 509, 763, 764, 1018, 1019)
AUXILIARY = 65535  # the pad number of a channel that reads no pad
ADDRESS = ("cobo", "asad", "aget", "channel")


@dataclass(frozen=True)
class GadgetRuns:
    """The settings for reading GADGET II's merged runs, and the code that reads them.

    Attributes:
        mm_per_bucket: The drift distance in mm for one time bucket, which must be given to read a
            run: 1.088 for 54.4 mm/µs at 50 MHz.
        hits: How hits are made. "peaks" makes one from each pad's highest sample if that is above
            the threshold, which is the form that the networks are trained on. "samples" makes one
            from every sample above the threshold. In both, the charge is the sample minus the
            baseline. "clouds" takes the hits that are stored in the file.
        threshold: The ADC counts above its trace's baseline that a sample must exceed.
        baseline: The first and last sample, inclusive, of a quiet window, whose mean is a trace's
            baseline. With None, the baseline is the trace's median. Sample 0 is never used.
        channel_table: A CSV of cobo, asad, aget, channel and pad. With None, the pad numbers that
            are stored with the traces are trusted.
        pad_map: A `padxy.txt` of the pads' centres. With None, the built-in layout is used.
    """

    mm_per_bucket: float | None = None
    hits: str = "peaks"
    threshold: float = 54.8
    baseline: Sequence[int] | None = None
    channel_table: str | None = None
    pad_map: str | None = None

    def __post_init__(self) -> None:
        check_choice("data.reader.gadget.hits", self.hits, ("peaks", "samples", "clouds"))
        check_number("data.reader.gadget.threshold", self.threshold, least=0)
        if self.mm_per_bucket is not None:
            check_number("data.reader.gadget.mm_per_bucket", self.mm_per_bucket, least=1e-6)
        # Read now, so that a fault in one is not taken for that of an event.
        _ = self._centres, self._channels

    @staticmethod
    def wrote(file: h5py.File) -> bool:
        """Return whether an HDF5 file is a merged run, which has the group `get` or `clouds`."""
        return "get" in file or "clouds" in file

    def read(self, file: h5py.File, path: Path) -> Iterator[Found]:
        """Read the events of the open merged run `file`, whose name is `path`, by rising number.

        A file with no traces gives its stored hits, whatever `hits` says. The hits of veto pads are
        dropped, and their event is marked as `vetoed`.

        Returns:
            For each event a `Cloud`, whose hits are (hits, 4): x, y, z in mm and the charge. An
            event that cannot be read gives a `BadEvent`.

        Raises:
            SettingError: If `mm_per_bucket` is not given, or `hits` is "clouds" and the file has
                only traces.
        """
        if self.mm_per_bucket is None:
            raise SettingError(
                f"{path} is a merged run, whose z is a time bucket. Give the scale, such as "
                "data.reader.gadget.mm_per_bucket=1.088 for 54.4 mm/µs at 50 MHz (in Python, "
                "mm_per_bucket=1.088)."
            )
        traces = numbered_names(file, "get", r"evt(\d+)_data")
        clouds = numbered_names(file, "clouds", r"evt(\d+)_cloud")
        if traces and self.hits != "clouds":
            return read_events(file["get"], traces, partial(self._events, self._from_traces))
        if not (traces or clouds):
            return iter([])
        if not clouds:
            raise SettingError(f"{path} has no `clouds`. Use data.reader.gadget.hits=peaks.")
        # An event whose traces gave no cloud stays, empty.
        names = {number: clouds.get(number) for number in sorted(traces | clouds)}
        return read_events(file["clouds"], names, partial(self._events, self._from_cloud))

    def _events(
        self, to_hits: Callable[[np.ndarray], np.ndarray], stored: Sequence[Stored]
    ) -> list[Found]:
        return [self._in_mm(converted(*event, to_hits)) for event in stored]

    def _in_mm(self, event: Cloud | BadEvent) -> Cloud | BadEvent:
        """Turn an event's time buckets into z, and drop its pad numbers and its veto pads."""
        if isinstance(event, BadEvent):
            return event
        if not len(event.hits):
            return Cloud(event.number, np.empty((0, 4)))
        on_veto = (event.hits[:, 4:] == VETO_PADS).any(axis=1)
        hits = event.hits[~on_veto, :4] * (1, 1, self.mm_per_bucket, 1)
        return Cloud(event.number, hits, vetoed=bool(on_veto.any()))

    def _from_cloud(self, stored: np.ndarray) -> np.ndarray:
        return pick_columns(stored, width=5, columns=[0, 1, 2, 3, 4])

    def _from_traces(self, stored: np.ndarray) -> np.ndarray:
        """Turn traces into (hits, 5) rows as a cloud has them: x, y, time bucket, charge, pad."""
        if stored.ndim != 2 or stored.shape[1] < HEADER + 2:
            raise ValueError(f"its shape is {stored.shape}, not (pads, 5 + samples)")
        pads = self._pads(stored[:, :HEADER].astype(np.int64))
        is_pad = pads != AUXILIARY
        pads, traces = pads[is_pad], stored[is_pad, HEADER:]
        if traces.dtype.kind not in "iu":  # whole numbers are the quicker to search as they are
            traces = traces.astype(float)
            if not np.isfinite(traces).all():
                raise ValueError("a sample is not finite")
        baselines, samples = self._baselines(traces), traces[:, 1:]  # the first sample is junk
        if self.hits == "peaks":
            rows = np.flatnonzero(samples.max(axis=1) - baselines > self.threshold)
            places = samples.argmax(axis=1)[rows]
        else:
            rows, places = (samples - baselines[:, None] > self.threshold).nonzero()
        charges = samples[rows, places] - baselines[rows]
        return np.column_stack([self._centres[pads[rows]], places + 1, charges, pads[rows]])

    def _baselines(self, traces: np.ndarray) -> np.ndarray:
        if self.baseline is None:  # the median; NumPy sorts many times faster than it finds that
            rising = np.sort(traces[:, 1:].astype(np.promote_types(traces.dtype, np.int32)), axis=1)
            count = rising.shape[1]
            return (rising[:, (count - 1) // 2].astype(float) + rising[:, count // 2]) / 2
        if (
            len(self.baseline) != 2
            or not 0 <= self.baseline[0] < self.baseline[1] <= traces.shape[1]
        ):
            raise SettingError(
                "data.reader.gadget.baseline is [first, last] within the traces' "
                f"{traces.shape[1]} samples, not {self.baseline}."
            )
        first, last = self.baseline
        return traces[:, max(first, 1) : last + 1].mean(axis=1)

    def _pads(self, headers: np.ndarray) -> np.ndarray:
        pads = headers[:, 4] % (1 << 16)  # stored as int16, the auxiliary number reads -1
        if self._channels is not None:
            addresses = [tuple(address) for address in headers[:, :4].tolist()]
            for address, pad in zip(addresses, pads, strict=True):
                if address not in self._channels and pad != AUXILIARY:
                    raise ValueError(f"its channel {address} is not in {self.channel_table}")
            pads = np.array([self._channels.get(a, AUXILIARY) for a in addresses])
        known = ((pads >= 0) & (pads < PAD_COUNT)) | (pads == AUXILIARY)
        if not known.all():
            raise ValueError(
                f"GADGET II has no pad {pads[~known][0]}; raw AT-TPC runs go through Spyral first"
            )
        return pads

    @cached_property
    def _centres(self) -> np.ndarray:
        return pad_centres(self.pad_map)

    @cached_property
    def _channels(self) -> dict[tuple[int, ...], int] | None:
        return channel_table(self.channel_table) if self.channel_table else None


def pad_centres(file: str | Path | None) -> np.ndarray:
    """Return the (1020, 2) x and y in mm of GADGET II's pads, by pad number.

    Args:
        file: A `padxy.txt`, with a row of x and y for each pad. With None, the built-in layout is
            used, in which the centres of the veto pads are NaN.

    Raises:
        InputError: If the file does not list 1,020 pads.
    """
    if file is not None:
        path = Path(file).expanduser()
        centres = read_number_list(path, [Column(x, units=IN_MM) for x in "xy"]).to_numpy(float)
        if len(centres) != PAD_COUNT:
            raise InputError(f"{path} has {len(centres)} pads, and GADGET II has {PAD_COUNT}.")
        return centres
    rows, columns = np.indices((18, 18)).reshape(2, -1)
    quadrant = PITCH * (np.column_stack([columns, rows]) + 0.5)
    unmapped = (np.maximum(rows, columns) == 17) & (np.minimum(rows, columns) == 3)
    quadrant = quadrant[(np.hypot(*quadrant.T) <= RADIUS) & ~unmapped]
    quadrant = np.vstack([quadrant, np.full((2, 2), np.nan)])
    return np.vstack([quadrant * signs for signs in ((1, -1), (-1, -1), (-1, 1), (1, 1))])


def channel_table(file: str | Path) -> dict[tuple[int, ...], int]:
    """Read a file of channels, as a dict from (CoBo, AsAd, AGET, channel) to the pad's number.

    Raises:
        InputError: If it lists no channel, a number that is not whole, or two pads for a channel.
    """
    path = Path(file).expanduser()
    table = read_number_list(path, [Column(name) for name in (*ADDRESS, "pad")])
    table = table.apply(whole_numbers, args=(path,)).drop_duplicates()
    if len(table) and table.iloc[0].tolist() == [0, 1, 2, 3, 4] and (table["pad"] == 4).sum() > 1:
        table = table.iloc[1:]  # column numbers, as pandas writes them for a header
    if table.empty:
        raise InputError(f"{path} lists no channel.")
    if len(twice := table[table.duplicated(list(ADDRESS))]):
        raise InputError(f"{path}, line {twice.index[0]}: this channel already has another pad.")
    return {tuple(address): pad for *address, pad in table.to_numpy().tolist()}
