"""What `fit` returns."""

import os
from typing import Any

from minigrad.colours import LIGHT
from minigrad.plots import as_png, chart


class History(list[float]):
    """The loss of each epoch, as a list that also knows the rest of the run and plots itself.

    >>> history = mg.fit(mg.nn.Linear(1, 1), [[1], [2]], [3, 5], epochs=3, lr=0.1)
    >>> len(history), history.lr
    (3, [0.1, 0.1, 0.1])
    """

    def __init__(self, quantity: str = "loss") -> None:
        #: What the numbers are, for the plot's axis.
        self.quantity = quantity
        #: The same figure on the validation rows after each epoch, if there were any.
        self.validation: list[float] = []
        #: The learning rate during each epoch.
        self.lr: list[float] = []
        #: With ``patience``, the epoch whose weights the model kept, counted from 1. It is
        #: 0 if training only made the loss worse.
        self.best_epoch: int | None = None

    def plot(self, path: str | os.PathLike[str] | None = None, *, ax: Any = None) -> Any:
        """Draw the curves on ``ax`` or on a new figure, save that to ``path``, return the axes."""
        with chart(path, ax) as ax:
            epochs = range(1, len(self) + 1)
            marker = "o" if len(self) <= 20 else None
            ax.plot(epochs, self, c=LIGHT.local, marker=marker, label="training")
            if self.validation:
                style = {"c": LIGHT.gradient_bar, "ls": "--", "marker": marker}
                ax.plot(epochs, self.validation, **style, label="validation")
            if self.best_epoch is not None:
                kept = f"kept: epoch {self.best_epoch}"
                ax.axvline(self.best_epoch, c=LIGHT.muted, ls=":", label=kept)
            if len(ax.lines) > 1:
                ax.legend(frameon=False)
            shown = self + self.validation
            if shown and 0 < 20 * min(shown) < max(shown):
                ax.set_yscale("log")
            ax.set(xlabel="epoch", ylabel=self.quantity)
        return ax

    def _repr_png_(self) -> bytes | None:
        return as_png(self.plot)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """What a notebook shows if it cannot show the plot."""
        course = f": {self.quantity} from {self[0]:.4g} to {self[-1]:.4g}" if self else ""
        printer.text(f"<History of {len(self)} epochs{course}>")
