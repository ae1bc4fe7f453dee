"""The solver's two matrix products, for tables that fit in the processor's cache.

BLAS first copies both operands into a layout of its own, which for a few sources costs as much as the
arithmetic. These work in place, on tiles of 4 × 2 vectors that stay in registers. numba has no vector type,
so the loop of one tile is written as LLVM instructions, which LLVM lowers for any processor.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from aerosource_models.arrays import Matrix
from aerosource_models.compilation import compiled

ROWS, COLUMNS, LANES = 4, 2, 4  # a tile's rows, its vectors in a row, and the numbers in a vector
MOST_CELLS = 200_000  # of the larger operand; beyond the cache, BLAS's copying pays; chosen

_ir: Any = cgutils.ir  # type: ignore[attr-defined]
_loops: Any = cgutils
_VECTOR = _ir.VectorType(_ir.DoubleType(), LANES)
_TILE = list(product(range(ROWS), range(COLUMNS)))


class _Table:
    """Emits the instructions that reach an array's cells. An index past its end is the last one."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._context, self._builder, self._kind = context, builder, kind
        self._array = context.make_array(kind)(context, builder, value)
        self.shape = _loops.unpack_tuple(builder, self._array.shape)

    def index(self, axis: int, start: Any, offset: int) -> Any:
        builder = self._builder
        wanted, last = builder.add(start, start.type(offset)), builder.sub(self.shape[axis], start.type(1))
        return builder.select(builder.icmp_signed("<", wanted, last), wanted, last)

    def cell(self, row: Any, column: Any) -> Any:
        return _loops.get_item_pointer(self._context, self._builder, self._kind, self._array, [row, column])

    def lanes(self, row: Any, column: Any) -> Any:
        return self._builder.bitcast(self.cell(row, column), _VECTOR.as_pointer())


def _sums(builder: Any, steps: Any, operands: Callable[[Any], tuple[list[Any], list[Any]]]) -> list[Any]:
    """Emit the loop that adds up each left operand times each right one."""
    sums = [_loops.alloca_once_value(builder, _VECTOR([0.0] * LANES)) for _ in _TILE]
    with _loops.for_range(builder, steps) as loop:
        left, right = operands(loop.index)
        for total, (r, c) in zip(sums, _TILE, strict=True):
            term = builder.fmul(left[r], right[c], flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    return [builder.load(total) for total in sums]


def _tables(context: Any, builder: Any, signature: Any, values: Any) -> list[_Table]:
    return [_Table(context, builder, *each) for each in zip(signature.args[:3], values, strict=False)]


@intrinsic
def _tile(_: Any, left: Any, right: Any, out: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (left, right, out), (row, column) = _tables(context, builder, signature, values), values[3:]
        rows = [left.index(0, row, r) for r in range(ROWS)]
        columns = [builder.add(column, column.type(LANES * c)) for c in range(COLUMNS)]

        def spread(number: Any) -> Any:
            first = builder.insert_element(_VECTOR(None), number, _ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _ir.VectorType(_ir.IntType(32), LANES)(None))

        def operands(step: Any) -> tuple[list[Any], list[Any]]:
            numbers = [spread(builder.load(left.cell(r, step))) for r in rows]
            return numbers, [builder.load(right.lanes(step, c), align=8) for c in columns]

        for total, (r, c) in zip(_sums(builder, left.shape[1], operands), _TILE, strict=True):
            builder.store(total, out.lanes(rows[r], columns[c]), align=8)

    return types.void(left, right, out, types.intp, types.intp), emit


@intrinsic
def _transposed_tile(_: Any, left: Any, right: Any, out: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (left, right, out), (row, column) = _tables(context, builder, signature, values), values[3:]
        rows = [left.index(0, row, r) for r in range(ROWS)]
        columns = [right.index(0, column, c) for c in range(COLUMNS)]

        def operands(step: Any) -> tuple[list[Any], list[Any]]:
            at = builder.mul(step, row.type(LANES))
            own = [builder.load(left.lanes(r, at), align=8) for r in rows]
            return own, [builder.load(right.lanes(c, at), align=8) for c in columns]

        steps = builder.udiv(left.shape[1], row.type(LANES))
        for total, (r, c) in zip(_sums(builder, steps, operands), _TILE, strict=True):
            number = builder.extract_element(total, row.type(0))
            for lane in range(1, LANES):
                number = builder.fadd(number, builder.extract_element(total, row.type(lane)))
            builder.store(number, out.cell(rows[r], columns[c]))

    return types.void(left, right, out, types.intp, types.intp), emit


@compiled()
def times(left: Matrix, right: Matrix, out: Matrix) -> None:
    """Set `out` (m × n) to `left` (m × k) times `right` (k × n).

    The rows of `right` and `out` must be contiguous.
    """
    width, size = COLUMNS * LANES, right.shape[1]
    if size < width or max(right.size, out.size) > MOST_CELLS:
        np.dot(left, right, out)
        return
    for column in range(0, size, width):
        for row in range(0, left.shape[0], ROWS):
            _tile(left, right, out, row, min(column, size - width))  # type: ignore[call-arg]


@compiled()
def times_transposed(left: Matrix, right: Matrix, out: Matrix) -> None:
    """Set `out` (m × n) to `left` (m × k) times the transpose of `right` (n × k).

    The rows of `left` and `right` must be contiguous.
    """
    if right.size > MOST_CELLS:
        np.dot(left, right.T, out)
        return
    for row in range(0, left.shape[0], ROWS):
        for column in range(0, right.shape[0], COLUMNS):
            _transposed_tile(left, right, out, row, column)  # type: ignore[call-arg]
    size = left.shape[1]
    for i in range(size - size % LANES, size):
        for row in range(left.shape[0]):
            for column in range(right.shape[0]):
                out[row, column] += left[row, i] * right[column, i]
