"""What went wrong in a backward pass, in words."""

from __future__ import annotations

import linecache
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.engine.debugging import line_of
from minigrad.engine.graph import saved_of
from minigrad.engine.value import Value
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.maths.text import number, numbers, shape_text
from minigrad.study.record.faults import (
    Fault,
    backward_fault,
    first_fault,
    forward_fault,
    is_spoiled,
)
from minigrad.study.record.layers import Layer, by_depth, dead_units, measured
from minigrad.study.record.record import Record

if TYPE_CHECKING:
    from minigrad.study.draw import Picture

_FAR = 1000  # a layer's gradient is this many times smaller or larger than what reached the last
_LISTED, _NAMED = 8, 3  # in one list: short items, and names, which may be long

_POSITIVE_ONLY = "log", "log2", "log10", "sqrt"
_SMALL_CONSTANT = "keep its argument above 0, as in {}(x + 1e-12)"
_ADVICE = {
    **{name: _SMALL_CONSTANT.format(name) for name in _POSITIVE_ONLY},
    "log": f"{_SMALL_CONSTANT.format('log')}, or use log_softmax or a loss that takes logits",
    "divide": "keep the divisor away from 0, as in x / (y + 1e-12)",
    "exp": "use softmax, logsumexp, sigmoid or softplus, which do not overflow",
    "power": "a negative base needs a whole, constant exponent, and a base of 0 one of 1 or more",
    **dict.fromkeys(("arcsin", "arccos", "arctanh"), "clip its argument to just inside −1 and 1"),
}


def diagnose(root: Value, *, seed: Any = None) -> Diagnosis:
    """Look for the cause of a NaN or an infinity, vanishing or exploding layers, and dead ReLUs.

    Build the graph inside ``with mg.debug():`` to be told the line of your program as well.
    A tensor, such as a model's output, is differentiated as its sum, or from ``seed``.

    >>> x = Value(0.0)
    >>> y = mg.sqrt(x * x)
    >>> print(mg.diagnose(y))
    Backward pass: the derivative of sqrt gave ∞.
      In y = √(x·x)
      Operand: x·x = 0
    ...
    """
    if seed is None and isinstance(root, Value):
        seed = np.ones(root.shape)
    return Diagnosis(Record(root, seed=seed))


class Diagnosis:
    """The findings of `diagnose`. Printing it gives the report."""

    def __init__(self, record: Record) -> None:
        self.record = record
        #: Where the NaN or infinity in the root or in a leaf's gradient began, if there is one.
        self.fault = first_fault(record)
        steps = by_depth(record)
        #: The gradient's size at each layer, from the inputs on.
        self.layers = [measured(record, n, layer) for n, layer in enumerate(steps, 1)]
        self._start = self.layers[-1].arriving if self.layers else 0.0
        judged = self.layers if 0 < self._start < math.inf else []
        self.exploding = [layer for layer in judged if layer.gradient > self._start * _FAR]
        self.vanishing = [layer for layer in judged if layer.gradient < self._start / _FAR]
        self.dead = [dead for layer in steps for dead in dead_units(record, layer)]

    @property
    def ok(self) -> bool:
        """Whether nothing is wrong. A few dead ReLUs are not: most new networks have some."""
        dying = any(dead.are_many for dead in self.dead)
        return not (self.fault or self.exploding or self.vanishing or dying)

    def draw(self) -> Picture:
        """The picture of this backward pass, with a faulty op marked. `mg.draw` has the options."""
        from minigrad.study.draw import Picture

        return Picture(self.record)

    def report(self, lines: bool = True) -> str:
        """The findings as text. ``lines=False`` leaves out the lines of your program."""
        parts = [
            self._fault_report(self.fault, lines) if self.fault else [],
            self._layer_report("Vanishing", self.vanishing),
            self._layer_report("Exploding", self.exploding),
            self._dead_report(),
            [] if self.fault else self._harmless_report(),
        ]
        if self.ok:
            parts[0] = ["No fault: the result and its gradients are finite."]
            if self.layers:
                none_dead = "" if self.dead else ", and no ReLU is dead"
                parts[0].append(f"No layer vanishes or explodes{none_dead}.")
        return "\n\n".join("\n  ".join(part) for part in parts if part)

    def __repr__(self) -> str:
        return for_terminal(self.report())

    def _fault_report(self, fault: Fault, with_source: bool) -> list[str]:
        where = "Forward" if fault.phase in ("input", "forward") else "Backward"
        lines = [f"{where} pass: {fault.summary}.", f"In {self._place(fault)}"]
        made_up = [v for v in fault.variable.inputs if v.generated and v.formula]
        lines += [f"  where {v.name} = {v.formula}" for v in made_up[:_NAMED]]
        if np.ndim(fault.numbers):
            others = np.sum(fault.spoiled) - 1
            more = f", and at {others:,} more of {fault.numbers.size:,} entries" if others else ""
            lines.append(f"At {list(fault.entry)}{more}")
        if fault.op is not None:
            lines += self._operands(fault)
        if fault.phase == "backward":
            lines.append(f"Upstream gradient: {_at(fault, fault.upstream)}")
        lines.append(f"Spoiled: {self._damage()}")
        if with_source and fault.node.op is not None and fault.phase != "sum":
            lines += _source_line(fault.node)
        return [*lines, *filter(None, [_advice(fault)])]

    def _place(self, fault: Fault) -> str:
        variable = fault.variable
        if fault.phase == "sum":
            return str(self.record.gradient_name(variable))
        if variable.is_leaf:
            return variable.name
        place = f"{variable.name} = {variable.formula}"
        if fault.phase == "input" and fault.node.op and np.ndim(fault.numbers):
            return f"{self.record.terms(fault.node)[fault.position + 1]}, used by {place}"
        return place

    def _operands(self, fault: Fault) -> list[str]:
        node = fault.node
        terms = self.record.terms(node)[1:]
        shown = []
        for i in sorted(node.op.operands)[:_LISTED]:
            value = _at(fault, saved_of(node)[i + 1])
            shown.append(value if terms[i].kind == "number" else f"{terms[i]} = {value}")
        return [f"Operand{'s' * (len(shown) > 1)}: {'; '.join(shown)}"]

    def _damage(self) -> str:
        record = self.record
        names = [record.root.name] if is_spoiled(record.root.value) else []
        for variable in record.variables:
            if variable.is_leaf and is_spoiled(variable.grad):
                names.append(str(record.gradient_name(variable)))
        return _some(names, _NAMED)

    def _harmless_report(self) -> list[str]:
        """An infinity or a NaN that was masked or saturated away before it could do harm."""
        for variable in self.record.variables:
            for node in variable.nodes:
                if is_spoiled(saved_of(node)[0]):
                    return self._harmless(forward_fault(self.record, node, saved_of(node)[0]))
        for variable in reversed(self.record.variables):
            if is_spoiled(variable.grad):
                return self._harmless(backward_fault(self.record, [variable.node]))
        return []

    def _harmless(self, fault: Fault) -> list[str]:
        return [
            f"Harmless: {fault.summary} in {self._place(fault)}.",
            "It reaches neither the result nor the gradient of any input.",
        ]

    def _layer_report(self, kind: str, found: list[Layer]) -> list[str]:
        if not found:
            return []
        count = len(self.layers)
        which = f"layer{'s' * (len(found) > 1)} {_ranges([layer.number for layer in found])}"
        sizes = [layer.gradient for layer in found]
        size = min(sizes) if kind == "Vanishing" else max(sizes)
        worst = next(layer for layer in reversed(found) if layer.gradient == size)
        lines = [
            f"{kind} gradient in {which} of {count}.",
            f"Its norm is {number(self._start)} on reaching layer {count}, "
            f"and {number(size)} behind layer {worst.number} ({worst.name}).",
        ]
        passed = self.layers[worst.number - 1 :]
        if size == 0 and worst.arriving:
            return [*lines, f"The slope of {worst.op} is 0 throughout that layer."]
        if not all(0 < x < math.inf for layer in passed for x in (layer.gradient, layer.arriving)):
            return lines
        each = (size / self._start) ** (1 / len(passed))
        slope = math.exp(np.mean([math.log(x.gradient / x.arriving) for x in passed]))
        lines.append(
            f"A layer multiplies it by about {number(each, 2)}: {number(slope, 2)} from "
            f"{worst.op} and {number(each / slope, 2)} from the weights."
            if worst.gradient != worst.arriving and len(passed) > 1
            else f"A layer multiplies it by about {number(each, 2)}."
        )
        return [*lines, f"Try: {_remedy(worst.op, each, slope)}."]

    def _dead_report(self) -> list[str]:
        if not self.dead:
            return []
        lines = ["Dead ReLUs, which pass no gradient back:"]
        for dead in self.dead[:_LISTED]:
            rows = f"for all {dead.rows:,} rows" if dead.rows > 1 else "for this input"
            if len(dead.units) == dead.width:
                lines.append(f"{dead.name}: every unit is off {rows}")
            else:
                count = f"{len(dead.units):,} of {dead.width:,} units"
                lines.append(f"{dead.name}: {count} off {rows} ({_ranges(dead.units)})")
        if len(self.dead) > _LISTED:
            lines.append(f"and {len(self.dead) - _LISTED:,} more layers")
        if not any(dead.are_many for dead in self.dead):
            return [*lines, "This many can come from the initial weights alone."]
        return [*lines, "Try: leaky_relu, a lower learning rate, or centred inputs."]


def _at(fault: Fault, x: Any) -> str:
    """An operand as the faulty op met it: the entry to blame if there is one, else a summary."""
    if fault.node.op.elementwise and np.shape(fault.numbers) == fault.node.shape:
        return number(np.broadcast_to(x, fault.node.shape)[fault.entry])
    if np.size(x) <= _LISTED // 2 or not np.size(x):
        return numbers(x)
    return f"shape {shape_text(np.shape(x))}, from {number(np.min(x))} to {number(np.max(x))}"


def _source_line(node: Any) -> list[str]:
    if (place := line_of(node)) is None:
        return ["For the line of your program, build the graph inside `with mg.debug():`."]
    file, line = place
    code = linecache.getline(file, line).strip()
    return [f'File "{file}", line {line}', *([f"  {code}"] if code else [])]


def _advice(fault: Fault) -> str:
    if fault.phase == "input":
        if fault.node.op is None and fault.node.requires_grad:
            return "Try: if an update put it there, a lower learning rate."
        return "Try: check the data, and what was computed from constants alone."
    if fault.op in _POSITIVE_ONLY and saved_of(fault.node)[1][fault.entry] < -1e-6:
        return f"Try: find out why its argument is negative, where {fault.op} is not defined."
    if fault.op in _ADVICE:
        return f"Try: {_ADVICE[fault.op]}."
    if fault.op in (None, "add", "subtract", "multiply", "square", "matmul", "linear", "mse_loss"):
        return "Try: smaller inputs or a lower learning rate, since the numbers overflowed."
    return ""


def _remedy(op: str, each: float, slope: float) -> str:
    if each > 1:
        return "smaller initial weights, normalisation, or optim.clip_grad_norm_"
    if slope < 0.1 and op in ("sigmoid", "tanh"):
        return f"smaller weights or scaled inputs, since {op} is saturated"
    if slope < 0.1 and op == "relu":
        return "leaky_relu or a lower learning rate, since relu is off nearly everywhere"
    if op == "sigmoid":
        return "tanh or relu, since the slope of sigmoid is at most 0.25"
    return "larger initial weights (Glorot's or He's), normalisation, or residual connections"


def _ranges(indices: list[int]) -> str:
    """[1, 2, 3, 7] as "1–3, 7"."""
    runs = np.split(np.array(indices), np.flatnonzero(np.diff(indices) > 1) + 1)
    return _some([f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs], _LISTED)


def _some(items: list[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
