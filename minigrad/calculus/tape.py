"""A tape of the ops that a function runs on one row, and its replay on all rows at once."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from minigrad import ops
from minigrad.calculus.forward_pass import plain_result
from minigrad.engine.freezing import was_frozen_for
from minigrad.engine.graph import numbers_of, wrap
from minigrad.engine.interpreters import tracing
from minigrad.engine.tracer import Tracer
from minigrad.engine.value import Value
from minigrad.ops.batching import BatchedCall, run_batched
from minigrad.ops.op import Op, Tensor, as_tensor
from minigrad.ops.shapes import _cast

_CHANGEABLE = frozenset((np.ndarray, list, tuple))
_UPDATED = (
    "under vmap, each row would update this Value in its turn. Batch norm does that in training: "
    "call model.eval() first."
)


class _Entry(NamedTuple):
    op: Op
    args: tuple[Any, ...]
    mapped: tuple[bool, ...]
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
        if not _CHANGEABLE.isdisjoint(map(type, args)):
            args = tuple([self._steady(op, i, x) for i, x in enumerate(args)])
        result = run(op, args)
        mapped = tuple([isinstance(x, Value) and x in self.mapped for x in args])
        if op.is_random or True in mapped:
            self._add(_Entry(op, args, mapped, result))
        return result

    def check_readable(self, value: Value, how: str) -> None:
        if value in self.mapped:
            raise TypeError(
                f"{how} cannot work under vmap, where this Value stands for every row at once. To "
                "choose by its numbers, use mg.where(condition, a, b); for gradients, mg.grad; to "
                "look at it, return it; to index an array with it, use mg.constant(array)."
            )
        if how == "assigning .data" and self._has_used(value):  # the replay would see the new
            raise TypeError(_UPDATED)
        super().check_readable(value, how)

    def assign(self, target: Value, new: Tensor) -> bool:
        if self._has_used(target) or self.is_mapped(new) or self.is_mapped(target):
            raise TypeError(_UPDATED)
        return super().assign(target, new)

    def copied(self, source: Value, leaf: Value, numbers: Any) -> None:
        super().copied(source, leaf, numbers)
        if source in self.mapped:
            self._add(_Entry(_cast, (source, numbers.dtype.name), (True, False), leaf))

    def as_value(self, plain: Any) -> Tensor:
        seen = super().as_value(plain)
        return seen if isinstance(seen, Value) else wrap(np.array(seen)[()])

    def as_plain(self, value: Value) -> Tensor:
        return value.detach() if value in self.mapped else plain_result(value, self.outer)

    def _has_used(self, value: Value) -> bool:
        return any(x is value for entry in self._entries for x in entry.args)

    def _steady(self, op: Op, i: int, x: Any) -> Any:
        """An argument that will be the same at the replay, with no Value hidden in it."""
        if type(x) is np.ndarray:
            return x.copy()
        if type(x) is list or (type(x) is tuple and (op.elementwise or i in op.operands)):
            tensor = as_tensor(x)
            return tensor if isinstance(tensor, Value) else tensor.tolist()
        return x

    def _add(self, entry: _Entry) -> None:
        self._entries.append(entry)
        self.mapped.add(entry.result)

    # The replay

    @cached_property
    def _plan(self) -> list[tuple[_Entry, list[Value]]]:
        """The entries that the outputs need, each with the mapped Values that it is last to use."""
        needed = {y for y in self.outputs if self.is_mapped(y)}
        plan = []
        for entry in reversed(self._entries):
            if entry.result in needed:
                last = [x for x in compress(entry.args, entry.mapped) if x not in needed]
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
        needs_graph = any(isinstance(y, Value) and y.requires_grad for y in self.outputs)
        on_values = needs_graph or self.outer is not None  # otherwise arrays are quicker
        read = _itself if on_values else numbers_of
        batches = {x: read(batch) for x, batch in zip(self.examples, inputs, strict=True)}
        for (op, args, mapped, result), last in self._plan:
            pairs = zip(args, mapped, strict=True)
            given = [batches[x] if m else read(_as_taken(x, result)) for x, m in pairs]
            batch = run_batched(BatchedCall(op, given, mapped, rows, result.shape))
            batches[result] = _like(batch, result)
            for x in last:
                batches.pop(x, None)
        return [
            batches[y] if self.is_mapped(y) else ops.broadcast_to(read(y), (rows, *np.shape(y)))
            for y in self.outputs
        ]


def _as_taken(x: Any, result: Value) -> Any:
    return x.detach() if isinstance(x, Value) and was_frozen_for(x, result) else x


def _like(batch: Tensor, row: Value) -> Tensor:
    """The batch in the dtype of the recorded row, and as cut off as `no_grad` left that."""
    if isinstance(batch, Value) and batch.requires_grad and not row.requires_grad:
        batch = batch.detach()
    return batch if batch.dtype == row.dtype else ops.astype(batch, row.dtype)


def _itself(x: Any) -> Any:
    return x
