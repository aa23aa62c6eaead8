"""The chain rule that the page shows when a box is clicked, with a link for each symbol in it."""

from __future__ import annotations

from typing import Any

from minigrad.study.maths.digits import products_added
from minigrad.study.maths.glossary import definitions
from minigrad.study.pictures import wording
from minigrad.study.pictures.markup import clipped
from minigrad.study.pictures.network.dense import Network
from minigrad.study.pictures.script import computed, derivative_line, working
from minigrad.study.pictures.subject import Subject
from minigrad.study.pictures.unit_script import UnitScript
from minigrad.study.record.variables import Edge, Variable

_MOST_EDGES, _MOST_PATHS, _LONGEST_PATH, _MOST_LINKS = 8, 4, 7, 24
_MOST_UNDRAWN = 400  # variables that have a note although no box shows them


class Notes:
    """Each note has a number. Those of variables that are only linked to are written last."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._notes: list[Any] = []  # a variable stands for its note until that is written
        self._numbers: dict[Variable, int] = {}

    def of_variable(self, variable: Variable) -> int:
        if variable not in self._numbers:
            self._numbers[variable] = len(self._notes)
            self._notes.append(variable)
        return self._numbers[variable]

    def of_unit(self, network: Network, column: int, unit: int) -> int:
        script, name = UnitScript(self.subject, network), network.names[column][unit]
        layer, root = network.layers[column - 1], wording.name(self.subject.root)
        arriving, gradient = f"∂{root}/∂{name}", layer.out.grad[network.row, unit]
        lines = [script.value_line(column, unit), ""]
        if column < len(network.layers):
            weights = network.layers[column].weights.value[:, unit]
            terms = [[network.delta(column + 1, k), weight] for k, weight in enumerate(weights)]
            lines += [f"{arriving} = Σ δ × weight, over the next layer"]
            lines += [f"= {script.worked(terms, gradient)}"]
        else:
            lines += script.from_the_loss([unit]) or [
                f"{arriving} = {self.subject.number(gradient)}"
            ]
        lines += ["", f"δ = ∂{root}/∂z"]
        if layer.activation and layer.is_elementwise:
            lines[-1] += f" = {arriving} × the slope of {layer.activation}"
        lines += [script.delta_line(column, unit), *script.notes(column), ""]
        if layer.weights.grad is not None:
            lines += [f"∂{root}/∂weight = δ × input, added up over the rows:"]
            lines += [
                script.weight_line(column, unit, i) for i in range(network.widths[column - 1])
            ]
        if layer.biases and layer.biases.grad is not None:
            lines.append(script.bias_line(column, unit))
        in_the_loss = [self.subject.root, *self.subject.root.inputs][:_MOST_LINKS]
        links = self._links(in_the_loss if column == len(network.layers) else [])
        heading = f"The chain rule for {name}"
        self._notes.append({"heading": heading, "lines": lines, "links": links})
        return len(self._notes) - 1

    def as_json(self) -> list[dict[str, Any]]:
        most = len(self._notes) + _MOST_UNDRAWN
        for i, note in enumerate(self._notes):  # which grows as the links lead further
            if isinstance(note, Variable):
                linked = [
                    v for v in self._linked(note) if v in self._numbers or len(self._notes) < most
                ]
                self._notes[i] = {**self._written(note), "links": self._links(linked)}
        return self._notes

    def _links(self, variables: list[Variable]) -> list[tuple[str, int]]:
        return [(wording.name(variable), self.of_variable(variable)) for variable in variables]

    def _linked(self, variable: Variable) -> list[Variable]:
        """The variables whose names may stand in its note."""
        edges = [edge for path in self._paths(variable) for edge in path]
        edges = edges or self.subject.arriving(variable)[:_MOST_EDGES]
        named = [v for edge in edges for v in (edge.result, *edge.result.inputs)]
        return [v for v in dict.fromkeys(named + variable.inputs) if v is not variable][
            :_MOST_LINKS
        ]

    def _paths(self, variable: Variable) -> list[tuple[Edge, ...]]:
        """The paths from the root, if there are a few short ones of scalars."""
        subject = self.subject
        if subject.is_forward or variable.shape or not self._is_small or not variable.incoming:
            return []
        paths = subject.record.paths(_MOST_PATHS, variable) or []
        is_short = all(len(path) <= _LONGEST_PATH for path in paths)
        is_scalar = not any(edge.result.shape for path in paths for edge in path)
        return paths if is_short and is_scalar and sum(map(len, paths)) > 1 else []

    @property
    def _is_small(self) -> bool:
        return len(self.subject.record.variables) <= 40

    def _written(self, variable: Variable) -> dict[str, Any]:
        subject, name = self.subject, wording.name(variable)
        lines = [*computed(subject, variable), ""]
        if subject.derivative(variable) is None:
            lines.append("No derivative flows through it: it counts as a constant.")
            return {"heading": name, "lines": lines}
        paths = self._paths(variable)
        lines += self._over_paths(variable, paths) if paths else self._one_step(variable)
        return {"heading": f"The chain rule for {name}", "lines": [clipped(x, 5000) for x in lines]}

    def _over_paths(self, variable: Variable, paths: list[tuple[Edge, ...]]) -> list[str]:
        subject, gradient = self.subject, self.subject.derivative(variable)
        names = " + ".join(" · ".join(map(wording.local_name, path)) for path in paths)
        slopes: Any = [[subject.rules_of(edge).local for edge in path] for path in paths]
        numbers = [list(map(subject.multiplier, path)) for path in paths]
        edges = list(dict.fromkeys(edge for path in paths for edge in path))
        return [
            f"{wording.derivative_name(subject, variable)} = {names}",
            f"= {products_added(slopes)}",
            f"= {subject.sum_of_products(numbers, gradient)}",
            f"= {subject.number(gradient)}",
            *wording.conventions(subject, edges),
        ]

    def _one_step(self, variable: Variable) -> list[str]:
        subject, edges = self.subject, self.subject.arriving(variable)
        lines = []
        for edge in edges[:_MOST_EDGES]:
            if not subject.is_forward:
                lines.append(f"It is used in {wording.name(edge.result)} = {edge.result.formula}")
            lines += [*working(subject, edge), ""]
        if len(edges) > _MOST_EDGES:
            lines.append(f"… and {len(edges) - _MOST_EDGES:,} more uses")
        if len(edges) != 1:
            lines.append(derivative_line(subject, variable))
        shown = [subject.rules_of(e).rule for e in edges[:_MOST_EDGES] if e.source.shape]
        return lines + definitions(filter(None, [variable.formula, *shown]))
