"""From the plain list that compiled code returns to the form that the function gave its result."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from minigrad import trees
from minigrad.compiler.capture.tracer import StandIn
from minigrad.engine.graph import node, wrap
from minigrad.engine.value import Value
from minigrad.ops.op import Op


def tensors_in(output: Any) -> list[Any]:
    """The parts of a result that the program computes. The others are the same at each call."""
    return [x for x in trees.leaves(output) if _converter(x)]


def packer(output: Any) -> Callable[[Any], Any]:
    """A function that puts new numbers in the places of `tensors_in`."""
    converters: list[Any] = list(map(_converter, trees.leaves(output)))
    if isinstance(output, Value):
        convert = converters[0]
        return lambda results: convert(results[0])
    skeleton = trees.mapped(lambda x: 0 if _converter(x) else x, output)  # lets go of the graph
    parts = list(zip(converters, trees.leaves(skeleton), strict=True))

    def packed(results: Any) -> Any:
        supply = iter(results)
        return trees.rebuilt(skeleton, [to(next(supply)) if to else x for to, x in parts])

    return packed


def _converter(x: Any) -> Callable[[Any], Any] | None:
    if isinstance(x, StandIn | np.ndarray | np.generic):
        return _plain
    if isinstance(x, Value):
        return _sealed if x.requires_grad else _constant
    if not isinstance(x, int | float | str):
        raise TypeError(
            "a compiled function returns Values, arrays, numbers and text, alone or in tuples, "
            f"lists and dicts, not {type(x).__name__}"
        )
    return None


def _plain(data: Any) -> Any:
    return data if type(data) is not np.ndarray or data.ndim else data[()]


def _constant(data: Any) -> Value:
    return wrap(data if type(data) is np.float64 else _plain(data))


def _compiled(parameters: Any) -> Any:
    return parameters


def _refuse(*_: Any) -> NoReturn:
    raise TypeError(
        "a gradient cannot pass back through the result of a compiled function. "
        "Pass optimizer= to jit, or compile mg.grad(f)."
    )


_SEAL = Op(_compiled, (_refuse,))


def _sealed(data: Any) -> Value:
    """A result that depends on parameters. As a constant, it would lose their gradient unseen."""
    data = _plain(data)
    return node(_SEAL, (node(None, (), (data,), True),), (data, data), True)
