"""A table's columns are known by their names, so their order must not matter."""

from collections.abc import Sequence
from typing import Any


def column_names(table: Any) -> tuple[str, ...]:
    """The names of a DataFrame's columns. Arrays have none, and numbers are no names."""
    names = tuple(getattr(table, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else ()


def in_order(table: Any, wanted: Sequence[str] | None) -> Any:
    """A DataFrame, or one row of it, with its columns as ``wanted``. Anything else as it is."""
    if not wanted:
        return table
    if getattr(table, "ndim", 0) == 1 and hasattr(table, "loc"):  # a row, or else a column
        return table.loc[list(wanted)] if set(table.index) == set(wanted) else table
    given = column_names(table)
    if not given or given == tuple(wanted):
        return table
    if set(given) != set(wanted):
        problems = [f"{name!r} is missing" for name in wanted if name not in given]
        problems += [f"{name!r} is not expected" for name in given if name not in wanted]
        raise ValueError(
            f"the columns are not those of training: {', '.join(problems[:8])}. "
            "To go by position, pass .to_numpy()."
        )
    if len(set(given)) < max(len(given), len(wanted)):
        raise ValueError("the columns are in another order than in training, and share names")
    return table[list(wanted)]
