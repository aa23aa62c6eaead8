"""`Module`: a function with parameters, which it finds in its own attributes."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from typing import Any, Self, TypeVar

import numpy as np

from minigrad.engine.modes import Watched, current
from minigrad.engine.numbers import as_floats
from minigrad.engine.state import assign
from minigrad.engine.value import Value, now

T = TypeVar("T")
_PLAIN = (int, float, str)

#: PyTorch needs classes of its own for these. Here any Value, list or dict in a module is found.
Parameter, ModuleList, ModuleDict = Value, list, dict


class Module(Watched):
    """The base of layers and models. Keep Values and modules in attributes, and write `forward`.

    >>> class Line(mg.nn.Module):
    ...     def __init__(self):
    ...         self.slope, self.offset = Value(2.0), Value(1.0)
    ...     def forward(self, x):
    ...         return self.slope * x + self.offset
    >>> print(Line()(3).data, list(Line().state_dict()))
    7.0 ['slope', 'offset']
    """

    training = True
    _buffers: tuple[str, ...] = ()

    def forward(self, *args: Any, **keywords: Any) -> Any:
        """What a call of this module computes."""
        raise NotImplementedError(f"{type(self).__name__} must define forward()")

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        tracer = current.get().tracer
        if tracer is not None:
            tracer.watch(self)
        began = now()
        result = self.forward(*args, **keywords)
        # A picture uses this note to fold all that the call made into one box.
        out = result[0] if type(result) is tuple and result else result
        if isinstance(out, Value) and out._op is not None and out._order > began:
            out._calls = (*out._calls, (self, began))
        return result

    def register_buffer(self, name: str, data: Any) -> None:
        """Keep a constant in the attribute ``name``: it is saved with the model but not trained."""
        if data is not None and not isinstance(data, Value):
            data = Value(data, requires_grad=False)
        setattr(self, name, data)
        self._buffers = (*self._buffers, name)

    # What it holds

    def _find(self, kind: type[T]) -> list[tuple[str, T]]:
        """Each ``kind`` of thing within, under each of its dotted paths."""
        return [(path, item) for path, item in _walk(self, "", ()) if isinstance(item, kind)]

    def _state(self) -> dict[str, Value]:
        """Parameters and buffers by path. One that is shared is there under each of its paths."""
        state: dict[str, Value] = {}
        for path, value in self._find(Value):
            if value._op is None and state.setdefault(path, value) is not value:
                raise ValueError(f"two Values in this model are both named {path!r}")
        return state

    def _leaves(self, buffers: bool) -> list[tuple[str, Value]]:
        found = list(_walk(self, "", ()))
        modules = [item for _, item in found if isinstance(item, Module)]
        held = {id(getattr(m, name, None)) for m in modules for name in m._buffers}
        leaves = [(path, v) for path, v in found if isinstance(v, Value) and v._op is None]
        return _once(leaf for leaf in leaves if (id(leaf[1]) in held) == buffers)

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module, under the name "", and all those within it, each once."""
        return _once(self._find(Module))

    def modules(self) -> list[Module]:
        """This module and all those within it, each once."""
        return [module for _, module in self.named_modules()]

    def named_children(self) -> list[tuple[str, Module]]:
        """The modules that this one holds directly, with their names."""
        inside = _walk(self, "", (), into_modules=False)
        return [(path, item) for path, item in inside if path and isinstance(item, Module)]

    def children(self) -> list[Module]:
        """The modules that this one holds directly, each once."""
        return [module for _, module in _once(self.named_children())]

    def named_buffers(self) -> list[tuple[str, Value]]:
        """What `register_buffer` was given, here and in the modules within, with its paths."""
        return self._leaves(buffers=True)

    def buffers(self) -> list[Value]:
        """The Values that are saved but not trained."""
        return [value for _, value in self.named_buffers()]

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter once, after its path, such as ``layers.0.weight``."""
        return self._leaves(buffers=False)

    def parameters(self) -> list[Value]:
        """Every leaf Value within that is not a buffer, frozen ones too, each once."""
        return [value for _, value in self.named_parameters()]

    # Changing it

    def zero_grad(self) -> None:
        """Forget the gradients. An optimizer's `zero_grad` does it without a search."""
        for parameter in self.parameters():
            parameter.grad = None

    def train(self, mode: bool = True) -> Self:
        """Have dropout, batch norm and the like behave as in training."""
        for module in self.modules():
            if module.training != mode:
                module.training = bool(mode)
        return self

    def eval(self) -> Self:
        """Have dropout, batch norm and the like behave as in prediction."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze the parameters, or thaw them."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        Watched.edits[0] += 1
        return self

    def apply(self, function: Callable[[Module], object]) -> Self:
        """Call ``function`` on each module, the inner ones first, say to initialise them."""
        for module in reversed(self.modules()):
            function(module)
        return self

    def state_dict(self) -> dict[str, np.ndarray[Any, Any]]:
        """Copies of the parameters and buffers, by path."""
        return copied(self._state())

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> None:
        """Take on these numbers, in the model's own dtype: all of them, or on an error none.

        With ``strict=False``, names that only one side has are passed over.
        """
        for value, numbers in matched(self._state(), state_dict, strict).items():
            assign(value, numbers)

    # Describing it

    def extra_repr(self) -> str:
        """The settings that `repr` shows."""
        return ""

    def __repr__(self) -> str:
        return _outline(self, ())

    def summary(self) -> str:
        """A table of the parameters.

        >>> print(mg.nn.Linear(3, 2).summary())
        Parameter  Shape   Type     Count
        weight     (2, 3)  float64      6
        bias       (2,)    float64      2
        8 numbers, 8 of them trained
        """
        named = self.named_parameters()
        rows = [("Parameter", "Shape", "Type", "Count")]
        rows += [(name, str(p.shape), str(p.dtype), f"{p.size:,}") for name, p in named]
        a, b, c, d = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [f"{row[0]:{a}}  {row[1]:{b}}  {row[2]:{c}}  {row[3]:>{d}}" for row in rows]
        total = sum(p.size for _, p in named)
        trained = sum(p.size for _, p in named if p.requires_grad)
        return "\n".join([*lines, f"{total:,} numbers, {trained:,} of them trained"])


class Sequential(Module):
    """Layers, or plain functions, applied one after another. A dict gives them names.

    >>> model = mg.nn.Sequential(mg.nn.Linear(2, 3), mg.nn.Tanh(), mg.nn.Linear(3, 1))
    >>> list(model.state_dict())
    ['0.weight', '0.bias', '2.weight', '2.bias']
    """

    def __init__(self, *layers: Any) -> None:
        named = len(layers) == 1 and isinstance(layers[0], Mapping)
        self._names: tuple[str, ...] = ()
        for name, layer in layers[0].items() if named else enumerate(layers):
            self._add(str(name), layer)

    def _add(self, name: str, layer: Any) -> None:
        if not callable(layer) or isinstance(layer, type):
            raise TypeError(f"Sequential takes layers, as in Sequential(a, Tanh()), not {layer!r}")
        if hasattr(self, name):
            raise ValueError(f"a layer cannot be named {name!r}: that name is taken")
        setattr(self, name, layer)
        self._names = (*self._names, name)

    def append(self, layer: Any) -> Self:
        """Add a layer at the end."""
        self._add(next(str(i) for i in count(len(self)) if str(i) not in self._names), layer)
        return self

    def forward(self, x: Any) -> Any:
        layers = self.__dict__
        for name in self._names:
            x = layers[name](x)
        return x

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._names)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential({name: getattr(self, name) for name in self._names[index]})
        return getattr(self, self._names[index])

    def __setitem__(self, index: int, layer: Any) -> None:
        setattr(self, self._names[index], layer)


def _walk(
    item: Any, path: str, above: tuple[int, ...], into_modules: bool = True
) -> Iterator[tuple[str, Any]]:
    """``item`` and all that it holds, with their paths. A link back to a holder is not followed."""
    if id(item) in above:
        return
    yield path, item
    members: Iterable[tuple[Any, Any]] = ()
    if isinstance(item, Module) and (into_modules or not above):
        members = vars(item).items()
    elif isinstance(item, dict):
        members = item.items()
    elif isinstance(item, (list, tuple)):
        members = enumerate(item)
    for key, member in members:
        if not isinstance(member, _PLAIN):
            name = f"{path}.{key}" if path else str(key)
            yield from _walk(member, name, (*above, id(item)), into_modules)


def _once(named: Iterable[tuple[str, T]]) -> list[tuple[str, T]]:
    first: dict[int, tuple[str, T]] = {}
    for name, item in named:
        first.setdefault(id(item), (name, item))
    return list(first.values())


def _outline(module: Module, above: tuple[Module, ...]) -> str:
    if module in above:
        return "..."
    lines = [module.extra_repr()] if module.extra_repr() else []
    children = [f"({n}): {_outline(m, (*above, module))}" for n, m in module.named_children()]
    inside = "\n".join(lines + children)
    if children:
        inside = f"\n{textwrap.indent(inside, '  ')}\n"
    return f"{type(module).__name__}({inside})"


def copied(state: Mapping[str, Value]) -> dict[str, np.ndarray[Any, Any]]:
    """The numbers of these Values, as arrays in C order, which is all that safetensors writes."""
    return {name: np.array(value._numbers(), order="C") for name, value in state.items()}


def matched(
    state: Mapping[str, Value], given: Mapping[str, Any], strict: bool = True
) -> dict[Value, Any]:
    """The new numbers for each Value in ``state``, or an error that lists all that does not fit."""
    new: dict[Value, Any] = {}
    problems = []
    for name, value in state.items():
        if name not in given:
            continue
        source = given[name]
        numbers = source._numbers() if isinstance(source, Value) else as_floats(source)
        with np.errstate(over="ignore"):
            cast = as_floats(numbers, value.dtype)
        if cast.shape != value.shape:
            problems.append(f"{name} has shape {cast.shape}, but {value.shape} is needed")
        elif np.any(np.isinf(cast) != np.isinf(numbers)):
            problems.append(f"{name} has numbers too large for {value.dtype}")
        elif value in new and not np.array_equal(new[value], cast, equal_nan=True):
            problems.append(f"{name} is shared, but is given different numbers under its names")
        new[value] = cast
    if strict:
        problems += [f"{name} is missing" for name, value in state.items() if value not in new]
        problems += [f"{name} is not expected" for name in given if name not in state]
    if problems:
        more = f"; and {len(problems) - 8} more" if len(problems) > 8 else ""
        raise ValueError(f"nothing was loaded: {'; '.join(problems[:8])}{more}")
    return new
