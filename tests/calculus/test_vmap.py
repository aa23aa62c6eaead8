"""`vmap` against a Python loop, and Jacobians against finite differences."""

import itertools
import tracemalloc

import numpy as np
import pytest
from compiling import assert_same, warmed
from numpy.testing import assert_allclose, assert_array_equal
from samples import SAMPLES

import minigrad as mg
from minigrad import Value, nn
from minigrad.calculus import jacobians

every_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(3, 4)), RNG.normal(size=(3, 4))


def looped(f, axes, *args):
    rows = (
        f(*(Value(x if axis is None else x[i]) for x, axis in zip(args, axes, strict=True)))
        for i in range(3)
    )
    return np.stack([row.data for row in rows])


def batches(sample):
    """Each input mapped by itself, then all of them."""
    count = len(sample.inputs)
    for mapped in dict.fromkeys([*((i,) for i in range(count)), tuple(range(count))]):
        axes = [0 if i in mapped else None for i in range(count)]
        pairs = zip(sample.inputs, axes, strict=True)
        yield axes, [x if a is None else np.stack([x, x * 0.99, x * 0.97]) for x, a in pairs]


@every_sample
def test_every_op_and_its_gradient_agree_with_a_loop(sample):
    def with_gradient(*xs):
        def scalar(*xs):
            return np.sum(np.sin(sample.function(*xs)))

        slopes = mg.grad(scalar, range(len(xs)))(*xs)
        return mg.concatenate([sample.function(*xs), *slopes], axis=None)

    for axes, args in batches(sample):
        got = mg.vmap(with_gradient, axes)(*map(Value, args))
        assert_allclose(got.data, looped(with_gradient, axes, *args), rtol=1e-9, atol=1e-11)


@every_sample
def test_every_op_compiles_batched_and_in_forward_mode(sample):
    *_, (axes, args) = batches(sample)
    ones = tuple(np.ones_like(x) for x in sample.inputs)
    compiled = mg.jit(mg.vmap(lambda *xs: mg.jvp(sample.function, xs, ones)))
    compiled(*(x[::-1].copy() for x in args))
    values, slopes = compiled(*args)
    above, below = (looped(sample.function, axes, *(x + h for x in args)) for h in (1e-6, -1e-6))
    assert_allclose(values, looped(sample.function, axes, *args), rtol=1e-9, atol=1e-11)
    assert_allclose(slopes, (above - below) / 2e-6, rtol=1e-5, atol=1e-6)


def test_axes_nest_as_the_arguments_do():
    def f(p, x, *, shift):
        return {"y": p["w"] * x + p["b"][0] + shift, "w": [p["w"]]}

    mapped = mg.vmap(f, ({"w": None, "b": 1}, -1), {"y": -1, "w": None})
    got = mapped({"w": 2.0, "b": [A]}, B, shift=np.arange(4))
    assert_allclose(got["y"], 2 * B + A + np.arange(4))
    assert got["w"] == [2.0]
    assert_array_equal(mg.vmap(lambda x: 1.0)(A), np.ones(3))
    assert mg.vmap(lambda x: x @ B.T)(A[:0]).shape == (0, 3)


def test_integers_and_masks_in_arithmetic_stay_mapped():
    assert_allclose(mg.vmap(mg.grad(lambda x: (x * (x > 0)).sum()))(A), A > 0)
    assert_allclose(mg.vmap(mg.grad(mg.multiply), (None, 0))(1.0, np.arange(3)), [0, 1, 2])


def test_it_nests():
    distances = mg.vmap(mg.vmap(lambda a, b: np.linalg.norm(a - b), (None, 0)), (0, None))
    assert_allclose(distances(A, B), np.linalg.norm(A[:, None] - B, axis=-1))
    assert_allclose(mg.vmap(lambda a: mg.vmap(lambda b: a * b)(B))(A), A[:, None] * B)
    assert_allclose(mg.vmap(mg.hessian(lambda x: (x**3).sum()))(A), 6 * A[:, None] * np.eye(4))


def test_gradients_pass_through_it():
    w = Value(B[0])
    mg.vmap(lambda x: (w @ x) ** 2)(A).sum().backward()
    assert_allclose(w.grad, 2 * A.T @ A @ B[0])
    assert_allclose(mg.grad(lambda a: mg.vmap(mg.dot)(a, B).sum())(A), B)
    with mg.no_grad():
        assert type(mg.vmap(lambda x: w @ x)(A)) is np.ndarray


def test_a_derivative_of_a_graph_works_row_by_row():
    def slope(row):
        x = Value(row)
        return mg.gradients((x**3).sum(), x)

    assert_allclose(np.asarray(mg.vmap(slope)(A).data), 3 * A**2)


@pytest.mark.parametrize(
    "key",
    [
        lambda i: i,
        lambda i: (i, i),
        lambda i: (1, i),
        lambda i: (slice(None), i),
        lambda i: (i, None, slice(1, None)),
        lambda i: (i, slice(None), i),
        lambda i: (np.array([0, 1]), i),
        lambda i: (np.array([0, 1]), slice(None), np.array([1, 1])),
        lambda i: (0, ..., np.array([1, 1, 0, 0])),
    ],
)
def test_indices_may_be_mapped(key):
    x, indices = RNG.normal(size=(3, 2, 3, 2)), np.array([1, 0, 1])
    f = mg.value_and_grad(lambda x, i: (x[key(i)] ** 2).sum())
    for axis in 0, None:
        values, slopes = mg.vmap(f, (axis, 0))(x if axis == 0 else x[0], indices)
        for row, i in enumerate(indices):
            value, slope = f(x[row if axis == 0 else 0], i)
            assert_allclose(values[row], value)
            assert_allclose(slopes[row], slope)


def test_a_model_takes_one_row_at_a_time():
    model = nn.Sequential(
        nn.Linear(4, 5, rng=0), nn.LayerNorm(5), nn.Tanh(), nn.Linear(5, 2, rng=1)
    )
    labels = np.array([0, 1, 1])
    losses = mg.vmap(lambda x, y: mg.cross_entropy(model(x), y))(A, labels)
    assert_allclose(losses.data, mg.cross_entropy(model(A), labels, reduction="none").data)


def test_a_primitive_works_through_a_loop():
    spread = mg.primitive(lambda g, y, x: g * 2 * x)(lambda x: float(np.dot(x, x)))
    assert_allclose(mg.vmap(mg.grad(spread))(A), 2 * A)
    assert_allclose(mg.vmap(spread)(A), (A * A).sum(1))


@pytest.mark.parametrize("is_mapped", [True, False])
def test_dropout_draws_for_each_row(is_mapped):
    rng, ones = np.random.default_rng(0), np.ones((2, 64))
    rows = mg.vmap(lambda x: mg.dropout(x if is_mapped else ones[0], rng=rng))(ones)
    assert set(rows.ravel()) == {0, 2}
    assert (rows[0] != rows[1]).any()


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: x if x[0] > 0 else -x, "mg.where"),
        (lambda x: x * x.data, r"\.data cannot work under vmap"),
        (lambda x: max(x), "branch"),
        (lambda x: np.spacing(x), "spacing"),
        (lambda x: x[x > 0].sum(), r"x\[mask\]"),
        (lambda x: nn.BatchNorm1d(2)(x.reshape(2, 2)), "eval"),
    ],
)
def test_what_would_use_the_first_row_for_all_raises(f, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mg.vmap(f)(np.array([[1.0, 2, 3, 4], [-1, 2, 3, 4]]))


def test_a_value_that_was_stored_on_the_side_does_not_pass_for_the_batch():
    kept = []
    mg.vmap(lambda x: kept.append(x * 2) or x)(A)
    assert np.isnan(kept[0].data).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mg.vmap(mg.add)(A, A.T), r"\[3, 4\]"),
        (lambda: mg.vmap(mg.add)(A, 1.0), "None in in_axes"),
        (lambda: mg.vmap(mg.add, (0,))(A, A), "does not fit"),
        (lambda: mg.vmap(mg.add, None)(A, A), "at least one"),
        (lambda: mg.vmap(mg.exp, 0, None)(A), "differs from row to row"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("inputs", "outputs"), [(2, 7), (7, 2), (5, 5)])
@pytest.mark.parametrize("most", [1, 60, jacobians.MOST_ENTRIES])
def test_a_jacobian_is_the_same_in_either_direction_and_in_chunks(
    monkeypatch, inputs, outputs, most
):
    monkeypatch.setattr(jacobians, "MOST_ENTRIES", most)
    W, x = RNG.normal(size=(outputs, inputs)), RNG.normal(size=inputs)
    slope = 1 - np.tanh(W @ x + 0.5) ** 2
    jacobian = mg.jacobian(lambda x, b: np.tanh(W @ x + b), (0, 1))
    for f in jacobian, mg.jit(jacobian):
        by_x, by_b = f(x, 0.5)
        assert_allclose(by_x, slope[:, None] * W)
        assert_allclose(by_b, slope)


def test_a_jacobian_can_be_differentiated_in_either_direction():
    for shape in itertools.permutations((2, 3)):
        W = Value(RNG.normal(size=shape))
        (mg.jacobian(lambda x, W=W: W @ x)(np.ones(shape[1])) ** 2).sum().backward()
        assert_allclose(W.grad, 2 * W.data)


def test_a_rule_that_works_only_on_arrays_still_gives_a_jacobian():
    sine = mg.primitive(lambda g, y, x: g * np.cos(np.asarray(x)))(lambda x: np.sin(x))
    assert_allclose(mg.jacobian(sine)(A[0]), np.diag(np.cos(A[0])))


def peak_of(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_a_jacobian_needs_bounded_memory():
    def f(x):
        return np.sin(x[:, None] * np.linspace(0, 1, 100)).sum(1)

    assert peak_of(lambda: mg.jacobian(f)(np.ones(500))) < 8 * 500 * 500 * 100 / 4


def test_grad_lets_go_of_inner_gradients():
    def f(u):
        for _ in range(100):
            u = u * 1.01
        return u.sum()

    u = np.ones(10_000)
    assert peak_of(lambda: mg.grad(f)(u)) < 110 * u.nbytes


def test_what_a_row_computes_under_no_grad_takes_no_gradient():
    w = Value(A[0])

    def squared_error(x):
        with mg.no_grad():
            target = 3 * w * x
        return ((w * x - target) ** 2).sum()

    mg.vmap(squared_error)(B).sum().backward()
    assert_allclose(w.grad, (-4 * A[0] * B**2).sum(0))


def test_a_jacobian_for_each_row_compiles():
    f = mg.vmap(mg.jacobian(lambda w, x: mg.tanh(x @ w)), (None, 0))
    assert_same(warmed(mg.jit(f), A.T, B), f(A.T, B))


def test_a_write_that_the_replay_would_see_too_early_is_refused():
    w = Value(1.0)

    def f(x):
        y = w * x
        w.data *= 2
        return y

    with pytest.raises(TypeError, match="each row would update"):
        mg.vmap(f)(A)
