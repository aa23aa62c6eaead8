"""Nested lists, tuples and dicts, taken apart into their leaves and put together again."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

_BRANCHES = (dict, list, tuple)


def leaves_with_paths(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf, after the text that would index it. None is no leaf."""
    if isinstance(tree, _BRANCHES):
        for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves_with_paths(branch, f"{path}[{key!r}]")
    elif tree is not None:
        yield path, tree


def leaves(tree: Any) -> list[Any]:
    """All that the lists, tuples and dicts hold, in order.

    >>> mg.tree.leaves({"w": [1, 2], "b": 3})
    [1, 2, 3]
    """
    if not isinstance(tree, _BRANCHES):
        return [] if tree is None else [tree]
    found = []
    for branch in tree.values() if isinstance(tree, dict) else tree:
        found += leaves(branch)
    return found


def mapped(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """``tree`` with ``function`` applied to each leaf, and to what the others have in its place.

    >>> mg.tree.map(lambda w, g: w - 0.5 * g, {"w": [1, 2]}, {"w": [4, 2]})
    {'w': [-1.0, 1.0]}
    """
    if not isinstance(tree, _BRANCHES):
        return None if tree is None else function(tree, *others)
    for other in others:
        _check_nesting(tree, other)
    if isinstance(tree, dict):
        return {key: mapped(function, tree[key], *[o[key] for o in others]) for key in tree}
    branches = [mapped(function, *group) for group in zip(tree, *others, strict=True)]
    return getattr(tree, "_make", type(tree))(branches)  # a named tuple has _make


def _check_nesting(tree: Any, other: Any) -> None:
    if isinstance(tree, dict):
        if not isinstance(other, dict) or other.keys() != tree.keys():
            raise ValueError(f"expected a dict with the keys {list(tree)}")
    elif isinstance(other, dict) or not hasattr(other, "__len__") or len(other) != len(tree):
        raise ValueError(f"expected a sequence of {len(tree)} items")


def rebuilt(tree: Any, new_leaves: Iterable[Any]) -> Any:
    """``tree`` with other leaves."""
    supply = iter(new_leaves)
    return mapped(lambda _: next(supply), tree)
