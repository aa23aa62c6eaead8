"""Who called us: the expression that the user wrote, for an error to quote."""

import dis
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
    """What the user's code is evaluating: its source if that is one line, or else its outline."""
    frame = _frames_since_user()[-1].f_back
    if frame is None:
        return ""
    return _source(frame) or _outline(frame)


def _source(frame: FrameType) -> str:
    place = inspect.getframeinfo(frame, context=0).positions
    if place is None or place.lineno is None or place.lineno != place.end_lineno:
        return ""
    line = linecache.getline(frame.f_code.co_filename, place.lineno).encode()
    return line[place.col_offset : place.end_col_offset].decode(errors="replace").strip()


def _outline(frame: FrameType) -> str:
    """``math.exp(...)`` or ``'%.2f' % ...``, from the bytecode: a prompt keeps no source."""
    *before, running = (i for i in dis.get_instructions(frame.f_code) if i.offset <= frame.f_lasti)
    start, end = _span(running)
    # The instructions that start where the expression does compute its callee or left operand.
    head = [i for i in before if _span(i)[0] == start and _span(i)[1] != end]
    head = [i for i in head if i.opname not in ("PUSH_NULL", "EXTENDED_ARG")]
    if not head or not all(i.opname.startswith("LOAD") and type(i.argval) is str for i in head):
        return ""
    if head[0].opname == "LOAD_CONST":
        return f"{head[0].argval!r} % ..." if running.argrepr == "%" else ""
    return ".".join(i.argval for i in head) + "(...)" if "CALL" in running.opname else ""


def _span(instruction: dis.Instruction) -> tuple[object, object]:
    line, end_line, column, end_column = instruction.positions or dis.Positions()
    return (line, column), (end_line, end_column)


def _frames_since_user() -> list[FrameType]:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return list(takewhile(lambda frame: _module(frame).partition(".")[0] in _LIBRARIES, frames))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
