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
