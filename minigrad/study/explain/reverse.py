"""Reverse mode: the gradient of one variable, of one entry, or the whole backward pass."""

from collections.abc import Sequence

from minigrad.study.explain import entries
from minigrad.study.explain.equation import Equation, Outline, Row, gap, sides
from minigrad.study.explain.steps import Equations, notes_on, reads_of_each_entry
from minigrad.study.maths.digits import with_numbers
from minigrad.study.maths.formula import Formula, combine, word
from minigrad.study.record.record import Edge, Variable

_PATHS = 6  # the most that are written as one sum
_FACTORS = 8  # the most in one product
VARIABLES = "variable", "formula", "value"


class Reverse:
    def __init__(self, outline: Outline, write: Equations) -> None:
        self.outline = outline
        self.write = write
        self.record = write.record

    def one_gradient(self, wrt: Variable) -> None:
        between = self.record.between(wrt)
        if len(between) == 1:
            self.outline.add(*self.write.of_variable(wrt))
        elif any(variable.shape for variable in between[:-1]) or reads_of_each_entry(wrt):
            self._node_by_node(between[1:])
        elif paths := self.record.linked_paths(wrt, _PATHS, _FACTORS):
            if any(edge.summed for variable in between for edge in variable.incoming):
                self._node_by_node(between[1:])
            else:
                self.outline.add(self.write.over_paths(wrt, paths))
        else:
            count = self.record.count_paths(wrt)
            how_many = "More than a billion" if count > 10**9 else f"{count:,}"
            lead = "One long path leads" if count == 1 else f"{how_many} paths lead"
            self.outline.add(
                f"{lead} from {self.record.root.name} to {wrt.name}. "
                "So we go node by node, and use each gradient for the next."
            )
            self._node_by_node(between[1:])

    def one_entry(self, wrt: Variable, index: entries.Index) -> None:
        trail = entries.Trail(self.write, wrt, index, self.outline.limit)
        if not trail.is_complete:
            self.outline.add(
                "Only some of the entries on the way are worked out. The rest go alike."
            )
        self.outline.add(*trail.equations)

    def whole_pass(self) -> None:
        record, outline = self.record, self.outline
        outline.add("Forward pass")
        outline.add_table(VARIABLES, record.variables, self.write.forward_row)
        outline.add(f"Backward pass, from {self.write.gradient_name(record.root)} = 1")
        reached = [variable for variable in record.variables[::-1] if variable.incoming]
        first, skipped, last = outline.split(record.edges)
        has_tensors = any(variable.shape for variable in (record.root, *reached))
        if not reached or has_tensors or any(edge.summed for edge in (*first, *last)):
            self._node_by_node(reached or [record.root])
            return
        header = "step", "local derivative", "upstream × local", "running total"
        outline.add_table(header, record.edges, self._backward_row)
        outline.add(*notes_on([*first, *last]))
        self._note_kinks(skipped)
        outline.add("Gradients")
        outline.add_list(leaves_of(record.variables), self._gradient, "gradients")

    def _gradient(self, variable: Variable) -> Equation:
        return Equation(self.write.gradient_name(variable), (), variable.grad)

    def _node_by_node(self, variables: Sequence[Variable]) -> None:
        told = [v for v in variables[:-1] if not self.write.is_term_of_root(v)]
        first, skipped, last = self.outline.split([*told, variables[-1]])
        for variable in first:
            self.outline.add(*self.write.of_variable(variable))
        if skipped:
            self.outline.add(gap(skipped, "steps"))
            self._note_kinks([edge for variable in skipped for edge in variable.incoming])
        for variable in last:
            self.outline.add(*self.write.of_variable(variable))

    def _backward_row(self, edge: Edge) -> Row:
        number, digits = self.write.number, self.write.digits
        name = self.write.gradient_name(edge.source)
        product = combine("chain", number(edge.upstream), number(edge.multiplier))
        product = with_numbers(product, edge.contribution, digits)
        before: list[Formula] = []
        if edge.source.incoming[0] is not edge:
            before.append(number(edge.previous))
        added, whole = (
            with_numbers(combine("+", *before, part), edge.total, digits)
            for part in (number(edge.contribution), product)
        )
        self.outline.equations.append(Equation(name, (whole,), edge.total, notes_on([edge])))
        return [
            str(edge.result.step),
            sides(combine("noted", edge.name, word(edge.which)), edge.local or edge.rule),
            sides(product, number(edge.contribution)),
            sides(name, added, number(edge.total)),
        ]

    def _note_kinks(self, skipped: Sequence[Edge]) -> None:
        kinked = self.record.kinked if skipped else set()
        edges = [edge for edge in skipped if edge.result in kinked]
        self.outline.add(*notes_on(edges[:3]))
        if len(edges) > 3:
            more = len(edges) - 3
            self.outline.add(f"{more:,} more of the edges not shown pass by a kink or a tie.")


def leaves_of(variables: Sequence[Variable]) -> list[Variable]:
    """The inputs that get a gradient."""
    return [variable for variable in variables if variable.is_leaf and variable.grad is not None]
