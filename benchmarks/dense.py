"""One step of gradient descent on the mean squared error of a dense tanh network."""

from itertools import pairwise

import numpy as np

LR = 1e-4


def _start(sizes, batch, dtype):
    rng = np.random.default_rng(0)
    parameters = []
    for inputs, units in pairwise(sizes):
        parameters += [rng.normal(0, inputs**-0.5, (units, inputs)), rng.normal(0, 0.1, units)]
    data = rng.normal(size=(batch, sizes[0])), rng.normal(size=(batch, sizes[-1]))
    return [p.astype(dtype) for p in parameters], *(x.astype(dtype) for x in data)


def _loss(lib, parameters, x, y):
    for weight, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        x = lib.tanh(x @ weight.T + bias)
    return lib.mean((x @ parameters[-2].T + parameters[-1] - y) ** 2)


def _model(nn, sizes, **dtype):
    layers = [part for n, m in pairwise(sizes) for part in (nn.Linear(n, m, **dtype), nn.Tanh())]
    return nn.Sequential(*layers[:-1])


def _stepper(model, optimizer, mse_loss, x, y):
    def step():
        optimizer.zero_grad()
        loss = mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def minigrad(mode, sizes, batch, dtype):
    import minigrad as mg

    parameters, x, y = _start(sizes, batch, dtype)
    model = mg.nn.MLP(sizes[0], sizes[1:], activation="tanh", dtype=dtype)
    model.load_state_dict(dict(zip(model.state_dict(), parameters, strict=True)))
    optimizer = mg.optim.SGD(model.parameters(), LR)
    if mode == "eager":
        return _stepper(model, optimizer, mg.mse_loss, x, y)
    native = mode == "native"
    step = mg.jit(lambda x, y: mg.mse_loss(model(x), y), optimizer=optimizer, native=native)
    return lambda: step(x, y)


def torch(sizes, batch, dtype):
    import torch

    parameters, x, y = _start(sizes, batch, dtype)
    model = _model(torch.nn, sizes, dtype=getattr(torch, dtype))
    model.load_state_dict(dict(zip(model.state_dict(), map(torch.tensor, parameters), strict=True)))
    optimizer = torch.optim.SGD(model.parameters(), LR)
    return _stepper(model, optimizer, torch.nn.functional.mse_loss, *map(torch.tensor, (x, y)))


def mygrad(*size):
    import mygrad

    arrays, x, y = _start(*size)
    parameters = [mygrad.tensor(p) for p in arrays]

    def step():
        loss = _loss(mygrad, parameters, x, y)
        loss.backward()
        for p in parameters:
            p.data -= LR * p.grad
        return loss.item()

    return step


def autograd(*size):
    import autograd
    import autograd.numpy

    parameters, x, y = _start(*size)
    both = autograd.value_and_grad(lambda parameters: _loss(autograd.numpy, parameters, x, y))

    def step():
        loss, slopes = both(parameters)
        for p, slope in zip(parameters, slopes, strict=True):
            p -= LR * slope
        return loss

    return step


def _jax(sizes, batch, dtype):
    import jax

    jax.config.update("jax_enable_x64", dtype == "float64")

    def update(parameters, x, y):
        loss, slopes = jax.value_and_grad(lambda p: _loss(jax.numpy, p, x, y))(parameters)
        return [p - LR * slope for p, slope in zip(parameters, slopes, strict=True)], loss

    return jax, update, *jax.device_put(_start(sizes, batch, dtype))


def jax(*size):
    jax, update, parameters, x, y = _jax(*size)
    update = jax.jit(update)

    def step():
        nonlocal parameters
        parameters, loss = update(parameters, x, y)
        return loss

    return step


def by_hand(*size):
    parameters, x, y = _start(*size)
    weights, biases = parameters[::2], parameters[1::2]

    def step():
        outputs = [x]
        for weight, bias in zip(weights[:-1], biases, strict=False):
            outputs.append(np.tanh(outputs[-1] @ weight.T + bias))
        error = outputs[-1] @ weights[-1].T + biases[-1] - y
        delta = error * (2 / error.size)
        for i in reversed(range(len(weights))):
            slope, bias_slope = delta.T @ outputs[i], delta.sum(axis=0)
            if i:
                delta = (delta @ weights[i]) * (1 - outputs[i] * outputs[i])
            weights[i] -= LR * slope
            biases[i] -= LR * bias_slope
        return np.vdot(error, error) / error.size

    return step


def products(sizes, batch, dtype):
    """Only the matrix products of a step, into arrays that exist already."""
    parameters, *_ = _start(sizes, batch, dtype)
    rows = [np.ones((batch, n), dtype) for n in sizes]
    pairs = []
    for i, weight in enumerate(parameters[::2]):
        pairs += [(rows[i], weight.T), (rows[i + 1].T, rows[i])] + [(rows[i + 1], weight)] * (i > 0)
    triples = [(a, b, a @ b) for a, b in pairs]

    def step():
        for a, b, out in triples:
            np.matmul(a, b, out)

    return step
