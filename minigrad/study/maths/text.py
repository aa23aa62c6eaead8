"""Numbers as people write them, and users' text made safe for terminals and Markdown."""

import itertools
import math
import re
from typing import Any

import numpy as np

TINY = 6  # a tensor with at most so many entries is shown in full
_CONTROL = re.compile(  # with those that turn the rest of a line from right to left
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(name: str) -> str:
    """Control characters would steer a terminal or spoil a file, so they are spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], name)


def number(x: Any, digits: int = 4) -> str:
    """A number to some significant digits, however small it is.

    >>> number(-0.133085), number(3.2e-11), number(123456.7)
    ('−0.1331', '3.2e-11', '123457')
    """
    x = float(x)
    if math.isnan(x):
        return "NaN"
    text = _decimal(abs(x), digits)
    text = re.sub(r"e\+?(-?)0*", r"e\1", text).replace("inf", "∞")
    return "−" + text if x < 0 else text


def _decimal(x: float, digits: int) -> str:
    """1234567 keeps its digits, since 1.235e6 would be no shorter."""
    if 10**digits - 1 < abs(x) < 1e7:
        return f"{x:.0f}"
    if digits >= 17:  # the shortest text that gives this very float: 0.1, not 0.10000000000000001
        return repr(x).removesuffix(".0")
    return f"{x:.{digits}g}"


def rounded(x: Any, digits: int) -> Any:
    """The numbers that `numbers` prints. A tensor too large to be printed stays as it is."""
    return each_rounded(x, digits) if np.ndim(x) == 0 or is_tiny(x) else x


def each_rounded(x: Any, digits: int) -> Any:
    """Every entry as `number` prints it."""
    entries = [np.float64(_decimal(float(entry), digits)) for entry in np.ravel(x)]
    return np.reshape(entries, np.shape(x))[()]


def digits_as_typed(x: Any) -> int:
    """Digits for a number in a program: all of 1.0000001, but only six of 1/3.

    >>> [number(x, digits_as_typed(x)) for x in (1.0000001, 1 / 3, 1 + 1e-7 / 3)]
    ['1.0000001', '0.333333', '1.000000033']
    """
    if np.ndim(x):
        return max(map(digits_as_typed, np.ravel(x))) if is_tiny(x) else 6
    typed = str(x) if isinstance(x, np.float32) else f"{float(x):.15g}"
    if (count := _significant(typed)) <= 12:
        return max(count, 6)
    # Cut short, it must not look like a round number.
    digits = next(d for d in range(6, 16) if _significant(f"{float(x):.{d}g}") > 4)
    return digits if digits == 6 else digits + 1


def _significant(decimal: str) -> int:
    return len(re.sub(r"e.*|\D", "", decimal).strip("0"))


def digits_to_tell(old: Any, new: Any, digits: int) -> int:
    """``digits``, or more if it takes more to show that a weight has changed.

    >>> number(0.14996179, digits_to_tell(0.15, 0.14996179, 4))
    '0.149962'
    """
    differs = [numbers(old, d) != numbers(new, d) for d in range(digits, 17)]
    if differs[0]:
        return digits
    # One digit more than the first that differs, and one at which they still do
    pairs = enumerate(itertools.pairwise(differs), digits + 1)
    return next((d for d, pair in pairs if all(pair)), digits)


def factor(x: Any, digits: int = 4) -> str:
    """`numbers` as they stand in a product or a sum: a negative scalar is in brackets."""
    return f"({number(x, digits)})" if not np.ndim(x) and x < 0 else numbers(x, digits)


def shape_text(shape: tuple[int, ...]) -> str:
    return str(tuple(map(int, shape)))


def norm(x: Any) -> float:
    """The Euclidean length of all the entries, even where their squares would overflow."""
    sizes = np.abs(np.asarray(x, np.float64))
    largest = float(sizes.max(initial=0))
    return largest * float(np.linalg.norm(sizes / largest)) if 0 < largest < math.inf else largest


def is_tiny(x: Any) -> bool:
    return bool(0 < np.size(x) <= TINY and np.ndim(x) <= 2)


def is_grid(x: Any, entries: int) -> bool:
    """Whether it is a small vector or matrix, but for leading axes of length one."""
    shape = np.shape(x)
    return (
        bool(shape) and 0 < math.prod(shape) == math.prod(shape[-2:]) <= entries and shape[-1] <= 8
    )


def numbers(x: Any, digits: int = 4) -> str:
    """A scalar, the entries of a tiny tensor, or the shape and norm of a larger one.

    >>> numbers(np.array([1, -0.5])), numbers(np.ones((3, 3)))
    ('[1, −0.5]', 'shape (3, 3), norm 3')
    """
    if np.ndim(x) == 0:
        return number(x, digits)
    if is_tiny(x):
        return all_entries(x, digits)
    return f"shape {shape_text(x.shape)}, norm {number(norm(x), digits)}"


def all_entries(x: Any, digits: int = 4) -> str:
    """A vector or a matrix in full, without any leading axes of length one."""
    if x.ndim > 2:
        return all_entries(x[0], digits)
    shown = (all_entries(row, digits) if x.ndim > 1 else number(row, digits) for row in x)
    return f"[{', '.join(shown)}]"


def markdown_text(text: str) -> str:
    r"""Any text as one line of Markdown that shows as typed, also in a table.

    >>> print(markdown_text("<b> *a*"))
    &lt;b&gt; \*a\*
    """
    text = re.sub(r"[\\`*_\[\]#|~$]", r"\\\g<0>", text)
    for sign, entity in ("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\n", "<br>"):
        text = text.replace(sign, entity)
    return text
