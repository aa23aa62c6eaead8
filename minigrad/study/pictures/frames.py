"""A figure as it looks at each step of its passes."""

from __future__ import annotations

from dataclasses import replace

from minigrad.study.pictures.figure import CAPTION_WIDTH, Figure
from minigrad.study.pictures.markup import TEXT, cut_to, wrapped
from minigrad.study.pictures.script import Frame, scene_frames
from minigrad.study.pictures.unit_script import UnitScript

MOST_FRAMES = 300
_LINE = int(CAPTION_WIDTH / (0.55 * TEXT))  # characters
_BETWEEN = ";   "


def frames_of(figure: Figure) -> list[Frame]:
    if figure.blanks:
        raise ValueError("a picture with blanks has no steps: they would give the answers away")
    if figure.network:
        return UnitScript(figure.subject, figure.network).frames()
    return scene_frames(figure.scene)


def stills(figure: Figure) -> list[Figure]:
    """For each frame, the figure with its caption, and with all that comes later invisible."""
    frames = frames_of(figure)
    if len(frames) > MOST_FRAMES:
        raise ValueError(f"{len(frames):,} frames are more than {MOST_FRAMES}: lower max_nodes")
    waiting = {key for frame in frames for key in frame.reveals}
    figures = []
    for frame in frames:
        waiting = waiting - set(frame.reveals)
        is_forward = frame.phase == "forward"
        pen = replace(figure.pen, waiting=waiting, active=frame.reveals, forward=is_forward)
        figures.append(replace(figure, pen=pen, caption=_caption(frame)))
    return figures


def _caption(frame: Frame) -> str:
    """The heading, and as much of the arithmetic as fits. A line breaks between statements."""
    heading = wrapped(f"{frame.phase.title()}: {frame.heading}", _LINE, 1)
    working = "\n".join(frame.lines).replace("\n= ", " = ")
    lines: list[str] = []
    for statement in working.splitlines():
        if lines and len(lines[-1]) + len(_BETWEEN) + len(statement) <= _LINE:
            lines[-1] += _BETWEEN + statement
        else:
            lines.append(statement)
    text = heading + "\n" + wrapped("\n".join(lines), _LINE, 2)
    return "\n".join(cut_to(line, CAPTION_WIDTH) for line in text.splitlines())
