"""Weights and checkpoints on disk, as safetensors files: numbers and text, never code."""

import copy
import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from minigrad.engine.updates import assign
from minigrad.files import replacing
from minigrad.nn import init
from minigrad.nn.contents import matched
from minigrad.nn.module import Module
from minigrad.optim import LRScheduler, Optimizer
from minigrad.optim.lr_scheduler import optimizer_of

FORMAT_VERSION = "1"
_PARTS = ("optimizer", "schedule")  # their tensors are named "optimizer/lr" and so on
_READABLE = {"F64", "F32", "F16", "I64", "I32", "I16", "I8", "U64", "U32", "U16", "U8", "BOOL"}


def save(
    model: Module,
    path: str | os.PathLike[str],
    *,
    optimizer: Optimizer | None = None,
    schedule: LRScheduler | None = None,
    rng: np.random.Generator | None = None,
) -> None:
    """Write a model's parameters and buffers. If that fails, an old file stays as it was.

    With any of ``optimizer``, ``schedule`` and ``rng`` (a generator of your own), the file is a
    checkpoint: it also holds those and all other random state, to resume training bit for bit.

    >>> mg.save(mg.nn.Linear(3, 2), "layer.safetensors")
    """
    parts = _parts(model, optimizer, schedule, rng)
    tensors = model.state_dict()
    metadata = {"minigrad.version": FORMAT_VERSION}
    if model._column_names:
        metadata["minigrad.columns"] = json.dumps(model._column_names)
    for name, part in parts.items():
        tensors |= {f"{name}/{key}": array for key, array in part.state_dict().items()}
        metadata[f"minigrad.{name}"] = _identity(part, model)
    if parts or rng is not None:
        states = {name: g.bit_generator.state for name, g in _generators(model, rng).items()}
        metadata["minigrad.random"] = json.dumps(states, default=np.ndarray.tolist)
    with replacing(path) as draft:
        try:
            save_file(tensors, draft, metadata)
        except SafetensorError as error:
            raise OSError(f"could not write {path}: {error}") from error


def load(
    model: Module,
    path: str | os.PathLike[str],
    *,
    optimizer: Optimizer | None = None,
    schedule: LRScheduler | None = None,
    rng: np.random.Generator | None = None,
    strict: bool = True,
) -> None:
    """Fill a model from a file that `save` or PyTorch wrote. If it does not fit, nothing changes.

    To resume from a checkpoint, pass what you passed to `save`. With ``strict=False``, weights
    that only the file or only the model has are passed over.

    >>> first, second = mg.nn.Linear(3, 2), mg.nn.Linear(3, 2)
    >>> mg.save(first, "layer.safetensors")
    >>> mg.load(second, "layer.safetensors")
    >>> np.array_equal(first.weight.data, second.weight.data)
    True
    """
    parts = _parts(model, optimizer, schedule, rng)
    try:
        tensors, metadata = _read(path)
        groups = {name: _take(tensors, f"{name}/") for name in _PARTS}
        new = matched(model._state(), tensors, strict)
        changes: list[Callable[[], None]] = [partial(assign, *pair) for pair in new.items()]
        if strict and "minigrad.columns" in metadata:
            changes.append(partial(setattr, model, "_column_names", _columns(metadata)))
        for name, part in parts.items():
            saved, given = metadata.get(f"minigrad.{name}"), _identity(part, model)
            if saved != given:
                raise ValueError(f"its {name} is {saved or 'missing'}, but yours is {given}")
            changes.append(part._loader(groups[name]))
        if parts or rng is not None:
            changes += _random_changes(_generators(model, rng), metadata)
    except (ValueError, TypeError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    for change in changes:
        change()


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


def _columns(metadata: dict[str, str]) -> dict[str, tuple[str, ...]]:
    saved = dict(json.loads(metadata["minigrad.columns"]))
    return {which: tuple(map(str, names)) for which, names in saved.items()}


def _generators(model: Module, rng: np.random.Generator | None) -> dict[str, np.random.Generator]:
    found = {f"model.{path}": g for path, g in model._find(np.random.Generator)}
    return found | {"shared": init.shared} | ({} if rng is None else {"rng": rng})


def _random_changes(
    generators: dict[str, np.random.Generator], metadata: dict[str, str]
) -> list[Callable[[], None]]:
    states = json.loads(metadata.get("minigrad.random", "{}"))
    for name, generator in generators.items():
        if name not in states:
            raise ValueError(f"it holds no random state for {name}")
        try:
            copy.deepcopy(generator.bit_generator).state = states[name]
        except (LookupError, OverflowError, TypeError, ValueError) as error:
            raise ValueError(f"its random state for {name} does not fit: {error}") from None
    return [partial(setattr, g.bit_generator, "state", states[n]) for n, g in generators.items()]


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, str]]:
    path = os.path.expanduser(path)
    with open(path, "rb"):  # for Python's errors about missing files and folders
        pass
    try:
        with safe_open(path, framework="np") as file:
            metadata = file.metadata() or {}
            version = metadata.get("minigrad.version", FORMAT_VERSION)
            if version != FORMAT_VERSION:
                raise ValueError(
                    f"its format version is {version}, but this minigrad reads {FORMAT_VERSION}"
                )
            names = file.keys()
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) not in _READABLE:
                    raise ValueError(f"{name} is stored as {dtype}: save it as float32")
            return {name: file.get_tensor(name) for name in names}, metadata
    except SafetensorError as error:
        raise ValueError(
            f"it is truncated, damaged or not a safetensors file ({error}). Pickles, such as "
            "those of torch.save, are never opened."
        ) from None


def _take(tensors: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Remove the tensors whose names have this prefix, and return them without it."""
    names = [name for name in tensors if name.startswith(prefix)]
    return {name.removeprefix(prefix): tensors.pop(name) for name in names}
