"""The numbers of a model that are saved, and how saved numbers are matched to them."""

import copy
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.graph import Kind, check_readable, kind_of, numbers_of, wrap
from minigrad.engine.kinds import mark_constant
from minigrad.engine.numbers import as_floats
from minigrad.engine.updates import assign, refuse_to_load
from minigrad.engine.value import Value
from minigrad.nn.columns import Columns, columns_of, remember_columns
from minigrad.nn.contents import Held, find, joined, walk
from minigrad.nn.results import is_result

_MOST_PROBLEMS = 8


class StateDict(dict[str, np.ndarray[Any, Any]]):
    """Arrays by path, with what else a model needs to know when it loads them."""

    #: Those of the table that the weights were trained on
    columns: Columns | None = None
    #: The paths of the constants, which a model may make only once it runs
    constants: frozenset[str] = frozenset()

    def copy(self) -> "StateDict":
        return copy.copy(self)


class PassedOver(NamedTuple):
    """The names that a load left out: those that only the model has, and those that it lacks."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def buffer_places(model: Any) -> list[tuple[str, Any, str]]:
    """For each buffer within: its path, the module that holds it, and its name there."""
    return [
        (joined(path, name), holder, name)
        for path, holder in _modules(walk(model))
        for name in holder._buffers
    ]


def noted_outputs(held: Held) -> set[str]:
    """The paths of the attributes in which a `forward` has kept its input or a result."""
    return {joined(path, name) for path, module in _modules(held) for name in module._outputs}


def _modules(held: Held) -> Held:
    return [(path, item) for path, item in held if getattr(type(item), "register_buffer", None)]


def _outputs(model: Any) -> set[str]:
    """The paths of the Values that are not saved."""
    held = walk(model)
    results = {path for path, item in held if is_result(item)}
    return (results | noted_outputs(held)) - {path for path, _, _ in buffer_places(model)}


def _constants(model: Any, values: Mapping[str, Value]) -> frozenset[str]:
    """The paths of the constants that are no buffers."""
    constants = frozenset(path for path, v in values.items() if kind_of(v) is Kind.CONSTANT)
    return constants - {path for path, _, _ in buffer_places(model)}


def saved_values(model: Any) -> dict[str, Value]:
    """Parameters, constants and buffers by path. A shared one is there under each of its paths."""
    outputs = _outputs(model)
    saved: dict[str, Value] = {}
    for path, value in find(model, Value):
        if path not in outputs and saved.setdefault(path, value) is not value:
            raise ValueError(f"two Values in this model are both named {path!r}")
    return saved


def state_dict_of(model: Any) -> StateDict:
    values = saved_values(model)
    if not set(model.parameters()) <= set(values.values()):
        raise ValueError("parameters() has Values that are in no attribute, list or dict")
    state = copied(values)
    state.columns, state.constants = columns_of(model), _constants(model, values)
    return state


def copied(values: Mapping[str, Value]) -> StateDict:
    """The numbers of these Values, as arrays in C order, which is all that safetensors writes."""
    return StateDict({name: np.array(numbers_of(v), order="C") for name, v in values.items()})


def text_as_array(text: str) -> np.ndarray[Any, Any]:
    """Text in the one form that a state can hold."""
    return np.array(list(text.encode()), np.uint8)


def array_as_text(array: Any) -> str:
    return np.asarray(array, np.uint8).tobytes().decode()


@np.errstate(over="ignore")
def converted(values: Mapping[str, Value], dtype: Any) -> dict[Value, Any]:
    """The numbers in ``dtype`` of each Value that holds floats."""
    new = {}
    for name, value in values.items():
        check_readable(value, "a model's astype()")
        if value.dtype.kind == "f":
            new[value] = as_floats(numbers_of(value), np.dtype(dtype))
            if np.any(np.isinf(new[value]) != np.isinf(numbers_of(value))):
                raise ValueError(f"{name} has numbers too large for {np.dtype(dtype)}")
    return new


def prepare_load(
    model: Any, given: Mapping[str, Any], strict: bool
) -> tuple[Callable[[], None], PassedOver]:
    """Check that ``given`` fits the model, and return the function that loads it."""
    # State that forward() replaces starts as a constant and is a result from then on. So either
    # side may have such a name that the other lacks.
    values, outputs = saved_values(model), _outputs(model)
    absent = _constants(model, values) - given.keys()
    needed = {path: value for path, value in values.items() if path not in absent}
    lazy = _places_for_constants(model, given, outputs)
    offered = {name: x for name, x in given.items() if name not in outputs and name not in lazy}
    new = matched(needed, offered, strict)
    passed_over = _passed_over(needed, offered, new)
    _warn_of_renaming(passed_over, needed, offered)
    columns = _columns_after_loading(model, getattr(given, "columns", None), passed_over)

    def load() -> None:
        for value, numbers in new.items():
            assign(value, numbers)
        for path, (module, name) in lazy.items():
            setattr(module, name, constant_of(given[path]))
        remember_columns(model, columns)

    return load, passed_over


def _places_for_constants(
    model: Any, given: Mapping[str, Any], outputs: set[str]
) -> dict[str, tuple[Any, str]]:
    """The module and the attribute for each given constant that the model has not made yet."""
    modules, places = dict(model.named_modules()), {}
    for path in (given.keys() & getattr(given, "constants", set())) - outputs:
        owner, _, name = path.rpartition(".")
        if owner in modules and getattr(modules[owner], name, None) is None:
            places[path] = modules[owner], name
    return places


def constant_of(array: Any) -> Value:
    """A constant with a copy of these numbers, be they floats, integers or booleans."""
    value = wrap(np.array(array)[()])
    mark_constant(value)
    return value


def matched(
    values: Mapping[str, Value], given: Mapping[str, Any], strict: bool = True
) -> dict[Value, Any]:
    """The new numbers for each Value, or an error that lists all that does not fit."""
    new: dict[Value, Any] = {}
    problems = []
    for name, value in values.items():
        if name not in given:
            continue
        numbers, problem = _cast(given[name], value)
        if problem:
            problems.append(f"{name} {problem}")
        elif value in new and not np.array_equal(new[value], numbers, equal_nan=True):
            problems.append(f"{name} is shared, but is given different numbers under its names")
        new[value] = numbers
    if strict:
        missing, unexpected = _passed_over(values, given, new)
        problems += [f"{name} is missing" for name in missing]
        problems += [f"{name} is not expected" for name in unexpected]
    elif not new:
        problems.append(f"no name matches: got {[*given][:2]}..., but need {[*values][:2]}...")
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"and {len(problems) - _MOST_PROBLEMS} more"]
    if problems:
        raise ValueError(f"nothing was loaded: {'; '.join(problems)}")
    return new


@np.errstate(over="ignore", invalid="ignore")
def _cast(source: Any, value: Value) -> tuple[Any, str | None]:
    """A copy of ``source`` in the Value's dtype, and what is wrong with it."""
    refuse_to_load(source)
    numbers = numbers_of(source)
    if not (isinstance(numbers, np.ndarray) and numbers.dtype.kind in "iu"):  # those stay exact
        numbers = as_floats(numbers)
    cast = numbers.astype(value.dtype)[()]
    if cast.shape != value.shape:
        return cast, f"has shape {cast.shape}, but {value.shape} is needed"
    if value.dtype.kind != "f" and np.any(cast != numbers):
        return cast, f"has numbers that {value.dtype} cannot hold"
    if np.any(np.isinf(cast) != np.isinf(numbers)):
        return cast, f"has numbers too large for {value.dtype}"
    return cast, None


def _passed_over(
    values: Mapping[str, Value], given: Mapping[str, Any], new: Mapping[Value, Any]
) -> PassedOver:
    missing = [name for name, value in values.items() if value not in new]
    return PassedOver(missing, [name for name in given if name not in values])


def _warn_of_renaming(
    passed_over: PassedOver, values: Mapping[str, Value], given: Mapping[str, Any]
) -> None:
    """A layer that has moved, as when one is put before it, would stay random unnoticed."""
    left = {np.shape(given[name]): name for name in passed_over.unexpected_keys}
    for name in passed_over.missing_keys:
        if (other := left.get(values[name].shape)) is not None:
            message = f"{name} was not loaded, and {other}, of the same shape, was not used"
            warnings.warn(f"{message}. If that layer has moved, rename its weights.", stacklevel=4)
            return


def _columns_after_loading(
    model: Any, loaded: Columns | None, passed_over: PassedOver
) -> Columns | None:
    known = columns_of(model)
    if loaded is None:
        return None if known is None else known.in_doubt()
    if not passed_over.missing_keys:
        return loaded
    return loaded if loaded == known else loaded.in_doubt()  # the first layer may be a new one
