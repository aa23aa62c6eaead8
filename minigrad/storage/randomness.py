"""The state of the random generators, which a checkpoint needs to resume a run bit for bit."""

import copy
import json
from collections.abc import Callable
from functools import partial

import numpy as np

from minigrad.nn import init
from minigrad.nn.contents import find
from minigrad.nn.module import Module


def as_text(model: Module, rng: np.random.Generator | None) -> str:
    states = {name: g.bit_generator.state for name, g in _generators(model, rng).items()}
    return json.dumps(states, default=np.ndarray.tolist)


def prepare_load(
    model: Module, rng: np.random.Generator | None, text: str
) -> list[Callable[[], None]]:
    """Check the saved states, and return the functions that load them."""
    generators, states = _generators(model, rng), json.loads(text)
    for name, generator in generators.items():
        if name not in states:
            raise ValueError(f"it holds no random state for {name}")
        try:
            copy.deepcopy(generator.bit_generator).state = states[name]
        except (LookupError, OverflowError, TypeError, ValueError) as error:
            raise ValueError(f"its random state for {name} does not fit: {error}") from None
    return [partial(setattr, g.bit_generator, "state", states[n]) for n, g in generators.items()]


def _generators(model: Module, rng: np.random.Generator | None) -> dict[str, np.random.Generator]:
    found = {f"model.{path}": g for path, g in find(model, np.random.Generator)}
    return found | {"shared": init.shared} | ({} if rng is None else {"rng": rng})
