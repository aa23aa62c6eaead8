"""Graphviz's HTML-like labels. All text enters a label through `Pen.cell`, which escapes it."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from minigrad.colours import LIGHT, Theme
from minigrad.study.maths.text import printable

FONT = "Arial,Liberation Sans,Helvetica,sans-serif"  # all of one width, so SVG fits everywhere

TEXT, SMALL, LARGE = 24, 20, 32  # points: ordinary text, legends and remarks, the title
MARGIN = 18  # points around a picture

BLANK = "______"
_FACTOR = re.compile(r"(?=·.{6})")  # one that is worth a line of its own
_LONGEST = 1500  # characters in a cell; Graphviz fails on a run of 16 KB


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def wrapped(text: str, width: int, lines: int = 4) -> str:
    """Break long lines, and give up after a few.

    Short brackets stay whole, a sign stays with its term, and only a long product is broken.
    """
    text = printable(text[: 2 * width * lines])
    text = re.sub(rf"\S{{{width + 8},}}", lambda found: _FACTOR.sub(" \1", found[0]), text)
    # Until the lines are broken, \0 is a space that holds, and \1 marks one that was not there.
    whole = rf"^= |(?<= )[+−⊙] |\([^()]{{1,{min(width - 2, 20)}}}\)|\[[^\[\]]{{1,20}}]"
    text = re.sub(whole, lambda found: re.sub(" (?!\1)", "\0", found[0]), text)
    pieces = [
        piece.replace("\0", " ").replace(" \1", "").replace("\1", "")
        for line in text.split("\n")
        for piece in textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
        or [""]
    ]
    return "\n".join(pieces[:lines]) + (" …" if len(pieces) > lines else "")


def escape(text: str) -> str:
    lines = html.escape(printable(clipped(text, _LONGEST))).replace("\\", "\\\\").split("\n")
    return "<BR/>".join(line or " " for line in lines)  # an empty element would lose the label


def width_of(text: str, size: int = TEXT) -> int:
    """Points that are enough for this text, for the pictures whose layout is ours."""

    def ems(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF" or character in "mwMW@→…":
            return 1.0
        if character in " .,:;()[]ijlftr·-":
            return 0.33
        return 0.75 if character.isupper() else 0.58

    return round(size * max(sum(map(ems, line)) for line in printable(text).split("\n")))


def cut_to(text: str, width: float) -> str:
    """A line, clipped to so many points."""
    length = min(len(text), int(width))
    while length > 1 and width_of(clipped(text, length)) > width:
        length -= 1 + length // 50
    return clipped(text, length)


def _attributes(attributes: dict[str, object]) -> str:
    return "".join(f' {key.upper()}="{v}"' for key, v in attributes.items() if v is not None)


def table(rows: Iterable[str], **attributes: object) -> str:
    """A table of rows, each a run of cells."""
    plain = {"border": 0, "cellborder": 0, "cellspacing": 0, "cellpadding": 6}
    body = "".join(f"<TR>{row}</TR>" for row in rows)
    return f"<TABLE{_attributes(plain | attributes)}>{body}</TABLE>"


def holder(content: str = "", **attributes: object) -> str:
    """A cell around a table, or an empty one."""
    return f"<TD{_attributes(attributes)}>{content}</TD>"


def centred(content: str, **attributes: object) -> str:
    """A cell around a table that keeps its width. Graphviz shares spare room among all cells."""
    sides = holder() * 8
    return holder(table([sides + holder(content) + sides], cellpadding=0), **attributes)


def fixed(width: float, height: float) -> dict[str, Any]:
    """The attributes of a cell of this size, whatever it holds."""
    return {"fixedsize": "true", "width": round(width), "height": round(height)}


@dataclass(frozen=True)
class Pen:
    """Writes cells as they look at one moment of the passes. A cell's key says when it appears."""

    theme: Theme = LIGHT
    waiting: Collection[str] = ()  # invisible, but as large as ever, so that nothing moves
    active: Collection[str] = ()
    forward: bool = False  # the forward pass is under way, so arrows point forward
    tagged: bool = False  # keys become ids in the SVG, for the page

    def cell(
        self,
        text: str,
        key: str | None = None,
        *,
        bold: bool = False,
        ink: str | None = None,
        size: int | None = None,
        **attributes: object,
    ) -> str:
        if key in self.waiting:
            ink = "transparent"
        elif key in self.active and text.strip():
            ink, attributes["bgcolor"] = LIGHT.ink, self.theme.highlight
        content = f"<B>{escape(text)}</B>" if bold else escape(text)
        font = _attributes({"color": ink or self.theme.ink, "point-size": size})
        return holder(f"<FONT{font}>{content}</FONT>", **attributes, **self.tag(key))

    def remark(self, text: str, key: str | None = None, **attributes: Any) -> str:
        return self.cell(text, key, size=SMALL, ink=self.theme.muted, **attributes)

    def tag(self, key: str | None) -> dict[str, Any]:
        # Graphviz writes a cell's id only if the cell has a tooltip.
        return {"id": key, "tooltip": " "} if key and self.tagged else {}
