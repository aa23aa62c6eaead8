"""`descent` against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minigrad as mg
from minigrad import optim


def bowl(x, y):
    return x**2 + 5 * y**2


@pytest.mark.parametrize("f", [bowl, lambda p: bowl(*p), lambda *p: bowl(*p)])
def test_plain_descent_on_a_bowl_shrinks_each_coordinate_by_its_own_factor(f):
    (path,) = mg.descent(f, (2, 1), steps=5, lr=0.05).paths.values()
    expected = np.array([2, 1]) * np.array([0.9, 0.5]) ** np.arange(6)[:, None]
    assert_allclose(path.points, expected)
    assert_allclose(path.gradients, expected * [2, 10])
    assert_allclose(path.values, bowl(*expected.T))


def test_each_optimizer_has_its_own_path_and_name():
    optimizers = [optim.Adam, lambda p: optim.SGD(p, lr=0.25, momentum=0.5)]
    paths = mg.descent(lambda w: w * w, 4, optimizers, steps=2).paths
    assert list(paths) == ["Adam, lr=0.1", "SGD, lr=0.25, momentum=0.5"]
    assert_allclose(paths["Adam, lr=0.1"].points[1], 3.9)
    assert_allclose(paths["SGD, lr=0.25, momentum=0.5"].points.ravel(), [4, 2, 0])


def test_a_rate_that_is_too_large_is_named_and_does_not_swamp_the_plot(tmp_path):
    result = mg.descent(bowl, (2, 1), steps=2000, lr=0.3)
    assert "diverged" in str(result)
    ax = result.plot(tmp_path / "descent.png")
    assert max(map(abs, ax.get_ylim())) < 30
    assert ax.get_legend().get_texts()[0].get_text().endswith("(diverges)")


@pytest.mark.parametrize("f", [abs, lambda x: x if x > 0 else -x])
def test_the_curve_is_the_functions_even_if_it_branches(f, tmp_path):
    curve = mg.descent(f, 1.0, lr=0.3).plot(tmp_path / "descent.svg").lines[0]
    assert_allclose(curve.get_ydata(), np.abs(curve.get_xdata()))


def test_captured_parameters_stay_as_they_are():
    centre = mg.Value(3.0)
    result = mg.descent(lambda x: (x - centre) ** 2, 0, steps=100)
    assert_allclose(result.paths["SGD, lr=0.1"].points[-1], 3)
    assert (centre.data, centre.grad) == (3, 0)
    assert result._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((bowl, (1, 2, 3)), "one or two"),
        ((bowl, 1), "takes x, y"),
        ((bowl, (1, 2), "adam"), r"optim\.Adam"),
        ((bowl, (1, 2), optim.SGD([mg.Value(1)])), "lambda p"),
        ((bowl, (1, 2), [optim.SGD] * 2), "dict"),
        ((lambda p: p, (1, 2)), "scalar"),
    ],
)
def test_misuse_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mg.descent(*arguments)
