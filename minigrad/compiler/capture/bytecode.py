"""The names that a piece of code uses, as its bytecode lists them."""

import dis
import functools
import itertools
from types import CodeType
from typing import NamedTuple

IDENTITY = "is"  # listed among the attributes, none of which can have that name


class Names(NamedTuple):
    variables: list[str]  # global and built-in
    attributes: list[str]
    imports: list[str]
    texts: list[str]  # constants, which getattr may take for names


@functools.lru_cache(maxsize=1024)
def names_in(code: CodeType) -> Names:
    """Those that it reads, sets or deletes, in the functions that it defines too."""
    names = Names([], [], [], [])
    for before, step in itertools.pairwise(dis.get_instructions(code)):  # the first only sets up
        if step.opname == "MATCH_CLASS":  # what `case Point(x=0)` does
            names.variables.extend(["isinstance", "getattr"])
        elif step.opname == "IS_OP":
            # Since Python 3.14, `tuple(x for ...)` asks whether `tuple` is still the built-in.
            if before.opname != "LOAD_COMMON_CONSTANT":
                names.attributes.append(IDENTITY)
        elif step.opname == "IMPORT_NAME":
            names.imports.append(step.argval)
        elif step.opcode in dis.hasname:
            is_variable = "GLOBAL" in step.opname or step.opname.endswith("_NAME")
            (names.variables if is_variable else names.attributes).append(step.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            for ours, its in zip(names, names_in(inner), strict=True):
                ours.extend(its)
        else:
            items = inner if isinstance(inner, tuple | frozenset) else [inner]
            names.texts.extend(item for item in items if type(item) is str)
    return names
