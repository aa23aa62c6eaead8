"""What to say when code outside the graph asks for the numbers of a Value that needs a gradient.

Python tells us only that something wants a float or an array. The user wrote ``math.exp(v)``, say,
so we look that call up, and offer first the spelling that keeps the gradient.
"""

import inspect
import linecache
import re
import sys
import traceback
from itertools import takewhile
from types import FrameType

from minigrad import ops

_LIBRARIES = {"minigrad", "numpy", "scipy", "pandas", "sklearn", "matplotlib"}
_SOLVERS = ("scipy.optimize", "scipy.integrate")
_OUR_NAMES = {
    "pow": "power", "fabs": "abs", "fsum": "sum", "expit": "sigmoid", "lgamma": "gammaln",
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2",
}  # fmt: skip


def refuse_for_solver() -> None:
    """Raise if it is one of SciPy's solvers that has got hold of a Value."""
    if any(_module(frame).startswith(_SOLVERS) for frame in _frames_since_user()):
        # No TypeError, which SciPy would replace with a message of its own.
        raise RuntimeError(
            "SciPy was handed a Value, since the function depends on trainable Values. To have "
            "them count as constants, add `with mg.no_grad():` around the call to SciPy."
        )


def cut_graph(how: str) -> TypeError:
    refuse_for_solver()
    user = _frames_since_user()[-1].f_back
    call = (user and _expression_running_in(user)) or how
    return TypeError(
        f"{call} would cut a Value out of its graph. {_keeping_the_gradient(call)} "
        "For plain numbers, use v.item() or v.data, or compute them under mg.no_grad()."
    )


def _frames_since_user() -> list[FrameType]:
    """Those of libraries, from this one out to the one that the user's code called."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return list(takewhile(_is_library, frames))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_library(frame: FrameType) -> bool:
    return _module(frame).partition(".")[0] in _LIBRARIES


def _expression_running_in(frame: FrameType) -> str:
    """Its source, if that can be found and stands on one line."""
    place = inspect.getframeinfo(frame, context=0).positions
    if place is None or place.lineno is None or place.lineno != place.end_lineno:
        return ""
    line = linecache.getline(frame.f_code.co_filename, place.lineno).encode()
    return line[place.col_offset : place.end_col_offset].decode(errors="replace").strip()


def _keeping_the_gradient(call: str) -> str:
    if re.match(r"""["'].*["']\s*%""", call):
        return 'To print it, write f"{v:.2f}".'
    function = re.match(r"([\w.]+\.)?(\w+)\(", call)
    name = _OUR_NAMES.get(function[2], function[2]) if function else ""
    for family, prefix in (ops, "mg"), (ops.linalg, "mg.linalg"):
        if name in family.__all__:
            return f"To keep the gradient, write {prefix}.{name} in its place."
    return (
        "To keep the gradient, write it with ops such as mg.exp, join a list of Values with "
        "mg.stack, or define the function with its derivative through mg.primitive."
    )
