"""Finds the gradients among a learner's variables, and the Value that each is the gradient of."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.graph import numbers_of, walk
from minigrad.engine.value import Value
from minigrad.naming import callers_variables, find_names
from minigrad.study.maths import text

# Each has the Value's name as its group. The first that names a Value counts.
_SPELLINGS = [
    r"(?:d|∂|grad|gradient|nabla)_?(.+)",
    r"(.+?)[_.]?(?:grad|gradient)",
    r"g_(.+)",
    r"(.+)_bar",
]
_ALIKE = 0.75  # the share of their letters that a misspelt name has in common with the right one


class Claim(NamedTuple):
    """A learner's variable ``name``, which claims to hold the gradient of the Value ``of``."""

    name: str
    of: str
    node: Value
    numbers: Any
    problem: str = ""  # why it cannot be checked


def find_claims(root: Value, given: Mapping[Any, Any]) -> tuple[list[Claim], dict[Value, str]]:
    """The claims in ``given``, and names for the graph's nodes."""
    nodes = set(walk(root))
    variables = callers_variables()
    for name, x in given.items():  # they may be the locals of a function that has returned
        is_shadowed = _is_among(variables.get(name), nodes) and not _is_among(x, nodes)
        if isinstance(name, str) and not is_shadowed:
            variables[name] = x
    named = find_names(nodes, variables, root).values
    known = {name: x for name, x in variables.items() if _holds_values(x)}
    known |= {name: node for node, name in named.items()}
    # In locals(), dx may be a part of the forward pass, and None is a gradient yet to do.
    entries = {k: x for k, x in given.items() if x is not None and not _is_called(k, x, named)}

    subjects = {k: _subject(k, known, named.get(root, "")) for k in entries if isinstance(k, str)}
    if not any(subjects.values()) and all(k in known for k in given if isinstance(k, str)):
        subjects = {k: k for k in subjects}  # a dict of gradients by the Values' own names
    claims: list[Claim] = []
    for key, numbers in entries.items():
        if isinstance(key, Value):
            of = named.get(key, f"Value {len(claims) + 1}")
            found = list(_claims(f"d{of}", of, key, numbers))
        elif of := subjects.get(key, ""):
            found = list(_claims(key, of, known[of], numbers))
        else:
            continue
        claims += [_checked_against(nodes, claim) for claim in found]
    claimed = {root, *(claim.node for claim in claims)}
    waiting = {of: x for x, of in named.items() if x.requires_grad and x not in claimed}
    for key in (key for key, of in subjects.items() if not of and key not in known):
        if of := _meant_by(key, entries[key], waiting):
            problem = f"it is named after no Value (for {of}, write d{of})"
            claims.append(Claim(text.printable(key), of, waiting[of], None, problem))
    for claim in claims:
        named.setdefault(claim.node, claim.of)
    return claims, {node: name for node, name in named.items() if node in nodes}


def _subject(name: str, known: Mapping[str, Any], root: str) -> str:
    """The name of the Value whose gradient has this name, or "" if there is none."""
    as_quotient = rf"[d∂](?:{re.escape(root)}|L|loss)[_/]?[d∂]_?(.+)"
    for spelling in (*_SPELLINGS, as_quotient):
        match = re.fullmatch(spelling, name)
        if match and match[1] in known:
            return match[1]
    return ""


def _meant_by(name: str, given: Any, waiting: Mapping[str, Value]) -> str:
    """The Value whose gradient this may be, misspelt: it has that size, and nearly that name."""
    if not isinstance(given, int | float | np.number | np.ndarray | Value):
        return ""

    def likeness(other: str) -> float:
        return difflib.SequenceMatcher(None, name.casefold(), other.casefold()).ratio()

    size = np.size(numbers_of(given))
    found = {
        of: max(map(likeness, (f"d{of}", f"grad_{of}", f"{of}_grad")))
        for of, node in waiting.items()
        if node.size == size and of.isidentifier()
    }
    best = max(found, key=found.__getitem__, default="")
    # logits2 is as near to logits as to dlogits, and may well be a part of the forward pass.
    return best if best and found[best] >= _ALIKE and found[best] > likeness(best) else ""


def _is_among(x: Any, nodes: set[Value]) -> bool:
    return isinstance(x, Value) and x in nodes


def _is_called(key: Any, x: Any, named: Mapping[Value, str]) -> bool:
    return isinstance(key, str) and isinstance(x, Value) and named.get(x) == key


def _holds_values(x: Any) -> bool:
    if isinstance(x, dict):
        return any(isinstance(member, Value) for member in x.values())
    return isinstance(x[-1] if isinstance(x, list | tuple) and x else x, Value)


def _claims(name: str, of: str, target: Any, given: Any) -> Iterator[Claim]:
    """One claim, or one for each Value in a list or a dict."""
    if isinstance(target, Value):
        yield Claim(text.printable(name), text.printable(of), target, *_numbers(given, target))
        return
    members = target if isinstance(target, dict) else dict(enumerate(target))
    if isinstance(given, list | tuple) or np.ndim(given):
        given = dict(enumerate(given))
    for key, member in members.items():
        if isinstance(given, Mapping) and given.get(key) is not None and _holds_values(member):
            yield from _claims(f"{name}[{key}]", f"{of}[{key}]", member, given[key])


def _numbers(given: Any, node: Value) -> tuple[Any, str]:
    """A gradient as an array, or else why it is not one."""
    try:
        numbers = np.asarray(numbers_of(given))
    except (ValueError, TypeError, RuntimeError) as error:
        return None, f"it is not an array ({str(error).split('.')[0]})"
    if numbers.dtype.kind not in "biuf":
        return None, f"it is a {type(given).__name__}, and not numbers"
    if numbers.dtype.kind != "f":
        numbers = numbers.astype(np.float64)
    # Axes of length 1 in front, as keepdims leaves on a bias's gradient, do no harm.
    if _without_leading_ones(numbers.shape) == _without_leading_ones(node.shape):
        numbers = numbers.reshape(node.shape)
    return numbers, ""


def _without_leading_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return _without_leading_ones(shape[1:]) if shape[:1] == (1,) else shape


def _checked_against(nodes: set[Value], claim: Claim) -> Claim:
    if claim.node in nodes or not claim.node.requires_grad:
        return claim
    problem = f"the root was not computed from the Value that {claim.of} holds now"
    return claim._replace(problem=problem)
