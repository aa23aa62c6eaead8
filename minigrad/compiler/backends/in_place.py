"""Find the arrays that may be written over: new ones, which a single node reads."""

from collections import Counter
from typing import Any

from minigrad.compiler.program.graph import Listing, Node
from minigrad.ops.arithmetic import add
from minigrad.ops.indexing import scatter
from minigrad.ops.op import Op


def count_readers(listing: Listing) -> Counter[Node]:
    """The caller counts as a reader of each result."""
    readers = Counter(listing.results)
    for node in listing.nodes:
        readers.update(node.operands)
    return readers


def spent_operands(node: Node, readers: Counter[Node]) -> list[Node]:
    """Those that could hold the node's result."""
    return [x for x in node.operands if x.fresh and readers[x] == 1 and node.is_like(x)]


def _add_at(total: Any, entries: Any, key: Any) -> Any:
    total[key] += entries
    return total


_ADD_AT = Op(_add_at, (), built_in=False)


def with_slices_added_in_place(listing: Listing) -> Listing:
    """The gradient of a slice is mostly zeros. Adding n of those in full would take n² steps."""
    if not any(node.op is scatter for node in listing.nodes):
        return listing
    listing = listing.copy()
    readers = count_readers(listing)
    dropped = set()
    for node in listing.nodes:
        if node.op is add and node.dtype.kind == "f" and len(spent_operands(node, readers)) == 2:
            total, part = sorted(node.operands, key=_is_padded_slice)
            if _is_padded_slice(part):
                entries, _, *key = part.args
                node.define(_ADD_AT, (total, entries, tuple(key)))
                dropped.add(part)
    return listing._replace(nodes=[node for node in listing.nodes if node not in dropped])


def _is_padded_slice(node: Node) -> bool:
    return node.op is scatter and not any(type(x) in (Node, list, tuple) for x in node.args[2:])
