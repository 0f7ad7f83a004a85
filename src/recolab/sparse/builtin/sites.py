"""Occupied voxels as sorted 64-bit keys, and which of them each kernel offset connects."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, cast

import numpy as np
import torch

from recolab.compiling import compiled
from recolab.sparse.tensor import kernel_offsets

# A key is (event, z, y, x), 16 bits each. Coordinates are biased to be positive, and stop short of
# the field's ends, so that adding a kernel offset never carries into the next field.
BITS = 16
BIAS = 1 << (BITS - 1)
BIASES = BIAS << 2 * BITS | BIAS << BITS | BIAS
COORDINATES = (1 << 3 * BITS) - 1
MAX_EVENTS = 1 << 15
_END = np.array([np.iinfo(np.int64).max])


@cache
def key_shifts(size: int) -> np.ndarray:
    """Return, for each of the `kernel_offsets`, the number that it adds to a site's key."""
    return kernel_offsets(size) @ (1 << BITS * np.arange(3))


def pack(events: torch.Tensor, coordinates: torch.Tensor) -> torch.Tensor:
    """Turn each site's event (sites,) and x, y, z (sites, 3), all int64, into one int64 key.

    Keys sort by event, then by z, y and x.
    """
    x, y, z = (coordinates + BIAS).unbind(1)
    return events << 3 * BITS | z << 2 * BITS | y << BITS | x


@dataclass(frozen=True)
class KernelMap:
    """Which input row each offset of a kernel connects to which output row, as a list of pairs.

    The pairs are grouped by offset. Within an offset both rows ascend, and neither repeats.

    Attributes:
        inputs: (pairs,) each pair's input row.
        outputs: (pairs,) each pair's output row.
        starts: (offsets + 1,) offset k has the pairs `starts[k]` to `starts[k + 1]`.
        input_count: The number of input sites.
        output_count: The number of output sites.
    """

    inputs: torch.Tensor
    outputs: torch.Tensor
    starts: np.ndarray
    input_count: int
    output_count: int

    @cached_property
    def reversed(self) -> "KernelMap":
        """The same pairs from output to input, for gradients and transposed convolutions."""
        return KernelMap(
            self.outputs, self.inputs, self.starts, self.output_count, self.input_count
        )

    def leading_to(self, outputs: torch.Tensor) -> "KernelMap":
        """Return only the pairs whose output row is among `outputs`. It works only on the CPU."""
        wanted = np.zeros(self.output_count, bool)
        wanted[outputs.numpy()] = True
        (kept,) = wanted[self.outputs.numpy()].nonzero()
        inputs, outputs = (torch.from_numpy(r.numpy()[kept]) for r in (self.inputs, self.outputs))
        return replace(self, inputs=inputs, outputs=outputs, starts=kept.searchsorted(self.starts))


@dataclass(frozen=True)
class Neighbours:
    """A kernel map as a dense table, which suits a GPU.

    Its shape is known beforehand, so making it never makes the CPU wait for the GPU.

    Attributes:
        table: (offsets, outputs) the input row that each offset brings to each output, or -1.
        input_count: The number of input sites.
    """

    table: torch.Tensor
    input_count: int

    @classmethod
    def search(cls, keys: torch.Tensor, origins: torch.Tensor, size: int) -> "Neighbours":
        """Find the input site at each offset from each output site, by binary search.

        Args:
            keys: The input sites' keys, ascending.
            origins: The output sites' keys, at the resolution of the input.
            size: The side of the kernel.
        """
        wanted = origins + _shifts_on(keys.device, size)
        nearest = torch.searchsorted(keys, wanted).clamp_(max=max(len(keys) - 1, 0))
        return cls(nearest.masked_fill_(keys[nearest] != wanted, -1), len(keys))

    @cached_property
    def reversed(self) -> "Neighbours":
        """The same table from output to input, for gradients and transposed convolutions."""
        offsets, count = self.table.shape
        outputs = torch.arange(count, device=self.table.device).expand(offsets, count)
        back = self.table.new_full((offsets, 1 + self.input_count), -1)  # column 0 takes row -1
        return Neighbours(back.scatter_(1, self.table + 1, outputs)[:, 1:].contiguous(), count)

    def pairs(self) -> KernelMap:
        """List the table's entries as a `KernelMap`, which makes the CPU wait for the GPU."""
        offsets, outputs = (self.table >= 0).nonzero(as_tuple=True)
        starts = offsets.cpu().numpy().searchsorted(np.arange(len(self.table) + 1))
        inputs = self.table[offsets, outputs]
        return KernelMap(inputs, outputs, starts, self.input_count, self.table.shape[1])


@dataclass(frozen=True, eq=False)
class Sites:
    """The occupied voxels of a batch at one resolution, in units of that resolution.

    It caches its coarser sites and its kernel maps, so that all layers on these sites share them.

    Attributes:
        keys: (sites,) from `pack`, ascending and unique.
        event_count: The number of events, including empty ones.
        of_points: (points,) the row of each point's voxel, if `voxelize` made these sites.
    """

    keys: torch.Tensor
    event_count: int
    of_points: torch.Tensor | None = None
    _coarser: dict[int, "Sites"] = field(default_factory=dict, repr=False)
    _maps: dict[tuple[int, int], KernelMap] = field(default_factory=dict, repr=False)
    _tables: dict[tuple[int, int], Neighbours] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return self.keys.shape[0]

    @cached_property
    def events(self) -> torch.Tensor:
        """(sites,) each site's event."""
        return self.keys >> 3 * BITS

    @cached_property
    def coordinates(self) -> torch.Tensor:
        """(sites, 3) each site's x, y and z."""
        shifts = torch.arange(3, device=self.keys.device) * BITS
        return (self.keys[:, None] >> shifts & (1 << BITS) - 1) - BIAS

    def strided(self, stride: int) -> "Sites":
        """Return the sites of voxels that are `stride` times as large."""
        if stride == 1:
            return self
        if stride not in self._coarser:
            keys = _scaled(self.keys, operator.floordiv, stride)
            if self.keys.is_cpu:  # NumPy sorts several times faster
                keys.sort()
                is_new = np.ones(len(keys), bool)
                np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
                keys = torch.from_numpy(keys[is_new])
            else:
                keys = keys.unique()
            self._coarser[stride] = Sites(keys, self.event_count)
        return self._coarser[stride]

    def kernel_map(self, size: int, stride: int) -> KernelMap:
        """Return the rows that a kernel of side `size` connects, from here to `strided(stride)`."""
        if (size, stride) not in self._maps:
            self._maps[size, stride] = (
                _merged(self.keys, self._origins(stride), size)
                if self.keys.is_cpu
                else self.neighbours(size, stride).pairs()
            )
        return self._maps[size, stride]

    def build_maps_like(self, other: "Sites") -> None:
        """Build now each kernel map that `other` has, and likewise for the coarser sites.

        With the sites of an earlier batch as `other`, these are the maps that the network will use.
        """
        for size, stride in other._maps:
            self.kernel_map(size, stride)
        for stride, coarser in other._coarser.items():
            self.strided(stride).build_maps_like(coarser)

    def neighbours(self, size: int, stride: int) -> Neighbours:
        """Return the connections of `kernel_map` as a table, for the GPU."""
        if (size, stride) not in self._tables:
            self._tables[size, stride] = Neighbours.search(self.keys, self._origins(stride), size)
        return self._tables[size, stride]

    def _origins(self, stride: int) -> torch.Tensor:
        """Return the keys of `self.strided(stride)`, at this resolution."""
        if stride == 1:
            return self.keys
        return torch.as_tensor(_scaled(self.strided(stride).keys, operator.mul, stride))

    def event_map(self) -> KernelMap:
        """Return a map with one offset that leads from each site to its event, for pooling.

        Unlike in other kernel maps, its output rows repeat.
        """
        rows = torch.arange(len(self), device=self.keys.device)
        return KernelMap(rows, self.events, np.array([0, len(self)]), len(self), self.event_count)

    def one_per_event(self) -> "Sites":
        """Return one site for each event, at the origin: the sites of a global pooling's result."""
        events = torch.arange(self.event_count, device=self.keys.device)
        return Sites(pack(events, events.new_zeros(self.event_count, 3)), self.event_count)


def _scaled(keys: torch.Tensor, scale: Callable[[Any, int], Any], stride: int) -> Any:
    """Apply `scale(c, stride)` to each coordinate in the keys; on the CPU in NumPy, for speed."""
    xp, values = cast(tuple[Any, Any], (np, keys.numpy()) if keys.is_cpu else (torch, keys))
    scaled = scale((values ^ BIASES).view(xp.int16), stride).view(xp.int64) ^ BIASES
    return scaled & COORDINATES | values & ~COORDINATES


@cache
def _shifts_on(device: torch.device, size: int) -> torch.Tensor:
    return torch.as_tensor(key_shifts(size), device=device)[:, None]


def _merged(keys: torch.Tensor, origins: torch.Tensor, size: int) -> KernelMap:
    """Find the pairs of `Neighbours.search` on the CPU, by merging the two sorted lists."""
    shifts, wanted = key_shifts(size), origins.numpy()
    ended = np.concatenate([keys.numpy(), _END])  # so that no search runs off the end
    inputs, outputs = np.empty((2, len(shifts) * len(wanted) + 1), np.int64)
    starts, nearest = np.zeros(len(shifts) + 1, np.int64), np.empty(len(wanted), np.uint64)
    _merge(ended, wanted, shifts, inputs, outputs, starts, nearest)
    inputs, outputs = inputs[: starts[-1]].copy(), outputs[: starts[-1]].copy()
    return KernelMap(
        torch.from_numpy(inputs), torch.from_numpy(outputs), starts, len(ended) - 1, len(wanted)
    )


@compiled
def _merge(
    keys: np.ndarray,
    origins: np.ndarray,
    shifts: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    starts: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Fill `inputs`, `outputs` and `starts` with the pairs of a `KernelMap`."""
    # The loops have no branches, since whether two keys match cannot be predicted. `nearest` holds,
    # for each origin, the row of the first key that is not below the wanted one.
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
