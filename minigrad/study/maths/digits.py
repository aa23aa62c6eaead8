"""How many digits to print, so that an equation holds for the numbers that the reader sees.

Four digits turn 100.003 − 100.001 = 0.002 into 100 − 100 = 0.002. So each equation is worked out
from its rounded numbers, and they get more digits until it comes out right.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.study.maths import text
from minigrad.study.maths.evaluate import NoValue, evaluate
from minigrad.study.maths.formula import Formula, combine, literal

_ALL = 17  # digits that tell any two floats apart


def with_numbers(formula: Formula, result: Any, digits: int = 4) -> Formula:
    """``formula`` with numbers in place of the names of scalars, precise enough to give ``result``.

    >>> from minigrad.study.maths.formula import symbol
    >>> error = combine("-", symbol("y", 100.003), symbol("t", 100.001))
    >>> print(with_numbers(combine("*", error, symbol("x", 1 / 3)), 0.002 / 3))
    (100.003 − 100.001)·0.3333
    """
    return _sharpened(formula.substituted(digits), result, digits)


def sum_of_products(terms: Sequence[Sequence[Any]], result: Any, digits: int = 4) -> str:
    """The arithmetic that gives ``result``, from the factors of each term.

    >>> sum_of_products([[1, 1.00001], [1, -1]], 1e-5)
    '1 × 1.00001 + 1 × (−1)'
    """
    numbers = products_added([[literal(x, digits) for x in factors] for factors in terms])
    return with_numbers(numbers, result, digits).text.replace("·", "×")


def products_added(terms: Sequence[Sequence[Formula]]) -> Formula:
    return combine("+", *(combine("chain", *factors) for factors in terms))


def update(weight: Any, rate: Any, gradient: Any, digits: int = 4) -> tuple[Formula, Formula]:
    """A step of gradient descent in numbers, and the new weight, which shows that it has changed.

    >>> print(*update(1.00004, 0.01, 0.001), sep=" = ")
    1.00004 − 0.01·0.001 = 1.00003
    """
    with np.errstate(all="ignore"):
        new = weight - rate * gradient
    step = combine("*", literal(rate), literal(gradient, digits))
    needed = text.digits_to_tell(weight, new, digits)
    numbers = combine("-", literal(weight, needed), step)
    return _sharpened(numbers, new, needed), literal(new, needed)


def enough_digits(
    compute: Callable[..., Any], numbers: Sequence[Any], result: Any, digits: int = 4
) -> int:
    """How many digits ``numbers`` need for ``compute(*numbers)`` to give ``result``.

    >>> enough_digits(np.floor, [2.99999], 2)
    6
    """
    for more in range(digits, _ALL + 1):
        with np.errstate(all="ignore"):
            if _agrees(compute(*(text.rounded(x, more) for x in numbers)), result, digits):
                return more
    return digits


def exact_digits(x: Any) -> int:
    """The fewest digits that show ``x`` in full, as a given number must be.

    >>> exact_digits(1000000.5), exact_digits(np.float32(0.1))
    (8, 1)
    """
    x = np.asarray(x)
    enough = (d for d in range(1, _ALL) if np.all(text.rounded(x, d).astype(x.dtype) == x))
    return next(enough, _ALL)


def is_false(numbers: Formula, result: Any, digits: int = 4) -> bool:
    """Whether a reader who works ``numbers`` out gets something other than ``result``."""
    try:
        return not _agrees(evaluate(numbers), result, digits)
    except NoValue:
        return False


def _agrees(found: Any, result: Any, digits: int) -> bool:
    """Whether they differ by no more than rounding to ``digits`` explains."""
    noise = 16 * float(np.finfo(np.result_type(result, np.float32)).eps)
    tolerance = max(10.0 ** (1 - digits), noise)
    with np.errstate(all="ignore"):
        return np.allclose(found, text.rounded(result, digits), tolerance, 0, equal_nan=True)


def _sharpened(numbers: Formula, result: Any, digits: int) -> Formula:
    """Give all the numbers more digits until the equation holds; then take back what is spare."""
    if not is_false(numbers, result, digits):
        return numbers
    names = dict.fromkeys(f.name for f in numbers.walk() if f.kind in ("number", "array"))

    def suffices(precision: dict[str, int]) -> bool:
        return not is_false(_with_precision(numbers, precision), result, digits)

    candidates = (dict.fromkeys(names, more) for more in range(digits + 1, _ALL + 1))
    precision = next(filter(suffices, candidates), None)
    if precision is None:  # rounding is not the cause, as with the convention that 0·∞ is 0
        return numbers
    for name in names:
        if suffices(precision | {name: 0}):
            precision[name] = 0
    return _with_precision(numbers, precision)


def _with_precision(f: Formula, precision: dict[str, int]) -> Formula:
    if f.kind in ("number", "array"):
        return replace(f, digits=max(f.digits, precision[f.name]))
    if f.is_symbol:
        return f
    return f.with_parts(lambda part: _with_precision(part, precision))
