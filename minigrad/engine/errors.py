"""What to say when code outside the graph asks for the numbers of a Value that needs a gradient.

Python tells us only that something wants a float or an array. The user wrote ``math.exp(v)``, say,
so we look that call up, and offer first the spelling that keeps the gradient.
"""

import re

from minigrad import ops
from minigrad.callers import modules_since_user, users_expression

_SOLVERS = ("scipy.optimize", "scipy.integrate")
_OUR_NAMES = {
    "pow": "power", "fabs": "abs", "fsum": "sum", "expit": "sigmoid", "lgamma": "gammaln",
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2",
}  # fmt: skip


def refuse_for_solver() -> None:
    """Raise if it is one of SciPy's solvers that has got hold of a Value."""
    if any(name.startswith(_SOLVERS) for name in modules_since_user()):
        # No TypeError, which SciPy would replace with a message of its own.
        raise RuntimeError(
            "SciPy was handed a Value, since the function depends on trainable Values. To have "
            "them count as constants, add `with mg.no_grad():` around the call to SciPy."
        )


def cut_graph(how: str) -> TypeError:
    refuse_for_solver()
    call = users_expression() or how
    return TypeError(
        f"{call} would cut a Value out of its graph. {_keeping_the_gradient(call)} "
        "For plain numbers, use v.item() or v.data, or compute them under mg.no_grad()."
    )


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
