"""Beyond one process, with Dask: a sweep over settings, and gradients computed in parallel.

Models pickle, so Dask needs nothing else. The cluster here is two processes on this machine; for
many machines, give `Client` the address of your own scheduler.

python examples/cluster.py    (needs matplotlib and dask[distributed])
"""

import copy
import sys
from pathlib import Path

import numpy as np
from dask.distributed import Client, LocalCluster
from matplotlib.figure import Figure

import minigrad as mg

RATES, WIDTHS = [0.01, 0.03, 0.1, 0.3, 10], [2, 16]


def wave(rows, seed):
    X = np.random.default_rng(seed).uniform(-2, 2, (rows, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2


def trial(width, lr, epochs):
    """Train one network, and return its mean squared error on new rows."""
    network = mg.FeedForwardNetwork(2, [width], activation="tanh", seed=0)
    try:
        network.fit(*wave(500, seed=0), epochs=epochs, lr=lr, progress=False)
    except FloatingPointError:  # diverged
        return np.inf
    return network.evaluate(*wave(200, seed=1)) / 200


def gradients(network, shard):
    """The gradient of the mean loss over one shard of the rows."""
    network = copy.deepcopy(network)  # tasks on one worker may be handed the same object
    network.zero_grad()
    network.loss(*shard).backward()
    return [p.grad for p in network.parameters()]


def sweep(client, epochs):
    futures = {(w, lr): client.submit(trial, w, lr, epochs) for w in WIDTHS for lr in RATES}
    errors = client.gather(futures)
    for (width, lr), error in errors.items():
        print(f"{width:2} units, lr {lr:<4}  {'diverged' if error == np.inf else f'{error:.4f}'}")
    return errors


def train_in_parallel(client, steps):
    X, y = wave(1000, seed=0)
    parts = np.array_split(np.arange(len(X)), 3)
    shards = client.scatter([(X[rows], y[rows]) for rows in parts])  # the data travel only once
    network = mg.FeedForwardNetwork(2, [16], activation="tanh", seed=0)
    optimizer = mg.optim.Adam(network.parameters(), lr=0.05)
    errors, gap = [], 0.0
    for _ in range(steps):
        futures = [client.submit(gradients, network, shard, pure=False) for shard in shards]
        by_parameter = zip(*client.gather(futures), strict=True)
        alone = gradients(network, (X, y))  # only to compare
        for p, grads, expected in zip(optimizer.params, by_parameter, alone, strict=True):
            # The shards differ in size, so each counts by its rows.
            p.grad = np.average(grads, axis=0, weights=[len(rows) for rows in parts])
            gap = max(gap, np.abs(p.grad - expected).max())
        optimizer.step()
        errors.append(network.evaluate(X, y) / len(X))
    print(f"\n{steps} steps on {len(parts)} shards: error {errors[0]:.4f} to {errors[-1]:.4f}")
    print(f"Largest difference from the gradient of one process: {gap:.1e}")
    return errors


def plot(swept, curve):
    left, right = Figure(figsize=(9, 3.6), layout="constrained").subplots(1, 2)
    for width, style, colour in zip(WIDTHS, ["^--", "o-"], ["#c77700", "#1d5fbf"], strict=True):
        errors = [swept[width, lr] for lr in RATES]
        left.loglog(RATES, errors, style, c=colour, label=f"{width} hidden units")
    left.set(title="A sweep", xlabel="learning rate", ylabel="mean squared error")
    left.legend(frameon=False)
    right.semilogy(curve, c="#1d5fbf")
    right.set(title="One network, gradients in parallel", xlabel="step")
    Path("out").mkdir(exist_ok=True)
    left.figure.savefig("out/cluster.png", dpi=150)
    print("Saved out/cluster.png")


if __name__ == "__main__":
    short = "--short" in sys.argv
    private = {"host": "127.0.0.1", "dashboard_address": None}
    private["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # or it takes port 8787
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **private) as cluster,
        Client(cluster) as client,
    ):
        swept = sweep(client, epochs=10 if short else 200)
        curve = train_in_parallel(client, steps=5 if short else 200)
    plot(swept, curve)
