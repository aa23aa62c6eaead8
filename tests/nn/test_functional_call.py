"""A module as a function of its weights."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import Value, nn

X = np.random.default_rng(0).normal(size=(5, 2))


def network(seed):
    return nn.MLP(2, [3, 1], "tanh", rng=seed)


def loss_of(model):
    return lambda weights, x=X: (nn.functional_call(model, weights, (x,)) ** 2).sum()


@pytest.mark.parametrize("compile", [lambda f: f, mg.jit], ids=["eager", "jit"])
def test_its_gradient_is_that_of_a_model_with_those_weights(compile):
    model = network(0)
    gradient = compile(mg.grad(loss_of(model)))
    for twin in network(1), network(2), network(3):
        (twin(X) ** 2).sum().backward()
        found = gradient(twin.state_dict())
        for name, p in twin.named_parameters():
            assert type(found[name]) is np.ndarray
            assert_allclose(found[name], p.grad)
    assert_array_equal(model(X).data, network(0)(X).data)
    assert not any(p.grad.any() for p in model.parameters())


def test_it_maps_over_rows_and_over_weights():
    model, twins = network(0), [network(1), network(2)]
    gradient, weights = mg.grad(loss_of(model)), twins[0].state_dict()
    by_row = mg.vmap(gradient, (None, 0))(weights, X)
    for name, numbers in gradient(weights, X[3]).items():
        assert_allclose(by_row[name][3], numbers)
    stacked = mg.tree.map(lambda *arrays: np.stack(arrays), *(t.state_dict() for t in twins))
    outputs = mg.vmap(lambda w: nn.functional_call(model, w, X))(stacked)
    assert_allclose(outputs.tolist(), [twin(X).data for twin in twins])


def test_a_gradient_goes_through_an_inner_update():
    layer = nn.Linear(1, 1, bias=False)
    layer.weight.data = 3
    stepped = layer.weight - 0.1 * mg.gradients((layer([1]) ** 2).sum(), layer.weight)
    (nn.functional_call(layer, {"weight": stepped}, [1]) ** 2).sum().backward()
    assert layer.weight.grad.item() == pytest.approx(2 * 0.8**2 * 3)


def test_a_weight_is_replaced_under_all_its_names_and_in_closures():
    layer = nn.Linear(1, 1, bias=False)
    model = nn.Sequential(layer, layer, lambda x: x * layer.weight)
    slope = mg.grad(lambda w: nn.functional_call(model, {"1.weight": w}, [1]).sum())
    assert slope(np.array([[2.0]])) == 12
    with pytest.raises(ValueError, match="one tied weight"):
        nn.functional_call(model, {"0.weight": [[1]], "1.weight": [[2]]}, [1])


class Pair(nn.Module):
    def __init__(self, forward):
        self.a, self.b, self.compute = Value(2.0), Value(5.0), forward

    def forward(self, *args, **keywords):
        return self.compute(self, *args, **keywords)


def test_the_models_own_weights_may_be_given_as_others_or_as_input():
    model = Pair(lambda m, x, scale: (scale * (m.a - m.b) * x, m.a))
    out, a = nn.functional_call(model, {"a": model.b, "b": model.a}, model.a, {"scale": 10})
    assert (out.data, a.data) == (60, 5)


def test_a_derivative_inside_forward_uses_the_given_weights():
    model = Pair(lambda m, x: mg.grad(lambda t: m.a * t**2)(x))
    assert mg.grad(lambda a: nn.functional_call(model, {"a": a}, 3.0) ** 2)(1.0) == 72


def test_threads_do_not_see_each_others_weights():
    both_inside = threading.Barrier(2, timeout=30)

    def forward(m):
        both_inside.wait()
        result = m.a * 1
        both_inside.wait()
        return result

    model = Pair(forward)
    with ThreadPoolExecutor(2) as pool:
        given = pool.submit(nn.functional_call, model, {"a": 7.0})
        assert (pool.submit(model).result().data, given.result().data) == (2, 7)


def test_batch_norm_updates_the_buffers_that_it_was_given():
    norm, mean = nn.BatchNorm1d(2), mg.constant([0, 0])
    arrays = norm.state_dict()
    nn.functional_call(norm, arrays, X)
    assert_allclose(arrays["running_mean"], 0.1 * X.mean(0))
    with pytest.raises(TypeError, match="cannot keep"):
        mg.grad(lambda weights: nn.functional_call(norm, weights, X).sum())(arrays)
    nn.functional_call(norm, (dict(norm.named_parameters()), {"running_mean": mean}), X)
    assert_allclose(mean.data, 0.1 * X.mean(0))
    assert not norm.running_mean.data.any()


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        ({"c": 1}, {}, "no 'c'"),
        ({"a": [1, 2]}, {}, "has shape"),
        ({"a": 1}, {"strict": True}, "missing.*'b'"),
        ([Value(1.0)], {}, "dict by name"),
        ({"b": 1}, {}, "model's own b"),
    ],
)
def test_what_would_be_ignored_is_refused(weights, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.functional_call(Pair(lambda m: m.a * m.b.item()), weights, **options)


def test_gradients_by_a_models_own_weight_are_by_the_one_given():
    model = Pair(lambda m: mg.gradients(m.a**3 + m.b, [m.a, m.b])[0])
    assert nn.functional_call(model, {"a": Value(5.0)}).item() == 75
