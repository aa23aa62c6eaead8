"""Derivatives of functions: NumPy in, NumPy out; Values in, Values out.

All of them are made of one step, `_Pass`, and none touches a ``.grad``.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from minigrad import ops, trees
from minigrad.engine.backward import backpropagate
from minigrad.engine.higher_order import as_values
from minigrad.engine.modes import current, switched
from minigrad.engine.numbers import like
from minigrad.engine.value import Value, now
from minigrad.ops.op import Tensor, as_tensor

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | Sequence[int]

# Inside another derivative, a result may depend on the outer variable, so it must stay a Value.
_nested: ContextVar[bool] = ContextVar("nested", default=False)


@contextmanager
def _differentiating() -> Iterator[None]:
    token = _nested.set(True)
    try:
        with switched(recording=True):
            yield
    finally:
        _nested.reset(token)


def _wants_values(*given: Any) -> bool:
    return _nested.get() or not all(map(_is_plain, trees.leaves(given)))


def _is_plain(x: Any) -> bool:
    return not isinstance(x, Value) or x._stands_for_plain


def _variable(x: Any) -> Value:
    """A new node for ``x``, so that it is not confused with any use of ``x`` from outside."""
    if _is_plain(x):
        return Value(x)
    variable: Value = ops.identity(x) if x.dtype.kind == "f" else ops.astype(x, np.float64)
    variable.requires_grad = True
    return variable


def _result(x: Any, as_value: bool) -> Any:
    """Hand ``x`` to the caller as a Value, or as numbers of their own."""
    if as_value:
        return Value(x, requires_grad=False) if _is_plain(x) else x
    if isinstance(x, Value) and (tracer := current.get().tracer) is not None:
        return tracer.as_plain(x)
    return np.array(x._numbers() if isinstance(x, Value) else x)[()]


class _Pass:
    """One forward pass of a function, from which any number of backward passes can start."""

    def __init__(self, function: Function, primals: Any, has_aux: bool, as_value: bool) -> None:
        self.as_value = as_value
        with _differentiating():
            self.began = now()
            self.variables = trees.mapped(_variable, primals)
            self.output = function(self.variables)
        self.aux = None
        if has_aux:
            if not isinstance(self.output, tuple | list) or len(self.output) != 2:
                raise TypeError("with has_aux=True the function must return a pair (result, aux)")
            self.output, aux = self.output
            self.aux = trees.mapped(lambda x: x if _is_plain(x) else _result(x, as_value), aux)
        if self.output is None:
            raise TypeError("the function to differentiate returned None")
        self.output = trees.mapped(lambda y: _result(y, True), self.output)

    def value(self) -> Any:
        return trees.mapped(lambda y: _result(y, self.as_value), self.output)

    def back(self, output: Value, seed: Tensor, as_value: bool) -> list[Tensor]:
        """The gradient of one output by each variable."""
        tracer = current.get().tracer
        if not output.requires_grad or output._order < self.began:
            grads = {}
        elif tracer is not None:
            grads = tracer.backward(output, seed, self.began)
        else:
            grads = backpropagate(output, seed, self.began, as_values if as_value else None)
        return [grads[x] if x in grads else ops.zeros_like(x) for x in self._variable_list]

    @functools.cached_property
    def _variable_list(self) -> list[Value]:
        return trees.leaves(self.variables)

    def pull_back(self, cotangent: Any) -> Any:
        """The gradients by the variables, given one for each output."""
        as_value = self.as_value or _wants_values(cotangent)
        seeds = trees.mapped(lambda y, seed: _seed(y, seed, "cotangent"), self.output, cotangent)
        pairs = zip(trees.leaves(self.output), trees.leaves(seeds), strict=True)
        columns = zip(*(self.back(y, seed, as_value) for y, seed in pairs), strict=True)
        totals = (functools.reduce(ops.add, column) for column in columns)
        return trees.rebuilt(self.variables, (_result(total, as_value) for total in totals))


def _seed(y: Value, seed: Any, name: str) -> Tensor:
    if isinstance(seed, list | tuple):
        seed = as_tensor(seed)
    if np.shape(seed) != y.shape:
        raise ValueError(f"a {name} must have shape {y.shape}, got {np.shape(seed)}")
    if not isinstance(seed, Value):
        return like(seed, y._data, name)
    return seed if seed.dtype == y.dtype else ops.astype(seed, y.dtype)


def _run(fun: Function, argnums: Argnums, has_aux: bool, args: Any, keywords: Any) -> _Pass:
    """A forward pass of ``fun``, with the arguments at ``argnums`` as its variables."""
    single = isinstance(argnums, int | np.integer)
    numbers: Any = [argnums] if single else list(argnums)  # type: ignore[arg-type]
    if not all(-len(args) <= n < len(args) for n in numbers):
        raise TypeError(f"argnums is {argnums}, but the call has {len(args)} positional arguments")
    if len({n % len(args) for n in numbers}) != len(numbers):
        raise ValueError(f"argnums names an argument twice: {argnums}")

    def of_variables(variables: Any) -> Any:
        filled = list(args)
        for n, variable in zip(numbers, [variables] if single else variables, strict=True):
            filled[n] = variable
        return fun(*filled, **keywords)

    primals = args[argnums] if single else tuple(args[n] for n in numbers)
    return _Pass(of_variables, primals, has_aux, _wants_values(args, keywords))


def value_and_grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the value of a scalar ``fun`` and its gradient, from one forward pass.

    >>> print(*mg.value_and_grad(lambda x: x**2)(3.0))
    9.0 6.0
    """

    @functools.wraps(fun, updated=())
    def both(*args: Any, **keywords: Any) -> Any:
        forward = _run(fun, argnums, has_aux, args, keywords)
        y = forward.output
        if not isinstance(y, Value) or y.size != 1:
            got = f"shape {y.shape}" if isinstance(y, Value) else f"a {type(y).__name__}"
            raise TypeError(
                f"a gradient is that of a scalar, but the function returned {got}: "
                "sum it, or use jacobian or has_aux"
            )
        value = forward.value()
        return (value, forward.aux) if has_aux else value, forward.pull_back(ops.ones_like(y))

    return both


def grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of a scalar function, by arguments that may be nested lists, tuples and dicts.

    With ``has_aux``, ``fun`` returns ``(result, aux)``, and its gradient ``(gradient, aux)``.

    >>> print(mg.grad(mg.grad(lambda x: x**3))(2.0))
    12.0
    """
    both = value_and_grad(fun, argnums, has_aux)

    @functools.wraps(fun, updated=())
    def gradient(*args: Any, **keywords: Any) -> Any:
        value, slope = both(*args, **keywords)
        return (slope, value[1]) if has_aux else slope

    return gradient


def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """``fun(*primals)``, and a function that takes a gradient of it back to the primals.

    >>> y, back = mg.vjp(lambda x: x * x, np.array([1.0, 2.0]))
    >>> back(np.array([1.0, 10.0]))
    (array([ 2., 40.]),)
    """
    forward = _run(fun, range(len(primals)), has_aux, primals, {})
    return forward.value(), forward.pull_back, *([forward.aux] if has_aux else [])


def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """``fun(*primals)``, and how fast it changes as the primals move along the tangents.

    >>> print(*mg.jvp(lambda x: x**2, (3.0,), (0.5,)))
    9.0 3.0
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes the primals and the tangents as tuples, one item per argument")
    if len(primals) != len(tangents):
        raise TypeError(f"jvp got {len(primals)} primals, but {len(tangents)} tangents")
    as_value = _wants_values(primals, tangents)
    forward = _Pass(lambda xs: fun(*xs), tuple(primals), has_aux, as_value)
    tangents = trees.mapped(lambda x, v: _seed(x, v, "tangent"), forward.variables, tangents)
    # The backward pass u ↦ Jᵀu is linear, so its own backward pass is v ↦ Jv, wherever u is.
    backward = _Pass(
        forward.pull_back, trees.mapped(ops.ones_like, forward.output), False, as_value
    )
    return forward.value(), backward.pull_back(tangents), *([forward.aux] if has_aux else [])


def hvp(fun: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """The Hessian of a scalar ``fun`` times the tangents, without forming the Hessian.

    With one argument the result has its form; with several it is a tuple.

    >>> mg.hvp(lambda x: (x**3).sum(), (np.array([1.0, 2.0]),), (np.ones(2),))
    array([ 6., 12.])
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("hvp takes the primals and the tangents as tuples, one item per argument")
    _, back = vjp(grad(fun, range(len(primals))), *primals)  # the Hessian is symmetric
    products = back(tuple(tangents))
    return products[0] if len(primals) == 1 else products


def jacobian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Every derivative of every output, in arrays of shape ``output.shape + input.shape``.

    >>> mg.jacobian(lambda x: x * x[0])(np.array([2.0, 3.0]))
    array([[4., 0.],
           [3., 2.]])
    """

    @functools.wraps(fun, updated=())
    def matrix(*args: Any, **keywords: Any) -> Any:
        forward = _run(fun, argnums, has_aux, args, keywords)
        blocks = trees.mapped(functools.partial(_blocks, forward), forward.output)
        return (blocks, forward.aux) if has_aux else blocks

    return matrix


def _blocks(forward: _Pass, y: Value) -> Any:
    """The Jacobian of one output by each variable, at one backward pass per entry."""
    rows = [forward.back(y, _unit(y, i), forward.as_value) for i in range(y.size)]
    blocks = []
    for j, x in enumerate(trees.leaves(forward.variables)):
        blocks.append(_result(_block([row[j] for row in rows], y, x), forward.as_value))
    return trees.rebuilt(forward.variables, blocks)


def _block(rows: list[Tensor], y: Value, x: Value) -> Tensor:
    if not y.shape:
        return rows[0]
    return ops.reshape(ops.stack(rows) if rows else np.zeros(0, x.dtype), y.shape + x.shape)


def _unit(y: Value, i: int) -> Tensor:
    unit = np.zeros(y.size, y.dtype)
    unit[i] = 1
    return unit.reshape(y.shape)[()]


def hessian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Every second derivative of ``fun``.

    >>> mg.hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 3.0]))
    array([[6., 2.],
           [2., 0.]])
    """
    return jacobian(jacobian(fun, argnums, has_aux), argnums, has_aux)
