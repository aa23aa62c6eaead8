"""Optimizers, schedules and clipping, against closed forms and against PyTorch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import Value, optim

SETTINGS = [
    ("SGD", {}),
    ("SGD", {"lr": 0.1, "momentum": 0.9}),
    ("SGD", {"lr": 0.1, "momentum": 0.8, "nesterov": True, "weight_decay": 0.1}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.9, "eps": 1e-3, "momentum": 0.5, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"lr": 0.1, "betas": (0.0, 0.9), "eps": 1e-3, "weight_decay": 0.1}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.1, "weight_decay": 0.3}),
]


def starts(dtype):
    rng = np.random.default_rng(0)
    return [np.array(rng.normal(size=shape), dtype) for shape in [(3, 2), (2,), ()]]


def descend(lib, params, optimizer, clip=None):
    w, b, c = params
    for step in range(12):
        optimizer.zero_grad()
        loss = (lib.tanh(w + b) ** 2).sum()
        (loss if step % 3 == 0 else loss + c * c).backward()  # c does not always take part
        if clip:
            lib.nn.utils.clip_grad_norm_(params, clip)
        optimizer.step()


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-6)])
@pytest.mark.parametrize("clip", [None, 0.9])
@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_steps_match_pytorch(name, settings, clip, dtype, tolerance):
    torch = pytest.importorskip("torch")
    ours = [Value(x) for x in starts(dtype)]
    theirs = [torch.tensor(x, requires_grad=True) for x in starts(dtype)]
    for lib, params in (mg, ours), (torch, theirs):
        descend(lib, params, getattr(lib.optim, name)(params, **settings), clip)
    for a, b in zip(ours, theirs, strict=True):
        assert_allclose(a.data, b.detach(), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_float32_stays_float32(name, settings):
    params = [Value(x) for x in starts(np.float32)]
    optimizer = getattr(optim, name)(params, **settings)
    optimizer.lr, optimizer.weight_decay, optimizer.clip_norm = np.full(3, 0.01)
    descend(mg, params, optimizer)
    state = [value for slots in optimizer.state for value in slots.values()]
    assert {value.dtype for value in params + state} == {np.dtype(np.float32)}


@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_compiled_steps_are_the_eager_ones(name, settings):
    def loss(w, b, c):
        return (mg.tanh(w * c + b) ** 2).sum()

    eager, traced = ([Value(x) for x in starts(float)] for _ in range(2))
    first, second = (getattr(optim, name)(params, **settings) for params in (eager, traced))
    first.clip_norm = second.clip_norm = 0.9
    step = mg.jit(lambda: loss(*traced), optimizer=second)
    for n in range(5):
        first.lr = second.lr = 0.1 / (n + 1)
        first.zero_grad()
        loss(*eager).backward()
        first.step()
        step()
    for a, b in zip(eager, traced, strict=True):
        assert_allclose(a.data, b.data, atol=1e-14)


@pytest.mark.parametrize(
    ("make", "moved"),
    [
        (lambda p: optim.SGD(p, 0.1, 0.5), 0.2 * (1 + 1.5 + 1.75)),
        (lambda p: optim.SGD(p, 0.1, 0.5, nesterov=True), 0.2 * (1.5 + 1.75 + 1.875)),
        (lambda p: optim.RMSprop(p, 0.1, 0.5), 0.1 * (0.5**-0.5 + 0.75**-0.5 + 0.875**-0.5)),
        (lambda p: optim.Adam(p, 0.1), 0.3),
    ],
)
def test_three_steps_down_a_constant_slope(make, moved):
    w = Value(np.zeros(2))
    optimizer = make([w, w])
    for _ in range(3):
        w.grad[:] = 2
        optimizer.step()
        w.grad[:] = 100  # state must not share this array
    assert_allclose(w.data, -moved, rtol=1e-7)


def test_a_step_sees_writes_to_data_and_spares_a_recorded_graph():
    w = Value([1.0, 2.0])
    w.data[0] = 3
    square = (w * w).sum()
    w.grad = 1
    optimizer = optim.SGD([w], lr=1)
    optimizer.step()
    optimizer.zero_grad()
    square.backward()
    assert (w.tolist(), list(w.grad)) == ([2, 1], [6, 4])


def test_frozen_and_unused_parameters_do_not_decay():
    frozen, unused = Value(1.0), Value(1.0)
    frozen.grad, frozen.requires_grad = 1, False
    optim.AdamW([frozen, unused]).step()
    assert frozen.data == unused.data == 1


def test_clipping_survives_gradients_whose_squares_overflow():
    a, b = Value([0], dtype=np.float32), Value(0, dtype=np.float32)
    a.grad, b.grad = 3e30, 4e30
    assert optim.clip_grad_norm_([a, b, Value(1)], 1) == pytest.approx(5e30)
    assert (a.grad[0], b.grad) == pytest.approx((0.6, 0.8))
    assert optim.clip_grad_norm_(a, 10) == pytest.approx(0.6)
    assert a.grad[0] == pytest.approx(0.6)


def test_an_optimizer_clips_as_the_function_does():
    first, second = ([Value(x) for x in starts(float)] for _ in range(2))
    descend(mg, first, optim.SGD(first, 0.1), clip=0.5)
    optimizer = optim.SGD(second, 0.1)
    optimizer.clip_norm = 0.5
    descend(mg, second, optimizer)
    assert_array_equal(first[0].data, second[0].data)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("StepLR", (2, 0.5), [1, 0.5, 0.5, 0.25, 0.25]),
        ("CosineAnnealingLR", (3, 0.2), [0.8, 0.4, 0.2, 0.4, 0.8]),
    ],
)
@pytest.mark.parametrize("library", ["minigrad", "torch"])
def test_schedules(library, name, settings, expected):
    lib = pytest.importorskip(library)
    optimizer = lib.optim.SGD(lib.nn.Linear(1, 1).parameters(), lr=1)
    schedule = getattr(lib.optim.lr_scheduler, name)(optimizer, *settings)
    for rate in expected:
        optimizer.step()
        schedule.step()
        assert schedule.get_last_lr() == pytest.approx([rate])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: optim.SGD([]), "no parameters"),
        (lambda: optim.SGD(Value([1, 2])), "list of Values"),
        (lambda: optim.SGD(mg.nn.Linear(1, 1)), r"model.parameters\(\)"),
        (lambda: optim.SGD([np.ones(2)]), "ndarray"),
        (lambda: optim.SGD([Value(1) * 2]), "only a leaf"),
        (lambda: optim.SGD([Value(1)], lr=-1), "lr must be at least 0"),
        (lambda: optim.SGD([Value(1)], nesterov=True), "momentum"),
        (lambda: optim.Adam([Value(1)], betas=(0.9, 1)), r"betas\[1\] must be .* below 1"),
        (lambda: setattr(optim.Adam([Value(1)]), "lr", "0.1"), "lr must be a number"),
        (lambda: optim.StepLR(optim.SGD([Value(1)]), 0), "step_size"),
        (lambda: optim.clip_grad_norm_([Value(1)], -1), "max_norm"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_a_schedule_that_a_compiled_function_steps_moves_at_each_call():
    w = Value(1.0)
    schedule = optim.StepLR(optim.SGD([w], 1), 1)

    def loss(x):
        schedule.step()
        return w * x

    step = mg.jit(loss, optimizer=schedule.optimizer)
    with pytest.warns(UserWarning, match="schedule"):
        step(1.0)
    step(1.0)
    assert schedule.optimizer.lr == pytest.approx(0.01)


def sgd(lr=1):
    return optim.SGD([Value(1.0)], lr)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("library", ["minigrad", "torch"])
def test_chained_schedules_multiply(library, order):
    lib = pytest.importorskip(library)
    optimizer, kinds = lib.optim.SGD(lib.nn.Linear(1, 1).parameters(), 1), lib.optim.lr_scheduler
    schedules = [kinds.StepLR(optimizer, 1, 0.5), kinds.CosineAnnealingLR(optimizer, 8)][::order]
    for rate in 0.481, 0.213, 0.086:
        optimizer.step()
        for schedule in schedules:
            schedule.step()
        assert schedules[-1].get_last_lr() == pytest.approx([rate], abs=5e-4)


@pytest.mark.parametrize(("before", "expected"), [(0, 0.0962), (1, 0.0854)])
def test_a_cosine_goes_on_from_a_rate_set_by_hand(before, expected):
    schedule = optim.CosineAnnealingLR(sgd(), 8)
    for _ in range(before):
        schedule.step()
    schedule.optimizer.lr *= 0.1
    schedule.step()
    assert schedule.optimizer.lr == pytest.approx(expected, abs=5e-5)


def test_a_spent_schedule_is_no_start_for_more_training():
    model = mg.nn.Linear(1, 1)
    optimizer = optim.SGD(model.parameters())
    mg.fit(model, [[1]], [1], schedule=optim.CosineAnnealingLR(optimizer, 2), epochs=2)
    with pytest.warns(UserWarning, match="rate is 0"):
        mg.fit(model, [[1]], [1], optimizer=optimizer)
    with pytest.raises(ValueError, match="rate is 0"):
        optim.CosineAnnealingLR(optimizer, 2)


def test_state_does_not_pass_to_another_kind_of_optimizer():
    with pytest.raises(ValueError, match="state of AdamW"):
        optim.Adam([Value(1)]).load_state_dict(optim.AdamW([Value(1)]).state_dict())


@pytest.mark.parametrize("kind", [optim.Adam, optim.RMSprop])
def test_a_huge_gradient_does_not_stop_a_weight_for_ever(kind):
    w = Value([1], dtype=np.float32)
    optimizer = kind([w])
    w.grad = 1e20
    optimizer.step()
    assert w.item() < 1
    w.grad = 1e30
    with pytest.raises(OverflowError, match="clip_norm"):
        optimizer.step()


def test_the_gradient_of_a_frozen_parameter_is_not_clipped_with_the_others():
    frozen, w = Value(0.0), Value(0.0)
    frozen.grad, w.grad, frozen.requires_grad = 400, 3, False
    optimizer = optim.SGD([frozen, w], 1)
    optimizer.clip_norm = 3
    optimizer.step()
    assert w.data == pytest.approx(-3)


def test_a_setting_that_nothing_reads_and_a_constant_are_refused():
    with pytest.raises(AttributeError, match="no setting learning_rate, but lr"):
        sgd().learning_rate = 0.1
    with pytest.raises(ValueError, match="not a constant"):
        optim.SGD([mg.constant(2.0)])
