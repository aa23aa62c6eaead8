"""What a model computes with besides its Values. A file does not hold that, but can check it."""

import json
import warnings
import zlib
from typing import Any

import numpy as np

from minigrad.nn.activations import BY_NAME, ActivationLayer
from minigrad.nn.contents import joined, walk
from minigrad.nn.module import Module


def as_text(model: Module) -> str:
    return json.dumps({"activations": _activations(model), "arrays": _checksums(model)})


def compare(model: Module, text: str) -> None:
    """Refuse weights that were trained with other activations, and point out other arrays."""
    saved = dict(json.loads(text))
    for path, theirs, ours in _differences(saved.get("activations", {}), _activations(model)):
        raise ValueError(
            f"its activation {path} is {theirs}, but yours is {ours}. If you mean that, pass "
            "strict=False."
        )
    # Only a warning, since an array may as well be an output that was kept for a later look.
    for path, _, _ in _differences(saved.get("arrays", {}), _checksums(model)):
        warnings.warn(
            f"the array {path} had other numbers in the model that was saved, and plain arrays are "
            "not saved. If forward() uses it, keep it with register_buffer or as an mg.constant.",
            stacklevel=3,
        )


def _differences(saved: Any, own: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    saved = dict(saved)
    return [(path, saved[path], x) for path, x in own.items() if saved.get(path, x) != x]


def _activations(model: Module) -> dict[str, str]:
    """The names of the built-in activations, spelt alike for a layer and for its function."""
    names = {}
    for path, item in walk(model):
        setting = getattr(item, "activation", None) if isinstance(item, Module) else None
        if isinstance(setting, str):
            names[joined(path, "activation")] = setting
        elif type(item).__module__ == ActivationLayer.__module__:
            names[path] = type(item).__name__
        elif any(item is function for function in BY_NAME.values()):
            names[path] = item.__name__
    return {path: name.lower().replace("_", "") for path, name in names.items()}


def _checksums(model: Module) -> dict[str, int]:
    return {
        path: zlib.crc32(item.tobytes())
        for path, item in walk(model)
        if isinstance(item, np.ndarray) and item.dtype.kind in "biuf"
    }
