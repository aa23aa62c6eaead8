"""The same exercise with other numbers."""

import re

import numpy as np
import old_exercises
import pytest
from learners import by_hand, neuron

import minigrad as mg
from minigrad import Value


def givens(sheet):
    found = re.findall(r"\b([wbxt]) = ([−\d.]+)", str(sheet))
    return {name: float(number.replace("−", "-")) for name, number in found}


def test_variants_are_round_and_can_be_solved_from_their_givens():
    seen = set()
    for seed in range(20):
        sheet = neuron().variant(seed)
        numbers = givens(sheet)
        assert sheet.check(by_hand(".4f", **numbers)).score == 1
        assert numbers["t"] == 1 and all(round(x, 2) == x for x in numbers.values())
        assert abs(numbers["w"] * numbers["x"] + numbers["b"]) < 3
        seen.add(tuple(numbers.values()))
    assert len(seen) > 17


def test_a_seed_gives_the_same_sheet_in_every_release():
    assert givens(neuron().variant("Ada")) == {"w": 0.5, "x": 2.5, "b": -0.3, "t": 1}


@pytest.mark.parametrize("name", ["layers", "loop", "modules", "unnamed"])
def test_the_questions_stay_the_same(name):
    sheet = getattr(old_exercises, name)()
    before = str(sheet.key)
    variant = sheet.variant(1)
    assert [(q.name, q.rule.text) for q in variant.questions] == [
        (q.name, q.rule.text) for q in sheet.questions
    ]
    assert not variant.check([question.answer for question in sheet.questions])
    assert str(sheet.key) == before


@pytest.mark.parametrize("activation", [mg.relu, mg.tanh, lambda z: mg.maximum(z, 0)])
def test_no_unit_is_dead_or_saturated(activation):
    W, X = Value(np.full((3, 3), 2.0)), mg.constant([[1.0, -2, 0.5], [-1.5, 1, 2]])
    z = X @ W
    h = activation(z)
    sheet = mg.worksheet((h**2).sum())
    for seed in range(3):
        (slope,) = [q.answer for q in sheet.variant(seed).questions if q.name == "∂h/∂z"]
        assert slope.min() >= 0.05


def test_results_stay_inside_their_domain():
    a, b = Value(2.0), Value(0.5)
    sheet = mg.worksheet(mg.log(a - b) + mg.arcsin(b))
    assert all(np.isfinite(q.answer) for seed in range(8) for q in sheet.variant(seed).questions)


def test_a_variant_is_not_marked_against_another():
    with pytest.raises(ValueError, match="other numbers"):
        neuron().variant(1).check(neuron().variant(2).key.markdown())
    with pytest.raises(TypeError, match="seed"):
        neuron().variant(None)


@pytest.mark.parametrize("loss", [mg.cross_entropy, lambda z, k: -mg.log(mg.softmax(z)[k])])
def test_no_softmax_is_saturated(loss):
    x, W = mg.constant([1.0, 2.0]), Value([[0.1, 0.2], [0.3, -0.4]])
    z = W @ x
    sheet = mg.worksheet(loss(z, 0))
    for seed in range(8):
        scores = sheet.variant(seed).questions[0].answer
        assert abs(scores[0] - scores[1]) < np.log(0.95 / 0.05)
