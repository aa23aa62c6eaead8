"""Ops that users define."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from minigrad import trees
from minigrad.engine.interpreters import tracing
from minigrad.engine.numbers import FLOATS, as_floats
from minigrad.engine.tracer import Tracer
from minigrad.engine.value import Value
from minigrad.ops.op import Op, Rule, Tensor, as_tensor


def primitive(
    *rules: Rule | None, notation: str | None = None, elementwise: bool = False
) -> Callable[[Callable[..., Any]], Op]:
    """Turn a function of arrays into an op, given one rule for each input.

    ``rule(g, out, *inputs)`` is the gradient of its input, given the gradient ``g`` of the output.
    A rule made of operators and ops also gives higher derivatives, formulas and compiled code;
    any other works at first order, and raises beyond it. Arguments without a rule are settings.

    >>> @mg.primitive(lambda g, y, x: g / (3 * y * y), elementwise=True)
    ... def cbrt(x):
    ...     return np.cbrt(x)
    >>> print(f"{mg.grad(cbrt)(8.0):.4f} {mg.grad(mg.grad(cbrt))(8.0):.4f}")
    0.0833 -0.0069
    """
    if not any(rules) or not all(rule is None or callable(rule) for rule in rules):
        raise TypeError("primitive takes one rule per input: @mg.primitive(lambda g, out, x: ...)")

    def define(forward: Callable[..., Any]) -> Op:
        if not callable(forward):
            raise TypeError("write the rules first: @mg.primitive(lambda g, out, x: ...)")
        return _Primitive(forward, rules, notation=notation, elementwise=elementwise)

    return define


class _Primitive(Op):
    """An op whose function and rules are a user's, and so are checked as they run."""

    def __init__(
        self, forward: Callable[..., Any], rules: tuple[Rule | None, ...], **traits: Any
    ) -> None:
        checked = tuple(rule and _checked_rule(rule, forward.__name__) for rule in rules)
        super().__init__(_checked_forward(forward), checked, built_in=False, **traits)

    def __call__(self, *args: Any, **keywords: Any) -> Tensor:
        named = {name: _snapshot(x) for name, x in keywords.items()}
        return super().__call__(*map(_snapshot, args), **named)


def _snapshot(x: Any) -> Any:
    """The engine copies the arrays among the arguments, but not those in a tuple or a dict."""
    if type(x) not in (tuple, dict):
        return x
    return trees.mapped(lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf, x)


def _read_only(x: Any) -> Any:
    """Users' code must not write into arrays that the graph holds."""
    if type(x) is np.ndarray:
        x = x.view()
        x.flags.writeable = False
    return x


def _checked_forward(forward: Callable[..., Any]) -> Callable[..., Any]:
    parameters = _parameters(forward)
    named = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]

    @functools.wraps(forward)
    def checked(*args: Any) -> Any:
        given, cut = list(map(_read_only, args)), len(args) - len(named)
        out = forward(*given[:cut], **dict(zip(named, given[cut:], strict=True)))
        if isinstance(out, Value):
            raise TypeError(
                f"the primitive {forward.__name__} must compute on arrays, but it returned a "
                "Value: pass each Value that it uses as an argument"
            )
        dtypes = [x.dtype for x in args if getattr(x, "dtype", object) in FLOATS]
        return as_floats(out, np.result_type(*dtypes) if dtypes else None)

    # An op takes every argument by position, and so do its rules.
    checked.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [p.replace(kind=p.POSITIONAL_OR_KEYWORD) if p.name in named else p for p in parameters],
        __validate_parameters__=False,
    )
    return checked


def _parameters(forward: Callable[..., Any]) -> list[inspect.Parameter]:
    if isinstance(forward, np.ufunc):  # its inputs, without out= and the like
        names = ["x"] if forward.nin == 1 else [f"x{i + 1}" for i in range(forward.nin)]
        return [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
    parameters = list(inspect.signature(forward).parameters.values())
    kinds = {p.kind for p in parameters}
    if {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.KEYWORD_ONLY} <= kinds:
        raise TypeError(f"the primitive {forward.__name__} cannot have settings after its *args")
    return [p for p in parameters if p.kind is not p.VAR_KEYWORD]


class UntraceableRule(TypeError):
    """A user's rule works on arrays alone."""


class _Blindfold(Tracer):
    """A rule that looks at the numbers would put them into the graph as constants."""

    def check_readable(self, value: Value, how: str) -> NoReturn:
        raise TypeError(f"{how} takes the numbers out of the graph")


def _checked_rule(rule: Rule, name: str) -> Rule:
    def checked(*args: Any) -> Tensor:
        if not any(isinstance(x, Value) for x in args):
            return as_floats(rule(*map(_read_only, args)))
        try:
            with tracing(_Blindfold()):
                return as_tensor(rule(*map(_read_only, args)))
        except Exception as error:
            raise UntraceableRule(
                f"the rule of the primitive {name} cannot be traced, so it has no higher "
                f"derivative and cannot be compiled. Write it with operators and ops. ({error})"
            ) from error

    return checked
