"""`descent`, and what it returns."""

import os
from collections.abc import Callable
from typing import Any

from minigrad.colours import Theme, theme_named
from minigrad.nn.checks import count
from minigrad.optim import SGD
from minigrad.plots import as_png, chart
from minigrad.study.descent.paths import Landscape, Path, paths_of
from minigrad.study.descent.plot import draw_descent
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.maths.text import number, printable

_MOST_ROWS = 24  # of one table: a longer one leaves its middle out


def descent(
    f: Callable[..., Any],
    start: Any,
    optimizers: Any = SGD,
    steps: int = 20,
    *,
    lr: float = 0.1,
    digits: int = 4,
    theme: str = "light",
) -> "Descent":
    """Let optimizers walk down ``f(x)`` or ``f(x, y)``. Print the result, or plot it.

    ``optimizers`` is one, a list of them, or a dict that names them. Each is a class, which gets
    the rate ``lr``, or a function such as ``lambda p: optim.SGD(p, lr=0.1, momentum=0.9)``.

    >>> print(mg.descent(lambda w: (w - 3) ** 2, 1.0, steps=2, lr=0.25))
    SGD, lr=0.25
    step    w     f  ∂f/∂w
       0    1     4     −4
       1    2     1     −2
       2  2.5  0.25     −1
    """
    landscape, colours = Landscape(f, start), theme_named(theme)
    paths = paths_of(landscape, optimizers, lr, count("steps", steps, 0))
    return Descent(landscape, paths, count("digits", digits), colours)


class Descent:
    """``paths`` has each optimizer's `points`, `values` and `gradients`, a row for each step."""

    def __init__(
        self, landscape: Landscape, paths: dict[str, Path], digits: int, theme: Theme
    ) -> None:
        self.paths = paths
        self._landscape, self._digits, self._theme = landscape, digits, theme

    def plot(self, path: str | os.PathLike[str] | None = None, *, ax: Any = None) -> Any:
        """Draw the paths on ``ax`` or on a new figure, save that to ``path``, return the axes."""
        with chart(path, ax) as ax:
            draw_descent(ax, self._landscape, self.paths, self._theme)
        return ax

    def _repr_png_(self) -> bytes | None:
        return as_png(self.plot)

    def __repr__(self) -> str:
        return for_terminal("\n\n".join(self._table(*item) for item in self.paths.items()))

    def _table(self, name: str, path: Path) -> str:
        names = self._landscape.names
        rows = [["step", *names, "f", *(f"∂f/∂{x}" for x in names)]]
        for step, (point, value, gradient) in enumerate(zip(*path[:3], strict=True)):
            rows.append([str(step), *(number(x, self._digits) for x in (*point, value, *gradient))])
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS // 2 : -3] = [["⋮"] * len(rows[0])]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        if path.has_diverged:
            lines.append("It has diverged, or left the function's domain: try a lower rate.")
        return "\n".join([printable(name), *lines])
