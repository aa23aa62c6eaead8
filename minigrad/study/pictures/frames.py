"""A figure as it looks at each step of its passes."""

from __future__ import annotations

from dataclasses import replace

from minigrad.study.pictures.figure import CAPTION_WIDTH, Figure
from minigrad.study.pictures.markup import TEXT, wrapped
from minigrad.study.pictures.script import Frame, scene_frames
from minigrad.study.pictures.unit_script import UnitScript

MOST_FRAMES = 300
_LINE = int(CAPTION_WIDTH / (0.55 * TEXT))  # characters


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
    working = ";   ".join(frame.lines).replace(";   = ", " = ").replace("\n", " ")
    heading = wrapped(f"{frame.phase.title()}: {frame.heading}", _LINE, 1)
    return f"{heading}\n{wrapped(working, _LINE, 2)}"
