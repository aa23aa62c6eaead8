"""Layers, with PyTorch's names, defaults and weight layouts. None of them holds a derivative."""

from minigrad.nn import init, utils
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
from minigrad.nn.attention import MultiheadAttention
from minigrad.nn.convolution import AvgPool2d, Conv2d, Flatten, MaxPool2d
from minigrad.nn.dropout import Dropout
from minigrad.nn.embedding import Embedding
from minigrad.nn.init import manual_seed
from minigrad.nn.linear import MLP, Linear
from minigrad.nn.losses import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    HingeLoss,
    HuberLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
)
from minigrad.nn.module import Module, ModuleDict, ModuleList, Parameter
from minigrad.nn.normalization import BatchNorm1d, BatchNorm2d, LayerNorm
from minigrad.nn.recurrent import GRU, LSTM, GRUCell, LSTMCell
from minigrad.nn.sequential import Sequential
from minigrad.nn.stateless import functional_call

# fmt: off
__all__ = [
    "Module", "Parameter", "ModuleList", "ModuleDict", "Sequential", "init", "utils", "manual_seed",
    "functional_call",
    "Linear", "MLP", "LSTM", "LSTMCell", "GRU", "GRUCell",
    "Identity", "Sigmoid", "Tanh", "ReLU", "LeakyReLU", "ELU", "GELU", "SiLU", "Softplus",
    "Softmax", "LogSoftmax",
    "Conv2d", "MaxPool2d", "AvgPool2d", "Flatten", "Embedding", "Dropout", "MultiheadAttention",
    "LayerNorm", "BatchNorm1d", "BatchNorm2d",
    "MSELoss", "L1Loss", "HuberLoss", "HingeLoss",
    "CrossEntropyLoss", "NLLLoss", "BCEWithLogitsLoss", "BCELoss",
]
# fmt: on
