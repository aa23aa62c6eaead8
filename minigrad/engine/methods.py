"""What makes a Value feel like an array. Each method only calls the op of the same name."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NoReturn, Self

import numpy as np

from minigrad import ops
from minigrad.engine import protocols
from minigrad.engine.access import get_grad, plain_numbers
from minigrad.engine.loans import current_numbers
from minigrad.engine.notes import add_note
from minigrad.engine.origins import note_branch
from minigrad.engine.tracer import check_readable
from minigrad.ops.indexing import getitem, parts_of
from minigrad.ops.op import Op, Operand, Tensor
from minigrad.ops.shapes import Axis

# mypy: disable-error-code="no-any-return"


class ArrayMethods(Operand):
    __slots__ = ("__weakref__", "_notes")

    _notes: Mapping[str, Any]  # see notes.py
    _stands_for_plain = False  # true of a tracer's stand-ins for plain arrays and numbers

    # The slots of `Value`
    _data: Any
    _op: Op | None
    _inputs: tuple[Any, ...]
    _order: int
    _requires_grad: bool
    label: str | None

    # NumPy hands np.array(v), np.exp(v) and np.sum(v) to these.
    __array__ = protocols.to_array
    __array_ufunc__ = protocols.call_ufunc
    __array_function__ = protocols.call_function
    __pandas_priority__ = 5000  # so that `series * value` comes to us
    _mask = property(protocols.mask_for_np_ma)

    # Its place in the graph

    @property
    def op(self) -> Op | None:
        """The op that computed this Value, or None for a leaf.

        >>> (Value(2) * 3).op
        <op multiply>
        """
        return self._op

    @property
    def inputs(self) -> tuple[Self, ...]:
        """The Values that its op was given, in order.

        >>> x = Value(2, "x")
        >>> [v.label for v in (x * x).inputs], (x * 3).inputs == (x,)
        (['x', 'x'], True)
        """
        return tuple(source for source in self._inputs if source is not None)

    def named(self, label: str) -> Self:
        """Set the name that pictures and explanations use, and return this Value.

        >>> (Value(2) * 3).named("y").label
        'y'
        """
        self.label = str(label)  # type: ignore[misc]
        return self

    def _mark_call(self, callee: Any, began: int) -> None:
        if self._op is not None and self._order > began:
            calls = ((callee, began),)
            if self._notes:
                add_note(self, "calls", self._notes.get("calls", ()) + calls)
            else:
                self._notes = {"calls": calls}

    def __repr__(self) -> str:
        check_readable(self, "printing")
        data = current_numbers(self)
        if self.ndim:
            data = np.array2string(data, separator=", ", prefix="Value(data=")
        parts = [f"data={data!s}"]
        if self._requires_grad and self.ndim == 0:
            with suppress(ValueError):  # a compiled step has kept none
                parts.append(f"grad={get_grad(self)}")
        if self.dtype != np.float64:
            parts.append(f"dtype={self.dtype}")
        if self.label is not None:
            parts.append(f"label={self.label!r}")
        return f"{'Value' if self._requires_grad else 'constant'}({', '.join(parts)})"

    # Its shape

    @property
    def shape(self) -> tuple[int, ...]:
        return self._data.shape

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def size(self) -> int:
        return self._data.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._data.dtype

    # Leaving the graph

    def item(self) -> Any:
        """The one number in this Value, as a plain float.

        >>> Value([2.5]).item()
        2.5
        """
        return self._only(".item()")

    def detach(self) -> Self:
        """The same numbers as a constant: no gradient passes through it.

        >>> Value(2).detach()
        constant(data=2.0)
        """
        return self._apply(ops.stop_gradient, (self,))

    def tolist(self) -> Any:
        check_readable(self, ".tolist()")
        return current_numbers(self).tolist()

    def _only(self, how: str) -> Any:
        check_readable(self, how)
        if type(self._data) is np.float64:
            return float(self._data)
        if self.size != 1:
            raise ValueError(f"{how} needs a single number, but this Value has shape {self.shape}")
        return current_numbers(self).item()

    def __bool__(self) -> bool:
        outcome = bool(self._only("a Python branch (if, while, and, or, max)"))
        note_branch(self)
        return outcome

    def __float__(self) -> float:
        plain_numbers(self, "float(v)")
        return float(self._only("float(v)"))

    def __int__(self) -> int:
        plain_numbers(self, "int(v)")
        return int(self._only("int(v)"))

    def __index__(self) -> int:
        return operator.index(plain_numbers(self, "using a Value as a Python integer"))

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        check_readable(self, "formatting")
        if self.ndim == 0:
            return format(current_numbers(self), spec)
        return np.array2string(current_numbers(self), formatter={"all": lambda x: format(x, spec)})

    # Indexing

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a scalar Value has no length and no entries to loop over")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Self:
        return self._apply(getitem, (self, *parts_of(key, self)))

    def __setitem__(self, key: Any, values: Any) -> NoReturn:
        raise TypeError(
            "a Value cannot be changed in place, since its graph would be wrong. Use "
            "v = mg.index_set(v, i, ...) for a changed copy, or v.data[i] = ... outside the graph."
        )

    # Operators. Those of plain arithmetic are in value.py, and += and its kin in in_place.py.

    __hash__ = object.__hash__

    def __radd__(self, other: Tensor) -> Self:
        return self._apply(ops.add, (other, self))

    def __rsub__(self, other: Tensor) -> Self:
        return self._apply(ops.subtract, (other, self))

    def __rmul__(self, other: Tensor) -> Self:
        return self._apply(ops.multiply, (other, self))

    def __rtruediv__(self, other: Tensor) -> Self:
        return self._apply(ops.divide, (other, self))

    def __rpow__(self, other: Tensor) -> Self:
        return self._apply(ops.power, (other, self))

    def __neg__(self) -> Self:
        return self._apply(ops.negative, (self,))

    def __pos__(self) -> Self:
        return self._apply(ops.identity, (self,))

    def __abs__(self) -> Self:
        return self._apply(ops.abs, (self,))

    def __round__(self, ndigits: int = 0) -> Self:
        return ops.round(self, ndigits)

    def __matmul__(self, other: Tensor) -> Self:
        return self._apply(ops.matmul, (self, other))

    def __rmatmul__(self, other: Tensor) -> Self:
        return self._apply(ops.matmul, (other, self))

    def __mod__(self, other: Tensor) -> Self:
        return self._apply(ops.mod, (self, other))

    def __rmod__(self, other: Tensor) -> Self:
        return self._apply(ops.mod, (other, self))

    def __floordiv__(self, other: Tensor) -> Self:
        return self._apply(ops.floor_divide, (self, other))

    def __rfloordiv__(self, other: Tensor) -> Self:
        return self._apply(ops.floor_divide, (other, self))

    def __lt__(self, other: Tensor) -> Self:
        return self._apply(ops.less, (self, other))

    def __le__(self, other: Tensor) -> Self:
        return self._apply(ops.less_equal, (self, other))

    def __gt__(self, other: Tensor) -> Self:
        return self._apply(ops.greater, (self, other))

    def __ge__(self, other: Tensor) -> Self:
        return self._apply(ops.greater_equal, (self, other))

    def __eq__(self, other: Tensor) -> Self:  # type: ignore[override]
        return self._apply(ops.equal, (self, other)) if _is_numeric(other) else NotImplemented

    def __ne__(self, other: Tensor) -> Self:  # type: ignore[override]
        return self._apply(ops.not_equal, (self, other)) if _is_numeric(other) else NotImplemented

    def __and__(self, other: Tensor) -> Self:
        return self._apply(ops.logical_and, _masks(self, other))

    def __or__(self, other: Tensor) -> Self:
        return self._apply(ops.logical_or, _masks(self, other))

    def __xor__(self, other: Tensor) -> Self:
        return self._apply(ops.logical_xor, _masks(self, other))

    def __invert__(self) -> Self:
        return self._apply(ops.logical_not, _masks(self))

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    # Ops as methods

    @property
    def T(self) -> Self:
        return ops.transpose(self)

    @property
    def mT(self) -> Self:
        return ops.matrix_transpose(self)

    def exp(self) -> Self:
        return self._apply(ops.exp, (self,))

    def log(self) -> Self:
        return self._apply(ops.log, (self,))

    def sqrt(self) -> Self:
        return self._apply(ops.sqrt, (self,))

    def sin(self) -> Self:
        return self._apply(ops.sin, (self,))

    def cos(self) -> Self:
        return self._apply(ops.cos, (self,))

    def tanh(self) -> Self:
        return self._apply(ops.tanh, (self,))

    def sigmoid(self) -> Self:
        return self._apply(ops.sigmoid, (self,))

    def relu(self) -> Self:
        return self._apply(ops.relu, (self,))

    def abs(self) -> Self:
        return self._apply(ops.abs, (self,))

    def sum(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return ops.sum(self, axis, keepdims=keepdims)

    def mean(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return ops.mean(self, axis, keepdims=keepdims)

    def max(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return ops.max(self, axis, keepdims=keepdims)

    def min(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return ops.min(self, axis, keepdims=keepdims)

    def prod(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return ops.prod(self, axis, keepdims=keepdims)

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return ops.any(self, axis, keepdims=keepdims)

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> Self:
        return ops.all(self, axis, keepdims=keepdims)

    def var(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Self:
        return ops.var(self, axis, ddof=ddof, keepdims=keepdims)

    def std(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Self:
        return ops.std(self, axis, ddof=ddof, keepdims=keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        return ops.argmax(self, axis, keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        return ops.argmin(self, axis, keepdims)

    def cumsum(self, axis: int | None = None) -> Self:
        return ops.cumsum(self, axis)

    def cumprod(self, axis: int | None = None) -> Self:
        return ops.cumprod(self, axis)

    def argsort(self, axis: int | None = -1, kind: str | None = None) -> Self:
        return ops.argsort(self, axis, kind)

    def nonzero(self) -> Any:
        return np.nonzero(self)

    def take(self, indices: Any, axis: int | None = None) -> Self:
        return ops.take(self, indices, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        return ops.diagonal(self, offset, axis1, axis2)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        return ops.trace(self, offset, axis1, axis2)

    def softmax(self, axis: Axis = -1) -> Self:
        return ops.softmax(self, axis)

    def log_softmax(self, axis: Axis = -1) -> Self:
        return ops.log_softmax(self, axis)

    def clip(self, min: Tensor = None, max: Tensor = None) -> Self:
        return ops.clip(self, min, max)

    def round(self, decimals: int = 0) -> Self:
        return ops.round(self, decimals)

    def dot(self, other: Tensor) -> Self:
        return ops.dot(self, other)

    def astype(self, dtype: Any, *, copy: bool = True) -> Self:
        return ops.astype(self, dtype)

    def squeeze(self, axis: Axis = None) -> Self:
        return ops.squeeze(self, axis)

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        return ops.swapaxes(self, axis1, axis2)

    def repeat(self, repeats: Any, axis: int | None = None) -> Self:
        return ops.repeat(self, repeats, axis)

    def reshape(self, *shape: Any, order: str = "C") -> Self:
        return ops.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Self:
        if len(axes) == 2:
            _refuse_swap(self.ndim, *axes)
        return ops.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def ravel(self, order: str = "C") -> Self:
        return ops.ravel(self, order)

    def copy(self) -> Self:
        return ops.identity(self)

    def flatten(self, order: str = "C", **pytorchs: int) -> Self:
        if pytorchs or not isinstance(order, str):
            raise TypeError(
                "flatten gives a vector, as in NumPy. To keep the first axis, as PyTorch's "
                "flatten(1) does, write v.reshape(len(v), -1)."
            )
        return ops.ravel(self, order)


def _refuse_swap(ndim: int, first: int, second: int) -> None:
    """PyTorch's ``transpose(0, 1)`` swaps two axes, where NumPy's puts all in that order."""
    if ndim != 2 or first % 2 == 0:
        raise ValueError(
            f"transpose({first}, {second}) lists the new order of all the axes, as in NumPy, and "
            f"swaps none. To swap two, write .swapaxes({first}, {second}), or .T for a matrix."
        )


def _is_numeric(other: Any) -> bool:
    return isinstance(other, int | float | list | tuple) or hasattr(other, "__array__")


def _masks(*operands: Tensor) -> tuple[Tensor, ...]:
    if any(getattr(x, "dtype", type(x)) != np.dtype(bool) for x in operands):
        raise TypeError("&, |, ^ and ~ take masks, as in (x > 0) & (x < 1). A power is x ** y.")
    return operands
