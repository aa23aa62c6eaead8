"""Take each row's own gradient with vmap, and find the rows whose labels are wrong.

python examples/row_gradients.py
"""

import numpy as np

import minigrad as mg

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 2))
X += np.sign(X[:, :1]) * [1, 0]  # two groups, with a gap between them
labels = (X[:, 0] > 0).astype(float)
spoiled = [7, 42, 150]
labels[spoiled] = 1 - labels[spoiled]


def loss(parameters, x, label):
    """The loss of one row."""
    return mg.binary_cross_entropy_with_logits(x @ parameters["w"] + parameters["b"], label)


# The parameters are the same for every row; x and label have their rows along axis 0.
row_gradients = mg.vmap(mg.grad(loss), in_axes=(None, 0, 0))

parameters = {"w": np.zeros(2), "b": 0.0}
for _ in range(200):
    gradients = row_gradients(parameters, X, labels)
    parameters = mg.tree.map(lambda p, g: p - 0.5 * g.mean(axis=0), parameters, gradients)

# A row that fits the others has stopped pulling on the weights. A mislabelled one has not.
pull = np.linalg.norm(gradients["w"], axis=1)
suspects = sorted(np.argsort(pull)[-3:].tolist())
print(f"The three largest gradients are those of rows {suspects}.")
print(f"The labels that we spoiled are those of rows {spoiled}.")
assert suspects == spoiled
