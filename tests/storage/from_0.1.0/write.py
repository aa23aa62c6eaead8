"""Wrote the files beside it, when it was run in this folder with minigrad 0.1.0."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import minigrad as mg
from minigrad import nn, optim

X = pd.DataFrame(np.arange(24.0).reshape(8, 3) % 5 - 2, columns=["age", "height", "dose"])
y = pd.DataFrame({"pulse": X.age - 2 * X.dose})


def network():
    layers = nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Dropout(0.2), nn.Linear(4, 1)
    return nn.Sequential(*layers)


def schedule_for(model):
    return optim.CosineAnnealingLR(optim.AdamW(model.parameters(), 0.05), T_max=6)


def train(model, schedule):
    return mg.fit(model, X, y, schedule=schedule, epochs=3, batch_size=4)


class Keeper(nn.Module):
    def __init__(self):
        self.layer = nn.Linear(3, 2)
        self.mask = mg.constant([1.0, 0.0])
        self.register_buffer("order", np.array([1, 0]))
        self.h = None
        self.log_probs = []

    def forward(self, x):
        self.h = self.layer(x) * self.mask
        self.last = mg.tanh(self.h)
        self.log_probs.append(mg.log_softmax(self.h))
        return self.last


if __name__ == "__main__":
    assert not hasattr(mg, "gradients"), "this needs minigrad 0.1.0"
    nn.manual_seed(0)
    model, keeper = network(), Keeper()
    schedule = schedule_for(model)
    train(model, schedule)
    mg.save(model, "weights.safetensors")
    mg.save(model, "checkpoint.safetensors", schedule=schedule)
    with mg.no_grad():
        expected = {"predictions": model.eval()(X).tolist(), "kept": keeper(X.values).tolist()}
    mg.save(keeper, "outputs.safetensors")
    history = train(model, schedule)
    expected |= {"later_losses": history, "later_rates": history.lr}
    Path("expected.json").write_text(json.dumps(expected) + "\n")
