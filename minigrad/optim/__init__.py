"""Optimizers, schedules for their rate, and clipping, with PyTorch's names and defaults."""

from minigrad.nn.utils import clip_grad_norm_
from minigrad.optim import lr_scheduler
from minigrad.optim.lr_scheduler import CosineAnnealingLR, LRScheduler, StepLR
from minigrad.optim.methods import SGD, Adam, AdamW, RMSprop
from minigrad.optim.optimizer import Optimizer

# fmt: off
__all__ = [
    "Optimizer", "SGD", "RMSprop", "Adam", "AdamW",
    "lr_scheduler", "LRScheduler", "StepLR", "CosineAnnealingLR",
    "clip_grad_norm_",
]
# fmt: on
