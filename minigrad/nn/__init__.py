"""Layers, with PyTorch's names, defaults and weight layouts. None of them holds a derivative."""

from minigrad.nn import init
from minigrad.nn.activations import (
    ELU,
    GELU,
    Identity,
    LeakyReLU,
    LogSoftmax,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from minigrad.nn.init import manual_seed
from minigrad.nn.linear import MLP, Linear
from minigrad.nn.module import Module, ModuleDict, ModuleList, Parameter, Sequential

# fmt: off
__all__ = [
    "Module", "Parameter", "ModuleList", "ModuleDict", "Sequential", "init", "manual_seed",
    "Linear", "MLP",
    "Identity", "Sigmoid", "Tanh", "ReLU", "LeakyReLU", "ELU", "GELU", "SiLU", "Softplus",
    "Softmax", "LogSoftmax",
]
# fmt: on
