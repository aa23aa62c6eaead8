"""A module tells parameters, constants and outputs apart, and loses none of them silently."""

from collections import UserDict
from dataclasses import make_dataclass
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import Value, nn

X = np.arange(6.0).reshape(3, 2)


class Agent(nn.Module):
    def __init__(self):
        self.layer = nn.Linear(2, 2)
        self.mask = mg.constant([1.0, 0.0])
        self.state = mg.constant(np.zeros(2))
        self.log_probs = []

    def forward(self, x):
        self.h = self.layer(x) * self.mask
        self.state = self.h.mean(0)
        self.last = self.h.detach()
        self.first_row = self.layer.weight[0]
        self.log_probs.append(mg.log_softmax(self.h))
        return self.h


def test_a_constant_is_saved_and_never_trained():
    model = Agent().requires_grad_(False).requires_grad_(True)
    assert [name for name, _ in model.named_parameters()] == ["layer.weight", "layer.bias"]
    mg.fit(model, X, X, epochs=2)
    assert (model.state_dict()["mask"].tolist(), model.mask.requires_grad) == ([1, 0], False)


@pytest.mark.parametrize("how", ["recorded", "no_grad", "frozen"])
def test_outputs_are_never_saved(how, tmp_path):
    used, fresh = Agent().requires_grad_(how != "frozen"), Agent()
    (mg.no_grad()(used) if how == "no_grad" else used)(X)
    assert list(used.state_dict()) == ["layer.weight", "layer.bias", "mask"]
    assert len(used.parameters()) == 2
    mg.save(used, tmp_path / "file")
    mg.load(fresh, tmp_path / "file")
    assert_array_equal(fresh(X).data, used(X).data)
    assert used.load_state_dict(Agent().state_dict()) == ([], [])


@pytest.mark.parametrize("wrap", [Value, mg.constant, np.array])
def test_a_kept_input_is_no_parameter_and_a_constant_made_on_first_use_is_restored(wrap, tmp_path):
    class Lazy(nn.Module):
        def __init__(self):
            self.w, self.noise = Value(1.0), None

        def forward(self, x):
            if self.noise is None:
                self.noise = mg.constant(np.random.default_rng().normal(size=2))
            self.x, self.doubled = x, 2 * x
            return self.doubled * self.w + self.noise

    used, fresh = Lazy(), Lazy()
    used(wrap(X))
    assert used.parameters() == [used.w]
    assert "x" not in used.state_dict()
    mg.save(used, tmp_path / "file")
    mg.load(fresh, tmp_path / "file")
    assert_array_equal(fresh(X).data, used(X).data)


@pytest.mark.parametrize("trained", [True, False])
@pytest.mark.parametrize("result", ["w * 0.5", "w.T", "mg.no_grad()(lambda: w - 1)()"])
def test_a_result_cannot_take_the_place_of_a_parameter(trained, result):
    layer = nn.Linear(2, 2).requires_grad_(trained)
    with pytest.raises(TypeError, match=r"weight\.data.*no_grad.*functional_call"):
        layer.weight = eval(result, {"w": layer.weight, "mg": mg})


@pytest.mark.parametrize(
    "once", [lambda w: w.T, lambda w: [w[0]], lambda w: {"scale": mg.exp(w)}, lambda w: 0.1 * w]
)
def test_a_weight_that_is_computed_once_is_refused(once):
    class Tied(nn.Module):
        def __init__(self):
            self.w = Value(np.ones((2, 3)))
            self.tied = once(self.w)

    with pytest.raises(ValueError, match=r"tied.* Compute it in forward"):
        Tied()


def test_a_tie_is_refused_later_too_and_follows_as_a_property():
    class Tied(nn.Linear):
        tied = property(lambda self: self.weight.T)

    layer = Tied(2, 1)
    with pytest.raises(ValueError, match="follow neither"):
        layer.other = layer.weight.T
    layer.load_state_dict({"weight": [[1, 2]], "bias": [0]})
    assert layer.tied.tolist() == [[1], [2]]


def test_what_init_has_detached_is_saved():
    class Anchored(nn.Module):
        def __init__(self):
            self.w = Value([1.0])
            self.anchor = (2 * self.w).detach()

    assert list(Anchored().state_dict()) == ["w", "anchor"]


def test_a_trial_run_in_init_may_keep_its_output():
    class Probed(nn.Module):
        def __init__(self):
            self.body = nn.Linear(2, 5)
            self.seen = self.body(X).relu()
            self.head = nn.Linear(self.seen.shape[1], 1)

    assert len(Probed().state_dict()) == 4


@pytest.mark.parametrize(
    "hold",
    [
        make_dataclass("Slots", ["layer"], slots=True),
        lambda layer: UserDict(layer=layer),
        lambda layer: np.array([layer, None], object),
    ],
)
def test_layers_are_found_in_other_containers(hold):
    model, layer = nn.Module(), nn.Linear(1, 1)
    model.held = hold(layer)
    assert model.parameters() == layer.parameters()
    assert len(model.state_dict()) == 2


class Box:
    def __init__(self, content):
        self.content = content


@pytest.mark.parametrize(
    "hide",
    [
        lambda layer: {layer},
        Box,
        lambda layer: lambda x: layer(x),
        lambda layer: eval("lambda x: layer(x)", {"layer": layer}),
        lambda layer: partial(layer),
        lambda layer: layer.forward,
        lambda layer: type("Holder", (nn.Module,), {"layer": layer})(),
    ],
)
def test_a_layer_that_cannot_be_listed_is_refused(hide):
    model, layer = nn.Module(), nn.Linear(1, 1)
    model.held = hide(layer)
    for ask in model.parameters, model.state_dict:
        with pytest.raises(ValueError, match=r"held.*neither trained nor saved"):
            ask()
    model.layer = layer
    assert len(model.parameters()) == 2
    model.held = hide(nn.Dropout())
    with pytest.raises(ValueError, match="Dropout that eval"):
        model.eval()


def test_a_part_may_refer_to_the_model_around_it():
    class Scaled(nn.Module):
        def __init__(self):
            self.scale = Value(2.0)
            self.body = nn.Sequential(nn.Linear(1, 1), lambda x: x * self.scale)

    model = Scaled()
    assert (len(model.parameters()), len(model.body.parameters())) == (3, 2)


def test_buffers_are_constants_of_the_type_that_they_were_given():
    model = nn.Linear(2, 2, dtype=np.float32)
    for name, data in {"i": np.array([1, 0]), "scale": [1.0, 2.0], "b": Value([1.0])}.items():
        model.register_buffer(name, data)
    assert Value([5, 7])[model.i].tolist() == [7, 5]
    assert (model(X) * model.scale).dtype == np.float32
    assert not model.b.requires_grad


@pytest.mark.parametrize(("start", "given"), [([True, False], [0.3, 2]), (np.array([1]), [0.7])])
def test_loading_rounds_nothing_into_a_mask_or_an_index(start, given):
    model = nn.Module()
    model.register_buffer("b", start)
    with pytest.raises(ValueError, match="cannot hold"):
        model.load_state_dict({"b": given})


def test_a_partial_load_reports_what_it_passed_over():
    first = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1))
    second = nn.Sequential(nn.Linear(2, 3), nn.Dropout(), nn.Linear(3, 1))
    with pytest.warns(UserWarning, match=r"2\.weight was not loaded, and 1\.weight"):
        missing, unexpected = second.load_state_dict(first.state_dict(), strict=False)
    assert (missing, unexpected) == (["2.weight", "2.bias"], ["1.weight", "1.bias"])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("model.requires_grad = False", "requires_grad_"),
        ("model.head = nn.Linear(2, 1)", "append"),
        ("model.train('eval')", "True or False"),
        ("nn.Softmax()(np.ones((2, 3, 4)))", "dim=-1"),
        ("nn.LogSoftmax()(np.ones((2, 3, 4)))", "dim=-1"),
    ],
)
def test_what_would_do_nothing_or_something_else_raises(statement, message):
    with pytest.raises((AttributeError, TypeError, ValueError), match=message):
        exec(statement, {"model": nn.Sequential(nn.Linear(2, 2)), "nn": nn, "np": np})


def test_apply_goes_from_first_to_last_and_from_inside_out():
    inner = nn.Sequential(nn.Tanh(), nn.ReLU())
    model, seen = nn.Sequential(inner, nn.Sigmoid()), []
    model.apply(seen.append)
    assert seen == [*inner, inner, model[1], model]


@pytest.mark.parametrize(
    "layer",
    [
        *[nn.Linear(2, 1), nn.Tanh(), nn.LayerNorm(2), nn.BatchNorm1d(2), nn.Flatten()],
        *[nn.Dropout(0), nn.Embedding(6, 1), nn.Sequential(nn.ReLU()), nn.GRUCell(2, 1)],
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_the_input_has_pytorchs_name(layer):
    assert_array_equal(layer(input=mg.constant(X)).data, layer(X).data)


def test_a_shape_error_names_the_layer():
    model = nn.Sequential({"body": nn.MLP(2, [3, 4]), "head": nn.Sequential(nn.Linear(5, 1))})
    with pytest.raises(ValueError, match=r"^in layer head\.0 \(Linear\): this layer takes 5"):
        model(X)


def test_astype_converts_floats_in_place():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    model.register_buffer("index", np.array([0]))
    compiled, weight, x = mg.jit(model), model[0].weight, X.astype(np.float32)
    compiled(x)
    before, outdated = compiled(x), mg.optim.Adam(model.parameters())
    assert model.astype(np.float32) is model
    assert {x.dtype.name for x in model.state_dict().values()} == {"float32", "int64"}
    after = compiled(x)
    assert (after.dtype, model[0].weight is weight) == (np.float32, True)
    assert_allclose(after.tolist(), before.tolist(), atol=1e-4)
    model(X).sum().backward()
    with pytest.raises(TypeError, match="then make the optimizer"):
        outdated.step()


def test_astype_changes_nothing_if_a_number_would_overflow():
    layer = nn.Linear(1, 1)
    layer.bias.data = 1e300
    with pytest.raises(ValueError, match="bias has numbers too large"):
        layer.astype(np.float32)
    assert layer.weight.dtype == np.float64


def test_a_summary_is_text_and_a_table():
    summary = nn.Sequential({"<b>": nn.Linear(2, 1)}).summary()
    assert repr(summary) == "" + summary == "\n".join(summary.splitlines())
    assert summary._repr_html_().count("<tr>") == 4
    assert "&lt;b&gt;.weight" in summary._repr_html_()


def test_nan_in_padding_does_not_reach_attentions_output():
    attention, x = nn.MultiheadAttention(2, 1), np.array([[1.0, 2.0], [np.nan, np.nan]])
    padded = attention(x[:1], x, x, key_padding_mask=np.array([False, True]))[0]
    assert_allclose(padded.data, attention(x[:1], x[:1], x[:1])[0].data)
