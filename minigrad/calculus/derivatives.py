"""Derivatives of functions. None of them touches a ``.grad``.

A result is a Value if an argument was one, or if it depends on a trainable Value that the function
captured. Otherwise NumPy in gives NumPy out.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad import ops, trees
from minigrad.calculus.forward_mode import output_tangents
from minigrad.calculus.forward_pass import ForwardPass, matching
from minigrad.calculus.jacobians import jacobian_of
from minigrad.engine.value import Value

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | Sequence[int]


def _run(fun: Function, argnums: Argnums, has_aux: bool, args: Any, keywords: Any) -> ForwardPass:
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
    return ForwardPass(of_variables, primals, (args, keywords), has_aux)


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
    return forward.value(), forward.pull_back, *([forward.aux] * has_aux)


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
    forward = ForwardPass(lambda xs: fun(*xs), tuple(primals), (primals, tangents), has_aux)
    seeds = trees.mapped(lambda x, v: matching(x, v, "tangent"), forward.variables, tangents)
    start = dict(zip(forward.variable_list, trees.leaves(seeds), strict=True))
    found = map(forward.result, output_tangents(forward, start))
    return forward.value(), trees.rebuilt(forward.output, found), *([forward.aux] * has_aux)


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
        blocks = jacobian_of(forward)
        return (blocks, forward.aux) if has_aux else blocks

    return matrix


def hessian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Every second derivative of ``fun``.

    >>> mg.hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 3.0]))
    array([[6., 2.],
           [2., 0.]])
    """
    return jacobian(jacobian(fun, argnums, has_aux), argnums, has_aux)
