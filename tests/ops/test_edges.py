"""Inputs at which an op could give a finite, wrong answer, or a NaN that it can avoid."""

import numpy as np
import pandas as pd
import pytest
from numpy import float32 as f32, inf, nan, uint8 as u8
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import Value, linalg

attend = mg.scaled_dot_product_attention


def gradients(f, *points):
    leaves = [Value(x) for x in points]
    f(*leaves).sum().backward()
    return [leaf.grad for leaf in leaves]


BACKWARDS, FORWARDS = pd.Series([1, 2, 3], index=[2, 1, 0]), pd.Series([10, 20, 40])
PLAIN = {
    "negative base": (lambda: mg.power(-8.0, 1 / 3), nan),
    "1/0": (lambda: mg.divide(1, 0), inf),
    "remainder by 0": (lambda: mg.mod(1.0, 0.0), nan),
    "overflow": (lambda: mg.power(10.0, 400), inf),
    "negative exponent": (lambda: mg.power([2], -1), [0.5]),
    "negated comparison": (lambda: ~mg.less(1, 2), False),
    "tuples": (lambda: mg.matmul((1, 2), (3, 4)), 11),
    "lists": (lambda: mg.add([1, 2], [3, 4]), [4, 6]),
    "Series": (lambda: mg.add(BACKWARDS, FORWARDS), [11, 22, 43]),
    "compared Series": (lambda: mg.less(BACKWARDS * 15, FORWARDS), [False, False, False]),
    "loss of Series": (lambda: mg.l1_loss(BACKWARDS, FORWARDS), 64 / 3),
    "mse": (lambda: mg.mse_loss(u8([0, 10]), u8([20, 0])), 250),
    "huber": (lambda: mg.huber_loss(u8([0]), u8([20])), 19.5),
    "loss of masks": (lambda: mg.mse_loss([True, False], [False, False]), 0.5),
    "sigmoid": (lambda: mg.sigmoid(u8([0, 200])), [0.5, 1]),
    "softplus": (lambda: mg.softplus(u8([1])), [np.log1p(np.e)]),
    "norm": (lambda: linalg.norm(np.array([4 * 10**9, 0])), 4e9),
    "slopes": (lambda: mg.gradient(u8([5, 3, 1])), [-2, -2, -2]),
    "average": (lambda: mg.average(u8([200, 100]), weights=u8([2, 2])), 150),
    "interp": (lambda: mg.interp(0.5, [0, 1], u8([10, 0])), 5),
    "einsum of masks": (lambda: mg.einsum("i,i", [True, True], [True, True]), 2),
    "product of masks": (lambda: mg.matmul([True, True], [True, True]), 2),
    "range": (lambda: mg.ptp(np.int8([-100, 100])), 200),
    "objects": (lambda: mg.sqrt(pd.Series([1, 4.0], dtype=object)), [1, 2]),
    "diff of a mask": (lambda: mg.diff([True, False, False]), [True, False]),
    "0-norm": (lambda: linalg.norm([nan, 1, 0], 0), 2),
}


@pytest.mark.parametrize("name", PLAIN)
@np.errstate(all="ignore")
def test_plain_data_gets_numpys_arithmetic(name):
    call, expected = PLAIN[name]
    assert isinstance(call(), np.ndarray | np.generic)
    assert_allclose(call(), expected)


def test_indices_stay_integers():
    assert mg.clip(mg.add(np.arange(3), 1), 0, 2).dtype.kind == "i"


@pytest.mark.parametrize(
    "f",
    [
        lambda x: linalg.norm(x) ** 2,
        lambda x: linalg.norm(x, 3) ** 2,
        lambda x: linalg.norm(x, inf) ** 2,
        lambda x: (abs(x) ** 2).sum(),
        lambda x: mg.std(x) ** 2,
        lambda x: mg.exp(-(linalg.norm(x) ** 2)),
        lambda x: mg.hypot(x[0], x[1]) ** 2,
        lambda x: mg.l1_loss(x, [0, 0]) ** 2,
    ],
)
def test_the_curvature_at_a_corner_is_not_called_zero(f):
    assert_array_equal(mg.grad(f)(np.zeros(2)), 0)
    assert np.isnan(np.diag(mg.hessian(f)(np.zeros(2)))).all()


def test_a_power_of_zero_has_no_mixed_derivative():
    hessian = mg.hessian(lambda p: p[0] ** p[1])
    assert_array_equal(hessian(np.array([0.0, 1])), [[0, nan], [nan, 0]])
    assert_array_equal(hessian(np.array([0.0, 2])), [[2, 0], [0, 0]])


def test_the_zero_diagonal_of_a_table_of_distances_is_no_corner():
    def offsets(x):
        return x[:, None] - x

    points = np.array([[0.0, 1], [1, 0.5]])
    by_norm = mg.hessian(lambda x: mg.exp(-(linalg.norm(offsets(x), axis=-1) ** 2)).sum())
    by_squares = mg.hessian(lambda x: mg.exp(-(offsets(x) ** 2).sum(-1)).sum())
    assert_allclose(by_norm(points), by_squares(points))


def test_diagnose_explains_a_missing_curvature():
    x = Value([0, 0])
    slope = mg.gradients(linalg.norm(x) ** 2, x)
    assert "no second derivative at 0" in str(mg.diagnose(slope[0]))


def test_curvatures_that_stay_finite():
    point = np.array([0.0, 1.0])
    assert_array_equal(mg.hessian(lambda x: (mg.relu(x) ** 2).sum())(point), np.diag([0, 2]))
    assert_allclose(mg.hessian(lambda x: linalg.norm(x) ** 2)(point), 2 * np.eye(2))
    assert_allclose(mg.hessian(lambda x: linalg.norm(x, 3) ** 3)(point), np.diag([0, 6]))


SLOPES = {
    "½-norm at 0": (lambda x: linalg.norm(x, 0.5), [0, 0], [0, 0]),
    "negative order": (lambda x: linalg.norm(x, -1), [0, 4], [0, 0]),
    "arctan2 at 0": (lambda x: mg.arctan2(*x), [0, 0], [0, 0]),
    "tiny arctan2": (lambda x: mg.arctan2(*x), f32([1e-23, 1e-23]), [5e22, -5e22]),
    "huge arctan2": (lambda x: mg.arctan2(*x), f32([1e20, 1e20]), [5e-21, -5e-21]),
    "tiny norm": (linalg.norm, f32([1e-23]), [1]),
    "huge norm": (linalg.norm, f32([3e20, 4e20]), [0.6, 0.8]),
    "huge rows": (lambda x: linalg.norm(x, axis=1), [[3e200, 4e200], [0, 1]], [[0.6, 0.8], [0, 1]]),
    "high order": (lambda x: linalg.norm(x, 20), f32([100, 50]), [1, 0.5**19]),
    "tiny std": (mg.std, f32([1e-23, 3e-23]), [-0.5, 0.5]),
    "huge det": (linalg.det, f32(1e8 * np.eye(5)), 1e32 * np.eye(5)),
    "pooled NaN": (lambda x: mg.max_pool2d(x, 2), [[[nan, 1], [2, 3]]], [[[1, 0], [0, 0]]]),
    "pooled −∞": (lambda x: mg.max_pool2d(x, 3, 1, 1), [[[-inf] * 2] * 2], [[[4, 0], [0, 0]]]),
}


@pytest.mark.parametrize("name", SLOPES)
def test_slope(name):
    f, point, expected = SLOPES[name]
    with np.errstate(over="ignore" if name == "huge det" else "warn"):
        assert_allclose(gradients(f, point)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("name", SLOPES)
@pytest.mark.filterwarnings("error:jit runs")
@np.errstate(over="ignore")
def test_code_compiled_at_an_ordinary_point_finds_the_slope_too(name):
    f, point, expected = SLOPES[name]
    point = Value(point).data
    compiled = mg.jit(mg.grad(lambda x: f(x).sum()))
    compiled(np.random.default_rng(0).uniform(1, 2, point.shape).astype(point.dtype))
    assert_allclose(compiled(point), expected, rtol=1e-5)


@pytest.mark.parametrize(("rows", "level"), [(300, 1e7 / 3), (256, 2024.1), (60000, 100.1)])
def test_a_constant_channel_is_normalised_to_zero(rows, level):
    x = np.full((rows, 2), level, f32)
    assert_array_equal(mg.batch_norm(x, training=True), 0)
    assert_array_equal(mg.layer_norm(x.T, rows), 0)
    layer = mg.nn.BatchNorm1d(2, momentum=1, dtype=f32)
    layer(x)
    assert_array_equal(layer.eval()(x).data, 0)


def test_layer_norm_of_numbers_whose_squares_overflow():
    assert_allclose(mg.layer_norm(f32([1e20, -1e20]), 2), [1, -1], rtol=1e-6)


@pytest.mark.parametrize("junk", [-inf, inf, nan])
@pytest.mark.parametrize("settings", [{}, {"weight": [2, 1]}, {"label_smoothing": 0.0001}])
def test_an_ignored_row_may_hold_anything(junk, settings):
    x = Value([[0, 0], [junk, junk]])
    loss = mg.cross_entropy(x, [0, -1], ignore_index=-1, **settings)
    loss.backward()
    assert_allclose(loss.data, np.log(2))
    assert_allclose(x.grad, [[-0.5, 0.5], [0, 0]], rtol=1e-3)


@np.errstate(invalid="ignore")
def test_a_product_with_a_lone_zero_keeps_nan():
    row = np.array([[nan, 1]])
    for product in (
        lambda x, y: x @ y,
        mg.dot,
        lambda x, y: mg.linear(x, y.T, np.zeros(2)),
        lambda x, y: mg.tensordot(x[0], y, 0)[0],
    ):
        assert_array_equal(product(Value([[0]]), row).data, [[nan, 0]])
    for layer in (lambda x: x @ row.T, lambda x: mg.linear(x, row, np.zeros(1))):
        assert_array_equal(gradients(lambda x, f=layer: 0 * f(x), [[1, 1]])[0], [[nan, 0]])


@pytest.mark.parametrize("loss", [mg.cross_entropy, mg.nll_loss])
@np.errstate(invalid="ignore")
def test_a_batch_that_is_all_ignored_has_no_mean_and_spoils_no_weight(loss):
    value, slope = mg.value_and_grad(loss)(np.ones((1, 2)), [-1], ignore_index=-1)
    assert np.isnan(value)
    assert_array_equal(slope, 0)


def test_a_weight_of_zero_masks():
    assert mg.cross_entropy([[0, 0], [0, -inf]], [0, 1], weight=[1, 0]) == np.log(2)
    for loss, x in (mg.binary_cross_entropy_with_logits, 0), (mg.binary_cross_entropy, 0.5):
        value, slope = mg.value_and_grad(loss)(np.array([x, nan]), [1, 1], [2, 0])
        assert (value, slope[1]) == (np.log(2), 0)


@pytest.mark.parametrize("junk", [nan, inf])
@pytest.mark.parametrize(
    "masking", [{"attn_mask": [True, False]}, {"attn_mask": [0, -inf]}, {"is_causal": True}]
)
def test_a_masked_key_may_hold_anything(junk, masking):
    qkv = [[1]], [[1], [junk]], [[2], [junk]]
    assert attend(*qkv, **masking) == 2
    slopes = gradients(lambda *qkv: attend(*qkv, **masking), *qkv)
    assert [slope.tolist() for slope in slopes] == [[[0]], [[0], [0]], [[1], [0]]]


def rebuilt_from_svd(a):
    u, s, vh = linalg.svd(a)
    return u * s @ vh


def matrix_function(f, a):
    values, vectors = linalg.eigh((a + a.T) / 2)
    return vectors * f(values) @ vectors.T


@pytest.mark.parametrize(
    ("f", "a"),
    [
        (rebuilt_from_svd, [[1, 2], [-2, 1]]),
        (rebuilt_from_svd, np.diag([2, 0, 0])),
        (lambda a: matrix_function(mg.identity, a), np.eye(3) + 1),
        (lambda a: matrix_function(mg.log, a), np.eye(2)),  # no vector gets a gradient but 0
    ],
)
def test_tied_vectors_that_are_used_give_nan(f, a):
    weights = np.arange(np.size(a)).reshape(np.shape(a))
    assert np.isnan(gradients(lambda a: f(a) * weights, a)[0]).any()


def test_tied_vectors_that_are_left_out_do_no_harm():
    def rank_one(a):
        u, s, vh = linalg.svd(a)
        return u[:, :1] * s[:1] @ vh[:1]

    assert_allclose(gradients(rank_one, np.diag([2, 0, 0]))[0], [[1, 1, 1], [1, 0, 0], [1, 0, 0]])
    assert_allclose(gradients(rank_one, np.diag([2, 1, 1]))[0][1:, 1:], 0)
    top = gradients(lambda a: linalg.eigh(a)[1][:, -1], np.diag([1, 1, 2]))[0]
    assert_allclose(top, [[0, 0, 0], [0, 0, 0], [1, 1, 0]])


def test_eigh_of_the_upper_triangle_is_numpys():
    a = np.random.default_rng(0).normal(size=(5, 5))
    assert_array_equal(linalg.eigh(Value(a), "U")[1].data, np.linalg.eigh(a, "U")[1])
    upper = gradients(lambda a: linalg.eigh(a, "U")[1] ** 4, a)[0]
    assert_allclose(upper, gradients(lambda a: linalg.eigh(a.T)[1] ** 4, a)[0], atol=1e-12)


def test_a_constant_of_whole_numbers_is_an_index():
    assert gradients(lambda v: v[mg.constant([0, 2])], [5, 6, 7])[0].tolist() == [1, 0, 1]
    assert Value([5, 6, 7])[mg.constant([1, 0])].data.tolist() == [6, 5]
    assert mg.take(Value([5, 6]), mg.constant([1, 0])).data.tolist() == [6, 5]


def test_normal_draws_are_differentiable_and_fresh_when_compiled():
    noise = np.random.default_rng(0).standard_normal((2, 3))
    slopes = gradients(lambda m, s: mg.normal(m, s, 3, rng=np.random.default_rng(0)), 1, [1, 2, 3])
    assert_allclose([slopes[0], *slopes[1]], [3, *noise[0]])
    rng = np.random.default_rng(0)
    draw = mg.jit(lambda x: x + mg.normal(size=3, rng=rng))
    assert_array_equal([draw(np.zeros(3)), draw(np.zeros(3))], noise)
    assert "standard_normal" in draw.source


def test_binary_cross_entropy_of_a_saturated_sigmoid_is_finite():
    p, targets = Value([0, 1, 0, 1]), [0, 1, 1, 0]
    losses = mg.binary_cross_entropy(p, targets, reduction="none")
    losses.sum().backward()
    assert (losses.data.tolist(), p.grad.tolist()) == ([0, 0, 100, 100], [1, -1, -1e12, 1e12])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: np.sort(x[0, 0]), "out of bounds"),
        (lambda x: mg.max(x[0, 0], 0), "use maximum"),
        (lambda x: mg.var(x, True), "ddof="),
        (lambda x: mg.clip(x, 0, 9, max=2), "twice"),
        (lambda x: mg.interp(x, [2, 1, 0], [0, 10, 20]), "rises"),
        (lambda x: mg.exp(np.ma.array([0, 5], mask=[0, 1])), "masked"),
        (lambda x: x[mg.constant([0.5])], "whole numbers, not 0.5"),
        (lambda x: x[mg.constant([True, False])], "mask or positions"),
        (lambda x: mg.binary_cross_entropy(x + 1, x), "with_logits"),
        (lambda x: mg.normal(x, 1, 3), r"\(2, 3\).*size \(3,\)"),
        (lambda x: mg.softmax(x, dim=1), "axis= for dim="),
        (lambda x: mg.sum(x, 1, keepdim=True), "keepdims= for keepdim="),
        (lambda x: mg.argmax(x, dim=1), "axis= for dim="),
        (lambda x: x @ x, r"matmul .*\(2, 3\) and \(2, 3\).*columns"),
        (lambda x: mg.matmul(x.data, [1, 2]), r"matmul .*\(2, 3\) and \(2,\)"),
        (lambda x: mg.concatenate([x, x.T]), r"concatenate .*\(2, 3\) and \(3, 2\)"),
        (lambda x: mg.maximum(x, [1, 2]), r"maximum .*\(2, 3\) and \(2,\)"),
        (lambda x: mg.split(x, 2, 1), r"\(2, 3\) does not split into 2"),
        (lambda x: mg.squeeze(x, 0), r"axis 0 of shape \(2, 3\)"),
        (lambda x: mg.vecdot(x, [1, 2]), r"vecdot .*\(2, 3\) and \(2,\)"),
        (lambda x: mg.concatenate(list(x[0])), "use stack"),
        (lambda x: linalg.norm([1j]), "real numbers"),
        (lambda x: mg.stack([x, x[0]]), r"stack .*\(2, 3\) and \(3,\)"),
        (lambda x: mg.reshape(x, (4, -1)), r"\(2, 3\) into shape \(4, -1\)"),
        (lambda x: mg.broadcast_to(x, (3, 3)), r"\(2, 3\) to \(3, 3\)"),
        (lambda x: mg.transpose(x[None], (1, 0)), "swapaxes"),
        (lambda x: linalg.solve(np.eye(3), x), r"\(3, 3\) and \(2, 3\)"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        call(Value(np.ones((2, 3))))
