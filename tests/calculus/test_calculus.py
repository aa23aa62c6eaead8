"""Derivatives of functions, NumPy's protocols, new ops and gradient checks."""

import math
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import minigrad as mg
from minigrad import Value


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


X = np.array([1.3, 0.7, 0.8, 1.9, 1.2])


def test_against_scipys_closed_forms():
    assert_allclose(mg.grad(rosenbrock)(X), optimize.rosen_der(X))
    assert_allclose(mg.hessian(rosenbrock)(X), optimize.rosen_hess(X))
    assert_allclose(mg.hvp(rosenbrock, (X,), (X,)), optimize.rosen_hess_prod(X, X))
    assert_allclose(mg.jvp(mg.grad(rosenbrock), (X,), (X,))[1], optimize.rosen_hess_prod(X, X))


def test_they_plug_into_scipy():
    both, hessian = mg.value_and_grad(rosenbrock), mg.hessian(rosenbrock)
    result = optimize.minimize(both, X, jac=True, hess=hessian, method="trust-exact")
    assert_allclose(result.x, 1, atol=1e-4)


def test_any_order():
    f = np.sin
    for n in range(1, 7):
        f = mg.grad(f)
        assert f(0.3) == pytest.approx(math.sin(0.3 + n * math.pi / 2))


def test_an_inner_variable_is_not_confused_with_a_captured_one():
    assert mg.grad(lambda x: x * mg.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert mg.grad(lambda x: x * mg.grad(lambda y: x * y)(x))(3.0) == 6
    assert mg.grad(lambda x: mg.jvp(lambda y: x * y * y, (x,), (x,))[1])(2.0) == 24
    assert mg.grad(lambda x, y: x * y * y, (0, 1))(*[Value(3.0)] * 2) == (9, 18)


def test_numpy_in_numpy_out_and_values_in_values_out():
    w = Value(2.0)
    slope = mg.grad(lambda x: w * x * x)
    assert type(mg.grad(lambda x: 2 * x * x)(3)) is np.float64
    x = Value(3.0)
    penalty = slope(x) ** 2
    assert (w.grad, x.grad) == (0, 0)
    penalty.backward()
    assert (w.grad, x.grad) == (144, 96)
    with mg.no_grad():
        assert (slope(3), type(slope(3))) == (12, np.float64)


def test_nested_arguments_and_aux():
    Pair = namedtuple("Pair", "a b")

    def f(scale, p):
        return scale * (p["w"] @ p["w"] + p["more"][0].a), {"w": p["w"] * 2, "note": "hi"}

    p = {"w": np.array([1, 2]), "more": [Pair(1.0, np.ones(2, np.float32)), None]}
    (y, aux), slopes = mg.value_and_grad(f, -1, has_aux=True)(3, p)
    assert (y, aux["note"], slopes["more"][0].a, slopes["more"][1]) == (18, "hi", 3, None)
    assert_array_equal(aux["w"], np.array([2.0, 4.0]), strict=True)
    assert_array_equal(slopes["w"], [6, 12])
    assert_array_equal(slopes["more"][0].b, np.zeros(2, np.float32), strict=True)


def test_a_plain_array_in_aux_stays_plain_when_compiled():
    compiled = mg.jit(mg.grad(lambda w, n: (w * w, n), has_aux=True))
    assert_array_equal(compiled(mg.constant(1.0), np.arange(2))[1], np.arange(2), strict=True)


def test_results_are_the_callers_own():
    a, b = mg.grad(lambda a, b: (a + b).sum(), (0, 1))(np.ones(5000), np.ones(5000))
    a[:] = 7
    assert_array_equal(b, 1)


def test_jacobian_and_hessian_blocks():
    A, x = np.arange(6.0).reshape(2, 3), np.array([1.0, 2.0, 3.0])
    blocks = mg.jacobian(lambda A, x: {"y": A @ x}, (0, 1))(A, x)["y"]
    assert_array_equal(blocks[0], np.einsum("ij,k->ijk", np.eye(2), x))
    assert_array_equal(blocks[1], A)
    hessian, aux = mg.hessian(lambda a, b: (a * a * b, b), (0, 1), has_aux=True)(2.0, 3.0)
    assert (hessian, aux) == (((6, 4), (4, 0)), 3)
    assert mg.jacobian(lambda x: x[:0])(x).shape == (0, 3)


def test_constant_and_identity_functions():
    assert mg.grad(lambda x: 3.0)(1.0) == 0
    assert mg.grad(lambda x: x)(1.0) == 1
    assert mg.jvp(lambda x: (x, 3.0), (1.0,), (2.0,)) == ((1, 3), (2, 0))
    assert mg.grad(lambda x: x * x if x > 0 else -x)(3.0) == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mg.grad(np.sin)(X), r"scalar.*shape \(5,\)"),
        (lambda: mg.grad(np.sin, 1)(X), "argnums is 1"),
        (lambda: mg.grad(lambda x: None)(X), "None"),
        (lambda: mg.grad(np.sum, has_aux=True)(X), "pair"),
        (lambda: mg.jvp(np.sin, X, X), "tuples"),
        (lambda: mg.jvp(np.sin, (X,), (1.0,)), r"tangent must have shape \(5,\)"),
        (lambda: mg.jvp(np.add, (X, X), (X,)), "2 primals, but 1 tangents"),
        (lambda: mg.vjp(np.sin, X)[1](X[:2]), "cotangent"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def in_place(v):
    total = np.zeros(2)
    total += v


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (np.fft.fft, "np.fft.fft"),
        (np.spacing, "np.spacing"),
        (np.unique, "np.unique"),
        (np.maximum.accumulate, "np.maximum.accumulate"),
        (in_place, "out="),
        (lambda v: np.exp(v, out=np.zeros(2)), "out="),
        (lambda v: mg.exp(v, out=np.zeros(2)), "out="),
        (lambda v: np.exp(v, where=[True, False]), "where="),
        (lambda v: np.sum(v, where=[True, False]), "where="),
        (lambda v: np.sum(v, 0, None, np.zeros(())), "out="),
        (lambda v: np.dot(v, v, np.zeros(())), "out="),
        (lambda v: np.clip(v, 0, 1, np.zeros(2)), "out="),
        (lambda v: np.argmax(v, 0, np.zeros((), int)), "out="),
        (lambda v: np.concatenate([v, v], out=np.zeros(4)), "out="),
        (lambda v: np.einsum("i,i", v, v, out=np.zeros(())), "out="),
        (lambda v: np.max(v, initial=5), "initial="),
        (lambda v: np.pad(v, 1, "mean"), "mean"),
    ],
)
def test_what_is_unsupported_is_named(call, name):
    with pytest.raises(TypeError, match=rf"{name}.*mg\.primitive"):
        call(Value([1, 2]))


def test_numpys_spellings():
    v = Value([[1, 2], [3, 5]])
    assert np.sum(v, 1, None, None, True).shape == np.var(v, 1, None, None, 1, True).shape == (2, 1)
    assert_array_equal(np.add.reduce(v).data, [4, 7])
    assert_array_equal(np.amax(a=v, axis=0, out=None).data, [3, 5])
    assert (np.shape(v), np.ndim(v), np.size(v)) == ((2, 2), 2, 4)
    assert_array_equal(np.unique(v.argmax(1)), [1])  # no gradient is lost, so NumPy may have it


@mg.primitive(lambda g, y, x, n: g * y / (n * x), elementwise=True)
def root(x, n=3):
    return x ** (1 / n)


@mg.primitive(lambda g, y, x: g * math.cos(x.item()))
def opaque_sin(x):
    return math.sin(x)


def test_a_primitive_is_an_op_like_any_other():
    assert mg.gradcheck(lambda x: root(x, n=5) * root(x), X)
    assert root(Value(np.float32(8))).dtype == np.float32
    assert_allclose(mg.jit(mg.grad(root))(27.0), 1 / 27)


def test_a_primitive_takes_keyword_only_settings():
    @mg.primitive(lambda g, y, x, by: g * by)
    def scaled(x, *, by=2):
        return x * by

    assert mg.value_and_grad(scaled)(1.0) == (2, 2)
    assert mg.value_and_grad(scaled)(1.0, by=5) == (5, 5)


def test_a_ufunc_can_be_a_primitive():
    assert mg.gradcheck(mg.primitive(lambda g, y, x: g * y * special.psi(x))(special.gamma), X)


def test_a_primitive_keeps_the_arrays_inside_its_settings():
    scaled = mg.primitive(lambda g, y, x, by: g * by[0])(lambda x, by: x * by[0])
    x, by = Value([1, 1]), (np.array([2.0, 3.0]),)
    y = scaled(x, by).sum()
    by[0][:] = 0
    y.backward()
    assert_array_equal(x.grad, [2, 3])


def test_a_rule_that_cannot_be_traced_fails_loudly_at_second_order():
    assert mg.grad(opaque_sin)(0.0) == 1
    with pytest.raises(TypeError, match="opaque_sin cannot be traced"):
        mg.grad(mg.grad(opaque_sin))(0.0)
    with pytest.warns(UserWarning, match="opaque_sin cannot be traced"):
        assert mg.jit(mg.grad(opaque_sin))(0.0) == 1


def test_a_primitive_cannot_corrupt_the_graph():
    @mg.primitive(lambda g, y, x: g.sum())
    def vandal(x):
        x += 1
        return x

    with pytest.raises(ValueError, match="read-only"):
        vandal(Value([1, 2]))
    with pytest.raises(ValueError, match=r"shape \(\) for an input of shape \(2,\)"):
        mg.primitive(lambda g, y, x: g.sum())(lambda x: x)(Value([1, 2])).sum().backward()


def test_gradcheck_catches_a_wrong_rule_at_either_order():
    wrong = mg.primitive(lambda g, y, x: g * x)(lambda x: x * x)
    with pytest.raises(AssertionError, match=r"the gradient disagrees(.|\n)*\[0\]"):
        mg.gradcheck(wrong, X)
    frozen = mg.primitive(lambda g, y, x: g * 2 * mg.stop_gradient(x))(lambda x: x * x)
    assert mg.gradcheck(frozen, X, order=1)
    with pytest.raises(AssertionError, match="second derivative"):
        mg.gradcheck(frozen, X)


def test_gradcheck_catches_a_rule_that_forgets_the_upstream_gradient():
    with pytest.raises(AssertionError, match="the gradient disagrees"):
        mg.gradcheck(mg.primitive(lambda g, y, x: 2 * x)(lambda x: x * x), 3.0)


@pytest.mark.parametrize(
    ("f", "slope", "x"),
    [
        (lambda x: np.exp(x).sum(), np.exp, np.array([20.0, 0.0])),
        (lambda x: np.log(x).sum(), np.reciprocal, np.array([1e-7, 1.0])),
        (np.sin, np.cos, 1e5),
        (lambda x: 1e9 + x * x, lambda x: 2 * x, 1.0),
        (lambda x: 1e-7 * x * x, lambda x: 2e-7 * x, 1.0),
    ],
)
@np.errstate(invalid="ignore")
def test_gradcheck_tells_right_from_wrong_at_any_scale(f, slope, x):
    assert mg.gradcheck(f, x)
    assert mg.gradcheck(f, x, gradients=slope(x))
    for factor in 0, 1.1:
        with pytest.raises(AssertionError):
            mg.gradcheck(f, x, gradients=slope(x) * factor)


def test_gradcheck_takes_a_function_that_needs_values():
    assert mg.gradcheck(lambda x: x.tanh().sum(), X)


def test_gradcheck_names_the_parameter_and_entry_derived_wrongly():
    def f(p):
        return float(np.sum(p["w"] ** 2) + p["b"])

    p = {"w": np.array([[1.0, 2.0]]), "b": 0.0}
    assert mg.gradcheck(f, p, gradients={"w": [[2, 4]], "b": 1})
    with pytest.raises(AssertionError, match=r"p\['w'\]\[0, 1\]: 5, but differences give 4$"):
        mg.gradcheck(f, p, gradients={"w": [[2, 5]], "b": 1})
