"""Where weights start, and where random numbers come from.

The functions whose names end in ``_`` fill a parameter and return it, as in PyTorch. To fill a
part, pass a slice of its ``.data``.

>>> layer = mg.nn.Linear(100, 50)
>>> print(round(mg.nn.init.kaiming_normal_(layer.weight, rng=0).data.var(), 3))
0.02
"""

import math
from typing import Any, TypeAlias

import numpy as np

from minigrad.engine.value import Value
from minigrad.ops import noise
from minigrad.ops.op import Tensor

#: What every ``rng=`` and ``seed=`` takes: a seed, a NumPy generator, or None.
Seed: TypeAlias = int | np.random.Generator | None

#: The stream that `manual_seed` sets. Dropout and `fit` draw from it, and a checkpoint holds it.
shared = noise.shared()
_seeded = False


def manual_seed(seed: int | None) -> None:
    """Fix all the random numbers that get no ``rng=`` or ``seed=`` of their own from now on.

    >>> mg.nn.manual_seed(0)
    >>> first = mg.nn.Linear(1, 1).weight.item()
    >>> mg.nn.manual_seed(0)
    >>> first == mg.nn.Linear(1, 1).weight.item()
    True
    """
    global _seeded
    shared.bit_generator.state = np.random.default_rng(seed).bit_generator.state
    _seeded = seed is not None


def generator(rng: Seed = None) -> np.random.Generator:
    """A generator as it is, or a new one from a seed, from `manual_seed`, or else from chance."""
    if rng is None and _seeded:  # unseeded, forked processes must not all draw alike
        rng = int(shared.integers(2**63))
    return np.random.default_rng(rng)


def own_generator(rng: Seed) -> np.random.Generator | None:
    """What a layer keeps for later draws. None is `shared`, so that copies do not draw alike."""
    return None if rng is None else np.random.default_rng(rng)


def default(shape: tuple[int, ...], fan_in: int, dtype: Any = None, rng: Seed = None) -> Value:
    """A new parameter as PyTorch's dense and convolutional layers make it: within ±1/√fan_in."""
    bound = 1 / math.sqrt(fan_in)
    return Value(generator(rng).uniform(-bound, bound, shape), dtype=dtype)


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Set every entry to ``val``."""
    return _fill(tensor, val)


def zeros_(tensor: Tensor) -> Tensor:
    """Set every entry to 0."""
    return constant_(tensor, 0.0)


def ones_(tensor: Tensor) -> Tensor:
    """Set every entry to 1."""
    return constant_(tensor, 1.0)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, *, rng: Seed = None) -> Tensor:
    """Draw evenly between ``a`` and ``b``."""
    return _fill(tensor, generator(rng).uniform(a, b, tensor.shape))


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, *, rng: Seed = None) -> Tensor:
    """Draw from a normal distribution."""
    return _fill(tensor, generator(rng).normal(mean, std, tensor.shape))


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, *, rng: Seed = None) -> Tensor:
    """Glorot's initialisation, for sigmoid and tanh: a variance of 2/(fan_in + fan_out)."""
    bound = math.sqrt(3) * _glorot(tensor, gain)
    return uniform_(tensor, -bound, bound, rng=rng)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, *, rng: Seed = None) -> Tensor:
    """`xavier_uniform_`'s variance, from a normal distribution."""
    return normal_(tensor, 0.0, _glorot(tensor, gain), rng=rng)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    *,
    rng: Seed = None,
) -> Tensor:
    """He's initialisation, for ReLU: a variance of 2/fan_in. ``a`` is a leaky ReLU's slope."""
    bound = math.sqrt(3) * _he(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, rng=rng)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    *,
    rng: Seed = None,
) -> Tensor:
    """`kaiming_uniform_`'s variance, from a normal distribution."""
    return normal_(tensor, 0.0, _he(tensor, a, mode, nonlinearity), rng=rng)


def calculate_gain(nonlinearity: str, param: float = 0.01) -> float:
    """By how much to widen the weights to make up for an activation. ``param`` is a slope."""
    gains = {"linear": 1.0, "conv2d": 1.0, "sigmoid": 1.0, "tanh": 5 / 3, "relu": math.sqrt(2)}
    gains["leaky_relu"] = math.sqrt(2 / (1 + param**2))
    if nonlinearity not in gains:
        raise ValueError(f"nonlinearity is one of {', '.join(gains)}, not {nonlinearity!r}")
    return gains[nonlinearity]


def _fill(tensor: Tensor, numbers: Any) -> Tensor:
    if isinstance(tensor, np.ndarray):
        tensor[...] = numbers
    else:
        tensor.data = numbers
    return tensor


def _fans(tensor: Tensor) -> dict[str, int]:
    """How many inputs reach one unit, and how many units one input reaches."""
    if tensor.ndim < 2:
        raise ValueError(f"this needs a weight of shape (outputs, inputs, ...), got {tensor.shape}")
    outputs, inputs, *kernel = tensor.shape
    return {"fan_in": inputs * math.prod(kernel), "fan_out": outputs * math.prod(kernel)}


def _glorot(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_fans(tensor).values()))


def _he(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode is 'fan_in' or 'fan_out', not {mode!r}")
    return calculate_gain(nonlinearity, slope) / math.sqrt(_fans(tensor)[mode])
