"""A convolution's products in float32, fused and blocked for the CPU's caches.

Each thread owns a part of the result, and sums in a fixed order: the result is the same, bit for
bit, with any number of threads. `cpu_tile` multiplies tiles of `ROWS` rows by `PANEL` columns. A
panel is that many columns of the right-hand matrix, copied so that they lie together in memory.
`depth` is the length of the sums.
"""

import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numba
import numpy as np
import torch

from recolab.compiling import cached_njit, compiled, inner
from recolab.forks import lost_pools
from recolab.sparse.builtin.cpu_tile import (
    LANES,
    PANEL,
    ROWS,
    add_products,
    copy_vector,
    transpose_square,
)
from recolab.sparse.builtin.sites import KernelMap

BLOCK = 32 * ROWS  # pairs whose rows stay in the cache while the panels pass
FEW_PAIRS = 16 * ROWS
SLAB = 8 * ROWS  # rows of a kernel, or of its gradient, that are in use at once
SMALL_WORK = 50_000 * PANEL  # multiplications that do not repay another thread
SHORT_JOB = 5000 * SMALL_WORK  # in a whole process, these do not repay compiling the parallel loops
READING = 4  # multiplications that take as long as fetching one weight from memory

_work_done = 0
_numba_threads = threading.Lock()  # without OpenMP, Numba aborts if two callers use them at once
_spare: defaultdict[tuple[int, ...], list[np.ndarray]] = defaultdict(list)


def handles(matrix: torch.Tensor, width: int) -> bool:
    """Return whether these loops apply: `matrix` is float32 on the CPU, and 16 divides `width`."""
    return matrix.is_cpu and matrix.dtype == torch.float32 and width % LANES == 0


def apply_kernel(features: torch.Tensor, kernel: torch.Tensor, pairs: KernelMap) -> torch.Tensor:
    """Compute `convolution.Products.apply_kernel`, for input that `handles` accepts."""
    # The gradient passes a transposed view, which packing turns round without a whole copy.
    transposed = not kernel.is_contiguous() and kernel.shape[1] % LANES == 0
    weights = _array(kernel.mT if transposed else kernel)
    result = np.zeros((pairs.output_count, kernel.shape[2]), np.float32)
    arrays = result, _array(features), weights, transposed, *rows_of(pairs)
    share(_apply, _apply_on_threads, _work(pairs, weights), arrays)
    return torch.from_numpy(result)


def kernel_gradient(
    features: torch.Tensor, gradient: torch.Tensor, pairs: KernelMap
) -> torch.Tensor:
    """Compute `convolution.Products.kernel_gradient`, for input that `handles` accepts."""
    result = _recycled((len(pairs.starts) - 1, features.shape[1], gradient.shape[1]))
    arrays = result, _array(features), _array(gradient), *rows_of(pairs)
    share(_correlate, _correlate_on_threads, _work(pairs, result), arrays)
    return torch.from_numpy(result)


def _work(pairs: KernelMap, kernel: np.ndarray) -> int:
    """Estimate a product's cost in multiplications, with the passage of its kernel counted in."""
    (offsets, depth, width), count = kernel.shape, int(pairs.starts[-1])
    return (count + READING * min(offsets, count)) * depth * width


def _recycled(shape: tuple[int, ...]) -> np.ndarray:
    """Return uninitialised float32, in memory that is kept for the next array of this shape."""
    # A kernel's gradient is dropped and made anew in every step, and the system's fresh pages cost
    # more than the arithmetic does. The memory is never given back, so the shape must recur.
    spare = _spare[shape]
    try:
        memory = spare.pop()
    except IndexError:  # not asked beforehand, since another thread may take the last one
        memory = np.empty(shape, np.float32)
    # Views of an array that wraps a buffer refer to that array, and so keep it from being recycled.
    array = np.asarray(memory.data)
    weakref.finalize(array, spare.append, memory)
    return array


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def rows_of(pairs: KernelMap) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a kernel map's `inputs`, `outputs` and `starts` as arrays, for the compiled loops."""
    return pairs.inputs.numpy(), pairs.outputs.numpy(), pairs.starts


def share(
    alone: Callable[..., None], together: Callable[..., None], work: int, arrays: tuple[Any, ...]
) -> None:
    """Run a compiled product on one thread or, if it is large, on up to PyTorch's number of them.

    Until the process could have shared out `SHORT_JOB` multiplications, one thread is used, since
    compiling the parallel loops would cost more time than they save.

    Args:
        alone: The loop for one part of the result, called as `alone(part, parts, *arrays)`.
        together: The loop over all parts on Numba's threads: `together(parts, *arrays)`.
        work: The approximate number of multiplications.
        arrays: The loop's arguments, with the result first.
    """
    global _work_done
    threads = min(torch.get_num_threads(), 1 + work // SMALL_WORK)
    _work_done += work if threads > 1 else 0
    is_worth_sharing = threads > 1 and _work_done >= SHORT_JOB and "numba" not in lost_pools
    if not (is_worth_sharing and _numba_threads.acquire(blocking=False)):
        alone(0, 1, *arrays)
        return
    most = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    with ExitStack() as afterwards:
        afterwards.callback(_numba_threads.release)
        afterwards.callback(numba.set_num_threads, numba.get_num_threads())
        numba.set_num_threads(min(torch.get_num_threads(), most))  # a whole team is reused
        together(threads, *arrays)


@compiled
def _apply(
    part: int,
    parts: int,
    result: np.ndarray,
    features: np.ndarray,
    weights: np.ndarray,
    transposed: bool,
    inputs: np.ndarray,
    outputs: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Compute one thread's part of `apply_kernel`, into `result`."""
    depth, width = features.shape[1], result.shape[1]
    first_row, last_row, first, last = part_of(len(result), width, part, parts)
    panels = _empty_panels(last - first, depth)
    target, left, columns = result.ravel()[first:], features.ravel(), last - first
    flat = weights.ravel()
    for offset in range(len(weights)):
        start, stop = pairs_of(offset, first_row, last_row, outputs, starts)
        if start == stop:
            continue
        sources, targets = times(inputs, start, stop, depth), times(outputs, start, stop, width)
        if starts[offset + 1] - starts[offset] > FEW_PAIRS:
            if transposed:
                _pack_transposed(panels, flat[(offset * width + first) * depth :], columns, depth)
            else:
                for k in range(depth):
                    _pack_row(panels, k, flat, (offset * depth + k) * width + first, columns)
            for block in range(0, stop - start, BLOCK):
                rows = slice(block, block + BLOCK)
                _multiply(
                    target, targets[rows], columns, left, sources[rows], np.intp(1), panels, depth
                )
            continue
        # Few pairs are bound by reading the weights. Those pass once, in the order of memory, and
        # the next are fetched while these are in use.
        slab, step = (depth, PANEL) if transposed else (SLAB, width)
        for k in range(0, depth, slab):
            for column in range(0, columns, PANEL):
                wide, deep = min(PANEL, columns - column), min(slab, depth - k)
                if transposed:
                    chunk = flat[(offset * width + first + column) * depth :]
                    _pack_transposed(panels, chunk, wide, depth)
                    right, ahead = panels.ravel(), chunk[PANEL * depth :]
                else:
                    right = flat[(offset * depth + k) * width + first + column :]
                    ahead = right[slab * width :]
                out, terms = target[column:], left[k:]
                _panel(out, targets, wide, terms, sources, np.intp(1), right, step, deep, ahead)


@compiled
def _correlate(
    part: int,
    parts: int,
    result: np.ndarray,
    features: np.ndarray,
    gradient: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Compute one thread's part of `kernel_gradient`, into `result`."""
    _, channels, width = result.shape
    first_row, last_row, first, last = part_of(channels, width, part, parts)
    panels = _empty_panels(last - first, BLOCK)
    step = channels + LANES  # rows a power of two apart would evict one another
    gathered = np.empty((BLOCK, step), np.float32)
    sources = np.arange(first_row, last_row)
    targets, left, columns = sources * width, gathered.ravel(), last - first
    share_of_rows = slice(channels * part // parts, channels * (part + 1) // parts)
    for offset in range(len(result)):
        target = result[offset].ravel()[first:]
        if columns == width or starts[offset] == starts[offset + 1]:
            _clear(result[offset, share_of_rows].ravel())  # in one piece, which is faster
        else:
            for row in sources:
                _clear(result[offset, row, first:last])
        for block in range(starts[offset], starts[offset + 1], BLOCK):
            depth = min(BLOCK, starts[offset + 1] - block)
            for k in range(depth):
                _copy(gathered[k], features[inputs[block + k]])
                _pack_row(panels, k, gradient, outputs[block + k] * width + first, columns)
            for row in range(0, len(sources), SLAB):
                rows = slice(row, row + SLAB)
                _multiply(target, targets[rows], columns, left, sources[rows], step, panels, depth)


@cached_njit(parallel=True)
def _apply_on_threads(parts: int, *arrays: Any) -> None:
    for part in numba.prange(parts):
        _apply(np.intp(part), parts, *arrays)


@cached_njit(parallel=True)
def _correlate_on_threads(parts: int, *arrays: Any) -> None:
    for part in numba.prange(parts):
        _correlate(np.intp(part), parts, *arrays)


@inner
def part_of(rows: int, columns: int, part: int, parts: int) -> tuple[int, int, int, int]:
    """Return the first row, end row, first column and end column of one thread's `part`.

    Columns are shared out if they divide into whole panels, since each thread then reads only its
    own weights. Otherwise rows are. Only compiled loops may call this.
    """
    if columns % (parts * PANEL) == 0:
        return 0, rows, columns * part // parts, columns * (part + 1) // parts
    return rows * part // parts, rows * (part + 1) // parts, 0, columns


@inner
def pairs_of(
    offset: int, first_row: int, last_row: int, outputs: np.ndarray, starts: np.ndarray
) -> tuple[int, int]:
    """Return the start and stop of an offset's pairs with outputs in `first_row:last_row`.

    `outputs` and `starts` are those of a `KernelMap`. Only compiled loops may call this.
    """
    start, stop = starts[offset], starts[offset + 1]
    while start < stop and outputs[start] < first_row:
        start += 1
    while start < stop and outputs[stop - 1] >= last_row:
        stop -= 1
    return start, stop


@inner
def times(rows: np.ndarray, start: int, stop: int, factor: int) -> np.ndarray:
    """Return `rows[start:stop] * factor`: where those rows start in a flattened matrix.

    As an array expression this takes long to compile. Only compiled loops may call it.
    """
    products = np.empty(stop - start, np.int64)
    for index in range(len(products)):
        products[index] = rows[start + index] * factor
    return products


@inner
def _multiply(
    target: np.ndarray,
    targets: np.ndarray,
    columns: int,
    left: np.ndarray,
    sources: np.ndarray,
    left_step: int,
    panels: np.ndarray,
    depth: int,
) -> None:
    """Call `add_products` for any number of columns, a panel at a time."""
    for column in range(0, columns, PANEL):
        wide, right = min(PANEL, columns - column), panels[column // PANEL].ravel()
        _panel(
            target[column:],
            targets,
            wide,
            left,
            sources,
            left_step,
            right,
            np.intp(PANEL),
            depth,
            right,
        )


@inner
def _panel(*operands: Any) -> None:
    """Call `add_products` from one place, so that its tiles are compiled only once."""
    add_products(*operands)


@inner
def _empty_panels(columns: int, depth: int) -> np.ndarray:
    shape = (-(-columns // PANEL), depth, PANEL)
    return aligned(shape[0] * depth * PANEL).reshape(shape)


@compiled
def aligned(size: int) -> np.ndarray:
    """Return an uninitialised float32 vector of length `size` that starts on a cache line."""
    memory = np.empty(size + LANES, np.float32)
    skipped = -np.intp(memory.ctypes.data // 4) % LANES
    return memory[skipped : skipped + size]


@cached_njit(inline="always")
def _pack_row(panels: np.ndarray, k: int, source: np.ndarray, start: int, columns: int) -> None:
    """Fill row k of each panel, from `columns` values at `start` in the flattened `source`."""
    for column in range(0, columns, LANES):
        place = (column // PANEL * panels.shape[1] + k) * PANEL + column % PANEL
        copy_vector(panels, place, source, start + column)


@inner
def _pack_transposed(panels: np.ndarray, source: np.ndarray, columns: int, depth: int) -> None:
    """Fill the panels from a flattened `source` that has the shape (columns, depth)."""
    for first in range(0, columns, LANES):
        target = panels[first // PANEL].ravel()[first % PANEL :]
        for k in range(0, depth, LANES):
            transpose_square(target[k * PANEL :], PANEL, source[first * depth + k :], depth)


@cached_njit(inline="always")
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for index in range(len(source)):  # numba's slice assignment does not vectorise
        target[index] = source[index]


@cached_njit(inline="always")
def _clear(target: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] = 0
