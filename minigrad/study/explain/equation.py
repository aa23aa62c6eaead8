"""What an explanation is made of: sentences, equations and tables."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from minigrad.study.maths.formula import Formula, Shape, word

T = TypeVar("T")


@dataclass(frozen=True)
class Equation:
    """One equation of an explanation: ``name = forms[0] = forms[1] = ... = value``."""

    name: Formula
    forms: tuple[Formula, ...]
    value: Any
    notes: tuple[str, ...] = ()
    shapes: Formula | None = None  # the last form, with shapes in place of the names of tensors
    relation: str = "="  # or "←", in an update
    stacked: bool = False  # each form on a line of its own, however short
    digits: int | None = None  # of the value, if it needs more than the other numbers
    shows_value: bool = True
    shows_shape: bool = True


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Formula | str]]


class Bullets(NamedTuple):
    sentences: Sequence[str]


Block = str | Equation | Table | Bullets
Row = list[Formula | str]


def shape_word(shape: Shape) -> str:
    return f"[{'×'.join(map(str, shape))}]" if shape else "a scalar"


def shapes_in(formula: Formula) -> Formula | None:
    """A formula with shapes in place of the names of tensors, if it has any."""
    if not any(f.shape for f in formula.symbols()):
        return None
    if any(f.kind == "list" and f.shape for f in formula.walk()):  # written entry by entry
        return None
    return formula.rewritten(
        lambda f: replace(word(shape_word(f.shape)), shape=f.shape) if f.shape else f
    )


def sides(*formulas: Formula) -> Formula:
    """An equation for a table's cell. A side that adds nothing is left out."""
    return Formula("equation", tuple({f.text: f for f in formulas}.values()))


class Outline:
    """The blocks of an explanation so far. A list of more than ``limit`` loses its middle."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit or math.inf
        self.blocks: list[Block] = []
        self.equations: list[Equation] = []  # with those that stand in tables

    def add(self, *blocks: Block) -> None:
        self.blocks += blocks
        self.equations += [block for block in blocks if isinstance(block, Equation)]

    def split(self, items: Sequence[T]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
        """The start, the middle that is left out, and the end."""
        if len(items) <= self.limit:
            return items, (), ()
        start = int(self.limit) // 2
        end = len(items) - (int(self.limit) - start)
        return items[:start], items[start:end], items[end:]

    def add_list(self, items: Sequence[T], write: Callable[[T], Equation], what: str) -> None:
        first, skipped, last = self.split(items)
        self.add(*map(write, first))
        if skipped:
            self.add(gap(skipped, what))
        self.add(*map(write, last))

    def add_table(self, header: Sequence[str], items: Sequence[T], row: Callable[[T], Row]) -> None:
        first, skipped, last = self.split(items)
        rows = list(map(row, first))
        if skipped:
            rows.append(["…", gap(skipped, "rows"), *[""] * (len(header) - 2)])
        self.add(Table(header, [*rows, *map(row, last)]))

    def formulas(self) -> list[Formula]:
        """All that are shown."""
        found: list[Formula] = []
        for block in self.blocks:
            if isinstance(block, Equation):
                found += [block.name, *block.forms]
            elif isinstance(block, Table):
                found += [cell for row in block.rows for cell in row if isinstance(cell, Formula)]
        return found


def gap(skipped: Sequence[Any], what: str) -> str:
    return f"… {len(skipped):,} more {what} (limit=None shows all) …"
