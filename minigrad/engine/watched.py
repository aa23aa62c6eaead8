"""Objects that count the edits to their attributes, so that compiled code can notice one."""

from typing import Any


class Watched:
    """The base of modules and optimizers."""

    edits = [0]  # noqa: RUF012  (one count for all, so that a compiled call checks one number)

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        Watched.edits[0] += 1
