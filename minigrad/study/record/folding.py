"""Chooses the nodes that get a name. The others are folded into the formulas that use them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.engine.graph import calls_of, saved_of, sources_of
from minigrad.engine.value import Value
from minigrad.naming import modules_of
from minigrad.ops.op import Op
from minigrad.ops.shapes import _permute
from minigrad.study.record.composites import Composite
from minigrad.study.record.graph import Graph

ROOM = 9  # in one formula, in the units of `_bulk`
_MOST_TERMS = 64  # of a sum in one formula
_MOST_VIEWS = 6  # in a row that count as one


def is_curve(op: Op) -> bool:
    """Whether it is a function of single entries with a name of its own, such as tanh."""
    return op.elementwise and op.is_differentiable and not (op.is_arithmetic or op.is_identity)


def leaves_shown(graph: Graph) -> set[Value]:
    """All leaves but the constants that are written as numbers."""
    leaves = {
        node
        for node, value in graph.values.items()
        if node.op is None and (node.requires_grad or value.ndim)
    }
    for leaf in list(leaves) if graph.untidy else ():
        users = graph.users[leaf]
        in_rules = all(user in graph.untidy and user.op.elementwise for user in users)
        if in_rules and is_filler(leaf, graph.values[leaf]):
            leaves.remove(leaf)
    return leaves


def is_filler(node: Value | None, seen: Any) -> bool:
    """True of a constant array of one number, such as the ones that a sum's rule starts from."""
    is_constant = node is None or (node.op is None and not node.requires_grad)
    is_floats = isinstance(seen, np.ndarray) and seen.dtype.kind == "f" and seen.size > 0
    return is_constant and is_floats and bool(np.all(seen == seen.flat[0]))


def copies_of(shown: set[Value], spared: set[Any], graph: Graph) -> dict[Value, Value]:
    """The forks such as a rule's 1·y that only repeat a ``shown`` node, each with that node."""
    copies: dict[Value, Value] = {}
    for node in graph.forks:
        run = []
        while node is not None and not (node in shown or node in spared or calls_of(node)):
            run.append(node)
            node = copies[node] if node in copies else _repeated_by(node)
        if node in shown and node.requires_grad:
            copies |= dict.fromkeys(run, node)
    return copies


def _repeated_by(node: Value) -> Any:
    if node.op is ops.identity:
        return sources_of(node)[0]
    if node.op is ops.multiply:
        pairs = list(zip(sources_of(node), saved_of(node)[1:], strict=True))
        for (factor, seen), (other, _) in pairs, pairs[::-1]:
            is_number = factor is None or (factor.op is None and not factor.requires_grad)
            if is_number and np.all(seen == 1) and other is not None and other.shape == node.shape:
                return other
    return None


def short_formula_behind(result: Value) -> list[Value]:
    """All the nodes behind a result, if they fit into one formula. Else none."""
    found = [result]
    for node in found:
        found += [source for source in sources_of(node) if source is not None]
        if len(found) > 2 * ROOM:
            return []
    return found


class Folding:
    """``shown`` gains the forks, the results of modules, and enough to keep formulas short."""

    def __init__(
        self, graph: Graph, shown: set[Value], composites: Mapping[Value, Composite]
    ) -> None:
        self.shown = shown
        self._composites = composites
        self._user = _users_outside(graph, composites) if composites else graph.user
        self._bulks: dict[Any, int] = {}  # of the folded nodes, with all that is folded into them
        self._sums: dict[Any, list[Any]] = {}  # the terms so far, of each unfinished sum()
        self._views: dict[Any, int] = {}  # how many views in a row end in a node
        forks = (node for node, user in self._user.items() if user is None and node.op)
        shown.update(node for node in forks if not _is_a_rules_number(node, graph))
        shown.update(filter(modules_of, filter(calls_of, self._user)))
        for node in graph.values:
            op = node.op
            if op is not None and node in self._user:
                bulk = self._bulk_of(node, op)
                if node not in shown:
                    self._bulks[node] = bulk

    def _bulk_of(self, node: Value, op: Op) -> int:
        """The room that a node's formula takes. Two layers never fit into one."""
        sources = sources_of(node)
        if node in self._composites:
            call = self._composites[node]
            own = 2 if call.is_elementwise else 5
            return self._fit(node, set(call.sources), own, call.is_elementwise)
        if op is ops.add and (sources[0] in self._sums or _starts_a_sum(node)):
            terms = self._sums.pop(sources[0], [])
            return self._sum(node, [*terms, sources[1]])
        if op.is_view and self._continues_views(node):
            return self._bulks[sources[0]]
        if op is ops.negative and sources[0].op is not op:  # a sign alone is no formula
            return self._fit(node, sources, 0, False)
        if op.is_arithmetic or op.is_view or op is ops.identity:
            return self._fit(node, sources, 1, False)
        own = 2 if op.elementwise or op.reduces or not node.ndim else 5
        return self._fit(node, sources, own, is_curve(op))

    def _fit(self, node: Value, sources: Iterable[Any], own: int, is_a_curve: bool) -> int:
        """Name the bulkiest inputs until the rest fit beside the op's ``own`` bulk."""
        bulks = self._bulks
        total = 0
        for source in sources:
            total += bulks.get(source, 0)
        if total > 1 and is_a_curve:  # a rule repeats the argument, so tanh(w·x + b) ends a formula
            self.shown.add(node)
        if own + total > ROOM:
            folded = sorted(filter(bulks.__contains__, sources), key=bulks.__getitem__)
            while folded and own + total > ROOM:
                total -= bulks[folded[-1]]
                self.shown.add(self._to_name(folded.pop(), node))
        return own + total

    def _to_name(self, source: Any, user: Any) -> Any:
        """The transpose in q·kᵀ belongs to the product, so it is k that gets the name."""
        if (
            user.op.is_product
            and _lays_out_matrices(source)
            and sources_of(source)[0] in self._bulks
        ):
            return sources_of(source)[0]
        return source

    def _continues_views(self, node: Value) -> bool:
        """A run of reshapes and transposes is one idea, so no name cuts it in two."""
        source = sources_of(node)[0]
        before = self._views.get(source, 0) if source in self._bulks else 0
        self._views[node] = before + 1
        return 0 < before < _MOST_VIEWS

    def _sum(self, node: Value, terms: list[Any]) -> int:
        """A sum stays one formula. If that grows too long, it is the terms that get names."""
        user = self._user[node]
        goes_on = user is not None and user.op is ops.add and sources_of(user)[0] is node
        if goes_on and len(terms) == _MOST_TERMS:
            self.shown.add(node)
        if goes_on and node not in self.shown:
            self._sums[node] = terms
            return 0
        folded = [term for term in terms if term in self._bulks]
        bulk = len(terms) + sum(self._bulks[term] for term in folded)
        if bulk > ROOM:
            is_entry = {term: term.op.is_view and self._bulks[term] == 1 for term in folded}
            self.shown.update(term for term in folded if not is_entry[term])
        if goes_on:
            self._sums[node] = [node]
        return min(bulk, len(terms)) if bulk > ROOM else bulk


def _is_a_rules_number(node: Value, graph: Graph) -> bool:
    """True of the likes of the −1 that a rule makes of the seed, which read best as they are."""
    if node.requires_grad or node not in graph.untidy:
        return False
    behind = short_formula_behind(node)
    return bool(behind) and not any(x.requires_grad or x.ndim for x in behind)


def _users_outside(graph: Graph, composites: Mapping[Value, Composite]) -> dict[Any, Value | None]:
    """`Graph.user`, if each composite were one op: gelu(x) uses x once."""
    hidden = {inner for call in composites.values() for inner in call.inside[:-1]}
    user: dict[Any, Value | None] = {graph.root: None}
    for node in graph.values:
        if node not in hidden:
            for source in set(composites[node].sources) if node in composites else sources_of(node):
                user[source] = None if source in user else node
    user.pop(None, None)  # which stood for the plain arguments
    return user


def _lays_out_matrices(node: Any) -> bool:
    """True of a transpose of the last two axes, and of a reshape to rows that joins no heads."""
    n = node.ndim
    if node.op is _permute:
        return bool(saved_of(node)[2] == (*range(n - 2), n - 1, n - 2))
    return bool(node.op.is_view and n == 2 and sources_of(node)[0].op is not _permute)


def _starts_a_sum(addition: Value) -> bool:
    """True of the 0 + x with which Python's sum() begins."""
    start = saved_of(addition)[1]
    return type(start) in (int, float) and start == 0
