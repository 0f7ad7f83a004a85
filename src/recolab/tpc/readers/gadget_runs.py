"""GADGET II's merged runs: raw GET traces in the group `get`, and hits in the group `clouds`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np

from recolab.errors import InputError
from recolab.tpc.readers import gadget_pads
from recolab.tpc.readers.cloud import BadEvent, Cloud
from recolab.tpc.readers.datasets import numbered_names, pick_columns, read_event

HEADER = 5  # CoBo, AsAd, AGET, channel and pad stand before each trace


@dataclass(frozen=True)
class GadgetRuns:
    """conf/data/tpc_base.yaml explains the settings."""

    mm_per_bucket: float | None = None
    hits: str = "peaks"
    threshold: float = 54.8
    baseline: Sequence[int] | None = None
    channel_table: str | None = None
    pad_map: str | None = None

    def __post_init__(self) -> None:
        if self.hits not in ("peaks", "samples", "clouds"):
            raise InputError(
                f"data.reader.gadget.hits is peaks, samples or clouds, not {self.hits}."
            )

    def read(self, file: h5py.File, path: Path) -> Iterator[Cloud | BadEvent]:
        if not isinstance(self.mm_per_bucket, int | float) or self.mm_per_bucket <= 0:
            raise InputError(
                f"{path} is a merged run, whose z is a time bucket. Give the scale, such as "
                "data.reader.gadget.mm_per_bucket=1.088 for 54.4 mm/µs at 50 MHz."
            )
        traces = numbered_names(file, "get", r"evt(\d+)_data")
        clouds = numbered_names(file, "clouds", r"evt(\d+)_cloud")
        if traces and self.hits != "clouds":
            return (self._event(file["get"], *entry, raw=True) for entry in traces.items())
        if not clouds:
            raise InputError(f"{path} has no `clouds`. Use data.reader.gadget.hits=peaks.")
        # An event whose traces gave no cloud stays, empty.
        return (
            self._event(file["clouds"], number, clouds[number], raw=False)
            if number in clouds
            else Cloud(number, np.empty((0, 4)))
            for number in sorted(traces | clouds)
        )

    def _event(self, group: h5py.Group, number: int, name: str, raw: bool) -> Cloud | BadEvent:
        event = read_event(group, name, number, self._from_traces if raw else self._from_cloud)
        if isinstance(event, BadEvent) or not len(event.hits):
            return event
        on_veto = np.isin(event.hits[:, 4], gadget_pads.VETO_PADS)
        hits = event.hits[~on_veto, :4] * (1, 1, self.mm_per_bucket, 1)
        return Cloud(number, hits, vetoed=bool(on_veto.any()))

    def _from_cloud(self, stored: np.ndarray) -> np.ndarray:
        return pick_columns(stored, width=5, columns=[0, 1, 2, 3, 4])

    def _from_traces(self, stored: np.ndarray) -> np.ndarray:
        """(hits, 5), as in a cloud: x, y, time bucket, charge and pad."""
        if stored.ndim != 2 or stored.shape[1] < HEADER + 2:
            raise ValueError(f"its shape is {stored.shape}, not (pads, 5 + samples)")
        pads = self._pads(stored[:, :HEADER].astype(np.int64))
        is_pad = pads != gadget_pads.AUXILIARY
        pads, traces = pads[is_pad], stored[is_pad, HEADER:].astype(float)
        if not np.isfinite(traces).all():
            raise ValueError("a sample is not finite")
        signal = traces - self._baselines(traces)
        signal[:, 0] = -np.inf  # the first sample is junk
        above = signal > self.threshold
        if self.hits == "peaks":
            above &= np.arange(signal.shape[1]) == signal.argmax(axis=1, keepdims=True)
        rows, buckets = above.nonzero()
        return np.column_stack([self._centres[pads[rows]], buckets, signal[above], pads[rows]])

    def _baselines(self, traces: np.ndarray) -> np.ndarray:
        if self.baseline is None:
            return np.median(traces[:, 1:], axis=1, keepdims=True)
        if (
            len(self.baseline) != 2
            or not 0 <= self.baseline[0] < self.baseline[1] <= traces.shape[1]
        ):
            raise InputError(
                "data.reader.gadget.baseline is [first, last] within the traces' "
                f"{traces.shape[1]} samples, not {self.baseline}."
            )
        return traces[:, max(self.baseline[0], 1) : self.baseline[1] + 1].mean(
            axis=1, keepdims=True
        )

    def _pads(self, headers: np.ndarray) -> np.ndarray:
        pads = headers[:, 4] % (1 << 16)  # stored as int16, the auxiliary number reads -1
        if self._channels is not None:
            addresses = [tuple(address) for address in headers[:, :4].tolist()]
            for address, pad in zip(addresses, pads, strict=True):
                if address not in self._channels and pad != gadget_pads.AUXILIARY:
                    raise ValueError(f"its channel {address} is not in {self.channel_table}")
            pads = np.array([self._channels.get(a, gadget_pads.AUXILIARY) for a in addresses])
        known = ((pads >= 0) & (pads < gadget_pads.PAD_COUNT)) | (pads == gadget_pads.AUXILIARY)
        if not known.all():
            raise ValueError(
                f"GADGET II has no pad {pads[~known][0]}; raw AT-TPC runs go through Spyral first"
            )
        return pads

    @cached_property
    def _centres(self) -> np.ndarray:
        return gadget_pads.pad_centres(self.pad_map)

    @cached_property
    def _channels(self) -> dict[tuple[int, ...], int] | None:
        return gadget_pads.channel_table(self.channel_table) if self.channel_table else None
