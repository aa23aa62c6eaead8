"""The states of a loop are numbered, and a recurrence knows its time steps."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value, nn
from minigrad.study.record.record import Record

ROWS = np.random.default_rng(0).normal(size=(3, 2))


def definitions(record):
    return [f"{v.name} = {v.formula}" for v in record.variables if not v.is_leaf]


def names(variables):
    return [variable.name for variable in variables]


def test_the_states_of_a_recurrence_are_numbered():
    w, h = Value(0.5), Value(0.1)
    for x in 1, 2, 3:
        h = mg.tanh(w * h + x)
    E = h**2
    states = ["h₁ = tanh(w·h₀ + 1)", "h₂ = tanh(w·h₁ + 2)", "h₃ = tanh(w·h₂ + 3)"]
    assert definitions(Record(E)) == [*states, "E = h₃²"]
    assert all(variable.generated for variable in Record(E).variables[1:-1])
    assert Record(h).root.name == Record(E, h).wrt.name == "h"


def test_each_variable_of_the_body_is_numbered_and_outputs_stay_with_their_step():
    W, U, V = Value(np.eye(2)), Value(np.eye(2)), Value(np.ones(2))
    state, loss = np.zeros(2), 0
    for x in ROWS:
        z = U @ x + W @ (state * 2)  # the first pass does that product on plain numbers
        state = mg.tanh(z)
        y = V @ state
        loss = loss + y**2
    (recurrence,) = Record(loss).recurrences
    assert {"z₂", "state₂", "y₂"} <= set(names(recurrence.steps[1]))
    assert len(recurrence.steps) == 3 and names(recurrence.weights) == ["W", "U", "V"]


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_each_layer_of_a_recurrent_module_is_a_recurrence(kind):
    first, second = Record(kind(2, 3, num_layers=2)(ROWS[:, None])[0].sum()).recurrences
    assert names(first.states) == ["h₁", "h₂", "h₃"] and names(second.states) == ["s₁", "s₂", "s₃"]
    assert "weight_hh_l1" in names(second.weights)


def test_a_loop_over_layers_is_numbered_but_is_no_recurrence():
    h = ROWS
    for _ in range(3):
        h = mg.relu(h @ Value(np.eye(2)))
    record = Record(h.sum())
    assert names(v for v in record.variables if not v.is_leaf) == ["h₁", "h₂", "h", "out"]
    assert not record.recurrences


def test_samples_sums_and_short_formulas_are_left_alone():
    w, v = Value(0.5), Value(np.arange(12.0))
    assert not Record(sum(mg.tanh(w * x + 1) for x in range(5))).recurrences
    assert definitions(Record(((2 * w + 1) * w + 3) * w)) == ["out = ((2·w + 1)·w + 3)·w"]
    assert definitions(Record(sum(v))) == ["out = " + " + ".join(f"v[{i}]" for i in range(12))]


def test_the_rules_of_a_gradient_are_no_loop():
    x = Value(1.0)
    y = mg.gelu(x) * mg.softplus(x)
    assert not [name for name in names(Record(mg.gradients(y, x)).variables) if "h" in name]
