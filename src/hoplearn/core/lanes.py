"""Explicit vectors of 16 floats, and hints to the cache, for kernels over C-contiguous float32 matrices.

On narrow rows, a loop whose length is known only at run time spends longer on set-up than on
arithmetic. These vectors stay in registers; LLVM splits them to suit the processor.

Sparse products are 1.8 to 3.2 times as fast with them as with a plain Numba loop, and 1.5 to 2.4 times
as fast as with one unrolled by hand (2,708 and 10,000 nodes, 7 to 128 columns, one core with AVX-512).
On 400,000 rows of 128 columns, skip-gram takes 2.3 times as long without the prefetching and 1.9 times
as long without the alignment. A sparse product takes 1.4 and 1.3 times as long.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from hoplearn.core.compiled import kernel

LANES = 16

#: Numba's decorator, untyped: callers do not pass the typing context that its annotations demand.
intrinsic: Any = extending.intrinsic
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


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any, Any]:
    """Return the address of matrix[row, column], a mask of the lanes inside that row, and two flags.

    They say whether all lanes are inside the row, and whether all are inside the matrix.
    """
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = arguments[1:3]
    width = builder.extract_value(matrix.shape, 1)
    offset, remaining = builder.add(builder.mul(row, width), column), builder.sub(width, column)
    mask = builder.icmp_signed("<", _LANE_NUMBERS, _repeat(builder, builder.trunc(remaining, ir.IntType(32))))
    in_row, in_matrix = (
        builder.icmp_signed(">=", room, room.type(LANES))
        for room in (remaining, builder.sub(matrix.nitems, offset))
    )
    return builder.bitcast(builder.gep(matrix.data, [offset]), _VECTOR.as_pointer()), mask, in_row, in_matrix


def _is_plain(context: Any, condition: Any) -> Any:
    """Return when to move a whole vector: never with AVX, whose masks are free.

    Without masks, as on Arm, LLVM would move and test the lanes one by one.
    """
    return cgutils.false_bit if "+avx" in context.codegen().magic_tuple()[2].split(",") else condition


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


@intrinsic
def zeros(typing_context: Any) -> Any:
    """Return a vector of zeros."""
    return _vector(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def load(typing_context: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Read matrix[row, column:column + 16]; lanes past the row's end hold any values."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask, _, in_matrix = _locate(context, builder, signature, arguments)
        result, nothing = cgutils.alloca_once(builder, _VECTOR), ir.Constant(_VECTOR, None)
        with builder.if_else(_is_plain(context, in_matrix), likely=True) as (plain, masked):
            with plain:
                builder.store(builder.load(address, align=4), result)
            with masked:
                name = f"llvm.masked.load.v{LANES}f32.p0"
                builder.store(_call(builder, name, _VECTOR, address, _ALIGNMENT, mask, nothing), result)
        return builder.load(result)

    return _vector(matrix, types.int64, types.int64), generate


@intrinsic
def store(typing_context: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write matrix[row, column:column + 16], stopping at the row's end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask, in_row, _ = _locate(context, builder, signature, arguments)
        with builder.if_else(_is_plain(context, in_row)) as (plain, masked):
            with plain:
                builder.store(arguments[3], address, align=4)
            with masked:
                name = f"llvm.masked.store.v{LANES}f32.p0"
                _call(builder, name, ir.VoidType(), arguments[3], address, _ALIGNMENT, mask)

    return types.void(matrix, types.int64, types.int64, _vector), generate


@intrinsic
def add_scaled(typing_context: Any, total: Any, scale: Any, vector: Any) -> Any:
    """Return total + scale * vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, scale, vector = arguments
        name = f"llvm.fmuladd.v{LANES}f32"
        return _call(builder, name, _VECTOR, _repeat(builder, scale), vector, total)

    return _vector(_vector, types.float32, _vector), generate


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Return a float32 matrix that starts on a cache line, so that no vector load straddles two."""
    spare = np.zeros(rows * columns + LANES, np.float32)
    start = -spare.ctypes.data % (4 * LANES) // 4
    return spare[start : start + rows * columns].reshape(rows, columns)


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, keep_in_all_caches, data = word(0), word(3), word(1)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), for_reading, keep_in_all_caches, data])

    return types.void(types.intp), generate


@kernel(inline="always")
def prefetch_row(matrix: np.ndarray, row: int) -> None:
    """Start loading a row that will be needed soon. This is a hint, and never changes a result."""
    start = np.intp(matrix.ctypes.data) + row * matrix.strides[0]
    for offset in range(0, matrix.strides[0], 4 * LANES):
        _prefetch(start + offset)


@kernel(inline="always")
def prefetch_page(matrix: np.ndarray, row: int) -> None:
    """Start looking up the memory page of a row. Look-ups that start together overlap."""
    _prefetch(np.intp(matrix.ctypes.data) + row * matrix.strides[0])
