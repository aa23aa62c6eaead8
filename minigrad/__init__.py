"""A small autograd engine on NumPy that shows its work.

>>> x = Value(3.0)
>>> (x * x).backward()
>>> print(x.grad)
6.0
"""

import importlib
from typing import TYPE_CHECKING, Any

from minigrad import ops
from minigrad.engine.debugging import debug as debug
from minigrad.engine.graph import walk as walk
from minigrad.engine.listening import backward_steps as backward_steps
from minigrad.engine.no_grad import no_grad as no_grad
from minigrad.engine.value import Value as Value, constant as constant
from minigrad.ops import *  # noqa: F403

__version__ = "0.2.0"

# The upper layers load on first use, so that importing minigrad costs little more than NumPy.
_LAZY = {
    "calculus.derivatives": "grad value_and_grad jacobian hessian vjp jvp hvp",
    "calculus.of_graphs": "gradients",
    "calculus.batching": "vmap",
    "calculus.checking": "gradcheck",
    "calculus.extending": "primitive",
    "compiler.function": "jit",
    "study.explain.explanation": "explain",
    "study.draw": "draw",
    "study.practice.worksheet": "worksheet",
    "study.practice.backward_check": "check_backward",
    "study.diagnose.diagnosis": "diagnose",
    "study.diagnose.gradient_log": "GradientLog",
    "study.descent.descent": "descent",
    "models": "Neuron FeedForwardNetwork",
    "training": "fit",
    "storage": "save load",
}
_HOMES = {name: home for home, names in _LAZY.items() for name in names.split()}
_PACKAGES = ("nn", "optim", "tree")

if TYPE_CHECKING:  # so that editors and type checkers see them too
    from minigrad import nn as nn, optim as optim, tree as tree
    from minigrad.calculus.batching import vmap as vmap
    from minigrad.calculus.checking import gradcheck as gradcheck
    from minigrad.calculus.derivatives import (
        grad as grad,
        hessian as hessian,
        hvp as hvp,
        jacobian as jacobian,
        jvp as jvp,
        value_and_grad as value_and_grad,
        vjp as vjp,
    )
    from minigrad.calculus.extending import primitive as primitive
    from minigrad.calculus.of_graphs import gradients as gradients
    from minigrad.compiler.function import jit as jit
    from minigrad.models import FeedForwardNetwork as FeedForwardNetwork, Neuron as Neuron
    from minigrad.storage import load as load, save as save
    from minigrad.study.descent.descent import descent as descent
    from minigrad.study.diagnose.diagnosis import diagnose as diagnose
    from minigrad.study.diagnose.gradient_log import GradientLog as GradientLog
    from minigrad.study.draw import draw as draw
    from minigrad.study.explain.explanation import explain as explain
    from minigrad.study.practice.backward_check import check_backward as check_backward
    from minigrad.study.practice.worksheet import worksheet as worksheet
    from minigrad.training import fit as fit
else:
    __all__ = ["Value", "constant", "no_grad", "debug", "walk", "backward_steps"]
    __all__ += [*ops.__all__, *_HOMES, *_PACKAGES]

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return importlib.import_module(f"minigrad.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'minigrad' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"minigrad.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
