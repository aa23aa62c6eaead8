"""DataFrames, whose columns go by name."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import minigrad as mg
from minigrad import nn

pd = pytest.importorskip("pandas")
X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)), columns=["age", "height", "dose"])
y = pd.DataFrame({"pulse": X.age + 1, "sleep": X.dose * 2})
X_turned, y_turned = X.iloc[:, ::-1], y.iloc[:, ::-1]


def trained():
    network = mg.FeedForwardNetwork(3, [4], 2, seed=0)
    network.fit(X, y, epochs=2)
    return network


def test_the_order_of_columns_matters_nowhere():
    network = trained()
    assert_array_equal(network.predict(X_turned), network.predict(X.to_numpy()))
    assert_array_equal(network.predict(X_turned.iloc[0]), network.predict(X.to_numpy()[0]))
    assert network.evaluate(X_turned, y_turned) == network.evaluate(X, y)
    assert network.loss(X_turned, y_turned).data == network.loss(X, y).data
    first = network.fit(X_turned, y_turned, epochs=2, validation=(X, y))
    second = trained().fit(X, y, epochs=2, validation=(X_turned, y_turned))
    assert (first, first.validation) == (second, second.validation)


def test_any_model_remembers_its_columns_and_so_does_its_file(tmp_path):
    model, loaded = nn.Linear(3, 2), nn.Linear(3, 2)
    mg.fit(model, X, y, epochs=1)
    mg.save(model, tmp_path / "model")
    mg.load(loaded, tmp_path / "model")
    assert_array_equal(loaded(X_turned).data, model(X).data)


def test_other_columns_are_refused_until_the_model_is_trained_on_them():
    network, renamed = trained(), X.rename(columns={"age": "year"})
    with pytest.raises(ValueError, match="takes 3 inputs"):
        network.fit(X.assign(extra=1), y)
    with pytest.raises(ValueError, match="training: 'age' is missing, 'year' is not expected"):
        network.predict(renamed)
    assert_array_equal(network.predict(pd.DataFrame(X.to_numpy())), network.predict(X))
    network.fit(renamed, y, epochs=1)
    assert_array_equal(network.predict(renamed.iloc[:, ::-1]), network.predict(X.to_numpy()))


@pytest.mark.parametrize("entry", ["tall", np.nan, pd.NA, pd.Timestamp(0)])
def test_a_bad_column_is_named(entry):
    with pytest.raises((TypeError, ValueError), match="the column 'height' of X"):
        mg.fit(nn.Linear(3, 2), X.assign(height=entry), y)


TABLE = pd.DataFrame({"a": [0, 1, 2, 3], "b": [1, 0, 5, 1]})
TURNED, RIGHT = TABLE[["b", "a"]], [10, 1, 52, 13]


def fitted(table=TABLE, wrap=lambda layer: layer):
    """A model that computes first + 10·second, of the columns of this table."""
    layer = nn.Linear(2, 1)
    model = wrap(layer)
    mg.fit(model, table, [0, 1, 2, 3], epochs=0)
    layer.weight.data, layer.bias.data = [[1, 10]], 0
    return model


@pytest.mark.parametrize(
    "call",
    [
        "model(input=table)",
        "model.forward(table)",
        "model([row for _, row in table.iterrows()])",
        "model[:1](table)",
        "model[0](table)",
        "model[0].forward(table)",
    ],
)
def test_names_count_in_every_spelling_of_a_call(call):
    model = fitted(wrap=lambda layer: nn.Sequential(layer, nn.Identity()))
    assert eval(call, {"model": model, "table": TURNED}).data.ravel().tolist() == RIGHT


@pytest.mark.parametrize("new", [lambda: nn.Linear(2, 1), lambda: fitted(TURNED)])
@pytest.mark.parametrize("strict", [True, False])
def test_names_go_with_the_weights(new, strict, tmp_path):
    by_dict, by_file = new(), new()
    by_dict.load_state_dict(fitted().state_dict(), strict)
    mg.save(fitted(), tmp_path / "file")
    mg.load(by_file, tmp_path / "file", strict=strict)
    for model in by_dict, by_file:
        assert model(TURNED).data.ravel().tolist() == model(TABLE).data.ravel().tolist() == RIGHT


def test_after_weights_without_names_the_old_names_reorder_nothing(tmp_path):
    model = fitted()
    mg.save(nn.Linear(2, 1), tmp_path / "file")
    mg.load(model, tmp_path / "file")
    assert_array_equal(model(TABLE).data, model(TABLE.to_numpy()).data)
    with pytest.raises(ValueError, match="without their column names"):
        model(TURNED)


@pytest.mark.parametrize(
    "names",
    [[2020, 2021], [0, "a"], [0, 1], [1, 0], pd.MultiIndex.from_product([["x"], ["p", "q"]])],
)
def test_names_need_not_be_text(names):
    table = TABLE.set_axis(names, axis=1)
    assert fitted(table)(table.iloc[:, ::-1]).data.ravel().tolist() == RIGHT


@pytest.mark.parametrize(
    "wrong", [TABLE.set_axis([0, "a"], axis=1), pd.Series({"b": 1, "A": 0}), pd.Series({"a": 1})]
)
def test_a_table_or_a_row_with_other_names_is_refused(wrong):
    with pytest.raises(ValueError, match="not those of training"):
        fitted()(wrong)


def test_a_new_fit_gives_no_column_the_weights_of_another():
    model = fitted()
    with pytest.raises(ValueError, match="'B' is not expected"):
        mg.fit(model, TURNED.rename(columns={"b": "B"}), RIGHT, epochs=0)
    assert model(TURNED).data.ravel().tolist() == RIGHT


class Around(nn.Module):
    def __init__(self, part):
        self.part = part

    def forward(self, x):
        return self.part(x)


def test_names_count_in_the_forward_and_the_parts_of_your_own_module():
    model = fitted(wrap=Around)
    for call in model.forward, model.part:
        assert call(TURNED).data.ravel().tolist() == RIGHT


def test_a_part_that_was_fitted_sets_the_order_for_the_whole():
    assert mg.fit(Around(fitted()), TURNED, RIGHT, lr=0, epochs=1) == [0]


def test_a_single_column_goes_by_its_name():
    network = mg.FeedForwardNetwork(1, [])
    network.fit(TABLE.a, TABLE.a * 2, epochs=1)
    assert network.predict(TABLE.a).shape == (4, 1)
    assert network(pd.Series({"a": 3})).shape == (1,)
    for wrong in "predict(t.b)", "evaluate(t.a, t.b)", "__call__(pd.Series({'z': 3}))":
        with pytest.raises(ValueError, match="'a' is missing"):
            eval(f"network.{wrong}", {"network": network, "t": TABLE, "pd": pd})


def test_rows_with_one_index_in_two_orders_are_refused():
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        mg.fit(nn.Linear(2, 1), TABLE, TABLE.a[::-1])


def test_forward_gets_an_array_as_it_did_in_training():
    model = fitted(wrap=lambda layer: nn.Sequential(lambda x: x / x.std(0), layer))
    assert_array_equal(model(TURNED).data, model(TABLE.to_numpy()).data)
