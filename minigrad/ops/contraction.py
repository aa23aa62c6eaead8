"""`einsum`, reduced to diagonals, sums and products of two tensors at a time."""

import string
from typing import Any

import numpy as np

from minigrad.ops import shapes
from minigrad.ops.indexing import diagonal
from minigrad.ops.op import Tensor, as_tensors, composite, op

_Term = tuple[Tensor, str]  # a tensor, and the letter of each of its axes


# Each letter stands in at least two of the three places, so the rules only swap the places.
@op(
    lambda g, y, a, b, left, right, out: _contract(g, b, out, right, left),
    lambda g, y, a, b, left, right, out: _contract(a, g, left, out, right),
    is_product=True,
    keeps_integers=True,
)
def _contract(a: Tensor, b: Tensor, left: str, right: str, out: str) -> Tensor:
    # Planning a matrix product pays only for large operands.
    return np.einsum(f"{left},{right}->{out}", a, b, optimize=a.size + b.size > 2000)


@composite
def einsum(subscripts: str, *operands: Tensor, optimize: Any = True) -> Tensor:
    """Sums of products in Einstein's notation. The order of the products is always optimized.

    >>> mg.einsum("ij,j->i", Value([[1, 2], [3, 4]]), [1, 1]).data
    array([3., 7.])
    """
    if not isinstance(subscripts, str):
        raise TypeError('einsum takes its subscripts as text, such as "ij,jk->ik"')
    tensors = as_tensors(*operands)
    if any(x.dtype.kind in "fb" for x in tensors):  # or the product of two masks would not count
        tensors = shapes.all_floating(*tensors)
    inputs, output = _spelled_out(subscripts.replace(" ", ""), tensors)
    terms = list(map(_diagonals, zip(tensors, inputs, strict=True)))
    lengths = _lengths(terms)
    terms = [_without_broadcast_axes(term, lengths) for term in terms]
    while len(terms) > 1:
        i, j = _cheapest_pair(terms, output)
        (a, left), (b, right) = terms[i], terms[j]
        terms = [term for k, term in enumerate(terms) if k not in (i, j)]
        needed = output + "".join(letters for _, letters in terms)
        a, left = _summed((a, left), needed + right)
        b, right = _summed((b, right), needed + left)
        out = "".join(c for c in dict.fromkeys(left + right) if c in needed) if terms else output
        terms.append((_contract(a, b, left, right, out), out))
    result, letters = _summed(terms[0], output)
    return result if letters == output else shapes.transpose(result, [*map(letters.index, output)])


def _spelled_out(subscripts: str, tensors: list[Tensor]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with none left implicit."""
    # NumPy checks the subscripts, on stand-ins of a single entry.
    np.einsum(subscripts, *(np.zeros((1,) * x.ndim) for x in tensors))
    given, arrow, output = subscripts.partition("->")
    inputs = given.split(",")
    hidden = [x.ndim - len(s.replace("...", "")) for s, x in zip(inputs, tensors, strict=True)]
    spare = "".join(c for c in string.ascii_letters if c not in subscripts)[: max(hidden)]
    if not arrow:
        output = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    inputs = [
        s.replace("...", spare[len(spare) - n :]) for s, n in zip(inputs, hidden, strict=True)
    ]
    return inputs, output.replace("...", spare)


def _diagonals(term: _Term) -> _Term:
    """A letter that repeats in one operand takes a diagonal."""
    x, letters = term
    for c in dict.fromkeys(letters):
        while letters.count(c) > 1:
            i, j = letters.index(c), letters.rindex(c)
            if x.shape[i] != x.shape[j]:
                raise ValueError(f"einsum: {c!r} names axes of unequal length in shape {x.shape}")
            x = diagonal(x, 0, i, j)
            letters = letters[:i] + letters[i + 1 : j] + letters[j + 1 :] + c
    return x, letters


def _lengths(terms: list[_Term]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for x, letters in terms:
        for c, n in zip(letters, x.shape, strict=True):
            if lengths.get(c, 1) == 1:
                lengths[c] = n
            elif n not in (1, lengths[c]):
                raise ValueError(f"einsum: {c!r} names axes of lengths {lengths[c]} and {n}")
    return lengths


def _without_broadcast_axes(term: _Term, lengths: dict[str, int]) -> _Term:
    x, letters = term
    return _summed(
        term, "".join(c for c, n in zip(letters, x.shape, strict=True) if n == lengths[c])
    )


def _summed(term: _Term, needed: str) -> _Term:
    """Sum over the letters that nothing else needs."""
    x, letters = term
    axes = [i for i, c in enumerate(letters) if c not in needed]
    return (shapes.sum(x, axes), "".join(c for c in letters if c in needed)) if axes else term


def _cheapest_pair(terms: list[_Term], output: str) -> tuple[int, int]:
    if len(terms) == 2:
        return 0, 1
    subscripts = ",".join(letters for _, letters in terms) + "->" + output
    path, _ = np.einsum_path(subscripts, *(np.broadcast_to(0.0, x.shape) for x, _ in terms))
    return path[1][0], path[1][1]
