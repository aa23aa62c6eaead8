"""The simplified gradient: what the textbook ends with, and only where that is true."""

import subprocess
import sys

import numpy as np
import pytest
from printed import check_steps

import minigrad as mg
from minigrad import Value
from minigrad.study.maths.closed_form import closed_form
from minigrad.study.maths.formula import combine, literal, symbol


def simplified(*_values):
    """The equations under "Simplified", as text by name, after all have been worked out."""
    explanation = mg.explain(*_values, digits=9)
    assert check_steps(explanation.steps)
    count = len(explanation.steps) - len(mg.explain(*_values, simplify=False).steps)
    assert ("Simplified" in str(explanation)) == bool(count)
    return {
        s.name.text: " ".join([s.forms[0].text, *s.notes]) for s in explanation.steps[::-1][:count]
    }


@pytest.mark.parametrize("sigmoid", [mg.sigmoid, lambda z: 1 / (1 + mg.exp(-z))])
@pytest.mark.parametrize("target", [0.0, 0.3, 1.0])
def test_sigmoid_with_cross_entropy(sigmoid, target):
    w, x, t = Value(0.5), mg.constant(1.5), mg.constant(target)
    z = w * x
    y = sigmoid(z)
    E = -(t * mg.log(y) + (1 - t) * mg.log(1 - y))
    assert simplified(E, z) == {"∂E/∂z": "y − t"}
    assert simplified(E, w) == simplified(E) == {"∂E/∂w": "(y − t)·x"}


@pytest.mark.parametrize("given", [mg.constant, np.array])
def test_logistic_regression_on_a_batch(given):
    w, X = Value([0.5, -1.0]), mg.constant([[1, 2], [0, 1], [1, 1]])
    t = given([0.0, 1.0, 1.0])
    z = X @ w
    y = mg.sigmoid(z)
    E = -(t * mg.log(y) + (1 - t) * mg.log(1 - y)).mean()
    assert simplified(E, w) == {"∂E/∂z": "(y − t)/3", "∂E/∂w": "Xᵀ·((y − t)/3)"}


def written_out(z):
    e = mg.exp(z)
    return e / e.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("softmax", [mg.softmax, written_out])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([0, 1, 0], "p − y This needs Σ(y) = 1, which holds here."),
        ([[0.5, 0.5, 0], [0, 0, 1]], "p − y This needs Σ₁(y) = 1, which holds here."),
        ([0, 1, 1], "p·Σ(y) − y"),
        ([[0, 1, 0], [0, 1, 1]], "p ⊙ Σ₁(y) − y"),
    ],
)
def test_softmax_with_cross_entropy(softmax, labels, expected):
    y = mg.constant(labels)
    z = Value(np.random.default_rng(0).normal(size=y.shape))
    p = softmax(z)
    L = -(y * mg.log(p)).sum()
    assert simplified(L, z)["∂L/∂z"] == expected


@pytest.mark.parametrize("dtype", [int, float])
def test_targets_that_numpy_has_cast_or_negated_keep_their_name(dtype):
    z, t = Value([0.5, -1.0, 2.0]), np.array([0, 1, 0], dtype)
    p = mg.softmax(z)
    for L in -np.sum(t * mg.log(p)), np.sum(-t * mg.log(p)), -t @ mg.log(p):
        assert simplified(L, z)["∂L/∂z"] == "p − t This needs Σ(t) = 1, which holds here."
    y = mg.sigmoid(z)
    E = np.mean(-t * mg.log(y) - (1 - t) * mg.log(1 - y))
    assert simplified(E, z)["∂E/∂z"] == "(y − t)/3"


@pytest.mark.parametrize("t", [0.3, 0.5, 0.95])
def test_a_target_that_is_a_plain_number_stays_a_decimal(t):
    w, x = Value(0.5), mg.constant(1.5)
    y = mg.sigmoid(w * x)
    E = -(t * mg.log(y) + (1 - t) * mg.log(1 - y))
    assert simplified(E, w) == {"∂E/∂w": f"(y − {t})·x"}


def test_pythons_own_sum_over_a_vector():
    z, y = Value([0.5, -1.0, 2.0]), mg.constant([0, 1, 0])
    p = mg.softmax(z)
    L = -sum(y * mg.log(p))
    assert simplified(L, z)["∂L/∂z"].startswith("p − y This needs")
    assert "scatter" not in str(mg.explain(L, z))
    squares = z * z
    for partial in squares[0] + squares[1] + squares[1], squares[0] + squares[1] - squares[2]:
        assert check_steps(mg.explain(partial, z, digits=9).steps)


def test_labels_that_are_a_plain_list():
    z = Value([0.5, -1.0, 2.0])
    p = mg.softmax(z)
    L = -([0, 1, 0] * mg.log(p)).sum()
    assert simplified(L, z)["∂L/∂z"].startswith("p − [0, 1, 0] This needs")


def test_a_quotient_cancels():
    a, b = Value(2.0), Value(3.0)
    L = -mg.log(a / b)
    assert simplified(L, b) == {"∂L/∂b": "1/b"}
    assert simplified(L, a) == {"∂L/∂a": "−1/a"}


def test_there_is_none_where_the_engine_gives_another_number():
    x = Value(0.0)
    assert "Simplified" not in str(mg.explain(mg.sqrt(x) ** 2, x))  # NaN, though √x/√x is 1
    a = symbol("a", 2.0)
    assert closed_form(combine("/", a, a), 1.0, {}).formula == literal(1)
    assert closed_form(combine("/", a, a), 1.001, {}) is None


def test_the_work_is_bounded():
    xs = [Value(0.1 * i + 1, f"x{i}") for i in range(8)]
    y = (sum(xs) ** 12 / (xs[0] + xs[1] * xs[2] + xs[3]) ** 11).named("y")
    assert simplified(y, xs[0]) == {}


def test_sympy_is_loaded_only_when_something_may_cancel():
    program = (
        "import sys, minigrad as mg\n"
        "w = mg.Value(0.5); z = w * 1.5; y = mg.sigmoid(z); E = (y - 1) ** 2 / 2\n"
        "mg.explain(E, w), mg.explain(-mg.log(w / (w + 1)), w, simplify=False)\n"
        "assert 'sympy' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("softmax", [mg.softmax, written_out])
def test_a_picked_probability_under_a_log(softmax):
    z = Value([1.0, 2.0, 3.0])
    p = softmax(z)
    L = -mg.log(p[1])
    assert simplified_text(L, z) == "p − onehot"
    z = Value([[1.0, 2.0, 3.0], [0.0, 1.0, 0.0]])
    p = softmax(z)
    L = -mg.log(p[np.arange(2), [2, 0]]).mean()
    assert simplified_text(L, z) == "(p − onehot)/2"
    assert "onehot is 1 at the entries that p[" in str(mg.explain(L, z))


def test_an_entry_that_is_picked_twice_is_no_one_hot():
    z = Value([1.0, 2.0, 3.0])
    p = mg.softmax(z)
    L = -mg.log(p[[1, 1]]).sum()
    assert "onehot" not in str(mg.explain(L, z))


def simplified_text(*_values):
    last = mg.explain(*_values).steps[-1]
    assert check_steps([last])
    return last.forms[0].text
