"""A pause for Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large record is many objects and no garbage, so searching them is time lost."""
    if not gc.isenabled():  # whoever turned it off, perhaps another thread, turns it on again
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
