"""What kernels call: raw pointers, BLAS, and an exponential that the processor can vectorise."""

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import get_cython_function_address, intrinsic

# mypy: disable-error-code="untyped-decorator"

#: No exception for 1/0, and no reference counting or C wrapper to compile.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_scalar_function = functools.partial(
    numba.njit, "float64(float64)", forceinline=True, fastmath={"contract"}, no_cpython_wrapper=True
)


@intrinsic
def pointer(context: Any, array: Any) -> Any:
    """Indexing a pointer compiles much sooner than indexing an array."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    entry = types.uint8 if array.dtype == types.boolean else array.dtype
    return types.CPointer(entry)(array), build  # type: ignore[attr-defined]


@intrinsic
def gemm(context: Any, a: Any, b: Any, c: Any, sizes: Any) -> Any:
    """BLAS's matrix product. ``sizes`` has the three offsets, and then BLAS's own integers."""
    name = "dgemm" if a.dtype == types.float64 else "sgemm"
    address = get_cython_function_address("scipy.linalg.cython_blas", name)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        numbers = cgutils.unpack_tuple(builder, args[3])
        left, right, out = (builder.gep(p, [n]) for p, n in zip(args[:3], numbers, strict=False))
        by_reference = functools.partial(cgutils.alloca_once_value, builder)
        flags = [by_reference(builder.trunc(n, ir.IntType(8))) for n in numbers[3:5]]
        m, n, k, lda, ldb, ldc = (
            by_reference(builder.trunc(n, ir.IntType(32))) for n in numbers[5:]
        )
        one, zero = (by_reference(context.get_constant(a.dtype, x)) for x in (1, 0))
        call = [*flags, m, n, k, one, left, lda, right, ldb, zero, out, ldc]
        function = ir.FunctionType(ir.VoidType(), [arg.type for arg in call]).as_pointer()
        builder.call(builder.inttoptr(context.get_constant(types.uintp, address), function), call)
        return context.get_dummy_value()

    return types.void(a, b, c, sizes), build


def small_product(rows: int, inner: int, columns: int, *places: Any) -> Any:
    """C = A·B for fixed small sizes, by tiles of C that stay in registers, a vector to a row."""
    tall = math.ceil(rows / math.ceil(rows / 8))
    widths = [n for n in (16, 8, 4, 2, 1) if n <= columns]  # others would not be one vector
    wide = min(widths, key=lambda n: math.ceil(columns / n) * (n + 4))

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = ir.VectorType(args[0].type.pointee, wide)

        def entry(matrix: int, i: Any, j: Any) -> Any:
            _, offset, strides = places[matrix]
            start, down, across = map(cgutils.intp_t, (offset, *strides))
            steps = builder.add(builder.mul(i, down), builder.mul(j, across))
            return builder.gep(args[matrix], [builder.add(start, steps)])

        def entries(matrix: int, i: Any, j: Any) -> Any:
            return builder.bitcast(entry(matrix, i, j), row.as_pointer())

        with _tiles(builder, rows, tall) as top, _tiles(builder, columns, wide) as left:
            block = [builder.add(top, top.type(n)) for n in range(tall)]
            totals = [cgutils.alloca_once_value(builder, row(None)) for _ in block]
            with cgutils.for_range(builder, cgutils.intp_t(inner)) as k:
                b = builder.load(entries(1, k.index, left), align=1)
                for i, total in zip(block, totals, strict=True):
                    _add_multiple(builder, total, builder.load(entry(0, i, k.index)), b)
            for i, total in zip(block, totals, strict=True):
                builder.store(builder.load(total), entries(2, i, left), align=1)
        return context.get_dummy_value()

    return intrinsic(lambda context, a, b, c: (types.void(a, b, c), build))


@contextmanager
def _tiles(builder: Any, length: int, size: int) -> Iterator[Any]:
    """A loop over where tiles start. The last may overlap its neighbour, so all are of one size."""
    zero, end, step, last = map(cgutils.intp_t, (0, length, size, length - size))
    with cgutils.for_range_slice(builder, zero, end, step) as (start, _):
        yield builder.select(builder.icmp_signed("<", start, last), start, last)


def _add_multiple(builder: Any, total: Any, number: Any, vector: Any) -> None:
    """``total += number * vector``."""
    first = builder.insert_element(vector.type(None), number, cgutils.intp_t(0))
    everywhere = ir.VectorType(ir.IntType(32), vector.type.count)(None)
    term = builder.fmul(
        builder.shuffle_vector(first, first, everywhere), vector, flags=["contract"]
    )
    builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)


@intrinsic
def _two_to_the(context: Any, k: Any) -> Any:
    """2ᵏ for a whole float k, written straight into the bits of the exponent."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shifted = builder.fadd(args[0], ir.Constant(ir.DoubleType(), 2.0**52 + 1023))
        bits = builder.shl(builder.bitcast(shifted, ir.IntType(64)), ir.IntType(64)(52))
        return builder.bitcast(bits, ir.DoubleType())

    return types.float64(types.float64), build


# The C library's exp takes one number at a time. This one has no call and no branch in it:
# x = k·ln 2 + r with |r| ≤ ½ ln 2, so eˣ = 2ᵏ·eʳ, and 13 terms of Taylor's series give eʳ − 1.
_LOG2_E = 1 / math.log(2)
_LN2_HEAD = math.ldexp(round(math.ldexp(math.log(2), 32)), -32)  # short, so k times it is exact
_LN2_TAIL = -4.2009150726810846e-11  # ln 2 minus the head
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, 0, -1))


@_scalar_function(**OPTIONS)
def _small_expm1(r: float) -> float:
    total = 0.0
    for i in range(13):
        total = (total + _TAYLOR[i]) * r
    return total


@functools.cache
def function(name: str) -> Any:
    """Our ``exp`` or ``tanh``, compiled when a kernel first needs it."""
    return _scalar_function(**OPTIONS)({"exp": _exp, "tanh": _tanh}[name])


def _exp(x: float) -> Any:
    x = 710.0 if x > 710.0 else x  # already infinite; NaN passes
    x = -746.0 if x < -746.0 else x  # already 0
    k = np.rint(x * _LOG2_E)
    half = np.rint(k * 0.5)  # 2ᵏ in two steps, as it may not be a float itself
    r = x - k * _LN2_HEAD - k * _LN2_TAIL
    return (1.0 + _small_expm1(r)) * _two_to_the(half) * _two_to_the(k - half)


def _tanh(x: float) -> float:
    twice = 2.0 * abs(x)
    twice = 40.0 if twice > 40.0 else twice  # already 1
    k = np.rint(twice * _LOG2_E)
    scale = _two_to_the(k)
    grown = scale * _small_expm1(twice - k * _LN2_HEAD - k * _LN2_TAIL) + (scale - 1.0)
    return math.copysign(grown / (grown + 2.0), x)
