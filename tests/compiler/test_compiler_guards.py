"""A compiled function notices changed Python state, and refuses to change any itself."""

import collections
import copy
import dataclasses
import functools
import pickle
import random
import sys
import threading
import types

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import minigrad as mg
from minigrad import Value, nn, optim

X = np.array([0.5, -1.0])
SCALE = 2.0


def assert_follows(f, change, *args):
    """The change alters what `f` gives, and the compiled function keeps up."""
    compiled = mg.jit(f)
    before = mg.constant(compiled(X, *args)).data
    change()
    expected = mg.constant(f(X, *args)).data
    assert not np.allclose(before, expected)
    assert_allclose(mg.constant(compiled(X, *args)).data, expected)


@pytest.fixture
def rescale(monkeypatch):
    return lambda: monkeypatch.setitem(globals(), "SCALE", 5.0)


class Plain:
    gain = 1.0

    def __init__(self):
        self.scale = 1.0

    def scaled(self, x):
        return x * self.scale

    @property
    def twice(self):
        return 2 * self.scale

    @staticmethod
    def from_global():
        return SCALE


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float = 1.0


def scale_of(settings):
    return settings.scale


@pytest.mark.parametrize(
    "use",
    [
        lambda it: lambda x: it.scaled(x),
        lambda it: lambda x: x * it.twice,
        lambda it: lambda x: x * scale_of(it),
        lambda it: lambda x, settings=it: x * settings.scale,
        lambda it: lambda x, *, settings=it: x * settings.scale,
        lambda it: (lambda all_: lambda x: x * all_["a"][0].scale)({"a": [it]}),
    ],
    ids=["method", "property", "helper", "default", "keyword default", "container"],
)
def test_an_attribute_is_noticed_however_it_is_reached(use):
    it = Plain()
    assert_follows(use(it), lambda: setattr(it, "scale", 3.0))


def test_attributes_of_arguments_and_of_a_models_settings():
    class Model(nn.Module):
        def forward(self, x):
            return x * self.settings.scale

    it, model = Plain(), Model()
    model.settings = it
    assert_follows(lambda x, given: x * given.scale, lambda: setattr(it, "scale", 3.0), it)
    assert_follows(model, lambda: setattr(it, "scale", 4.0))


def test_class_attributes_slots_and_methods(monkeypatch, rescale):
    it, slotted = Plain(), Slotted()
    assert_follows(lambda x: x * it.gain, lambda: monkeypatch.setattr(Plain, "gain", 2.0))
    assert_follows(lambda x: x * it.gain, lambda: setattr(it, "gain", 3.0))
    assert_follows(lambda x: x * slotted.scale, lambda: setattr(slotted, "scale", 3.0))
    assert_follows(lambda x: x * it.from_global(), rescale)
    assert_follows(
        lambda x: it.scaled(x), lambda: monkeypatch.setattr(Plain, "scaled", lambda self, x: -x)
    )


def test_variables_of_other_modules(monkeypatch):
    package, config = types.ModuleType("package"), types.ModuleType("config")
    package.config, config.scale = config, 1.0
    monkeypatch.setitem(sys.modules, "config", config)

    def importing(x):
        from config import scale

        return x * scale

    assert_follows(lambda x: x * package.config.scale, lambda: setattr(config, "scale", 2.0))
    assert_follows(importing, lambda: setattr(config, "scale", 3.0))


def test_a_function_that_is_reloaded_in_place(monkeypatch):
    it, new = Plain(), (lambda settings: 7.0).__code__
    assert_follows(
        lambda x: x * scale_of(it), lambda: monkeypatch.setattr(scale_of, "__code__", new)
    )


def test_a_deque():
    recent = collections.deque([1.0], maxlen=2)
    assert_follows(lambda x: x * recent[-1], lambda: recent.append(2.0))


def test_a_variable_in_the_rule_of_a_primitive(rescale):
    reverse = mg.primitive(lambda g, out, x: -SCALE * g)(lambda x: x)
    assert_follows(mg.grad(lambda x: reverse(x).sum()), rescale)


def test_what_the_formula_of_an_optimizer_reads(rescale):
    class Scaled(optim.Optimizer):
        def update(self, p, g, lr, state, read):
            return p - self.lr * SCALE * g

    w = Value(0.0)
    optimizer = Scaled([w], 1.0)
    step = mg.jit(lambda: w * 1, optimizer=optimizer)
    step()
    optimizer.lr = 10.0
    step()
    rescale()
    step()
    assert w.data == -(2 + 20 + 50)


def test_a_global_that_only_shares_its_name_with_an_attribute_is_no_reason_to_trace(monkeypatch):
    traces = []
    compiled = mg.jit(lambda x: traces.append(1) or x.mean())
    for i in range(3):
        monkeypatch.setitem(globals(), "mean", i)
        compiled(X)
    assert len(traces) == 1


class Stateful(nn.Module):
    def __init__(self, forward, memory):
        self.run, self.memory = forward, memory

    def forward(self, x):
        return self.run(self, x)


def counting(self, x):
    self.memory += 1
    return x * self.memory


def recurrent(self, x):
    self.memory = x if self.memory is None else self.memory + x
    return self.memory


def caching(self, x):
    self.memory.append(x)
    return sum(self.memory)


def measuring(self, x):
    self.memory.append("called")
    return x * len(self.memory)


def resetting(self, x):
    self.memory = x + (self.memory if self.memory.shape == x.shape else 0)
    return self.memory


def tallying(self, x):
    self.memory["calls"] = self.memory.get("calls", 0) + 1
    return x * self.memory["calls"]


@pytest.mark.parametrize(
    ("forward", "memory"),
    [
        (counting, 0),
        (counting, np.zeros(2)),
        (recurrent, None),
        (caching, []),
        (measuring, []),
        (resetting, mg.constant(0.0)),
        (tallying, {}),
        (lambda self, x: x * self.memory.pop(), [1, 2, 3]),
    ],
)
def test_state_that_is_carried_from_call_to_call_is_refused(forward, memory):
    with pytest.raises(TypeError, match="changes memory"):
        mg.jit(Stateful(forward, memory))(X)


CALLS = 0


def test_counters_and_logs_that_the_function_never_reads_are_side_effects(monkeypatch):
    monkeypatch.setitem(globals(), "CALLS", 0)
    calls, boxed, counts, log = 0, [0], collections.Counter(), []
    it = types.SimpleNamespace(calls=0)

    @mg.jit
    def f(x):
        global CALLS
        nonlocal calls
        CALLS += 1
        calls += 1
        boxed[0] += 1
        counts["f"] += 1
        it.calls += 1
        log.append("traced")
        return 2 * x

    for scale in range(3):
        assert_array_equal(f(scale * X), 2 * scale * X)
        log.append("called")
    assert CALLS == calls == boxed[0] == counts["f"] == it.calls == log.count("traced") == 1


def test_a_counter_that_another_function_reads_is_refused():
    calls = 0

    def rate():
        return 1 / calls

    def f(x):
        nonlocal calls
        calls += 1
        return x * rate()

    with pytest.raises(TypeError, match="changes calls"):
        mg.jit(f)(X)


def test_a_history_on_the_model_is_no_reason_to_trace():
    model = nn.MLP(2, [3, 1], rng=0)
    model.past, model.epoch = [], 0
    step = mg.jit(lambda x: model(x).sum(), optimizer=optim.SGD(model.parameters()))
    for _ in range(3):
        model.past += [step(X), 0.5]
        model.epoch += 1
    assert len(step._by_age) == 1


@pytest.mark.parametrize(
    "forward",
    [lambda self, x: x * getattr(self, "memory", 1), lambda self, x: x * vars(self)["memory"]],
)
def test_an_attribute_of_a_model_is_noticed_under_a_computed_name(forward):
    model = Stateful(forward, 2.0)
    assert_follows(model, lambda: setattr(model, "memory", 3.0))


def test_an_activation_from_an_eager_call_is_no_reason_to_trace():
    def keeping(self, x):
        self.memory = mg.constant(2.0) * x
        return self.memory.sum()

    model = Stateful(keeping, None)
    compiled = mg.jit(model)
    for scale in range(3):
        assert compiled(scale * X).data == -scale
        model(X[:1])
    assert len(compiled._by_age) == 1


def test_a_container_class_of_the_users():
    class Gains:
        def __iter__(self):
            return iter(self.kept)

    gains = Gains()
    gains.kept = [2.0]
    assert_follows(lambda x: x * sum(gains), lambda: gains.kept.append(1.0))


def test_taking_from_an_iterator_is_refused():
    batches = iter([X, 2 * X])
    with pytest.raises(TypeError, match="batches"):
        mg.jit(lambda x: x * next(batches))(X)


def warming_up(self, x):
    first, self.memory = self.memory is None, "warm"
    return x * (1 if first else 2)


def noting(self, x):
    self.memory = {"input": x, "rows": len(x), "mask": np.ones(len(x))}
    return x * self.memory["mask"]


@pytest.mark.parametrize("forward", [warming_up, noting])
def test_setting_up_and_taking_notes_are_allowed(forward):
    eager, compiled = Stateful(forward, None), mg.jit(Stateful(forward, None))
    for x in (X, 2 * X, X[:1], 3 * X):
        assert_array_equal(compiled(x), eager(x))


def test_a_buffer_that_is_made_in_the_first_call_is_read_live():
    def lazy(self, x):
        if self.memory is None:
            self.memory = mg.constant(np.ones(2))
        return x * self.memory

    model = Stateful(lazy, None)
    assert_follows(model, lambda: model.memory.data.fill(3))


def test_writing_into_an_array_is_refused():
    def descend(w, g):
        w -= g
        return w

    assert mg.jit(descend)(3.0, 1.0) == 2
    with pytest.raises(TypeError, match="in place"):
        mg.jit(descend)(X, X)


def test_a_generator_that_is_made_inside_is_refused():
    with pytest.raises(TypeError, match="makes a random generator"):
        mg.jit(lambda x: x + np.random.default_rng().normal())(X)


def test_a_cached_property():
    class Table:
        @functools.cached_property
        def gains(self):
            return np.ones(2)

    table = Table()
    assert_follows(lambda x: x * table.gains, lambda: table.gains.fill(2))


def test_state_that_only_other_methods_use_is_no_reason_to_trace():
    class Trainer:
        traces, epoch = [], 0

        def loss(self, x):
            self.traces.append(1)
            return x.sum()

        def update(self):
            self.epoch += 1

    trainer = Trainer()
    compiled = mg.jit(trainer.loss)
    for _ in range(3):
        compiled(X)
        trainer.update()
    assert len(trainer.traces) == 1


def test_a_step_refuses_an_argument_whose_gradient_it_would_lose():
    a, b = Value(1.0), Value(1.0)
    step = mg.jit(lambda features: features * b, optimizer=optim.SGD([a, b], 1.0))
    step(Value(2.0))
    with pytest.raises(TypeError, match="inside the function"):
        step(a * 2)


@mg.jit
def doubled(x):
    return 2 * x


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_follows_its_own_model(clone):
    model = nn.MLP(2, [3, 1], rng=0)
    model.quick = mg.jit(model.forward)
    model.quick(X)
    twin = clone(model)
    twin.activation = "tanh"
    assert_allclose(twin.quick(X).data, twin(X).data)
    assert_allclose(model.quick(X).data, model(X).data)
    assert_array_equal(clone(doubled)(X), 2 * X)


def test_a_step_that_raises_changes_nothing():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    optimizer = optim.Adam(model.parameters())
    step = mg.jit(lambda x, y: mg.cross_entropy(model(x), y), optimizer=optimizer)
    step(np.eye(2), np.array([0, 1]))
    before = model.state_dict(), optimizer.state_dict()
    with pytest.raises(ValueError, match="class labels"):
        step(np.eye(2), np.array([0, 2]))
    np.testing.assert_equal((model.state_dict(), optimizer.state_dict()), before)


def test_a_schedules_step_is_refused():
    w = Value(1.0)
    optimizer = optim.SGD([w])
    schedule = optim.lr_scheduler.StepLR(optimizer, 30)
    with pytest.raises(TypeError, match="between the compiled steps"):
        mg.jit(lambda: schedule.step() or w * w, optimizer=optimizer)()


def test_a_table_or_a_sparse_matrix_edited_in_place():
    table, matrix = pd.DataFrame({"a": [1.0, 2.0], "b": ["u", "v"]}), sparse.csr_array(np.eye(2))
    traces = []

    def f(x):
        traces.append(1)
        return x * table["a"].to_numpy() @ matrix.toarray()

    def edit_table():
        table.loc[0, "a"] = 5.0

    assert_follows(f, edit_table)
    assert_follows(f, lambda: matrix.data.fill(3))
    compiled = mg.jit(f)
    compiled(X)
    traces.clear()
    for _ in range(5):
        compiled(X)
    assert not traces


def test_a_draw_by_another_thread_is_not_blamed_on_the_function():
    pending = [threading.Thread(target=random.random)]

    def f(x):
        while pending:
            thread = pending.pop()
            thread.start()
            thread.join()
        return x * 2

    compiled = mg.jit(f)
    assert_array_equal(compiled(X), X * 2)
    assert_array_equal(compiled(X + 1), X * 2 + 2)


def test_fit_trains_while_another_thread_keeps_drawing():
    def trained():
        return mg.FeedForwardNetwork(1, [3] * 12, seed=0).fit(X, X, epochs=60)

    def draw():
        while not done.wait(1e-5):
            random.random()

    expected, done = trained(), threading.Event()
    threading.Thread(target=draw).start()
    try:
        assert all(trained() == expected for _ in range(5))
    finally:
        done.set()
