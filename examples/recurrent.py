"""A recurrent network from raw ops, which learns to recall the first number of a sequence.

Backpropagation through time needs no code of its own: the loop builds one graph in which the same
weights occur at every step, and the backward pass adds up what each step sends them.

python examples/recurrent.py    (needs matplotlib)
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import minigrad as mg

STEPS, UNITS, BATCH = 12, 24, 64
updates = 100 if "--short" in sys.argv else 2000
out = Path("out")
out.mkdir(exist_ok=True)
rng = np.random.default_rng(0)

U = mg.Value(rng.normal(0, 0.3, (1, UNITS)), "U")  # from the input to the state
W = mg.Value(rng.normal(0, 0.7 / UNITS**0.5, (UNITS, UNITS)), "W")  # from state to state
V = mg.Value(rng.normal(0, 1 / UNITS**0.5, (UNITS, 1)), "V")  # from the last state to the answer


def unroll(sequences):
    """The error on sequences of shape (time, batch, 1), and the state after each step."""
    h, states = mg.constant(np.zeros((sequences.shape[1], UNITS)), "h0"), []
    for step, numbers in enumerate(sequences, 1):
        x = mg.constant(numbers, f"x{step}")
        memory = (h @ W).named(f"m{step}")
        h = mg.tanh(x @ U + memory).named(f"h{step}")
        states.append(h)
    y, t = (h @ V).named("y"), mg.constant(sequences[0], "t")
    return mg.mse_loss(y, t).named("E"), states


def reach(sequences):
    """How much gradient arrives at each step, as a share of that at the last."""
    error, states = unroll(sequences)
    error.backward()
    sizes = np.array([np.linalg.norm(h.grad) for h in states])
    return sizes / sizes[-1]


held_out = rng.uniform(-1, 1, (STEPS, 500, 1))
before = reach(held_out)
print(f"error before training: {unroll(held_out)[0]:.5f}  (always answering 0 gives 1/3)")

optimizer = mg.optim.Adam([U, W, V], lr=0.005)
schedule = mg.optim.CosineAnnealingLR(optimizer, updates)
for _ in range(updates):
    error, _states = unroll(rng.uniform(-1, 1, (STEPS, BATCH, 1)))
    optimizer.zero_grad()
    error.backward()
    mg.optim.clip_grad_norm_([U, W, V], 1.0)  # a product of many steps can also explode
    optimizer.step()
    schedule.step()
print(f"error after training:  {unroll(held_out)[0]:.5f}")

short_error, _states = unroll(held_out[:3, :8])
picture = mg.draw(short_error, W, view="graph", title="Backpropagation through three time steps")
picture.save(out / "recurrent_backward.png")

figure = Figure(figsize=(6.4, 4), layout="constrained")
ax = figure.subplots()
ax.semilogy(range(1, STEPS + 1), before, "o--", color="#c77700", label="before training")
ax.semilogy(range(1, STEPS + 1), reach(held_out), "o-", color="#1d5fbf", label="after training")
ax.set(title="How far back the gradient reaches", xlabel="time step")
ax.set_ylabel("size of ∂E/∂h, relative to the last step")
ax.legend(frameon=False)
figure.savefig(out / "recurrent_gradients.png", dpi=150)
print("Saved out/recurrent_backward.png and out/recurrent_gradients.png")
