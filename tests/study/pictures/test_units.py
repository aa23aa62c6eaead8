"""The units view draws the network that ran, or refuses."""

import re

import numpy as np
import pytest
from drawing import frames, parsed, scalar_mlp, shown, texts
from printed import holds

import minigrad as mg
from minigrad import Value, constant, nn


def network(loss, **options):
    return mg.draw(loss, view="units", **options)._layouts.network


def said(loss):
    return [line for frame in frames(mg.draw(loss, view="units")) for line in frame.lines]


def weights(*shape):
    return Value(np.random.default_rng(shape).normal(size=shape))


@pytest.mark.parametrize(
    "layer",
    [
        mg.linear,
        lambda x, W, b: x @ W.T + b,
        lambda x, W, b: W @ x + b,
        lambda x, W, b: b + x @ Value(W.data.T),
        lambda x, W, b: (W @ x.reshape(2, 1) + b.reshape(2, 1)).reshape(2),
        lambda x, W, b: W @ x - Value(-b.data),
    ],
)
def test_units_show_mazurs_numbers(layer):
    x, t = constant([0.05, 0.10]), constant([0.01, 0.99])
    h = mg.sigmoid(layer(x, Value([[0.15, 0.20], [0.25, 0.30]]), Value([0.35, 0.35])))
    o = mg.sigmoid(layer(h, Value([[0.40, 0.45], [0.50, 0.55]]), Value([0.60, 0.60])))
    picture = mg.draw(((t - o) ** 2).sum() / 2, view="units")
    units = shown(picture)
    assert ["h[0]", "0.5933", "δ = 0.00877"] in units
    assert ["o[1]", "0.7729", "δ = −0.0381"] in units
    words = " ".join(texts(picture.svg()))
    for pair in "0.15 0.000439", "0.25 0.000498", "0.4 0.0822", "0.45 0.0827", "bias 0.6 0.138":
        assert pair in words


@pytest.mark.parametrize(
    ("make", "widths", "rows"),
    [
        (
            lambda: weights(2, 3) @ mg.tanh(weights(3, 2) @ Value([[1], [2]]) + weights(3, 1)),
            "232",
            1,
        ),
        (lambda: mg.tanh(weights(3, 2) @ constant(np.ones((2, 4)))), "23", 4),
        (lambda: mg.tanh(weights(2, 3).T @ constant([[1], [2]])), "23", 1),
        (lambda: mg.tanh(np.ones((5, 2)) @ weights(2, 3)) @ weights(3, 1), "231", 5),
        (lambda: weights(3) @ mg.tanh(weights(3, 2) @ np.ones(2)), "231", 1),
        (lambda: (weights(1, 3) * 2) @ mg.tanh(weights(3, 2) @ np.ones(2)), "231", 1),
        (lambda: nn.MLP(2, [3, 1], activation="gelu")(np.ones((4, 5, 2))), "231", 20),
    ],
)
def test_the_widths_are_those_of_the_network_that_ran(make, widths, rows):
    found = network(make().sum())
    assert ("".join(map(str, found.widths)), found.rows) == (widths, rows)
    for layer in found.layers:
        net = layer.inputs.value @ layer.weights.value.T + (
            layer.biases.value if layer.biases else 0
        )
        np.testing.assert_allclose(layer.net.value, net)
        np.testing.assert_allclose(layer.weights.grad, layer.net.grad.T @ layer.inputs.value)


@pytest.mark.parametrize(
    ("make", "biases", "outputs"),
    [
        (lambda x, W: mg.sigmoid(W @ x - Value([5, 10])), [-5, -10], [0.5, 0.731]),
        (lambda x, W: mg.tanh(W @ x + np.array([-5, -10])), [-5, -10], [0, 0.762]),
        (lambda x, W: mg.linear(x, W, np.array([-5, -10])), [-5, -10], [0, 1]),
        (lambda x, W: mg.softmax(W @ x), None, [0.00247, 0.998]),
        (lambda x, W: mg.silu(W @ x), None, [4.967, 11]),
        (lambda x, W: 1 / (1 + mg.exp(-(W @ x))), None, [0.9933, 1]),
        (lambda x, W: (W @ x + constant([-1, -1])) ** 2, None, [5, 11]),
        (lambda x, W: mg.exp(-(W @ x)), None, [5, 11]),
    ],
)
def test_the_last_layer_ends_where_the_loss_begins(make, biases, outputs):
    (layer,) = network(make(constant([1, 2]), Value([[1, 2], [3, 4]])).sum()).layers
    assert (layer.biases and layer.biases.value.tolist()) == biases
    np.testing.assert_allclose(layer.out.value[0], outputs, rtol=2e-3)


def frozen_first_layer(x, W):
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))
    model[0].requires_grad_(False)
    return model(x)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (frozen_first_layer, "0.weight is frozen"),
        (lambda x, W: weights(2, 2) @ (h := mg.tanh(W @ x)) + h + x, "skip"),
        (lambda x, W: weights(2, 2) @ (h := mg.tanh(W @ x)) + h, "skip"),
        (lambda x, W: weights(2, 2) @ mg.tanh(W @ x) + x, "skip"),
        (lambda x, W: mg.tanh(np.eye(2) @ W + Value([[10], [20]])), "row to row"),
        (lambda x, W: nn.LayerNorm(2)(W @ x), "trained too"),
        (lambda x, W: weights(2, 2) @ (mg.tanh(W @ x) * constant([1, 0])), "more than a bias"),
        (lambda x, W: weights(2, 2) @ mg.tanh(W @ x)[::-1], "not the inputs"),
        (lambda x, W: W @ (x * Value(2.0)), "trained too"),
        (lambda x, W: mg.tanh(W @ x) * mg.tanh(weights(2, 2) @ x), "more than|not the inputs"),
        (lambda x, W: nn.Conv2d(1, 1, 2)(np.ones((1, 1, 3, 3))), "no dense layer"),
        (lambda x, W: mg.FeedForwardNetwork(784, [256], 10)(np.ones((1, 784))), "784-256-10"),
    ],
)
def test_what_units_cannot_show_is_refused(make, reason):
    with pytest.raises(ValueError, match=reason):
        network(make(constant([1.0, 2.0]), Value([[1, 2], [3, 4]])).sum())


def test_a_weight_that_is_used_elsewhere_says_so():
    W = Value([[1.0, 2.0]])
    loss = (W @ constant([1, 2])).sum() + (W**2).sum()
    assert "x[0] → o[0]: 1 × 1 + 2 = 3 (the last term is from its other uses)" in said(loss)
    assert "used elsewhere" in mg.draw(loss, view="units").source


def test_an_activation_shows_all_its_arguments_and_its_kink():
    x = constant([1, 2])
    assert "o[0] = clip(11, 0, 6) = 6" in said(mg.clip(Value([[3, 4]]) @ x, 0, 6).sum())[2]
    assert any("relu has no derivative" in s for s in said(mg.relu(Value([[2, -1]]) @ x).sum()))


def test_each_equation_holds_for_its_printed_numbers():
    h = mg.sin(Value([[1.00001, 0.5], [1, 0.5]]) @ constant([1000, 2.5]))
    lines = said((Value([[1.00001, -1]]) @ h + Value([0.123456])).sum())
    equations = [part for line in lines for part in re.split(";|:", line) if part.count("=") > 1]
    assert len(equations) > 6
    assert all(map(holds, equations))


def test_units_show_one_row_of_a_batch():
    net, X, y = mg.FeedForwardNetwork(2, [3], seed=0), np.eye(2), np.array([1.0, -1.0])
    delta = (net.predict(X).ravel() - y) / 2  # the loss is a mean over two rows
    unit = shown(mg.draw(net.loss(X, y), view="units", row=1))[-1]
    assert parsed(unit[-1].removeprefix("δ = ")) == pytest.approx(delta[1], rel=6e-3)
    for row in 2, 0.5:
        with pytest.raises(ValueError, match=f"row={row} is not in this batch of 2"):
            mg.draw(net.loss(X, y), view="units", row=row)


def test_output_units_take_no_name_that_means_something_else():
    o = Value([[1.0, 2.0]]) @ constant([1, 2])
    assert network(mg.tanh(o).sum()).names[1] == ["o′[0]"]


@pytest.mark.parametrize("wrap", [float, constant, Value])
def test_an_mlp_of_scalars_is_drawn_as_units(wrap):
    layers, loss = scalar_mlp([3, 4, 4, 1], rows=4, wrap=wrap)
    picture = mg.draw(loss)
    assert picture.view == "units"
    found = picture.figure.network
    assert (found.widths, found.rows) == ([3, 4, 4, 1], 4)
    loss.backward()
    for units, layer in zip(layers, found.layers, strict=True):
        np.testing.assert_allclose(layer.weights.grad, [[w.grad for w in u[1:]] for u in units])
        np.testing.assert_allclose(layer.biases.value, [u[0].data for u in units])
        assert not layer.from_elsewhere.any()


def test_scalars_with_a_missing_connection_are_refused():
    x1, x2 = constant(1.0), constant(2.0)
    h1, h2 = mg.tanh(Value(1) * x1 + Value(2) * x2), mg.tanh(Value(3) * x1)
    with pytest.raises(ValueError, match="all of the layer before"):
        network(Value(4) * h1 + Value(5) * h2)
