"""What went wrong in a backward pass, in words."""

from __future__ import annotations

import numpy as np

from minigrad.engine.value import Value
from minigrad.study.diagnose import dead_units, flow, not_finite
from minigrad.study.diagnose.mistakes import find_mistakes
from minigrad.study.diagnose.second_order import corner_behind, find_corner
from minigrad.study.draw import Picture
from minigrad.study.maths.terminal import for_terminal
from minigrad.study.record.faults import first_fault
from minigrad.study.record.layers import layers_of
from minigrad.study.record.record import Record


def diagnose(root: Value, *, seed: object = None) -> Diagnosis:
    """Look for what keeps a model from learning, or for the cause of a NaN or an infinity.

    That is gradients that vanish or explode, dead ReLUs, and a misplaced softmax. Build the graph
    inside ``with mg.debug():`` to be told the line of your program as well. A tensor, such as a
    model's output, is differentiated as its sum, or from ``seed``.

    >>> x = Value(0.0)
    >>> y = mg.sqrt(x * x)
    >>> print(mg.diagnose(y))
    Backward pass: the derivative of sqrt gave ∞.
      In y = √(x·x)
      Operand: x·x = 0
    ...
    """
    if not isinstance(root, Value):
        raise TypeError(
            f"the root must be a Value, not {type(root).__name__}. For a NaN from grad or hessian, "
            "pass the function's own result: mg.diagnose(f(Value(x)))"
        )
    return Diagnosis(Record(root, seed=np.ones(root.shape) if seed is None else seed))


class Diagnosis:
    """The findings of `diagnose`. Printing it gives the report."""

    def __init__(self, record: Record) -> None:
        self.record = record
        visible = first_fault(record)
        self._hidden = None if visible else not_finite.hidden_fault(record)
        self._overflow = not_finite.absorbed_overflow(record) if self._hidden else None
        #: Where the NaN or infinity began that spoiled the root or a leaf's gradient, if one did.
        self.fault = visible or self._overflow
        self._corner = corner_behind(record, visible) if visible else find_corner(record)
        #: A softmax or a sigmoid in the wrong place.
        self.mistakes = find_mistakes(record)

        layers = layers_of(record)
        #: The gradient's size at each layer, from the inputs on.
        self.layers = flow.measure(record, layers)
        self.vanishing = [layer for layer in self.layers if layer.vanishes]
        self.exploding = [layer for layer in self.layers if layer.explodes]
        self._off = dead_units.units_off(record, layers)
        self.dead = [off for off in self._off if off.units and off.are_certain]

    @property
    def ok(self) -> bool:
        """Whether nothing is wrong. A few dead ReLUs are not: most new networks have some."""
        dying = any(dead.are_many for dead in self.dead)
        return not (self.fault or self.mistakes or self.exploding or self.vanishing or dying)

    def draw(self) -> Picture:
        """The picture of this backward pass, with a faulty op marked. `mg.draw` has the options."""
        return Picture(self.record)

    def report(self, lines: bool = True) -> str:
        """The findings as text. ``lines=False`` leaves out the lines of your program."""
        record = self.record
        parts = [
            self._all_clear() if self.ok else self._fault_report(lines),
            self._corner.report() if self._corner else [],
            *(mistake.report() for mistake in self.mistakes),
            flow.report(record, "Vanishing", self.vanishing, self.layers),
            flow.report(record, "Exploding", self.exploding, self.layers),
            dead_units.report(self.dead),
            dead_units.report_uncertain(self._off),
            [] if self.fault else not_finite.report_harmless(record, self._hidden),
            [record.changed_note] if record.changed else [],
        ]
        return "\n\n".join("\n  ".join(part) for part in parts if part)

    def __repr__(self) -> str:
        return for_terminal(self.report())

    def _fault_report(self, with_source: bool) -> list[str]:
        if self.fault is None or self._corner_is_cause:
            return []
        damage = f"{self.record.root.name}, which is finite but wrong" if self._overflow else None
        return not_finite.report(self.record, self.fault, with_source, damage)

    @property
    def _corner_is_cause(self) -> bool:
        return self._corner is not None and self.fault is not self._overflow

    def _all_clear(self) -> list[str]:
        lines = ["No fault: the result and its gradients are finite."]
        if any(layer.start for layer in self.layers):
            is_sure = self._off and not any(off.units for off in self._off)
            lines.append(f"No layer vanishes or explodes{', and no ReLU is dead' * bool(is_sure)}.")
        elif any(layer.parts[0].products for layer in self.layers):
            lines.append("No gradient reaches the last layer, so the layers cannot be judged.")
        return lines
