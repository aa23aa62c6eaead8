"""Layers and Values that a model refers to from where it cannot list them, such as a closure."""

import dis
import functools
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from minigrad.engine.graph import Kind, kind_of
from minigrad.engine.value import Value
from minigrad.nn.contents import PLAIN, Held, joined, lister_for, walk

# A model may refer to a logger or a data set, and through those to most of the program.
_DEPTH = 4
_WIDTH = 100

_ADVICE = "Keep it in an attribute, a list or a dict of the model"


def refuse_hidden_parameters(held: Held) -> None:
    for path, item in _hidden(held):
        if isinstance(item, Value) and item.requires_grad and kind_of(item) is Kind.PARAMETER:
            raise ValueError(
                f"{path} refers to a Value of shape {item.shape} that is not among the parameters, "
                f"so it would be neither trained nor saved. {_ADVICE}; or freeze it, if it is to "
                "stay as it is."
            )


def refuse_hidden_modes(held: Held) -> None:
    for path, item in _hidden(held):
        if getattr(type(item), "has_modes", False) and item.training:
            raise ValueError(
                f"{path} refers to a {type(item).__name__} that eval() cannot reach, so it would "
                f"go on as in training. {_ADVICE}."
            )


def _hidden(held: Held) -> Iterator[tuple[str, Any]]:
    """What is not in the model's containers, but near, after the path from which it was reached."""
    model = held[0][1]
    waiting = deque((path, item, 0) for path, item in _opaque(held))
    seen = {id(item) for _, item in held} if waiting else set()
    while waiting:
        path, item, depth = waiting.popleft()
        if depth == _DEPTH or isinstance(item, Value) or _is_around(item, model):
            continue
        for other in islice(_referents(item), _WIDTH):
            if id(other) not in seen and not isinstance(other, PLAIN):
                seen.add(id(other))
                yield path, other
                waiting.append((path, other, depth + 1))


def _opaque(held: Held) -> Iterator[tuple[str, Any]]:
    """The things that `walk` does not look into, and the attributes of the user's classes."""
    for path, item in held:
        if isinstance(item, Value):
            continue
        if lister_for(type(item)) is None:
            yield path, item
        elif not _is_ours(type(item)) and hasattr(item, "forward"):
            for cls in type(item).__mro__[:-1]:
                if not _is_ours(cls):
                    yield from _class_attributes(path, cls)


def _class_attributes(path: str, cls: type) -> Iterator[tuple[str, Any]]:
    for name, attribute in vars(cls).items():
        if not name.startswith("__") and not isinstance(attribute, FunctionType):
            yield f"the class attribute {joined(path, name)}", [attribute]


def _is_around(item: Any, model: Any) -> bool:
    """Whether ``item`` is a larger model, which lists its own parameters."""
    return hasattr(type(item), "forward") and any(part is model for _, part in walk(item))


def _is_ours(code: type | FunctionType) -> bool:
    return (code.__module__ or "").startswith("minigrad.")


def _referents(item: Any) -> Iterable[Any]:
    if (members := lister_for(type(item))) is not None:
        return (member for _, member in members(item))
    if isinstance(item, set | frozenset):
        return item
    if isinstance(item, functools.partial):
        return [item.func, *item.args, *item.keywords.values()]
    if isinstance(item, MethodType):
        return [item.__self__]
    if isinstance(item, FunctionType):
        return [] if _is_ours(item) else _variables_of(item)
    if isinstance(item, type | ModuleType) or _is_ours(type(item)):  # an optimizer, say
        return []
    return getattr(item, "__dict__", {}).values()


def _variables_of(function: FunctionType) -> Iterator[Any]:
    yield from function.__defaults__ or ()
    for name in _global_names(function.__code__):
        yield function.__globals__.get(name)
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # the variable is not set yet
            continue


@functools.lru_cache(256)
def _global_names(code: CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
