"""What a Value promises."""

import copy
import gc
import math
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import minigrad as mg
from minigrad import Value


@pytest.mark.parametrize("data", [3, True, np.int8(3), np.array(3), Fraction(3), 2**70])
def test_a_scalar_is_a_float(data):
    assert isinstance(Value(data).data, float)
    assert Value(data).data == data


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (1j, "complex"),
        (np.ones(2, complex), "complex"),
        ("1", "text"),
        ([1, "2"], "text"),
        (None, "None"),
        ([1, None], "None"),
        ([[1], [1, 2]], "ragged"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        ({1: 2}, "dict"),
    ],
)
def test_bad_data_is_named(data, cause):
    for use in Value, lambda x: Value(1.0) * x, lambda x: mg.matmul(Value([1, 2]), x):
        with pytest.raises((TypeError, ValueError), match=cause):
            use(data)


@pytest.mark.parametrize("shape", [(), (2,)])
def test_scalars_and_tensors_give_the_same_answers(shape):
    x = Value(np.full(shape, -8.0))
    with np.errstate(all="ignore"):
        assert np.isnan((x ** (1 / 3)).data).all()
        assert np.isneginf((x / 0).data).all()
        assert np.isposinf((10 ** (x * -100)).data).all()
        assert np.isnan(mg.relu(x * np.nan).data).all()


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize(
    "other", [2, 2.5, True, np.float64(2), np.int64(2), np.array([1, 2]), [1.5, 2], (1, 2)]
)
def test_plain_numbers_do_not_widen_float32(shape, other):
    x = Value(np.ones(shape, np.float32))
    for y in x * other, other * x, mg.power(other, x), mg.maximum(x, other), x * (x > other):
        assert y.dtype == np.float32
        y.sum().backward()
        assert x.grad.dtype == np.float32


def test_float64_arrays_and_values_do_widen_it():
    x = Value(np.float32(2))
    for y in x * np.ones(2), x * Value(1.0):
        assert y.dtype == np.float64
        y.sum().backward()
        assert x.grad.dtype == np.float32


def test_grad_starts_at_zero_and_can_be_written():
    x = Value(np.ones(2, np.float32))
    assert_array_equal(x.grad, np.zeros(2, np.float32), strict=True)
    x.grad[0] = 5
    x.grad *= 2
    x.sum().backward()
    assert_array_equal(x.grad, [11, 1])
    x.grad = 0
    assert_array_equal(x.grad, [0, 0])
    with pytest.raises(ValueError, match=r"\(2,\), got \(3,\)"):
        x.grad = np.ones(3)


def test_no_two_values_share_a_gradient_buffer():
    a, b, seed = Value([1, 2]), Value([3, 4]), np.ones(2)
    c = a + b
    c.backward(seed)
    seed[:] = 9
    a.grad[:] = 7
    c.grad[:] = 8
    assert_array_equal(b.grad, [1, 1])
    assert_array_equal(a.grad, [7, 7])


def test_leaves_accumulate_and_inner_nodes_do_not():
    x = Value(3)
    square = x * x
    cube = square * x
    cube.backward()
    cube.backward()
    assert (x.grad, square.grad, cube.grad) == (54, 3, 1)


def test_backward_says_what_it_needs():
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        Value([1, 2]).backward()
    with pytest.raises(ValueError, match="no_grad"):
        (mg.constant(1) * 2).backward()


@pytest.mark.parametrize("how", ["held", "view", "item", "augmented", "assigned", "source"])
def test_changing_data_never_corrupts_a_graph(how):
    source = np.array([3.0])
    p = Value(source)
    held = {"held": lambda: p.data, "view": lambda: p.data[:]}.get(how, lambda: source)()
    y = p * p
    if how == "item":
        p.data[0] = 5
    elif how == "augmented":
        p.data += 2
    elif how == "assigned":
        p.data = [5]
    else:
        held[:] = 5
    y.backward()
    assert (p.grad[0], y.data[0]) == (6, 9)
    assert (p * 1).data[0] == (3 if how == "source" else 5)


def test_a_held_array_stays_the_values_data():
    p = Value([1.0])
    held = p.data
    results = []
    for x in (2, 3):
        held[0] = x
        results.append(p * p)
    sum(results).backward()
    assert p.grad[0] == 10


def test_changing_operands_indices_and_results_never_corrupts_a_graph():
    w, a, index = Value([1, 2]), np.array([3.0, 4.0]), np.array([0, 0])
    y = mg.exp((w * a)[index] * 0 + w[index] - 1) * a
    a[:], index[:] = 100, 1
    y.data[:] = 0
    y.backward([1, 1])
    assert_array_equal(w.grad, [7, 0])


def test_a_later_pullback_uses_the_numbers_that_the_forward_pass_saw():
    w = Value(3.0)
    _, back = mg.vjp(lambda x: w * w * x, Value(1.0))
    w.data = 100
    (slope,) = back(1.0)
    slope.backward()
    assert (slope.data, w.grad) == (9, 6)


@pytest.mark.parametrize("cut", [float, int, math.exp, np.asarray, np.float64, Value, mg.constant])
def test_nothing_cuts_the_graph_silently(cut):
    with pytest.raises((TypeError, ValueError), match=r"v\.item\(\)"):
        cut(Value(2.0) * 2)


def test_the_ways_out():
    v = Value(2.0) / 3
    assert (f"{v:.3f}", v.item(), float(v.detach())) == ("0.667", 2 / 3, 2 / 3)
    assert f"{Value([1, 2]):.1f}" == "[1.0 2.0]"
    assert_array_equal(np.asarray(Value([1, 2]) > 1), [False, True])
    with pytest.raises(TypeError, match=r"mg\.stack"):
        np.array([v, v])
    with pytest.raises(TypeError, match="index_set"):
        Value([1, 2])[0] = 3
    with pytest.raises(TypeError, match="negative_slope"):
        mg.leaky_relu(v, Value(0.1))


def test_lists_of_values_are_tensors():
    a, b = Value(1), Value(2)
    (mg.sum([[a, b], [b, 5]]) + Value([3, 4]) @ [a, b] + mg.exp([a * 0]).sum()).backward()
    assert (a.grad, b.grad) == (4, 6)


def test_augmented_assignment_rebinds():
    x = y = Value(2)
    y += x
    y *= x
    y.backward()
    assert (x.data, y.data, x.grad) == (2, 8, 8)


def test_a_million_additions_build_differentiate_and_free_without_the_collector():
    gc.disable()
    try:
        x = Value(1.0)
        y = first = x + 0
        gone = weakref.ref(first)
        for _ in range(1_000_000):
            y = y + x
        y.backward()
        del y, first
        assert (x.grad, gone()) == (1_000_001, None)
    finally:
        gc.enable()


def test_values_hash_by_identity():
    a, b = Value(1), Value(1)
    assert len({a, b, a}) == 2
    assert a == b
    assert a not in (None, "a")
    assert max(Value(1), Value(2)).data == 2


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_leaves_are_copied_and_inner_nodes_refuse(clone):
    x = Value([1, 2], "x", dtype=np.float32)
    (x * x).sum().backward()
    twin = clone(x)
    (twin * x).sum().backward()
    twin.data[0] = 9
    assert (twin.label, twin.dtype, x.data[0]) == ("x", np.float32, 1)
    assert_array_equal(twin.grad, [3, 6])
    with pytest.raises(TypeError, match="only a leaf"):
        clone(x * 2)


def test_no_grad_is_per_thread():
    made = []
    with mg.no_grad():
        thread = threading.Thread(target=lambda: made.append(Value(1) * 2))
        thread.start()
        thread.join()
        made.append(Value(1) * 2)
    assert [v.requires_grad for v in made] == [True, False]


def test_threads_add_up_in_a_shared_leaf():
    w = Value(np.ones(5000))
    shared = w * 2
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: shared.sum().backward(), range(400)))
    assert_array_equal(w.grad, 800)


def test_numpy_and_pandas_on_the_left():
    v = Value([1, 2])
    results = [np.ones(2) * v, np.eye(2) @ v, np.float64(1) * v, pd.Series([1, 1]) * v]
    sum(results).sum().backward()
    assert_array_equal(v.grad, [4, 4])


def test_importing_loads_no_heavy_library():
    code = "import sys, minigrad; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"scipy", "graphviz", "pygraphviz", "llvmlite", "sympy", "tqdm", "safetensors"}
    assert heavy.isdisjoint(loaded.stdout.split())


def test_every_public_name_has_an_example():
    for name in mg.__all__:
        thing = getattr(mg, name)
        assert not callable(thing) or ">>>" in thing.__doc__, name


def test_a_result_of_constants_can_be_made_a_parameter():
    w = mg.constant(3.0) * 2
    w.requires_grad = True
    for _ in range(2):
        (w * w).backward()
    mg.optim.SGD([w], lr=0.25).step()
    assert (w.grad, w.data, copy.deepcopy(w).data) == (24, 0, 0)


def test_a_running_total_of_constants_holds_no_chain():
    total = mg.constant(0.0) + 1
    first = weakref.ref(total)
    for _ in range(5):
        total = total + 1
    assert first() is None
    assert total.data == 6


def test_a_mask_in_a_smooth_op_is_float64():
    assert_array_equal(mg.exp(Value([1, 0]) > 0).data, [math.e, 1], strict=True)


def test_a_tuple_is_read_like_a_list():
    assert_array_equal(mg.add((1, 2), (3, 4)), [4, 6])
    x, y = Value(1.0), Value(2.0)
    mg.square((x, y)).sum().backward()
    assert (x.grad, y.grad) == (2, 4)
