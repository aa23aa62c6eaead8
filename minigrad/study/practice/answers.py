"""An answer as a learner writes it, read as numbers that remember how many digits they had."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.value import Value

BLANK = "." * 10
_LONGEST = 10_000  # characters in one answer

# What people and their editors write, and its plain form. They are applied in this order.
_SPELLINGS = [
    (r"\.{2,}|…|\\[lc]?dots|[\u200b-\u200f\ufeff✓✔]", ""),
    (r"[−–—‐‑‒]", "-"),
    (r"<br ?/?>|\\\\|\\cr\b|\n", ";"),
    (r"&nbsp;|&amp;|&|\\[,;! ]", " "),
    (r"\\left|\\right|[$`]|\*\*(?![-\d(])", ""),
    (r"\\begin\{[bp]?matrix}", "["),
    (r"\\end\{[bp]?matrix}", "]"),
    (r"\\[dt]?frac\{([^{}]*)}\{([^{}]*)}", r"\1/\2"),
    (r"\\infty|∞", "inf"),
    (r"\\([][_*-])", r"\1"),
    (r"\[[\d, ]+]:", ""),  # the index before each row of a tensor, as the key prints it
    (r"(?:ᵀ|\^\{?(?:T|\\top)}?|\.T)\s*$", "'"),
    (r"[⁻⁺]?[⁰¹²³⁴-⁹]+", r"^\g<0>"),
    (
        r" *(?:[×x*·⋅]|\{?\\times}?|\\cdot) *10 *(?:\^|\*\*) *[({]?([-+⁻⁺]?[\d⁰¹²³⁴-⁹]+)[)}]?",
        r"e\1",
    ),
    (r"(?<=\d)(?=[¼-¾⅐-⅞])", "?"),  # 1½ must not turn into 11/2
]
_EQUALS = r"=|≈|≃|~|\\approx"
_NEXT_ENTRY = rf"[,;](?=\s*[^\W\d][\w\[\]]*\s*(?:{_EQUALS}))"  # as in z0 = 2, z1 = 4
_DECIMAL = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|nan"
_NUMBER = re.compile(rf"([-+]?)({_DECIMAL})(?:/([-+]?(?:{_DECIMAL})))?")


class Answer(NamedTuple):
    """The numbers that a learner wrote, and the worth of the last digit of each."""

    numbers: Any
    unit: Any


class UnreadError(ValueError):
    """An answer that is not numbers. Its message says why."""


def is_blank(given: Any) -> bool:
    if isinstance(given, str):
        return not re.sub(r"[\s._…\\]", "", given)
    return given is None or given is ...


def read_answer(given: Any, shape: tuple[int, ...]) -> Answer:
    """Read a number, an array or a text. It gets the ``shape`` of the question if it fits that.

    >>> print(*read_answer("y − t ≈ −3.8×10⁻¹", ()))
    -0.38 0.01
    """
    if isinstance(given, str):
        entries = _typed_entries(given, shape)
    else:
        entries = np.array(_without_values(given), object)
    read = np.array([_number(entry) for entry in entries.flat]).reshape(-1, 2)
    written = shape if _fits(entries.shape, shape) else entries.shape
    return Answer(read[:, 0].reshape(written)[()], read[:, 1].reshape(written)[()])


def _without_values(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return [_without_values(entry) for entry in given]
    return given.data if isinstance(given, Value) else given


def _fits(written: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """A flat list is read row by row. Axes of length 1 matter only from matrix to matrix."""
    if len(written) < 2:
        return bool(np.prod(written) == np.prod(shape))
    if len(written) == len(shape) == 2:
        return written == shape
    axes = [n for n in shape if n != 1]
    as_rows = [int(np.prod(axes[:-1])), *axes[-1:]]  # how typed text gives a tensor of three axes
    return [n for n in written if n != 1] in (axes, as_rows)


def _typed_entries(typed: str, shape: tuple[int, ...]) -> Any:
    """An array with the text of each entry."""
    if len(typed) > _LONGEST:
        raise UnreadError(f"it has more than {_LONGEST:,} characters")
    size = int(np.prod(shape))
    result = _last_side(_in_plain_signs(typed))
    if identity := re.fullmatch(r"(-?[\d./]*) ?[*·]? ?I", result):
        factor = identity[1] + "1" * (identity[1] in ("", "-"))
        return _diagonal([factor] * size)
    if diagonal := re.fullmatch(r"diag ?(\(.*\))", result):
        return _diagonal(_rows(diagonal[1]).ravel())
    if size == 1 and not re.search(r"[1-9]\d{0,2},\d{3}\b(?<!\d{4},\d{3})", result):
        result = re.sub(r"(?<=\d),(?=\d)", ".", result)  # in one number, it is a decimal comma
    entries = _rows(result.removesuffix("'"))
    if entries.size != size and re.search(r"\d,\d", result) and entries.ndim < 2:
        raise UnreadError("write decimals with a point, and no comma in thousands")
    return entries.T if result.endswith("'") else entries


def _in_plain_signs(typed: str) -> str:
    typed = typed.strip()
    for spelling, plain in _SPELLINGS:
        typed = re.sub(spelling, plain, typed)
    return unicodedata.normalize("NFKC", typed).replace("⁄", "/").replace("−", "-")


def _last_side(typed: str) -> str:
    """The result at the end of some working, without the bold or the full stop around it."""
    sides = (re.split(_EQUALS, part)[-1] for part in re.split(_NEXT_ENTRY, typed))
    return ", ".join(side.strip("_* ;\t").removesuffix(".").strip("_* ") for side in sides)


def _diagonal(entries: Any) -> Any:
    return np.where(np.eye(len(entries), dtype=bool), np.array(entries, object), "0")


def _rows(typed: str) -> Any:
    """Entries between commas or spaces, in rows between brackets or semicolons."""
    typed = re.sub(r"\( *([^(),; ]+) *\)", r"\1", typed)  # as in −(0.38) and (1)/(2)
    typed = " ".join(typed.split())
    if re.search(r"[\d.] [-+] ", typed):
        raise UnreadError("work the sum out, and end with = and its result")
    typed = re.sub(r" ?/ ?|- ", lambda sign: sign[0].strip(), typed)
    lines = (re.findall(r"[^ ,]+", line) for line in re.split(r"[][();]", typed))
    rows = [row for row in lines if row]
    if not rows:
        raise UnreadError("it has no number")
    if len(set(map(len, rows))) > 1:
        raise UnreadError("it is not one number, or rows of numbers that are equally long")
    is_nested = re.search(r"[\[(] ?[\[(]", typed)
    is_flat = len(rows) == 1 or len(rows[0]) == 1
    entries = np.array(rows, object)
    return entries.ravel() if is_flat and not is_nested else entries


def _number(entry: Any) -> tuple[float, float]:
    """A number, and the worth of its last digit."""
    if isinstance(entry, bool | np.bool_):
        entry = int(entry)
    typed = str(entry).lower()
    if not isinstance(entry, str):
        typed = typed.removesuffix(".0")  # that is Python's digit, and not the learner's
    match = _NUMBER.fullmatch(typed)
    if not match or (match[3] and float(match[3]) == 0):
        raise UnreadError("it is not a number such as -0.38, 2e-3 or 3/8")
    sign, digits, divisor = match.groups()
    if divisor:
        return _number(float(sign + digits) / float(divisor))
    number = float(sign + digits)
    if not np.isfinite(number) or number == 0:
        return number, 1.0
    if digits.isdecimal():  # 1200 may be 1234 to two digits
        return number, 10.0 ** (len(digits) - len(digits.rstrip("0")))
    return number, 10.0 ** int(Decimal(digits).as_tuple().exponent)
