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
    """A line for each made-up name that a variable's formula leads to, the nearest first."""
    found = [variable]
    for user in found:
        if len(found) > LISTED:
            break
        found += [used for used in user.inputs if used.generated and used not in found]
    lines = [f"  where {_meaning(used)}" for used in found[1 : LISTED + 1]]
    if len(found) > LISTED:
        lines.append("  mg.explain defines any other names.")
    return lines


def _meaning(variable: Variable) -> str:
    if not variable.is_leaf:
        return definition(variable)
    return f"{variable.name} is an unnamed {'input' if variable.node.requires_grad else 'constant'}"
