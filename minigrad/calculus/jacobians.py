"""A whole Jacobian: one pass for each of its rows or columns, all batched as `vmap` would."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np

from minigrad import ops, trees
from minigrad.calculus.extending import UntraceableRule
from minigrad.calculus.forward_mode import output_tangents
from minigrad.calculus.forward_pass import ForwardPass
from minigrad.calculus.tape import Tape
from minigrad.engine.graph import wrap
from minigrad.engine.no_grad import no_grad
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor

#: The passes are batched in chunks that hold about so many numbers at once.
MOST_ENTRIES = 2**21

Sweep = Callable[[Tensor], list[Tensor]]


def jacobian_of(forward: ForwardPass) -> Tensor:
    """For each output, nested as those are, its Jacobian by each variable."""
    outputs, variables = trees.leaves(forward.output), forward.variable_list
    with nullcontext() if forward.has_graph else no_grad():
        try:
            if sum(x.size for x in variables) < sum(y.size for y in outputs):
                blocks = _by_columns(forward, outputs)
            else:
                blocks = _by_rows(forward, outputs, _in_chunks)
        except UntraceableRule:
            blocks = _by_rows(forward, outputs, _one_by_one)
    rows = (trees.rebuilt(forward.variables, map(forward.result, row)) for row in blocks)
    return trees.rebuilt(forward.output, rows)


def _by_rows(
    forward: ForwardPass, outputs: list[Value], batched: Callable[[Sweep, Value], list[Tensor]]
) -> list[list[Tensor]]:
    """A backward pass gives the derivatives of one entry of an output."""
    blocks = []
    for y in outputs:
        if y.shape:
            pairs = zip(batched(partial(forward.back, y), y), forward.variable_list, strict=True)
            blocks.append([ops.reshape(rows, y.shape + x.shape) for rows, x in pairs])
        else:
            blocks.append(forward.back(y, ops.ones_like(y)))
    return blocks


def _by_columns(forward: ForwardPass, outputs: list[Value]) -> list[list[Tensor]]:
    """A forward sweep gives the derivatives by one entry of a variable."""
    blocks: list[list[Tensor]] = [[] for _ in outputs]
    for x in forward.variable_list:
        columns = _in_chunks(partial(_along, forward, x), x)
        for row, y, block in zip(blocks, outputs, columns, strict=True):
            row.append(ops.reshape(ops.moveaxis(block, 0, -1), y.shape + x.shape))
    return blocks


def _along(forward: ForwardPass, x: Value, tangent: Tensor) -> list[Tensor]:
    return output_tangents(forward, {x: tangent})


def _in_chunks(sweep: Sweep, like: Value) -> list[Tensor]:
    """What ``sweep`` gives for each unit vector in the shape of ``like``, stacked."""
    seed = wrap(ops.zeros_like(like))
    tape = Tape([seed])
    with tape.recording():
        tape.outputs = sweep(seed)
    step = max(1, MOST_ENTRIES // max(1, tape.entries_per_row()))
    chunks = []
    for start in range(0, max(1, like.size), step):
        units = _unit_vectors(like, start, min(step, like.size - start))
        with np.errstate(all="ignore"):
            chunks.append(tape.replay([wrap(units)], len(units)))
    return chunks[0] if len(chunks) == 1 else list(map(ops.concatenate, zip(*chunks, strict=True)))


def _one_by_one(sweep: Sweep, like: Value) -> list[Tensor]:
    results = [sweep(_unit_vectors(like, i, 1)[0]) for i in range(like.size)]
    return list(map(ops.stack, zip(*results, strict=True)))


def _unit_vectors(like: Value, start: int, count: int) -> Tensor:
    return np.eye(count, like.size, start, like.dtype).reshape(count, *like.shape)
