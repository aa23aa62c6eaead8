"""An entry that `where` did not select adds nothing, wherever it was moved to on the way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minigrad as mg

MOVES = {
    "reshape": lambda y: y.reshape(2, 1).T.reshape(2),
    "flip": lambda y: np.flip(y[::-1]),
    "roll": lambda y: np.roll(y, 2),
    "stack": lambda y: np.stack([y[0], y[1]]),
    "concatenate": lambda y: np.concatenate([y, y])[2:],
    "take": lambda y: y[[1, 0, 0]][[1, 0]],
    "broadcast": lambda y: np.broadcast_to(y, (3, 2))[1],
    "pad": lambda y: np.pad(y, 1)[1:-1],
    "index_set": lambda y: mg.index_set(np.zeros(2), np.s_[:], y),
    "diag": lambda y: np.diag(np.diag(y)),
    "sum": lambda y: y[:, None].sum(1),
    "max": lambda y: y[None].max(0),
}


@pytest.mark.parametrize("name", MOVES)
@np.errstate(all="ignore")
def test_through_an_op_that_moves_entries(name):
    def f(x):
        return mg.where(x > 0, MOVES[name](mg.sqrt(x)), x).sum()

    x = np.array([-1.0, 4.0])
    leaf = mg.Value(x)
    f(leaf).backward()
    compiled = mg.jit(mg.grad(f))
    compiled(x[::-1].copy())
    for gradient in leaf.grad, mg.grad(f)(x), compiled(x):
        assert_allclose(gradient, [1, 0.25])


@pytest.mark.parametrize("read", [lambda y: y[1], lambda y: y[None].T[1:], lambda y: y[y > 0]])
@np.errstate(all="ignore")
def test_an_entry_that_is_not_read_adds_nothing(read):
    x = mg.Value([-1.0, 4.0])
    read(mg.sqrt(x)).sum().backward()
    assert_allclose(x.grad, [0, 0.25])
    assert_allclose(mg.grad(lambda x: read(mg.sqrt(x)).sum())(x.data), [0, 0.25])
