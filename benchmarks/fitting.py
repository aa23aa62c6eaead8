"""A whole training run, with any compiling that it needs."""

import warnings
from functools import partial
from itertools import pairwise

import numpy as np


def fit(library, sizes, rows, epochs):
    """From the same weights, in the same order of rows if ``rows`` is one batch."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, sizes[0])), rng.normal(size=rows)
    weights = [rng.normal(0, n**-0.5, (m, n)) for n, m in pairwise(sizes)]
    native = partial(_minigrad, native=True)
    train = {"fit": _minigrad, "native": native, "scikit-learn": _scikit_learn}[library]
    # The two shuffle differently, so they are compared on a run in which the order cannot matter.
    loss = np.mean((train(weights, X[:32], y[:32], 100)(X).ravel() - y) ** 2)
    return lambda: train(weights, X, y, epochs) and loss


def _minigrad(weights, X, y, epochs, **options):
    import minigrad as mg

    network = mg.FeedForwardNetwork(X.shape[1], [len(w) for w in weights[:-1]], seed=0)
    for layer, weight in zip(network.layers, weights, strict=True):
        layer.weight.data, layer.bias.data = weight, 0
    network.fit(X, y, epochs=epochs, progress=False, **options)
    return network.predict


def _scikit_learn(weights, X, y, epochs):
    from sklearn.neural_network import MLPRegressor

    supply = iter(weights)

    class Started(MLPRegressor):
        def _init_coef(self, inputs, units, dtype):
            return next(supply).T.copy(), np.zeros(units)

    warnings.simplefilter("ignore")  # that it has not converged
    model = Started(
        hidden_layer_sizes=[len(w) for w in weights[:-1]], activation="logistic", solver="sgd",
        alpha=0, batch_size=32, learning_rate_init=0.1, momentum=0, max_iter=epochs,
        n_iter_no_change=epochs, random_state=0,
    )  # fmt: skip
    return model.fit(X, y).predict
