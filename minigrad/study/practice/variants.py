"""The graph of an exercise once more, on other round numbers that make a good exercise."""

from __future__ import annotations

import bisect
import functools
import math
import random
from typing import Any

import numpy as np

from minigrad.engine.graph import calls_of, now, order_of, run_pass, saved_of, seed_for, sources_of
from minigrad.engine.interpreters import setting
from minigrad.engine.kinds import keep_constants
from minigrad.engine.no_grad import recording
from minigrad.engine.value import Value, constant
from minigrad.ops.activations import _log_softmax, _softmax, softmax
from minigrad.ops.classification import _cross_entropy
from minigrad.ops.op import mark_call
from minigrad.study.record.record import Record, Variable

_PATIENCE = 300  # changes in a row that bring no improvement
_LEAST_SLOPE = 0.05  # of an activation that is neither dead nor saturated
_LEAST_GRADIENT = 0.005
_UNUSABLE = 10**6  # as a number of flaws


def with_other_numbers(
    record: Record, wanted: list[Variable], seed: int | str
) -> dict[Value, Value]:
    """A copy of each node. The search changes one number at a time, and keeps what does no harm."""
    if not isinstance(seed, int | str | np.integer):
        raise TypeError(f"a seed is a whole number or a text, such as a name, not {seed!r}")
    rng = random.Random(str(seed))  # whose random() gives the same numbers in every Python
    choices = {leaf: _round_numbers(leaf) for leaf in _leaves_to_vary(record)}
    entries = [(leaf, index) for leaf in choices for index in np.ndindex(leaf.shape)]
    numbers = {leaf: np.array(leaf.value) for leaf in choices}

    def one_of(options: Any) -> Any:
        return options[int(rng.random() * len(options))]

    for leaf, index in entries:
        numbers[leaf][index] = one_of(choices[leaf])
    fewest, tries = _flaws(record, wanted, numbers), 0
    while fewest and tries < _PATIENCE:
        leaf, index = one_of(entries)
        before = numbers[leaf][index]
        numbers[leaf][index] = one_of(choices[leaf])
        flaws = _flaws(record, wanted, numbers)
        tries = 0 if flaws < fewest else tries + 1
        if flaws > fewest:
            numbers[leaf][index] = before
        fewest = min(flaws, fewest)
    if fewest >= _UNUSABLE:
        raise ValueError("no other round numbers were found that keep every result finite")
    return _copy(record, numbers)


def _leaves_to_vary(record: Record) -> list[Variable]:
    """The weights, and the inputs that have names and are not labels, masks or probabilities."""
    leaves = [variable for variable in record.variables if variable.is_leaf]
    named = {leaf.node for leaf in leaves if not leaf.generated}
    constants = [node for node in record.graph.values if node.op is None and not node.requires_grad]
    # The graph does not show how a tensor such as 1 − t came about, so t must stay as it is.
    may_be_derived = any(node.ndim and node not in named for node in constants)
    return [
        leaf
        for leaf in leaves
        if leaf.grad is not None
        or (leaf.node in named and not may_be_derived and _is_free_input(leaf.value))
    ]


def _is_free_input(x: Any) -> bool:
    if x.dtype.kind != "f" or not np.isfinite(x).all():
        return False
    is_distribution = x.ndim and np.all(x >= 0) and np.allclose(x.sum(-1), 1)
    return not (is_distribution or np.isin(x, (-1, 0, 1, math.pi, math.e)).all())


def _round_numbers(leaf: Variable) -> list[float]:
    """Multiples of 1 or 5 times a power of ten, of about the size that the leaf has."""
    size = float(np.max(np.abs(leaf.value), where=np.isfinite(leaf.value), initial=0)) or 0.5
    power = 10.0 ** math.floor(math.log10(size / 3))
    step = 5 * power if 5 * power <= size / 3 else power
    if size >= 2 and np.all(leaf.value % 1 == 0):
        step = max(step, 1)
    count = max(5, math.ceil(1.5 * size / step))
    sizes = [float(f"{k * step:.3g}") for k in range(1, count + 1)]
    if leaf.grad is not None or np.any(leaf.value < 0):
        return sizes + [-x for x in sizes]
    return [x for x in sizes if x < 1 or size >= 1]  # a target between 0 and 1 stays there


@np.errstate(all="ignore")
def _flaws(record: Record, wanted: list[Variable], numbers: dict[Variable, Any]) -> int:
    """How many entries are dead, saturated or on a kink, or get next to no gradient."""
    try:
        copies = _copy(record, numbers)
        root = copies[record.root.node]
        grads = run_pass(root, seed_for(root))
    except (ValueError, IndexError):  # a singular matrix, say
        return _UNUSABLE**2
    flaws = all(np.array_equal(x, leaf.value) for leaf, x in numbers.items()) + 0
    for variable in record.variables:
        copy = copies[variable.node]
        for old, new in (variable.value, copy.data), (variable.grad, grads.get(copy)):
            if old is not None and new is not None:
                flaws += _UNUSABLE * np.sum(np.isfinite(old) & ~np.isfinite(new))
    for variable in wanted:
        least = min(_LEAST_GRADIENT, np.max(np.abs(variable.grad)) / 10 or _LEAST_GRADIENT)
        flaws += np.sum(np.abs(grads[copies[variable.node]]) < least)
    return int(flaws + sum(map(_flat_entries, filter(grads.__contains__, copies.values()))))


def _flat_entries(result: Value) -> int:
    op = result.op
    if op is None:
        return 0
    saved = saved_of(result)
    count = np.sum(op.kink.at(*saved)) if op.kink else 0
    if op in (_softmax, _log_softmax, _cross_entropy):  # flat where one class is sure to win
        axis = -1 if op is _cross_entropy else saved[2]
        count += np.sum(softmax(saved[1], axis) > 1 - _LEAST_SLOPE)
    moving = [i for i, x in enumerate(sources_of(result)) if x is not None and x.requires_grad]
    if op.elementwise and not op.is_arithmetic and len(moving) == 1:
        rule: Any = op.rules[moving[0]]
        count += np.sum(np.abs(rule(np.ones_like(saved[0])[()], *saved)) < _LEAST_SLOPE)
    return int(count)


def _copy(record: Record, numbers: dict[Variable, Any]) -> dict[Value, Value]:
    """Run the record's ops again, with these numbers in its leaves."""
    changed = {leaf.node: x for leaf, x in numbers.items()}
    orders = [order_of(node) for node in record.graph.values]
    times: list[int] = []  # just before each copy was made
    copies: dict[Any, Any] = {}
    with recording(), setting(keep_constants, True):
        for node, seen in record.graph.values.items():
            times.append(now())
            if node.op is None or node.op.is_random:
                make = Value if node.requires_grad else constant
                copies[node] = make(changed.get(node, seen)) if seen.dtype.kind == "f" else node
                continue
            pairs = zip(sources_of(node), saved_of(node)[1:], strict=True)
            copies[node] = node.op(*(copies.get(source, x) for source, x in pairs))
            for callee, began in calls_of(node):  # so that gelu(x) is still shown as one step
                start = times[bisect.bisect(orders, began)]
                mark_call(copies[node], _with_copies(callee, copies), start)
    return copies


def _with_copies(callee: Any, copies: dict[Any, Any]) -> Any:
    if not isinstance(callee, functools.partial):
        return callee

    def copy_of(x: Any) -> Any:
        return copies.get(x, x) if isinstance(x, Value) else x

    keywords = {name: copy_of(x) for name, x in callee.keywords.items()}
    return functools.partial(callee.func, *map(copy_of, callee.args), **keywords)
