"""Rules that run on Values build a graph of the gradient, which can be differentiated again."""

from typing import Any

from minigrad import ops
from minigrad.engine.value import Value, node, wrap
from minigrad.ops.op import Tensor


def as_values(result: Value, g: Tensor) -> tuple[Any, ...]:
    """What the rules of ``result`` take, ``(g, out, *inputs)``, with Values in place of arrays."""
    seen = map(_as_seen, (result, *result._inputs), result._saved)
    return g if isinstance(g, Value) else wrap(g[()]), *seen


def _as_seen(value: Value | None, seen: Any) -> Any:
    if value is not None and value._numbers() is seen:
        return value
    if value is None or not value.requires_grad:
        return seen
    return node(ops.identity, (value,), (seen, seen), True)  # its .data has changed since
