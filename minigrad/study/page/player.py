"""The step-through page: one HTML file that needs nothing else."""

import html
import json
from importlib.resources import files
from string import Template

from minigrad.study.maths.text import printable
from minigrad.study.page.notes import Notes
from minigrad.study.pictures.script import Frame


class Player:
    """A page that steps through both passes. A notebook shows it; ``.html`` is its text."""

    def __init__(self, title: str, svg: str, steps: list[Frame], notes: Notes) -> None:
        assets = files(__package__)
        data = {"steps": [step._asdict() for step in steps], "notes": notes}
        self.html = Template(assets.joinpath("player.html").read_text("utf-8")).substitute(
            title=html.escape(printable(title)),
            svg=svg[svg.index("<svg") :],
            data=json.dumps(data).replace("<", "\\u003c"),  # so that no label ends the script
            script=assets.joinpath("player.js").read_text("utf-8"),
        )

    def _repr_html_(self) -> str:
        # A frame keeps its ids, styles and keys apart from the notebook's and other players'.
        return (
            f'<iframe srcdoc="{html.escape(self.html)}" sandbox="allow-scripts" '
            'title="Forward and backward pass" '
            'style="width: 100%; height: 560px; border: 1px solid #CCD6DD"></iframe>'
        )
