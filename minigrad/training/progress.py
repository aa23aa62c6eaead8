"""A progress bar that costs a short run nothing, not even its import."""

import math
import sys
import time
from typing import Any

from minigrad.training.history import History

#: For how many seconds a run goes on before it counts as long.
QUIET_FOR = 2.0


class Progress:
    """Call `show` whenever the clock has passed ``due``."""

    def __init__(self, wanted: bool | None, epochs: int, per_epoch: int, history: History) -> None:
        self.epochs, self.per_epoch, self.history = epochs, per_epoch, history
        self.began = time.time()
        self.due = self.began + (QUIET_FOR if wanted is None else 0 if wanted else math.inf)
        self.bar: Any = None

    def show(self, steps: int) -> None:
        """Say that ``steps`` steps have been made since the last whole epoch."""
        history = self.history
        done = len(history) * self.per_epoch + steps
        in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        stream = sys.stdout if in_notebook else sys.stderr  # a notebook shows stderr in red
        if self.bar is None:
            from tqdm import tqdm

            total = self.epochs * self.per_epoch
            self.bar = tqdm(total=total, initial=done, unit="step", smoothing=0, file=stream)
            self.bar.start_t, self.bar.initial = self.began, 0  # the quiet part counts too
        self.bar.n = done
        self.bar.set_description(f"epoch {len(history) + (steps > 0)}/{self.epochs}", refresh=False)
        curves = {history.quantity: history, "validation": history.validation}
        self.bar.set_postfix_str(", ".join(f"{k} {v[-1]:.4g}" for k, v in curves.items() if v))
        live = in_notebook or stream.isatty()
        self.due = time.time() + (0.2 if live else 5)  # a log keeps every redrawing

    def close(self) -> None:
        if self.bar is not None:
            self.show(0)
            self.bar.close()
