"""Graphviz's SVG, made to fit a browser's window or a notebook's cell."""

import re

_SIZE = re.compile(r'<svg [^>]*?width="(\d+)pt" height="(\d+)pt"')
_VIEW_BOX = re.compile(r'viewBox="[^"]*"')
_LEAST_WIDTH = 1600  # points that a cell's width stands for, or a small picture would be huge

#: Pixels for each point, in a notebook. The natural size suits a slide.
IN_A_NOTEBOOK = 0.65


def for_browsers(svg: str) -> str:
    """Make the picture fit the window, and drop the ids that would show as tooltips."""
    svg = svg.replace("<svg ", '<svg style="max-width: 100%; max-height: 100vh" ', 1)
    return re.sub(r"<title>.*</title>\r?\n", "", svg)


def size_of(svg: str) -> tuple[int, int]:
    """The width and the height, in points."""
    found = _SIZE.search(svg)
    assert found is not None
    return int(found[1]), int(found[2])


def for_a_cell(svg: str) -> str:
    """JupyterLab wraps an SVG in an <img> and heeds no style. One with no size fills the cell."""
    width, height = size_of(svg)
    view_box = f'viewBox="0 0 {max(width, _LEAST_WIDTH)} {height}"'
    return _VIEW_BOX.sub(view_box, _SIZE.sub("<svg", svg, count=1), count=1)
