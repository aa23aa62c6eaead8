"""LSTM, GRU and their cells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minigrad as mg
from minigrad import Value, nn, trees

CASES = [
    ("", {}, (4, 2, 3), (1, 2, 5)),
    ("", {"num_layers": 2, "bidirectional": True, "batch_first": True}, (2, 4, 3), (4, 2, 5)),
    ("", {"num_layers": 2, "bias": False, "batch_first": True}, (4, 3), (2, 5)),
    ("Cell", {}, (2, 3), (2, 5)),
    ("Cell", {"bias": False}, (3,), (5,)),
]


@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize(("suffix", "settings", "shape", "state_shape"), CASES)
@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_outputs_and_gradients_are_pytorchs(kind, suffix, settings, shape, state_shape, has_state):
    torch = pytest.importorskip("torch")
    theirs = getattr(torch.nn, kind + suffix)(3, 5, **settings).double()
    ours = getattr(nn, kind + suffix)(3, 5, **settings)
    ours.load_state_dict(theirs.state_dict())
    assert list(ours.state_dict()) == list(theirs.state_dict())
    rng, seen = np.random.default_rng(0), []
    data = [rng.normal(size=s) for s in (shape, state_shape, state_shape)]
    for layer, make in (ours, Value), (theirs, lambda x: torch.tensor(x, requires_grad=True)):
        x, h, c = map(make, data)
        state = (h, c) if kind == "LSTM" else h
        outputs = trees.leaves(layer(x, state if has_state else None))
        sum((out**3).sum() for out in outputs).backward()
        leaves = [x, *layer.parameters(), *([h] if has_state else [])]
        seen.append([np.array(t.tolist()) for t in outputs + [leaf.grad for leaf in leaves]])
    for a, b in zip(*seen, strict=True):
        assert_allclose(a, b, atol=1e-12, strict=True)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_float32_stays_and_dropout_acts_between_layers_in_training(kind):
    layer, x = kind(3, 5, 2, dropout=0.5, dtype=np.float32, rng=0), np.ones((4, 2, 3))
    first, second = (trees.leaves(layer(x)) for _ in range(2))
    assert {out.dtype.name for out in first} == {"float32"}
    assert (first[1][0] == second[1][0]).all()
    assert (first[1][1] != second[1][1]).any()
    layer.eval()
    assert_allclose(mg.jit(lambda x: layer(x)[0])(x).tolist(), layer(x)[0].data, atol=1e-6)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([np.ones((4, 2, 7))], r"\(time, batch, 3\)"),
        ([np.ones((0, 2, 3))], "empty"),
        ([np.ones((4, 2, 3)), np.ones((2, 2, 5))], "pair"),
        ([np.ones((4, 2, 3)), (np.ones((1, 1, 5)),) * 2], r"h must have shape \(1, 2, 5\)"),
    ],
)
def test_shapes_that_do_not_fit_are_named(args, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.LSTM(3, 5)(*args)


@pytest.mark.parametrize("layer", [nn.LSTM, nn.LSTMCell])
def test_the_next_layer_does_not_take_output_and_state_for_a_batch(layer):
    with pytest.raises(TypeError, match="first item"):
        nn.Sequential(layer(3, 2), nn.Linear(2, 1))(np.ones((4, 3)))
