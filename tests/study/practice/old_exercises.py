"""The programs whose worksheets version 0.1.0 saved in the folder beside this file."""

import numpy as np

import minigrad as mg
from minigrad import Value


def neuron():
    w, b = Value(0.5), Value(-0.25)
    x, t = mg.constant(1.5), mg.constant(1.0)
    z = w * x + b
    y = mg.sigmoid(z)
    E = (y - t) ** 2 / 2
    return mg.worksheet(E)


def layers():
    W1, b1 = Value([[0.1, 0.2], [0.3, -0.4], [0.5, 0.6]]), Value([0.1, 0.0, -0.1])
    W2 = Value([[0.1, 0.2, 0.3], [0.4, -0.5, 0.6], [0.7, 0.8, -0.9]])
    x = mg.constant([1.0, 2.0])
    E = ((mg.sigmoid(W2 @ mg.tanh(W1 @ x + b1)) - 1) ** 2).sum()
    return mg.worksheet(E)


def loop():
    w, θ = Value(0.5), Value(0.3)
    h = mg.constant(0.1)
    for x in 1.0, 2.0, -1.0:
        h = mg.tanh(w * h + θ * x)
    y_hat = h * w
    return mg.worksheet(y_hat * y_hat + w)


def modules():
    net = mg.nn.Sequential(mg.nn.Linear(2, 2), mg.nn.GELU(), mg.nn.Linear(2, 1))
    for parameter in net.parameters():
        parameter.data = np.linspace(0.3, 0.9, parameter.size).reshape(parameter.shape)
    x = mg.constant([1.0, -0.5])
    E = mg.mse_loss(mg.silu(net(x)), np.array([0.5]))
    return mg.worksheet(E)


def unnamed():
    return mg.worksheet(mg.exp(Value(0.5) * Value(-1.5) + 1) ** 2, every_op=True)
