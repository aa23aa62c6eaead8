"""Models as users write them: from ops. Each is written once, and runs on every library."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np

LR = 1e-3


def _weights(rng, *shapes):
    return [rng.normal(0, shape[0] ** -0.5, shape) for shape in shapes]


def dense(sizes, batch):
    rng = np.random.default_rng(0)
    parameters = _weights(rng, *(s for n, m in pairwise(sizes) for s in ((n, m), (m,))))

    def loss(lib, parameters, h, t):
        for W, b in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
            h = lib.tanh(h @ W + b)
        return ((h @ parameters[-2] + parameters[-1] - t) ** 2).mean()

    return loss, parameters, [rng.normal(size=(batch, n)) for n in (sizes[0], sizes[-1])]


def lstm(steps, batch, inputs, n):
    rng = np.random.default_rng(0)
    parameters = _weights(rng, (inputs, 4 * n), (n, 4 * n), (4 * n,), (n, 1))

    def loss(lib, parameters, xs, start, t):
        W, U, b, V = parameters
        h = c = start
        for x in xs:
            z = x @ W + h @ U + b
            i, f, o = (lib.sigmoid(z[:, k * n : (k + 1) * n]) for k in range(3))
            c = f * c + i * lib.tanh(z[:, 3 * n :])
            h = o * lib.tanh(c)
        return ((h @ V - t) ** 2).mean()

    data = (
        rng.normal(size=(steps, batch, inputs)),
        np.zeros((batch, n)),
        rng.normal(size=(batch, 1)),
    )
    return loss, parameters, data


def transformer(batch, time, width, heads):
    rng, words = np.random.default_rng(0), 32
    block = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
    parameters = _weights(rng, (words, width), (time, width), (width, words), *block, *block)

    def normalised(lib, x):
        x = x - x.mean(axis=-1, keepdims=True)
        return x / lib.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-5)

    def in_heads(x):
        return x.reshape(batch, time, heads, width // heads).swapaxes(1, 2)

    def loss(lib, parameters, tokens, mask, truth):
        x = parameters[0][tokens] + parameters[1]
        for Q, K, V, out, up, down in parameters[3:9], parameters[9:]:
            h = normalised(lib, x)
            q, k, v = in_heads(h @ Q), in_heads(h @ K), in_heads(h @ V)
            weights = lib.softmax(q @ k.swapaxes(2, 3) / (width // heads) ** 0.5 + mask, -1)
            x = x + (weights @ v).swapaxes(1, 2).reshape(batch, time, width) @ out
            x = x + lib.relu(normalised(lib, x) @ up) @ down
        return -(lib.log_softmax(x @ parameters[2], -1) * truth).sum() / (batch * time)

    text = rng.integers(words, size=(batch, time + 1))
    mask = np.triu(np.full((time, time), -1e9), 1)
    return loss, parameters, (text[:, :-1].copy(), mask, np.eye(words)[text[:, 1:]])


def physics(points, width):
    """u″ = −sin x, with the second derivative of a network in the loss."""
    shapes = (1, width), (width,), (width, width), (width,), (width, 1)
    x = np.linspace(0, 3, points)[:, None]

    def loss(lib, parameters, x, force):
        W1, b1, W2, b2, W3 = parameters
        curvature = lib.second(lambda x: lib.tanh(lib.tanh(x @ W1 + b1) @ W2 + b2) @ W3, x)
        return ((curvature + force) ** 2).mean()

    return loss, _weights(np.random.default_rng(0), *shapes), (x, np.sin(x))


def _library(second, *modules):
    names = "tanh", "sigmoid", "sqrt", "relu", "softmax", "log_softmax"
    found = {name: next(getattr(m, name) for m in modules if hasattr(m, name)) for name in names}
    return SimpleNamespace(second=second, **found)


def _eager_step(loss, optimizer):
    def step():
        optimizer.zero_grad()
        error = loss()
        error.backward()
        optimizer.step()
        return error.item()

    return step


def minigrad(mode, model, *size):
    import minigrad as mg

    def second(u, points):
        x = mg.Value(points)
        return mg.gradients(mg.gradients(u(x).sum(), x).sum(), x)

    loss, arrays, data = globals()[model](*size)
    lib, parameters = _library(second, mg), [mg.Value(x) for x in arrays]
    optimizer = mg.optim.SGD(parameters, LR)
    if mode == "eager":
        return _eager_step(lambda: loss(lib, parameters, *data), optimizer)
    step = mg.jit(
        lambda *data: loss(lib, parameters, *data), optimizer=optimizer, native=mode == "native"
    )
    return lambda: step(*data)


def torch(model, *size):
    import torch

    def slope(y, x):
        return torch.autograd.grad(y.sum(), x, create_graph=True)[0]

    def second(u, points):
        x = points.detach().requires_grad_()
        return slope(slope(u(x), x), x)

    loss, arrays, data = globals()[model](*size)
    lib, data = _library(second, torch), [torch.tensor(x) for x in data]
    parameters = [torch.tensor(x, requires_grad=True) for x in arrays]
    return _eager_step(lambda: loss(lib, parameters, *data), torch.optim.SGD(parameters, LR))


def jax(model, *size):
    import jax

    def slope(u):
        return jax.grad(lambda x: u(x).sum())

    jax.config.update("jax_enable_x64", True)
    loss, parameters, data = globals()[model](*size)
    lib = _library(lambda u, x: slope(slope(u))(x), jax.numpy, jax.nn)
    parameters, data = jax.device_put((parameters, data))

    @jax.jit
    def update(parameters, data):
        error, slopes = jax.value_and_grad(lambda p: loss(lib, p, *data))(parameters)
        return [p - LR * g for p, g in zip(parameters, slopes, strict=True)], error

    def step():
        nonlocal parameters
        parameters, error = update(parameters, data)
        return error

    return step
