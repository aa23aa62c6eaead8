"""Graphs of scalars. micrograd and minigrad run the very same program."""

import random
from itertools import pairwise


def _engine(name):
    if name == "micrograd":
        from micrograd.engine import Value
    else:
        from minigrad import Value
    return Value


def _descent(loss, parameters, lr):
    def step():
        error = loss()
        for p in parameters:
            p.grad = 0
        error.backward()
        for p in parameters:
            p.data -= lr * p.grad
        return error.data

    return step


def neuron(engine, inputs, activation):
    Value = _engine(engine)
    weights, b = [Value(0.5) for _ in range(inputs)], Value(0.1)
    pairs = [(w, 1.5 / inputs) for w in weights]

    def loss():
        y = b
        for w, x in pairs:
            y = w * x + y
        if activation == "relu":
            y = y.relu()
        return (y - 1.0) ** 2 / 2

    return _descent(loss, [*weights, b], 1e-6)


def _network(Value, sizes, rows):
    draw = random.Random(0).uniform
    layers = [
        [([Value(draw(-0.5, 0.5)) for _ in range(n)], Value(0.1)) for _ in range(units)]
        for n, units in pairwise(sizes)
    ]
    X = [[draw(-1, 1) for _ in range(sizes[0])] for _ in range(rows)]
    y = [draw(-1, 1) for _ in range(rows)]

    def predict(x):
        for layer in layers:
            x = [sum((w * xi for w, xi in zip(ws, x, strict=True)), b) for ws, b in layer]
            x = x if layer is layers[-1] else [unit.relu() for unit in x]
        return x[0]

    def loss(X, y):
        return sum((predict(x) - t) ** 2 for x, t in zip(X, y, strict=True)) / rows

    return loss, [p for layer in layers for ws, b in layer for p in (*ws, b)], X, y


def network(engine, sizes, rows):
    loss, parameters, X, y = _network(_engine(engine), sizes, rows)
    if engine != "jit":
        return _descent(lambda: loss(X, y), parameters, 0.01)
    import numpy as np

    import minigrad as mg

    step, X, y = mg.jit(loss, optimizer=mg.optim.SGD(parameters, 0.01)), np.array(X), np.array(y)
    return lambda: step(X, y)
