"""`functional_call`: a module run on other weights, as a plug-in that swaps the operands of ops.

The module itself is never changed. So threads do not disturb each other, and a weight is replaced
wherever it is used: under another name, or from a closure.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from minigrad import ops, trees
from minigrad.engine.graph import Kind, is_plain, kind_of, numbers_of, wrap
from minigrad.engine.interpreters import setting, tracing
from minigrad.engine.tracer import Tracer, tracer
from minigrad.engine.updates import as_input, assign
from minigrad.engine.value import Value
from minigrad.nn.module import Module
from minigrad.nn.results import is_parameter
from minigrad.nn.state import saved_values
from minigrad.ops.op import Op, Tensor


def functional_call(
    module: Module,
    parameters: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    strict: bool = False,
) -> Any:
    """``module(*args, **kwargs)``, with these in place of the parameters and buffers so named.

    That makes a model a function of its weights, for `grad`, `vmap` and their kin. A tied weight is
    replaced under all its names. With ``strict``, every name must be given. Batch norm in
    training writes its statistics into the arrays or constants that were given for them.

    >>> layer = mg.nn.Linear(1, 1)
    >>> def output(weight):
    ...     return mg.nn.functional_call(layer, {"weight": weight, "bias": [1]}, [3]).sum()
    >>> mg.value_and_grad(output)(np.array([[2.0]]))
    (np.float64(7.0), array([[3.]]))
    """
    if not isinstance(module, Module):
        raise TypeError(f"functional_call runs an nn.Module, not {type(module).__name__}")
    swap = _Swap(saved_values(module), _merged(parameters), strict)
    args = args if isinstance(args, tuple) else (args,)
    args, keywords = swap.set_apart(args), swap.set_apart(dict(kwargs or {}))
    with tracing(swap):
        result = module(*args, **keywords)
    return trees.mapped(swap.stand_in, result) if swap.is_in(result) else result


def _merged(parameters: Any) -> dict[str, Tensor]:
    groups = parameters if isinstance(parameters, list | tuple) else [parameters]
    merged: dict[str, Tensor] = {}
    for group in groups:
        if not isinstance(group, Mapping):
            raise TypeError("the weights are a dict by name, as dict(model.named_parameters()) is")
        if twice := merged.keys() & group.keys():
            raise ValueError(f"{min(twice)} is given twice")
        merged.update(group)
    return merged


class _Swap(Tracer):
    def __init__(self, own: dict[str, Value], given: dict[str, Tensor], strict: bool) -> None:
        self.names = _names_of_replaced(own, given, strict)
        self.given = given
        self.stand_ins: dict[Value, Value] = {}
        for value, name in self.names.items():
            new = given[name] if not is_plain(given[name]) else as_input(given[name], value.dtype)
            if new.shape != value.shape:
                raise ValueError(f"{name} has shape {new.shape}, but {value.shape} is needed")
            self.stand_ins[value] = new if new is value else self.set_apart(new)

    def is_in(self, tree: Any) -> bool:
        return any(isinstance(x, Value) and x in self.names for x in trees.leaves(tree))

    def set_apart(self, tree: Any) -> Any:
        """An argument that happens to be one of the model's own weights must not be swapped."""
        if not self.is_in(tree):
            return tree
        return trees.mapped(lambda x: ops.identity(x) if self.is_in(x) else x, tree)

    def stand_in(self, x: Any) -> Any:
        return self.stand_ins.get(x, x) if isinstance(x, Value) else x

    def operand_for(self, value: Value) -> Any:
        return super().operand_for(self.stand_in(value))

    def interpret(self, run: Callable[..., Value], op: Op, args: tuple[Any, ...]) -> Value:
        return run(op, tuple(map(self.stand_in, args)))

    def check_readable(self, value: Value, how: str) -> None:
        if self.stand_in(value) is not value:
            raise TypeError(
                f"{how} would use the model's own {self.names[value]}, not the one that "
                "functional_call was given. Use ops on it, such as .detach()."
            )
        super().check_readable(value, how)

    def copied(self, source: Value, leaf: Value, numbers: Any) -> None:
        if self.stand_in(source) is not source:
            self.check_readable(source, "Value(...)")
        super().copied(source, leaf, numbers)

    def assign(self, target: Value, new: Tensor) -> bool:
        """A layer updates its state, as batch norm does. That goes to the Value that was given."""
        given = self.stand_in(target)
        if given is target:
            return super().assign(target, new)
        if is_parameter(given) or kind_of(given) is Kind.CONSTANT:
            with setting(tracer, self.outer):
                assign(given, new)
            return True
        name = self.names[target]
        array = self.given[name]
        if not isinstance(array, np.ndarray) or self.outer is not None:
            raise TypeError(
                f"the model updates {name}, and what was given for it cannot keep that. Give only "
                "dict(model.named_parameters()), or an mg.constant for it, or call model.eval()."
            )
        np.copyto(array, numbers_of(new))
        self.stand_ins[target] = wrap(numbers_of(new))
        return True

    def as_plain(self, value: Value) -> Tensor:
        return value if self.outer is None else self.outer.as_plain(value)


def _names_of_replaced(
    own: dict[str, Value], given: dict[str, Tensor], strict: bool
) -> dict[Value, str]:
    names: dict[Value, str] = {}
    for name in given:
        if name not in own:
            raise ValueError(f"the model has no {name!r}, but only {', '.join([*own][:8])}")
        first = names.setdefault(own[name], name)
        if given[first] is not given[name]:
            raise ValueError(
                f"{first} and {name} are one tied weight: give it once, as "
                "dict(model.named_parameters()) does"
            )
    if strict and (missing := [name for name, value in own.items() if value not in names]):
        raise ValueError(f"strict=True needs every name, but these are missing: {missing[:8]}")
    return names
