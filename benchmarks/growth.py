"""Jobs of any size, to see how their time grows, and how long the study tools take."""

import gc

import numpy as np

import minigrad as mg


def _chain(nodes):
    w, y = mg.Value(0.5, "w"), mg.Value(1.0)
    for _ in range(nodes // 3):
        y = mg.tanh(y * w + 0.5)
    return y, w


def _training(rows, epochs):
    X = np.random.default_rng(0).normal(size=(rows, 8))
    mg.FeedForwardNetwork(8, [16], seed=0).fit(X, X[:, 0], epochs=epochs, progress=False)


def _uncollected(nodes):
    gc.disable()  # for good: each job has a process to itself
    _chain(nodes)[0].backward()


JOBS = {
    "nodes": lambda n: _chain(n)[0].backward(),
    "nodes, after `gc.disable()`": _uncollected,
    "reads of v[i]": lambda n: sum(mg.Value(np.ones(n))).backward(),
    "rows": lambda n: _training(n, 3),
    "steps": lambda n: _training(32, n),
    "compiled nodes": lambda n: mg.jit(lambda: _chain(n)[0].detach())(),
}


def job(name, n):
    def step():
        JOBS[name](n)

    return step


def study(tool, nodes):
    root, w = _chain(nodes)

    def step():
        mg.draw(root, w).svg() if tool == "draw" else str(mg.explain(root, w))

    return step
