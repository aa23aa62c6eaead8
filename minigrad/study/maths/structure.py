"""Reads the Jacobian off a rule between vectors: p ⊙ (δ − Σ(δ ⊙ p)) comes from diag(p) − ppᵀ.

A rule is linear in δ, so it is Jᵀ·δ. We follow δ out through the formula, and collect Jᵀ as a sum
of diagonal matrices, outer products and other matrices.
"""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minigrad.study.maths.evaluate import NoValue, evaluate
from minigrad.study.maths.formula import Formula, call, combine, literal, symbol
from minigrad.study.maths.simplify import simplified
from minigrad.study.maths.tensors import repeated, transposed, unrepeated

_ONE = literal(1)


class _Term(NamedTuple):
    """diag(scale)·M, where M is I, or else has ``row`` in each row, or else is ``matrix``."""

    scale: Formula = _ONE
    row: Formula | None = None
    matrix: Formula | None = None


class _NoStructure(Exception):
    """The rule does something to δ that we have no matrix for."""


def jacobian_of(rule: Formula, delta: Formula) -> Formula | None:
    """The matrix J for which the ``rule`` is Jᵀ·δ, if it has a form of its own."""
    if len(rule.shape) != 1:
        return None
    try:
        terms = [_written(term, delta.shape[0], rule.shape[0]) for term in _terms(rule, delta)]
    except _NoStructure:
        return None
    return functools.reduce(lambda a, b: simplified(combine("+", a, b)), terms)


def _terms(f: Formula, delta: Formula) -> list[_Term]:
    uses = [part for part in f.parts if delta in part.symbols()]
    if f == delta:
        return [_Term()]
    if f.kind == "+" and len(uses) == len(f.parts):
        return [term for part in f.parts for term in _terms(part, delta)]
    if f.kind == "-" and len(uses) == 2:
        return _terms(uses[0], delta) + _scaled(_terms(uses[1], delta), "*", literal(-1))
    if len(uses) != 1:
        raise _NoStructure
    terms = _terms(uses[0], delta)
    others = [part for part in f.parts if part is not uses[0]]
    if f.kind == "neg":
        return _scaled(terms, "*", literal(-1))
    if f.kind == "*" or (f.kind == "/" and uses[0] is f.parts[0]):
        return _scaled(terms, f.kind, combine("*", *others))
    if f.kind == "repeat":
        return terms
    if f.name == "sum" and all(term.row is None and term.matrix is None for term in terms):
        return [_Term(row=term.scale) for term in terms]
    if f.kind == "@" and len(others[0].shape) == 2:
        left = others[0] if uses[0] is f.parts[1] else transposed(others[0])
        return [_Term(matrix=_times(left, term)) for term in terms]
    raise _NoStructure


def _scaled(terms: list[_Term], kind: str, by: Formula) -> list[_Term]:
    if len(by.shape) > 1:
        raise _NoStructure
    return [term._replace(scale=simplified(combine(kind, term.scale, by))) for term in terms]


def _times(left: Formula, term: _Term) -> Formula:
    if term.row is not None:
        raise _NoStructure
    scaled = _scaled_columns(left, term.scale)
    return scaled if term.matrix is None else combine("@", scaled, term.matrix)


def _scaled_columns(matrix: Formula, scale: Formula) -> Formula:
    if scale.shape:
        return combine("@", matrix, _diagonal(scale))
    return simplified(combine("*", scale, matrix))


def _diagonal(entries: Formula) -> Formula:
    return call("diag", entries, shape=entries.shape * 2)


def _written(term: _Term, rows: int, columns: int) -> Formula:
    """A term of Jᵀ, as one of J."""
    scale = _as_it_reads(term.scale)
    if _has_minus(scale):
        positive = term._replace(scale=simplified(combine("neg", scale)))
        return combine("neg", _written(positive, rows, columns))
    if term.row is not None and _has_minus(term.row):
        positive = term._replace(row=simplified(combine("neg", term.row)))
        return combine("neg", _written(positive, rows, columns))
    if term.matrix is not None:
        return _scaled_columns(_transposed(term.matrix), scale)
    if term.row is not None and not term.row.shape and not scale.shape:
        return repeated(simplified(combine("*", term.row, scale)), (rows, columns))
    if term.row is not None:
        return combine("outer", _vector(term.row, rows), _vector(scale, columns))
    if rows != columns or scale.shape not in ((), (rows,)):
        raise _NoStructure  # δ was broadcast
    if scale.shape:
        return _diagonal(scale)
    return simplified(combine("*", scale, symbol("I", np.eye(rows))))


def _as_it_reads(f: Formula) -> Formula:
    """1 − Σ(p) is one number to the reader, though it may stand for a vector of them."""
    f = unrepeated(f)
    try:
        return replace(f, shape=()) if np.size(evaluate(f)) == 1 and not f.is_symbol else f
    except NoValue:
        return f


def _has_minus(f: Formula) -> bool:
    """Whether a tidy product begins with a minus sign."""
    if f.kind == "/":
        return _has_minus(f.parts[0])
    return f.kind == "neg" or (f.kind == "number" and f.value < 0)


def _vector(f: Formula, length: int) -> Formula:
    return repeated(f, (length,))


def _transposed(f: Formula) -> Formula:
    if f.kind == "@":
        return combine("@", _transposed(f.parts[1]), _transposed(f.parts[0]))
    if f.kind in ("*", "/", "neg"):
        return combine(f.kind, *map(_transposed, f.parts))
    return f if f.name == "diag" else transposed(f)
