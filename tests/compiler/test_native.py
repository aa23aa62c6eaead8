"""The loops that Numba compiles agree with NumPy, and cover dense networks."""

import numpy as np
import pytest
from compiling import assert_same, check_samples
from numpy.testing import assert_allclose
from samples import SAMPLES

import minigrad as mg
from minigrad import nn, optim, trees
from minigrad.compiler.backends.native import fusing

RNG = np.random.default_rng(0)
X, Y, LABELS = RNG.normal(size=(10, 3)), RNG.normal(size=(10, 2)), RNG.integers(2, size=10)


@pytest.mark.parametrize("start", range(0, len(SAMPLES), 6), ids=lambda i: SAMPLES[i].name)
def test_every_op_runs_natively(start):
    check_samples(SAMPLES[start : start + 6], np.float64, native=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@np.errstate(all="ignore")
def test_native_loops_agree_at_the_extremes(dtype):
    edges = [0, 1e-300, 1e-9, 0.3, 1, 19, 88, 104, 709.7, 710, 745, 746, 1e300, np.inf, np.nan]
    x = np.concatenate([edges, np.negative(edges), np.linspace(-50, 50, 999)]).astype(dtype)
    names = "exp tanh sigmoid relu log sqrt sign abs softplus elu reciprocal"

    def f(x):
        return [getattr(mg, name)(x) for name in names.split()], x**2, x**0.5, mg.maximum(x, 1)

    precision = np.finfo(dtype)
    for got, expected in zip(*map(trees.leaves, (mg.jit(f, native=True)(x), f(x))), strict=True):
        assert_allclose(got, expected, rtol=6 * precision.eps, atol=precision.tiny, strict=True)


def test_zero_to_a_negative_integer_is_infinite():
    power = mg.jit(lambda x, n: x**n, native=True)
    assert_same(power(np.array([0.0, 2.0]), np.array([-1, -2])), np.array([np.inf, 0.25]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_views_products_and_inputs_of_any_layout(dtype):
    def f(a, b, mask):
        product = mg.tanh(a.T[::-1] @ a[:, ::2]) * b[::-1, None]
        wide = (a * mask).T.reshape(3, -1).T @ a[:3]  # too wide for anything but BLAS
        return product.max(1), wide.mean(0), (a[1:0] * b).sum(), b[np.int64(1)] * b[[0, -1]]

    compiled = mg.jit(f, native=True)
    a, b = RNG.normal(size=(6, 67)).astype(dtype), RNG.normal(size=134).astype(dtype)
    read_only = np.broadcast_to(a[0], a.shape)
    for args in [(a, b[:67]), (np.asfortranarray(a), b[::2]), (read_only, b[::-2])]:
        mask = args[0][::-1] > 0
        assert_same(compiled(*args, mask), f(*args, mask), 100 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("loss", "targets", "optimizer"),
    [
        (mg.mse_loss, Y, optim.Adam),
        (mg.l1_loss, Y, optim.AdamW),
        (mg.huber_loss, Y, optim.RMSprop),
        (mg.hinge_loss, np.sign(Y), optim.SGD),
        (mg.binary_cross_entropy_with_logits, Y > 0, optim.SGD),
        (mg.cross_entropy, LABELS, optim.SGD),
        (mg.cross_entropy, mg.softmax(Y), optim.SGD),
    ],
)
def test_a_dense_step_is_one_kernel(monkeypatch, loss, targets, optimizer):
    kernels = []
    monkeypatch.setattr(fusing, "built", lambda kernel: kernels.append(kernel) or print)
    model = nn.MLP(3, [4, 2])
    step = mg.jit(
        lambda x, y: loss(model(x), y), optimizer=optimizer(model.parameters()), native=True
    )
    step.inputs(X, targets)  # compiles, but runs nothing
    (kernel,) = kernels
    assert any(x.shape == (4, 3) for x in kernel.outputs.values())  # the new first layer
    assert any(x.name == "x" for x in kernel.inputs.values())


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_products_whose_sizes_fill_no_whole_tile(dtype):
    rng = np.random.default_rng(0)
    sizes = [(17, 5, 30), (9, 3, 7), (1, 4, 100), (25, 1, 3), (24, 12, 48)]
    pairs = [(rng.normal(size=(n, k)), rng.normal(size=(k, m))) for n, k, m in sizes]
    pairs = [(a.astype(dtype), b.astype(dtype)) for a, b in pairs]
    products = mg.jit(lambda pairs: [a @ b + 1 for a, b in pairs], native=True)(pairs)
    for product, (a, b) in zip(products, pairs, strict=True):
        np.testing.assert_allclose(product, a @ b + 1, atol=100 * np.finfo(dtype).eps)
