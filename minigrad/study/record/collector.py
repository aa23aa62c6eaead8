"""A pause for Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY = 50_000  # new objects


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
        if gc.get_count()[0] > _MANY:
            gc.collect(1)  # one search makes them old, where the collector would take two
        gc.enable()
