"""The layers of a graph: which operand is the weight, and where sum and activation end."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value, nn
from minigrad.study.record.layers import activation_formula, layers_of
from minigrad.study.record.record import Record

T = np.array([1.0, 0.0, 1.0])


def described(root):
    record = Record(root, seed=np.ones(root.shape))
    return [
        (
            layer.depth,
            len(layer.products),
            len(layer.offsets),
            str(activation_formula(record, layer)),
        )
        for layer in layers_of(record)
    ]


@pytest.mark.parametrize(
    ("f", "offsets", "activation"),
    [
        (lambda z, b: (mg.sigmoid(z + b) - 1) ** 2, 1, "sigmoid(z)"),
        (lambda z, b: mg.tanh(z - T), 1, "tanh(z)"),
        (lambda z, b: -mg.log(1 / (1 + mg.exp(-z))), 0, "1/(1 + exp(−z))"),
        (lambda z, b: z * mg.sigmoid(z) * T, 0, "z ⊙ sigmoid(z)"),
        (lambda z, b: mg.log(mg.softmax(z))[0], 0, "softmax(z)"),
        (lambda z, b: (z + b - T) ** 2, 1, "z"),
        (lambda z, b: mg.abs(z + -T), 0, "z"),
        (lambda z, b: mg.mse_loss(z + b, T), 1, "z"),
        (lambda z, b: mg.exp(-z).sum(), 0, "z"),
        (lambda z, b: mg.relu(1 - z), 0, "z"),
    ],
)
def test_the_last_layer_ends_where_the_loss_begins(f, offsets, activation):
    z = lambda: Value(np.ones((3, 2))) @ np.ones(2)  # noqa: E731
    assert described(f(z(), Value(np.ones(3)))) == [(1, 1, offsets, activation)]


def test_the_weight_is_told_from_the_input():
    matrix, column = Value(np.ones((2, 3))), Value(np.ones((2, 1)))
    roots = matrix.T @ column, column.T @ matrix, mg.constant(np.ones((4, 2))) @ matrix
    assert all(layers_of(Record(root.sum()))[0].weights[0] is matrix for root in roots)


def test_computed_weights_and_a_recurrence():
    W, U, h = Value(np.eye(2)), Value(np.eye(2)), mg.constant([1.0, 2.0])
    for x in np.eye(2):
        h = mg.tanh((W * np.eye(2)) @ h + U @ x)
    assert described(h) == [(1, 2, 0, "tanh(z)"), (2, 2, 0, "tanh(z)")]


def test_scalar_neurons_stand_side_by_side():
    def neuron(inputs):
        return mg.tanh(sum(Value(0.5) * x for x in inputs) + Value(0.1))

    root = neuron([neuron([1.0, 2.0, 3.0]) for _ in range(2)])
    assert described(root) == [(1, 3, 1, "tanh(z)")] * 2 + [(2, 2, 1, "tanh(z)")]


def test_the_slope_of_an_activation_of_several_ops():
    model = nn.Sequential(nn.Linear(2, 3), nn.SiLU())
    (layer,) = layers_of(Record(model([1.0, 2.0]).sum()))
    z = layer.net.data
    s = 1 / (1 + np.exp(-z))
    np.testing.assert_allclose(layer.slope(), s + z * s * (1 - s))
