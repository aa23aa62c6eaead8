"""Optimizers, schedules for their rate, and clipping, with PyTorch's names and defaults."""

from minigrad.optim.methods import SGD, Adam, AdamW, RMSprop
from minigrad.optim.optimizer import Optimizer

__all__ = ["Optimizer", "SGD", "RMSprop", "Adam", "AdamW"]
