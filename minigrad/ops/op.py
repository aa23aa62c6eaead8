"""An op is data: a forward function, one derivative rule per input, and its notation."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeAlias

import numpy as np

#: A number, an array or a Value. Ops and rules take all three alike.
Tensor: TypeAlias = Any

#: ``rule(g, out, *inputs)`` turns the gradient ``g`` of the output into that of one input. It uses
#: only operators and ops, so it runs on arrays (for speed) and on Values (for higher derivatives,
#: formulas and compilation). It may look at shapes and settings, never at the numbers.
#: If any argument is a Value, so is ``g``.
Rule: TypeAlias = Callable[..., Tensor]

P = ParamSpec("P")

#: Every op of the library, by name.
OPS: dict[str, Op] = {}


class Operand:
    """Anything that takes over the ops it is passed to. This is all that ops know of `Value`."""

    __slots__ = ()

    def _apply(self, op: Op, args: tuple[Any, ...]) -> Tensor:
        raise NotImplementedError

    def _mark_call(self, callee: Any, began: int) -> None:
        raise NotImplementedError


_PLAIN = frozenset((np.ndarray, np.float64, np.bool_, int, float, bool, slice, type(None)))
_TENSORS = (Operand, np.ndarray, np.generic)


class Kink(NamedTuple):
    """Where an op has no derivative, and what its rule gives there instead."""

    at: Callable[..., Any]  # at(out, *inputs) is true for the entries on the kink
    convention: str


class Domain(NamedTuple):
    """Where an op is defined. Outside, it gives NaN."""

    holds: Callable[..., Any]  # holds(*inputs) is true for the entries inside it
    otherwise: str  # what is then wrong, as in "its argument is negative"


class Op:
    """One differentiable operation.

    ``rules[i]`` is the derivative by argument ``i``. Arguments without a rule are settings, such
    as an axis or an index. An op with no rules at all carries no gradient.

    The keywords are its traits: all that other packages know of it. Leaving one out is always safe.

    Args:
        notation: The op as a formula, in Python's syntax and in the names of its arguments.
        elementwise: Each entry of the result depends on the matching entries of the inputs alone.
        is_arithmetic: It is written with an operator or a power, and not as a curve of its own.
        is_identity: Its result has the numbers of its first argument.
        rearranges: Each entry of the result is an entry of an input, a sum of some, or 0.
        is_view: It rearranges its first argument, whose memory NumPy may share.
        reduces: It boils its first argument down along the axes that are its second.
        is_product: It weighs one input by another and adds up, as a dense layer does.
        allocates: Its result is sure to be a new array.
        kink: Where it has no derivative.
        domain: Where it is defined.
        advice: What to try when it gives NaN or an infinity.
        on_scalar: The forward function for a float64, where NumPy's is slow.

    >>> print(mg.exp.rules[0](1.0, mg.exp(0.0), 0.0))
    1.0
    """

    def __init__(
        self,
        forward: Callable[..., Any],
        rules: tuple[Rule | None, ...],
        *,
        notation: str | None = None,
        elementwise: bool = False,
        is_arithmetic: bool = False,
        is_identity: bool = False,
        rearranges: bool = False,
        is_view: bool = False,
        reduces: bool = False,
        is_product: bool = False,
        allocates: bool = False,
        kink: Kink | None = None,
        domain: Domain | None = None,
        advice: str | None = None,
        on_scalar: Callable[[Any], Any] | None = None,
        built_in: bool = True,
    ) -> None:
        functools.update_wrapper(self, forward)
        self.name = forward.__name__.lstrip("_")
        self.forward = forward
        self.rules = rules
        self.is_differentiable = bool(rules)
        self.operands = frozenset(i for i, rule in enumerate(rules) if rule is not None)
        self.built_in = built_in  # False for a user's primitive, which may have any name

        self.elementwise = elementwise
        self.is_arithmetic = is_arithmetic
        self.is_identity = is_identity
        self.rearranges = rearranges or is_view
        self.is_view = is_view
        self.reduces = reduces
        self.is_product = is_product
        self.allocates = allocates or (built_in and elementwise and not is_identity)
        self.kink = kink
        self.domain = domain
        self.advice = advice
        self.on_scalar = on_scalar or forward

        self.signature = inspect.signature(forward)
        self.notation = notation or f"{self.name}({', '.join(self.signature.parameters)})"
        parameters = self.signature.parameters.values()
        # A tuple is a setting, such as a shape, unless this is one of our ops on single entries.
        self._data_types = (list, tuple) if elementwise and built_in else (list,)
        self._arity = sum(p.kind is not p.VAR_POSITIONAL for p in parameters)

    def __call__(self, *args: Any, **keywords: Any) -> Tensor:
        if keywords or len(args) < self._arity:
            args = self._in_order(args, keywords)
        for arg in args:
            if type(arg) in _PLAIN:
                continue
            if isinstance(arg, Operand):
                return arg._apply(self, args)
            if type(arg) in self._data_types:
                return self._on_sequences(args)
        return self.forward(*args)

    def compute(self, numbers: list[Any]) -> Any:
        """The forward function on plain numbers. A single number comes out as a NumPy scalar."""
        out = self.forward(*numbers)
        return out[()] if type(out) is np.ndarray and not out.ndim else out

    def _on_sequences(self, args: tuple[Any, ...]) -> Tensor:
        """Make arrays of the lists among the arguments, or stacks if they hold Values."""
        for arg in args:
            if isinstance(arg, Operand):
                return arg._apply(self, args)
        return self(*(as_tensor(arg) if type(arg) in self._data_types else arg for arg in args))

    def _in_order(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        """Spell a call out by position, defaults included, which is how rules take it."""
        for keyword in keywords.keys() - self.signature.parameters.keys():
            raise unsupported(f"the keyword {keyword}= of {self.name}")
        call = self.signature.bind(*args, **keywords)
        call.apply_defaults()
        return call.args

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def op(*rules: Rule | None, **traits: Any) -> Callable[[Callable[..., Any]], Op]:
    """Turn the NumPy function below into an op with these rules.

    The compiler prints that function as it stands, so it uses only modules and plain functions
    that do the same. If it is one conditional expression, the choice rests on ``.ndim``.
    """

    def define(forward: Callable[..., Any]) -> Op:
        made = Op(forward, rules, **traits)
        if OPS.setdefault(made.name, made) is not made:
            raise ValueError(f"two ops are named {made.name}")
        return made

    return define


elementwise = functools.partial(op, elementwise=True)

#: A clock that ticks once for each new Value. A result is always newer than its inputs.
now = itertools.count(1).__next__


def composite(function: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """Mark the boundary of a function that is made of ops, so that it can be shown as one step."""

    @functools.wraps(function)
    def marked(*args: P.args, **keywords: P.kwargs) -> Tensor:
        began = now()
        result = function(*args, **keywords)
        mark_call(result, marked, began)
        return result

    return marked


def mark_call(result: Any, callee: Any, began: int) -> None:
    """Note on ``result`` the module or composite op that returned it, and when that began."""
    if isinstance(result, Operand):
        result._mark_call(callee, began)


def as_tensor(x: Any) -> Tensor:
    """Give ``x`` a shape: Values pass, lists that hold Values are stacked, the rest is an array."""
    if isinstance(x, _TENSORS):
        return x
    if _holds_operand(x):
        from minigrad.ops.joining import stack

        return stack(x)
    return as_array(x)


def as_array(x: Any) -> np.ndarray[Any, Any]:
    try:
        return np.asarray(x)
    except ValueError as error:
        raise ValueError("the data is ragged: its rows are not all of one length") from error


def as_tensors(*xs: Any) -> list[Tensor]:
    """`as_tensor` for the operands of one op: plain numbers and lists do not widen float32."""
    tensors = list(map(as_tensor, xs))
    pairs = [
        (t, isinstance(t, Operand) or isinstance(x, np.ndarray))
        for t, x in zip(tensors, xs, strict=True)
    ]
    if {t.dtype for t, typed in pairs if typed} != {np.dtype(np.float32)}:
        return tensors
    return [t if typed else t.astype(np.float32, casting="same_kind") for t, typed in pairs]


def _holds_operand(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return any(map(_holds_operand, x))
    return isinstance(x, Operand)


def unsupported(what: str) -> TypeError:
    return TypeError(
        f"minigrad cannot differentiate {what}. Write it with supported ops, or define it "
        "with its derivative through mg.primitive."
    )
