"""The inside of a tensor: a grid of its entries if it is small, and else a heat map.

In both, shade is size. Zero alone has the colour of the paper, so that a dead unit stands out.
"""

from __future__ import annotations

import math
from itertools import groupby
from typing import Any

import numpy as np

from minigrad.colours import Theme, blend
from minigrad.study.maths.text import number
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.markup import clipped, fixed, holder, table, width_of
from minigrad.study.pictures.scene import Box

GRID = 6  # rows and columns, at most
MAP, MAP_ROWS = 32, 16  # the cells across a heat map, and down one that is only a sample
_SHADES = 8
GAP = -1  # the place of a cell between two slices


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A shape without its axes of length one, but with at least two axes."""
    lengths = tuple(n for n in shape if n != 1)
    return (1, 1, *lengths)[-max(2, len(lengths)) :]


def fits_a_grid(shape: tuple[int, ...]) -> bool:
    rows, columns = grid_shape(shape)
    return rows * columns > 0 and max(rows, columns) <= (GRID + 2 if rows == 1 else GRID)


def grid_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """The slices of a tensor stand one under the other."""
    *rows, columns = _squeezed(shape)
    return math.prod(rows), columns


def has_map(figure: Figure, shape: tuple[int, ...]) -> bool:
    is_grid = has_grid(figure, shape)
    return math.prod(shape) > 1 and not is_grid and figure.style.tensors != "norms"


def has_grid(figure: Figure, shape: tuple[int, ...]) -> bool:
    if math.prod(shape) <= 1 or not fits_a_grid(shape):
        return False
    is_short = math.prod(shape) <= 3 and figure.view != "layers"
    return figure.style.tensors == "grids" or is_short


def _is_sampled(shape: tuple[int, ...]) -> bool:
    """Whether a heat map leaves entries out."""
    return int(np.count_nonzero(places_shown(shape, 0) != GAP)) < math.prod(shape)


def _colours(figure: Figure, array: Any, strongest: str) -> Any:
    theme, sizes = figure.theme, np.abs(np.asarray(array, float))
    is_finite = np.isfinite(sizes)
    sizes = np.where(is_finite, sizes, 0)
    levels = np.ceil(_SHADES * (sizes / (sizes.max() or 1))).astype(int)
    return np.array(palette(theme, strongest))[np.where(is_finite, levels, -1)]


def palette(theme: Theme, strongest: str) -> list[str]:
    """The shades from zero to the largest size, and last the colour of an infinity or NaN."""
    shades = [blend(theme.paper, strongest, x) for x in (0, *np.linspace(0.18, 1, _SHADES))]
    return [*shades, blend(theme.paper, theme.fault, 0.45)]


def _column_widths(figure: Figure, box: Box) -> list[int]:
    """The same for the values and the derivative, so that one stands exactly over the other."""
    subject, columns = figure.subject, grid_shape(box.shown.shape)[1]
    if figure.blanks:  # which must not betray how long an answer is
        return [72] * columns
    arrays = [subject.value(box.shown), subject.derivative(box.shown)]
    rows = np.vstack(
        [np.reshape(subject.recorded(x), (-1, columns)) for x in arrays if x is not None]
    )
    digits = subject.asked_digits or 3
    return [max(44, *(width_of(number(x, digits)) + 8 for x in column)) for column in rows.T]


def _grid(
    figure: Figure, array: Any, key: str, strongest: str, marks: Any, blank: bool, widths: list[int]
) -> str:
    """A cell for each entry. Its key is ``key`` and its place in the flattened tensor."""
    pen, theme = figure.pen, figure.theme
    entries, marked = np.ravel(array), np.ravel(marks)
    colours = _colours(figure, entries, strongest)
    is_hidden = blank or key in pen.waiting
    cells = []
    for i, x in enumerate(entries):
        cells.append(
            pen.cell(
                " " if blank else figure.given(x, brief=True),
                f"{key}-{i}",
                ink="transparent" if is_hidden else None,
                bold=bool(marked[i]),
                bgcolor=theme.paper if is_hidden else colours[i],
                border=3 if marked[i] else 1,
                color=theme.local if marked[i] else theme.faint,
                width=widths[i % len(widths)],
                height=46 if blank else 36,
            )
        )
    slice_rows, columns = _squeezed(array.shape)[-2:]
    rows = []
    for i in range(len(cells) // columns):
        if i and i % slice_rows == 0:
            rows.append(holder(colspan=columns, height=6, cellpadding=0))
        rows.append("".join(cells[i * columns : (i + 1) * columns]))
    return table(rows, cellpadding=4)


def _heat_map(
    figure: Figure,
    array: Any,
    strongest: str,
    marks: Any,
    hidden: bool,
    room: tuple[int, int],
) -> str:
    """A picture of a tensor, at most ``room`` points wide and high."""
    theme = figure.theme
    places = places_shown(array.shape, int(np.argmax(marks)))
    colours = _colours(figure, np.ravel(array)[places], strongest)
    if hidden:
        colours[:] = theme.paper
    colours[np.ravel(marks)[places]] = theme.local
    colours[places == GAP] = theme.faint
    width = min(max(room[0] // places.shape[1], 2), 18)
    height = min(max(room[1] // places.shape[0], 1), max(width, 18 // len(places)))
    rows = []
    for row in colours.tolist():
        runs = ((colour, len(list(run))) for colour, run in groupby(row))
        cells = (holder(bgcolor=colour, **fixed(width * n, height)) for colour, n in runs)
        rows.append(holder(table(["".join(cells)], cellpadding=0)))
    extent = fixed(width * places.shape[1] + 2, height * len(places) + 2)
    return table(rows, border=1, color=theme.muted, cellpadding=0, **extent)


def places_shown(shape: tuple[int, ...], kept: int) -> Any:
    """The place in the flattened tensor that each cell of a heat map shows, ``kept`` among them.

    The last two axes make a slice, and as many slices as fit stand side by side.
    """
    *leading, height, width = _squeezed(shape)
    slices = math.prod(leading)
    first, row, column = np.unravel_index(kept, (slices, height, width))
    rows = _spread(height, MAP if max(height, width) <= MAP else MAP_ROWS, row)
    columns = _spread(width, MAP, column)
    tile = rows[:, None] * width + columns
    across = max(1, min(slices, (MAP + 3) // (len(columns) + 1)))
    down = max(1, min(slices // across, (MAP_ROWS + 3) // (len(rows) + 1)))
    start = min(int(first), slices - across * down)
    tiles = [
        np.pad(tile + (start + i) * height * width, (0, 1), constant_values=GAP)
        for i in range(across * down)
    ]
    return np.block([tiles[i * across : (i + 1) * across] for i in range(down)])[:-1, :-1]


def _spread(length: int, most: int, kept: Any) -> Any:
    """At most so many evenly spaced indices."""
    indices = np.linspace(0, length - 1, min(length, most)).round().astype(int)
    indices[np.argmin(np.abs(indices - kept))] = kept
    return indices


def shows_inside(figure: Figure, shape: tuple[int, ...]) -> bool:
    return has_grid(figure, shape) or has_map(figure, shape)


def insides(figure: Figure, box: Box, room: tuple[int, int] | None = None) -> tuple[str, str]:
    """A tensor's values and its derivative, as tables. Either is "" if it is not shown."""
    subject, theme, shown = figure.subject, figure.theme, box.shown
    if not shows_inside(figure, shown.shape):
        return "", ""
    room = room or ((112, 72) if figure.style.narrow else (128, 96))
    marks = subject.followed(shown)

    def inside(array: Any, key: str, pale: str, dark: str, blank: bool) -> str:
        if array is None:
            return ""
        if has_grid(figure, shown.shape):
            return _grid(figure, array, key, pale, marks, blank, _column_widths(figure, box))
        return _heat_map(figure, array, dark, marks, blank or key in figure.pen.waiting, room)

    is_asked = figure.blanks and not shown.is_leaf
    values = inside(subject.value(shown), f"{box.key}-value", theme.value, theme.muted, is_asked)
    ambers = theme.gradient_strong, theme.gradient_bar
    return values, inside(subject.derivative(shown), f"{box.key}-entries", *ambers, figure.blanks)


def legend(figure: Figure, *first: str) -> list[str]:
    """Remarks on how tensors are shown, after the view's own."""
    subject = figure.subject
    shapes = [box.shown.shape for box in figure.scene.boxes if box.kind != "rest"]
    mapped = [shape for shape in shapes if has_map(figure, shape)]
    said = list(first) if figure.legend else []
    if mapped and figure.legend:
        said.append("Heat maps: shade is size, and 0 is blank.")
    if (
        figure.style.tensors == "norms"
        and figure.view != "layers"
        and any(math.prod(shape) > 3 for shape in shapes)
    ):
        said.append("To save room, a tensor shows only its shape and the norm of its derivative.")
    if any(map(_is_sampled, mapped)):
        said.append("A large tensor shows a sample of its entries.")
    if subject.entry and figure.legend and any(shows_inside(figure, shape) for shape in shapes):
        said.append(f"Marked: the entries that move with {clipped(subject.wrt_symbol.text, 40)}.")
    return figure.remarks(*said)
