"""`Module`: a function with parameters, which it finds in its own attributes."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, Self, TypeVar

import numpy as np

from minigrad.engine import graph
from minigrad.engine.graph import calls_of, is_leaf, now, numbers_of, wrap
from minigrad.engine.tracer import tracer
from minigrad.engine.updates import assign
from minigrad.engine.value import Value
from minigrad.engine.watched import Watched
from minigrad.nn.columns import in_order
from minigrad.nn.contents import copied, matched, once, walk
from minigrad.ops.op import mark_call

T = TypeVar("T")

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
    #: The column names under "X" and "y", if `fit` was given DataFrames.
    _column_names: Mapping[str, tuple[str, ...]] = {}

    def forward(self, *args: Any, **keywords: Any) -> Any:
        """What a call of this module computes."""
        raise NotImplementedError(f"{type(self).__name__} must define forward()")

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if (active := tracer.get()) is not None:
            active.watch(self)
        if self._column_names and args:
            args = (in_order(args[0], self._column_names.get("X")), *args[1:])
        began = now()
        result = self.forward(*args, **keywords)
        # A picture uses this note to fold all that the call made into one box.
        mark_call(result[0] if type(result) is tuple and result else result, self, began)
        return result

    def register_buffer(self, name: str, data: Any) -> None:
        """Keep a constant in the attribute ``name``: it is saved with the model but not trained."""
        if name not in self._buffers:
            self._buffers = (*self._buffers, name)
        setattr(self, name, data)

    def __setattr__(self, name: str, data: Any) -> None:
        if name in self._buffers and data is not None and not isinstance(data, Value):
            constant = Value(data, requires_grad=False)
            # A mask stays boolean: as 0 and 1 it would be added to attention scores.
            data = wrap(numbers_of(constant) != 0) if np.asarray(data).dtype == bool else constant
        old = self.__dict__.get(name)
        is_parameter = isinstance(old, Value) and is_leaf(old) and old.requires_grad
        if is_parameter and data is not None and not isinstance(data, Value | Module):
            raise TypeError(f"{name} is a parameter: set {name}.data, or assign a Value")
        super().__setattr__(name, data)

    # What it holds

    def _find(self, kind: type[T]) -> list[tuple[str, T]]:
        """Each ``kind`` of thing within, under each of its dotted paths."""
        return [(path, item) for path, item in walk(self) if isinstance(item, kind)]

    def _values_within(self, buffers: bool) -> list[tuple[str, Value]]:
        """The buffers or the other Values within, each once."""
        found = list(walk(self))
        modules = [item for _, item in found if isinstance(item, Module)]
        held = {id(getattr(m, name, None)) for m in modules for name in m._buffers}
        return once((p, v) for p, v in found if isinstance(v, Value) and (id(v) in held) == buffers)

    def _state(self) -> dict[str, Value]:
        """Parameters and buffers by path. One that is shared is there under each of its paths."""
        state: dict[str, Value] = {}
        buffers = set(self.buffers())
        for path, value in self._find(Value):
            saved = is_leaf(value) or value in buffers
            if saved and state.setdefault(path, value) is not value:
                raise ValueError(f"two Values in this model are both named {path!r}")
        return state

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module, under the name "", and all those within it, each once."""
        return once(self._find(Module))

    def modules(self) -> list[Module]:
        """This module and all those within it, each once."""
        return [module for _, module in self.named_modules()]

    def named_children(self) -> list[tuple[str, Module]]:
        """The modules that this one holds directly, with their names."""
        inside = walk(self, closed=(Module,))
        return [(path, item) for path, item in inside if path and isinstance(item, Module)]

    def children(self) -> list[Module]:
        """The modules that this one holds directly, each once."""
        return [module for _, module in once(self.named_children())]

    def named_buffers(self) -> list[tuple[str, Value]]:
        """What `register_buffer` was given, here and in the modules within, with its paths."""
        return self._values_within(buffers=True)

    def buffers(self) -> list[Value]:
        """The Values that are saved but not trained."""
        return [value for _, value in self.named_buffers()]

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter once, after its path, such as ``layers.0.weight``."""
        return [(path, v) for path, v in self._values_within(buffers=False) if is_leaf(v)]

    def parameters(self) -> list[Value]:
        """Every leaf Value within that is not a buffer, frozen ones too, each once."""
        named = self._values_within(buffers=False)
        leaves = dict.fromkeys(value for _, value in named if is_leaf(value))
        for path, value in named:  # a result that forward() kept comes from a layer or a parameter
            if value.requires_grad and not any(
                v in leaves or calls_of(v) for v in graph.walk(value)
            ):
                raise ValueError(
                    f"{path} is computed from a Value, so it would be neither trained nor saved. "
                    "Do the arithmetic on plain numbers: Value(0.1 * w), not 0.1 * Value(w)."
                )
        return list(leaves)

    # Changing it

    def zero_grad(self) -> None:
        """Forget the gradients. An optimizer's `zero_grad` does it without a search."""
        for _, parameter in self.named_parameters():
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
        state = self._state()
        if not set(self.parameters()) <= set(state.values()):
            raise ValueError("parameters() has Values that are in no attribute, list or dict")
        return copied(state)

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


def _outline(module: Module, above: tuple[Module, ...]) -> str:
    if module in above:
        return "..."
    lines = [module.extra_repr()] if module.extra_repr() else []
    children = [f"({n}): {_outline(m, (*above, module))}" for n, m in module.named_children()]
    inside = "\n".join(lines + children)
    if children:
        inside = f"\n{textwrap.indent(inside, '  ')}\n"
    return f"{type(module).__name__}({inside})"
