"""Native loops agree with NumPy, and what should be one kernel is one."""

import copy
import ctypes
import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from compiling import assert_same, with_gradient
from kernels import Native, check_one_kernel
from numpy.testing import assert_allclose
from samples import SAMPLES

import minigrad as mg
from minigrad import Value, nn, optim, trees
from minigrad.compiler.backends.native import arithmetic, fusing, numpy_loops, runtime, self_test
from minigrad.ops.op import OPS, Op

RNG = np.random.default_rng(0)
X, Y, LABELS = RNG.normal(size=(10, 3)), RNG.normal(size=(10, 2)), RNG.integers(2, size=10)
FILLED = [sample for sample in SAMPLES if all(np.size(x) for x in sample.inputs)]
DTYPES = [np.float64, np.float32]


def normal(*shapes, dtype=np.float64):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


def tolerance(dtype):
    return 1e-11 if dtype == np.float64 else 1e-4


@pytest.mark.parametrize("start", range(0, len(FILLED), 8), ids=lambda i: FILLED[i].name)
def test_every_op_runs_natively_and_the_elementwise_ones_fuse(start):
    samples, dtype = FILLED[start : start + 8], DTYPES[start // 8 % 3 == 2]
    f = with_gradient(samples)
    native = Native(f, *([np.array(x * 0.9, dtype) for x in s.inputs] for s in samples))
    fresh = [[np.array(x, dtype) for x in sample.inputs] for sample in samples]
    assert_same(native(*fresh), f(*fresh), tolerance(dtype))
    # `std` has a careful path for entries that are all equal.
    assert not native.handed_back or any(sample.name.startswith("std") for sample in samples)
    unfused = {name for name in native.left_to_numpy if name in OPS and OPS[name].elementwise}
    has_convolutions = any("conv" in x or "pool" in x or "fold" in x for x in native.left_to_numpy)
    if not has_convolutions:  # whose images stay with NumPy
        assert unfused <= {"polygamma"}  # SciPy has no ufunc for it


def test_a_new_op_fuses_as_soon_as_it_is_defined():
    def root_of_gap(x):
        return np.cbrt(np.spacing(x))

    new = Op(root_of_gap, (lambda g, y, x: g / (3 * y * y),), elementwise=True)
    check_one_kernel(mg.value_and_grad(lambda x: new(x * 2).sum()), X)


def test_all_still_runs_if_numpy_hands_out_no_loops(monkeypatch):
    def f(a):
        return mg.sin(a @ a) + 1

    monkeypatch.setattr(numpy_loops, "_loop", lambda *_: None)
    (a,) = normal((140, 140))
    native = Native(f, a)
    assert native.left_to_numpy == {"sin"}
    assert_same(native(a), f(a))


def test_other_ops_run_between_kernels():
    double = mg.primitive(lambda g, y, x: 2 * g)(lambda x: 2 * x)

    def f(a, empty):
        return mg.exp(double(mg.linalg.inv(mg.tanh(a)))), (empty * 2).sum()

    args = X[:3], X[:0]
    native = Native(f, *args)
    assert native.kernels == 2
    assert {"inv", "<lambda>"} <= native.left_to_numpy
    assert_same(native(*args), f(*args))


@pytest.mark.parametrize("dtype", DTYPES)
@np.errstate(all="ignore")
def test_native_loops_agree_at_the_extremes(dtype):
    edges = [0, 1e-300, 1e-9, 0.3, 1, 19, 88, 88.7, 89, 104, 709.7, 710, 745, 746, 1e300, np.inf]
    x = np.concatenate([edges, np.negative(edges), [np.nan], np.linspace(-50, 50, 999)])
    x = x.astype(dtype)
    names = "exp tanh sigmoid relu log sqrt sign abs softplus elu reciprocal floor round erf"

    def f(x):
        curves = [getattr(mg, name)(x) for name in names.split()]
        tests = [mg.isnan(x), mg.isinf(x), mg.isfinite(x), x != x, x <= 1, ~(x > 0), x % 3, x // 2]
        return curves, tests, x**2, x**0.5, x**-1, mg.maximum(x, 1), mg.minimum(1, x), x.max()

    native, precision = Native(f, x), np.finfo(dtype)
    assert native.left_to_numpy == set()
    for got, expected in zip(trees.leaves(native(x)), trees.leaves(f(x)), strict=True):
        assert_allclose(got, expected, rtol=6 * precision.eps, atol=precision.tiny, strict=True)


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint8, bool])
def test_integers_and_booleans_follow_numpy(dtype):
    def f(n, k, x):
        return (
            n + n,
            n * k,
            (n > 0).sum(0),
            n.max(),
            (n < k).any(1),
            x * n,
            n / 2,
            x.astype(np.int32),
        )

    n = np.array([[200, 0, 3], [100, 1, 0]]).astype(dtype)
    check_one_kernel(f, n, dtype(2), X[:2] * 5)


@np.errstate(all="ignore")
def test_zero_to_a_negative_integer_is_infinite():
    check_one_kernel(lambda x, n: x**n, np.array([0.0, 2.0]), np.array([-1, -2]))


def test_a_long_float32_sum_keeps_its_digits():
    tenths = np.full((2, 300_000), 0.1, np.float32)
    check_one_kernel(lambda x: x.mean(), tenths, tolerance=1e-6)
    check_one_kernel(lambda x: x @ x.T, tenths, tolerance=1e-4)


def test_a_large_bias_does_not_round_the_terms_of_a_product_away():
    a, bias = np.full((2, 64), 0.25, np.float32), np.full(2, 2**22, np.float32)
    check_one_kernel(lambda a, bias: (a @ a.T + bias) - bias, a, bias)


@np.errstate(divide="ignore")
def test_the_sign_of_minus_zero_is_plus_zero():
    check_one_kernel(lambda x: 1 / mg.sign(x), np.array([-0.0, 0.0, -2.0]))


def test_machine_code_can_be_collected_as_part_of_a_cycle():
    engines = []
    for _ in range(6):
        cycle = list(runtime.compiled(["ret void"], []))
        cycle.append(cycle)
        engines.append(weakref.ref(cycle[0]))
        del cycle
        gc.collect()
    assert not any(engine() for engine in engines)


def _without_the_gil(monkeypatch):
    monkeypatch.setattr(sys, "_is_gil_enabled", lambda: False, raising=False)


def _with_other_arrays(monkeypatch):
    class Shifted(ctypes.Structure):
        _fields_ = (("more", ctypes.c_size_t), *runtime._Array._fields_)

    monkeypatch.setattr(runtime, "_Array", Shifted)


def _with_wrong_code(monkeypatch):
    monkeypatch.setitem(arithmetic._FUNCTIONS, "tanh", lambda f, x: x)


def _without_generated_code(monkeypatch):
    monkeypatch.setattr(runtime, "_engine", mock.Mock(side_effect=PermissionError))


@pytest.mark.parametrize(
    "change", [_without_the_gil, _with_other_arrays, _with_wrong_code, _without_generated_code]
)
def test_where_kernels_would_not_work_numpy_runs(monkeypatch, change):
    change(monkeypatch)
    monkeypatch.setattr(fusing, "obstacle", self_test.obstacle.__wrapped__)
    with pytest.warns(UserWarning, match="native=True has no effect"):
        native = Native(mg.tanh, X)
    assert native.kernels == 0
    assert_same(native(X), np.tanh(X))


@pytest.mark.parametrize("dtype", DTYPES)
def test_views_products_and_inputs_of_any_layout(dtype):
    def f(a, b, mask):
        product = mg.tanh(a.T[::-1] @ a[:, ::2]) * b[::-1, None]
        wide = (a * mask).T.reshape(3, -1).T @ a[:3]
        return product.max(1), wide.mean(0), a.T + 1, b[np.int64(1)] * b[[0, -1]]

    a, b = normal((6, 67), 134, dtype=dtype)
    native = check_one_kernel(f, a, b[:67], a > 0, tolerance=tolerance(dtype))
    read_only = np.broadcast_to(a[0], a.shape)
    for args in [(np.asfortranarray(a), b[::2]), (read_only, b[::-2])]:
        mask = args[0][::-1] > 0
        assert_same(native(*args, mask), f(*args, mask), tolerance(dtype))
    assert not native.handed_back


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shapes",
    [
        [(17, 5), (5, 30)], [(9, 3), (3, 7)], [(4,), (4, 100)], [(25, 1), (1, 3)], [(25, 9), (9,)],
        [(3, 2, 5, 6), (6, 19)], [(5, 6), (3, 6, 2)], [(3, 1, 5, 6), (4, 6, 9)],
        [(150, 130), (130, 170)], [(2, 150, 130), (2, 130, 170)],
    ],
    ids=str,
)  # fmt: skip
def test_products_of_any_size(shapes, dtype):
    def f(a, b):
        y, back = mg.vjp(lambda a, b: (a @ b + 1) / 10, a, b)
        return y, back(y)

    check_one_kernel(f, *normal(*shapes, dtype=dtype), tolerance=tolerance(dtype))


@pytest.mark.parametrize("subscripts", ["bij,bjk->bki", "bij,bjk->b", "bij,cjk->ckbi"])
def test_einsum(subscripts):
    f = mg.value_and_grad(lambda ab: mg.sin(mg.einsum(subscripts, *ab)).sum())
    check_one_kernel(f, normal((3, 4, 5), (3, 5, 6)))


def test_slices_that_overlap_wait_for_each_other():
    def energy(u):
        for _ in range(3):
            u = u[1:, 1:] * u[:-1, 1:] - u[1:, :-1] + mg.roll(u, (1, -2), (0, 1))[:-1, :-1]
        return mg.concatenate([u, u[::-1] * 2], 1).var()

    check_one_kernel(mg.value_and_grad(energy), *normal((9, 21)))


@pytest.mark.parametrize(
    ("f", "good", "bad", "error"),
    [
        (lambda x, i: x[i] * 2, [0, -10], [0, 10], IndexError),
        (lambda x, i: mg.index_add(x, i, 1.0), [9, 9], [-11, 2**62], IndexError),
        (lambda x, i: mg.cross_entropy(x[:2], i), [0, 2], [0, -1], ValueError),
        (lambda x, t: mg.binary_cross_entropy_with_logits(x[0, :2], t), [0, 1], [0, 2], ValueError),
    ],
)
def test_bad_numbers_raise_as_they_do_eagerly(f, good, bad, error):
    native = check_one_kernel(f, X, np.array(good))
    with pytest.raises(error):
        native.compiled(X, np.array(bad))
    assert_same(native(X, np.array(good)), f(X, np.array(good)))


def check_training(model, loss, x, y, optimizer=optim.SGD):
    """One kernel, which trains as eager code does. Gives the ops that it leaves to NumPy."""
    twin = copy.deepcopy(model)
    ours, theirs = (optimizer(m.parameters(), lr=0.01) for m in (model, twin))
    native = Native(lambda x, y: loss(model(x), y), x, y, optimizer=ours)
    native(x, y)
    for _ in range(3):
        theirs.zero_grad()
        loss(twin(x), y).backward()
        theirs.step()
    assert_same(model.state_dict(), twin.state_dict(), 1e-9)
    assert (native.kernels, native.handed_back) == (1, False)
    return native.left_to_numpy


@pytest.mark.parametrize(
    ("loss", "targets", "optimizer"),
    [
        (mg.mse_loss, Y, optim.Adam),
        (mg.l1_loss, Y, optim.AdamW),
        (mg.huber_loss, Y, optim.RMSprop),
        (mg.hinge_loss, np.sign(Y), optim.SGD),
        (mg.binary_cross_entropy_with_logits, Y > 0, optim.SGD),
        (mg.cross_entropy, LABELS, optim.SGD),
        (nn.CrossEntropyLoss(ignore_index=0, label_smoothing=0.1), LABELS, optim.SGD),
        (mg.cross_entropy, mg.softmax(Y), optim.SGD),
    ],
)
def test_a_dense_step_is_one_kernel(loss, targets, optimizer):
    assert check_training(nn.MLP(3, [4, 2]), loss, X, targets, optimizer) == set()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.norm = nn.Embedding(5, 8), nn.LayerNorm(8)
        self.qkv, self.out = nn.Linear(8, 24, bias=False), nn.Linear(8, 5)

    def forward(self, tokens):
        x = self.words(tokens)
        q, k, v = self.qkv(self.norm(x)).reshape(3, 6, 3, 2, 4).transpose(2, 0, 3, 1, 4)
        heads = mg.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(mg.gelu(x + heads.swapaxes(1, 2).reshape(3, 6, 8))).reshape(18, 5)


def test_a_transformer_step_is_one_kernel():
    tokens = RNG.integers(5, size=(3, 6))
    assert check_training(Block(), mg.cross_entropy, tokens, tokens.ravel()) == set()


def test_a_step_of_an_lstm_is_one_kernel():
    def loss(result, targets):
        return mg.mse_loss(result[0][-1], targets)

    assert check_training(nn.LSTM(3, 2), loss, np.stack([X, -X, X * X]), Y) == set()


def test_draws_come_ahead_of_the_one_kernel():
    def f(rng):
        return mg.grad(lambda x: mg.dropout(mg.tanh(mg.dropout(x * 2, rng=rng)), rng=rng).sum())

    eager, native = f(np.random.default_rng(1)), Native(f(np.random.default_rng(1)), X)
    assert (native.kernels, native.left_to_numpy) == (1, {"dropout_mask"})
    assert_same(native(X), [eager(X) for _ in range(3)][-1])


def test_a_longer_recurrence_has_no_more_code_to_compile(monkeypatch):
    def loss(weights, xs):
        W, U = weights
        h = c = xs[0] * 0
        for z in xs @ W:
            i, f, o, g = mg.split(z + h @ U, 4, axis=1)
            c = mg.sigmoid(f) * c + mg.sigmoid(i) * mg.tanh(g)
            h = mg.sigmoid(o) * mg.tanh(c)
        return (h**2).mean()

    counts, compiled = [], runtime.compiled
    monkeypatch.setattr(runtime, "compiled", lambda a, b: counts.append(len(a)) or compiled(a, b))
    for steps in (8, 24):
        *weights, xs = normal((5, 20), (5, 20), (steps, 3, 5))
        check_one_kernel(mg.grad(loss), weights, xs)
    assert counts[1] <= counts[0] + 2


def test_second_derivatives_are_one_kernel():
    def rosenbrock(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    def physics(w, x):
        slope = mg.grad(lambda x: (mg.tanh(x * w) @ w).sum())
        return (mg.grad(lambda x: slope(x).sum())(x) ** 2).mean()

    check_one_kernel(mg.hessian(rosenbrock), np.linspace(-1, 2, 13))
    check_one_kernel(mg.grad(physics), *normal(7, (11, 1)))


def test_scalars_are_one_kernel():
    w = [Value(0.1 * i, requires_grad=False) for i in range(40)]
    check_one_kernel(lambda x: sum(mg.relu(a * x - 1) ** 2 + mg.sin(a) for a in w), 0.7)


def test_threads_can_share_a_kernel():
    def f(x):
        return mg.softmax(x @ x.T).sum(0), x.sum()

    native = check_one_kernel(f, X)
    batches = [X + i for i in range(400)]
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(native.compiled, batches)), list(map(f, batches)))
