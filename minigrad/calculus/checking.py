"""Gradients against finite differences."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad import ops, trees
from minigrad.calculus.derivatives import Function, grad, vjp
from minigrad.engine.numbers import as_floats
from minigrad.engine.value import Value

_MOST_SHOWN = 4  # entries of one parameter


def gradcheck(
    fun: Function,
    args: Any,
    *,
    gradients: Any = None,
    order: int = 2,
    step: float = 1e-6,
    rtol: float = 1e-4,
    atol: float = 1e-6,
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
    args = trees.mapped(_float64, args)
    names = _names(fun, len(args))
    tolerances = step, rtol, atol
    output = trees.mapped(_float64, fun(*args))
    if gradients is not None:
        if not isinstance(output, float) and np.size(output) != 1:
            raise ValueError("to check gradients derived by hand, the function must give a scalar")
        _compare("the gradient given", fun, args, gradients, names, *tolerances)
        return True

    # Weighting the outputs at random tests the whole Jacobian at the cost of one gradient.
    rng = np.random.default_rng(0)
    weights = _random_like(output, rng)
    first = lambda *xs: _weighted(fun(*xs), weights)  # noqa: E731
    _compare("the gradient", first, args, grad(first, range(len(args)))(*args), names, *tolerances)
    if order == 2:
        directions = _random_like(args, rng)
        second = lambda *xs: _weighted(vjp(fun, *xs[:-1])[1](xs[-1]), directions)  # noqa: E731
        args, names = (*args, weights), [*names, "upstream gradient"]
        slopes = grad(second, range(len(args)))(*args)
        _compare("the second derivative", second, args, slopes, names, *tolerances)
    return True


def _float64(x: Any) -> Any:
    return as_floats(x._numbers() if isinstance(x, Value) else x, np.float64)


def _names(fun: Function, count: int) -> list[str]:
    parameters = inspect.signature(fun).parameters.values() if inspect.isfunction(fun) else []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"args[{i}]" for i in range(len(names), count))][:count]


def _random_like(tree: Any, rng: np.random.Generator) -> Any:
    """Weights of about 1, so that no entry is drowned; a lone scalar gets exactly 1."""
    if sum(map(np.size, trees.leaves(tree))) == 1:
        return trees.mapped(ops.ones_like, tree)
    return trees.mapped(lambda x: rng.uniform(0.5, 1.5, np.shape(x))[()], tree)


def _weighted(tree: Any, weights: Any) -> Any:
    return sum(trees.leaves(trees.mapped(lambda x, w: ops.sum(x * w), tree, weights)))


def _differences(fun: Function, args: Any, step: float) -> Iterator[Any]:
    """The central difference by each entry of each leaf of ``args``."""
    leaves = [np.array(leaf) for leaf in trees.leaves(args)]

    def value() -> Any:
        return _float64(fun(*trees.rebuilt(args, (leaf.copy()[()] for leaf in leaves)))).item()

    for leaf in leaves:
        slopes = np.zeros_like(leaf)
        for i in np.ndindex(leaf.shape):
            x = leaf[i]
            h = step * max(1, abs(float(x)))
            leaf[i] = x + h
            above = value()
            leaf[i] = x - h
            slopes[i] = (above - value()) / (2 * h)
            leaf[i] = x
        yield slopes


def _compare(
    what: str, fun: Function, args: Any, claimed: Any, names: list[str], *tolerances: float
) -> None:
    step, rtol, atol = tolerances
    paths = [
        p for name, x in zip(names, args, strict=True) for p, _ in trees.leaves_with_paths(x, name)
    ]
    claims = trees.leaves(trees.mapped(lambda _, claim: _float64(claim), args, claimed))
    lines = []
    for path, claim, truth in zip(paths, claims, _differences(fun, args, step), strict=True):
        if claim.shape != truth.shape:
            lines.append(f"  {path}: has shape {truth.shape}, but its gradient {claim.shape}")
            continue
        wrong = np.argwhere(~np.isclose(claim, truth, rtol, atol))
        if len(wrong) and truth.ndim:
            lines.append(f"  {path}: {len(wrong)} of {truth.size} entries")
        for i in wrong[:_MOST_SHOWN]:
            entry = f"{path}{i.tolist() or ''}"
            lines.append(f"    {entry}: {claim[*i]:.6g}, but differences give {truth[*i]:.6g}")
    if lines:
        raise AssertionError("\n".join([f"{what} disagrees with finite differences:", *lines]))
