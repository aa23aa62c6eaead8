"""Faults that are no NaN in the result, and advice that fits its cause."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value, nn

X = np.random.default_rng(0).normal(size=(6, 4))
LABELS = np.array([0, 1, 2, 0, 1, 2])


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("target", [LABELS, np.eye(3)[LABELS]])
def test_a_softmax_fed_into_cross_entropy(target):
    scores = nn.Linear(4, 3)(X)
    assert mg.diagnose(mg.cross_entropy(scores, target)).ok
    assert mg.diagnose(mg.cross_entropy(mg.log_softmax(scores), target)).ok
    found = mg.diagnose(nn.CrossEntropyLoss()(nn.Softmax(-1)(scores).reshape(6, 3), target))
    assert not found.ok and "softmax is fed into cross_entropy" in str(found)


def test_made_up_names_are_defined_in_their_turn():
    model = nn.Sequential(nn.Linear(4, 3), nn.Softmax(-1))
    report = str(mg.diagnose(mg.cross_entropy(model(X), LABELS)))
    assert "where softmax1 = softmax(linear0" in report and "where linear0 = X·" in report


def test_a_sigmoid_fed_into_a_loss_on_logits():
    loss = mg.binary_cross_entropy_with_logits(mg.sigmoid(nn.Linear(4, 1)(X)), LABELS % 2)
    assert "sigmoid is fed into" in mg.diagnose(loss).mistakes[0].summary


def test_a_softmax_over_one_output():
    scores = nn.Linear(4, 1)(X)
    for loss in mg.mse_loss(mg.softmax(scores), LABELS), mg.log_softmax(scores):
        assert "over one output" in str(mg.diagnose(loss))
    assert mg.diagnose(mg.softmax(scores, axis=0)[0]).ok
    one_token = Value(X[:1])
    assert not mg.diagnose(mg.scaled_dot_product_attention(*[one_token] * 3)).mistakes


@pytest.mark.parametrize(
    ("f", "x", "advice"),
    [
        (lambda x: x**2, 1e200, "overflowed"),
        (lambda x: x / 1e-10, 1e300, "overflowed"),
        (lambda x: 1 / x, 1e-200, "overflowed"),
        (lambda x: 1 / x, 0.0, "away from 0"),
        (mg.log, -1e-7, "why its argument is negative"),
        (mg.log, [1.0, 0.0], "1e-12"),
        (mg.arcsin, 2.0, "why its argument is not between"),
        (mg.exp, 1000.0, "logsumexp"),
        (mg.cosh, 1000.0, "overflowed"),
    ],
)
def test_advice_fits_the_cause(f, x, advice):
    assert advice in str(mg.diagnose(f(Value(x)))).partition("Try: ")[2].partition("\n")[0]


def test_an_overflow_that_leaves_a_finite_but_wrong_result():
    x = Value([1e20], dtype=np.float32)
    found = mg.diagnose(x / mg.sqrt((x * x).sum()))
    assert found.fault.op == "multiply" and "finite but wrong" in str(found)
    for harmless in mg.where(x > 0, x, x * x), mg.minimum(x * x, 5):
        found = mg.diagnose(harmless)
        assert found.fault is None and "Harmless" in str(found)


@pytest.mark.parametrize("name", ["abs", "norm"])
def test_a_nan_in_a_hessian_at_a_kink(name):
    def f(x):
        return ((mg.abs if name == "abs" else mg.linalg.norm)(x) ** 2).sum()

    x = Value([0.0, 0.0])
    assert np.isnan(mg.hessian(f)(x.data)).any()
    first, second = mg.diagnose(f(x)), mg.diagnose(mg.gradients(f(x), x))
    assert first.ok and not second.ok and not second.vanishing
    assert all(f"are NaN here: {name} is at a kink" in str(found) for found in (first, second))
    assert "kink" not in str(mg.diagnose(f(x + 1))) + str(mg.diagnose(mg.relu(x) ** 2))
