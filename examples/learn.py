"""Watch a neuron and a network learn, read why, and get a live page of the backward pass.

python examples/learn.py
"""

import sys

import minigrad as mg

if hasattr(sys.stdout, "reconfigure"):  # ∂ and σ, also into a file on Windows
    sys.stdout.reconfigure(encoding="utf-8")


def bar(error, largest):
    return "█" * round(30 * error / largest)


print("1. A neuron, y = sigmoid(w·x + b), should give t = 1 for x = 1.5.")
print("   The chain rule says how its error E = ½(y − t)² depends on w:\n")
neuron = mg.Neuron(w=0.5, b=-0.25, activation="sigmoid")
E = neuron.loss(x=1.5, target=1)
print(mg.explain(E, neuron.w, lr=2))
neuron_picture = mg.draw(E, neuron.w)

print("\n2. Each step moves w and b against their gradients.\n")
print("   step       w       b       y       E")
for step in range(9):
    w, b, y = neuron.w.data, neuron.b.data, neuron(1.5).data
    error = neuron.step(x=1.5, target=1, lr=2)
    print(f"   {step:4}  {w:6.3f}  {b:6.3f}  {y:6.3f}  {error:6.4f}  {bar(error, E.data)}")

print("\n3. One such neuron cannot learn XOR. A network of them can, by the same rule.\n")
X, t = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
network = mg.FeedForwardNetwork(2, [3], init="normal", seed=0)
network_picture = mg.draw(network.loss(X, t))
units_picture = mg.draw(network.loss(X, t), view="units", row=3)
first = network.evaluate(X, t)
print("   epoch   0⊕0   0⊕1   1⊕0   1⊕1  squared error")
for epoch in range(0, 801, 100):
    network.fit(X, t, epochs=100 if epoch else 0, lr=0.5)
    outputs = "".join(f"{o:z6.2f}" for o in network.predict(X).flat)
    error = network.evaluate(X, t)
    print(f"   {epoch:5}{outputs}  {error:6.4f}  {bar(error, first)}")

print("\n4. Open the backward pass of each:\n")
for picture, name, what in [
    (neuron_picture, "neuron.svg", "the neuron, with the path to w marked"),
    (neuron_picture, "neuron.html", "the same, live: step through it, and change any input"),
    (network_picture, "network.svg", "the network, in matrices"),
    (units_picture, "units.svg", "the network, unit by unit, for the input 1⊕1"),
    (units_picture, "xor.html", "the same, live: press Train, and watch it learn"),
]:
    print(f"   {picture.save(f'out/{name}')!s:17} {what}")
