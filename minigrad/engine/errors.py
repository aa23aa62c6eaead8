"""What to say when code outside the graph asks for the numbers of a Value that needs a gradient."""

import traceback

_SOLVERS = ("scipy.optimize", "scipy.integrate")


def cut_graph(how: str) -> Exception:
    callers = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(None)]
    asker = next((name for name in callers if not name.startswith(("minigrad", "numpy"))), "")
    if asker.startswith(("scipy._lib", *_SOLVERS)) and any(c.startswith(_SOLVERS) for c in callers):
        # No TypeError, which SciPy would replace with a message of its own.
        return RuntimeError(
            "SciPy was handed a Value, since the function depends on trainable Values. To have "
            "them count as constants, add `with mg.no_grad():` around the call to SciPy."
        )
    return TypeError(
        f"{how} would cut this Value out of its graph. Use v.item() or v.data for plain "
        "numbers, mg.exp(v) and the like for maths, and mg.stack for a list of Values."
    )
