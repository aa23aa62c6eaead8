"""What makes a Value feel like an array. Each method only calls the op of the same name."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from minigrad import ops
from minigrad.engine.protocols import NumPyProtocols
from minigrad.ops.indexing import getitem, parts_of
from minigrad.ops.op import Tensor
from minigrad.ops.shapes import Axis

if TYPE_CHECKING:
    from minigrad.engine.value import Value

# mypy: disable-error-code="no-any-return"


class ArrayMethods(NumPyProtocols):
    __slots__ = ()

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

    def detach(self) -> Value:
        """The same numbers as a constant: no gradient passes through it.

        >>> Value(2).detach()
        constant(data=2.0)
        """
        return self._apply(ops.stop_gradient, (self,))

    def tolist(self) -> Any:
        self._look(".tolist()")
        return self._numbers().tolist()

    def _only(self, how: str) -> Any:
        self._look(how)
        if type(self._data) is np.float64:
            return float(self._data)
        if self.size != 1:
            raise ValueError(f"{how} needs a single number, but this Value has shape {self.shape}")
        return self._numbers().item()

    def __bool__(self) -> bool:
        return bool(self._only("a Python branch (if, while, and, or, max)"))

    def __float__(self) -> float:
        self._plain("float(v)")
        return float(self._only("float(v)"))

    def __int__(self) -> int:
        self._plain("int(v)")
        return int(self._only("int(v)"))

    def __index__(self) -> int:
        return operator.index(self._plain("using a Value as a Python integer"))

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        self._look("formatting")
        if self.ndim == 0:
            return format(self._numbers(), spec)
        return np.array2string(self._numbers(), formatter={"all": lambda x: format(x, spec)})

    # Indexing

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a scalar Value has no length and no entries to loop over")
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Value:
        return self._apply(getitem, (self, *parts_of(key)))

    def __setitem__(self, key: Any, values: Any) -> NoReturn:
        raise TypeError(
            "a Value cannot be changed in place, since its graph would be wrong. Use "
            "v = mg.index_set(v, i, ...) for a changed copy, or v.data[i] = ... outside the graph."
        )

    # Operators. Those of plain arithmetic are in value.py.

    __hash__ = object.__hash__

    def __neg__(self) -> Value:
        return self._apply(ops.negative, (self,))

    def __pos__(self) -> Value:
        return self._apply(ops.identity, (self,))

    def __abs__(self) -> Value:
        return self._apply(ops.abs, (self,))

    def __round__(self, ndigits: int = 0) -> Value:
        return ops.round(self, ndigits)

    def __matmul__(self, other: Tensor) -> Value:
        return self._apply(ops.matmul, (self, other))

    def __rmatmul__(self, other: Tensor) -> Value:
        return self._apply(ops.matmul, (other, self))

    def __mod__(self, other: Tensor) -> Value:
        return self._apply(ops.mod, (self, other))

    def __rmod__(self, other: Tensor) -> Value:
        return self._apply(ops.mod, (other, self))

    def __floordiv__(self, other: Tensor) -> Value:
        return self._apply(ops.floor_divide, (self, other))

    def __rfloordiv__(self, other: Tensor) -> Value:
        return self._apply(ops.floor_divide, (other, self))

    def __lt__(self, other: Tensor) -> Value:
        return self._apply(ops.less, (self, other))

    def __le__(self, other: Tensor) -> Value:
        return self._apply(ops.less_equal, (self, other))

    def __gt__(self, other: Tensor) -> Value:
        return self._apply(ops.greater, (self, other))

    def __ge__(self, other: Tensor) -> Value:
        return self._apply(ops.greater_equal, (self, other))

    def __eq__(self, other: Tensor) -> Value:  # type: ignore[override]
        return self._apply(ops.equal, (self, other)) if _is_numeric(other) else NotImplemented

    def __ne__(self, other: Tensor) -> Value:  # type: ignore[override]
        return self._apply(ops.not_equal, (self, other)) if _is_numeric(other) else NotImplemented

    def __and__(self, other: Tensor) -> Value:
        return self._apply(ops.logical_and, _masks(self, other))

    def __or__(self, other: Tensor) -> Value:
        return self._apply(ops.logical_or, _masks(self, other))

    def __xor__(self, other: Tensor) -> Value:
        return self._apply(ops.logical_xor, _masks(self, other))

    def __invert__(self) -> Value:
        return self._apply(ops.logical_not, _masks(self))

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    # Ops as methods

    @property
    def T(self) -> Value:
        return ops.transpose(self)

    @property
    def mT(self) -> Value:
        return ops.matrix_transpose(self)

    def exp(self) -> Value:
        return self._apply(ops.exp, (self,))

    def log(self) -> Value:
        return self._apply(ops.log, (self,))

    def sqrt(self) -> Value:
        return self._apply(ops.sqrt, (self,))

    def sin(self) -> Value:
        return self._apply(ops.sin, (self,))

    def cos(self) -> Value:
        return self._apply(ops.cos, (self,))

    def tanh(self) -> Value:
        return self._apply(ops.tanh, (self,))

    def sigmoid(self) -> Value:
        return self._apply(ops.sigmoid, (self,))

    def relu(self) -> Value:
        return self._apply(ops.relu, (self,))

    def abs(self) -> Value:
        return self._apply(ops.abs, (self,))

    def sum(self, axis: Axis = None, *, keepdims: bool = False) -> Value:
        return ops.sum(self, axis, keepdims=keepdims)

    def mean(self, axis: Axis = None, *, keepdims: bool = False) -> Value:
        return ops.mean(self, axis, keepdims=keepdims)

    def max(self, axis: Axis = None, *, keepdims: bool = False) -> Value:
        return ops.max(self, axis, keepdims=keepdims)

    def min(self, axis: Axis = None, *, keepdims: bool = False) -> Value:
        return ops.min(self, axis, keepdims=keepdims)

    def prod(self, axis: Axis = None, *, keepdims: bool = False) -> Value:
        return ops.prod(self, axis, keepdims=keepdims)

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> Value:
        return ops.any(self, axis, keepdims=keepdims)

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> Value:
        return ops.all(self, axis, keepdims=keepdims)

    def var(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Value:
        return ops.var(self, axis, ddof=ddof, keepdims=keepdims)

    def std(self, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Value:
        return ops.std(self, axis, ddof=ddof, keepdims=keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Value:
        return ops.argmax(self, axis, keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Value:
        return ops.argmin(self, axis, keepdims)

    def cumsum(self, axis: int | None = None) -> Value:
        return ops.cumsum(self, axis)

    def cumprod(self, axis: int | None = None) -> Value:
        return ops.cumprod(self, axis)

    def argsort(self, axis: int | None = -1, kind: str | None = None) -> Value:
        return ops.argsort(self, axis, kind)

    def nonzero(self) -> Any:
        return np.nonzero(self)

    def take(self, indices: Any, axis: int | None = None) -> Value:
        return ops.take(self, indices, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
        return ops.diagonal(self, offset, axis1, axis2)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
        return ops.trace(self, offset, axis1, axis2)

    def softmax(self, axis: Axis = -1) -> Value:
        return ops.softmax(self, axis)

    def log_softmax(self, axis: Axis = -1) -> Value:
        return ops.log_softmax(self, axis)

    def clip(self, min: Tensor = None, max: Tensor = None) -> Value:
        return ops.clip(self, min, max)

    def round(self, decimals: int = 0) -> Value:
        return ops.round(self, decimals)

    def dot(self, other: Tensor) -> Value:
        return ops.dot(self, other)

    def astype(self, dtype: Any, *, copy: bool = True) -> Value:
        return ops.astype(self, dtype)

    def squeeze(self, axis: Axis = None) -> Value:
        return ops.squeeze(self, axis)

    def swapaxes(self, axis1: int, axis2: int) -> Value:
        return ops.swapaxes(self, axis1, axis2)

    def repeat(self, repeats: Any, axis: int | None = None) -> Value:
        return ops.repeat(self, repeats, axis)

    def reshape(self, *shape: Any, order: str = "C") -> Value:
        return ops.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Value:
        return ops.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def ravel(self, order: str = "C") -> Value:
        return ops.ravel(self, order)

    def copy(self) -> Value:
        return ops.identity(self)

    flatten = ravel


def _is_numeric(other: Any) -> bool:
    return isinstance(other, int | float | list | tuple) or hasattr(other, "__array__")


def _masks(*operands: Tensor) -> tuple[Tensor, ...]:
    if any(getattr(x, "dtype", type(x)) != np.dtype(bool) for x in operands):
        raise TypeError("&, |, ^ and ~ take masks, as in (x > 0) & (x < 1). A power is x ** y.")
    return operands
