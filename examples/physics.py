"""A physics-informed network learns a damped oscillation from its equation alone, with no data.

    u″ + 2δ·u′ + ω₀²·u = 0,   u(0) = 1,   u′(0) = 0

The loss is how far the network is from obeying that. It holds derivatives by the time t, and
training differentiates those again, by the weights.

python examples/physics.py    (needs matplotlib)
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import minigrad as mg
from minigrad import nn, optim

DAMPING, FREQUENCY = 0.5, 3.0  # δ and ω₀
END = 3.0
STEPS = 1000 if "--short" in sys.argv else 3000

network = nn.MLP(1, [24, 24, 1], activation="tanh", init="glorot", rng=0)


def u(t):
    return network(2 * t - END)  # tanh units want inputs on both sides of 0


def physics_loss():
    t = mg.Value(np.linspace(0, END, 48)[:, None])
    position = u(t)
    # Each row of u depends on its own t alone, so the gradient of the sum has each row's slope.
    velocity = mg.gradients(position.sum(), t)
    acceleration = mg.gradients(velocity.sum(), t)
    residual = (acceleration + 2 * DAMPING * velocity) / FREQUENCY**2 + position
    start = (position[0, 0] - 1) ** 2 + (velocity[0, 0] / FREQUENCY) ** 2
    return (residual**2).mean() + 0.1 * start


def solution(t):
    omega = np.sqrt(FREQUENCY**2 - DAMPING**2)
    return np.exp(-DAMPING * t) * (np.cos(omega * t) + DAMPING / omega * np.sin(omega * t))


optimizer = optim.Adam(network.parameters(), lr=0.02, betas=(0.9, 0.99))
schedule = optim.CosineAnnealingLR(optimizer, STEPS)
for step in range(STEPS):
    optimizer.zero_grad()
    loss = physics_loss()
    loss.backward()
    optimizer.step()
    schedule.step()
    if step % (STEPS // 5) == 0:
        print(f"step {step:4}  loss {loss.item():.2e}")

times = np.linspace(0, END, 200)
with mg.no_grad():
    learnt = u(times[:, None]).data.ravel()
print(f"Largest distance from the exact solution: {np.abs(learnt - solution(times)).max():.4f}")

figure, ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")
ax.plot(times, solution(times), linewidth=5, alpha=0.4, label="exact")
ax.plot(times, learnt, "k--", label="network")
ax.set(xlabel="t", ylabel="u(t)")
ax.legend(frameon=False)
Path("out").mkdir(exist_ok=True)
figure.savefig("out/physics.png", dpi=150)
print("Saved out/physics.png")
