"""PyTorch's and micrograd's spellings, each with an error that gives ours.

They are attributes of their own, since a ``__getattr__`` on `Value` would slow every other one.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from minigrad.engine.methods import ArrayMethods
from minigrad.engine.value import Value
from minigrad.ops.op import unknown_keyword

_OURS = {
    "view": "v.reshape(...)",
    "unsqueeze": "mg.expand_dims(v, axis) or v[:, None]",
    "permute": "v.transpose(...), with all the axes",
    "numel": "v.size",
    "dim": "v.ndim",
    "clamp": "v.clip(low, high)",
    "clone": "v.copy()",
    "numpy": "v.data",
    "masked_fill": "mg.where(mask, value, v)",
    "requires_grad_": "v.requires_grad = True",
    "zero_": "v.data = 0",
    "copy_": "v.data = ...",
    "add_": "v.data += ...",
    "mul_": "v.data *= ...",
    "grad_fn": "v.op",
    "_prev": "v.inputs, or mg.walk(v) for the whole graph",
    "_backward": "v.op.rules, and mg.primitive for an op of your own",
}


def install() -> None:
    for name, ours in _OURS.items():
        refuse = functools.partial(_refuse, name, ours)
        setattr(Value, name, property(refuse, refuse))
    for name, method in vars(ArrayMethods).items():
        if inspect.isfunction(method) and "axis" in inspect.signature(method).parameters:
            setattr(Value, name, _checking_keywords(method))
    Value.size = property(_size)  # type: ignore[assignment, method-assign]
    Value.__dir__ = _our_names  # type: ignore[assignment, method-assign]


def _refuse(name: str, ours: str, *_: Any) -> NoReturn:
    raise AttributeError(f"a Value has no .{name}: use {ours}")


def _our_names(value: Value) -> list[str]:
    return [name for name in object.__dir__(value) if name not in _OURS]


def _checking_keywords(method: Callable[..., Value]) -> Callable[..., Value]:
    known = set(inspect.signature(method).parameters)

    @functools.wraps(method)
    def checked(*args: Any, **keywords: Any) -> Value:
        if keywords and not known.issuperset(keywords):
            raise unknown_keyword(method.__name__, keywords.keys() - known)
        return method(*args, **keywords)

    return checked


def _size(value: Value) -> int:
    """The number of entries."""
    is_ours = sys._getframe(1).f_globals.get("__name__", "").startswith("minigrad.")
    return value._data.size if is_ours else _Size(value._data.size)


class _Size(int):
    """The number of entries, as in NumPy. In PyTorch ``size`` is a method that gives the shape."""

    def __call__(self, *axis: int) -> NoReturn:
        ours = f"v.shape[{axis[0]}]" if axis else "v.shape"
        raise TypeError(f"v.size is the number of entries, as in NumPy, and no method: use {ours}")

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **keywords: Any) -> Any:
        """NumPy would let a subclass of int widen float32, which a plain int does not."""
        plain = [int(x) if type(x) is _Size else x for x in args]
        return getattr(ufunc, method)(*plain, **keywords)
