"""Sets prose, equations and tables as terminal text, as Markdown and as LaTeX."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.study.explain.breaking import latex_lines, latex_width, text_lines
from minigrad.study.explain.equation import Block, Bullets, Equation, Table, shape_word
from minigrad.study.maths import latex, text
from minigrad.study.maths.formula import Formula, literal, matrix
from minigrad.study.maths.terminal import columns

__all__ = ["Block", "Table", "as_text", "as_markdown", "as_latex", "latex_document"]

_TEXT_WIDTH = 100  # characters in a line, beyond which an equation is broken
_LATEX_WIDTH = 56  # digits that fit across a slide, which is narrower than a page or a notebook
_GRID = 16  # the most entries of a value that are shown
_ROWS = 12  # in one LaTeX table, which cannot break across pages
# Sets a box that holds a table or a wide matrix, shrunk if it would run off the page.
_FITTED = r"\centering\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi"


class _Setting(NamedTuple):
    """How one format writes a formula, measures it and breaks it."""

    write: Callable[[Formula], str]
    width: Callable[[str], float]
    broken: Callable[[str, float], list[str]]
    relations: dict[str, str]
    indent: str


def _in_text(f: Formula) -> str:
    """A matrix that is too large for one line gets a line for each row, in columns."""
    if f.kind != "matrix" or f.value.size <= max(text.TINY, f.shape[-1]):
        return f.text
    rows = [[text.number(x, f.digits) for x in row] for row in f.value.reshape(-1, f.shape[-1])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "[[" + "],\n    [".join(", ".join(map(str.rjust, row, widths)) for row in rows) + "]]"


_TEXT = _Setting(_in_text, columns, text_lines, {"=": "=", "←": "←"}, "  ")
_LATEX = _Setting(lambda f: f.latex, latex_width, latex_lines, {"=": "=", "←": r"\gets"}, r"\quad ")


def _is_shown(value: Any) -> bool:
    return not np.ndim(value) or text.is_grid(value, _GRID)


def _sides(equation: Equation, digits: int) -> list[Formula]:
    """The forms of an equation, and its value. A form that adds nothing is left out."""
    forms = list(equation.forms)
    if equation.shows_value and _is_shown(equation.value):
        write = matrix if np.ndim(equation.value) else literal
        forms.append(write(equation.value, equation.digits or digits))
    distinct = {form.text.replace(" ", ""): form for form in forms}
    return [form for form in distinct.values() if form.text != equation.name.text]


def _lines(equation: Equation, digits: int, setting: _Setting, room: float) -> list[str]:
    """The right-hand side of an equation, line by line."""
    sides = _sides(equation, digits)
    relations = [setting.relations[equation.relation], *["="] * len(sides)]
    pieces = [f"{sign} {setting.write(f)}" for sign, f in zip(relations, sides, strict=False)]

    def fits(*pieces: str) -> bool:
        line = " ".join(pieces)
        return setting.width(line) <= room and "\n    [" not in line

    if not pieces or (fits(*pieces) and not (equation.stacked and len(pieces) > 3)):
        return [" ".join(pieces)]
    lines: list[str] = []
    for side, piece in zip(sides, pieces, strict=True):
        is_value = side is sides[-1] and side.kind in ("number", "array", "matrix")
        if is_value and lines and fits(lines[-1], piece):
            lines[-1] += f" {piece}"
        elif side.kind == "matrix":
            lines += piece.replace("\n ", "\n").split("\n")
        else:
            first, *rest = setting.broken(piece, room - 2)
            lines += [first, *(setting.indent + line for line in rest)]
    return lines


def _remarks(equation: Equation, digits: int) -> list[str]:
    """What stands under an equation: the shapes of its tensors, and its notes."""
    shape = np.shape(equation.value)
    is_hidden = equation.shows_value and not _is_shown(equation.value)
    facts = []
    if equation.shapes and len(equation.shapes.text) < _TEXT_WIDTH - 30:
        facts.append(f"shapes: {equation.shapes} → {shape_word(shape)}")
    elif is_hidden and equation.shows_shape:
        facts.append(f"shape: {shape_word(shape)}")
    if is_hidden:
        facts.append(f"norm {text.number(text.norm(equation.value), digits)}")
    return [", ".join(facts), *equation.notes] if facts else list(equation.notes)


def as_text(blocks: Sequence[Block], digits: int) -> str:
    shown, was_short = "", False
    for block in blocks:
        if isinstance(block, Equation):
            piece = _text_equation(block, digits)
        elif isinstance(block, Bullets):
            wrapper = textwrap.TextWrapper(_TEXT_WIDTH, "- ", "  ")
            piece = "\n".join(map(wrapper.fill, block.sentences))
        else:
            piece = block if isinstance(block, str) else _text_table(block)
        is_short = isinstance(block, Equation) and "\n" not in piece
        shown += ("\n" if is_short and was_short else "\n\n") + piece
        was_short = is_short
    return shown[2:]


def _text_equation(equation: Equation, digits: int) -> str:
    name = equation.name.text
    margin = " " * columns(name.rsplit("\n")[-1])
    lines = _lines(equation, digits, _TEXT, max(_TEXT_WIDTH - len(margin) - 1, _TEXT_WIDTH / 2))
    lines += [f"  {remark}" for remark in _remarks(equation, digits)]
    return (f"{name} " + f"\n{margin} ".join(lines)).rstrip()


def _text_table(table: Table) -> str:
    rows = [list(map(str, row)) for row in (table.header, *table.rows)]
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["─" * width for width in widths])
    padded = (
        [cell + " " * (width - columns(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _aligned(equation: Equation, digits: int) -> tuple[str, bool]:
    """The lines of an equation in LaTeX, and whether they are sure to fit."""
    name = equation.name.latex
    if latex_width(name) > _LATEX_WIDTH / 3:  # a long name gets a line of its own
        lines = [name, *_lines(equation, digits, _LATEX, _LATEX_WIDTH)]
        name = ""
    else:
        lines = _lines(equation, digits, _LATEX, _LATEX_WIDTH - latex_width(name))
    fits = latex_width(name) + max(map(latex_width, lines)) <= _LATEX_WIDTH
    return f"{name} &".lstrip() + " \\\\\n&".join(lines), fits


def as_markdown(blocks: Sequence[Block], digits: int) -> str:
    pieces = []
    for block in blocks:
        if isinstance(block, str):
            pieces.append(text.markdown_text(block))
        elif isinstance(block, Equation):
            lines = latex.for_markdown(_aligned(block, digits)[0])
            pieces.append(f"$$\n\\begin{{aligned}}\n{lines}\n\\end{{aligned}}\n$$")
            pieces += map(text.markdown_text, _remarks(block, digits))
        elif isinstance(block, Bullets):
            pieces.append("\n".join(f"- {text.markdown_text(line)}" for line in block.sentences))
        else:
            rows = [block.header, ["---"] * len(block.header), *block.rows]
            pieces.append("\n".join(f"| {' | '.join(map(_markdown_cell, r))} |" for r in rows))
    return "\n\n".join(pieces) + "\n"


def _markdown_cell(cell: Formula | str) -> str:
    if isinstance(cell, str):
        return text.markdown_text(cell)
    return f"${latex.for_markdown(cell.latex)}$"


def as_latex(blocks: Sequence[Block], digits: int) -> str:
    pieces = []
    for block in blocks:
        if isinstance(block, str):
            pieces.append(rf"\par\medskip{{\raggedright {_latex_cell(block)}\par}}")
        elif isinstance(block, Equation):
            pieces.append(_latex_equation(block, digits))
            pieces += [
                rf"{{\small\centering {_latex_cell(remark)}\par}}"
                for remark in _remarks(block, digits)
            ]
        elif isinstance(block, Bullets):
            items = (rf"\item {_latex_cell(line)}" for line in block.sentences)
            pieces += [r"\begin{itemize}\small\raggedright", *items, r"\end{itemize}"]
        else:
            starts = range(0, len(block.rows), _ROWS)
            pieces.append(r"\par\nopagebreak")  # from its heading, but not between its parts
            pieces += [_latex_table(block.header, block.rows[i : i + _ROWS]) for i in starts]
    body = "\n".join(pieces) + "\n"
    if any(
        row.count("&") >= 10 for row in body.split("\\\\")
    ):  # amsmath stops at matrices of ten columns
        body = "\\setcounter{MaxMatrixCols}{20}\n" + body
    return "".join(map(_stand_in, sorted(set(re.findall(r"[^\x00-\x7f]", body))))) + body


def _latex_equation(equation: Equation, digits: int) -> str:
    lines, fits = _aligned(equation, digits)
    if fits:
        return f"\\begin{{align*}}\n{lines}\n\\end{{align*}}"
    box = f"\\sbox0{{$\\begin{{aligned}}\n{lines}\n\\end{{aligned}}$}}"
    return rf"\par\medskip{{{box}{_FITTED}\par}}\medskip"


def _stand_in(sign: str) -> str:
    """pdfLaTeX stops at a character that it has no font for, such as 权. Give it the code point."""
    name = rf"u8:\detokenize{{{sign}}}\endcsname"
    return rf"\ifcsname {name}\else\expandafter\def\csname {name}{{[U+{ord(sign):04X}]}}\fi" + "\n"


def _latex_table(header: Sequence[str], rows: Sequence[Sequence[Formula | str]]) -> str:
    first, *others = (
        " & ".join(_latex_lines_in_cell(cell) for cell in row) + r" \\" for row in (header, *rows)
    )
    opening = rf"\par\medskip{{\small\sbox0{{\begin{{tabular}}{{{'l' * len(header)}}}"
    spaced = [rf"\noalign{{\vskip 1.5ex}} {row}" for row in others]
    return "\n".join([opening, rf"{first} \hline", *spaced, r"\end{tabular}}" + _FITTED + r"\par}"])


def _latex_lines_in_cell(cell: Formula | str) -> str:
    lines = [] if isinstance(cell, str) else latex_lines(cell.latex, _LATEX_WIDTH * 0.6)
    if len(lines) < 2:
        return _latex_cell(cell)
    return r"$\begin{aligned}[t] &" + r" \\ &\quad ".join(lines) + r"\end{aligned}$"


def _latex_cell(cell: Formula | str) -> str:
    if isinstance(cell, Formula):
        return rf"$\displaystyle {cell.latex}$"
    words = cell.split(" ")  # one by one, so that a line can break between them
    plain = re.compile("[A-Za-z0-9.,:]*").fullmatch
    return " ".join(word if plain(word) else f"${latex.upright(word)}$" for word in words)


def latex_document(body: str) -> str:
    """A whole file around `as_latex`."""
    preamble = [r"\documentclass{article}", r"\usepackage{amsmath,graphicx}"]
    preamble += [r"\usepackage[margin=18mm]{geometry}", r"\allowdisplaybreaks"]
    preamble += [r"\usepackage[T1]{fontenc}"] * (not body.isascii())
    return "\n".join([*preamble, r"\begin{document}", body + r"\end{document}", ""])
