"""Layers read as maths."""

import re

import numpy as np
import pytest
from printed import check_steps

import minigrad as mg
from minigrad import Value, nn


def normal(*shape):
    return Value(np.random.default_rng(len(shape)).normal(size=shape))


def last_forms(explanation):
    assert check_steps(explanation.steps)
    return {step.name.text: step.forms[-1].text for step in explanation.steps}


def test_a_convolution():
    X, K = Value([[[1, 2, 0], [0, 3, 1], [2, -1, 1]]]), Value([[[[1, 0], [-1, 2]]]])
    Y = mg.conv2d(X, K)
    L = (Y**2).sum() / 2
    explanation = mg.explain(L)
    assert "X ⋆ K    [[7, 1], [−4, 6]]" in str(explanation)
    forms = last_forms(explanation)
    assert (forms["∂L/∂K"], forms["∂L/∂X"]) == ("X ⋆ δ_Y", "pad(δ_Y) ⋆ flip(K)")
    assert "slides the grid" in str(explanation)
    assert "= 2·7 + 0·1 + 3·(−4) + 1·6 = 8" in str(mg.explain(L, K[0, 0, 0, 1]))
    assert "= 7·1 = 7" in str(mg.explain(L, X[0, 0, 0]))  # no products with the padding


def test_a_convolution_of_plain_grids():
    X, K = normal(3, 3), normal(2, 2)
    Y = mg.conv2d(X.reshape(1, 1, 3, 3), K[None, None]).reshape(2, 2)
    L = mg.sin(Y).sum()
    forms = last_forms(mg.explain(L))
    assert (forms["∂L/∂K"], forms["∂L/∂X"]) == ("X ⋆ δ_Y", "pad(δ_Y) ⋆ flip(K)")
    assert "permute" not in str(mg.explain(L, X[0, 1], mode="forward"))


def test_max_pooling_routes_to_the_winner():
    X = Value([[[1, 2, 5, 0], [4, 3, 0, 0]]])
    P = mg.max_pool2d(X, 2)
    L = (P**2).sum()
    assert last_forms(mg.explain(L, X))["∂L/∂X"] == "to_largest(∂L/∂P, X, 2)"
    assert "∂L/∂P[0, 0, 1] · ∂P[0, 0, 1]/∂X[0, 0, 2] = 10 · 1" in str(mg.explain(L, X[0, 0, 2]))
    assert str(mg.explain(L, X[0, 0, 0])) == "∂L/∂X[0, 0, 0] = 0"


def attention(x):
    return nn.MultiheadAttention(4, 2, batch_first=True)(x, x, x, is_causal=True)[0]


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda x: nn.Conv2d(2, 3, 3, stride=2, padding=1)(x), (2, 2, 6, 6)),
        (lambda x: nn.Conv2d(2, 2, 2, dilation=2)(x), (2, 5, 4)),
        (lambda x: mg.avg_pool2d(mg.max_pool2d(x, 2), 2), (2, 1, 4, 4)),
        (lambda x: nn.BatchNorm2d(2)(x), (3, 2, 2, 2)),
        (lambda x: nn.BatchNorm1d(2)(x), (3, 2)),
        (lambda x: nn.LayerNorm(4)(x), (2, 3, 4)),
        (lambda x: mg.scaled_dot_product_attention(x, x * 2, x + 1), (2, 3, 4)),
        (lambda x: nn.Linear(4, 2)(x), (2, 3, 4)),
        (lambda x: x.max(axis=1) + x.var(axis=1), (2, 3)),
        (attention, (2, 3, 4)),
    ],
)
def test_no_plumbing_reaches_the_reader(layer, shape):
    x = normal(*shape)
    explanation = mg.explain(mg.sin(layer(x).named("y")).sum(), digits=9)
    assert check_steps(explanation.steps)
    assert not re.search("reshape|permute|winners|fold|keepdims|broadcast_to", str(explanation))
    assert max(len(step.forms[-1].text) for step in explanation.steps) < 140


def test_a_normalisation_has_named_stages():
    x, gamma = normal(3, 4), normal(4)
    y = mg.layer_norm(x, 4, gamma)
    L = mg.sin(y).sum()
    forms = last_forms(mg.explain(L, digits=9))
    assert forms["x̂"].endswith("/σ") and forms["σ"].endswith(" + 1e-5)")
    assert "x̂₁" not in forms


def test_a_max_gate_has_a_term_for_ties_only_at_a_tie():
    a, b = Value(1.0), Value(2.0)
    assert mg.explain(mg.maximum(a, b), b).steps[0].forms[1].text == "[b > a]"
    assert "[a = a]/2" in str(mg.explain(mg.maximum(a, a), a))


def test_a_sum_leaves_no_factors_of_one():
    w = Value(0.5)
    for count in 4, 8:
        L = sum((w * x - 1) ** 2 for x in range(3, 3 + count))
        explanation = mg.explain(L, w, digits=9)
        assert check_steps(explanation.steps)
        assert not re.search(r"[=+] 1 · |= 1\n", str(explanation))


def test_every_name_is_defined():
    W, U = normal(2, 2), Value(np.eye(2))
    h = mg.constant([0.0, 0.0])
    for x in np.eye(3, 2):
        h = mg.tanh(W @ h + U @ x)
    L = (h**2).sum()
    shown = str(mg.explain(L, W))
    assert "h₁" in shown and "h₂" in shown
    for name in set(re.findall(r"\b(?:[vc]\d+|h[₀-₂])", shown)):
        assert re.search(rf"^{name}  ", shown, re.MULTILINE), name


def test_a_second_derivative_through_a_convolution_holds():
    X, K = Value([[[1.0, 2.0, 3.0]]]), Value([[[[2.0, 1.0]]]])
    slope = mg.gradients((mg.conv2d(X, K) ** 2).sum(), X)
    penalty = (slope**2).sum()
    assert check_steps(mg.explain(penalty, K, digits=9).steps)
    assert check_steps(mg.explain(penalty, X[0, 0, 1], digits=9).steps)


def test_the_heads_of_one_sequence_are_joined_by_name():
    X = Value(np.random.default_rng(0).normal(size=(3, 4)))
    out, _ = nn.MultiheadAttention(4, 2, rng=0)(X, X, X)
    explanation = mg.explain((out**2).sum(), X, digits=9)
    assert check_steps(explanation.steps)
    assert not re.search("reshape|permute", str(explanation))


@pytest.mark.parametrize("cell", [nn.LSTMCell, nn.GRUCell])
def test_the_gradients_of_gates_stand_side_by_side(cell):
    x = Value([[0.5, -1.0]])
    state = cell(2, 2, rng=0)(x)
    explanation = mg.explain(mg.sum(state[0]), x, digits=9)
    assert check_steps(explanation.steps)
    assert "concatenate([" in str(explanation) and "at[...," not in str(explanation)


@pytest.mark.parametrize("cut", [slice(1, 3), slice(3, 4), slice(3, 1, -1), slice(0, 2)])
def test_pieces_that_do_not_fill_a_vector_in_order_stay_a_sum(cut):
    x = Value([1.0, 2.0, 3.0, 4.0])
    h = mg.sin(x[0:2]) * mg.exp(x[cut])
    explanation = mg.explain(h.sum(), x, digits=9)
    assert check_steps(explanation.steps) and "concatenate" not in str(explanation)


@pytest.mark.parametrize("shape", [(2, 1, 6, 6), (1, 6, 6)])
def test_forward_mode_through_a_convolutions_input_and_pooling(shape):
    X, K = normal(*shape), normal(2, 1, 3, 3)
    Y = mg.conv2d(X, K)
    P, A = mg.max_pool2d(Y, 2), 3 * mg.avg_pool2d(2 * Y, 2)
    L = (P * A).sum()
    explanation = mg.explain(L, X, entry=(0, 0, 2, 2)[-X.ndim :], mode="forward", digits=9)
    forms = [step.forms[0].text for step in explanation.steps[:3]]
    assert forms == ["Ẋ ⋆ K", "at_largest(Ẏ, Y, 2)", "3·avg_pool(2·Ẏ, 2)"]
    assert check_steps(explanation.steps) >= 5


@pytest.mark.parametrize("n", [1, 3, 12, 100])
def test_a_loop_over_a_vector_is_no_sum_of_scatters(n):
    v = Value(np.arange(1.0, n + 1))
    for L in sum(v), sum(v * v), sum(x**2 for x in v), mg.sin(v / sum(v)).mean():
        explanation = mg.explain(L, v, digits=9)
        assert "at[0]" not in str(explanation)
        assert check_steps(explanation.steps) or n > 9  # an abridged one cannot be worked out
