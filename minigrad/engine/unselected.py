"""An entry that `where` did not select adds exactly nothing to a gradient.

`where` sends such an entry a gradient of 0. If the op behind it has an infinite or NaN slope there,
as √x has in ``where(x > 0, sqrt(x), x)`` at −1, the product is NaN. Calling every 0·∞ zero would
hide real ones. So we track which entries were selected, back through elementwise ops, and clear
only the others.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from minigrad.ops.logic import _where, logical_not
from minigrad.ops.op import Rule, Tensor
from minigrad.ops.shapes import broadcast_to, unbroadcast

if TYPE_CHECKING:
    from minigrad.engine.value import Value


def masked_rules(
    node: Any, args: tuple[Any, ...], selected: dict[Value, Tensor], reached: dict[Value, Tensor]
) -> tuple[Rule | None, ...]:
    """The rules of ``node``, silenced where it was not selected.

    ``selected`` holds a mask for each waiting node of which only some entries count. The masks of
    this node's inputs are brought up to date.
    """
    op = node._op
    mask = selected.pop(node, None)
    masks = [mask] * len(node._inputs)
    if op is _where:
        choices = args[2], logical_not(args[2])
        masks[1:] = choices if mask is None else [choice & mask for choice in choices]
    seen = set()
    for source, its_mask in zip(node._inputs, masks, strict=True):
        if source is not None and source.requires_grad and source._op and source._op.elementwise:
            is_first = source not in reached and source not in seen
            _note(selected, source, its_mask, node.shape, is_first)
            seen.add(source)
    if mask is None or op is _where:
        return op.rules  # type: ignore[no-any-return]
    return tuple(functools.partial(_silenced, rule, mask) for rule in op.rules)


def _note(
    selected: dict[Value, Tensor], source: Value, mask: Tensor, shape: Any, is_first: bool
) -> None:
    """An entry counts if any use of it does."""
    if mask is None:
        selected.pop(source, None)
    elif is_first or source in selected:
        if source.shape != shape:
            mask = unbroadcast(broadcast_to(mask, shape), source.shape) > 0
        selected[source] = mask if is_first else selected[source] | mask


def _silenced(rule: Rule, mask: Tensor, g: Tensor, *rest: Any) -> Tensor:
    gradient = rule(g, *rest)
    return g if gradient is g else _where(mask, gradient, 0)
