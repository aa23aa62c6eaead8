"""Gradients against finite differences."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from minigrad import ops, trees
from minigrad.calculus.derivatives import Function, vjp
from minigrad.engine.graph import numbers_of
from minigrad.engine.no_grad import no_grad
from minigrad.engine.numbers import as_floats
from minigrad.engine.value import Value

_MOST_SHOWN = 4  # entries of one parameter


@no_grad()  # Values that the function captures count as constants
def gradcheck(
    fun: Function,
    args: Any,
    *,
    gradients: Any = None,
    order: int = 2,
    step: float = 1e-6,
    rtol: float = 1e-4,
    atol: float = 1e-8,
) -> bool:
    """Compare derivatives up to ``order`` with finite differences, in float64.

    ``args`` is a tuple of arguments, or one argument; each may be nested lists and dicts. To check
    gradients derived by hand instead, pass them as ``gradients``, in the form of ``args``.
    Returns True, or raises an AssertionError that names the parameters and entries that disagree.

    >>> mg.gradcheck(lambda x, y: mg.sin(x * y), (0.5, 2.0))
    True
    >>> mg.gradcheck(lambda w: (w**2).sum(), np.array([0.0, 3.0]), gradients=[0, 3])
    Traceback (most recent call last):
    AssertionError: the gradient given disagrees with finite differences:
      w: 1 of 2 entries
        w[1]: 3, but differences give 6
    """
    if order not in (1, 2):
        raise ValueError(f"order is 1 or 2, not {order!r}")
    if not isinstance(args, tuple):
        args, gradients = (args,), None if gradients is None else (gradients,)
    if gradients is None:
        vjp(fun, *args)  # on the arguments as they came, to see whether the function bypasses them
    args = trees.mapped(_float64, args)
    names = _names(fun, len(args))
    compare = functools.partial(_compare, step=step, rtol=rtol, atol=atol)
    if gradients is not None:
        if np.size(_float64(fun(*args))) != 1:
            raise ValueError("to check gradients derived by hand, the function must give a scalar")
        compare("the gradient given", fun, args, gradients, names)
        return True

    # Weighting the outputs at random tests the whole Jacobian at the cost of one gradient.
    rng = np.random.default_rng(0)
    weights = _random_like(vjp(fun, *args)[0], rng)

    def first(*xs: Any) -> Any:
        return _weighted(vjp(fun, *xs)[0], weights)  # vjp hands it Values, which it may need

    compare("the gradient", first, args, _slopes(first, args), names)
    if order == 2:
        directions = _random_like(args, rng)

        def second(*xs: Any) -> Any:
            return _weighted(vjp(fun, *xs[:-1])[1](xs[-1]), directions)

        args, names = (*args, weights), [*names, "upstream gradient"]
        compare("the second derivative", second, args, _slopes(second, args), names)
    return True


def _slopes(fun: Function, args: Any) -> Any:
    """The gradient. An upstream of 1 would hide a rule that forgets to multiply by it."""
    upstream = -2.0
    return trees.mapped(lambda slope: slope / upstream + 0, vjp(fun, *args)[1](upstream))


def _float64(x: Any) -> Any:
    return as_floats(numbers_of(x) if isinstance(x, Value) else x, np.float64)


def _names(fun: Function, count: int) -> list[str]:
    parameters = inspect.signature(fun).parameters.values() if inspect.isfunction(fun) else []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"args[{i}]" for i in range(len(names), count))][:count]


def _random_like(tree: Any, rng: np.random.Generator) -> Any:
    """Weights of about 1, so that no entry is drowned; a lone scalar gets exactly 1."""
    if sum(map(np.size, trees.leaves(tree))) == 1:
        return trees.mapped(lambda x: np.ones(np.shape(x))[()], tree)
    return trees.mapped(lambda x: rng.uniform(0.5, 1.5, np.shape(x))[()], tree)


def _weighted(tree: Any, weights: Any) -> Any:
    return sum(trees.leaves(trees.mapped(lambda x, w: ops.sum(x * w), tree, weights)))


def _along_entries(fun: Function, args: Any) -> Iterator[tuple[Any, Callable[..., float]]]:
    """Each leaf of ``args``, and ``fun`` as a function of an entry of it and of a shift."""
    leaves = trees.leaves(args)

    def shifted(k: int, entry: tuple[int, ...], shift: float) -> float:
        moved = [np.array(leaf) for leaf in leaves]
        moved[k][entry] += shift
        return float(_float64(fun(*trees.rebuilt(args, (leaf[()] for leaf in moved)))).item())

    for k, leaf in enumerate(leaves):
        yield leaf, functools.partial(shifted, k)


def _difference(f: Callable[[float], float], step: float) -> float:
    return (f(step) - f(-step)) / (2 * step)


@np.errstate(all="ignore")
def _best_difference(f: Callable[[float], float], step: float) -> float:
    """Long steps miss the curve and short ones drown in rounding. Find where neither does."""
    rounding = abs(f(0)) * np.finfo(float).eps
    steps = [step * 10.0**power for power in range(-5, 5)]
    slopes = [_difference_or_nan(f, h) for h in steps]
    best, least_error = _difference(f, step), math.inf
    for h, slope, coarser in zip(steps, slopes, slopes[1:], strict=False):
        error = (abs(slope - coarser) + rounding / h) / (1 + abs(slope))
        if error < least_error and (slope or h >= step):  # a short step may be rounded away
            best, least_error = slope, error
    return best


def _difference_or_nan(f: Callable[[float], float], step: float) -> float:
    try:
        return _difference(f, step)
    except (ValueError, ArithmeticError):  # a long step has left the function's domain
        return math.nan


def _compare(
    what: str,
    fun: Function,
    args: Any,
    claimed: Any,
    names: list[str],
    step: float,
    rtol: float,
    atol: float,
) -> None:
    paths = [
        p for name, x in zip(names, args, strict=True) for p, _ in trees.leaves_with_paths(x, name)
    ]
    claims = trees.leaves(trees.mapped(lambda _, claim: _float64(claim), args, claimed))
    lines = []
    for path, claim, (x, shifted) in zip(paths, claims, _along_entries(fun, args), strict=True):
        if claim.shape != x.shape:
            lines.append(f"  {path}: has shape {x.shape}, but its gradient {claim.shape}")
            continue
        wrong = []
        for i in np.ndindex(x.shape):
            f, h = functools.partial(shifted, i), step * max(1, abs(float(x[i])))
            if np.isclose(claim[i], _difference(f, h), rtol, atol):
                continue
            truth = _best_difference(f, h)  # the step may be to blame
            if not np.isclose(claim[i], truth, rtol, atol):
                entry = f"{path}{list(i) or ''}"
                wrong.append(f"    {entry}: {claim[i]:.6g}, but differences give {truth:.6g}")
        if wrong and x.ndim:
            lines.append(f"  {path}: {len(wrong)} of {x.size} entries")
        lines += wrong[:_MOST_SHOWN]
    if lines:
        raise AssertionError("\n".join([f"{what} disagrees with finite differences:", *lines]))
