"""Breaks a long formula into lines, at its loosest signs, in text and in LaTeX."""

import re
from collections.abc import Callable
from typing import NamedTuple

from minigrad.study.maths.terminal import columns


class _Break(NamedTuple):
    place: int  # where the next line would begin
    depth: int  # how many brackets are open there
    tightness: int  # of the sign that follows


_SIGNS = "relation", "sum", "product"  # from the loosest to the tightest
_TEXT = re.compile(r"(?P<open>[(\[])|(?P<close>[)\]])|(?P<sum> [+−] )|(?P<product> [·⊙⋆] )")
_LATEX = re.compile(
    r"(?P<open>\\left(?![a-z]))|(?P<close>\\right(?![a-z]))|(?P<group>\{|\\begin)|(?P<end>\}|\\end)"
    r"|(?P<relation> = )|(?P<sum> [+-] )"
    r"|(?P<product> (\\;|\\cdot|\\odot|\\oslash|\\star)|(?<=,) )|\\."
)


def text_lines(shown: str, room: float) -> list[str]:
    return [shown[a.place : b.place].strip() for a, b in _spans(shown, _TEXT, columns, room)]


def latex_lines(latex: str, room: float) -> list[str]:
    r"""A \left and its \right must share a line, so a break between them adds invisible ones."""
    return [
        r"\left. " * start.depth + latex[start.place : end.place].strip() + r" \right." * end.depth
        for start, end in _spans(latex, _LATEX, latex_width, room)
    ]


def _spans(
    shown: str, tokens: re.Pattern[str], width: Callable[[str], float], room: float
) -> list[tuple[_Break, _Break]]:
    start, last = _Break(0, 0, 0), _Break(len(shown), 0, 0)
    breaks = _breaks(shown, tokens) if width(shown) > room else []
    spans = []
    while breaks and width(shown[start.place :]) > room:
        fitting = []
        for place in breaks:
            if (length := width(shown[start.place : place.place])) > room:
                break
            fitting.append((length < room / 4, place.depth, place.tightness, -place.place, place))
        end = min(fitting)[-1] if fitting else breaks[0]
        spans.append((start, end))
        start, breaks = end, breaks[breaks.index(end) + 1 :]
    return [*spans, (start, last)]


def _breaks(shown: str, tokens: re.Pattern[str]) -> list[_Break]:
    """The places between the signs' operands, except inside a fraction, a matrix or the like."""
    found, depth, groups = [], 0, 0
    for token in tokens.finditer(shown):
        kind = token.lastgroup
        depth += (kind == "open") - (kind == "close")
        groups += (kind == "group") - (kind == "end")
        if kind in _SIGNS and not groups:
            found.append(_Break(token.start(), depth, _SIGNS.index(kind)))
    return found


_MATRIX = re.compile(r"\\begin\{bmatrix\}(.*?)\\end\{bmatrix\}")
_SILENT = re.compile(r"\\(left|right|text|texttt|mathrm|nolimits|hat|dot|bar|tilde)(?![a-z])|[ ^_]")


def latex_width(latex: str) -> float:
    """About how wide LaTeX sets some maths, in digits."""
    latex = _MATRIX.sub(lambda match: "0" * _matrix_width(match[1]), latex)
    latex = re.sub(r" (\\;)?\\cdot(\\;)? ", lambda match: "000" if match[1] else "00", latex)
    latex = re.sub(r" ([-+=<>]|\\[a-z]+) |\\sum", "000", latex)
    widths: list[list[float]] = [[0.0]]  # for each open brace, those of the pieces in it so far
    fractions: list[tuple[int, int]] = []  # the depth of each open fraction, and where it began
    for token in re.findall(r"\\[a-zA-Z]+|\\.|.", _SILENT.sub("", latex)):
        if token == "{":
            widths.append([])
        elif token == "}" and len(widths) > 1:
            inner = sum(widths.pop())
            widths[-1].append(inner)
            if fractions and fractions[-1] == (len(widths), len(widths[-1]) - 2):
                fractions.pop()
                widths[-1][-2:] = [max(widths[-1][-2:]) + 0.5]
        elif token == r"\frac":
            fractions.append((len(widths), len(widths[-1])))
        elif not token.isascii():
            widths[-1].append(10)  # pdfLaTeX may have to print it as [U+6743]
        else:
            widths[-1].append(1.6 if token.isupper() or token in "mw-" else 1.1)
    return sum(map(sum, widths))


def _matrix_width(body: str) -> int:
    rows = [row.split("&") for row in body.split("\\\\")]
    return round(sum(max(map(latex_width, column)) + 2 for column in zip(*rows, strict=True)))
