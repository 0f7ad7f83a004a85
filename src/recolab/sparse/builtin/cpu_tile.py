"""The innermost loop of the CPU's convolution: a tile of a matrix product, held in registers.

It is written in LLVM's vector types, which compile to AVX-512, AVX2 or NEON. Its rows can lie
anywhere in their matrices, so that gathering and scattering cost no copy.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16  # float32 in a vector
ROWS = 6
# Vectors across a tile. Its ROWS x MOST_VECTORS sums must fit the registers.
MOST_VECTORS = 4 if binding.get_host_cpu_features().get("avx512f") else 1

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_LANE_NUMBERS = ir.VectorType(ir.IntType(32), LANES)


def _add_tile(
    typing_context: Any,
    vectors: Any,
    target: Any,
    target_rows: Any,
    left: Any,
    left_rows: Any,
    left_step: Any,
    right: Any,
    right_step: Any,
    depth: Any,
) -> Any:
    """For each r of at most ROWS rows, and each column c of `vectors` x LANES, a constant:

        target[target_rows[r] + c] += sum(left[left_rows[r] + k * left_step]
                                          * right[k * right_step + c] for k in range(depth))

    All arrays are flat and contiguous. Nothing is checked.
    """
    operands = (target, target_rows, left, left_rows, types.intp, right, types.intp, types.intp)
    return types.void(vectors, *operands), _emit


def _emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
    target, target_rows, left, left_rows, right = (
        context.make_array(signature.args[i])(context, builder, values[i]) for i in (1, 2, 3, 4, 6)
    )
    left_step, right_step, depth = values[5], values[7], values[8]
    vectors, row_count = range(signature.args[0].literal_value), left_rows.nitems
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
    )

    def number(value: int) -> ir.Constant:
        return context.get_constant(types.intp, value)

    def row_start(matrix: Any, rows: Any, row: ir.Value) -> ir.Value:
        return builder.gep(matrix.data, [builder.load(builder.gep(rows.data, [row]))])

    def vector_at(start: ir.Value, vector: int) -> ir.Value:
        return builder.bitcast(builder.gep(start, [number(vector * LANES)]), _VECTOR.as_pointer())

    def broadcast(scalar: ir.Value) -> ir.Value:
        first = builder.insert_element(_VECTOR(None), scalar, number(0))
        return builder.shuffle_vector(first, first, _LANE_NUMBERS(None))

    # A short tile computes its first row again in the missing ones, and does not store them.
    present = [builder.icmp_signed("<", number(row), row_count) for row in range(ROWS)]
    starts = [
        row_start(left, left_rows, builder.select(present[row], number(row), number(0)))
        for row in range(ROWS)
    ]
    sums = [[cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in vectors] for _ in starts]

    with cgutils.for_range(builder, depth) as loop:
        right_row = builder.gep(right.data, [builder.mul(loop.index, right_step)])
        factors = [builder.load(vector_at(right_row, vector), align=4) for vector in vectors]
        for start, row_sums in zip(starts, sums, strict=True):
            scale = broadcast(
                builder.load(builder.gep(start, [builder.mul(loop.index, left_step)]))
            )
            for factor, total in zip(factors, row_sums, strict=True):
                terms = [scale, factor, builder.load(total)]
                builder.store(builder.call(multiply_add, terms), total)

    for row, row_sums in enumerate(sums):
        with builder.if_then(present[row]):
            start = row_start(target, target_rows, number(row))
            for vector, total in enumerate(row_sums):
                place = vector_at(start, vector)
                updated = builder.fadd(builder.load(place, align=4), builder.load(total))
                builder.store(updated, place, align=4)


def _copy_vector(typing_context: Any, target: Any, to: Any, source: Any, of: Any) -> Any:
    """target[to : to + LANES] = source[of : of + LANES], without the cost of making slices."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        def place(argument: int) -> ir.Value:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            start = builder.gep(array.data, [values[argument + 1]])
            return builder.bitcast(start, _VECTOR.as_pointer())

        builder.store(builder.load(place(2), align=4), place(0), align=4)

    return types.void(target, types.intp, source, types.intp), emit


def _transpose_square(
    typing_context: Any, target: Any, target_step: Any, source: Any, source_step: Any
) -> Any:
    """target[i * target_step + j] = source[j * source_step + i], for i and j below LANES."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        def rows_of(argument: int) -> list[ir.Value]:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            step = values[argument + 1]
            starts = (
                builder.gep(array.data, [builder.mul(step, step.type(i))]) for i in range(LANES)
            )
            return [builder.bitcast(start, _VECTOR.as_pointer()) for start in starts]

        half = LANES // 2
        zips = [
            _LANE_NUMBERS([first + i // 2 + i % 2 * LANES for i in range(LANES)])
            for first in (0, half)
        ]
        rows = [builder.load(row, align=4) for row in rows_of(2)]
        for _ in range(LANES.bit_length() - 1):  # each zip moves one bit from row number to column
            rows = [
                builder.shuffle_vector(rows[i], rows[i + half], z)
                for i in range(half)
                for z in zips
            ]
        for row, place in zip(rows, rows_of(0), strict=True):
            builder.store(row, place, align=4)

    return types.void(target, types.intp, source, types.intp), emit


copy_vector: Any = intrinsic(_copy_vector)
transpose_square: Any = intrinsic(_transpose_square)
add_tile: Any = intrinsic(prefer_literal=True)(_add_tile)
