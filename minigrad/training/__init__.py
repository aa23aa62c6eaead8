"""`fit`, the one training loop."""

from minigrad.training.history import History
from minigrad.training.loop import fit

__all__ = ["fit", "History"]
