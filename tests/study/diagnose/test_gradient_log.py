"""The gradient log matches `.grad`, and follows its model."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import GradientLog, Value, nn

X = np.random.default_rng(0).normal(size=(32, 8))


def test_the_log_holds_each_layers_norm():
    net = mg.FeedForwardNetwork(8, [3], seed=0)
    log, expected = GradientLog(net), []

    def note():
        log()
        expected.append([np.linalg.norm(np.c_[x.weight.grad, x.bias.grad]) for x in net.layers])

    net.fit(X, X[:, 0], batch_size=8, epochs=3, callback=note)
    assert log.norms.shape == (12, 2) and log.norms.all()
    np.testing.assert_allclose(log.norms, expected)


def test_the_log_keeps_extreme_norms_and_plots_long_runs(tmp_path):
    pytest.importorskip("matplotlib")
    tiny, huge, idle = (Value(np.zeros(4), dtype=np.float32) for _ in range(3))
    log = GradientLog({"_tiny": tiny, r"$\huge$": [huge], "idle": idle})
    with pytest.raises(ValueError, match="after backward"):
        log.plot()
    tiny.grad, huge.grad = 1e-30, 1e30
    for _ in range(1000):
        log()
    ax = log.plot(tmp_path / "log.png")
    assert (tmp_path / "log.png").read_bytes().startswith(b"\x89PNG")
    assert ax.lines[0].get_xdata()[-1] == 1000 > len(ax.lines[0].get_xdata())
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 2e-30, rtol=1e-6)
    np.testing.assert_allclose(ax.lines[1].get_ydata(), 2e30, rtol=1e-6)
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == ["idle (0 from 1 on)", r"$\huge$", "_tiny"]


def test_views_show_their_part_and_a_value_counts_once():
    w = Value([3.0, 4.0])
    log = GradientLog({"first": w[0], "turned": w.T, "twice": [w, w]})
    (w * w).sum().backward()
    log()
    assert log.norms.tolist() == [[6, 10, 10]]


def test_it_follows_a_model_that_changes():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    model[0].requires_grad_(False)
    log = GradientLog(model)
    log()
    model[0].weight, model[1].weight = Value([[2.0]]), Value([[3.0]])
    model([1.0]).backward()
    log()
    assert log.names == ["0", "1"] and log.norms.tolist() == [[0, 0], [3, 2]]


@pytest.mark.parametrize(
    ("norms", "label"), [([1, 0, 0, 1], "w (0 at 2–3)"), ([0, 0, 0, 1], "w (0 at 1–3)")]
)
def test_gaps_are_explained_and_a_notebook_shows_the_plot(norms, label, tmp_path):
    pytest.importorskip("matplotlib")
    w = Value(1.0)
    log = GradientLog({"w": w})
    assert log._repr_png_() is None and repr(log) == "<GradientLog of 0 steps: w>"
    for w.grad in norms:
        log()
    assert log.plot(tmp_path / "log.png").get_legend().get_texts()[0].get_text() == label
    assert log._repr_png_().startswith(b"\x89PNG")


def test_gradients_that_are_all_zero_are_called_that():
    log = GradientLog({"w": Value(1.0)})
    log()
    with pytest.raises(ValueError, match="all the logged gradients are 0"):
        log.plot()
