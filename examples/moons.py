"""Tell two half moons apart with a network in which every weight is a scalar Value.

python examples/moons.py    (needs matplotlib and scikit-learn)
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

import minigrad as mg
from minigrad import Value

short = "--short" in sys.argv
rng = np.random.default_rng(0)


class Unit(mg.nn.Module):
    def __init__(self, inputs):
        self.w = [Value(rng.normal() * (2 / inputs) ** 0.5) for _ in range(inputs)]
        self.b = Value(0.0)

    def forward(self, x):
        return sum((w * xi for w, xi in zip(self.w, x, strict=True)), self.b)


class Network(mg.nn.Module):
    def __init__(self, *sizes):
        self.layers = [[Unit(inputs) for _ in range(units)] for inputs, units in pairwise(sizes)]

    def forward(self, x):
        for layer in self.layers[:-1]:
            x = [unit(x).relu() for unit in layer]
        return self.layers[-1][0](x)


X, labels = make_moons(40 if short else 100, noise=0.1, random_state=0)
signs = 2 * labels - 1
network = Network(2, 8, 8, 1) if short else Network(2, 16, 16, 1)
optimizer = mg.optim.Adam(network.parameters(), lr=0.05, weight_decay=1e-3)

for step in range(21 if short else 41):
    scores = [network(point) for point in X.tolist()]
    hinges = [(1 - sign * score).relu() for sign, score in zip(signs.tolist(), scores, strict=True)]
    loss = sum(hinges) / len(hinges)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 5 == 0:
        accuracy = np.mean([score.data for score in scores] * signs > 0)
        print(f"step {step:2}  loss {loss:.4f}  accuracy {accuracy:.0%}")

# Scalar Values broadcast, so the same network scores a whole grid at once.
grid = np.meshgrid(np.linspace(-1.5, 2.5, 200), np.linspace(-1, 1.5, 200))
with mg.no_grad():
    field = network(grid).data

ax = Figure(figsize=(6.4, 4.2), layout="constrained").subplots()
ax.contourf(*grid, field, [-np.inf, 0, np.inf], colors=["#dce8fa", "#fbebd0"])
ax.contour(*grid, field, [-1, 0, 1], colors="0.25", linewidths=[0.6, 1.6, 0.6], linestyles="solid")
ax.scatter(*X[signs < 0].T, c="#1d5fbf", marker="o", label="class −1")
ax.scatter(*X[signs > 0].T, c="#c77700", marker="^", label="class +1")
ax.set(title="The decision boundary and its margins", aspect="equal")
ax.legend()
Path("out").mkdir(exist_ok=True)
ax.figure.savefig("out/moons.png", dpi=150)
print("Saved out/moons.png")
