"""Many small reads from one large tensor, as in a loop over ``v[i]``, go back as one.

The gradient of ``v[i]`` is as large as ``v``, so n of them would cost n². We put them off until
the gradient of ``v`` is needed, and then treat them as a single read of all their entries.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.ops.indexing import getitem
from minigrad.ops.joining import concatenate
from minigrad.ops.op import Tensor
from minigrad.ops.shapes import ravel, reshape

if TYPE_CHECKING:
    from minigrad.engine.value import Value

_LARGE = 1024  # entries: below this, a whole gradient costs no more than the bookkeeping
_SMALL = 1 / 32  # of the tensor


def put_off(
    reads: dict[Value, list[Any]], node: Any, args: tuple[Any, ...], grads: dict[Value, Tensor]
) -> bool:
    """Note the read that ``node`` made for later, if it is a small one."""
    source = node._inputs[0]
    if (size := source._data.size) < _LARGE or node.size > size * _SMALL:
        return False
    if source not in reads:
        reads[source] = []
        if source not in grads:
            grads[source] = np.broadcast_to(source.dtype.type(0), source.shape)
    reads[source].append(args)
    return True


def take_up(reads: dict[Value, list[Any]], source: Value, grads: dict[Value, Tensor]) -> None:
    """Add the reads of ``source`` that were put off to its gradient."""
    if source not in reads:
        return
    calls = reads.pop(source)
    rule: Any = getitem.rules[0]
    if len(calls) == 1:
        gradient = rule(*calls[0])
    else:
        places = np.arange(source.size).reshape(source.shape)
        key = concatenate([ravel(getitem(places, *call[3:])) for call in calls])
        upstream = concatenate([ravel(call[0]) for call in calls])
        gradient = reshape(rule(upstream, None, places.ravel(), key), source.shape)
    grads[source] = grads[source] + gradient
