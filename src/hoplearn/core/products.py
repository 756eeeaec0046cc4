"""Compiled sparse-times-dense products in float32.

Graph networks multiply narrow matrices (7 to 64 columns), where a loop whose length is known only
at run time spends longer on set-up than on arithmetic. The products therefore work on explicit
vectors of 16 floats, which stay in registers for a whole row.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from hoplearn.core.compiled import kernel
from hoplearn.core.threads import run_threads

Floats = NDArray[np.float32]
Integers = NDArray[np.integer]

# Multiplications in one piece of work: worth a thread's start, and done soon after Ctrl-C.
PIECE = 16_000_000
LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_LANE_NUMBERS = ir.Constant(ir.VectorType(ir.IntType(32), LANES), list(range(LANES)))
_ALIGNMENT = ir.IntType(32)(4)


class _VectorType(types.Type):
    """Numba's name for a vector of floats."""


_vector = _VectorType("hoplearn.float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_LANE_NUMBERS.type, None))


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """Return the address of matrix[row, column] and a mask of the lanes inside that row."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = arguments[1:3]
    width = builder.extract_value(matrix.shape, 1)
    address = builder.gep(matrix.data, [builder.add(builder.mul(row, width), column)])
    remaining = builder.trunc(builder.sub(width, column), ir.IntType(32))
    mask = builder.icmp_signed("<", _LANE_NUMBERS, _repeat(builder, remaining))
    return builder.bitcast(address, _VECTOR.as_pointer()), mask


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


@intrinsic
def _zeros(typing_context: Any) -> Any:
    return _vector(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def _load(typing_context: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Read matrix[row, column:column + 16]; lanes past the row's end are zero and touch nothing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask = _locate(context, builder, signature, arguments)
        name = f"llvm.masked.load.v{LANES}f32.p0"
        return _call(builder, name, _VECTOR, address, _ALIGNMENT, mask, ir.Constant(_VECTOR, None))

    return _vector(matrix, types.int64, types.int64), generate


@intrinsic
def _store(typing_context: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write matrix[row, column:column + 16], stopping at the row's end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask = _locate(context, builder, signature, arguments)
        name = f"llvm.masked.store.v{LANES}f32.p0"
        _call(builder, name, ir.VoidType(), arguments[3], address, _ALIGNMENT, mask)

    return types.void(matrix, types.int64, types.int64, _vector), generate


@intrinsic
def _add_scaled(typing_context: Any, total: Any, scale: Any, vector: Any) -> Any:
    """Return total + scale * vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, scale, vector = arguments
        name = f"llvm.fmuladd.v{LANES}f32"
        return _call(builder, name, _VECTOR, _repeat(builder, scale), vector, total)

    return _vector(_vector, types.float32, _vector), generate


@kernel
def multiply_rows(
    indptr: Integers,
    indices: Integers,
    values: Floats,
    dense: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Set out[start:stop] to those rows of sparse @ dense. Both matrices are C-contiguous."""
    width = dense.shape[1]
    for row in range(start, stop):
        begin, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        column = 0
        while width - column > 2 * LANES:
            first, second, third, fourth = _zeros(), _zeros(), _zeros(), _zeros()
            for entry in range(begin, end):
                source, value = indices[entry], values[entry]
                first = _add_scaled(first, value, _load(dense, source, column))
                second = _add_scaled(second, value, _load(dense, source, column + LANES))
                third = _add_scaled(third, value, _load(dense, source, column + 2 * LANES))
                fourth = _add_scaled(fourth, value, _load(dense, source, column + 3 * LANES))
            _store(out, row, column, first)
            _store(out, row, column + LANES, second)
            _store(out, row, column + 2 * LANES, third)
            _store(out, row, column + 3 * LANES, fourth)
            column += 4 * LANES
        if column < width:
            first, second = _zeros(), _zeros()
            for entry in range(begin, end):
                source, value = indices[entry], values[entry]
                first = _add_scaled(first, value, _load(dense, source, column))
                second = _add_scaled(second, value, _load(dense, source, column + LANES))
            _store(out, row, column, first)
            _store(out, row, column + LANES, second)


@kernel
def multiply_transposed(
    indptr: Integers, indices: Integers, values: Floats, dense: Floats, out: Floats
) -> None:
    """Add sparse.T @ dense to out, without building the transpose."""
    for row in range(len(indptr) - 1):
        begin, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for column in range(0, dense.shape[1], LANES):
            source = _load(dense, row, column)
            for entry in range(begin, end):
                target = indices[entry]
                total = _add_scaled(_load(out, target, column), values[entry], source)
                _store(out, target, column, total)


def multiply_arrays(
    indptr: Integers, indices: Integers, values: Floats, dense: Floats, out: Floats, threads: int
) -> None:
    """Set out to sparse @ dense. The bytes do not depend on the number of threads."""
    entries = max(1, PIECE // max(dense.shape[1], LANES))
    if len(indices) <= entries:
        multiply_rows(indptr, indices, values, dense, out, 0, len(out))
        return
    # Equal shares of the entries, not of the rows: degrees are often skewed.
    starts = np.searchsorted(indptr, np.arange(0, len(indices), entries, dtype=indptr.dtype)).tolist()
    ranges = zip(starts, [*starts[1:], len(out)], strict=True)
    run_threads(lambda rows: multiply_rows(indptr, indices, values, dense, out, *rows), ranges, threads)


def multiply(matrix: sp.csr_array, dense: np.ndarray, threads: int = 1, out: Floats | None = None) -> Floats:
    """Return matrix @ dense in float32, written into `out` (C-contiguous, not `dense`) if given."""
    shape = matrix.shape[0], dense.shape[1]
    out = np.empty(shape, np.float32) if out is None else out
    if len(dense) != matrix.shape[1] or out.shape != shape or not out.flags.c_contiguous:
        raise ValueError(f"cannot multiply shapes {matrix.shape} and {dense.shape} into {out.shape}")
    values, dense = matrix.data.astype(np.float32, copy=False), np.require(dense, np.float32, ["C", "W"])
    multiply_arrays(matrix.indptr, matrix.indices, values, dense, out, threads)
    return out
