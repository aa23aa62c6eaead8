"""A small autograd engine on NumPy that shows its work.

>>> x = Value(3.0)
>>> (x * x).backward()
>>> print(x.grad)
6.0
"""

import importlib
from typing import TYPE_CHECKING, Any

from minigrad import ops
from minigrad.engine.modes import debug, no_grad
from minigrad.engine.value import Value, constant
from minigrad.ops import *  # noqa: F403

__version__ = "0.1.0"

# The upper floors load on first use, so that importing minigrad costs little more than NumPy.
_LAZY = {
    "calculus.derivatives": "grad value_and_grad jacobian hessian vjp jvp hvp",
    "calculus.checking": "gradcheck",
    "calculus.extending": "primitive",
    "compiler.function": "jit",
    "study.explain": "explain",
    "study.draw": "draw",
    "study.worksheet": "worksheet",
    "study.diagnose": "diagnose",
    "models": "Neuron FeedForwardNetwork",
    "training": "fit",
    "storage": "save load",
}
_HOMES = {name: home for home, names in _LAZY.items() for name in names.split()}
_PACKAGES = ("nn", "optim")

__all__ = ["Value", "constant", "no_grad", "debug", *ops.__all__, *_HOMES, *_PACKAGES]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return importlib.import_module(f"minigrad.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'minigrad' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"minigrad.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
