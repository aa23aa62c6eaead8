"""The core alone gives, to the last bit, what it gives with the shortcuts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import SAMPLES

import minigrad as mg
from minigrad import Value
from minigrad.engine import shortcuts


def on_sample(sample, dtype):
    leaves = [Value(x, dtype=dtype) for x in sample.inputs]
    y = sample.function(*leaves)
    loss = (2 / (1 + y * y) - 0.5 * y).sum()
    loss.backward()
    return [y.data, y.grad, *(leaf.grad for leaf in leaves)]


def descent(shape):
    w, b = Value(np.full(shape, 0.5)), Value(-0.25)
    for _ in range(3):
        z = sum(w.ravel()[:40]) * 1.5 + b
        error = (1 - mg.where(z > 0, mg.sqrt(z), z).relu()) ** 2 / 2 + 2**-b
        w.grad = b.grad = 0
        error.backward()
        for p in w, b:
            p.data -= 0.1 * p.grad
    return [error.data, w.data, b.data, w.grad, b.grad]


def everything():
    results = [on_sample(s, dtype) for s in SAMPLES for dtype in (np.float64, np.float32)]
    return [x for group in results + [descent(s) for s in ((), (3,), (2000,))] for x in group]


@np.errstate(all="ignore")
def test_results_are_the_same_without_the_shortcuts(monkeypatch):
    quick = everything()
    for owner, name, original in shortcuts.ORIGINALS:
        assert getattr(owner, name) is not original
        monkeypatch.setattr(owner, name, original)
    monkeypatch.setattr(shortcuts, "_interpreter", lambda: pytest.fail("a shortcut ran"))
    for with_them, without in zip(quick, everything(), strict=True):
        assert_array_equal(with_them, without, strict=True)
