"""Derivatives that involve trainable Values: `grad` with captured ones, and `gradients`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import minigrad as mg
from minigrad import Value, nn

SLOPES = {
    "grad": lambda u: mg.grad(u)(3.0),
    "value_and_grad": lambda u: mg.value_and_grad(u)(3.0)[1],
    "jacobian": lambda u: mg.jacobian(u)(3.0),
    "hessian": lambda u: 3 * mg.hessian(u)(3.0),
    "vjp": lambda u: mg.vjp(u, 3.0)[1](1.0)[0],
    "jvp": lambda u: mg.jvp(u, (3.0,), (1.0,))[1],
    "hvp": lambda u: mg.hvp(u, (3.0,), (3.0,)),
}


@pytest.mark.parametrize("name", SLOPES)
def test_a_captured_parameter_keeps_its_gradient(name):
    w = Value(2.0)

    def u(x):
        return w * x**2

    (SLOPES[name](u) + u(3.0)).backward()
    assert w.grad == 15
    with mg.no_grad():
        assert type(SLOPES[name](u)) is np.float64
    w.requires_grad = False
    assert type(SLOPES[name](u)) is np.float64


def test_a_value_and_an_aux_keep_theirs_too():
    w = Value(2.0)
    (y, aux), _ = mg.value_and_grad(lambda x: (w * x, w * w), has_aux=True)(3.0)
    _, only_aux = mg.grad(lambda x: (x * x, w * x), has_aux=True)(10.0)
    (y + aux + only_aux).backward()
    assert w.grad == 3 + 4 + 10


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "CG"])
def test_scipy_is_told_to_add_no_grad(method):
    w = Value([1.0, 2.0])
    both = mg.value_and_grad(lambda x: ((x - w) ** 2).sum())
    with pytest.raises(RuntimeError, match="no_grad"):
        optimize.minimize(both, np.zeros(2), jac=True, method=method)
    with mg.no_grad():
        assert_allclose(optimize.minimize(both, np.zeros(2), jac=True, method=method).x, [1, 2])


X = np.array([[1.0, 2.0], [3.0, 5.0]])


def ignoring(model):
    return lambda w: model(X).sum()


def ignoring_but_for_a_penalty(model):
    return lambda w: model(X).sum() + (w**2).sum()


def loading(model):
    return lambda w: model.load_state_dict({"weight": w}, strict=False) or model(X).sum()


def assigning(model):
    return lambda w: setattr(model.weight, "data", w) or model(X).sum()


@pytest.mark.parametrize(
    "run", [lambda f, w: mg.grad(f)(w), lambda f, w: mg.hessian(f)(w), mg.gradcheck]
)
@pytest.mark.parametrize("spelling", [ignoring, ignoring_but_for_a_penalty, loading, assigning])
def test_the_wrong_spellings_point_to_the_right_ones(run, spelling):
    model = nn.Linear(2, 1, rng=0)
    with pytest.raises((TypeError, ValueError)) as error:
        run(spelling(model), model.weight)
    assert "mg.gradients" in str(error.value)
    assert "nn.functional_call" in str(error.value)


def test_a_copy_of_the_weights_is_no_way_around():
    model = nn.Linear(2, 1, rng=0)
    for weights in model.weight.data, model.state_dict():
        with pytest.raises(ValueError, match="functional_call"):
            mg.grad(ignoring(model))(weights)


def test_a_value_may_be_both_passed_and_captured():
    w = Value(3.0)
    assert mg.grad(lambda x: x * x * w)(w).data == 18
    for x in 3.0, w, w.data:
        assert mg.grad(mg.grad(lambda x: w * x))(x).data == 0


def test_a_pullback_answers_each_call_in_kind():
    _, back = mg.vjp(np.square, 3.0)
    assert [type(back(g)[0]) for g in (1.0, Value(1.0), 1.0)] == [np.float64, Value, np.float64]


def test_a_jacobian_that_reaches_scipy_says_so_too():
    w = Value(2.0)
    jacobian = mg.jacobian(lambda p: p * w - 1)
    with pytest.raises(RuntimeError, match="no_grad"):
        optimize.least_squares(lambda p: p * 2 - 1, [1.0], jac=jacobian)


def test_gradients_are_nested_as_wrt_is_and_touch_no_grad():
    a, b, unused = Value(2.0), Value([1.0, 3.0]), Value([1.0])
    h = a * b
    found = mg.gradients((h * h).sum(), {"a": a, "rest": [b, h, b[1], unused]})
    assert found["a"].data == 40
    assert [g.tolist() for g in found["rest"]] == [[8, 24], [4, 12], 24, [0]]
    assert a.grad == 0


def test_gradients_of_any_order():
    x = Value(2.0)
    y, found = x**3, []
    for _ in range(5):
        y = mg.gradients(y, x)
        found.append(y.data)
    assert found == [12, 12, 6, 0, 0]
    assert mg.gradients(mg.gradients(x + 1, x), x).data == 0


def test_a_gradient_penalty_trains_the_weights():
    w, x = Value([1.0, 2.0]), Value(X)
    (mg.gradients((x @ w).sum(), x) ** 2).sum().backward()
    assert_array_equal(w.grad, [4, 8])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mg.gradients(x * np.ones(2), x), r"root\.sum\(\)"),
        (lambda x: mg.gradients(x * 2, mg.constant(1)), "constant"),
        (lambda x: mg.gradients(x * 2, Value(1)), "not computed from wrt"),
        (lambda x: mg.gradients(x * 2, nn.Linear(1, 1)), r"parameters\(\)"),
        (lambda x: mg.gradients(mg.sin, x), r"mg\.grad"),
        (lambda x: mg.gradients(mg.no_grad()(mg.sin)(x), x), "no_grad"),
    ],
)
def test_misuse_of_gradients_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(Value(1.0))
