"""NumPy's many functions that only move entries about, such as ``np.block`` and ``np.rot90``.

None needs an op of its own. NumPy moves the numbers of the entries, and we look the entries up.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import ops, trees
from minigrad.ops.op import as_tensors

#: Each function, and those of its parameters that hold entries
REARRANGING: dict[Callable[..., Any], tuple[str, ...]] = {
    np.append: ("arr", "values"),
    np.insert: ("arr", "values"),
    np.delete: ("arr",),
    np.block: ("arrays",),
    np.dstack: ("tup",),
    np.unstack: ("x",),
    np.array_split: ("ary",),
    np.hsplit: ("ary",),
    np.vsplit: ("ary",),
    np.fliplr: ("m",),
    np.flipud: ("m",),
    np.rot90: ("m",),
    np.atleast_1d: ("arys",),
    np.atleast_2d: ("arys",),
    np.atleast_3d: ("arys",),
    np.broadcast_arrays: ("args",),
    np.meshgrid: ("xi",),
    np.lib.stride_tricks.sliding_window_view: ("x",),
}


def rearranged(function: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
    call = inspect.signature(function).bind(*args, **keywords)
    given = {name: call.arguments[name] for name in REARRANGING[function]}
    tensors = as_tensors(*trees.leaves(given))
    numbered, count = [], 0
    for tensor in tensors:
        numbered.append(np.arange(count, count + tensor.size).reshape(tensor.shape))
        count += tensor.size
    call.arguments.update(trees.rebuilt(given, numbered))
    # NumPy's body is run directly, since a setting may be a Value, which would lead back here.
    places = inspect.unwrap(function)(*call.args, **call.kwargs)
    entries = ops.concatenate(tensors, axis=None)
    return trees.mapped(lambda part: ops.take(entries, part.astype(np.intp)), places)
