"""Views: Values such as ``w[0]`` and ``w.T``, whose entries are entries of another Value."""

from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.notes import Node
from minigrad.ops.op import Op, Tensor


class View(NamedTuple):
    base: Node
    steps: tuple[tuple[Op, tuple[Any, ...]], ...]  # from the base on: each op, with its settings

    @property
    def shares_memory(self) -> bool:
        """False if an array was used as an index, which makes a copy in NumPy too."""
        return not any(type(x) is np.ndarray for _, settings in self.steps for x in settings)

    def part_of(self, whole: Tensor) -> Tensor:
        """The same entries of a tensor that has the shape of the base, such as its gradient."""
        for op, settings in self.steps:
            whole = op(whole, *settings)
        return whole


def view_of(value: Node, most_steps: float = np.inf) -> View | None:
    """What ``value`` is a view of, if it is one, and by no more than so many steps."""
    steps: list[tuple[Op, tuple[Any, ...]]] = []
    while value._op is not None and value._op.is_view and value._inputs[0] is not None:
        steps.append((value._op, value._saved[2:]))
        value = value._inputs[0]
        if len(steps) > most_steps:
            return None
    noted: View | None = value._notes.get("view")  # one that has no graph, as under no_grad
    if not steps:
        return noted
    base, earlier = noted or (value, ())
    if len(earlier) + len(steps) > most_steps:
        return None
    return View(base, (*earlier, *reversed(steps)))
