"""A table's columns are known by their names, so their order must not matter."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minigrad.engine.numbers import as_floats
from minigrad.engine.value import Value

Names = tuple[str, ...]


@dataclass(frozen=True)
class Columns:
    """The names in the tables that a model was fitted on. Either may have had none."""

    X: Names = ()
    y: Names = ()
    #: False once other weights have been loaded, which may or may not go with these names
    is_certain: bool = True

    def in_doubt(self) -> "Columns":
        return replace(self, is_certain=False)

    def arguments(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, Any]:
        """The arguments of a call of the model. Its input is the first, or goes by keyword."""
        if args and type(args[0]) in (Value, np.ndarray):  # as in every step of training
            return args, keywords
        if args:
            return (self.inputs(args[0]), *args[1:]), keywords
        return args, {name: self.inputs(given) for name, given in keywords.items()}

    def inputs(self, table: Any) -> Any:
        """A table as `fit` hands it to the model: an array, with the columns in order."""
        if isinstance(table, list | tuple) and table and _is_table(table[0]):
            return np.array([self.inputs(row) for row in table])
        if not _is_table(table):
            return table
        array = np.asarray(self.ordered(table, self.X))
        if array.dtype.kind in "iu":
            return array.astype(np.int64)
        return array if array.dtype.kind == "f" else np.asarray(as_floats(array))

    def targets(self, table: Any) -> Any:
        return self.ordered(table, self.y)

    def ordered(self, table: Any, wanted: Names) -> Any:
        ordered = in_order(table, wanted)
        if ordered is not table and not self.is_certain:
            raise ValueError(
                "weights were loaded without their column names, so only a table in the order "
                f"{list(wanted)} is safe. To go by position, pass .to_numpy()."
            )
        return ordered


def columns_of(model: Any) -> Columns | None:
    """What the model, or one that it is a part of, was fitted on."""
    columns: Columns | None = model._columns
    return columns


def remember_columns(model: Any, columns: Columns | None) -> None:
    """Tell the model, and its parts, which get the table itself if they are called directly."""
    before = columns_of(model)
    if columns != before:
        for module in model.modules():
            if module._columns in (None, before):  # or it was fitted on a table of its own
                module._columns = columns


def column_names(table: Any) -> Names:
    """The names of a DataFrame's columns, or a Series' own name, as text. Arrays have none."""
    if not _is_table(table):
        return ()
    if hasattr(type(table), "columns"):
        return tuple(map(str, table.columns))
    return (table.name,) if isinstance(table.name, str) and table.name else ()


def are_positions(names: Names) -> bool:
    """Whether these are 0, 1, 2, ..., as in a table that was given no names."""
    return all(name == str(i) for i, name in enumerate(names))


def in_order(table: Any, wanted: Names) -> Any:
    """A DataFrame, or one row of it, with its columns as ``wanted``. Anything else as it is."""
    if not wanted or not _is_table(table):
        return table
    is_row = not hasattr(type(table), "columns") and _is_row(table, wanted)
    given = tuple(map(str, table.index)) if is_row else column_names(table)
    if given == wanted:
        return table
    if set(given) != set(wanted):
        if are_positions(given) or are_positions(wanted):
            return table
        raise other_columns(given, wanted, "To go by position, pass .to_numpy().")
    if len(set(given)) < max(len(given), len(wanted)):
        raise ValueError("the columns are in another order than in training, and share names")
    labels = dict(zip(given, table.index if is_row else table.columns, strict=True))
    return table[[labels[name] for name in wanted]]


def other_columns(given: Names, wanted: Names, advice: str) -> ValueError:
    problems = [f"{name!r} is missing" for name in wanted if name not in given]
    problems += [f"{name!r} is not expected" for name in given if name not in wanted]
    return ValueError(f"the columns are not those of training: {', '.join(problems[:8])}. {advice}")


def _is_table(x: Any) -> bool:
    return hasattr(type(x), "iloc") or hasattr(type(x), "columns")


def _is_row(series: Any, wanted: Names) -> bool:
    """A Series is one row, unless the model has one input and this is its column."""
    if len(wanted) > 1:
        return True
    return len(series) == 1 and series.name not in wanted and isinstance(series.index[0], str)
