"""A write takes effect or raises, a look changes nothing, and a Value stays what it is."""

import contextlib
import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import Value, nn
from minigrad.engine.graph import Kind, kind_of

X, Y = np.array([[0.0], [1], [2]]), np.array([[1.0], [3], [5]])


def test_pytorchs_update_loop_trains():
    model = nn.Linear(1, 1, rng=0)
    for _ in range(500):
        model.zero_grad()
        mg.mse_loss(model(X), Y).backward()
        with mg.no_grad():
            for p in model.parameters():
                p -= 0.1 * p.grad
    assert_allclose([model.weight.item(), model.bias.item()], [2, 1], atol=1e-6)


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("statement", "expected"), [("+=", 8), ("-=", 4), ("*=", 12), ("/=", 3), ("**=", 36)]
)
def test_a_parameter_is_updated_in_place_and_its_graph_is_not(shape, dtype, statement, expected):
    w = Value(np.full(shape, 6), dtype=dtype)
    square = (w * w).sum()
    with mg.no_grad():
        exec(f"p {statement} two", {"p": w, "two": np.full(shape, 2.0)})
    square.backward()
    assert_array_equal(w.data, np.full(shape, expected, dtype)[()], strict=True)
    assert_array_equal(w.grad, np.full(shape, 12))


def test_a_scaled_weight_is_still_trained():
    model = nn.Linear(1, 1, rng=0)
    before = model.weight.item()
    with mg.no_grad():
        model.weight *= 0.5
    model(X).sum().backward()
    assert (model.weight.item(), model.weight.grad.item()) == (before / 2, 3)


def test_a_frozen_average_of_weights_follows_them():
    w, average = Value([2.0]), Value([0.0], requires_grad=False)
    with mg.no_grad():
        for e in [average]:
            e += 0.5 * (w - e)
    assert (average.data, average.requires_grad) == (1, False)


@pytest.mark.parametrize(
    "statement",
    ["p -= 0.1 * p.grad", "p += -0.1 * p.grad", "p *= 0.9", "p -= 0.1 * (p.grad + 0.01 * p)"],
)
def test_an_update_outside_no_grad_names_both_right_spellings(statement):
    w = Value([1.0, 2.0])
    (w * w).sum().backward()
    with pytest.raises(RuntimeError, match=r"no_grad.*p\.data"):
        exec(statement, {"p": w})


def test_an_update_by_gradients_outside_no_grad_raises():
    w = Value(3.0)
    with pytest.raises(RuntimeError, match="no_grad"):
        w -= 0.1 * mg.gradients(w * w, w)


def test_a_parameter_that_was_rebound_under_no_grad_shows_no_zero_gradient():
    w = Value(3.0)
    with mg.no_grad():
        w = w - 1
    with pytest.raises(ValueError, match="w -= "):
        print(w.grad)


def test_totals_still_rebind():
    w, b = Value(2.0), Value(1.0)
    for passes in 1, 2:
        c = b
        c += c + 1
        c += w * 3
        c.backward()
        assert (b.data, c.data, b.grad) == (1, 9, 2 * passes)


def test_a_total_that_starts_at_a_parameter_does_not_change_it_under_no_grad():
    w, b = Value(2.0), Value(1.0)

    def neuron(x):
        total = b
        total += w * x
        return total

    assert neuron(3).data == 7
    with mg.no_grad(), pytest.raises(RuntimeError, match="would change the parameter"):
        neuron(3)
    assert b.data == 1


def test_an_update_keeps_the_shape():
    w = Value(1.0)
    with mg.no_grad(), pytest.raises(ValueError, match=r"shape \(2,\)"):
        w += np.ones(2)


def test_entries_and_views_show_their_part_of_the_gradient():
    w = Value([[1, 2], [3, 4]])
    assert w[0, 1].grad == 0
    (w * w).sum().backward()
    assert [p.grad for p in w[0]] == [2, 4]
    assert_array_equal(w.T.grad, [[2, 6], [4, 8]])
    assert_array_equal(w.ravel()[::-1][[0, 3]].grad, [8, 2])
    assert "grad=6.0" in repr(w[1, 0])
    with mg.no_grad():
        assert_array_equal(w.T[1].grad, [4, 8])


@pytest.mark.parametrize("recording", [True, False])
@pytest.mark.parametrize("make", [Value, mg.constant])
@pytest.mark.parametrize(
    "write",
    [
        "w[0].data[:] = 0",
        "w[0].data = 0",
        "w[0, 0].data -= 1",
        "w.T.data *= 2",
        "w.reshape(4)[1:].data.fill(0)",
        "w[0].grad[:] = 1",
        "w[0].grad = 0",
        "mg.nn.init.zeros_(w[0])",
    ],
)
def test_a_write_to_a_view_raises(recording, make, write):
    run = exec if recording else mg.no_grad()(exec)
    with pytest.raises(ValueError, match=r"read-only|view"):
        run(write, {"w": make(np.ones((2, 2))), "mg": mg})


def test_an_update_of_each_row_raises():
    with mg.no_grad(), pytest.raises(ValueError, match="view"):
        for row in Value(np.ones((2, 2))):
            row -= 1


def stepped(w):
    w.grad = 1
    mg.optim.SGD([w], lr=0.5).step()


def test_an_array_from_before_an_update_is_a_snapshot_that_refuses_writes():
    w = Value([1.0, 2.0])
    before = w.data
    stepped(w)
    assert_array_equal(before - w.data, [0.5, 0.5])
    with pytest.raises(ValueError, match="read-only"):
        before[:] = 0


def test_a_write_to_a_slice_from_before_an_update_is_reported():
    w = Value([1.0, 2.0])
    first = w.data[:1]
    stepped(w)
    assert w.sum().data == 2
    first[:] = 0
    with pytest.raises(ValueError, match="had no effect"):
        w.sum()


def test_a_gradient_from_before_a_pass_refuses_writes():
    w = Value([1.0])
    before = w.grad
    w.sum().backward()
    with pytest.raises(ValueError, match="read-only"):
        before[:] = 0


@pytest.mark.parametrize("look", ["np.linalg.norm(p.grad)", "p.grad *= 0.5", "repr(p)"])
@pytest.mark.parametrize("data", [1.0, [1.0]])
def test_a_look_at_an_unused_gradient_changes_nothing(look, data):
    unused = Value(data)
    optimizer = mg.optim.AdamW([unused], lr=0.1)
    exec(look, {"p": unused, "np": np})
    optimizer.step()
    assert unused.item() == 1


def test_a_gradient_written_by_hand_is_used():
    w = Value([1.0, 1.0])
    w.grad[0] = 2
    mg.optim.SGD([w], lr=0.5).step()
    assert_array_equal(w.data, [0, 1])


@pytest.mark.parametrize("once", [lambda w: w.T, mg.exp])
def test_a_result_that_training_has_outdated_raises(once):
    w = Value(np.ones((2, 2)))
    tied = once(w)
    tied.sum().backward()
    tied.sum().backward()
    stepped(w)
    with pytest.raises(RuntimeError, match="again in each step"):
        tied.sum().backward()


def test_kinds_do_not_change_with_the_state():
    w, mask = Value([1.0]), mg.constant([1.0])
    w.requires_grad = False
    with mg.no_grad():
        output = w * mask
    for clone in lambda v: v, copy.deepcopy:
        kinds = [kind_of(clone(v)) for v in (w, mask, mask * 2, w.detach(), output)]
        assert kinds == [Kind.PARAMETER, *[Kind.CONSTANT] * 3, Kind.RESULT]


@pytest.mark.parametrize("axes", [(0, 1), (-2, -1)])
@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 4)])
def test_pytorchs_transpose_names_ours(axes, shape):
    with pytest.raises(ValueError, match=r"swapaxes.*\.T"):
        Value(np.ones(shape)).transpose(*axes)


def test_series_go_by_position():
    v, s, t = Value([1, 2]), pd.Series([0, 5], [0, 1]), pd.Series([0, 0], [1, 7])
    assert repr((v > s) & (v > t)) == "constant(data=[ True, False], dtype=bool)"


def test_the_graph_can_be_read_and_not_written():
    x = Value(3.0)
    y = x * x + 1
    assert (y.op, x.op, x.inputs) == (mg.add, None, ())
    assert [id(v) for v in mg.walk(y)] == [id(x), id(y.inputs[0]), id(y)]
    for name in "op", "inputs":
        with pytest.raises(AttributeError):
            setattr(y, name, None)


def test_a_loop_over_buffers_updates_them_in_a_copy_too():
    layer = copy.deepcopy(nn.BatchNorm1d(2, dtype=np.float32))
    with mg.no_grad():
        for buffer in layer.buffers():
            buffer += np.float64(2)
    assert_array_equal(layer.running_var.data, np.float32([3, 3]), strict=True)


@pytest.mark.parametrize(
    ("make", "context"),
    [
        (lambda w: w.copy().detach(), mg.no_grad),
        (lambda w: mg.constant(w.data), mg.no_grad),
        (lambda w: Value(w.data, requires_grad=False), contextlib.nullcontext),
    ],
)
def test_an_average_that_a_loop_leaves_behind_raises_at_the_next_step(make, context):
    w = Value([1.0, 2.0])
    averages = [make(w)]

    def update():
        with context():
            for average in averages:
                average *= 0.9
                average += 0.1 * w.detach()

    update()
    with pytest.raises(RuntimeError, match=r"v\.data \*= "):
        update()


def test_constants_still_start_totals_again_and_again():
    w, start, zero = Value([1.0, 2.0]), mg.constant([1.0, 1.0]), mg.constant(0.0)

    def totals():
        h, total = start, zero
        h += w
        total += h.sum()
        return total.item()

    assert totals() == 5
    with mg.no_grad():
        assert totals() == totals() == 5


def test_an_update_of_a_result_under_no_grad_does_not_cut_its_graph():
    h = Value([1.0, 2.0]) * 0.1
    with mg.no_grad(), pytest.raises(RuntimeError, match="computed from one"):
        h -= 1


def test_a_compiled_step_shows_no_zero_for_its_gradient():
    w = Value(3.0)
    optimizer = mg.optim.SGD([w], lr=0.25)
    step = mg.jit(lambda: w * w, optimizer=optimizer)
    for _ in range(2):
        optimizer.zero_grad()
        assert w.grad == 0
        step()
        with pytest.raises(ValueError, match=r"mg\.gradients"):
            print(w.grad)
    assert repr(w) == "Value(data=0.75)"
    (w * w).backward()
    assert w.grad == 1.5


def test_init_fills_a_slice_of_a_parameters_data():
    bias = Value([1.0, 2.0, 3.0])
    nn.init.zeros_(bias.data[1:])
    assert bias.sum().item() == 1


def test_a_zero_starts_a_total_of_rows_under_no_grad():
    total = Value(0.0)
    with mg.no_grad():
        for row in Y:
            total += row
    assert total.data == [9]


def test_what_was_computed_while_a_weight_was_frozen_sends_it_no_gradient():
    w, x = Value(3.0), Value(2.0)
    for _ in range(2):
        w.grad = 0
        before = w * 5
        w.requires_grad = False
        meanwhile = w * w * x + w * x
        w.requires_grad = True
        total = before + meanwhile + w * 100
        total.backward()
        assert w.grad == mg.gradients(total, w).item() == 105
    with pytest.raises(ValueError, match="only afterwards"):
        mg.gradients(meanwhile, w)


@pytest.mark.parametrize("transform", [mg.vmap, mg.jit])
def test_a_weight_stays_frozen_for_a_part_of_a_transformed_function(transform):
    w, v = Value(3.0), Value(2.0)

    def f(x):
        w.requires_grad = False
        y = w * (v * x)
        w.requires_grad = True
        return y + w

    transformed = transform(f)
    transformed(Y)
    transformed(X).sum().backward()
    assert (w.grad, v.grad) == (3, 9)
