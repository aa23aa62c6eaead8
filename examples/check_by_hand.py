"""Backpropagation written by hand, with a classic slip, and `gradcheck` finding it.

python examples/check_by_hand.py
"""

import numpy as np

import minigrad as mg

rng = np.random.default_rng(0)
X, T = rng.normal(size=(5, 2)), rng.normal(size=(5, 1))
shapes = {"W1": (3, 2), "b1": (3,), "W2": (1, 3), "b2": (1,)}
parameters = {name: rng.normal(size=shape) for name, shape in shapes.items()}


def forward(p):
    hidden = 1 / (1 + np.exp(-(X @ p["W1"].T + p["b1"])))
    return hidden, hidden @ p["W2"].T + p["b2"]


def error(p):
    return np.sum((forward(p)[1] - T) ** 2) / 2


def by_hand(p, bias_gradient):
    hidden, output = forward(p)
    delta2 = output - T
    delta1 = hidden * (1 - hidden) * (delta2 @ p["W2"])
    return {
        "W1": delta1.T @ X,
        "b1": bias_gradient(delta1),
        "W2": delta2.T @ hidden,
        "b2": bias_gradient(delta2),
    }


print("Summing delta over units as well as rows gives all of a layer's biases one gradient.")
print("The network still learns a little, so the slip is easy to miss:\n")
slipped = by_hand(parameters, lambda delta: np.full(delta.shape[1], delta.sum()))
try:
    mg.gradcheck(error, parameters, gradients=slipped)
except AssertionError as report:
    print(report)

mended = by_hand(parameters, lambda delta: delta.sum(axis=0))
print("\nSumming over the rows alone passes:", mg.gradcheck(error, parameters, gradients=mended))
