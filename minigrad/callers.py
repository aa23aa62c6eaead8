"""Who called us: the expression that the user wrote, for an error to quote."""

import inspect
import linecache
import sys
import traceback
from itertools import takewhile
from types import FrameType

_LIBRARIES = {"minigrad", "numpy", "scipy", "pandas", "sklearn", "matplotlib"}


def modules_since_user() -> list[str]:
    """The libraries' modules that are running, out to the one that the user's code called."""
    return list(map(_module, _frames_since_user()))


def users_expression() -> str:
    """The source that the user's code is evaluating, if it can be found and stands on one line."""
    frame = _frames_since_user()[-1].f_back
    place = None if frame is None else inspect.getframeinfo(frame, context=0).positions
    if frame is None or place is None or place.lineno is None or place.lineno != place.end_lineno:
        return ""
    line = linecache.getline(frame.f_code.co_filename, place.lineno).encode()
    return line[place.col_offset : place.end_col_offset].decode(errors="replace").strip()


def _frames_since_user() -> list[FrameType]:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return list(takewhile(lambda frame: _module(frame).partition(".")[0] in _LIBRARIES, frames))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
