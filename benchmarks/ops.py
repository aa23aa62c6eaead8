"""Each op's forward and backward pass beside PyTorch's, at two sizes."""

import json
import math
import statistics
import sys

import numpy as np

from benchmarks.race import start, timed

SIZES = 10, 1_000_000

# x and y are vectors of n entries and p is a positive one; A and B are square matrices of about n
# entries, and S is a positive definite one; i is a vector of n indices. Where PyTorch spells an
# op differently, its form follows the bar.
_UNARY = """exp exp2 expm1 erf sin cos tan arctan sinh cosh tanh arcsinh abs sign floor ceil round
square negative sigmoid relu sum mean max min var std"""
_ACTIVATIONS = "leaky_relu elu gelu silu softplus"
FORMS = [
    *(f"f.{name}(x)" for name in _UNARY.split()),
    *(f"f.{name}(p)" for name in ("log", "log1p", "log2", "log10", "sqrt", "reciprocal")),
    *(f"f.{name}(x, y)" for name in ("maximum", "minimum", "hypot", "arctan2", "logaddexp", "dot")),
    *(f"f.{name}(x) | F.{name}(x)" for name in _ACTIVATIONS.split()),
    *(f"f.{name}(A, 1)" for name in ("softmax", "log_softmax", "logsumexp", "cumsum", "sum")),
    *(f"f.{name}(A)" for name in ("tril", "triu", "diag", "trace", "diff")),
    *(f"f.linalg.{name}(S)" for name in ("inv", "det", "cholesky", "eigvalsh", "norm")),
    "f.arcsin(x)", "f.arccos(x)", "f.arctanh(x)", "f.arccosh(p)",
    "f.prod(p / p)", "f.cumprod(x, 0)",
    "x + y", "x - y", "x * y", "x / p", "x % p", "x // p | f.div(x, p, rounding_mode='floor')",
    "x**2", "x**3", "p**x", "f.clip(x, -0.5, 0.5)", "f.where(x > 0, x, y)",
    "f.max(A, 1) | f.amax(A, 1)", "f.sort(x) | f.sort(x).values",
    "x[1:]", "x[i]", "x[x > 0]", "A[i[: len(A)] % len(A)]",
    "f.index_add(x, i, y) | f.index_add(x, 0, i, y)", "f.index_set(x, i, y) | x.index_put((i,), y)",
    "f.take_along_axis(x, i, 0) | f.take_along_dim(x, i, 0)",
    "A.reshape(-1)", "A.T", "f.flip(x, (0,))", "f.roll(x, 3)", "f.tile(x, (2,))",
    "f.repeat(x, 2) | f.repeat_interleave(x, 2)", "f.pad(x, 1) | F.pad(x, (1, 1))",
    "f.broadcast_to(x, (2, len(x)))", "f.concatenate([x, y])", "f.stack([x, y])",
    "f.split(x, 2)[0] | f.chunk(x, 2)[0]", "f.astype(x, 'float32') | x.float()",
    "A @ B", "f.linear(A, B, x[: len(A)]) | F.linear(A, B, x[: len(A)])", "f.outer(A[0], B[0])",
    "f.tensordot(A, B, 1)", "f.einsum('ij,kj->ik', A, B)", "f.einsum('ij,ij->i', A, B)",
    "f.linalg.solve(S, A)", "f.linalg.slogdet(S)[1]", "f.linalg.eigh(S)[1] ** 2",
    "f.mse_loss(x, y) | F.mse_loss(x, y)", "f.l1_loss(x, y) | F.l1_loss(x, y)",
    "f.huber_loss(x, y) | F.huber_loss(x, y)",
    "f.cross_entropy(A, i[: len(A)] % len(A)) | F.cross_entropy(A, i[: len(A)] % len(A))",
    "f.binary_cross_entropy_with_logits(x, 1 / p) | F.binary_cross_entropy_with_logits(x, 1 / p)",
    "f.layer_norm(A, (len(A),)) | F.layer_norm(A, (len(A),))",
    "f.dropout(x) | F.dropout(x)",
    "f.conv2d(A[None, None], B[None, None, :2, :2])"
    " | F.conv2d(A[None, None], B[None, None, :2, :2])",
    "f.max_pool2d(A[None, None], 2) | F.max_pool2d(A[None, None], 2)",
    "f.avg_pool2d(A[None, None], 2) | F.avg_pool2d(A[None, None], 2)",
]  # fmt: skip


def _step(library, form, n):
    rng, side = np.random.default_rng(0), math.isqrt(n)
    x, y = rng.uniform(-0.9, 0.9, (2, n))
    A, B = rng.uniform(-1, 1, (2, side, side))
    data = {"x": x, "y": y, "p": y + 2, "A": A, "B": B, "S": (A + A.T) / 4 / side + np.eye(side)}
    indices = rng.integers(n, size=n)
    if library == "torch":
        import torch as f

        names = {"F": f.nn.functional, "i": f.tensor(indices)}
        leaves = {name: f.tensor(array, requires_grad=True) for name, array in data.items()}
    else:
        import minigrad as f

        names, leaves = {"i": indices}, {name: f.Value(array) for name, array in data.items()}
    forward = eval(f"lambda: {form.split(' | ')[-(library == 'torch')]}", names | leaves | {"f": f})

    def step():
        for leaf in leaves.values():
            leaf.grad = None
        forward().sum().backward()

    return step


def op_seconds(forms=FORMS):
    """For each form and size, the seconds of minigrad and of PyTorch."""
    workers = [start(["-m", "benchmarks.ops", library]) for library in ("minigrad", "torch")]

    def ask(worker, form, n):
        print(json.dumps([form, n]), file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    try:
        return {form: [[ask(w, form, n) for w in workers] for n in SIZES] for form in forms}
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


if __name__ == "__main__":
    for line in sys.stdin:
        step = _step(sys.argv[1], *json.loads(line))
        count = max(1, int(0.01 / timed(step, 2)))
        print(statistics.median(timed(step, count) for _ in range(5)), flush=True)
