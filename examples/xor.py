"""A network learns XOR, which it cannot do without a hidden layer.

python examples/xor.py    (needs matplotlib)
"""

import minigrad as mg

X, t = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
network = mg.FeedForwardNetwork(2, [3], init="normal", seed=0)
line = mg.FeedForwardNetwork(2, [], seed=0)

# Before training, while the gradients are still large: the δ rules for one row.
E = network.loss([[1, 0]], [1])
print(mg.explain(E, network.layers[0].weight))
mg.draw(E, view="units").save("out/xor_backward.svg")

history = network.fit(X, t, epochs=800, lr=0.5)
history.plot("out/xor_loss.png")
line.fit(X, t, epochs=800, lr=0.5)

print("\n input  target  3 hidden units  no hidden layer")
for row in zip(X, t, network.predict(X).flat, line.predict(X).flat, strict=True):
    print("{}  {:6}  {:z14.3f}  {:15.3f}".format(*row))
print("\nSaved out/xor_backward.svg and out/xor_loss.png")
