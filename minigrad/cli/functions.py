"""The functions that a typed formula may call, and no others."""

from __future__ import annotations

from collections.abc import Callable

from minigrad import ops
from minigrad.cli.tokens import key
from minigrad.ops.op import Tensor

_BY_ARGUMENT_COUNT = {
    1: """exp expm1 log log1p log2 log10 sqrt square abs sign floor ceil identity
          erf erfc logit gammaln digamma
          sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh
          sigmoid relu leaky_relu elu gelu silu softplus softmax log_softmax logsumexp
          sum mean prod var std max min transpose""",
    2: "power mod hypot arctan2 logaddexp maximum minimum dot leaky_relu elu mse_loss",
    3: "clip where",
}
_OTHER_NAMES = {
    "ln": "log",
    "√": "sqrt",
    "σ": "sigmoid",
    "logistic": "sigmoid",
    "swish": "silu",
    "leakyrelu": "leaky_relu",
    "sgn": "sign",
    "pow": "power",
    "mse": "mse_loss",
    **{f"a{f}": f"arc{f}" for f in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}

#: Each function by its name, then by its number of arguments.
FUNCTIONS: dict[str, dict[int, Callable[..., Tensor]]] = {
    "max": {2: ops.maximum},
    "min": {2: ops.minimum},
    "norm": {1: ops.linalg.norm},
}
for _count, _names in _BY_ARGUMENT_COUNT.items():
    for _name in _names.split():
        FUNCTIONS.setdefault(_name, {})[_count] = getattr(ops, _name)
FUNCTIONS |= {other: FUNCTIONS[name] for other, name in _OTHER_NAMES.items()}


def function(name: str) -> dict[int, Callable[..., Tensor]] | None:
    """The function of this name, in any case."""
    if name == "Σ":  # in lower case it would be the sigmoid
        return FUNCTIONS["sum"]
    return FUNCTIONS.get(key(name.lower()))
