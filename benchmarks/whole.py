"""Whole jobs: a training run, and a Hessian."""

import warnings
from itertools import pairwise

import numpy as np

EPOCHS = 100


def fit(library, sizes, rows):
    """From the same weights, in the same order of rows if ``rows`` is one batch."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, sizes[0])), rng.normal(size=rows)
    weights = [rng.normal(0, n**-0.5, (m, n)) for n, m in pairwise(sizes)]
    train = {"minigrad": _minigrad, "scikit-learn": _scikit_learn}[library]
    # The two shuffle differently, so they are compared on a run in which the order cannot matter.
    loss = np.mean((train(weights, X[:32], y[:32])(X).ravel() - y) ** 2)
    return lambda: train(weights, X, y) and loss


def _minigrad(weights, X, y):
    import minigrad as mg

    network = mg.FeedForwardNetwork(X.shape[1], [len(w) for w in weights[:-1]], seed=0)
    for layer, weight in zip(network.layers, weights, strict=True):
        layer.weight.data, layer.bias.data = weight, 0
    network.fit(X, y)
    return network.predict


def _scikit_learn(weights, X, y):
    from sklearn.neural_network import MLPRegressor

    supply = iter(weights)

    class Started(MLPRegressor):
        def _init_coef(self, inputs, units, dtype):
            return next(supply).T.copy(), np.zeros(units)

    warnings.simplefilter("ignore")  # that it has not converged
    model = Started(
        hidden_layer_sizes=[len(w) for w in weights[:-1]], activation="logistic", solver="sgd",
        alpha=0, batch_size=32, learning_rate_init=0.1, momentum=0, max_iter=EPOCHS,
        n_iter_no_change=EPOCHS, random_state=0,
    )  # fmt: skip
    return model.fit(X, y).predict


def _rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def hessian(library, n):
    x = np.linspace(-1, 2, n)
    if library == "minigrad":
        from minigrad import hessian
    elif library == "autograd":
        from autograd import hessian
    elif library == "torch.func":
        from torch import tensor
        from torch.func import hessian

        x = tensor(x)
    else:
        import jax

        jax.config.update("jax_enable_x64", True)
        hessian = jax.hessian if library == "jax" else lambda f: jax.jit(jax.hessian(f))
    second = hessian(_rosenbrock)
    return lambda: np.asarray(second(x)).sum()
