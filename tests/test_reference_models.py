"""The neuron and the feed-forward network, against the derivations on paper."""

import copy
import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import Value

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
SHAPES = [(1, [], 1), (3, [], 2), (2, [3], 1), (2, [3, 1], 1), (4, [5, 3], 2), (3, [2, 6, 4], 5)]


def labels(root):
    found, waiting = set(), [root]
    while waiting:
        node = waiting.pop()
        found.add(node.label)
        waiting += node.inputs
    return found - {None}


def weights(network):
    return [(layer.weight.data.copy(), layer.bias.data.copy()) for layer in network.layers]


def assert_unchanged(network, before):
    for name, numbers in network.state_dict().items():
        assert_array_equal(numbers, before[name])


def delta_rules(layers, X, T):
    """The mean E and its gradients, one row at a time."""
    total, grads = 0, [[np.zeros_like(W), np.zeros_like(b)] for W, b in layers]
    for x, t in zip(X, T, strict=True):
        o = [x]
        for W, b in layers[:-1]:
            o.append(1 / (1 + np.exp(-(W @ o[-1] + b))))
        delta = layers[-1][0] @ o[-1] + layers[-1][1] - t
        total += delta @ delta / 2 / len(X)
        for n in reversed(range(len(layers))):
            grads[n][0] += np.outer(delta, o[n]) / len(X)
            grads[n][1] += delta / len(X)
            delta = o[n] * (1 - o[n]) * (delta @ layers[n][0])
    return total, grads


def problem(inputs, hidden, outputs, rows=7):
    rng = np.random.default_rng(1)
    network = mg.FeedForwardNetwork(inputs, hidden, outputs, init="normal", seed=2)
    return network, rng.normal(size=(rows, inputs)), rng.normal(size=(rows, outputs))


# The neuron


def test_ten_updates_of_the_neuron():
    neuron = mg.Neuron(2, 1)
    for n in range(10):
        assert neuron(1).data == pytest.approx(4 - 0.8**n, abs=1e-12)
        assert neuron.step(1, 4) == pytest.approx(0.8 ** (2 * n) / 2)
    assert (neuron.w.data, neuron.b.data) == pytest.approx((2.4463129088, 1.4463129088), abs=1e-12)


@pytest.mark.parametrize("activation", ["sigmoid", mg.sigmoid, mg.nn.Sigmoid(), Value.sigmoid])
def test_the_sigmoid_neuron(activation):
    neuron = mg.Neuron(0.5, -0.25, activation)
    neuron.loss(1.5, 1).backward()
    assert neuron(1.5).data == pytest.approx(0.6224593312018546, abs=1e-15)
    assert neuron.w.grad == pytest.approx(-0.1330851880119553, abs=1e-15)
    assert neuron.b.grad == pytest.approx(-0.08872345867463685, abs=1e-15)


@pytest.mark.parametrize(("b", "y", "slope"), [(3, 1.5, 1), (-3, 0, 0)])
def test_a_relu_neuron_with_several_inputs(b, y, slope):
    w, x = np.array([0.5, -1]), np.array([3, 3])
    neuron = mg.Neuron(w, b, "relu")
    neuron.step(x, 4, lr=0.5)
    assert_allclose(neuron.w.data, w - 0.5 * (y - 4) * slope * x)
    assert neuron.b.data == b - 0.5 * (y - 4) * slope


def test_a_step_ignores_earlier_gradients():
    neuron = mg.Neuron(2, 1)
    neuron.loss(5, 0).backward()
    neuron.step(1, 4)
    assert neuron.w.data == pytest.approx(2.1)


def test_the_neuron_on_several_examples_takes_their_mean():
    assert mg.Neuron([1, 2], 0).loss([[1, 0], [0, 1]], [[2], [5]]).data == (1 + 9) / 4


def test_nodes_carry_the_names_of_the_derivations():
    assert labels(mg.Neuron(2, 1).loss(1, 4)) == {"w", "b", "x", "t", "σ", "y", "E"}
    names = "x W1 b1 net1 o1 W2 b2 o t E"
    assert labels(mg.FeedForwardNetwork(2, [3]).loss(*XOR)) == set(names.split())


def test_your_own_values_keep_their_names_and_get_gradients():
    x, t = Value(1.0), Value(4.0, "goal")
    mg.Neuron(2, 1).loss(x, t).backward()
    assert (x.label, t.label, x.grad, t.grad) == (None, "goal", -2, 1)


@pytest.mark.parametrize(
    ("x", "target", "lr", "error", "message"),
    [
        ([1, np.nan], 1, 0.1, ValueError, "x holds NaN"),
        ([1, 1], np.inf, 0.1, ValueError, "target holds NaN or infinity"),
        ([1, 2, 3], 1, 0.1, ValueError, r"takes 2 inputs.*\(3,\)"),
        ([1, 2], [1, 2], 0.1, ValueError, "do not match"),
        ([1, 2], 1, -1, ValueError, "lr must be at least 0"),
        ([1e200, 1], 1, 0.1, FloatingPointError, "lower"),
    ],
)
def test_a_bad_step_leaves_the_neuron_as_it_was(x, target, lr, error, message):
    neuron = mg.Neuron([1, 2], 3)
    with pytest.raises(error, match=message):
        neuron.step(x, target, lr)
    assert (neuron.w.tolist(), neuron.b.data) == ([1, 2], 3)


# The network


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_gradients_are_the_delta_rules(shape):
    network, X, T = problem(*shape)
    error = network.loss(X, T)
    error.backward()
    expected, grads = delta_rules(weights(network), X, T)
    assert error.data == pytest.approx(expected, abs=1e-12)
    assert network.evaluate(X, T) == pytest.approx(2 * len(X) * expected)
    for layer, (by_weight, by_bias) in zip(network.layers, grads, strict=True):
        assert_allclose(layer.weight.grad, by_weight, rtol=0, atol=1e-12)
        assert_allclose(layer.bias.grad, by_bias, rtol=0, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_scalar_values_give_the_same_gradients_as_tensors(shape):
    network, X, T = problem(*shape)
    network.loss(X, T).backward()
    layers = [
        [([Value(w) for w in row], Value(b)) for row, b in zip(W, bias, strict=True)]
        for W, bias in weights(network)
    ]
    error = 0
    for o, t in zip(X, T, strict=True):
        for layer in layers:
            o = [sum(w * x for w, x in zip(ws, o, strict=True)) + b for ws, b in layer]
            o = o if layer is layers[-1] else [net.sigmoid() for net in o]
        error += sum((a - b) ** 2 for a, b in zip(o, t, strict=True)) / 2
    (error / len(X)).backward()
    for tensors, units in zip(network.layers, layers, strict=True):
        assert_allclose(tensors.weight.grad, [[w.grad for w in ws] for ws, _ in units], atol=1e-12)
        assert_allclose(tensors.bias.grad, [b.grad for _, b in units], atol=1e-12)


def test_each_bias_gets_a_gradient_of_its_own():
    network, X, T = problem(3, [4], 2)
    network.loss(X, T).backward()
    assert [len(set(layer.bias.grad)) for layer in network.layers] == [4, 2]


def test_a_short_last_batch_does_not_shrink_later_ones_and_each_epoch_is_reshuffled():
    seen = []

    def loss(o, t):
        seen.append(list(t))
        return mg.mse_loss(o, t)

    mg.FeedForwardNetwork(1, [2], seed=0).fit(range(10), range(10), 4, 3, 0.01, loss=loss)
    assert [len(batch) for batch in seen] == [4, 4, 2] * 3
    orders = {tuple(np.concatenate(seen[i : i + 3])) for i in (0, 3, 6)}
    assert len(orders) == 3
    assert all(sorted(order) == list(range(10)) for order in orders)


def test_a_flat_target_is_a_column():
    network, X, T = problem(3, [4], 1)
    twin = copy.deepcopy(network)
    assert network.loss(X, T).data == network.loss(X, T.ravel()).data
    assert network.evaluate(X, T) == network.evaluate(X, T.ravel())
    assert network.fit(X, T, 3, 4) == twin.fit(X, T.ravel(), 3, 4)


@pytest.mark.parametrize("epochs", [3, 400], ids=["eager", "compiled"])
def test_fit_subtracts_the_mean_gradient_of_each_batch(epochs):
    network, X, T = problem(3, [4], 2, rows=10)
    layers, rng = weights(network), copy.deepcopy(network.rng)
    history = network.fit(X, T, batch_size=4, epochs=epochs, lr=0.05)
    assert len(history) == epochs
    for reported in history:
        for rows in np.split(rng.permutation(10), [4, 8]):
            grads = delta_rules(layers, X[rows], T[rows])[1]
            for (W, b), (by_weight, by_bias) in zip(layers, grads, strict=True):
                W -= 0.05 * by_weight
                b -= 0.05 * by_bias
        assert reported == pytest.approx(20 * delta_rules(layers, X, T)[0], rel=1e-9)
    assert history[-1] == network.evaluate(X, T)


def test_xor_is_learnt():
    network = mg.FeedForwardNetwork(2, [4], seed=0)
    network.fit(*XOR, epochs=2000, lr=0.5)
    assert_allclose(network.predict(XOR[0]), [[0], [1], [1], [0]], atol=0.01)


def test_the_default_weights_train_wide_inputs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 500))
    y = X @ rng.normal(size=500) / 500**0.5
    assert mg.FeedForwardNetwork(500, [16], seed=0).fit(X, y, epochs=30)[-1] < 0.02 * (y @ y)


def test_normal_weights_and_biases_are_standard():
    layer = mg.FeedForwardNetwork(10, [2000], init="normal", seed=0).layers[0]
    assert layer.weight.shape == (2000, 10)
    for numbers in layer.weight.data, layer.bias.data:
        assert (numbers.mean(), numbers.std()) == pytest.approx((0, 1), abs=0.07)


def test_the_seed_fixes_the_run():
    runs = [mg.FeedForwardNetwork(2, [3], seed=s).fit(*XOR, 2, 5) for s in (0, 0, 1)]
    assert runs[0] == runs[1] != runs[2]


def test_lists_arrays_and_data_frames_give_one_run():
    pd = pytest.importorskip("pandas")
    X, y = XOR
    frame = pd.DataFrame(X, index=[9, 3, 7, 1]).astype({0: bool, 1: "Int64"})
    forms = [(X, y), (np.array(X, float), np.array(y, bool)), (frame, pd.Series(y, frame.index))]
    forms += [(mg.constant(X), pd.DataFrame(y))]
    runs = []
    for form in forms:
        network = mg.FeedForwardNetwork(2, [3], seed=0)
        runs.append((network.fit(*form, 2, 3), network.evaluate(*form), network.loss(*form).data))
    assert all(run == runs[0] for run in runs)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": [[0, 0], [0, 1], [1, np.nan], [1, 1]]}, "X holds NaN.*row 2"),
        ({"y": [0, 1, 1, np.inf]}, "y holds NaN or infinity.*row 3"),
        ({"y": [0, 1, 1]}, "X has 4 rows, but y has 3"),
        ({"X": np.ones((4, 3))}, "takes 2 inputs per row, but got 3"),
        ({"X": [0, 1], "y": [0, 1]}, "rows of 2"),
        ({"X": np.ones((4, 3, 2)), "y": np.ones((4, 3))}, "rows of 2"),
        ({"y": np.ones((4, 2))}, r"\(2, 1\).*\(2, 2\)"),
        ({"X": [], "y": []}, "empty"),
        ({"X": np.ones((0, 2)), "y": []}, "empty"),
        ({"X": [[0, 0], [0], [1, 0], [1, 1]]}, "ragged"),
        ({"y": list("abab")}, "y: expected real numbers, got text"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"epochs": 2.5}, "epochs must be a whole number"),
        ({"lr": float("nan")}, "lr must be"),
        ({"validation": (np.ones((2, 5)), [0, 1])}, "takes 2 inputs per row, but got 5"),
    ],
)
def test_bad_input_is_refused_with_no_weight_changed(changes, message):
    network = mg.FeedForwardNetwork(2, [3], seed=0)
    before = network.state_dict()
    with pytest.raises((ValueError, TypeError), match=message):
        network.fit(**{"X": XOR[0], "y": XOR[1], "batch_size": 2} | changes)
    assert_unchanged(network, before)


@pytest.mark.parametrize("lr", [3, 1e3, 1e200])
@pytest.mark.parametrize("epochs", [100, 1000])
def test_a_diverging_run_stops_and_can_be_taken_up_at_a_lower_rate(lr, epochs):
    network, X, T = problem(3, [8], 1)
    start = network.evaluate(X, T)
    with pytest.raises(FloatingPointError, match=r"epoch \d+.*lower learning rate") as caught:
        network.fit(X, T, lr=lr, epochs=epochs)
    assert int(re.search(r"epoch (\d+)", str(caught.value))[1]) < 100
    assert network.evaluate(X, T) <= start
    assert network.fit(X, T, lr=0.1)[-1] < start


def test_predictions_are_rows_that_you_own():
    network = mg.FeedForwardNetwork(1, [2], 3)
    assert network.predict([1, 2]).shape == (2, 3)
    assert network.predict([[1], [2]]).flags.writeable


def test_an_empty_set_has_no_loss():
    with pytest.raises(ValueError, match="empty"):
        mg.FeedForwardNetwork(2, [3]).loss(np.ones((0, 2)), [])


def test_many_rows_are_predicted_like_few():
    network, X, _ = problem(3, [4], 2, rows=9000)
    assert_allclose(network.predict(X), network(X).data, atol=1e-14)


@pytest.mark.parametrize("activation", ["tanh", mg.relu, mg.nn.ELU])
def test_models_pickle(activation):
    network = mg.FeedForwardNetwork(2, [3], activation=activation, seed=0)
    network.fit(*XOR, epochs=2)
    twin = pickle.loads(pickle.dumps(network))
    assert twin.fit(*XOR, 2, 3) == network.fit(*XOR, 2, 3)
    assert pickle.loads(pickle.dumps(mg.Neuron(2, 1, activation)))(1).data > 0.9


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mg.FeedForwardNetwork(2, 3), r"such as \[3\]"),
        (lambda: mg.FeedForwardNetwork(2, [0]), "at least 1"),
        (lambda: mg.FeedForwardNetwork(2, [3], init="zeros"), "glorot"),
        (lambda: mg.Neuron(1, 0, "sigmod"), "sigmoid"),
        (lambda: mg.Neuron([1, 2], [1, 2]), "b is a number"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_a_rate_that_you_give_is_used_and_a_loss_that_you_give_is_reported():
    network = mg.FeedForwardNetwork(2, [3], 2, seed=0)
    options = {
        "epochs": 1,
        "loss": mg.cross_entropy,
        "optimizer": mg.optim.Adam(network.parameters()),
    }
    before = mg.cross_entropy(network(XOR[0]), XOR[1]).data
    history = network.fit(*XOR, **options)
    assert (history[0], history.lr) == (pytest.approx(before), [0.001])
    assert network.fit(*XOR, lr=0.5, **options).lr == [0.5]
