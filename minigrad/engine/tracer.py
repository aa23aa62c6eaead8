"""What a transform such as `jit` or `vmap` must be told, besides the ops that it interprets.

While it traces a function, a Value stands for other numbers than those that it holds: those of
later calls, or of other rows. So the transform must know when numbers go in or out without an op.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from minigrad.engine.notes import Node
from minigrad.ops.op import Op, Tensor


class Tracer:
    """The base of transforms. Each method passes its news on to the transform around this one."""

    outer: Tracer | None = None  # set by `interpreters.tracing`

    def interpret(self, run: Callable[..., Node], op: Op, args: tuple[Any, ...]) -> Node:
        """Handle an op. ``run(op, args)`` is the interpreter that this one wraps."""
        return run(op, args)

    def check_readable(self, value: Node, how: str) -> None:
        """Raise if Python code must not see the numbers of ``value``, as ``how`` would."""
        if self.outer is not None:
            self.outer.check_readable(value, how)

    def assign(self, target: Node, new: Tensor) -> bool:
        """Take over the update of a parameter or of a layer's state, or return False."""
        return self.outer is not None and self.outer.assign(target, new)

    def copied(self, source: Node, leaf: Node, numbers: Any) -> None:
        """``Value(source)`` is making ``leaf``, which will hold ``numbers``."""
        if self.outer is not None:
            self.outer.copied(source, leaf, numbers)

    def operand_for(self, value: Node) -> Node:
        """The Value that an op on ``value`` really takes, which `functional_call` may swap."""
        return value if self.outer is None else self.outer.operand_for(value)

    def as_value(self, plain: Any) -> Tensor:
        """A Value for a plain array, so that an op on it, such as a random draw, is seen."""
        return plain if self.outer is None else self.outer.as_value(plain)

    def as_plain(self, value: Node) -> Tensor:
        """What stands for a result that would have been handed out as a NumPy array."""
        return value

    def backward(self, run: Callable[[], dict[Node, Tensor]]) -> dict[Node, Tensor]:
        """Call ``run``, a backward pass on Values, and return its gradients."""
        return run() if self.outer is None else self.outer.backward(run)


#: The innermost transform that is tracing in this thread
tracer: ContextVar[Tracer | None] = ContextVar("tracer", default=None)


def check_readable(value: Node, how: str) -> None:
    """Ask the transforms that are tracing whether ``how`` may see the numbers of ``value``."""
    active = tracer.get()
    if active is not None:
        active.check_readable(value, how)
