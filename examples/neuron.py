"""One neuron, first from bare Values and then as `mg.Neuron`. Both make the same ten updates.

python examples/neuron.py
"""

import minigrad as mg
from minigrad import Value

w, b = Value(2.0), Value(1.0)
x, t = mg.constant(1.0), mg.constant(4.0)
neuron = mg.Neuron(w=2, b=1)

print("step  by hand   mg.Neuron")
for step in range(10):
    y = w * x + b
    E = (y - t) ** 2 / 2
    w.grad = b.grad = 0
    E.backward()
    w.data -= 0.1 * w.grad
    b.data -= 0.1 * b.grad

    print(f"{step:4}  {y:.6f}  {neuron(x):.6f}")
    neuron.step(x, t, lr=0.1)
print(f"w = {w:.10f}, b = {b:.10f}\n")

# With two inputs and a ReLU, whose slope is 1 where the neuron fires and 0 where it does not.
neuron = mg.Neuron(w=[0.5, -1], b=0.25, activation="relu")
E = neuron.loss(x=[3, 1], target=2)
print(mg.explain(E, neuron.b, lr=0.1))
print("\nSaved", mg.draw(E, neuron.b).save("out/relu_neuron.svg"))
