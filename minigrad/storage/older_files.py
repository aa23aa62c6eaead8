"""Files from minigrad 0.1.0, which saved an output that a model had kept as if it were a weight."""

import warnings
from typing import Any

from minigrad.engine.value import Value
from minigrad.nn.contents import find, walk
from minigrad.nn.module import Module
from minigrad.nn.results import is_result


def drop_stored_outputs(weights: dict[str, Any], model: Module) -> None:
    """Leave out the arrays for which the model has only a place where it could keep an output."""
    held = dict(walk(model))
    dropped = [name for name in weights if name not in held and _may_be_output(name, held)]
    for name in dropped:
        del weights[name]
    if dropped:  # the file does not say what they were
        warnings.warn(
            f"{', '.join(dropped[:8])} in this file from minigrad 0.1.0 fit no parameter, and were "
            "taken for outputs that the model had kept. Save it again to leave them out.",
            stacklevel=3,
        )


def _may_be_output(name: str, held: dict[str, Any]) -> bool:
    """Whether it is a free attribute of a user's module, or is in a container of outputs there."""
    if name.rpartition(".")[2].startswith(("weight", "bias")):  # a layer that the model lacks
        return False
    path = name
    while path not in held:
        path = path.rpartition(".")[0]
    holder = held[path]
    if isinstance(holder, Module):
        return not type(holder).__module__.startswith("minigrad.")
    return all(is_result(value) for _, value in find(holder, Value))
