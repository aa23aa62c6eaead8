"""A composite op is one step of a record, with the numbers of the ops inside it."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value
from minigrad.ops.op import composite
from minigrad.study.record.record import Record


@composite
def swish(x, beta=1.0):
    return x * mg.sigmoid(x if beta == 1 else beta * x)


@composite
def scaled(x, gain, shift=None):
    centred = x - x.mean(axis=-1, keepdims=True)
    return swish(centred * gain) if shift is None else centred * gain + shift


def formulas(record):
    return [str(v.formula) for v in record.variables if not v.is_leaf]


def test_it_is_one_edge_with_the_whole_slope():
    w = Value(0.5)
    y = swish(w * 3)
    record = Record(y)
    (edge,) = record.edges
    s = 1 / (1 + np.exp(-1.5))
    assert formulas(record) == ["swish(w·3)"]
    assert edge.multiplier == pytest.approx(3 * (s + 1.5 * s * (1 - s)))
    assert edge.contribution == edge.total == pytest.approx(edge.multiplier)
    assert len(formulas(Record(y, every_op=True))) == 3


def test_a_long_slope_is_written_with_a_prime():
    @composite
    def bump(x):
        return x * mg.exp(-(x**2) / 2)

    x = Value(2.0)
    (edge,) = Record(bump(x)).edges
    assert edge.local.text == "bump′(x)" and edge.multiplier == pytest.approx(-3 * np.exp(-2))


def test_settings_that_are_not_the_default_are_written():
    x = Value(1.0)
    assert formulas(Record(swish(x, 2.0) + swish(x, beta=1.0))) == ["swish(x, beta=2) + swish(x)"]


def test_arguments_are_written_as_the_call_would_take_them():
    @composite
    def affine(x, times=1, gain=None, shift=None):
        return (x * times if gain is None else x * times * gain) + (0 if shift is None else shift)

    x, b = Value(1.0), Value(2.0)
    assert formulas(Record(affine(x, 2, b))) == ["affine(x, 2, b)"]
    assert formulas(Record(affine(x, shift=b))) == ["affine(x, shift=b)"]


def test_the_outermost_call_has_an_edge_for_each_argument():
    x, gain = Value([[1.0, 2.0, 4.0], [0.0, 3.0, 1.0]]), Value([1.0, 2.0, 3.0])
    y = scaled(x, gain)
    loss = (y * y).sum()
    record = Record(loss)
    loss.backward()
    assert formulas(record)[0] == "scaled(x, gain)"
    for edge, leaf in zip(record.variables[2].outgoing, (x, gain), strict=True):
        np.testing.assert_allclose(edge.contribution, leaf.grad)
        np.testing.assert_allclose(edge.rule.value, leaf.grad)


def test_one_value_in_two_places_has_one_edge():
    x = Value([1.0, 2.0, 4.0])
    y = scaled(x, x, x)
    (edge,) = Record(y.sum(), y).wrt.outgoing
    y.sum().backward()
    np.testing.assert_allclose(edge.rule.value, x.grad)


def test_it_is_opened_where_the_call_would_not_tell_all():
    x, hidden, gain = Value([1.0, 2.0]), Value(2.0), np.array([3.0, 4.0])
    assert "lambda" not in formulas(Record(composite(lambda x: x * hidden + 1)(x).sum()))[-1]
    y = scaled(x, gain).sum()
    assert formulas(Record(y)) == ["Σ(scaled(x, gain))"]
    gain[:] = 0
    assert "scaled" not in "".join(formulas(Record(y)))


def test_a_fault_or_a_kink_inside_it_is_found():
    size = composite(lambda x: mg.sqrt(mg.abs(x)))
    x = Value(0.0)
    found = mg.diagnose(size(x))
    assert found.fault.op == "sqrt" and found.fault.variable is found.record.root
    assert "abs has no derivative here" in found.record.edges[0].notes[0]
