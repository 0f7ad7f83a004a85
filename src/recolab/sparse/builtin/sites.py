"""Occupied voxels as sorted 64-bit keys, and which of them each kernel offset connects."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numba
import numpy as np
import torch

from recolab.sparse.tensor import kernel_offsets

# A key is (event, z, y, x), 16 bits each. Coordinates are biased to be positive, and stop short of
# the field's ends, so that adding a kernel offset never carries into the next field.
BITS = 16
BIAS = 1 << (BITS - 1)
MAX_EVENTS = 1 << 15


@cache
def key_shifts(size: int) -> np.ndarray:
    """What each of the `kernel_offsets` adds to a key."""
    return kernel_offsets(size) @ (1 << BITS * np.arange(3))


def pack(events: torch.Tensor, coordinates: torch.Tensor) -> torch.Tensor:
    x, y, z = (coordinates + BIAS).unbind(1)
    return events << 3 * BITS | z << 2 * BITS | y << BITS | x


@dataclass(frozen=True)
class KernelMap:
    """Pairs of rows, grouped by offset: offset k owns the pairs `starts[k]` to `starts[k + 1]`.

    Within an offset both rows ascend, and neither repeats.
    """

    inputs: torch.Tensor
    outputs: torch.Tensor
    starts: np.ndarray
    input_count: int
    output_count: int

    @cached_property
    def reversed(self) -> "KernelMap":
        return KernelMap(
            self.outputs, self.inputs, self.starts, self.output_count, self.input_count
        )

    def leading_to(self, outputs: torch.Tensor) -> "KernelMap":
        """Only the pairs with one of these output rows. For the CPU."""
        wanted = np.zeros(self.output_count, bool)
        wanted[outputs.numpy()] = True
        (kept,) = wanted[self.outputs.numpy()].nonzero()
        inputs, outputs = (torch.from_numpy(r.numpy()[kept]) for r in (self.inputs, self.outputs))
        return replace(self, inputs=inputs, outputs=outputs, starts=kept.searchsorted(self.starts))

    @cached_property
    def tiles(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The pairs in tiles of one offset each: its number, and (tiles, length) rows in and out.

        Padding has the row after the last. Tiles are half as long as the mean offset, which bounds
        both their number and the padding.
        """
        counts = np.diff(self.starts)
        length = max(len(self.inputs) // (2 * max(int(np.count_nonzero(counts)), 1)), 1)
        offsets = np.arange(len(counts)).repeat(-(-counts // length))
        firsts = self.starts[offsets] + length * (
            np.arange(len(offsets)) - offsets.searchsorted(offsets)
        )
        layout = torch.from_numpy(np.stack([offsets, firsts, self.starts[offsets + 1]]))
        numbers, begins, ends = layout.to(self.inputs.device, non_blocking=True)
        slots = begins[:, None] + torch.arange(length, device=begins.device)
        padding, slots = slots >= ends[:, None], slots.clamp(max=len(self.inputs) - 1)
        return (
            numbers,
            self.inputs[slots].masked_fill(padding, self.input_count),
            self.outputs[slots].masked_fill(padding, self.output_count),
        )


@dataclass(frozen=True, eq=False)
class Sites:
    """The voxels of one resolution, in units of that resolution. Layers share what it caches."""

    keys: torch.Tensor  # ascending and unique
    event_count: int
    of_points: torch.Tensor | None = None  # each point's row, if these are the points' own voxels
    _coarser: dict[int, "Sites"] = field(default_factory=dict, repr=False)
    _maps: dict[tuple[int, int], KernelMap] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def events(self) -> torch.Tensor:
        return self.keys >> 3 * BITS

    @cached_property
    def coordinates(self) -> torch.Tensor:
        shifts = torch.arange(3, device=self.keys.device) * BITS
        return (self.keys[:, None] >> shifts & (1 << BITS) - 1) - BIAS

    def strided(self, stride: int) -> "Sites":
        if stride == 1:
            return self
        if stride not in self._coarser:
            if self.keys.is_cpu:  # NumPy sorts several times faster
                keys = torch.from_numpy(np.sort(_scaled_on_cpu(self.keys.numpy(), 1, stride)))
            else:
                keys = _scaled(self.keys, 1, stride).sort().values
            self._coarser[stride] = Sites(keys.unique_consecutive(), self.event_count)
        return self._coarser[stride]

    def origins(self, stride: int) -> torch.Tensor:
        """These sites' keys at the resolution that is finer by `stride`."""
        if self.keys.is_cpu:
            return torch.from_numpy(_scaled_on_cpu(self.keys.numpy(), stride, 1))
        return _scaled(self.keys, stride, 1)

    def kernel_map(self, size: int, stride: int) -> KernelMap:
        """From these sites to `self.strided(stride)`."""
        if (size, stride) not in self._maps:
            origins = self.keys if stride == 1 else self.strided(stride).origins(stride)
            match = match_by_merging if self.keys.is_cpu else match_by_searching
            self._maps[size, stride] = match(self.keys, origins, key_shifts(size))
        return self._maps[size, stride]

    def event_map(self) -> KernelMap:
        """From each site to its event, as if by one offset. Here output rows do repeat."""
        rows = torch.arange(len(self), device=self.keys.device)
        return KernelMap(rows, self.events, np.array([0, len(self)]), len(self), self.event_count)

    def one_per_event(self) -> "Sites":
        events = torch.arange(self.event_count, device=self.keys.device)
        return Sites(pack(events, events.new_zeros(self.event_count, 3)), self.event_count)


def _scaled(keys: Any, multiplier: int, divisor: int) -> Any:
    """Keys, in a tensor or an array, with floor(c * multiplier / divisor) for each coordinate."""
    result = keys >> 3 * BITS
    for axis in (2, 1, 0):
        coordinate = (keys >> axis * BITS & (1 << BITS) - 1) - BIAS
        result = result << BITS | coordinate * multiplier // divisor + BIAS
    return result


_scaled_on_cpu = numba.njit(cache=True, nogil=True)(_scaled)


def match_by_searching(keys: torch.Tensor, origins: torch.Tensor, shifts: np.ndarray) -> KernelMap:
    """The pairs with keys[input] == origins[output] + shift, for all shifts at once."""
    wanted = origins + torch.as_tensor(shifts, device=keys.device)[:, None]
    nearest = torch.searchsorted(keys, wanted).clamp_(max=max(len(keys) - 1, 0))
    found = keys[nearest] == wanted
    offsets, outputs = found.nonzero(as_tuple=True)
    starts = np.concatenate([[0], found.sum(1).cumsum(0).cpu().numpy()])
    return KernelMap(nearest[offsets, outputs], outputs, starts, len(keys), len(origins))


def match_by_merging(keys: torch.Tensor, origins: torch.Tensor, shifts: np.ndarray) -> KernelMap:
    """The same pairs on the CPU, in linear time: both lists are sorted."""
    inputs, outputs, starts = _merge(keys.numpy(), origins.numpy(), shifts)
    return KernelMap(
        torch.from_numpy(inputs), torch.from_numpy(outputs), starts, len(keys), len(origins)
    )


@numba.njit(cache=True, nogil=True)
def _merge(
    keys: np.ndarray, origins: np.ndarray, shifts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The loops have no branches, since whether two keys match cannot be predicted."""
    keys = np.append(keys, np.iinfo(np.int64).max)
    inputs = np.empty(len(shifts) * len(origins) + 1, np.int64)
    outputs = np.empty_like(inputs)
    starts = np.zeros(len(shifts) + 1, np.int64)
    nearest = np.empty(len(origins), np.uint64)  # the first key that is not below the wanted one
    pairs = np.uint64(0)
    for offset, shift in enumerate(shifts):
        # An offset one further along x wants the same key or the next, and needs no merge.
        if offset == 0 or shift != shifts[offset - 1] + 1:
            row = origin = np.uint64(0)
            while origin < len(origins):
                nearest[origin] = row
                behind = keys[row] < origins[origin] + shift
                row += np.uint64(behind)
                origin += np.uint64(not behind)
        for output in range(len(origins)):
            inputs[pairs], outputs[pairs] = nearest[output], output
            found = np.uint64(keys[nearest[output]] == origins[output] + shift)
            nearest[output] += found
            pairs += found
        starts[offset + 1] = pairs
    return inputs[:pairs].copy(), outputs[:pairs].copy(), starts
