"""`diagnose` sees a layer whatever its activation, and blames only what is at fault."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value, nn

X = np.random.default_rng(0).normal(size=(32, 4))

ACTIVATIONS = {
    "maximum": lambda z: mg.maximum(z, 0),
    "logistic": lambda z: 1 / (1 + mg.exp(-z)),
    "where": lambda z: mg.where(z > 0, z, 0),
    "clip": lambda z: mg.clip(z, -1, 1),
    "arctan": mg.arctan,
    "sin": mg.sin,
    "gelu": mg.gelu,
    "silu": mg.silu,
    "none": lambda z: z,
}


def tower(activation, scale, depth=12, product=mg.matmul, seed=1):
    rng, h = np.random.default_rng(seed), X
    for _ in range(depth):
        h = activation(product(h, Value(scale * rng.normal(size=(4, 4)))))
    return h


@pytest.mark.parametrize("head", [False, True])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_small_weights_vanish_whatever_the_activation(name, head):
    h = tower(ACTIVATIONS[name], 0.1)
    found = mg.diagnose(mg.sigmoid(h @ Value(np.ones(4))) if head else h)
    assert len(found.layers) == 12 + head
    assert found.vanishing[0].number == 1 and "Vanishing" in str(found)


@pytest.mark.parametrize("name", ["sin", "none"])
def test_large_weights_explode(name):
    h = tower(ACTIVATIONS[name], 10)
    assert mg.diagnose(mg.relu(h @ Value(np.ones(4)))).exploding[0].number == 1


def test_einsum_and_scalar_products_are_layers():
    h = tower(lambda z: z, 0.1, product=lambda x, W: mg.einsum("bi,ij->bj", x, W))
    assert len(mg.diagnose(h).layers) == 12 and mg.diagnose(h).vanishing
    w, h = Value(0.1), Value(1.0)
    for _ in range(12):
        h = w * h
    assert [x.gradient for x in mg.diagnose(h).layers] == pytest.approx(0.1 ** np.r_[11:-1:-1])
    assert len(mg.diagnose(h).vanishing) >= 8


@pytest.mark.parametrize(
    ("scale", "said"),
    [(0, "Nothing comes back through layer 3"), (1e-12, "larger"), (1e12, "smaller")],
)
def test_the_last_weights_are_judged_too(scale, said):
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 1))
    model[4].weight.data *= scale
    found = mg.diagnose(model(X))
    assert [x.number for x in (found.exploding if scale > 1 else found.vanishing)] == [1, 2]
    assert said in str(found) and "(4.weight)" in str(found)


@pytest.mark.parametrize("name", ["where", "maximum"])
def test_a_relu_that_is_written_out_dies_too(name):
    W, V = Value(np.eye(4)), Value(np.ones(4))
    found = mg.diagnose(ACTIVATIONS[name](X @ W - 99) @ V)
    assert [tuple(dead) for dead in found.dead] == [("W", [0, 1, 2, 3], 4, 32)]
    assert [x.name for x in found.vanishing] == ["W"]


def test_a_saturated_output_that_is_written_out():
    found = mg.diagnose(1 / (1 + mg.exp(-(X @ Value(np.eye(4)) + 60))))
    assert "1/(1 + exp(−z)) is saturated" in str(found)


@pytest.mark.parametrize("step", [mg.sign, mg.floor, mg.round])
def test_a_step_function_has_no_slope_but_is_no_dead_relu(step):
    found = mg.diagnose(step(X @ Value(np.eye(4))))
    assert not found.dead and f"The slope of {step.__name__} is 0 throughout" in str(found)


def test_a_healthy_tower_does_not_hide_a_sick_one():
    healthy, sick = tower(mg.tanh, 0.6), tower(mg.tanh, 0.1, seed=2)
    assert mg.diagnose(healthy).ok
    assert len(mg.diagnose(healthy + sick).vanishing) == len(mg.diagnose(sick).vanishing) > 0


def test_few_rows_are_too_few_to_tell():
    model = nn.MLP(4, [16, 1])
    model.layers[0].bias.data[:] = [-99] * 15 + [99]
    report = str(mg.diagnose(model(X[:8])))
    assert "Too few rows to tell" in report and "no ReLU is dead" not in report


def test_units_are_found_along_their_own_axis():
    image = Value(np.ones((4, 8, 8)) * np.reshape([-1, 1, -1, -1], (4, 1, 1)))
    assert mg.diagnose(mg.relu(image)).dead[0][1:] == ([0, 2, 3], 4, 64)
    W, b = Value(np.ones((3, 4))), Value([[-99.0], [99.0], [-99.0]])
    assert mg.diagnose(mg.relu(W @ X.T + b)).dead[0][1:] == ([0, 2], 3, 32)


def test_a_relu_after_pooling_is_looked_at():
    conv, head = nn.Conv2d(1, 3, 3), nn.Linear(12, 1)
    conv.bias.data[:] = -99, 99, -99
    images = np.random.default_rng(0).normal(size=(8, 1, 6, 6))
    found = mg.diagnose(head(mg.relu(mg.max_pool2d(conv(images), 2)).reshape(8, -1)))
    assert found.dead[0].units == [0, 2]


def test_scalar_neurons_are_followed_over_the_samples():
    weights = [(Value(1.0), Value(b)) for b in (9.0, -9.0, 9.0)]
    loss = sum(mg.relu(w * x + b) * Value(1.0) for x in X[:20, 0] for w, b in weights)
    assert mg.diagnose(loss).dead[0][1:] == ([1], 3, 20)


@pytest.mark.parametrize(
    "f",
    [
        lambda w: mg.relu(1 - w * mg.constant([1, 2, 3])).sum() + (w**2).sum(),  # a met margin
        lambda w: mg.exp(4 * w),
        lambda w: mg.cos(w - 5),
        lambda w: mg.log(w * 1e-9),
        lambda w: mg.softmax(w * np.array([1.0, 2.0, 3.0])),
    ],
)
def test_a_loss_or_a_plain_formula_is_no_faulty_layer(f):
    found = mg.diagnose(f(Value([5.0])))
    assert found.ok and not found.dead


def test_the_activation_that_does_the_harm_is_named():
    h = mg.tanh(X @ Value(np.eye(4)))
    for _ in range(7):
        h = mg.sigmoid(h @ Value(np.eye(4)))
    report = str(mg.diagnose(h))
    assert "(mostly sigmoid)" in report and "the slope of sigmoid is at most" in report


def test_the_way_back_through_a_gated_cell_passes_every_time_step():
    _, last = nn.GRU(2, 4, rng=0)(np.random.default_rng(0).normal(size=(40, 3, 2)))
    report = str(mg.diagnose((last**2).sum()))
    assert "on reaching layer 40" in report and "by about 0.7" in report
