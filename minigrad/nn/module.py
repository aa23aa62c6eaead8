"""`Module`: a function with parameters, which it finds in its own attributes."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np

from minigrad.engine.graph import clear_grad, now
from minigrad.engine.kinds import mark_buffer
from minigrad.engine.numbers import as_floats
from minigrad.engine.updates import assign
from minigrad.engine.value import Value
from minigrad.engine.watched import Watched, note_change
from minigrad.nn import hidden, results
from minigrad.nn.columns import Columns
from minigrad.nn.contents import Held, find, once, walk
from minigrad.nn.results import is_parameter, is_result
from minigrad.nn.state import (
    PassedOver,
    StateDict,
    buffer_places,
    constant_of,
    converted,
    noted_outputs,
    prepare_load,
    saved_values,
    state_dict_of,
)
from minigrad.nn.summary import Summary
from minigrad.ops.op import mark_call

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
    #: True of our layers that act differently after `eval`
    has_modes: ClassVar[bool] = False
    _buffers: tuple[str, ...] = ()
    _outputs: frozenset[str] = frozenset()  # the attributes in which forward() has kept a Value
    _columns: Columns | None = None  # set by `fit`, if it was given tables

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "__init__" in vars(cls) and not cls.__module__.startswith("minigrad."):
            cls.__init__ = _checked_afterwards(cls.__init__)  # type: ignore[method-assign]

    # Calling it

    def forward(self, *args: Any, **keywords: Any) -> Any:
        """What a call of this module computes."""
        raise NotImplementedError(f"{type(self).__name__} must define forward()")

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if self._columns is not None:
            args, keywords = self._columns.arguments(args, keywords)
        began = now()
        try:
            result = self.forward(*args, **keywords)
        except (ValueError, IndexError) as error:
            _name_the_layer(error, self)
            raise
        # A picture uses this note to fold all that the call made into one box.
        mark_call(result[0] if type(result) is tuple and result else result, self, began)
        return result

    # Giving it attributes

    def register_buffer(self, name: str, data: Any) -> None:
        """Keep numbers in the attribute ``name`` that are saved with the model but not trained."""
        if name not in self._buffers:
            self._buffers = (*self._buffers, name)
        setattr(self, name, data)
        if data is not None:
            mark_buffer(getattr(self, name))

    def __setattr__(self, name: str, new: Any) -> None:
        if name == "requires_grad":
            raise AttributeError("to freeze or thaw a module, call its requires_grad_(...)")
        if name in self._buffers:
            new = self._as_buffer(new)
        elif is_parameter(self.__dict__.get(name)) and name not in self._outputs:
            if is_result(new):
                raise results.in_place_of_parameter(name)
            if not isinstance(new, Value | Module | None):
                raise TypeError(f"{name} is a parameter: set {name}.data, or assign a Value")
        elif isinstance(new, Value):
            self._note_origin(name, new)
        super().__setattr__(name, new)

    def _note_origin(self, name: str, value: Value) -> None:
        is_output = results.is_from_forward(value)
        if not is_output:
            results.refuse_tied_view(name, value)
        if is_output != (name in self._outputs):
            self._outputs = self._outputs ^ {name}

    def _as_buffer(self, data: Any) -> Value | None:
        if isinstance(data, Value):
            return data.detach() if is_parameter(data) and data.requires_grad else data
        if data is None:
            return None
        numbers = as_floats(data)
        kind = np.asarray(data).dtype.kind
        if kind == "b":  # a mask of 0 and 1 would be added to attention scores
            numbers = numbers != 0
        elif kind in "iu" and isinstance(data, np.ndarray):  # indices
            numbers = data.astype(np.int64)[()]
        elif not hasattr(data, "dtype") and self._is_float32():  # a list must not widen the model
            numbers = as_floats(numbers, np.float32)
        return constant_of(numbers)

    def _is_float32(self) -> bool:
        return {p.dtype.name for _, p in self.named_parameters()} == {"float32"}

    # What it holds

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module, under the name "", and all those within it, each once."""
        return once(find(self, Module))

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
        named = [(path, getattr(holder, name, None)) for path, holder, name in buffer_places(self)]
        return once((path, buffer) for path, buffer in named if buffer is not None)

    def buffers(self) -> list[Value]:
        """The Values that `register_buffer` keeps."""
        return [value for _, value in self.named_buffers()]

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter once, after its path, such as ``layers.0.weight``."""
        return _parameters_among(walk(self))

    def parameters(self) -> list[Value]:
        """The Values within that were made by ``Value(...)``, frozen or not, each once.

        Constants, buffers and stored outputs are no parameters.
        """
        held = walk(self)
        hidden.refuse_hidden_parameters(held)
        parameters = [parameter for _, parameter in _parameters_among(held)]
        known = set(parameters)
        kept = [(path, x) for path, x in held if is_result(x) and x.requires_grad]
        outputs = noted_outputs(held) if kept else set()
        for path, result in kept:
            if path not in outputs:
                results.refuse_orphan(path, result, known)
        return parameters

    # Changing it

    def zero_grad(self) -> None:
        """Forget the gradients. An optimizer's `zero_grad` does it without a search."""
        for _, parameter in self.named_parameters():
            parameter.grad = None

    def train(self, mode: bool = True) -> Self:
        """Have dropout, batch norm and the like behave as in training."""
        if mode not in (True, False):
            raise TypeError(f"mode is True or False, not {mode!r}: call train() or eval()")
        held = walk(self)
        if not mode:
            hidden.refuse_hidden_modes(held)
        for _, item in held:
            if isinstance(item, Module) and item.training != mode:
                item.training = bool(mode)
        return self

    def eval(self) -> Self:
        """Have dropout, batch norm and the like behave as in prediction."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze the parameters, or thaw them."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def astype(self, dtype: Any) -> Self:
        """Convert all the model's floats in place, and forget their gradients.

        >>> mg.nn.Linear(3, 2).astype(np.float32)([1, 2, 3]).dtype
        dtype('float32')
        """
        for value, numbers in converted(saved_values(self), dtype).items():
            assign(value, numbers)
            clear_grad(value)
        note_change()
        return self

    def apply(self, function: Callable[[Module], object]) -> Self:
        """Call ``function`` on each module, the inner ones first, say to initialise them."""
        for module in _inner_first(self, set()):
            function(module)
        return self

    # Its numbers

    def state_dict(self) -> StateDict:
        """Copies of the parameters, constants and buffers, by path."""
        return state_dict_of(self)

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> PassedOver:
        """Take on these numbers, in the model's own dtype: all of them, or on an error none.

        With ``strict=False``, names that only one side has are passed over, and returned.
        """
        load, passed_over = prepare_load(self, state_dict, strict)
        load()
        return passed_over

    # Describing it

    def extra_repr(self) -> str:
        """The settings that `repr` shows."""
        return ""

    def __repr__(self) -> str:
        return _outline(self, ())

    def summary(self) -> Summary:
        """A table of the parameters. It is text, which a notebook shows as a table.

        >>> mg.nn.Linear(3, 2).summary()
        Parameter  Shape   Type     Count
        weight     (2, 3)  float64      6
        bias       (2,)    float64      2
        8 numbers, 8 of them trained
        """
        return Summary.of(self.named_parameters())


@contextmanager
def evaluating(modules: list[Module]) -> Iterator[None]:
    """Put these modules in eval mode for a while."""
    active = [module for module in modules if module.training]
    for module in active:
        module.training = False
    try:
        yield
    finally:
        for module in active:
            module.training = True


def unusual_settings(module: Module, usual: Mapping[str, Any]) -> list[str]:
    """For `extra_repr`: ``name=value`` for each setting that differs from its usual value."""
    settings = {name: getattr(module, name) for name in usual}
    return [f"{name}={value!r}" for name, value in settings.items() if value != usual[name]]


def _checked_afterwards(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def checked(self: Module, *args: Any, **keywords: Any) -> None:
        began = now()
        init(self, *args, **keywords)
        for path, item in walk(self, closed=(Module,)):
            if isinstance(item, Value) and path not in (*self._buffers, *self._outputs):
                results.settle_after_init(path, item, began)

    return checked


def _parameters_among(held: Held) -> list[tuple[str, Value]]:
    modules = [item for _, item in held if isinstance(item, Module)]
    buffers = {id(getattr(module, name, None)) for module in modules for name in module._buffers}
    outputs = noted_outputs(held)
    found = ((path, x) for path, x in held if is_parameter(x))
    return once((path, x) for path, x in found if id(x) not in buffers and path not in outputs)


def _inner_first(module: Module, seen: set[int]) -> list[Module]:
    seen.add(id(module))
    modules = []
    for child in module.children():
        if id(child) not in seen:
            modules += _inner_first(child, seen)
    return [*modules, module]


def _name_the_layer(error: Exception, caller: Module) -> None:
    """Begin the message with the path of the layer that failed. Each outer call lengthens it."""
    if type(error) not in (ValueError, IndexError) or len(error.args) != 1:
        return
    layer, message = vars(error).setdefault("_first_seen", (caller, error.args[0]))
    path = next((path for path, module in caller.named_modules() if module is layer), "")
    if path:
        error.args = (f"in layer {path} ({type(layer).__name__}): {message}",)


def _outline(module: Module, above: tuple[Module, ...]) -> str:
    if module in above:
        return "..."
    lines = [module.extra_repr()] if module.extra_repr() else []
    children = [
        f"({name}): {_outline(child, (*above, module))}" for name, child in module.named_children()
    ]
    inside = "\n".join(lines + children)
    if children:
        inside = f"\n{textwrap.indent(inside, '  ')}\n"
    return f"{type(module).__name__}({inside})"
