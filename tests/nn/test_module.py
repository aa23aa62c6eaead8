"""Modules, dense layers, activations and initialisation."""

import copy
import pickle
from collections import deque
from dataclasses import make_dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import Value, nn
from minigrad.engine.graph import calls_of


class Nest(nn.Module):
    def __init__(self):
        self.scale = nn.Parameter(2.0)
        self.stack = [nn.Linear(2, 2), (nn.Linear(2, 2, bias=False),)]
        self.table = {"tied": self.stack[0], "extra": [Value([1, 2])]}
        self.register_buffer("count", 0)
        self.stack[0].parent = self
        self.sizes = [2, 2]


def test_parameters_are_found_everywhere_and_counted_once():
    names = ["scale", "stack.0.weight", "stack.0.bias", "stack.1.0.weight", "table.extra.0"]
    model = Nest()
    assert [name for name, _ in model.named_parameters()] == names
    assert model.named_buffers() == [("count", model.count)]
    assert set(model.state_dict()) == {*names, "count", "table.tied.weight", "table.tied.bias"}
    assert [name for name, _ in model.named_modules()] == ["", "stack.0", "stack.1.0"]
    assert len(model.children()) == 2
    assert model.summary().endswith("13 numbers, 13 of them trained")
    assert "(stack.1.0): Linear(2, 2, bias=False)" in repr(model)


def test_two_values_cannot_hide_behind_one_name():
    model = nn.Module()
    model.table = {1: Value(1), "1": Value(2)}
    with pytest.raises(ValueError, match=r"both named 'table\.1'"):
        model.state_dict()


def test_frozen_parameters_are_saved_and_can_be_thawed():
    model = Nest().requires_grad_(False)
    assert model.summary().endswith("13 numbers, 0 of them trained")
    assert all(p.requires_grad for p in model.requires_grad_().parameters())
    assert not model.count.requires_grad


def test_modes_reach_every_module():
    model = Nest()
    assert not any(module.training for module in model.eval().modules())
    assert all(module.training for module in model.train().modules())


def test_a_state_dict_is_a_copy_both_ways():
    first, second = nn.Linear(2, 3), nn.Linear(2, 3, dtype=np.float32)
    state = first.state_dict()
    second.load_state_dict(state)
    state["weight"][:] = 7
    assert second.weight.dtype == np.float32
    assert_allclose(second.weight.data, first.weight.data, rtol=1e-6)
    assert not np.any(first.weight.data == 7)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"weight": np.ones((1, 2))}, "bias is missing"),
        ({"weight": np.ones((1, 2)), "bias": [1], "x": 1}, "x is not expected"),
        ({"weight": np.ones((1, 2)), "bias": 1}, r"bias has shape \(\), but \(1,\)"),
        ({"weight": np.ones((1, 2)), "bias": [1e300]}, "too large for float32"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(state, message):
    layer = nn.Linear(2, 1, dtype=np.float32)
    before = layer.weight.data.copy()
    with pytest.raises(ValueError, match=message):
        layer.load_state_dict(state)
    assert_array_equal(layer.weight.data, before)


def test_a_shared_parameter_loads_from_either_name_but_not_from_two_that_differ():
    layer = nn.Linear(1, 1, bias=False)
    model = nn.Sequential(layer, layer)
    model.load_state_dict({"1.weight": [[3]]})
    assert model([2]).item() == 18
    with pytest.raises(ValueError, match="shared"):
        model.load_state_dict({"0.weight": [[1]], "1.weight": [[2]]})


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_keeps_ties_and_shares_nothing(duplicate):
    model = Nest()
    twin = duplicate(model)
    twin.stack[0].weight.data[:] = 7
    assert np.all(twin.table["tied"].weight.data == 7)
    assert not np.any(model.stack[0].weight.data == 7)


def test_sequential_acts_like_a_list():
    model = nn.Sequential(nn.Linear(2, 3), mg.tanh).append(nn.Linear(3, 1))
    x = np.ones((4, 2))
    assert len(model) == 3
    assert_array_equal(model(x).data, model[-1](model[:2](x)).data)
    model[-1] = nn.Identity()
    assert model(x).shape == (4, 3)
    assert list(nn.Sequential({"head": model[0]}).state_dict()) == ["head.weight", "head.bias"]
    longer = model[2:].append(nn.Tanh()).append(nn.ReLU())
    assert [type(layer) for layer in longer] == [nn.Identity, nn.Tanh, nn.ReLU]
    with pytest.raises(ValueError, match="taken"):
        nn.Sequential({"train": nn.Tanh()})
    with pytest.raises(TypeError, match="takes layers"):
        nn.Sequential(nn.Tanh)


def test_a_result_knows_the_calls_that_returned_it():
    model = nn.Sequential(nn.Linear(2, 2), nn.Identity())
    assert [module for module, _ in calls_of(model([1, 2]))] == [model[0], model]


def test_layers_of_width_one_run_and_a_short_input_names_both_widths():
    model = nn.MLP(2, [3, 1, 1])
    assert model([1, 2]).shape == (1,)
    assert model([Value(1), Value(2)]).shape == (1,)
    with pytest.raises(ValueError, match="takes 2 inputs per row, but got 1"):
        model([1])


def test_plain_input_takes_the_dtype_of_the_layer():
    model = nn.MLP(2, [3, 1], dtype=np.float32)
    out = model(np.ones((4, 2)))
    out.sum().backward()
    assert {out.dtype, *(p.grad.dtype for p in model.parameters())} == {np.dtype(np.float32)}


ACTIVATIONS = [
    *[(name, ()) for name in ("Identity", "Sigmoid", "Tanh", "ReLU", "SiLU", "GELU", "Softplus")],
    *[("LeakyReLU", ()), ("LeakyReLU", (0.3,)), ("ELU", ()), ("ELU", (0.5,)), ("GELU", ("tanh",))],
    *[("Softplus", (2, 1)), ("Softmax", (0,)), ("Softmax", (-1,)), ("LogSoftmax", (1,))],
]


@pytest.mark.parametrize(("name", "settings"), ACTIVATIONS)
def test_dense_layers_and_activations_train_as_in_pytorch(name, settings):
    torch = pytest.importorskip("torch")
    theirs, ours = (
        lib.Sequential(lib.Linear(3, 4), getattr(lib, name)(*settings), lib.Linear(4, 2, False))
        for lib in (torch.nn, nn)
    )
    ours.load_state_dict(theirs.double().state_dict())
    x = np.random.default_rng(0).normal(size=(5, 3))
    for lib, model, batch in (torch, theirs, torch.tensor(x)), (mg, ours, x):
        optimizer = lib.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(4):
            optimizer.zero_grad()
            ((model(batch) - 1) ** 2).mean().backward()
            optimizer.step()
    for key, numbers in theirs.state_dict().items():
        assert_allclose(ours.state_dict()[key], numbers, atol=1e-12)


@pytest.mark.parametrize(
    ("fill", "variance"),
    [
        (nn.init.xavier_uniform_, 2 / (360 + 900)),
        (nn.init.xavier_normal_, 2 / (360 + 900)),
        (nn.init.kaiming_uniform_, 2 / 360),
        (nn.init.kaiming_normal_, 2 / 360),
        (lambda w, rng: nn.init.kaiming_normal_(w, 1, "fan_out", rng=rng), 1 / 900),
    ],
)
def test_initialisations_have_their_variance(fill, variance):
    weight = fill(Value(np.zeros((100, 40, 3, 3), np.float32)), rng=0)
    assert weight.dtype == np.float32
    assert np.mean(weight.data**2) == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize(
    ("init", "variance"), [(None, 1 / 900), ("glorot", 0.005), ("he", 1 / 150)]
)
def test_dense_layers_start_as_asked(init, variance):
    layer = nn.Linear(300, 100, init=init, rng=0)
    assert np.mean(layer.weight.data**2) == pytest.approx(variance, rel=0.03)
    assert layer.bias.data.any() == (init is None)


def test_seeds_repeat_weights_and_layers_still_differ():
    def draw(**seed):
        return [layer.weight.item() for layer in nn.MLP(1, [1, 1], **seed).layers]

    assert draw(rng=1) == draw(rng=np.random.default_rng(1)) != draw(rng=2)
    nn.manual_seed(5)
    first, second = draw(), draw()
    nn.manual_seed(5)
    assert draw() == first != second
    assert first[0] != first[1]
    nn.manual_seed(None)
    assert draw() not in (first, second)


def test_parameters_are_found_in_records_and_in_classes_like_micrograds():
    class Unit:
        def __init__(self):
            self.w = [Value(1.0)]

        def parameters(self):
            return self.w

    model = nn.Module()
    model.record, model.space = (
        make_dataclass("Record", "w")(Value(1.0)),
        SimpleNamespace(w=Value(1.0)),
    )
    model.queue, model.unit = deque([Value(1.0)]), Unit()
    model.optimizer = mg.optim.Adam(model.parameters())
    assert list(model.state_dict()) == ["record.w", "space.w", "queue.0", "unit.w.0"]


def test_a_weight_that_would_not_be_saved_is_refused():
    class Hiding(nn.Module):
        w = Value(1.0)

        def parameters(self):
            return [self.w]

    scaled = nn.Linear(2, 2)
    scaled.gain = 0.1 * Value(np.ones((2, 2)))
    for ask in scaled.parameters, scaled.state_dict:
        with pytest.raises(ValueError, match="gain is computed from a Value"):
            ask()
    with pytest.raises(ValueError, match="in no attribute"):
        Hiding().state_dict()


def test_a_layer_may_keep_the_input_that_another_gave_it():
    layer = nn.Linear(2, 2)
    layer.seen = nn.Linear(2, 2)([1, 2]).relu()
    assert layer.parameters() == [layer.weight, layer.bias]


def test_a_mask_in_a_buffer_still_forbids_attention():
    attention, x = nn.MultiheadAttention(4, 1), np.ones((2, 4))
    attention.register_buffer("mask", np.array([[False, True], [False, False]]))
    weights = attention(x, x, x, attn_mask=attention.mask)[1]
    assert_allclose(weights.data, [[1, 0], [0.5, 0.5]])


def test_copies_of_a_block_drop_different_units_and_a_later_seed_fixes_them():
    block, x = nn.Dropout(0.5), np.ones(200)
    copies, runs = [copy.deepcopy(block) for _ in range(2)], []
    for _ in range(2):
        nn.manual_seed(0)
        runs.append([layer(x).tolist() for layer in (*copies, mg.dropout)])
    nn.manual_seed(None)
    assert runs[0] == runs[1]
    assert runs[0][0] != runs[0][1]


def test_plain_numbers_cannot_take_the_place_of_a_parameter():
    layer = nn.Linear(2, 3)
    with pytest.raises(TypeError, match=r"set bias\.data"):
        layer.bias = np.zeros(3)
    assert list(layer.state_dict()) == ["weight", "bias"]
    layer.weight, layer.bias = Value(np.ones((3, 2))), None
    assert_array_equal(layer([1, 2]).data, [3, 3, 3])


def test_softmax_layers_take_dim():
    x = np.zeros((4, 2))
    assert_allclose(nn.Softmax(dim=0)(x), np.full((4, 2), 0.25))
    assert_allclose(nn.LogSoftmax(dim=0)(x), np.full((4, 2), np.log(0.25)))
