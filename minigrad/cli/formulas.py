"""Typed statements and values as one graph."""

from __future__ import annotations

import difflib
import heapq
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from minigrad import ops
from minigrad.cli.expressions import CONSTANTS, evaluate
from minigrad.cli.functions import function
from minigrad.cli.statements import Statement, statements
from minigrad.cli.syntax import Expression
from minigrad.cli.tokens import FormulaError, Source, Token, key
from minigrad.engine.graph import run_pass
from minigrad.engine.interpreters import setting
from minigrad.engine.kinds import keep_constants
from minigrad.engine.value import Value

MAX_NUMBERS = 1_000_000  # in all the results, which the graph keeps


class TypedFormula:
    """The graph of some statements, which may stand in any order. Nothing is run as Python.

    A name that is set to plain numbers is an input. The result is the statement that no other
    uses.

    >>> formula = TypedFormula(Source("E = ½(y − t)², y = 2w", "a formula"), "w=3 t=4")
    >>> formula.result().backward()
    >>> print(formula["w"].grad)
    4.0
    """

    def __init__(self, source: Source, values: str = "", constants: Sequence[str] = ()) -> None:
        written = _by_name(_with_result_named(statements(source), source))
        given = _by_name(statements(Source(values, "the values")))
        self._defined = written | given
        self._labels: dict[str, str] = {}  # each name as the formula first spells it
        for statement in (*written.values(), *given.values()):
            for token in (statement.target, *statement.body):
                if token is not None and token.kind == "name":
                    self._labels.setdefault(key(token.text), token.text)
        expressions = {n: Expression(s.body, self._defined) for n, s in self._defined.items()}
        self._uses = {name: self._names_in(e) for name, e in expressions.items()}
        used = set().union(*self._uses.values())
        self._check_given(given, written, used)
        ends = [name for name in written if name not in used]
        self._ends = [name for name in ends if self._uses[name]] or ends[-1:]
        fixed = {self._known(name) for name in constants}
        self._variables: dict[str, Value] = {}
        self._entries = 0
        for name in self._in_order():
            self._variables[name] = self._variable(name, expressions[name], name in fixed)

    def __getitem__(self, name: str) -> Value:
        """The variable of this name, however it is spelled."""
        return self._variables[self._known(name)]

    def inputs_except(self, names: Sequence[str]) -> list[str]:
        """The inputs other than these, if these are all inputs."""
        inputs = {name for name, uses in self._uses.items() if not uses}
        kept = set(map(self._known, names))
        return sorted(inputs - kept) if kept <= inputs else []

    def result(self, name: str | None = None, may_be_tensor: bool = False) -> Value:
        """What to differentiate: the formula's result, or the variable of this name."""
        name = self._only_result() if name is None else self._known(name)
        root, body = self._variables[name], self._defined[name].body
        if root.size != 1 and not may_be_tensor:
            problem = f"must be one number, but has shape {root.shape}: take its sum() or mean()"
            problem += ", or get its Jacobian from explain --wrt"
        elif root.op is None or not root.requires_grad:
            problem = "is not computed from any variable that has a gradient"
        else:
            return root
        raise FormulaError(f"the result, {root.label}, {problem}", body[0], body[-1])

    def _only_result(self) -> str:
        ends = {name: self._variables[name] for name in self._ends}
        moving = [name for name, end in ends.items() if end.requires_grad]
        fitting = [name for name in moving if ends[name].size == 1] or moving
        if len(fitting) > 1:
            first, last = self._labels[fitting[0]], self._labels[fitting[-1]]
            problem = f"both {first} and {last} could be the result: choose, as in --of {first}"
            raise FormulaError(problem, self._defined[fitting[-1]].body[0])
        return (fitting or self._ends)[-1]

    def by(self, name: str, root: Value) -> Value:
        """The variable of this name, as one to differentiate ``root`` by."""
        variable = self[name]
        if not variable.requires_grad:
            raise ValueError(f"{name} is a constant, so it has no gradient")
        if variable not in run_pass(root, np.ones_like(root.data)):
            raise ValueError(f"no gradient reaches {name}: {root.label} does not depend on it")
        return variable

    def _known(self, name: str) -> str:
        if key(name) not in self._defined:
            raise ValueError(f"the formula has no variable {name!r}{self._hint(name)}")
        return key(name)

    def _hint(self, name: str) -> str:
        """A guess at what an unknown name was meant to be."""
        if name.endswith("]"):
            return "; only explain and draw follow one entry, as in W[0,1]"
        if 1 < len(name) < 5 and all(key(letter) in self._defined for letter in name):
            return f"; for a product, write {'*'.join(name)}, or {'@'.join(name)} of a matrix"
        known = {self._labels[other][:30].lower(): self._labels[other] for other in self._defined}
        close = difflib.get_close_matches(name[:30].lower(), known, 1, 0.75)
        return f"; or did you mean {known[close[0]]}?" if close else ""

    def _names_in(self, expression: Expression) -> set[str]:
        names = [token for token in expression.tokens if token.kind == "name"]
        for token in names:
            if key(token.text) not in self._defined and key(token.text) not in CONSTANTS:
                name = token.text[:30]
                advice = f"give it one after the formula, as in {name}=1{self._hint(name)}"
                if function(name):
                    advice += f"; the function needs an argument, as in {name}(x)"
                raise FormulaError(f"{name} has no value: {advice}", token)
        return {key(token.text) for token in names} & self._defined.keys()

    def _check_given(
        self, given: dict[str, Statement], written: dict[str, Statement], used: set[str]
    ) -> None:
        """A value may replace a number in the formula, but it is never ignored."""
        for name, statement in given.items():
            target = statement.target or statement.body[0]
            if name in written and self._names_in(Expression(written[name].body, self._defined)):
                problem = f"the formula computes {target.text}, so it takes no value"
                raise FormulaError(problem, target)
        for name, statement in given.items():
            target = statement.target or statement.body[0]
            if name not in used and name not in written:
                raise FormulaError(f"the formula does not use {target.text[:30]}", target)

    def _in_order(self) -> Iterator[str]:
        """The names in the order written, but each after those that it uses."""
        sorter = TopologicalSorter(self._uses)
        try:
            sorter.prepare()
        except CycleError as error:
            name = error.args[1][0]
            problem = f"{self._labels[name]} depends on itself: give each step a name of its own"
            raise FormulaError(problem, self._defined[name].body[0]) from None
        # Inputs come first, so that no statement waits for them and loses its place.
        rank = {name: (bool(uses), i) for i, (name, uses) in enumerate(self._uses.items())}
        ready: list[tuple[tuple[bool, int], str]] = []
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, (rank[name], name))
            name = heapq.heappop(ready)[1]
            yield name
            sorter.done(name)

    def _variable(self, name: str, expression: Expression, is_constant: bool) -> Value:
        label = self._labels[name]
        with setting(keep_constants, True):  # so that u = x*t keeps its formula
            result, entries = evaluate(expression, self._variables)
            self._entries += entries
            if self._entries > MAX_NUMBERS:
                problem = f"the formula goes past the limit of {MAX_NUMBERS:,} computed numbers"
                raise expression.error(problem, expression.tree)
            if not self._uses[name]:
                numbers = result.data if isinstance(result, Value) else result
                return Value(numbers, label, requires_grad=not is_constant)
            if is_constant:
                result = ops.stop_gradient(result)
            elif result.label is not None:  # y = x makes a second variable
                result = ops.identity(result)
        variable: Value = result.named(label)
        return variable


def _with_result_named(found: list[Statement], source: Source) -> list[Statement]:
    """A formula with no name is called f."""
    if not found:
        raise ValueError(f"{source.title} is empty")
    unnamed = [i for i, statement in enumerate(found) if statement.target is None]
    if len(unnamed) != 1:
        return found
    (i,) = unnamed
    body = found[i].body
    is_title = all(token.kind == "name" for token in body)
    if i == len(found) - 1 or (i == 0 and not is_title):
        taken = {t.text for s in found for t in (s.target, *s.body) if t is not None}
        longer_than_all = "f" * (max(map(len, taken)) + 1)
        name = next(name for name in (*"fyLE", longer_than_all) if name not in taken)
        found[i] = found[i]._replace(target=body[0]._replace(kind="name", text=name))
    return found


def _by_name(found: list[Statement]) -> dict[str, Statement]:
    named: dict[str, Statement] = {}
    for statement in found:
        target: Token | None = statement.target
        if target is None:
            problem = "expected a name and =, as in x = 2 (a comment begins with #)"
            raise FormulaError(problem, statement.body[0], statement.body[-1])
        if named.setdefault(key(target.text), statement) is not statement:
            problem = f"{target.text[:30]} is set twice: give each step a name of its own"
            raise FormulaError(problem, target)
    return named
