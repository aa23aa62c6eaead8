"""Sets prose, equations and tables as terminal text, as Markdown and as LaTeX."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minigrad.study.explain.steps import Equation, shape_word
from minigrad.study.maths import text
from minigrad.study.maths.formula import Formula, literal
from minigrad.study.maths.terminal import columns

_WIDTH = 100  # characters in a line, beyond which an equation is broken
_ROWS = 12  # in one LaTeX table, which cannot break across pages
# Sets the box that holds a table, shrunk if its last columns would fall off the page.
_FITTED = r"\centering\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi"


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Formula | str]]


Block = str | Equation | Table

#: Part of an equation: the sign in front, and a formula.
_Piece = tuple[str, Formula]


def _lines(step: Equation, digits: int) -> list[list[_Piece]]:
    """The right-hand side of an equation, line by line. A form that adds nothing is left out."""
    forms = list(step.forms)
    has_value = not np.ndim(step.value) or text.is_tiny(step.value)
    forms += [literal(step.value, step.digits or digits)] * has_value
    distinct = {form.text.replace(" ", ""): form for form in forms if form.text != step.name.text}
    pieces = [("=" if i else step.relation, form) for i, form in enumerate(distinct.values())]
    room = _WIDTH - len(step.name.text)
    if not (step.stacked and len(pieces) > 3) and _length(pieces) <= room:
        return [pieces]
    lines: list[list[_Piece]] = []
    for i, (sign, form) in enumerate(pieces):
        if has_value and 0 < i == len(pieces) - 1 and _length([*lines[-1], pieces[i]]) <= room:
            lines[-1].append((sign, form))
        elif form.kind == "+" and len(form.text) > room:
            lines.append([(sign, form.parts[0])])
            for term in form.parts[1:]:
                if _length([*lines[-1], ("+", term)]) > room:
                    lines.append([])
                lines[-1].append(("+", Formula("chain", (term,))))  # in brackets if need be
        else:
            lines.append([(sign, form)])
    return lines


def _length(pieces: list[_Piece]) -> int:
    return sum(len(form.text) + 3 for _, form in pieces)


def _remarks(step: Equation, digits: int) -> list[str]:
    """What stands under an equation: the shapes of its tensors, and its notes."""
    shape = np.shape(step.value)
    facts = []
    if step.shapes and len(step.shapes.text) < _WIDTH:
        facts.append(f"shapes: {step.shapes} → {shape_word(shape)}")
    elif shape and not text.is_tiny(step.value):
        facts.append(f"shape: {shape_word(shape)}")
    if shape and not text.is_tiny(step.value):
        facts.append(f"norm {text.number(text.norm(step.value), digits)}")
    return [", ".join(facts)] * bool(facts) + list(step.notes)


def as_text(blocks: Sequence[Block], digits: int) -> str:
    shown, was_short = "", False
    for block in blocks:
        if isinstance(block, Equation):
            piece = _text_equation(block, digits)
        else:
            piece = block if isinstance(block, str) else _text_table(block)
        is_short = isinstance(block, Equation) and "\n" not in piece
        shown += ("\n" if is_short and was_short else "\n\n") + piece
        was_short = is_short
    return shown[2:]


def _text_equation(step: Equation, digits: int) -> str:
    margin = " " * columns(step.name.text.rsplit("\n")[-1])
    lines = [
        "  " * (line[0][0] == "+") + "".join(f" {sign} {form}" for sign, form in line)
        for line in _lines(step, digits)
        if line
    ]
    lines += [f"   {remark}" for remark in _remarks(step, digits)]
    return step.name.text + f"\n{margin}".join(lines)


def _text_table(table: Table) -> str:
    rows = [list(map(str, row)) for row in (table.header, *table.rows)]
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["─" * width for width in widths])
    padded = (
        [cell + " " * (width - columns(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _aligned(step: Equation, digits: int) -> str:
    signs = {"=": "=", "←": r"\leftarrow", "+": "+"}
    lines = [
        r"\quad " * (line[0][0] == "+") + " ".join(f"{signs[s]} {form.latex}" for s, form in line)
        for line in _lines(step, digits)
        if line
    ]
    return f"{step.name.latex} &" + " \\\\\n&".join(lines)


def as_markdown(blocks: Sequence[Block], digits: int) -> str:
    pieces = []
    for block in blocks:
        if isinstance(block, str):
            pieces.append(text.markdown_text(block))
        elif isinstance(block, Equation):
            pieces.append(
                f"$$\n\\begin{{aligned}}\n{_aligned(block, digits)}\n\\end{{aligned}}\n$$"
            )
            pieces += map(text.markdown_text, _remarks(block, digits))
        else:
            rows = [block.header, ["---"] * len(block.header), *block.rows]
            pieces.append("\n".join(f"| {' | '.join(map(_markdown_cell, r))} |" for r in rows))
    return "\n\n".join(pieces) + "\n"


def _markdown_cell(cell: Formula | str) -> str:
    return text.markdown_text(cell) if isinstance(cell, str) else f"${cell.latex}$"


def as_latex(blocks: Sequence[Block], digits: int) -> str:
    pieces = []
    for block in blocks:
        if isinstance(block, str):
            pieces.append(rf"\par\medskip\noindent {_latex_cell(block)}")
        elif isinstance(block, Equation):
            pieces.append(f"\\begin{{align*}}\n{_aligned(block, digits)}\n\\end{{align*}}")
            pieces += [
                rf"{{\small\centering {_latex_cell(remark)}\par}}"
                for remark in _remarks(block, digits)
            ]
        else:
            starts = range(0, len(block.rows), _ROWS)
            pieces.append(r"\par\nopagebreak")  # from its heading, but not between its parts
            pieces += [_latex_table(block.header, block.rows[i : i + _ROWS]) for i in starts]
    body = "\n".join(pieces) + "\n"
    return "".join(map(_stand_in, sorted(set(re.findall(r"[^\x00-\x7f]", body))))) + body


def _stand_in(sign: str) -> str:
    """pdfLaTeX stops at a character that it has no font for, such as 权. Give it the code point."""
    name = rf"u8:\detokenize{{{sign}}}\endcsname"
    return rf"\ifcsname {name}\else\expandafter\def\csname {name}{{[U+{ord(sign):04X}]}}\fi" + "\n"


def _latex_table(header: Sequence[str], rows: Sequence[Sequence[Formula | str]]) -> str:
    first, *others = (" & ".join(map(_latex_cell, row)) + r" \\[2ex]" for row in (header, *rows))
    opening = rf"\par\medskip{{\small\sbox0{{\begin{{tabular}}{{{'l' * len(header)}}}"
    first = first.removesuffix("[2ex]") + r" \hline\noalign{\smallskip}"
    return "\n".join([opening, first, *others, r"\end{tabular}}" + _FITTED + r"\par}"])


def _latex_cell(cell: Formula | str) -> str:
    if isinstance(cell, Formula):
        return rf"$\displaystyle {cell.latex}$"
    words = cell.split(" ")  # one by one, so that a line can break between them
    plain = re.compile("[A-Za-z0-9.,:]*").fullmatch
    return " ".join(word if plain(word) else f"${text.latex_text(word)}$" for word in words)


def latex_document(body: str) -> str:
    """A whole file around `as_latex`."""
    preamble = [r"\documentclass{article}", r"\usepackage{amsmath,graphicx}"]
    preamble += [r"\usepackage[margin=18mm]{geometry}", r"\allowdisplaybreaks"]
    preamble += [r"\usepackage[T1]{fontenc}"] * (not body.isascii())
    return "\n".join([*preamble, r"\begin{document}", body + r"\end{document}", ""])
