"""A tape of the ops that a function runs on one row, and its replay on all rows at once."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from minigrad import ops
from minigrad.calculus.forward_pass import plain_result
from minigrad.engine.graph import wrap
from minigrad.engine.interpreters import tracing
from minigrad.engine.tracer import Tracer
from minigrad.engine.value import Value
from minigrad.ops.batching import BatchedCall, run_batched
from minigrad.ops.op import Op, Tensor, as_tensor
from minigrad.ops.shapes import _cast


class _Entry(NamedTuple):
    op: Op
    args: tuple[Any, ...]
    result: Value


class Tape(Tracer):
    """A Value is *mapped* if it differs from row to row. While we record, it holds one row's."""

    def __init__(self, examples: list[Value]) -> None:
        self.examples = examples
        self.mapped = set(examples)
        self.outputs: list[Tensor] = []
        self._entries: list[_Entry] = []

    def recording(self) -> AbstractContextManager[None]:
        return tracing(self)

    def is_mapped(self, x: Any) -> bool:
        return isinstance(x, Value) and x in self.mapped

    # What the engine tells a tracer

    def interpret(self, run: Callable[..., Value], op: Op, args: tuple[Any, ...]) -> Value:
        args = tuple([self._steady(op, i, x) for i, x in enumerate(args)])
        result = run(op, args)
        if op.is_random or any(map(self.is_mapped, args)):
            self._add(op, args, result)
        return result

    def check_readable(self, value: Value, how: str) -> None:
        if value in self.mapped:
            raise TypeError(
                f"{how} cannot work under vmap, where this Value stands for every row at once. To "
                "choose by its numbers, use mg.where(condition, a, b); for gradients, mg.grad; to "
                "look at it, return it; to index an array with it, use mg.constant(array)."
            )
        super().check_readable(value, how)

    def assign(self, target: Value, new: Tensor) -> bool:
        if self.is_mapped(new) or self.is_mapped(target):
            raise TypeError(
                "under vmap, each row would update this Value in its own way. Batch norm does "
                "that in training: call model.eval() first."
            )
        return super().assign(target, new)

    def copied(self, source: Value, leaf: Value, numbers: Any) -> None:
        super().copied(source, leaf, numbers)
        if source in self.mapped:
            self._add(_cast, (source, numbers.dtype.name), leaf)

    def as_value(self, plain: Any) -> Tensor:
        seen = super().as_value(plain)
        return seen if isinstance(seen, Value) else wrap(np.array(seen)[()])

    def as_plain(self, value: Value) -> Tensor:
        return value.detach() if value in self.mapped else plain_result(value, self.outer)

    def _steady(self, op: Op, i: int, x: Any) -> Any:
        """An argument that will be the same at the replay, with no Value hidden in it."""
        if type(x) is np.ndarray:
            return x.copy()
        if type(x) is list or (type(x) is tuple and (op.elementwise or i in op.operands)):
            tensor = as_tensor(x)
            return tensor if isinstance(tensor, Value) else tensor.tolist()
        return x

    def _add(self, op: Op, args: tuple[Any, ...], result: Value) -> None:
        self._entries.append(_Entry(op, args, result))
        self.mapped.add(result)

    # The replay

    @cached_property
    def _plan(self) -> list[tuple[_Entry, list[Value]]]:
        """The entries that the outputs need, each with the mapped Values that it is last to use."""
        needed = {y for y in self.outputs if self.is_mapped(y)}
        plan = []
        for entry in reversed(self._entries):
            if entry.result in needed:
                last = [x for x in entry.args if self.is_mapped(x) and x not in needed]
                needed.update(last)
                plan.append((entry, last))
        return plan[::-1]

    def entries_per_row(self) -> int:
        """How many numbers the replay holds for each row, at its peak."""
        held = peak = sum(x.size for x in self.examples)
        for entry, last in self._plan:
            held += entry.result.size
            peak = max(peak, held)
            held -= sum(x.size for x in set(last))
        return peak

    def replay(self, inputs: list[Value], rows: int) -> list[Tensor]:
        """The outputs for ``inputs`` in place of the examples. All have their rows along axis 0."""
        batches: dict[Value, Tensor] = dict(zip(self.examples, inputs, strict=True))
        for (op, args, result), last in self._plan:
            mapped = tuple(map(self.is_mapped, args))
            given = [batches[x] if m else x for x, m in zip(args, mapped, strict=True)]
            batches[result] = run_batched(BatchedCall(op, given, mapped, rows, result.shape))
            for x in last:
                batches.pop(x, None)
        return [
            batches[y] if self.is_mapped(y) else ops.broadcast_to(y, (rows, *np.shape(y)))
            for y in self.outputs
        ]
