"""The innermost loops of the CPU's convolution: tiles of a matrix product, held in registers.

They are written in LLVM's vector types, which compile to AVX-512, AVX2 or NEON. A tile's rows can
lie anywhere in their matrices, so that gathering and scattering cost no copy.

`add_products`, `add_byte_products`, `copy_vector` and `transpose_square` are Numba intrinsics:
only compiled code can call them. Each takes the arguments of the function with its name and a
leading underscore, without `typing_context`.
"""

import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recolab.compiling import CPU_FEATURES

_FEATURES = CPU_FEATURES.split(",")
_IS_WIDE = "+avx512bw" in _FEATURES
_HAS_VNNI = "+avx512vnni" in _FEATURES or "+avxvnni" in _FEATURES
MULTIPLIES_BYTES = "+avx2" in _FEATURES  # whether this CPU can run `add_byte_products`

LANES = 16  # float32 in a vector
ROWS = 6  # of a tile
# Vectors across a tile. Its ROWS x MOST_VECTORS sums must fit the registers.
MOST_VECTORS = 4 if _IS_WIDE else 1
PANEL = MOST_VECTORS * LANES  # columns that one tile spans

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_WHOLE = ir.VectorType(ir.IntType(32), LANES)


def _add_products(
    typing_context: Any,
    target: Any,
    target_rows: Any,
    columns: Any,
    left: Any,
    left_rows: Any,
    left_step: Any,
    right: Any,
    right_step: Any,
    depth: Any,
    ahead: Any,
) -> Any:
    """Add a matrix product to scattered rows of `target`.

    For each row r, and each column c below `columns`, which is a multiple of LANES up to PANEL:

        target[target_rows[r] + c] += sum(left[left_rows[r] + k * left_step]
                                          * right[k * right_step + c] for k in range(depth))

    Meanwhile the same places of `ahead` as of `right` are fetched into the cache. All arrays are
    flat and contiguous, and the matrices are float32. Nothing is checked.
    """
    whole = types.intp
    signature = types.void(
        target, target_rows, whole, left, left_rows, whole, right, whole, whole, ahead
    )
    return signature, lambda *given: _Tiles(*given).emit()


def _add_byte_products(
    typing_context: Any,
    target: Any,
    target_rows: Any,
    columns: Any,
    left: Any,
    left_rows: Any,
    left_step: Any,
    right: Any,
    right_step: Any,
    depth: Any,
    ahead: Any,
    scales: Any,
    totals: Any,
) -> Any:
    """Do `add_products` in 8 bits: each int32 of `left` and `right` holds four consecutive k.

    The bytes of `left` are from 0 to 127, and the two float32 before each of its rows are that
    row's `step` and `lowest`: a byte b stands for the value `lowest + step * b`. The bytes of
    `right` are signed, and in column c a byte b stands for `scales[c] * b`. `totals[c]` is the sum
    of that column's bytes, so column c gains `scales[c] * (step * sum + lowest * totals[c])`.
    """
    whole = types.intp
    signature = types.void(
        target,
        target_rows,
        whole,
        left,
        left_rows,
        whole,
        right,
        whole,
        whole,
        ahead,
        scales,
        totals,
    )
    return signature, lambda *given: _ByteTiles(*given).emit()


class _Tiles:
    """Writes the loops of `add_products`: one for each height and width of a tile."""

    kind = _VECTOR
    heights: tuple[int, ...] = (ROWS, 4, 2)

    def __init__(self, context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        self.builder, self.number = builder, lambda value: context.get_constant(types.intp, value)
        given = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        self.target, self.target_rows, self.columns, self.left, self.left_rows = given[:5]
        self.left_step, self.right, self.right_step, self.depth, self.ahead, *self.more = given[5:]
        self.row_count = context.make_array(signature.args[1])(context, builder, values[1]).nitems

    def emit(self) -> None:
        """Write the loop over the rows, which picks the smallest tile that holds those left."""
        builder, number = self.builder, self.number
        with cgutils.for_range_slice(
            builder, number(0), self.row_count, number(self.heights[0])
        ) as (first, _):
            rows = builder.sub(self.row_count, first)
            for height, lower in zip(self.heights, (*self.heights[1:], 0), strict=True):
                fits = builder.icmp_signed(">", rows, number(lower))
                if height < self.heights[0]:
                    fits = builder.and_(fits, builder.icmp_signed("<=", rows, number(height)))
                for vectors in range(1, MOST_VECTORS + 1):
                    as_wide = builder.icmp_signed("==", self.columns, number(vectors * LANES))
                    with builder.if_then(builder.and_(fits, as_wide)):
                        self.tile(first, rows, height, vectors)

    def tile(self, first: ir.Value, rows: ir.Value, height: int, vectors: int) -> None:
        """Write one tile of `height` rows from `first` on, of which only `rows` may exist."""
        builder, number = self.builder, self.number

        def row_start(matrix: ir.Value, starts: ir.Value, row: int) -> ir.Value:
            # A short tile computes its first row again in the missing one, and does not store it.
            place = builder.add(first, builder.select(present[row], number(row), number(0)))
            return builder.gep(matrix, [builder.load(builder.gep(starts, [place]))])

        present = [builder.icmp_signed("<", number(row), rows) for row in range(height)]
        starts = [row_start(self.left, self.left_rows, row) for row in range(height)]
        sums = [
            [cgutils.alloca_once_value(builder, self.kind(None)) for _ in range(vectors)]
            for _ in starts
        ]
        targets = [row_start(self.target, self.target_rows, row) for row in range(height)]
        for start, vector in itertools.product(targets, range(vectors)):
            self.prefetch(self.vector_at(start, vector))
        with cgutils.for_range(builder, self.depth) as loop:
            across, along = (builder.mul(loop.index, s) for s in (self.right_step, self.left_step))
            right, ahead = (builder.gep(matrix, [across]) for matrix in (self.right, self.ahead))
            factors = [builder.load(self.vector_at(right, v), align=4) for v in range(vectors)]
            for vector in range(vectors):
                self.prefetch(self.vector_at(ahead, vector))
            for start, row_sums in zip(starts, sums, strict=True):
                scale = self.broadcast(builder.load(builder.gep(start, [along])))
                for factor, total in zip(factors, row_sums, strict=True):
                    builder.store(self.multiply_add(scale, factor, builder.load(total)), total)

        for row, row_sums in enumerate(sums):
            with builder.if_then(present[row]):
                for vector, total in enumerate(row_sums):
                    place = self.vector_at(targets[row], vector)
                    before, gain = builder.load(place, align=4), builder.load(total)
                    builder.store(self.added(before, gain, starts[row], vector), place, align=4)

    def multiply_add(self, left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
        return self.call(f"llvm.fmuladd.v{LANES}f32", _VECTOR, left, right, total)

    def added(self, before: ir.Value, total: ir.Value, left_row: ir.Value, vector: int) -> ir.Value:
        """Write the new value of one vector of the target, from its old one and the tile's sum."""
        return self.builder.fadd(before, total)

    def vector_at(self, start: ir.Value, vector: int) -> ir.Value:
        place = self.builder.gep(start, [self.number(vector * LANES)])
        return self.builder.bitcast(place, ir.VectorType(start.type.pointee, LANES).as_pointer())

    def broadcast(self, scalar: ir.Value) -> ir.Value:
        empty = ir.VectorType(scalar.type, LANES)(None)
        first = self.builder.insert_element(empty, scalar, self.number(0))
        return self.builder.shuffle_vector(first, first, _WHOLE(None))

    def prefetch(self, place: ir.Value) -> None:
        to_read_into_level_2 = (ir.IntType(32)(flag) for flag in (0, 2, 1))
        address = self.builder.bitcast(place, cgutils.voidptr_t)
        self.call("llvm.prefetch.p0", ir.VoidType(), address, *to_read_into_level_2)

    def call(self, name: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, operands)


class _ByteTiles(_Tiles):
    """Writes the loops of `add_byte_products`, with x86's instructions that multiply bytes."""

    kind = _WHOLE
    heights = (ROWS, 4, 2) if _HAS_VNNI else (4, 2)  # the others need registers between steps

    def multiply_add(self, left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
        if _IS_WIDE:
            return self._in_one_register(left, right, total)
        return self._by_halves(self._in_one_register, left, right, total)

    def _in_one_register(self, left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
        kind, bits = total.type, 32 * total.type.count
        if _HAS_VNNI:
            return self.call(f"llvm.x86.avx512.vpdpbusd.{bits}", kind, total, left, right)
        of_bytes, of_pairs = (
            ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512")
            if _IS_WIDE
            else ("avx2.pmadd.ub.sw", "avx2.pmadd.wd")
        )
        as_bytes, pairs = (ir.VectorType(ir.IntType(size), bits // size) for size in (8, 16))
        factors = (self.builder.bitcast(factor, as_bytes) for factor in (left, right))
        twos = self.call(f"llvm.x86.{of_bytes}", pairs, *factors)
        fours = self.call(f"llvm.x86.{of_pairs}", kind, twos, pairs([1] * pairs.count))
        return self.builder.add(total, fours)

    def _by_halves(self, operation: Callable[..., ir.Value], *operands: ir.Value) -> ir.Value:
        shuffle, half = self.builder.shuffle_vector, LANES // 2
        low, high = (
            operation(
                *(shuffle(x, x, ir.VectorType(ir.IntType(32), half)(lanes)) for x in operands)
            )
            for lanes in (list(range(half)), list(range(half, LANES)))
        )
        return shuffle(low, high, _WHOLE(list(range(LANES))))

    def added(self, before: ir.Value, total: ir.Value, left_row: ir.Value, vector: int) -> ir.Value:
        builder, multiply_add = self.builder, super().multiply_add
        floats = builder.bitcast(left_row, ir.FloatType().as_pointer())
        step, lowest = (
            self.broadcast(builder.load(builder.gep(floats, [self.number(i)]))) for i in (-2, -1)
        )
        scales, totals = (builder.load(self.vector_at(v, vector), align=4) for v in self.more)
        gain = multiply_add(step, builder.sitofp(total, _VECTOR), builder.fmul(lowest, totals))
        return multiply_add(scales, gain, before)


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
            _WHOLE([first + i // 2 + i % 2 * LANES for i in range(LANES)]) for first in (0, half)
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
add_products: Any = intrinsic(_add_products)
add_byte_products: Any = intrinsic(_add_byte_products)
