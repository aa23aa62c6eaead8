"""Each printed equation holds for its printed numbers."""

import re

import numpy as np
import pytest
from printed import holds

import minigrad as mg
from minigrad import Value
from minigrad.study.maths import digits


def test_the_check_can_fail():
    assert holds("y = 2·(1 − 0.25) = 1.5")
    assert not holds("1·(1 − 1) = 6.144e-6")
    assert not holds("[1 − 1 > 0] = 1")
    with pytest.raises(ValueError, match="no two sides"):
        holds("y = x = 3")


DELICATE = [
    (mg.sigmoid, 12),
    (lambda x: (x - mg.constant(100.001, "t")) ** 2 / 2, 100.003),
    (lambda x: (x * 1.00001).named("a") - (x * 1).named("b"), 1),
    (lambda x: x * 1.00001 - x * 1, 1),
    (lambda x: mg.relu(x - 1), 1.00001),
    (lambda x: x**10000, 1.00004),
    (lambda x: mg.sin(x * 1.0001), 12345.678),
    (lambda x: mg.log(1.0000001 - x), 1),
    (lambda x: mg.gelu(x), -0.7517915),
    (mg.tanh, np.float32(5)),
]


@pytest.mark.parametrize(("function", "at"), DELICATE)
def test_delicate_equations_hold(function, at):
    x = Value(at, "x")
    y = function(x).named("y")
    shown = str(mg.explain(y, x, lr=0.1, simplify=False))
    gradient, update = re.split("\n\n|\nx ←", shown)[0], shown[shown.index("x ←") :]
    assert holds(gradient) and holds(update)
    table = str(mg.explain(y)).split("\n\n")[3].splitlines()[2:]
    assert table
    for row in table:
        product, total = [cell for cell in row.split("  ") if cell][-2:]
        assert holds(product)
        assert " + " not in total or holds(total)


def test_only_the_numbers_that_need_them_get_more_digits():
    y, t, x = Value(100.003), mg.constant(100.001), mg.constant(1 / 3)
    shown = str(mg.explain((y - t) ** 2 / 2 * x, y))
    assert "= 0.3333·(100.003 − 100.001) = 0.0006667" in shown


@pytest.mark.parametrize("seed", range(20))
def test_sums_that_nearly_cancel(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=3) * 10.0 ** rng.integers(-3, 6)
    d = -a * b / c * (1 + 10.0 ** -rng.integers(1, 10))
    total = a * b + c * d
    assert holds(f"{digits.sum_of_products([[a, b], [c, d]], total)} = {total:.4g}")


@pytest.mark.parametrize(
    ("numbers", "shown"),
    [
        ((0.100001, 0.1, 1.0), "0.100001 − 0.1·1 = 1e-6"),
        ((1.00004, 0.01, 0.001), "1.00004 − 0.01·0.001 = 1.00003"),
    ],
)
def test_updates(numbers, shown):
    assert "{} = {}".format(*digits.update(*numbers)) == shown


def test_a_number_in_a_formula_is_shown_as_typed():
    x = Value(1.0)
    assert "ln(1.0000001 − x)" in str(mg.explain(mg.log(1.0000001 - x)))


@pytest.mark.parametrize(
    ("function", "shown"),
    [
        (lambda A: A**-1, "A^⊙(−1)·x"),
        (lambda A: A**2, "A^⊙2·x"),
        (mg.exp, "exp⊙(A)·x"),
        (lambda A: 1 / A, "(1 ⊘ A)·x"),
        (abs, "abs(A)·x"),
        (mg.sqrt, "A^⊙0.5·x"),
        (lambda A: A / A.T, "(A ⊘ Aᵀ)·x"),
    ],
)
def test_entrywise_ops_do_not_read_as_matrix_functions(function, shown):
    A, x = Value([[1, 2], [3, 4]], "A"), mg.constant([1, 2], "x")
    assert shown in str(mg.explain((function(A) @ x).named("y").sum()))
