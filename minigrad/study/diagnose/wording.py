"""The lists and places that all parts of a diagnosis write alike."""

import numpy as np

from minigrad.study.record.variables import Variable

LISTED, NAMED = 8, 3  # in one list: short items, and names, which may be long


def ranges(indices: list[int], most: int = LISTED) -> str:
    """[1, 2, 3, 7] as "1–3, 7"."""
    runs = np.split(np.array(indices), np.flatnonzero(np.diff(indices) > 1) + 1)
    return some([f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs], most)


def some(items: list[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def definition(variable: Variable) -> str:
    return variable.name if variable.is_leaf else f"{variable.name} = {variable.formula}"


def where(variable: Variable) -> list[str]:
    """A line for each name in a variable's formula that the user did not choose."""
    lines = []
    for used in variable.inputs:
        if used.generated:
            kind = "an unnamed input" if used.node.requires_grad else "an unnamed constant"
            lines.append(
                f"  where {f'{used.name} is {kind}' if used.is_leaf else definition(used)}"
            )
    return lines[:LISTED]
