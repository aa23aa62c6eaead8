"""`save` and `load`."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from minigrad.nn.columns import Columns
from minigrad.nn.module import Module
from minigrad.nn.state import PassedOver, StateDict, prepare_load
from minigrad.optim import LRScheduler, Optimizer
from minigrad.optim.lr_scheduler import optimizer_of
from minigrad.storage import file, randomness, setup
from minigrad.storage.older_files import drop_stored_outputs

_PARTS = ("optimizer", "schedule")  # their tensors are named "optimizer/lr" and so on


def save(
    model: Module,
    path: str | os.PathLike[str],
    *,
    optimizer: Optimizer | None = None,
    schedule: LRScheduler | None = None,
    rng: np.random.Generator | None = None,
) -> None:
    """Write a model's `state_dict`. If that fails, an old file stays as it was.

    With any of ``optimizer``, ``schedule`` and ``rng`` (a generator of your own), the file is a
    checkpoint: it also holds those and all other random state, to resume training bit for bit.

    >>> mg.save(mg.nn.Linear(3, 2), "layer.safetensors")
    """
    parts = _parts(model, optimizer, schedule, rng)
    tensors = model.state_dict()
    metadata = {"minigrad.setup": setup.as_text(model)}
    if (columns := getattr(tensors, "columns", None)) is not None:
        metadata["minigrad.columns"] = json.dumps(asdict(columns))
    if constants := getattr(tensors, "constants", None):
        metadata["minigrad.constants"] = json.dumps(sorted(constants))
    for name, part in parts.items():
        tensors |= {f"{name}/{key}": array for key, array in part.state_dict().items()}
        metadata[f"minigrad.{name}"] = _identity(part, model)
    if parts or rng is not None:
        metadata["minigrad.random"] = randomness.as_text(model, rng)
    file.write(path, tensors, metadata)


def load(
    model: Module,
    path: str | os.PathLike[str],
    *,
    optimizer: Optimizer | None = None,
    schedule: LRScheduler | None = None,
    rng: np.random.Generator | None = None,
    strict: bool = True,
) -> PassedOver:
    """Fill a model from a file that `save` or PyTorch wrote. If it does not fit, nothing changes.

    To resume from a checkpoint, pass what you passed to `save`. With ``strict=False``, weights
    that only the file or only the model has are passed over, and their names are returned.

    >>> first, second = mg.nn.Linear(3, 2), mg.nn.Linear(3, 2)
    >>> mg.save(first, "layer.safetensors")
    >>> mg.load(second, "layer.safetensors")
    PassedOver(missing_keys=[], unexpected_keys=[])
    >>> np.array_equal(first.weight.data, second.weight.data)
    True
    """
    parts = _parts(model, optimizer, schedule, rng)
    try:
        tensors, metadata = file.read(path)
        changes = _prepare_parts(parts, tensors, metadata, model)
        if parts or rng is not None:
            changes += randomness.prepare_load(model, rng, metadata.get("minigrad.random", "{}"))
        weights = StateDict(tensors)
        weights.columns = _columns(metadata)
        weights.constants = frozenset(json.loads(metadata.get("minigrad.constants", "[]")))
        if "minigrad.version" in metadata and "minigrad.setup" not in metadata:
            drop_stored_outputs(weights, model)
        load_weights, passed_over = prepare_load(model, weights, strict)
        if strict and "minigrad.setup" in metadata:
            setup.compare(model, metadata["minigrad.setup"])
    except (ValueError, TypeError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    for change in load_weights, *changes:
        change()
    return passed_over


def _prepare_parts(
    parts: dict[str, Any], tensors: dict[str, Any], metadata: dict[str, str], model: Module
) -> list[Callable[[], None]]:
    """Take the optimizer's and the schedule's tensors out, and return what loads those wanted."""
    groups = {name: _take(tensors, f"{name}/") for name in _PARTS}
    changes = []
    for name, part in parts.items():
        saved, given = metadata.get(f"minigrad.{name}"), _identity(part, model)
        if saved != given:
            raise ValueError(f"its {name} is {saved or 'missing'}, but yours is {given}")
        changes.append(part.prepare_load(groups[name]))
    return changes


def _columns(metadata: dict[str, str]) -> Columns | None:
    if "minigrad.columns" not in metadata:
        return None
    saved = dict(json.loads(metadata["minigrad.columns"]))
    inputs, targets = (tuple(map(str, saved.get(which, ()))) for which in ("X", "y"))
    return Columns(inputs, targets, bool(saved.get("is_certain", True)))


def _parts(model: Any, optimizer: Any, schedule: Any, rng: Any) -> dict[str, Any]:
    if not isinstance(model, Module):
        raise TypeError(f"the model comes first, as an nn.Module, but got {type(model).__name__}")
    if rng is not None and not isinstance(rng, np.random.Generator):
        raise TypeError(f"rng is a NumPy Generator, not {type(rng).__name__}")
    pairs = zip(_PARTS, (optimizer_of(optimizer, schedule), schedule), strict=True)
    return {name: part for name, part in pairs if part is not None}


def _identity(part: Optimizer | LRScheduler, model: Module) -> str:
    """What must be the same for saved state to make sense: the kind, and the parameters' order."""
    if not isinstance(part, Optimizer):
        return type(part).__name__
    paths = {p: path for path, p in model.named_parameters()}
    if not all(p in paths for p in part.params):
        raise ValueError("the optimizer trains parameters that are not in this model")
    return f"{type(part).__name__}({', '.join(paths[p] for p in part.params)})"


def _take(tensors: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Remove the tensors whose names have this prefix, and return them without it."""
    names = [name for name in tensors if name.startswith(prefix)]
    return {name.removeprefix(prefix): tensors.pop(name) for name in names}
