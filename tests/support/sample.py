"""One row of the table that checks every op."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    name: str
    function: Callable  # takes one Value or array per input
    inputs: tuple  # float64 arrays, away from any kink
    reference: Callable | None = None  # the same on plain arrays, where `function` is not NumPy


def numbers(*shapes, low=-2.0, high=2.0):
    """Arrays of these shapes, the same in every run."""
    rng = np.random.default_rng([7, *(n for shape in shapes for n in shape)])
    return tuple(rng.uniform(low, high, shape) for shape in shapes)
