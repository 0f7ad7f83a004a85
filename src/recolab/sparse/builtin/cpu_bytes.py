"""A convolution's products in 8 bits, as `sparse.rounding` defines them."""

import numba
import numpy as np
import torch

from recolab.compiling import cached_njit, compiled
from recolab.sparse.builtin.cpu_products import (
    BLOCK,
    aligned,
    pairs_of,
    part_of,
    rows_of,
    share,
    times,
)
from recolab.sparse.builtin.cpu_tile import MULTIPLIES_BYTES, PANEL, add_byte_products
from recolab.sparse.builtin.sites import KernelMap
from recolab.sparse.rounding import LEVELS, RoundedKernel

HEAD = 2  # float32 before each row of bytes: its step and its lowest value
BAND = 512  # output rows that stay in the cache while all offsets pass; bytes multiply that fast


def handles(features: torch.Tensor) -> bool:
    """Return whether 8 bits can be used: for float32 on a CPU with AVX2, with gradients off."""
    is_plain = features.is_cpu and features.dtype == torch.float32
    return MULTIPLIES_BYTES and is_plain and not torch.is_grad_enabled()


def apply_kernel(features: torch.Tensor, kernel: RoundedKernel, pairs: KernelMap) -> torch.Tensor:
    """Compute `convolution.Products.apply_kernel` with rounded weights and rounded features.

    Raises:
        ValueError: If the features and the kernel differ in their input channels.
    """
    _, depth, width = kernel.whole.shape
    if features.shape[1] != depth:  # the loops check no bounds
        raise ValueError(f"A kernel for {depth} channels got {features.shape[1]}.")
    if "panels" not in kernel.layouts:
        kernel.layouts["panels"] = _panels(kernel.whole)
    rounded = np.empty((len(features), HEAD + depth // 4), np.float32)
    _round(features.contiguous().numpy(), rounded, rounded.view(np.uint8))
    result = np.zeros((pairs.output_count, width), np.float32)
    weights = kernel.layouts["panels"], kernel.scales, kernel.totals
    arrays = result, rounded.view(np.int32), *weights, *rows_of(pairs)
    share(_apply, _apply_on_threads, pairs.starts[-1] * depth * width // 4, arrays)
    return torch.from_numpy(result)


def _panels(whole: np.ndarray) -> np.ndarray:
    """Repack the weights as (offsets, panels, in / 4, PANEL) int32 of four input channels each."""
    offsets, depth, width = whole.shape
    padded = np.pad(whole, [(0, 0), (0, 0), (0, -width % PANEL)])
    fours = padded.reshape(offsets, depth // 4, 4, -1, PANEL).transpose(0, 3, 1, 4, 2)
    panels = aligned(fours.size // 4).view(np.int8).reshape(fours.shape)
    panels[:] = fours
    return panels.view(np.int32)[..., 0]


@compiled
def _round(features: np.ndarray, heads: np.ndarray, body: np.ndarray) -> None:
    """Write each site's step, lowest value and bytes; `heads` and `body` are the same memory."""
    extremes = np.empty(2, np.int32)
    as_floats, bits = extremes.view(np.float32), features.view(np.int32)
    for site in range(len(features)):
        # Floats are compared as integers, which vectorises and keeps NaN.
        low, high = np.int32(2**31 - 1), np.int32(-(2**31))
        for channel in range(features.shape[1]):
            rank = _rank(bits[site, channel])
            low, high = min(low, rank), max(high, rank)
        extremes[0], extremes[1] = _rank(low), _rank(high)
        lowest, span = as_floats[0], as_floats[1] - as_floats[0]
        heads[site, 0], heads[site, 1] = span / np.float32(LEVELS), lowest
        factor = np.float32(LEVELS) / max(span, np.float32(1e-30))
        row, values = body[site, 4 * HEAD :], features[site]
        for channel in range(len(values)):
            row[channel] = np.int32(np.rint((values[channel] - lowest) * factor))


@cached_njit(inline="always")
def _rank(bits: np.int32) -> np.int32:
    """Turn a float32's bits into an integer that sorts as the float does, or back."""
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@compiled
def _apply(
    part: int,
    parts: int,
    result: np.ndarray,
    rounded: np.ndarray,
    panels: np.ndarray,
    scales: np.ndarray,
    totals: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Compute one thread's part of `apply_kernel`, into `result`."""
    (_, across, depth, _), width = panels.shape, result.shape[1]
    first_row, last_row, first, last = part_of(len(result), width, part, parts)
    target, left, flat = result.ravel(), rounded.ravel()[HEAD:], panels.ravel()
    done = np.empty(len(panels), np.int64)  # of each offset's pairs
    for offset in range(len(panels)):
        done[offset] = pairs_of(offset, first_row, last_row, outputs, starts)[0]
    for step in range(len(panels) * -((first_row - last_row) // BAND)):
        band, offset = divmod(step, len(panels))
        start, limit = done[offset], min(first_row + (band + 1) * BAND, last_row)
        while done[offset] < starts[offset + 1] and outputs[done[offset]] < limit:
            done[offset] += 1
        stop = done[offset]
        for block in range(start, stop, BLOCK):
            end = min(block + BLOCK, stop)
            sources = times(inputs, block, end, rounded.shape[1])
            targets = times(outputs, block, end, width)
            for column in range(first, last, PANEL):
                right = flat[(offset * across + column // PANEL) * depth * PANEL :]
                add_byte_products(
                    target[column:],
                    targets,
                    min(PANEL, last - column),
                    left,
                    sources,
                    1,
                    right,
                    PANEL,
                    depth,
                    right[depth * PANEL :],
                    scales[column:],
                    totals[offset, column:],
                )


@cached_njit(parallel=True)
def _apply_on_threads(parts: int, *arrays: np.ndarray) -> None:
    for part in numba.prange(parts):
        _apply(np.intp(part), parts, *arrays)
