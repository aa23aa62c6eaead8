"""Sample inputs for every op. Written with `np`, so that NumPy itself is the forward oracle."""

import numpy as np
import samples_nn
import scipy.special as special
from sample import Sample, numbers

import minigrad as mg

SAMPLES = []
_counts = {}


def add(name, function, *inputs, reference=None):
    for arrays in inputs:
        _counts[name] = _counts.get(name, 0) + 1
        SAMPLES.append(Sample(f"{name}-{_counts[name]}", function, arrays, reference))


def each(low=-2.0, high=2.0):
    return [numbers(shape, low=low, high=high) for shape in [(), (2, 3), (0, 2)]]


def pairs(low=-2.0, high=2.0):
    shapes = [((), ()), ((2, 3), (2, 3)), ((4, 1), (1, 3)), ((), (3,)), ((2, 0), (1,))]
    return [numbers(*pair, low=low, high=high) for pair in shapes]


SCALAR, VECTOR, MATRIX, CUBE = numbers(()), numbers((5,)), numbers((3, 4)), numbers((2, 3, 4))
EMPTY = numbers((0, 3))

# Elementwise
for f in (np.negative, np.positive, np.square, np.exp, np.exp2, np.expm1, np.sin, np.cos, np.arctan,
          np.sinh, np.cosh, np.tanh, np.arcsinh, np.abs, np.sign, np.floor, np.ceil, np.round,
          special.erf, special.erfc, special.ndtr, special.expit,
          np.deg2rad, np.rad2deg):  # fmt: skip
    add(f.__name__, f, *each())
for f in (np.log, np.log1p, np.log2, np.log10, np.sqrt, np.reciprocal, np.arccosh,
          special.gammaln, special.digamma):  # fmt: skip
    add(f.__name__, f, *each(1.2, 3))
for f in (np.tan, np.arcsin, np.arccos, np.arctanh):
    add(f.__name__, f, *each(-0.8, 0.8))
add("logit", special.logit, *each(0.1, 0.9))
for f in (np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.hypot, np.arctan2,
          np.logaddexp):  # fmt: skip
    add(f.__name__, f, *pairs())
for f in (np.divide, np.power, np.mod, np.floor_divide, special.xlogy):
    add(f.__name__, f, *pairs(0.5, 3))
add("plain numbers", lambda x: 2 / (3 - x) + 2**x + x**3 * np.float64(0.5) - x**0, *each())
add("clip", lambda x: np.clip(x, -1, 1) + np.clip(x, None, 0.5), *each())
add("clip", np.clip, numbers((4, 3), (3,), (4, 1)))
add("where", lambda x, y: np.where(x > y, np.exp(x), y * y), *pairs())
add("where", lambda x: np.where(x > 0, x, 0.0) + np.where([True, False, True], 1, x), each()[1])
add("select", lambda x, y: np.select([x > 1, x > y], [x * y, np.exp(y)], y), *pairs())
add("nan_to_num", np.nan_to_num, *each())
add("full_like", lambda x, y: x * np.full_like(x, y), numbers((2, 3), ()))
add("astype", lambda x: np.astype(x, x.dtype) * np.astype(x, int).astype(x.dtype), MATRIX)

# Activations
for f, reference in [
    (mg.identity, lambda x: x),
    (mg.relu, lambda x: np.where(x > 0, x, 0)),
    (mg.sigmoid, special.expit),
    (mg.leaky_relu, lambda x: np.where(x > 0, x, x / 100)),
    (mg.elu, lambda x: np.where(x > 0, x, np.exp(x) - 1)),
    (mg.silu, lambda x: x * special.expit(x)),
    (mg.softplus, lambda x: np.log(1 + np.exp(x))),
    (mg.gelu, lambda x: x * (1 + special.erf(x / 2**0.5)) / 2),
]:
    add(f.__name__, f, *each(), reference=reference)
add(
    "elu",
    lambda x: mg.elu(x, alpha=2),
    MATRIX,
    reference=lambda x: np.where(x > 0, x, 2 * np.expm1(x)),
)
add(
    "softplus",
    lambda x: mg.softplus(x, 2, 20),
    MATRIX,
    reference=lambda x: np.logaddexp(0, 2 * x) / 2,
)
add(
    "gelu",
    lambda x: mg.gelu(x, "tanh"),
    MATRIX,
    reference=lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
)


def along_axes(name, f, reference=None, axes=(None, 0, -1, (0, 2)), **settings):
    for axis in axes:
        add(
            name,
            lambda x, axis=axis: f(x, axis=axis, **settings),
            CUBE,
            reference=reference and (lambda x, axis=axis: reference(x, axis=axis, **settings)),
        )


for name in ("softmax", "log_softmax", "logsumexp"):
    along_axes(name, getattr(mg, name), getattr(special, name))
    add(name, getattr(mg, name), SCALAR, VECTOR, reference=getattr(special, name))
along_axes("logsumexp", mg.logsumexp, special.logsumexp, [1], keepdims=True)

# Reductions
for f in (np.sum, np.mean, np.max, np.min, np.prod, np.var, np.std, np.nansum, np.nanmean, np.ptp,
          np.median):  # fmt: skip
    along_axes(f.__name__, f)
    along_axes(f.__name__, f, axes=[1], keepdims=True)
    add(f.__name__, f, SCALAR, VECTOR)
    add(f.__name__, lambda x, f=f: f(x, axis=1), EMPTY)
for f in (np.sum, np.prod, np.cumsum):
    add(f.__name__, lambda x, f=f: f(x, axis=0), EMPTY)
for f in (np.var, np.std):
    along_axes(f.__name__, f, axes=[1], ddof=1)
for f in (np.cumsum, np.cumprod, np.sort):
    along_axes(f.__name__, f, axes=[None, 1, -1])
    add(f.__name__, f, VECTOR, EMPTY)
add("diff", np.diff, VECTOR, CUBE, EMPTY)
add("diff", lambda x, y: np.diff(x, 2, axis=0, prepend=0, append=y), numbers((3, 2), (1, 2)))

# Statistics and curves
along_axes("average", np.average, axes=[1])
add("average", lambda x, w: np.average(x, (2, 0), np.exp(w)), numbers((2, 3, 4), (4, 2)))
add("average", lambda x, w: np.average(x, weights=np.exp(w)), numbers((2, 3), (2, 3)))
along_axes("quantile", np.quantile, axes=[None, (0, 2)], q=[0, 0.3, 1])
along_axes("percentile", np.percentile, axes=[1], q=30, keepdims=True)
for f in (np.cov, np.corrcoef):
    add(f.__name__, f, MATRIX, numbers((5,), (2, 5)))
    add(f.__name__, lambda x, y, f=f: f(x, y, rowvar=False), numbers((4, 2), (4,)))
add("cov", lambda x: np.cov(x, bias=True) + np.cov(x, ddof=2), VECTOR)
add("linspace", lambda x, y: np.linspace(x, y, 4), numbers((), ()), numbers((2,), ()))
add("linspace", lambda x: np.linspace(0, x, 3, endpoint=False), SCALAR)
add("polyval", np.polyval, numbers((3,), (2, 2)), numbers((1,), ()))
add("interp", lambda x, y, z: np.interp(2 * x, np.sort(y), z), numbers((3, 4), (5,), (5,)))
add("interp", lambda x, y: np.interp(x, [-1, 0, 1], y, 3, y[0]), numbers((9,), (3,)))
add("trapezoid", lambda y, x: np.trapezoid(y, x, axis=0), numbers((3, 2), (3,)))
add("trapezoid", lambda y, dx: np.trapezoid(y, dx=dx), numbers((2, 3), ()))
add("gradient", lambda f, h: np.multiply(*np.gradient(f, np.exp(h))), numbers((3, 4), ()))
add("gradient", lambda f, x: np.gradient(f, np.cumsum(np.exp(x)), axis=0), numbers((4, 2), (4,)))
add("gradient", lambda f: np.gradient(f, np.arange(5) ** 2), VECTOR)
for f in (np.convolve, np.correlate):
    for mode in ("full", "same", "valid"):
        filtered = lambda x, y, f=f, mode=mode: f(x, y, mode)  # noqa: E731
        add(f.__name__, filtered, numbers((5,), (2,)), numbers((4,), (5,)))

# Ops with no gradient, used to choose what has one
for f in (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.isclose,
          np.allclose, np.array_equal):  # fmt: skip
    add(f.__name__, lambda x, y, f=f: x * f(x, y), numbers((2, 3), (2, 3)))
for f in (np.isnan, np.isinf, np.isfinite):
    add(f.__name__, lambda x, f=f: x * f(x), MATRIX)
add("masks", lambda x: x * (((x > 0) & (x < 1)) | ~(x > -1)) + x * ((x > 0) ^ (x > 1)), MATRIX)
add("any and all", lambda x: x * np.any(x > 1.5, axis=0) + x * np.all(x > -1.5, 0), MATRIX)
add("argmax", lambda x: x[np.argmax(x)] * x[np.argmin(x)] + x[np.argsort(x)], VECTOR)
add("stop_gradient", lambda x: x * (mg.stop_gradient(x) > 0), MATRIX)
add("zeros_like", lambda x: x * np.ones_like(x) + np.zeros_like(x), *each())

# Shapes
add("reshape", lambda x: np.reshape(x, (-1, 1)), SCALAR, CUBE, EMPTY)
add("reshape", lambda x: np.reshape(x, (4, 6), order="F"), CUBE)
for f in (np.ravel, np.transpose, np.flip, np.squeeze, np.atleast_1d, np.atleast_2d):
    add(f.__name__, f, SCALAR, CUBE, EMPTY, numbers((1, 3, 1)))
add("transpose", lambda x: np.transpose(x, (1, -1, 0)), CUBE)
add("matrix_transpose", np.matrix_transpose, MATRIX, CUBE)
add("swapaxes", lambda x: np.swapaxes(x, 0, -1), CUBE, EMPTY)
add("moveaxis", lambda x: np.moveaxis(x, (0, 1), (-1, 0)), CUBE, EMPTY)
add("expand_dims", lambda x: np.expand_dims(x, (0, -1)), SCALAR, MATRIX, EMPTY)
add("broadcast_to", lambda x: np.broadcast_to(x, (2, 3, 4)), SCALAR, MATRIX, numbers((3, 1)))
add("flip", lambda x: np.flip(x, -1), CUBE)
add("roll", lambda x: np.roll(x, 2), SCALAR, CUBE, EMPTY)
add("roll", lambda x: np.roll(x, (1, -1), (0, 2)), CUBE)
add("tile", lambda x: np.tile(x, (2, 3)), SCALAR, VECTOR, CUBE, EMPTY)
add("repeat", lambda x: np.repeat(x, 2), SCALAR, MATRIX, EMPTY)
add("repeat", lambda x: np.repeat(x, [1, 0, 3], axis=0), MATRIX)
add("pad", lambda x: np.pad(x, ((1, 2), (0, 1)), constant_values=3), MATRIX, EMPTY)
add("pad", lambda x, y: np.pad(x, 1, constant_values=((y, 1), (2, -y))), numbers((2, 3), ()))
for mode in ("constant", "edge", "reflect", "symmetric", "wrap"):
    add("pad", lambda x, mode=mode: np.pad(x, 2, mode=mode), MATRIX)
for k in (0, 1, -2):
    for f in (np.diag, np.tril, np.triu):
        add(f.__name__, lambda x, f=f, k=k: f(x, k), VECTOR, MATRIX, EMPTY)
    add("diagonal", lambda x, k=k: np.diagonal(x, k, 2, 1), CUBE)
    add("trace", lambda x, k=k: np.trace(x, k), MATRIX, CUBE)

# Indexing
s = np.s_
for key in (1, -1, s[1:], s[::-1, 1], s[..., 2], s[None, :, None], s[1, 2, 3], s[:0], (), [],
            [0, 0, 1], np.array([[1, -1], [0, 1]]), s[:, [2, 2], [0, 0]], s[[1, 0], :, [3, 3]],
            s[:, np.array([True, False, True]), 1:], CUBE[0] > 0, [True, False]):  # fmt: skip
    add("getitem", lambda x, key=key: x[key], CUBE)
add("getitem", lambda x: x[()] + x[None] + x[...], SCALAR)
add("take", lambda x: np.take(x, [2, 0, 2], axis=1) + np.take(x, 5), MATRIX)
add(
    "take_along_axis",
    lambda x: np.take_along_axis(x, np.array([[0, 0], [3, 1], [2, 2]]), 1),
    MATRIX,
)


def assigned(x, key, y):
    x = x.copy()
    x[key] = y
    return x


def added(x, key, y):
    x = x.copy()
    np.add.at(x, key, y)
    return x


for key, shape in [(1, (4,)), (s[1:, 0], ()), ([2, 0, 2], (3, 4)), (MATRIX[0] > 0, ())]:
    for f, reference in [(mg.index_set, assigned), (mg.index_add, added)]:
        add(
            f.__name__,
            lambda x, y, f=f, key=key: f(x, key, y),
            numbers((3, 4), shape),
            reference=lambda x, y, f=reference, key=key: f(x, key, y),
        )

add(
    "index_set",
    lambda x, y: mg.index_set(x, np.argmax(x), y),
    numbers((4,), ()),
    reference=lambda x, y: assigned(x, np.argmax(x), y),
)

# Joining
add(
    "concatenate",
    lambda x, y: np.concatenate([x, y, x]),
    numbers((2, 3), (1, 3)),
    numbers((0,), (2,)),
)
add("concatenate", lambda x, y: np.concatenate((x, y), axis=-1), numbers((2, 3), (2, 1)))
add("concatenate", lambda x, y: np.concatenate((x, y), axis=None), numbers((2, 3), ()))
add("stack", lambda x, y: np.stack([x, y, x], -1), numbers((), ()), numbers((2, 3), (2, 3)))
add("stack", lambda x: np.stack([x * i for i in range(70)]), SCALAR, EMPTY)
for f in (np.hstack, np.vstack, np.column_stack):
    add(f.__name__, lambda x, y, f=f: f([x, y]), numbers((3,), (3,)), numbers((2, 3), (2, 3)))
add("split", lambda x: np.multiply(*np.split(x, 2, axis=-1)), CUBE)
add("split", lambda x: np.concatenate(np.split(x, [1, 3, 9])[::-1]), VECTOR)

# What NumPy rearranges for us
for f in (np.fliplr, np.flipud, np.rot90, np.atleast_3d):
    add(f.__name__, f, MATRIX)
for f in (np.meshgrid, np.broadcast_arrays, np.atleast_1d, np.atleast_2d):
    add(f.__name__, lambda x, y, f=f: np.subtract(*f(x, y)), numbers((3,), (1,)))
for f in (np.array_split, np.hsplit, np.vsplit):
    add(f.__name__, lambda x, f=f: f(x, [1])[1], MATRIX)
add("unstack", lambda x: np.unstack(x, axis=1)[2], MATRIX)
add("append", lambda x, y: np.append(np.append([], x), [y, 1]), numbers((2, 2), ()))
add("insert", lambda x, y: np.insert(x, [0, 2], y, axis=1), numbers((2, 3), ()))
add("delete", lambda x: np.delete(x, 1, axis=0), MATRIX)
add("block", lambda x, y: np.block([[x, y[:, None]], [y, 0]]), numbers((2, 2), (2,)))
add("dstack", lambda x, y: np.dstack((x, y)), numbers((3,), (3,)))
add("windows", lambda x: np.lib.stride_tricks.sliding_window_view(x, 3), VECTOR)

# Products
add("outer", np.subtract.outer, numbers((2, 3), (2,)), numbers((), (3,)))
add("vdot", np.vdot, numbers((2, 3), (6,)))
add("vecdot", np.vecdot, numbers((3,), (3,)), numbers((2, 1, 3), (4, 3)))
add("cross", np.cross, numbers((3,), (3,)), numbers((2, 3), (3,)))
add("cross", lambda x, y: np.cross(x, y, axis=0), numbers((3, 2), (3, 2)))
add("kron", np.kron, numbers((2, 3), (2, 2)), numbers((2,), (3, 2)), numbers((), (2,)))
for shapes in [((3,), (3,)), ((2, 3), (3,)), ((3,), (3, 2)), ((2, 3), (3, 4)), ((2, 2, 3), (3,)),
               ((3,), (2, 3, 2)), ((2, 2, 3), (3, 2)), ((2, 3), (2, 3, 2)),
               ((2, 1, 2, 3), (3, 3, 1)), ((2, 0), (0, 3))]:  # fmt: skip
    add("matmul", np.matmul, numbers(*shapes))
    add("dot", np.dot, numbers(*shapes))
add("dot", np.dot, numbers((), (3,)))
add("inner", np.inner, numbers((3,), (3,)), numbers((2, 3), (2, 4, 3)))
add("outer", np.outer, numbers((3,), (2,)), numbers((2, 2), ()))
add("tensordot", np.tensordot, numbers((2, 3, 4), (3, 4)))
add("tensordot", lambda x, y: np.tensordot(x, y, ([0, -1], [1, 0])), numbers((2, 3, 4), (4, 2)))
add("tensordot", lambda x, y: np.tensordot(x, y, 0), numbers((2,), (3,)))
for shape in [(3,), (4, 3), (2, 2, 3), (0, 3)]:
    add("linear", mg.linear, numbers(shape, (2, 3), (2,)), reference=lambda x, w, b: x @ w.T + b)
    add("linear", mg.linear, numbers(shape, (2, 3)), reference=lambda x, w: x @ w.T)
for subscripts, *shapes in [
    ("ij,jk->ik", (2, 3), (3, 4)), ("ij,jk", (2, 0), (0, 4)), ("ba", (2, 3)), ("ii", (3, 3)),
    ("ii->i", (3, 3)), ("iji,j->ji", (3, 2, 3), (2,)), ("ij->", (2, 3)), (",i", (), (3,)),
    ("...ij,...jk->...ki", (2, 1, 2, 3), (3, 3, 2)), ("ij,ij->", (4, 1), (1, 4)),
    ("i...,i", (2, 3), (2,)), ("ij, jk, kl, l -> i", (2, 3), (3, 4), (4, 2), (2,)),
    ("ij,k->j", (2, 3), (4,)), ("i,i,i->i", (3,), (1,), (3,)),
]:  # fmt: skip
    add("einsum", lambda *xs, subscripts=subscripts: np.einsum(subscripts, *xs), numbers(*shapes))
for reduction, reduce in [("mean", np.mean), ("sum", np.sum), ("none", np.asarray)]:
    add(
        "mse_loss",
        lambda x, y, reduction=reduction: mg.mse_loss(x, y, reduction),
        numbers((), ()),
        numbers((3, 2), (3, 2)),
        reference=lambda x, y, reduce=reduce: reduce((x - y) ** 2),
    )

# Linear algebra
la = np.linalg


def squares(*batch, n=3):
    """Matrices whose either triangle is positive definite, with well separated eigenvalues."""
    return (numbers((*batch, n, n))[0] / 4 + np.diag(np.arange(n) + 2.0),)


add("norm", la.norm, SCALAR, VECTOR, CUBE, EMPTY)
add("norm", lambda x: la.norm(x, axis=1, keepdims=True), CUBE)
for order in (0, 1, 2, 3, -1, np.inf, -np.inf):
    add("norm", lambda x, order=order: la.norm(x, order, axis=0), MATRIX)
for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf):
    add("norm", lambda x, order=order: la.norm(x, order, (2, 1), True), CUBE)
for shape in [(3,), (3, 2), (2, 3, 1)]:
    add("solve", la.solve, squares() + numbers(shape), squares(2) + numbers(shape))
for name, f in {
    "inv": la.inv,
    "det": la.det,
    "slogdet": lambda x: la.slogdet(-x).sign * la.slogdet(-x).logabsdet,
    "cholesky": la.cholesky,
    "eigvalsh": la.eigvalsh,
    "eigh": lambda x: la.eigh(x).eigenvectors ** 2 * la.eigh(x.mT).eigenvalues[..., None],
}.items():
    add(name, f, squares(), squares(2), squares(n=1), squares(0))
add("cholesky", lambda x: la.cholesky(x, upper=True), squares())
add("det", lambda x: la.det(x / 4), squares(n=5))


def from_svd(x):
    """Something of all three parts that does not depend on the signs of the vectors."""
    u, s, vh = la.svd(x, full_matrices=False)
    return (u * np.sin(s)[..., None, :]) @ vh


for f in (from_svd, la.svdvals, la.pinv):
    add(f.__name__, f, MATRIX, numbers((4, 2)), squares(2))
add("svd", lambda x: la.svd(x).U ** 2 + la.svd(x, compute_uv=False), squares())
for shapes in [((4, 2), (4,)), ((4, 2), (4, 3)), ((2, 3), (2,))]:
    add("lstsq", lambda a, b: np.append(*la.lstsq(a, b)[:2]), numbers(*shapes))
for n in (1, 5, -2):
    add("matrix_power", lambda x, n=n: la.matrix_power(x / 3, n), squares(2))
add("matrix_power", lambda x: la.matrix_power(x, 0) @ x, squares(2))
add("multi_dot", lambda *xs: la.multi_dot(xs), numbers((2,), (2, 3), (3, 4)))

SAMPLES += samples_nn.SAMPLES
