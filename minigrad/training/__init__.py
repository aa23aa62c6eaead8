"""`fit`, the one training loop."""

from minigrad.training.fitting import fit
from minigrad.training.history import History

__all__ = ["fit", "History"]
