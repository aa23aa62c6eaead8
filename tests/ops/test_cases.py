"""Published examples, and the edges at which other engines are reported to fail."""

import tracemalloc

import numpy as np
import pytest
from compiling import warmed
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import Value

inf, nan = np.inf, np.nan


def gradients(f, *points):
    leaves = [Value(x) for x in points]
    f(*leaves).sum().backward()
    return [leaf.grad for leaf in leaves]


def test_olah():
    assert gradients(lambda a, b: (a + b) * (b + 1), 2, 1) == [2, 5]


def test_cs231n():
    dw, dx = gradients(lambda w, x: 1 / (1 + mg.exp(-(w[:2] @ x + w[2]))), [2, -3, -3], [-1, -2])
    assert_allclose([*dw, *dx], [-0.20, -0.39, 0.20, 0.39, -0.59], atol=0.005)


def test_baydin():
    y, slopes = mg.value_and_grad(lambda x: np.log(x[0]) + x[0] * x[1] - np.sin(x[1]))([2, 5])
    assert_allclose([y, *slopes], [11.652, 5.5, 1.716], atol=0.0005)


def test_mazur():
    hidden, output = Value([[0.15, 0.20], [0.25, 0.30]]), Value([[0.40, 0.45], [0.50, 0.55]])
    o = mg.sigmoid(output @ mg.sigmoid(hidden @ [0.05, 0.10] + 0.35) + 0.60)
    E = (([0.01, 0.99] - o) ** 2 / 2).sum()
    E.backward()
    got = [E.data, output.grad[0, 0], hidden.grad[0, 0]]
    assert_allclose(got, [0.298371109, 0.082167041, 0.000438568], atol=5e-10)


def twice(x):
    return x + x


# Warnings are errors in this suite, so these rows also show that none is raised.
QUIET = {
    "reuse": (lambda a: twice(twice(a)), [1], [4]),
    "shared buffer": (lambda x, y: x / (x + y), [[1], [3]], [[0.1875], [-0.0625]]),
    "x⁰ at 0": (lambda x: x**0, [0], [0]),
    "0ʸ": (lambda y: 0**y, [2], [0]),
    "0⁰": (lambda x, y: x**y, [0, 0], [0, 0]),
    "negative base": (lambda x, y: x**y, [-2, -3], [-0.1875, nan]),
    "norm at 0": (np.linalg.norm, [[0, 0]], [[0, 0]]),
    "3-norm at 0": (lambda x: np.linalg.norm(x, 3), [[0, 0]], [[0, 0]]),
    "hypot at 0": (np.hypot, [0, 0], [0, 0]),
    "std of equals": (np.std, [[2, 2, 2]], [[0, 0, 0]]),
    "std of rounded equals": (np.std, [[0.1, 0.1, 0.1]], [[0, 0, 0]]),
    "prod with a zero": (np.prod, [[0, 2, 3]], [[6, 0, 0]]),
    "prod with two zeros": (np.prod, [[0, 2, 0]], [[0, 0, 0]]),
    "singular det": (np.linalg.det, [np.diag([0, 2, 3])], [np.diag([6, 0, 0])]),
    "large singular det": (np.linalg.det, [np.diag([1, 0, 2, 3, 1])], [np.diag([0, 6, 0, 0, 0])]),
    "equal eigenvalues": (lambda a: np.linalg.eigh(a)[0], [np.eye(2)], [np.eye(2)]),
    "sigmoid": (mg.sigmoid, [[-1000, 1000]], [[0, 0]]),
    "scalar sigmoid": (mg.sigmoid, [-1000], [0]),
    "tanh": (mg.tanh, [[-1000, 1000]], [[0, 0]]),
    "softplus": (mg.softplus, [[-1000, 0, 1000]], [[0, 0.5, 1]]),
    "elu": (mg.elu, [[-1000, 1000]], [[0, 1]]),
    "logsumexp": (mg.logsumexp, [[-inf, 1]], [[0, 1]]),
    "masked softmax": (lambda x: mg.softmax(x)[1], [[-inf, 1, 1]], [[0, 0.25, -0.25]]),
    "logit 0": (lambda x: mg.binary_cross_entropy_with_logits(x, 1), [0], [-0.5]),
    "relu": (mg.relu, [0], [0]),
    "abs": (abs, [0], [0]),
    "clip": (lambda x: np.clip(x, 0, 1), [[0, 1]], [[1, 1]]),
    "max": (np.max, [[1, 3, 3]], [[0, 0.5, 0.5]]),
    "maximum": (lambda x: np.maximum(x, x), [1], [1]),
    "root of a dead relu": (lambda x: mg.sqrt(mg.relu(x)), [[-1, 4]], [[0, 0.25]]),
    "a real 0·∞": (lambda x: mg.sqrt(x) ** 2, [0], [nan]),
    "broadcast": (lambda a: a * [[1, 2, 3, 4]], [np.ones((4, 1))], [np.full((4, 1), 10)]),
    "broadcast in where": (
        lambda a: np.where(True, a, 0 * np.ones((1, 4))) * [1, 2, 3, 4],
        [np.ones((4, 1))],
        [np.full((4, 1), 10)],
    ),
    "broadcast in einsum": (
        lambda a: np.einsum("ij,ij->", a, [[1, 2, 3, 4]]),
        [np.ones((4, 1))],
        [np.full((4, 1), 10)],
    ),
    "repeated index": (lambda x: x[[0, 0, 1]], [[5, 6]], [[2, 1]]),
    "integer": (lambda x: x / 2, [3], [0.5]),
}


@pytest.mark.parametrize("name", QUIET)
def test_edge(name):
    f, points, expected = QUIET[name]
    compiled = mg.jit(mg.grad(lambda *xs: f(*xs).sum(), range(len(points))))
    for result in gradients(f, *points), warmed(compiled, *(np.array(x, float) for x in points)):
        for got, right in zip(result, expected, strict=True):
            assert np.shape(got) == np.shape(right)
            assert_allclose(got, right, atol=1e-14)


def shared_root(x):
    root = np.sqrt(x)
    return np.where(x > 0, root, x) + np.where(x > 1, root * root, 0)


UNSELECTED = {
    "root": (lambda x: np.where(x > 0, np.sqrt(x), x), [1, 1, 0.25], [0, 0, -1 / 32]),
    "second branch": (
        lambda x: np.where(x <= 0, 0, x * np.log(x)),
        [0, 0, 1 + np.log(4)],
        [0, 0, 0.25],
    ),
    "long chain": (
        lambda x: 2 * np.where(x > 0, np.exp(np.log(x) * 2) + 1, 0),
        [0, 0, 16],
        [0, 0, 4],
    ),
    "fork": (shared_root, [1, 1, 1.25], [0, 0, -1 / 32]),
    "nested": (
        lambda x: np.where(x > 0, np.where(x < 9, np.sqrt(x), np.log(x - 9)), 0),
        [0, 0, 0.25],
        [0, 0, -1 / 32],
    ),
    "broadcast": (
        lambda x: np.where(np.stack([x > 0, x > 9]), np.sqrt(x), 0).sum(0),
        [0, 0, 0.25],
        [0, 0, -1 / 32],
    ),
}


@pytest.mark.parametrize("name", UNSELECTED)
@np.errstate(all="ignore")
def test_an_unselected_entry_adds_nothing(name):
    f, first, second = UNSELECTED[name]
    x = np.array([-1.0, 0.0, 4.0])
    slope = mg.grad(lambda x: f(x).sum())
    assert_allclose(gradients(f, x)[0], first)
    assert_allclose([gradients(f, entry)[0] for entry in x], first)
    assert_allclose(mg.jvp(f, (x,), (np.ones(3),))[1], first)
    assert_allclose(mg.jacobian(slope)(x), np.diag(second), atol=1e-14)
    compiled = mg.jit(slope)
    compiled(x[::-1].copy())
    assert_allclose(compiled(x), first)


@pytest.mark.parametrize("where_first", [True, False])
@np.errstate(all="ignore")
def test_an_entry_that_is_used_elsewhere_still_counts(where_first):
    def f(x):
        root = np.sqrt(x)
        uses = [lambda: np.where(x > 0, root, 0), lambda: root * 0]
        return sum(use() for use in (uses if where_first else uses[::-1]))

    assert_array_equal(gradients(f, [0, 4])[0], [nan, 0.25])


def test_a_selected_real_fault_still_shows():
    assert np.isnan(gradients(lambda x: np.where(x >= 0, np.sqrt(x) ** 2, 0), 0)[0])


def test_a_column_matches_a_flat_target_and_nothing_else_does():
    assert mg.mse_loss(Value([[1], [2], [3]]), [1, 2, 3]).data == 0
    for shape in [(1, 3), (3, 2), (), (2,)]:
        with pytest.raises(ValueError, match="do not match"):
            mg.mse_loss(Value([[1], [2], [3]]), np.ones(shape))


def test_second_derivatives_at_zeros():
    assert_array_equal(mg.hessian(np.prod)(np.array([0, 0, 3])), [[0, 3, 0], [3, 0, 0], [0, 0, 0]])
    assert mg.grad(mg.grad(lambda x: x**2))(0.0) == 2
    assert mg.grad(lambda y: mg.grad(mg.power)(2.0, y))(0.0) == 0.5
    assert mg.hessian(np.linalg.det)(np.zeros((2, 2)))[0, 0, 1, 1] == 1
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        mg.hessian(np.linalg.det)(np.ones((5, 5)))


@pytest.mark.parametrize("inner", [False, True])
def test_many_small_reads(inner):
    def f(v):
        v = v * 1 if inner else v
        return sum(v[i] ** 2 for i in range(0, 3000, 7)) + v.sum() + v[[1, 1]].sum() + v[5:9].sum()

    x = np.linspace(1, 2, 3000)
    curvature = 2.0 * (np.arange(3000) % 7 == 0)
    expected = 1 + curvature * x
    expected[1] += 2
    expected[5:9] += 1
    assert_allclose(gradients(f, x)[0], expected)
    assert_allclose(warmed(mg.jit(mg.grad(f)), x), expected)
    assert_allclose(mg.hvp(f, (x,), (np.ones(3000),)), curvature)


def test_a_loop_over_entries_needs_no_square_of_memory():
    n = 3000
    tracemalloc.start()
    product = mg.hvp(lambda v: sum(x**3 for x in v), (np.ones(n),), (np.ones(n),))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(product, 6)
    assert peak < 8 * n * n / 4
