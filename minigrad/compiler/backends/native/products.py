"""Matrix products and transposes of fixed sizes, by tiles that stay in registers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from minigrad.compiler.backends.native.arithmetic import computed
from minigrad.compiler.backends.native.llvm import (
    HAS_AVX512,
    VECTOR_BYTES,
    Function,
    Vector,
    constant,
    itemsize,
)
from minigrad.compiler.program.instructions import Instruction, View

_REGISTERS = 32 if HAS_AVX512 else 16


def write_product(f: Function, step: Instruction) -> None:
    """``out = a @ b``, plus a third operand if there is one. The rows of b are contiguous."""
    out, (a, b, *addend) = step.out, step.args
    (rows, inner), columns, dtype = a.shape[-2:], b.shape[-1], out.dtype
    width = _widest(dtype, columns)
    tall, vectors = _best_tile(rows, math.ceil(columns / width))
    wide = min(vectors * width, columns)
    lefts = [min(j * width, wide - width) for j in range(vectors)]  # the last may overlap
    cells = [(i, j) for i in range(tall) for j in lefts]

    def entry(corner: str, x: View, i: Any, j: Any) -> str:
        return f.moved(corner, dtype, [i, j], x.strides[-2:])

    def tile(matrices: list[str], top: str, left: str) -> None:
        at_out, at_a, at_b, *at_addend = matrices
        a_rows, b_columns = entry(at_a, a, top, 0), entry(at_b, b, 0, left)

        def add_terms(k: str, totals: list[Vector]) -> list[Vector]:
            a_column, b_row = entry(a_rows, a, 0, k), entry(b_columns, b, k, 0)
            row = {j: f.load(entry(b_row, b, 0, j), dtype, width) for j in lefts}
            results: list[Vector] = []
            for i in range(tall):
                factor = f.load(entry(a_column, a, i, 0), dtype, width, 0)
                for j in lefts:
                    results.append(f.intrinsic("fmuladd", factor, row[j], totals[len(results)]))
            return results

        totals = f.loop(inner, add_terms, [constant(0, dtype, width)] * len(cells))
        for c, at_c in zip(addend, at_addend, strict=True):
            # Last, since a large one would round each small term away.
            corner = entry(at_c, c, top, left)
            for n, (i, j) in enumerate(cells):
                term = f.load(entry(corner, c, i, j), dtype, width, c.strides[-1])
                totals[n] = computed(f, "add", dtype, totals[n], term)
        corner = entry(at_out, out, top, left)
        for (i, j), total in zip(cells, totals, strict=True):
            f.store(entry(corner, out, i, j), total)

    _for_each_tile(f, [out, *step.args], tall, wide, tile)


def write_transpose(f: Function, step: Instruction) -> None:
    """A copy from matrices with contiguous columns to matrices with contiguous rows."""
    out, (x,) = step.out, step.args
    size = min(8, _widest(x.dtype, min(x.shape[-2:])))
    half = size // 2
    low = [lane for i in range(half) for lane in (i, i + size)]
    high = [lane + half for lane in low]

    def tile(matrices: list[str], top: str, left: str) -> None:
        target, source = (
            f.moved(matrix, x.dtype, [top, left], view.strides[-2:])
            for matrix, view in zip(matrices, (out, x), strict=True)
        )
        columns = [f.moved(source, x.dtype, [j], x.strides[-1:]) for j in range(size)]
        lines = [f.load(column, x.dtype, size) for column in columns]
        for _ in range(size.bit_length() - 1):  # so many perfect shuffles transpose a square
            pairs = zip(lines[:half], lines[half:], strict=True)
            lines = [f.shuffle(u, order, v) for u, v in pairs for order in (low, high)]
        for i, line in enumerate(lines):
            f.store(f.moved(target, x.dtype, [i], out.strides[-2:-1]), line)

    _for_each_tile(f, [out, x], size, size, tile)


def _for_each_tile(
    f: Function, views: list[View], tall: int, wide: int, tile: Callable[..., None]
) -> None:
    """Tiles of the first view. ``tile`` gets the matrices' addresses, and its top and left."""
    *stack, rows, columns = views[0].shape

    def matrix(indices: list[str]) -> None:
        matrices = [f.moved(f.address(x), x.dtype, indices, x.strides[:-2]) for x in views]

        def column(left: str) -> None:
            f.tiles(rows, tall, lambda top: tile(matrices, top, left))

        f.tiles(columns, wide, column)

    f.nest(stack, matrix)


def _widest(dtype: str, length: int) -> int:
    """The most lanes that fit into a register and into ``length``: a power of 2."""
    return min(VECTOR_BYTES // itemsize(dtype), 1 << (length.bit_length() - 1))


def _best_tile(rows: int, vectors: int) -> tuple[int, int]:
    """How many rows, and vectors in each, a tile should have in a result that has so many."""

    def cost(tile: tuple[int, int]) -> float:
        tall, wide = tile
        products = max(tall * wide, 8)  # fewer sums than that would wait for each other
        return math.ceil(rows / tall) * math.ceil(vectors / wide) * (products + (tall + wide) / 3)

    # Registers hold the tile's totals, one row of b and one entry of a.
    tiles = itertools.product(range(1, min(rows, 8) + 1), range(1, min(vectors, 8) + 1))
    return min((tile for tile in tiles if (tile[0] + 1) * tile[1] + 2 <= _REGISTERS), key=cost)
