"""Calling SciPy's BLAS and LAPACK from compiled loops, which need no GIL and can be cached.

Routines and matrices are passed by address, so one compiled loop serves real and complex numbers.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from ridgepde.arrays import Ints

# Places in the table of `routines`. PARTS is 1 for real numbers and 2 for complex ones.
GEMM, GEMV, SYRK, TRSM, TRSV, POTRF, GETRF, GETRS, PARTS = range(9)
PLAIN, TRANSPOSED, UPPER, LEFT = map(ord, "NTUL")
# Up to this many columns are multiplied one by one, which spares the copy that GEMM makes of the matrix.
FEW_COLUMNS = 2

compiled = njit(cache=True, nogil=True)
# For loops that only other loops call: their wrappers for Python would take as long to compile as they do.
inner: Any = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[call-overload]


@cache
def routines(is_complex: bool) -> Ints:
    names = {"blas": ("gemm", "gemv", "syrk", "trsm", "trsv"), "lapack": ("potrf", "getrf", "getrs")}
    addresses = [
        get_cython_function_address(f"scipy.linalg.cython_{library}", "dz"[is_complex] + name)
        for library, own in names.items()
        for name in own
    ]
    return np.array([*addresses, 1 + is_complex])


@intrinsic
def _at(_: Any, base: Any, offset: Any) -> Any:
    """The pointer so many doubles after an address, a pointer, or the start of an array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, pointer = arguments[0], ir.DoubleType().as_pointer()
        if isinstance(base, types.Array):
            start = context.make_array(base)(context, builder, start).data
        start = (builder.inttoptr if isinstance(base, types.Integer) else builder.bitcast)(start, pointer)
        return builder.gep(start, [arguments[1]])

    return types.CPointer(types.float64)(base, types.int64), generate


@intrinsic
def _call(_: Any, routine: Any, values: Any) -> Any:
    """Call a Fortran routine with a tuple of pointers and numbers. Returns the last, if it is LAPACK's `info`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = []
        for kind, value in zip(values, cgutils.unpack_tuple(builder, arguments[1]), strict=True):
            if isinstance(kind, types.Float):  # with a zero after it, it is also a complex number
                value = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, [value, value.type(0)]))
            elif isinstance(kind, types.Integer):  # its first bytes are also a letter, or a shorter integer
                value = cgutils.alloca_once_value(builder, context.cast(builder, value, kind, types.int64))
            pointers.append(builder.bitcast(value, cgutils.voidptr_t))
        function = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), pointers)
        if isinstance(values[-1], types.Integer):
            return builder.load(builder.bitcast(pointers[-1], cgutils.int32_t.as_pointer()))
        return cgutils.int32_t(0)

    return types.int32(types.int64, values), generate


at: Any = _at
call: Any = _call


@njit("void(i8[::1], b1, i8, i8, i8, f8, CPointer(f8), i8, CPointer(f8), i8, f8, CPointer(f8), i8)", cache=True)
def multiply(
    blas: Ints,
    is_transposed: bool,
    m: int,
    n: int,
    columns: int,
    alpha: float,
    a: Any,
    a_stride: int,
    x: Any,
    x_stride: int,
    beta: float,
    y: Any,
    y_stride: int,
) -> None:
    """y = alpha A x + beta y, or the same with Aᵀ. A (m, n) is stored by rows, and x and y by columns."""
    way, parts = PLAIN if is_transposed else TRANSPOSED, blas[PARTS]
    if columns > FEW_COLUMNS:
        height, depth = (n, m) if is_transposed else (m, n)
        call(blas[GEMM], (way, PLAIN, height, columns, depth, alpha, a, a_stride, x, x_stride, beta, y, y_stride))
    else:
        for k in range(columns):
            source, target = at(x, k * x_stride * parts), at(y, k * y_stride * parts)
            call(blas[GEMV], (way, n, m, alpha, a, a_stride, source, 1, beta, target, 1))
