"""The page: one HTML file that needs nothing else."""

import base64
import hashlib
import html
import json
import re
from contextvars import Context
from dataclasses import replace
from importlib.resources import files
from string import Template
from typing import Any

from minigrad.colours import LIGHT
from minigrad.study.maths.text import printable
from minigrad.study.page.live.data import Live
from minigrad.study.page.live.programs import NotLive
from minigrad.study.page.palette import style_for
from minigrad.study.page.scenes import Scenes
from minigrad.study.pictures.figure import Figure
from minigrad.study.pictures.layouts import drawn
from minigrad.study.pictures.render import Graphviz

_ASSETS = files(__package__)
_IMPORT = re.compile(r'^import [^;]* from "\./(.+)";\n', re.MULTILINE)


class Player:
    """A page that steps through both passes. A notebook shows it; ``.html`` is its text.

    ``.why_not_live`` is None if its inputs can be changed, and else the reason.
    """

    def __init__(self, figure: Figure, graphviz: Graphviz) -> None:
        self.why_not_live: str | None = None
        try:
            # In a new context, so that the caller's no_grad or debug does not apply to the replay
            data = Context().run(_live, figure, graphviz)
        except NotLive as reason:
            self.why_not_live = str(reason)
            data = _pictures(Scenes(figure, replace(figure.subject, fault=None), graphviz))
        data |= {"whyNotLive": self.why_not_live, "caveat": figure.subject.record.changed_note}
        script = _joined("main.js", set())
        self.html = Template(_asset("player.html")).substitute(
            title=html.escape(printable(figure.title)),
            style=style_for(figure.theme) + _asset("player.css"),
            data=_as_json(data),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _repr_html_(self) -> str:
        # A frame keeps its ids, styles and keys apart from the notebook's and other players'.
        return (
            f'<iframe srcdoc="{html.escape(self.html)}" sandbox="allow-scripts" '
            'title="Forward and backward pass" '
            f'style="width: 100%; height: 760px; border: 1px solid {LIGHT.faint}"></iframe>'
        )


def _live(figure: Figure, graphviz: Graphviz) -> dict[str, Any]:
    names = figure.subject.record.names.given.values()
    live = Live(figure.subject, taken="".join([*names, figure.title, str(drawn(figure).source)]))
    scenes = Scenes(figure, live.subject, graphviz)
    return _pictures(scenes) | {"live": live.as_json(scenes.network)}


def _pictures(scenes: Scenes) -> dict[str, Any]:
    return {
        "scenes": scenes.as_json(),
        "notes": scenes.notes.as_json(),
        "colours": {role: colour.lower() for role, colour in LIGHT._asdict().items()},
        "live": None,
    }


def _as_json(data: dict[str, Any]) -> str:
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")  # so that no label ends the script


def _asset(name: str) -> str:
    return _ASSETS.joinpath(name).read_text("utf-8")


def _joined(name: str, included: set[str]) -> str:
    """A module after those that it imports. In one file they share a scope, and need no imports."""
    if name in included:
        return ""
    included.add(name)
    text = _asset(f"js/{name}")
    before = "".join(_joined(other, included) for other in _IMPORT.findall(text))
    return before + re.sub("^export ", "", _IMPORT.sub("", text), flags=re.MULTILINE)
