"""The differentiable part of ``np.linalg``. All of it works on stacks of matrices."""

from minigrad.ops.linalg.decompositions import cholesky, eigh, eigvalsh, lstsq, pinv, svd, svdvals
from minigrad.ops.linalg.inverses import det, inv, matrix_power, multi_dot, slogdet, solve
from minigrad.ops.linalg.norms import norm

__all__ = [
    "norm", "solve", "inv", "det", "slogdet", "cholesky", "eigh", "eigvalsh",
    "svd", "svdvals", "pinv", "lstsq", "matrix_power", "multi_dot",
]  # fmt: skip
