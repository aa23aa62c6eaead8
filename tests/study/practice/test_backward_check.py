"""Backward passes written by hand in NumPy, with and without the usual slips."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value


def homework(slip=None, n=6, width=4, dtype=np.float64):
    """A classifier with a skip connection. With n = width, no shape gives a slip away."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, width)).astype(dtype), rng.integers(width, size=n)
    W1, W2 = (Value(rng.normal(size=(width, width)).astype(dtype) / width**0.5) for _ in "12")
    b = Value(rng.normal(size=width).astype(dtype))
    z = X @ W1 + b
    h = mg.tanh(z)
    logits = h @ W2 + h
    loss = mg.cross_entropy(logits, y)

    dlogits = np.exp(logits.data) / np.exp(logits.data).sum(1, keepdims=True)
    dlogits[range(n), y] -= 1
    dlogits /= 1 if slip == "mean" else n
    grad_W2 = dlogits.T @ h.data if slip == "transposed" else h.data.T @ dlogits
    d_h = dlogits @ (W2.data if slip == "no transpose" else W2.data.T)
    d_h += 0 if slip == "fork" else dlogits
    dloss_dz = d_h * (1 if slip == "local" else 1 - h.data**2)
    if slip == "entry":
        dloss_dz[2, 1] *= 1.001
    b_grad = dloss_dz if slip == "no sum" else dloss_dz.sum(int(slip == "axis"), keepdims=True)
    dW1 = X.T @ dloss_dz
    return mg.check_backward(loss, locals())


NAMES = ["dlogits", "d_h", "dloss_dz", "b_grad", "grad_W2", "dW1"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "width"), [(6, 4), (2000, 100)])
def test_a_right_pass(n, width, dtype):
    marks = homework(None, n, width, dtype)
    assert marks and marks.score == 1 and str(marks) == "6 of 6 right."
    assert list(marks.verdicts) == NAMES


@pytest.mark.parametrize("n", [4, 6])
@pytest.mark.parametrize(
    ("slip", "wrong", "follow", "hint"),
    [
        ("mean", "dlogits", NAMES[1:], "times too large: is a factor of 1/"),
        ("transposed", "grad_W2", [], "It is transposed"),
        ("no transpose", "d_h", ["dloss_dz", "b_grad", "dW1"], "transposed the wrong way"),
        ("fork", "d_h", ["dloss_dz", "b_grad", "dW1"], "used more than once"),
        ("local", "dloss_dz", ["b_grad", "dW1"], "local derivative"),
        ("entry", "dloss_dz", ["b_grad", "dW1"], "at [2, 1] it is"),
        ("axis", "b_grad", [], "wrong axis, 1"),
        ("no sum", "b_grad", [], "b was broadcast"),
    ],
)
def test_usual_slips(slip, wrong, follow, hint, n):
    marks = homework(slip, n)
    expected = dict.fromkeys(NAMES, "right") | {wrong: "wrong"} | dict.fromkeys(follow, "follows")
    assert not marks and marks.verdicts == expected
    assert f"first wrong gradient is {wrong}:" in str(marks) and hint in str(marks)


def test_the_rule_is_in_the_learners_names():
    assert "∂loss/∂W2 = hᵀ·dlogits" in str(homework("transposed"))


def test_two_mistakes_are_both_wrong():
    a, b = Value(2.0), Value(1.0)
    c = a + b
    d = b + 1
    e = c * d
    marks = mg.check_backward(e, {"de": 1, "dc": 5, "dd": 3, "da": 5, "db": 1})
    assert marks.verdicts == {
        "de": "right",
        "dd": "right",
        "dc": "wrong",
        "db": "wrong",
        "da": "follows",
    }
    assert marks.first_wrong.name == "∂e/∂c" and a.grad == 0


def test_other_ways_to_hand_gradients_in():
    w = [Value(2.0), Value([3.0, 4.0])]
    loss = (w[0] * w[1]).sum()
    for given in {w[0]: 7, w[1]: [2, 2]}, {"w[0]": 7, "w[1]": [2, 2]}, {"nabla_w": [7, [2, 2]]}:
        assert list(mg.check_backward(loss, given).verdicts.values()) == ["right"] * 2
    assert not mg.check_backward(loss, {"dw": [w[1].sum(), w[1]]})
    layer = mg.nn.Linear(2, 1)
    out = layer(np.array([1.0, 2.0])).sum()
    assert mg.check_backward(out, {"weight": [[1, 2]], "bias": 1}).score == 1


def test_a_gradient_that_cancels_to_zero():
    X = np.random.default_rng(0).normal(size=(500, 3))
    b = Value(np.ones(3))
    z = X + b
    loss = ((z - z.mean(0)) ** 3).sum()
    assert mg.check_backward(loss, {"db": np.zeros(3)})
    assert not mg.check_backward(loss, {"db": np.full(3, 1e-6)})


def test_nothing_passes_unchecked():
    w, x = Value(2.0), mg.constant(3.0)
    y = w * x
    loss = y * y
    with pytest.raises(ValueError, match="no gradient was found for any of y, w"):
        mg.check_backward(loss, locals())
    report = str(mg.check_backward(loss, {"dy": 12, "dx": 24, "dW": 36}))
    assert "x takes no gradient" in report and "dW was not checked" in report
    assert mg.check_backward(loss, {"dy": 12, "dw": "36"}).verdicts["dw"] == "unread"
    w = w - 0.1
    marks = mg.check_backward(loss, {"dy": 12, "dw": 36})
    assert not marks and "the Value that w holds now" in str(marks)


def test_a_variable_of_the_forward_pass_is_no_gradient():
    x = Value(2.0)
    dx = x - 1
    loss = dx**2
    ddx = 2.0
    assert mg.check_backward(loss, locals()).verdicts == {"ddx": "right", "dx": "blank"}


@pytest.mark.parametrize("name", ["dweight", "dWeights", "grd_weights", "weights_gard"])
def test_a_misspelt_gradient_does_not_pass(name):
    weights, bias = Value([1.0, 2.0]), Value(0.5)
    loss = (weights**2).sum() + bias
    marks = mg.check_backward(loss, {"dbias": 1.0, name: np.zeros(2)})
    assert not marks and marks.verdicts[name] == "unread" and "write dweights" in str(marks)


def test_a_weight_without_a_gradient_lowers_the_score():
    weights, bias = Value([1.0, 2.0]), Value(0.5)
    loss = (weights**2).sum() + bias
    dbias, weights2, data = 1.0, weights.data**2, np.ones(2)
    marks = mg.check_backward(loss, locals())
    assert marks and marks.score == 0.5 and "Not answered: dweights." in str(marks)


def test_a_weight_with_many_uses():
    w, xs = Value(0.5), np.linspace(0, 1, 500)
    loss = sum((w * x - 1) ** 2 for x in xs) / 500
    report = str(mg.check_backward(loss, {"dw": np.sum(2 * (0.5 * xs - 1) * xs)}))
    assert "1/500 missing" in report and "498 more" in report


def test_a_gradient_may_be_a_value_of_the_graph():
    x, y = Value(2.0), Value(3.0)
    loss = x * y
    dx, dy = y, y
    assert mg.check_backward(loss, locals()).verdicts == {"dx": "right", "dy": "wrong"}
