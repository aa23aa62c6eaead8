"""Forward mode, Jacobians and second derivatives."""

import io

import numpy as np
import pytest
from printed import check_steps

import minigrad as mg
from minigrad import Value
from minigrad.study.maths.terminal import for_terminal


def baydin():
    x1, x2 = Value(2, "x1"), Value(5, "x2")
    v1, v2, v3 = mg.log(x1).named("v1"), (x1 * x2).named("v2"), mg.sin(x2).named("v3")
    return ((v1 + v2).named("v4") - v3).named("y"), x1, x2


def test_baydins_table_of_tangents():
    y, x1, x2 = baydin()
    shown = str(mg.explain(y, x1, mode="forward"))
    for line in "ẋ2 = 0", "v̇1 = ẋ1/x1 = 1/2 = 0.5", "v̇2 = ẋ1·x2 = 1·5 = 5", "∂y/∂x1 = ẏ = 5.5":
        assert line in shown
    assert "ẏ = v̇4 − v̇3 = 2 − 0.2837 = 1.716" in str(mg.explain(y, x2, mode="forward"))
    assert x1.grad == 0


def test_a_formula_typed_as_one_line_gets_a_row_for_each_op():
    x1, x2 = Value(2), Value(5)
    y = mg.log(x1) + x1 * x2 - mg.sin(x2)
    steps = mg.explain(y, x1, mode="forward").steps
    assert [step.value for step in steps] == [0.5, 5, 5.5, 5.5, 5.5]
    assert "v̇4 = 0" in str(mg.explain(y, x1, mode="forward"))
    assert "v1" not in str(mg.explain(y, x1))
    sheet = mg.worksheet(y, x1, mode="forward", lr=None)
    assert sheet.check([0.693, 10, 10.693, -0.959, 11.652, 0.5, 5, 5.5, 5.5]).score == 1
    assert len(sheet.variant(0).questions) == 9


def test_forward_mode_takes_a_pass_for_each_input():
    y, _, _ = baydin()
    assert str(mg.explain(y, mode="forward")).count("Forward mode") == 2
    w = Value(np.arange(10.0))
    shown = str(mg.explain((w * w).sum(), w, mode="forward"))
    assert shown.count("Forward mode") == 4 and "6 more" in shown


def test_both_modes_are_counted():
    y, x1, _ = baydin()
    explanation = mg.explain(y, x1, mode="both", digits=9)
    assert check_steps(explanation.steps) > 8
    *_, forward, reverse = str(explanation).splitlines()
    # Eight edges. Both inputs move v2 and v4, so forward mode crosses their two edges twice.
    assert (forward.split(), reverse.split()) == (["forward", "2", "10"], ["reverse", "1", "8"])


def test_a_table_with_dots_keeps_its_columns_in_ascii():
    y, x1, _ = baydin()
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    shown = for_terminal(str(mg.explain(y, x1, mode="both")), stream)
    assert "v_dot4 = v_dot1 + v_dot2 = 5.5  dy/dv4 = 1" in shown


def test_forward_mode_gives_a_column_of_a_jacobian():
    x = Value([1.0, 2.0])
    y = mg.softmax(x)
    column = mg.explain(y, x[1], mode="forward").steps[-1].value
    np.testing.assert_allclose(column, mg.jacobian(mg.softmax)(x.data)[:, 1])


def test_a_jacobian_is_the_product_of_the_local_ones():
    W, x = Value([[1, 0], [0, 1], [1, -1]]), Value([1, 2])
    z = W @ x
    h = mg.tanh(z)
    p = mg.softmax(h)
    explanation = mg.explain(p, x, digits=9)
    assert check_steps(explanation.steps) > 12
    for part in (
        "∂p/∂x = ∂p/∂h · ∂h/∂z · ∂z/∂x",
        "= (diag(p) − ppᵀ) · diag(1 − h²) · W",
        "It is diagonal",
        "δᵀ · ∂p/∂h = δᵀ·(diag(p) − ppᵀ) = (p ⊙ (δ − Σ(δ ⊙ p)))ᵀ",
    ):
        assert part in str(explanation)
    whole = next(step for step in explanation.steps if step.name.text == "∂p/∂x")
    expected = mg.jacobian(lambda x: mg.softmax(mg.tanh(W.data @ x)))(x.data)
    np.testing.assert_allclose(whole.value, expected)


@pytest.mark.parametrize(
    ("function", "structure"),
    [
        (lambda x: 3 * x, "3·I"),
        (lambda x: x - x.mean(), "I − (1/3)·ones(3×3)"),
        (lambda x: mg.tanh(mg.constant(np.eye(2, 3), "A") @ x), "diag(1 − y²)·A"),
        (lambda x: x * x, "diag(x) + diag(x)"),
    ],
)
def test_structures(function, structure):
    x = Value([1.0, 2.0, 4.0], "x")
    steps = mg.explain(function(x).named("y"), x, digits=9).steps
    assert check_steps(steps)
    assert steps[0].forms[0].text == structure


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (20, {}, "up to 12 × 12"),
        (2, {"lr": 0.1}, "lr lowers a scalar"),
        (2, {"mode": "both"}, "gradient of a scalar"),
        (2, {"entry": 0}, 'mode="forward"'),
        (1, {"mode": "backward"}, 'mode is "reverse"'),
    ],
)
def test_what_cannot_be_asked(size, options, message):
    x = Value(np.ones(size))
    with pytest.raises(ValueError, match=message):
        mg.explain(x * 2, x, **options)


def test_a_second_derivative_is_in_the_users_names():
    x = Value(2.0)
    y = x**3
    shown = str(mg.explain(mg.gradients(y, x), x))
    assert shown.startswith("∂²y/∂x² = ") and "= 6·x\n" in shown and "identity" not in shown
    slope = mg.gradients(y, x)
    assert str(mg.explain(slope, x)).startswith("∂²y/∂x² = ∂slope/∂x")


def test_a_gradient_that_is_a_long_sum():
    x = Value(0.5)
    y = x * x * x * x + mg.sin(x)
    steps = mg.explain(mg.gradients(y, x), x, digits=9).steps
    assert check_steps(steps) and steps[-1].value == pytest.approx(3 - np.sin(0.5))


def test_mixed_derivatives_and_hessians():
    w, x = Value(0.5), Value([1.0, 2.0])
    E = mg.sin(w * x).sum()
    assert "∂²E/∂x∂w = " in str(mg.explain(mg.gradients(E, w), x))
    steps = mg.explain(mg.gradients(E, x), x, digits=9).steps
    assert check_steps(steps)
    hessian = next(step for step in steps if step.name.text == "∂²E/∂x²").value
    np.testing.assert_allclose(hessian, np.diag(-0.25 * np.sin([0.5, 1])))


def test_the_hessian_behind_a_softmax():
    w = Value([0.5, 1.0, -1.0])
    p = mg.softmax(w)
    explanation = mg.explain(mg.gradients(p.sum(), w), w, digits=9)
    assert check_steps(explanation.steps) and "∂p∂w" not in str(explanation)


def test_a_changed_leaf_is_pointed_out():
    w = Value(2.0)
    y = w**2
    assert "changed" not in str(mg.explain(y, w))
    w.data = 5.0
    for mode in "reverse", "forward":
        shown = str(mg.explain(y, w, mode=mode))
        assert shown.startswith("w has changed since the forward pass") and shown.endswith("= 4")


def test_a_rules_constant_and_a_derivatives_tangent_read_plainly():
    x = Value(0.5)
    s = mg.tanh(x)
    slope = mg.gradients(mg.gradients(s, x), x)
    assert "v1" not in str(mg.explain(slope, x))
    assert "= d(∂s/∂x) =" in str(mg.explain(mg.gradients(s, x), x, mode="forward"))


@pytest.mark.parametrize("mode", ["reverse", "forward", "both"])
def test_a_derivative_shows_no_factor_of_one_and_no_copy(mode):
    x, y = Value(2.0), Value(3.0)
    for slope, formula in [
        (lambda: mg.grad(lambda x: x**3)(x), "3·x²"),
        (lambda: mg.hessian(lambda x: x**4)(x), "12·x²"),
        (lambda: mg.gradients(x * x * y, x), "y·x + y·x"),
    ]:
        g = slope()
        explanation = mg.explain(g, mode=mode, digits=9)
        assert formula in str(explanation) and "v1" not in str(explanation)
        assert check_steps(explanation.steps)
