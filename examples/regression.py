"""Predict how diabetes progresses in a year, from ten measurements of 442 patients.

The data are those of Efron, Hastie, Johnstone and Tibshirani (2004), which scikit-learn ships.

python examples/regression.py    (needs matplotlib and scikit-learn)
"""

import sys

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import minigrad as mg

X, y = load_diabetes(return_X_y=True)
train, validate, test = np.split(np.random.default_rng(0).permutation(len(X)), [282, 362])

# Sigmoid units want numbers of about 1. The scale comes from the training rows alone.
X = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
y = (y - y[train].mean()) / y[train].std()

network = mg.FeedForwardNetwork(10, [16], seed=0)
mg.draw(network.loss(X[train[:32]], y[train[:32]])).save("out/regression_backward.svg")

history = network.fit(
    X[train],
    y[train],
    epochs=50 if "--short" in sys.argv else 2000,
    validation=(X[validate], y[validate]),
    patience=100,
    measure=lambda X, y: network.evaluate(X, y) / len(X),  # per row, so that the curves compare
)
history.quantity = "mean squared error"
history.plot("out/regression_loss.png")
mg.save(network, "out/regression.safetensors")

line = LinearRegression().fit(X[train], y[train])
print(f"Trained for {len(history)} epochs and kept the weights of epoch {history.best_epoch}.")
print(f"R² on {len(test)} unseen patients: {r2_score(y[test], network.predict(X[test])):.2f}")
print(f"A least-squares line reaches {line.score(X[test], y[test]):.2f}.")
print("Saved out/regression_backward.svg, out/regression_loss.png and out/regression.safetensors")
