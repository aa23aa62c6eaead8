"""NumPy's conventions, and inputs at which a plain formula would go wrong."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import minigrad as mg
from minigrad import Value, ops
from minigrad.engine.protocols import DISCRETE
from minigrad.engine.rearranging import REARRANGING

X = np.array([0.5, -1.5, 2.0, 0.25])
MASK = np.array([[True, True, False, True], [True, False, True, True]])
SHARED = [
    (getattr(theirs, name), getattr(ours, name))
    for theirs, ours in [(np, ops), (np.linalg, ops.linalg)]
    for name in ours.__all__
    if hasattr(getattr(theirs, name, None), "__wrapped__")
    and getattr(theirs, name) not in REARRANGING
]


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="signatures are missing")
@pytest.mark.parametrize(("theirs", "ours"), SHARED, ids=lambda f: f.__name__)
def test_parameters_have_numpys_names_and_defaults(theirs, ours):
    offered = inspect.signature(theirs).parameters
    for name, parameter in list(inspect.signature(ours).parameters.items())[1:]:
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if not is_variadic and name not in ("optimize", "constant_values"):
            assert offered[name].default in (parameter.default, np._NoValue)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.einsum("ij,kj,k->i", MASK, MASK, x[:2]),
        lambda x: np.take(x, MASK[0]),
        lambda x: np.atleast_1d(x[0], x)[1],
        lambda x: np.prod(x > -9) + np.cumprod(x > -9) * x,
        lambda x: np.prod(np.tile([10, 0.1], 2048) + 0 * x[0]),
        lambda x: np.cumprod(np.array([1e-300, 1, 1e200, 1e200]) * x),
        lambda x: np.roll(x, np.array(1)),
        lambda x: np.sort(x, stable=True),
        lambda x: np.take(x, [1, 0], None, None, "raise"),
        lambda x: np.add.accumulate(x) + np.multiply.accumulate(x),
        lambda x: x.reshape(2, 2).flatten("F") * x.cumprod() * x.take(x.argsort()),
        lambda x: x[(x > 0).nonzero()] * x.reshape(2, 2).trace(),
        lambda x: x[:2][np.triu(x.reshape(2, 2) > 0)[0]],
        lambda x: np.delete(x, np.argmax(x)),
        lambda x: np.median(x[:3] * [1, np.inf, -np.inf]),
        lambda x: np.median(x[:3] * [1, -np.inf, np.inf]),
        lambda x: np.median(x * [1, np.nan, 1, 1]),
        lambda x: np.interp([-np.inf, 0, 1, 3, np.inf, np.nan], np.arange(4), x),
        lambda x: np.interp([-1, 0, 1, 1.5, 3], np.arange(4), x * [1, 1, np.nan, 1]),
        lambda x: np.nan_to_num(x * [1, np.nan, np.inf, -np.inf], posinf=7),
        lambda x: special.xlogy(x * [0, 0, 1, 1], [0, 1, 2, 3]),
        lambda x: special.xlogy(0 * x, [-1, np.inf, np.nan, 2]),
        lambda x: np.convolve(x[:3] * [1, np.nan, 1], [1, 2, 3, 4]),
        lambda x: np.trapezoid(np.outer(x, x), dx=np.array([[1.0], [2], [4]]), axis=0),
        lambda x: np.trapezoid(np.outer(x, x), dx=np.array([1.0, 2, 4, 8]), axis=0),
        lambda x: np.trapezoid(x[:, None, None] * np.outer(x, x), np.outer(X, X + 1), axis=-2),
        lambda x: np.linalg.lstsq(np.outer(x, [1, 2]), x * x)[2],
    ],
)
def test_the_value_is_numpys(f):
    assert_allclose(f(Value(X)).data, f(X), rtol=1e-12)


@pytest.mark.parametrize("f", DISCRETE, ids=lambda f: f.__name__)
def test_indices_and_counts_lose_no_gradient(f):
    second = {np.searchsorted: [0.3], np.digitize: [[0, 1]], np.argpartition: [1], np.isin: [2]}
    assert_array_equal(f(Value(X), *second.get(f, [])), f(X, *second.get(f, [])))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda v: np.ma.array(X, mask=MASK[0]) * v, "np.ma"),
        (np.ma.exp, "np.ma"),
        (lambda v: X.reshape(2, 2).view(np.matrix) * v.reshape(2, 2), "np.matrix"),
        (lambda v: np.linalg.norm(v, v[2]), "order"),
        (lambda v: v.reshape(2.5, 2), "integer"),
        (special.gamma, "the ufunc gamma"),
        (lambda v: np.linalg.svd(v[None]), "full_matrices=False"),
        (lambda v: np.average(v, weights=[1, 2]), "weights"),
        (lambda v: np.cross(v, v), "3 entries"),
        (lambda v: np.vecdot(v, v, axis=0), "vecdot with axis="),
        (lambda v: np.full_like(v, np.ones((2, 4))), "broadcast|dimensions"),
    ],
)
def test_what_would_go_wrong_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(Value(X))


def test_a_slice_keeps_the_bounds_that_it_had():
    x, start = Value(X), np.array(1)
    y = x[start : start + 2].sum()
    start -= 1
    y.backward()
    assert_array_equal(x.grad, [0, 1, 1, 0])


def test_a_list_of_updates_does_not_widen_float32():
    assert mg.index_add(Value(X, dtype=np.float32), [0, 0], [1.0, 2.0]).dtype == np.float32


def test_a_list_as_a_kernel_does_not_widen_float32():
    assert np.correlate(Value(X, dtype=np.float32), [0.5, 0.5]).dtype == np.float32


def test_softplus_has_a_gradient_by_beta_at_its_default():
    assert mg.gradcheck(mg.softplus, (-0.5, 1.0))


def test_impossible_terms_leave_other_gradients_alone():
    x = np.array([-np.inf, -np.inf, 0])
    assert_array_equal(mg.grad(lambda x: np.logaddexp(np.logaddexp(*x[:2]), x[2]))(x), [0, 0, 1])


@pytest.mark.parametrize("x", [[0, 2, 3, 5, 7], [2, 0, 3, 0, 7], [0, 0, 0, 5, 7]])
def test_products_with_zeros_are_exact_to_any_order(x):
    def written_out(x):
        return x[0] * (1 + x[1] * (1 + x[2] * (1 + x[3] * (1 + 2 * x[4]))))

    ours, theirs = lambda x: np.cumprod(x).sum() + np.prod(x), written_out
    for _ in range(3):
        ours, theirs = mg.jacobian(ours), mg.jacobian(theirs)
        assert_array_equal(ours(np.array(x)), theirs(np.array(x)))


def test_a_float_mask_of_zeros_and_ones_is_not_added_to_attention_scores():
    x = Value(X.reshape(2, 2))
    for mask in np.tri(2), mg.constant(np.tri(2) > 0):
        with pytest.raises(ValueError, match="mask > 0"):
            mg.scaled_dot_product_attention(x, x, x, mask)
    learned = Value(np.tri(2))
    mg.scaled_dot_product_attention(x, x, x, learned).sum().backward()
    assert learned.grad.any()
