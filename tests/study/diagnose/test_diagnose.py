"""Faults are planted, and `diagnose` must find them."""

import inspect

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value

X = np.random.default_rng(0).normal(size=(32, 8))


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def masked_scores(x):
    return mg.softmax(x + mg.constant([0, -np.inf]))


@pytest.mark.parametrize(
    ("f", "x", "phase", "op"),
    [
        (lambda x: mg.sqrt(x * x), 0.0, "backward", "sqrt"),
        (lambda x: mg.sqrt(x) ** 2, 0.0, "backward", "sqrt"),
        (lambda x: mg.exp(mg.log(x - 2) * 3), 1.0, "forward", "log"),
        (lambda x: mg.log(x) * 0, 0.0, "forward", "log"),
        (lambda x: 1 / x + mg.log(x), 0.0, "forward", "divide"),
        (lambda x: 1 / (1 + mg.exp(-x)), -1000.0, "forward", "exp"),  # the result is finite
        (lambda x: (-2.0) ** x, 2.0, "backward", "power"),
        (lambda x: x * 1e308 + x * 1e308, 0.1, "sum", None),
        (lambda x: x * 2, np.nan, "input", None),
        (lambda x: x @ np.array([1, np.inf]), [1.0, 2.0], "input", None),
        (lambda x: (x + np.zeros(4)).sum() * 1e308, 0.0, "backward", "add"),
        (lambda x: sum(mg.sqrt(x[i]) for i in (0, 5)), np.arange(2000.0), "backward", "sqrt"),
        # An older infinity or NaN that does no harm is not blamed.
        (lambda x: mg.log(mg.where(x > 0, mg.sqrt(x), x)).sum(), [-1.0, 4.0], "forward", "log"),
        (lambda x: mg.where(x > 0, mg.sqrt(x), 1 / (x + 1)).sum(), [-1.0, 4], "forward", "divide"),
        (lambda x: mg.log(masked_scores(x)).sum(), [1.0, 2.0], "forward", "log"),
        (
            lambda x: mg.softmax(mg.constant([0, -np.inf]) + x**0.5)[0],
            [-1.0, 1],
            "forward",
            "power",
        ),
        (lambda x: x**0.5 + mg.sqrt(mg.relu(x - 1)), 0.0, "backward", "power"),
    ],
)
def test_blame(f, x, phase, op):
    x = Value(x)
    found = mg.diagnose(f(x))
    assert (found.fault.phase, found.fault.op) == (phase, op)
    assert not found.ok and found.fault.summary in str(found)
    assert not np.any(x.grad)


def test_the_report_names_the_entry_the_operands_and_the_line():
    top, bottom = Value([[1.0, 2.0], [3.0, 4.0]]), Value([5.0, 0.0])
    with mg.debug():
        loss, line = (top / bottom).sum(), inspect.currentframe().f_lineno
    report = str(mg.diagnose(loss))
    assert "At [0, 1], and at 1 more of 4 entries" in report
    assert "Operands: top = 2; bottom = 0" in report
    assert f'{__file__}", line {line}\n    loss, line = (top / bottom)' in report
    assert "mg.debug()" in str(mg.diagnose((top / bottom).sum()))


def test_a_nan_in_the_data_is_found_in_the_data():
    rows = X.copy()
    rows[3, 2] = np.nan
    for loss in mg.nn.MLP(8, [4, 1])(rows).sum(), (rows @ Value(np.ones(8))).sum():
        found = mg.diagnose(loss)
        assert (found.fault.phase, found.fault.entry) == ("input", (3, 2))
        assert "In rows" in str(found)


def test_a_harmless_nan_is_only_mentioned():
    x = Value(-1.0)
    found = mg.diagnose(mg.where(x > 0, mg.sqrt(x), x))
    assert found.ok and "Harmless: sqrt gave NaN" in str(found)


def test_the_picture_marks_the_fault():
    x = Value(0.0)
    assert "derivative of sqrt" in mg.diagnose(mg.sqrt(x * x)).draw().source


def test_vanishing_follows_the_closed_form():
    h = Value(0.0)
    for _ in range(10):
        h = mg.sigmoid(h) - 0.5  # stays at 0, where the slope is ¼
    found = mg.diagnose(h)
    assert [x.gradient for x in found.layers] == pytest.approx(0.25 ** np.arange(10, 0, -1))
    assert [x.number for x in found.vanishing] == [1, 2, 3, 4, 5, 6]
    assert "layers 1–6 of 10" in str(found) and "0.25 from sigmoid and 1 from the" in str(found)


def test_exploding_without_activations():
    W, h = Value(10 * np.eye(8)), X
    for _ in range(6):
        h = h @ W
    found = mg.diagnose(h.sum())
    assert [x.gradient for x in found.layers] == pytest.approx(16 * 10.0 ** np.arange(5, -1, -1))
    assert [x.number for x in found.exploding] == [1, 2] and not found.vanishing


def test_networks():
    def diagnosis(depth, activation):
        net = mg.FeedForwardNetwork(8, [8] * depth, activation=activation, seed=0)
        return mg.diagnose(net.loss(X, X[:, 0]))

    assert diagnosis(2, "sigmoid").ok and diagnosis(10, "tanh").ok
    assert len(diagnosis(40, "sigmoid").vanishing) > 30


def test_dead_relus():
    net = mg.FeedForwardNetwork(8, [5], activation="relu", seed=0)
    assert mg.diagnose(net.loss(X, X[:, 0])).ok
    net.layers[0].bias.data[[1, 4]] = -100
    found = mg.diagnose(net.loss(X, X[:, 0]))
    assert [tuple(dead) for dead in found.dead] == [("o1", [1, 4], 5, 32)]
    assert "2 of 5 units off for all 32 rows (1, 4)" in str(found)
    assert mg.diagnose(net.loss(X[:1], X[:1, 0])).ok  # one row proves nothing
    images = Value(np.ones((2, 3, 4, 4)) * np.reshape([1, -1, 1], (3, 1, 1)))
    assert mg.diagnose(mg.relu(images).sum()).dead[0].units == [1]
    assert "every unit is off" in str(mg.diagnose(mg.Neuron(-1, 0, "relu").loss(1, 1)))


@pytest.mark.parametrize("width", [8, 64])
def test_a_new_relu_network_is_ok_and_a_dying_one_is_not(width):
    mg.nn.manual_seed(0)
    model = mg.nn.MLP(8, [width] * 4 + [1])
    found = mg.diagnose(model(X).sum())
    assert found.dead and found.ok and "Try" not in str(found)
    model.layers[2].bias.data[width // 10 :] = -100
    found = mg.diagnose(model(X).sum())
    assert not found.ok and "Try: leaky_relu" in str(found)
    assert max(found.dead, key=lambda dead: len(dead.units)).name == "layers.2.weight"


def test_a_layer_is_named_after_the_weights_before_it():
    model = mg.nn.MLP(8, [4, 4, 1])
    scores = model(X)
    found = mg.diagnose(scores.sum())
    assert [x.name for x in found.layers] == ["layers.0.weight", "layers.1.weight", "scores"]


def test_advice_fits_the_argument_and_made_up_names_are_defined():
    x = Value([1.0, 2.0])
    assert "1e-12" in str(mg.diagnose(mg.log(x - 1).sum()))
    report = str(mg.diagnose((lambda d: mg.log(d) * d)(x - 2).sum()))
    assert "is negative" in report and "1e-12" not in report and "where v1 = x − 2" in report


def test_a_model_s_output_needs_no_sum():
    model = mg.nn.Sequential(mg.nn.Linear(8, 4, rng=0), mg.log, mg.nn.Linear(4, 2, rng=0))
    assert mg.diagnose(model(X)).fault.op == "log"


def test_a_gradient_lost_in_relus_is_not_blamed_on_small_weights():
    rows = np.random.default_rng(0).normal(size=(64, 3))
    net = mg.FeedForwardNetwork(3, [8, 8], activation="relu", seed=0)
    net.layers[1].bias.data[:7] = -9  # and the eighth unit is seldom on
    diagnosis = mg.diagnose(net.loss(rows, rows @ [1, 2, 3]))
    assert diagnosis.vanishing and "relu is off nearly everywhere" in str(diagnosis)
