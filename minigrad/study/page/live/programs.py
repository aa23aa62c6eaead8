"""Programs for the page: ops are traced as `jit` traces them, and lowered to instructions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from minigrad.compiler.capture.errors import NotCompilable
from minigrad.compiler.capture.tracer import Tracer
from minigrad.compiler.program.builder import CannotLower
from minigrad.compiler.program.graph import Listing, Node
from minigrad.compiler.program.instructions import Instruction
from minigrad.compiler.program.lowering import lowered, passes_its_checks
from minigrad.compiler.program.passes import without_needless_copies
from minigrad.engine.graph import numbers_of, wrap
from minigrad.engine.interpreters import tracing
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor

#: The functions in js/ufuncs.js. The other instructions are in js/machine.js.
UFUNCS = frozenset(
    """copy where add subtract multiply divide negative power sqrt hypot remainder floor_divide
    absolute sign floor ceil trunc rint maximum minimum fmax fmin exp exp2 expm1 log log1p log2
    log10 logaddexp sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh
    erf erfc gammaln psi ndtr logit xlogy less less_equal greater greater_equal equal not_equal
    isnan isinf isfinite logical_not logical_and logical_or logical_xor invert bitwise_and
    bitwise_or""".split()  # noqa: SIM905
)
_OTHERS = frozenset(("sum", "max", "min", "gather", "scatter", "put", "matmul"))
_FOR_BOOLEANS = frozenset(("invert", "bitwise_and", "bitwise_or"))
_MOST_VISITS = 3_000_000  # to an entry in one run, which then takes some 20 ms


class NotLive(Exception):
    """The page cannot work a graph out anew. The message says why, to follow "because"."""


class Trace:
    """Notes the ops that run inside `active`, to make programs of them."""

    def __init__(self) -> None:
        self._tracer = Tracer()

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            with tracing(self._tracer), np.errstate(all="ignore"):
                yield
        except NotCompilable as error:
            raise NotLive(str(error).partition(". ")[0].removesuffix(".")) from error

    def input(self, numbers: Any, requires_grad: bool = False) -> Value:
        value = wrap(np.asarray(numbers)[()], requires_grad)
        self._tracer.input(value)
        return value

    def is_constant(self, x: Tensor) -> bool:
        """Whether it is the same for all inputs."""
        return self._tracer.node_of(x).constant is not None

    def check(self) -> None:
        """Programs have only the usual path of each op, so the traced numbers must take that."""
        numbers = {node: numbers_of(value) for value, node in self._tracer.nodes.items()}
        for node in self._tracer.graph.nodes:
            args = [numbers.get(x, x.constant) if type(x) is Node else x for x in node.args]
            if not passes_its_checks(node, args):
                raise NotLive(f"these numbers are a special case of {node.op.name}")

    def program(self, inputs: Sequence[Value], results: Sequence[Tensor]) -> dict[str, Any]:
        """The lowered program, as JSON."""
        given, wanted = (list(map(self._tracer.node_of, part)) for part in (inputs, results))
        listing = Listing("page", given, self._tracer.graph.needed_for(wanted), wanted)
        try:
            program = without_needless_copies(lowered(listing))
        except CannotLower as error:
            raise NotLive(f"{str(error).partition(',')[0]} in the compiler") from error
        for instruction in program.instructions:
            if not _is_known(instruction):
                raise NotLive(f"the page does not have NumPy's {instruction.name}")
        if sum(map(_visits, program.instructions)) > _MOST_VISITS:
            raise NotLive("its tensors are too large to work out in a browser")
        return program.as_json()


def _is_known(instruction: Instruction) -> bool:
    if instruction.name in _FOR_BOOLEANS:
        return instruction.out.dtype == "bool"
    return instruction.name in UFUNCS | _OTHERS


def _visits(instruction: Instruction) -> int:
    terms = instruction.args[0].shape[-1] if instruction.name == "matmul" else 1
    return instruction.out.size * terms
