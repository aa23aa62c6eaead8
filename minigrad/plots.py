"""What every chart needs: matplotlib on first use, one look, and a safe way to a file."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from minigrad.files import replacing


@contextmanager
def chart(path: str | os.PathLike[str] | None, ax: Any = None) -> Iterator[Any]:
    """Yield ``ax`` or the axes of a new figure, with steps along x; then save it to ``path``."""
    try:
        from matplotlib import figure, pyplot, ticker
    except ImportError as error:
        raise ImportError("plotting needs matplotlib: pip install matplotlib") from error
    if ax is None:  # a figure that only goes to a file needs no window
        ax = _new_axes(pyplot.figure if path is None else figure.Figure)
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    yield ax
    if path is not None:
        with replacing(path) as draft:
            ax.figure.savefig(draft, dpi=150, format=draft.suffix[1:] or "png")


def as_png(plot: Callable[..., Any]) -> bytes | None:
    """For a `_repr_png_`: what ``plot(ax=...)`` draws, or None if there is no matplotlib."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        return None
    ax = _new_axes(Figure)
    plot(ax=ax)
    picture = io.BytesIO()
    ax.figure.savefig(picture, dpi=100, format="png")
    return picture.getvalue()


def _new_axes(make_figure: Callable[..., Any]) -> Any:
    return make_figure(figsize=(6.4, 4), layout="constrained").subplots()
