"""An op is data: a forward function, one derivative rule per input, and its notation."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, ParamSpec, TypeAlias

import numpy as np

from minigrad.callers import modules_since_user, users_expression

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


#: The arguments that a forward function takes as they are
_READY = {np.ndarray, np.float64, np.float32, np.bool_, int, float, bool, str, slice, type(None)}
_BROADCASTING = "counted from the last axis, their lengths must be equal or 1"
_ON_THE_WAY = ("minigrad.callers", "minigrad.ops", "minigrad.engine", "numpy")
_PYTORCH_KEYWORDS = {"dim": "axis", "dims": "axis", "keepdim": "keepdims"}


class Kink(NamedTuple):
    """Where an op has no derivative, and what its rule gives there instead."""

    at: Callable[..., Any]  # at(out, *inputs) is true for the entries on the kink
    convention: str


class Domain(NamedTuple):
    """Where an op is defined. Outside, it gives NaN."""

    holds: Callable[..., Any]  # holds(*inputs) is true for the entries inside it
    otherwise: str  # what is then wrong, as in "its argument is negative"


@dataclass(eq=False, repr=False)
class Op:
    """One differentiable operation.

    ``rules[i]`` is the derivative by argument ``i``. Arguments without a rule are settings, such
    as an axis or an index. An op with no rules at all carries no gradient.

    The other fields are its traits: all that other packages know of it.

    >>> print(mg.exp.rules[0](1.0, mg.exp(0.0), 0.0))
    1.0
    """

    forward: Callable[..., Any]
    rules: tuple[Rule | None, ...]
    _: KW_ONLY

    # What kind of op it is
    elementwise: bool = False  # each entry of the result depends on the matching entries alone
    is_arithmetic: bool = False  # it is written with an operator or a power, not as a named curve
    is_identity: bool = False  # its result has the numbers of its first argument
    rearranges: bool = False  # each entry of the result is an input's, a sum of some, or 0
    is_view: bool = False  # it rearranges its first argument, whose memory NumPy may share
    reduces: bool = False  # it boils its first argument down along the axes that are its second
    is_product: bool = False  # it weighs one input by another and adds up, as a dense layer does
    is_random: bool = False  # it draws anew on each call, in the shape of its first argument
    built_in: bool = True  # false for a user's primitive, which may have any name

    # How it is computed
    keeps_integers: bool = False  # it works on indices and masks too; other ops get them as floats
    allocates: bool = False  # its result is sure to be a new array
    checks_numbers: bool = False  # it raises on some, so it must run even if its result is unused
    on_scalar: Any = None  # the forward function for a float64, where NumPy's is slow

    # What to tell people
    notation: str = ""  # its formula, in Python's syntax and in the names of its arguments
    rule_notation: tuple[str | None, ...] = ()  # the same for rules whose code reads as plumbing
    tangent_notation: tuple[str | None, ...] = ()  # and for them in forward mode: g is the tangent
    kink: Kink | None = None  # where it has no derivative
    domain: Domain | None = None  # where it is defined
    has_poles: bool = False  # its slope can be infinite or NaN at a finite input
    advice: str | None = None  # what to try when it gives NaN or an infinity
    shapes: str | None = None  # what it asks of its operands' shapes

    def __post_init__(self) -> None:
        functools.update_wrapper(self, self.forward)
        self.name = self.forward.__name__.lstrip("_")
        self.signature = inspect.signature(self.forward)
        self.is_differentiable = bool(self.rules)
        self.operands = frozenset(i for i, rule in enumerate(self.rules) if rule is not None)
        parameters = self.signature.parameters
        self._arity = sum(p.kind is not p.VAR_POSITIONAL for p in parameters.values())

        # Some traits follow from others.
        self.rearranges |= self.is_view
        self.keeps_integers |= self.rearranges or self.is_identity or not self.rules
        self.allocates |= self.built_in and self.elementwise and not self.is_identity
        self.has_poles |= self.domain is not None
        self.on_scalar = self.on_scalar or self.forward
        self.notation = self.notation or f"{self.name}({', '.join(parameters)})"

    def __call__(self, *args: Any, **keywords: Any) -> Tensor:
        if keywords or len(args) < self._arity:
            args = self._in_order(args, keywords)
        for arg in args:
            if type(arg) in _READY:
                continue
            if isinstance(arg, Operand):
                return arg._apply(self, args)
            if type(arg) is not tuple or self.elementwise or arg is args[0]:  # else it is a shape
                return self._on_any_data(args)
        dtype = getattr(args[0], "dtype", None)
        if dtype is None or not (self.keeps_integers or dtype.kind == "f"):
            return self._on_any_data(args)
        try:
            return self.forward(*args)  # rules mostly come this way, with nothing to convert
        except ValueError:
            self.check_shapes(args)
            raise

    def compute(self, numbers: Sequence[Any]) -> Any:
        """The forward function on plain numbers. A single number comes out as a NumPy scalar."""
        try:
            out = self.forward(*numbers)
        except ValueError:
            self.check_shapes(numbers)
            raise
        return out[()] if type(out) is np.ndarray and not out.ndim else out

    def check_shapes(self, numbers: Sequence[Any]) -> None:
        """After the forward function has failed: say so, if the shapes are to blame."""
        if self.elementwise:
            shapes = [np.shape(x) for x in numbers if isinstance(x, np.ndarray)]
            need = None if _broadcast_together(shapes) else _BROADCASTING
        else:
            shapes, need = [np.shape(numbers[i]) for i in sorted(self.operands)], self.shapes
        if need is not None:
            listed = " and ".join(map(str, shapes if len(shapes) < 4 else dict.fromkeys(shapes)))
            raise ValueError(f"{_where()}{self.name} cannot take shapes {listed}: {need}") from None

    def _on_any_data(self, args: tuple[Any, ...]) -> Tensor:
        """Give NumPy's arithmetic to what has another: Python's numbers, lists, a pandas Series."""
        if not any(isinstance(arg, Operand) for arg in args):
            args = tuple(as_tensor(x) if self._is_data(i, x) else x for i, x in enumerate(args))
        for arg in args:
            if isinstance(arg, Operand):  # given, or stacked from a list of them
                return arg._apply(self, args)
        numbers = list(args)
        operands = sorted(self.operands) or [0]
        if not any(isinstance(x, np.ndarray | np.generic) for x in numbers):
            first = operands[0]
            if isinstance(numbers[first], int | float):
                numbers[first] = np.float64(numbers[first])
        elif not self.keeps_integers:
            arrays = [i for i in operands if hasattr(numbers[i], "dtype")]
            dtype = float_dtype(*(numbers[i] for i in arrays))
            for i in arrays:
                check_real(numbers[i])
                numbers[i] = numbers[i].astype(dtype, copy=False)
        return self.compute(numbers)

    def _is_data(self, position: int, arg: Any) -> bool:
        if isinstance(arg, tuple | range):  # which may also be a setting, such as a shape
            return position in self.operands or (self.elementwise and self.built_in)
        return isinstance(arg, list) or hasattr(arg, "__array__")

    def _in_order(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        """Spell a call out by position, defaults included, which is how rules take it."""
        unknown = keywords.keys() - self.signature.parameters.keys()
        if unknown:
            raise unknown_keyword(self.name, unknown)
        call = self.signature.bind(*args, **keywords)
        call.apply_defaults()
        return call.args

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def _broadcast_together(shapes: list[tuple[int, ...]]) -> bool:
    axes = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return all(len(set(lengths) - {1}) <= 1 for lengths in axes)


def op(*rules: Rule | None, **traits: Any) -> Callable[[Callable[..., Any]], Op]:
    """Turn the NumPy function below into an op with these rules.

    The compiler runs that function on symbols, which have a shape and a dtype but no numbers.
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
        mark_call(result, functools.partial(marked, *args, **keywords), began)
        return result

    return marked


def mark_call(result: Any, callee: Any, began: int) -> None:
    """Note on ``result`` the module or composite op that returned it, and when that began."""
    if isinstance(result, Operand):
        result._mark_call(callee, began)


def as_tensor(x: Any) -> Tensor:
    """Give ``x`` a shape: Values pass, lists that hold Values are stacked, the rest is an array."""
    if type(x) is np.ndarray or isinstance(x, (Operand, np.generic)):
        return x
    if _holds_operand(x):  # NumPy hands a stack of Values over to our own `stack`
        return np.stack([as_tensor(item) if _holds_operand(item) else item for item in x])
    return as_array(x)


def as_array(x: Any) -> np.ndarray[Any, Any]:
    if isinstance(x, np.ndarray) and np.any(getattr(x, "mask", False)):
        raise TypeError("minigrad cannot hold masked entries: fill or drop them first")
    try:
        return np.asarray(x)
    except ValueError as error:
        raise ValueError("the data is ragged: its rows are not all of one length") from error


def as_tensors(*xs: Any) -> list[Tensor]:
    """`as_tensor` for the operands of one op: plain numbers and lists do not widen float32."""
    tensors = list(map(as_tensor, xs))
    has_own_dtype = [
        isinstance(tensor, Operand) or isinstance(x, np.ndarray)
        for tensor, x in zip(tensors, xs, strict=True)
    ]
    dtypes = {tensor.dtype for tensor in itertools.compress(tensors, has_own_dtype)}
    if dtypes != {np.dtype(np.float32)}:
        return tensors
    return [
        tensor if keeps else tensor.astype(np.float32, casting="same_kind")
        for tensor, keeps in zip(tensors, has_own_dtype, strict=True)
    ]


def float_dtype(*tensors: Tensor) -> Any:
    """The dtype in which to compute: that of the floats among ``tensors``, or else float64."""
    floats = [x.dtype for x in tensors if x.dtype.kind == "f"]
    return np.result_type(*floats) if floats else np.dtype(np.float64)


def check_real(x: Tensor) -> None:
    """A cast to floats would drop an imaginary part, and read text. A table may hold objects."""
    if x.dtype.kind not in "biufO":
        raise TypeError(f"expected real numbers, got {x.dtype}")


def _holds_operand(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return any(map(_holds_operand, x))
    return isinstance(x, Operand)


def _where() -> str:
    """The user's expression, with its names for the operands, if that is what called the op."""
    is_direct = all(name.startswith(_ON_THE_WAY) for name in modules_since_user())
    written = users_expression() if is_direct else ""
    return f"in {written}, " if written else ""


def unsupported(what: str) -> TypeError:
    return TypeError(
        f"minigrad cannot differentiate {what}. Write it with supported ops, or define it "
        "with its derivative through mg.primitive."
    )


def unknown_keyword(function: str, keywords: Iterable[str]) -> TypeError:
    """The error for keywords that a function lacks, with our spelling of PyTorch's."""
    theirs = sorted(_PYTORCH_KEYWORDS.keys() & keywords)
    if not theirs:
        return unsupported(f"the keyword {min(keywords)}= of {function}")
    advice = " and ".join(f"{_PYTORCH_KEYWORDS[word]}= for {word}=" for word in theirs)
    return TypeError(f"{function} has NumPy's keywords: write {advice}")


def check_keywords(function: str, unknown: dict[str, Any]) -> None:
    """For the ``**unknown`` of a function, which is there only to give a better error."""
    if unknown:
        raise unknown_keyword(function, unknown)
