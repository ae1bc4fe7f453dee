"""The two matrix products of the solver and the sampler, for tables that fit in the processor's cache.

BLAS first copies both operands into a layout of its own, which for a few sources costs as much as the
arithmetic. These work in place, on tiles of 4 × 2 vectors that stay in registers. numba has no vector type,
so the loop of one tile is written as LLVM instructions, which LLVM lowers for any processor.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

from aerosource_models.arrays import Matrix
from aerosource_models.compilation import compiled

_codegen: Any = codegen
_ASKED = vars(config)["CPU_FEATURES"]
_FEATURES = _codegen.get_host_cpu_features() if _ASKED is None else _ASKED
LANES = 8 if "+avx512f" in _FEATURES else 4  # numbers in a vector of the processor that numba compiles for
ROWS, COLUMNS = 4, 2  # a tile's rows, and its vectors in a row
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


def _sum_of_lanes(builder: Any, vector: Any) -> Any:
    while (half := vector.type.count // 2) > 0:
        places = _ir.VectorType(_ir.IntType(32), half)
        low, high = (
            builder.shuffle_vector(vector, vector, places([*range(at, at + half)])) for at in (0, half)
        )
        vector = builder.fadd(low, high)
    return builder.extract_element(vector, _ir.IntType(32)(0))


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
            builder.store(_sum_of_lanes(builder, total), out.cell(rows[r], columns[c]))

    return types.void(left, right, out, types.intp, types.intp), emit


@compiled()
def aligned(rows: int, columns: int) -> Matrix:
    """Return an empty table that begins on a cache line. A vector across two lines takes twice as long."""
    room = np.empty(rows * columns + 8)
    first = -(np.int64(room.ctypes.data) // 8) % 8
    return room[first : first + rows * columns].reshape(rows, columns)


@compiled(_nrt=False)
def copy_into(source: Matrix, target: Matrix) -> None:
    """Set `target` to `source`."""
    for k in range(source.shape[0]):
        for i in range(source.shape[1]):
            target[k, i] = source[k, i]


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
