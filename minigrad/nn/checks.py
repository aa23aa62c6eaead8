"""Checks of the settings that layers, optimizers and `fit` are given."""

import math
from numbers import Integral, Real
from typing import Any


def count(name: str, given: Any, least: int = 1) -> int:
    """A whole number of at least ``least``."""
    if not isinstance(given, Integral) or isinstance(given, bool):
        raise TypeError(f"{name} must be a whole number, not {given!r}")
    if int(given) < least:
        raise ValueError(f"{name} must be at least {least}, got {given}")
    return int(given)


def amount(name: str, given: Any, below: float = math.inf) -> float:
    """A number from 0 up to ``below``, as a plain float, which never widens float32."""
    if type(given) is not float and not isinstance(given, Real):
        raise TypeError(f"{name} must be a number, not {given!r}")
    if not 0 <= float(given) < below:
        limit = "finite" if below == math.inf else f"below {below}"
        raise ValueError(f"{name} must be at least 0 and {limit}, got {given}")
    return float(given)
