"""The curve or the contours of a function, with the paths of optimizers on top."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from minigrad.colours import Theme
from minigrad.study.descent.paths import Landscape, Path

_GRID = 120  # points along each axis
_LEVELS = 14
_FONT = 13  # points: about 18 px on a slide
_RUNAWAY = 3  # a path that diverges is followed to so many times the extent of its first step


def draw_descent(ax: Any, landscape: Landscape, paths: Mapping[str, Path], theme: Theme) -> None:
    shown = {name: _in_view(path) for name, path in paths.items()}
    spans = [_span(column) for column in np.concatenate([p for p, _ in shown.values()]).T]
    if len(spans) == 1:
        _curve(ax, landscape, spans[0], np.concatenate([v for _, v in shown.values()]), theme)
    else:
        _contours(ax, landscape, spans, theme)
    colours = cycle((theme.local, theme.gradient_bar, theme.fault, theme.ink))
    shapes = zip(cycle("os^Dv"), cycle(("-", "--", "-.", ":")), strict=False)  # never colour alone
    for name, colour, (marker, line) in zip(paths, colours, shapes, strict=False):
        points, values = shown[name]
        ys = values if len(spans) == 1 else points[:, 1]
        label = name.replace("$", r"\$").lstrip("_") + " (diverges)" * paths[name].has_diverged
        marks = {"marker": marker, "ms": 5, "markevery": max(1, len(points) // 40)}
        ax.plot(points[:, 0], ys, c=colour, ls=line, lw=1.6, label=label, **marks)
    start = points[0, 0], ys[0]
    box = {"fc": theme.paper, "ec": "none", "pad": 1}
    ax.annotate(
        "start", start, (7, 7), textcoords="offset points", size=_FONT, c=theme.ink, bbox=box
    )
    _style(ax, [*landscape.names, "f"], theme)


def _in_view(path: Path) -> tuple[Any, Any]:
    """The points and values to draw. A path that diverges must not squeeze the rest into a dot."""
    distances = np.abs(path.points - path.points[0]).max(axis=1)
    is_shown = np.isfinite(distances)
    if len(distances) > 1 and not path.values[-1] <= path.values[0]:
        is_shown &= np.maximum.accumulate(distances) <= _RUNAWAY * distances[1]
    is_shown[0] = True
    return path.points[is_shown], path.values[is_shown]


def _span(coordinates: Any) -> Any:
    low, high = coordinates.min(), coordinates.max()
    margin = 0.25 * (high - low) or 1
    return np.linspace(low - margin, high + margin, _GRID)


def _curve(ax: Any, landscape: Landscape, xs: Any, visited: Any, theme: Theme) -> None:
    heights = landscape.heights(xs[:, None])
    ax.plot(xs, heights, c=theme.muted, lw=1)
    visited = visited[np.isfinite(visited)]
    if visited.size and (rise := np.ptp(visited)):  # steep walls must not flatten the paths
        lowest = max(np.nanmin(heights, initial=visited.min()), visited.min() - rise)
        ax.set_ylim(lowest - 0.1 * rise, visited.max() + 0.4 * rise)


def _contours(ax: Any, landscape: Landscape, spans: list[Any], theme: Theme) -> None:
    xs, ys = np.meshgrid(*spans)
    heights = landscape.heights(np.column_stack([xs.ravel(), ys.ravel()])).reshape(xs.shape)
    finite = heights[np.isfinite(heights)]
    # Levels by area show a narrow valley as well as its steep walls.
    levels: Any = (
        np.unique(np.quantile(finite, np.linspace(0.07, 1, _LEVELS) ** 2)) if finite.size else []
    )
    if len(levels) > 1:
        lines = {"colors": theme.value, "linewidths": 0.9, "linestyles": "-"}
        ax.contour(xs, ys, np.ma.masked_invalid(heights), levels, **lines)


def _style(ax: Any, names: list[str], theme: Theme) -> None:
    from matplotlib.ticker import AutoLocator

    ax.figure.set_facecolor(theme.paper)
    ax.set_facecolor(theme.paper)
    ax.grid(False)
    ax.xaxis.set_major_locator(AutoLocator())
    ax.set_xlabel(names[0], size=_FONT, c=theme.ink)
    ax.set_ylabel(names[1], size=_FONT, c=theme.ink)
    ax.tick_params(labelsize=_FONT - 2, colors=theme.ink)
    ax.spines[:].set_color(theme.ink)
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    ax.legend(fontsize=_FONT - 2, labelcolor=theme.ink, frameon=False, **place)
