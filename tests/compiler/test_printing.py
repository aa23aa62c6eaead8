"""What runs comes from the ops in memory, whatever their files say, and holds few arrays."""

import importlib
import linecache
import py_compile
import sys
import tracemalloc

import numpy as np
import pytest
from compiling import assert_same

import minigrad as mg
from minigrad import Value
from minigrad.ops.op import Op

MODULE = """
import numpy as np
from minigrad.ops.op import Op

SCALE = 3


def _short(x):
    return np.exp(x)


def _long(x):
    y = np.zeros(x.shape)
    y[1:] = x[:-1]
    return y * SCALE


short, long = Op(_short, (), elementwise=True), Op(_long, ())
"""


@pytest.mark.parametrize("fate", ["kept", "edited", "broken", "never there"])
def test_the_files_of_ops_are_not_needed_after_import(tmp_path, monkeypatch, fate):
    path = tmp_path / "some_ops.py"
    path.write_text(MODULE)
    if fate == "never there":
        py_compile.compile(path, tmp_path / "some_ops.pyc")
        path.unlink()
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("some_ops")
    del sys.modules["some_ops"]
    if fate == "edited":
        path.write_text(MODULE.replace("exp", "sin").replace("y *", "y /"))
    if fate == "broken":
        path.write_text("def (")
    linecache.clearcache()

    def f(x):
        return module.short(x), module.long(x)

    x, compiled = np.array([1.0, 2.0]), mg.jit(f)
    compiled(x)
    assert_same(compiled(x), (np.exp(x), np.array([0.0, 3.0])))
    namespace = {}
    exec(compiled.source, namespace)
    assert_same(tuple(namespace["f"](**compiled.inputs(x))), f(x))
    assert "np.exp(x)" in compiled.source
    assert ("return y * 3" in compiled.source) == (fate == "kept")


def _by_settings(x, n):
    if n == 0:
        return x
    if x.ndim == 1 and x.size > 2:
        return (x + 1) ** n
    return -(x - (x - n))


def _by_numbers(x):
    return x if x[0] > 0 else -x


def _by_a_count(x):
    return x * len(np.unique(x))


def _with_a_rare_path(x):
    if np.isnan(x).any():
        return np.zeros(x.shape)
    return x * 2


@pytest.mark.parametrize(
    ("size", "n", "line"), [(3, 2, "(x + 1) ** 2"), (2, 5, "-(x - (x - 5))"), (2, 0, " = x\n")]
)
def test_a_choice_by_shapes_and_settings_is_made_in_the_source(size, n, line):
    op, x = Op(_by_settings, ()), np.arange(size) + 0.5
    compiled = mg.jit(lambda x: op(x, n))
    compiled(x)
    assert_same(compiled(x), _by_settings(x, n))
    assert line in compiled.source


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("forward", [_by_numbers, _by_a_count, _with_a_rare_path])
def test_a_choice_by_the_numbers_is_made_at_each_call(forward, native):
    op = Op(forward, ())
    compiled = mg.jit(lambda x: op(x + 1) + 1, native=native)
    for x in np.array([[1.0, 2], [-3, 2], [1, np.nan], [4, 5]]):
        assert_same(compiled(x), forward(x + 1) + 1)


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize(
    ("loss", "error"),
    [
        (mg.binary_cross_entropy, ValueError),
        (mg.binary_cross_entropy_with_logits, ValueError),
        (lambda x, i: (x + mg.stop_gradient(x)[i]).sum(), IndexError),
    ],
)
def test_a_check_stays_though_the_gradient_does_not_need_its_result(loss, error, native):
    slope, x = mg.jit(mg.grad(loss), native=native), np.array([0.25, 0.5])
    slope(x, np.array([0, 1]))
    with pytest.raises(error):
        slope(x, np.array([0, 2]))


def test_many_scalars_keep_numpys_arithmetic():
    def f(x, y):
        for _ in range(20):
            x = mg.relu(x * y - 0.5) + mg.where(x > y, x, 1) / 2
        return x, x / (y - y), (x > y) + (y > x), mg.grad(mg.relu)(-x), (-x) ** 0.5

    compiled = mg.jit(f)
    with np.errstate(all="ignore"), mg.no_grad():
        for args in [(0.3, 0.9), (2.0, -1.0), (np.nan, 1.0)]:
            assert_same(compiled(*map(Value, args)), f(*map(Value, args)))


@pytest.mark.parametrize("native", [False, True])
def test_each_array_is_freed_after_its_last_use(native):
    def smoothed(u):
        for _ in range(100):
            u = (u + mg.roll(u, 1) + mg.roll(u, -1)) / 3
        return (u * u).sum()

    u, slope = np.linspace(0, 1, 10_000), mg.jit(mg.grad(smoothed), native=native)
    for _ in range(2):
        slope(u)
    tracemalloc.start()
    slope(u)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * u.nbytes


@pytest.mark.parametrize("native", [False, True])
def test_the_gradients_of_slices_share_one_array(native):
    slope = mg.jit(mg.grad(lambda xs: sum((x * x).sum() for x in xs)), native=native)
    xs = np.random.default_rng(0).normal(size=(20, 5000))
    for _ in range(2):
        slope(xs)
    tracemalloc.start()
    result = slope(xs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_same(result, 2 * xs)
    assert peak < 2.5 * xs.nbytes


def test_a_batch_norm_rounds_as_it_does_eagerly():
    """The gradient of a bias before it is nothing but rounding, which Adam scales up."""
    rng = np.random.default_rng(0)
    x, kernel, weights = (rng.normal(size=s) for s in [(32, 2, 13, 13), (8, 2, 3, 3), (968,)])

    def loss(bias, x):
        normal = mg.batch_norm(mg.conv2d(x, kernel, bias), weight=bias + 2, training=True)
        return mg.sin(mg.relu(normal).reshape(32, -1) @ weights).sum()

    slope, bias = mg.jit(mg.grad(loss)), rng.normal(size=8)
    np.testing.assert_array_equal(slope(bias, x), slope(bias, x))
