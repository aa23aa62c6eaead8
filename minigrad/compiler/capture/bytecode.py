"""The names that a piece of code uses, as its bytecode tells them."""

import dis
import functools
import re
from collections.abc import Iterator
from types import CodeType, FunctionType

_KINDS = {
    "LOAD_GLOBAL": "global", "LOAD_DEREF": "cell", "IMPORT_NAME": "import",
    **dict.fromkeys(("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"), "attribute"),
}  # fmt: skip

# What follows the name in `calls += 1`, `calls["f"] += 1` and `log.append(...)`
_TALLY = re.compile(r"(CONST COPY COPY \S+ )?CONST \+= |\.(append|extend|add) ")


@functools.lru_cache(maxsize=1024)
def names_used_by(code: CodeType) -> dict[tuple[str, str], bool]:
    """The kind and name of each, and whether the code does nothing but add to it."""
    used: dict[tuple[str, str], bool] = {}
    for kind, name, tallies in _uses(code):
        used[kind, name] = tallies and used.get((kind, name), True)
    return used


def _uses(code: CodeType) -> Iterator[tuple[str, str, bool]]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    words = [_word(step) + " " for step in steps]
    for i, step in enumerate(steps, 1):
        if kind := _KINDS.get(step.opname):
            yield kind, step.argval, bool(_TALLY.match("".join(words[i : i + 6])))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _uses(inner)


def _word(step: dis.Instruction) -> str:
    if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return "CONST"
    if _KINDS.get(step.opname) == "attribute":
        return f".{step.argval}"
    return step.argrepr if step.opname == "BINARY_OP" else step.opname


@functools.lru_cache(maxsize=256)
def names_known_to(cls: type) -> set[str]:
    """All that a class defines, and all that its own methods read or set."""
    members = (getattr(member, "fget", member) for member in vars(cls).values())
    codes = (member.__code__ for member in members if isinstance(member, FunctionType))
    return set(vars(cls)).union(*(code.co_names for code in codes))
