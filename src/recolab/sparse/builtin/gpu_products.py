"""A convolution's products on a CUDA GPU, in Triton: gathering and multiplying in one kernel.

Each program owns a tile of the result, and sums in a fixed order, in float32. So there are no
atomic additions, and the same input gives the same bits.
"""

import torch
import triton
import triton.language as tl

from recolab.sparse.builtin.sites import Neighbours

ROWS = 64  # sites in a tile
PROGRAMS = 512  # keep a large GPU busy; with fewer tiles than this, each sum is cut into parts


def apply_kernel(features: torch.Tensor, kernel: torch.Tensor, pairs: Neighbours) -> torch.Tensor:
    """Compute `convolution.Products.apply_kernel` for CUDA tensors."""
    (offsets, depth, width), count = kernel.shape, pairs.table.shape[1]
    columns = _tile(width, 64)
    tiles = triton.cdiv(count, ROWS), triton.cdiv(width, columns)
    # Parts cost a second launch, which only a long sum repays.
    parts = _parts(tiles[0] * tiles[1], offsets * depth // 1024)
    result = _empty(parts, count, width, like=features)
    with torch.cuda.device_of(features):
        _apply[(*tiles, parts)](
            *(result, features.contiguous(), kernel, pairs.table),
            *(count, offsets, depth, width, *kernel.stride()),
            *(ROWS, columns, _tile(depth, 32), _precision(features)),
        )
    return result if parts == 1 else result.sum(0).to(features.dtype)


def kernel_gradient(
    features: torch.Tensor, gradient: torch.Tensor, pairs: Neighbours
) -> torch.Tensor:
    """Compute `convolution.Products.kernel_gradient` for CUDA tensors."""
    (offsets, count), depth, width = pairs.table.shape, features.shape[1], gradient.shape[1]
    rows, columns = _tile(depth, 64), _tile(width, 64)
    tiles = triton.cdiv(depth, rows) * triton.cdiv(width, columns), offsets
    parts = _parts(tiles[0] * tiles[1], count // 512)
    result = _empty(parts, offsets, depth, width, like=features)
    with torch.cuda.device_of(features):
        _correlate[(*tiles, parts)](
            *(result, features.contiguous(), gradient.contiguous(), pairs.table),
            *(count, depth, width),
            *(rows, columns, 32, _precision(features)),
        )
    return result if parts == 1 else result.sum(0).to(features.dtype)


def _tile(channels: int, most: int) -> int:
    """Return the power of two, from 16 to `most`, that a tile of these channels spans."""
    return min(max(1 << (channels - 1).bit_length(), 16), most)


def _parts(tiles: int, most: int) -> int:
    """Return the number of parts, up to `most`, into which each sum is cut to fill the GPU."""
    return max(min(PROGRAMS // max(tiles, 1), most), 1)


def _empty(parts: int, *shape: int, like: torch.Tensor) -> torch.Tensor:
    if parts == 1:
        return like.new_empty(shape)
    return like.new_empty(parts, *shape, dtype=torch.float32)


def _precision(features: torch.Tensor) -> str:
    """Choose three TF32 products where float32's precision is wanted: as exact, and faster."""
    is_exact = features.dtype == torch.float32 and torch.get_float32_matmul_precision() == "highest"
    return "tf32x3" if is_exact else "tf32"


@triton.jit(do_not_specialize=["count", "offsets"])
def _apply(
    result,
    features,
    kernel,
    table,
    count,
    offsets,
    depth,
    width,
    offset_step,
    depth_step,
    width_step,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
    PRECISION: tl.constexpr,
):
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    part = tl.program_id(2).to(tl.int64)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for offset in range(part, offsets, tl.num_programs(2)):
        sources = tl.load(table + offset * count + rows, rows < count, -1)
        if tl.max(sources) >= 0:
            for first in range(0, depth, STEP):
                inner = first + tl.arange(0, STEP)
                left = _rows(features, sources, inner, depth)
                places = inner[:, None] * depth_step + columns * width_step
                inside = (inner[:, None] < depth) & (columns < width)
                right = tl.load(kernel + offset * offset_step + places, inside, 0.0)
                total = tl.dot(left, right, total, input_precision=PRECISION)
    places = (part * count + rows[:, None]) * width + columns
    tl.store(result + places, total, (rows[:, None] < count) & (columns < width))


@triton.jit(do_not_specialize=["count"])
def _correlate(
    result,
    features,
    gradient,
    table,
    count,
    depth,
    width,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
    PRECISION: tl.constexpr,
):
    across = tl.cdiv(width, COLUMNS)
    rows = tl.program_id(0) // across * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS)
    offset, part = tl.program_id(1).to(tl.int64), tl.program_id(2).to(tl.int64)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(part * STEP, count, tl.num_programs(2) * STEP):
        sites = first + tl.arange(0, STEP)
        sources = tl.load(table + offset * count + sites, sites < count, -1)
        left = _rows(features, sources, rows, depth)
        right = _rows(gradient, tl.where(sources >= 0, sites, -1), columns, width)
        total = tl.dot(tl.trans(left), right, total, input_precision=PRECISION)
    places = ((part * tl.num_programs(1) + offset) * depth + rows[:, None]) * width + columns
    tl.store(result + places, total, (rows[:, None] < depth) & (columns < width))


@triton.jit
def _rows(matrix, rows, columns, width):
    """matrix[rows][:, columns], with zeros for row -1 and beyond the last column."""
    inside = (rows[:, None] >= 0) & (columns < width)
    return tl.load(matrix + rows[:, None] * width + columns, inside, 0.0)
