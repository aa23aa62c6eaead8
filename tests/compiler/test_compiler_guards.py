"""What a compiled function may reach, and that tracing it has no side effects.

test_differential.py has the table of the ways in which Python's state can change.
"""

import collections
import copy
import pickle
import random
import sys
import threading
import tracemalloc
import types

import numpy as np
import pandas as pd
import pytest
from compiling import assert_runs_eagerly, assert_same, warmed
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import Value, nn, optim
from minigrad.engine.graph import stored_grad

pytestmark = pytest.mark.filterwarnings("error:jit runs")
X = np.array([0.5, -1.0])
SCALE = 2.0


def test_a_module_that_is_imported_inside(monkeypatch):
    config = types.ModuleType("config")
    config.scale = 1.0
    monkeypatch.setitem(sys.modules, "config", config)

    @mg.jit
    def importing(x):
        from config import scale

        return x * scale

    warmed(importing, X)
    config.scale = 3.0
    assert_array_equal(importing(X), 3 * X)


def test_code_from_a_relative_path_or_an_installed_package(tmp_path, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    source = "GAIN = 1.0\ndef gain(): return GAIN"
    (tmp_path / "site-packages" / "installed.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("./site-packages")
    import installed

    compiled = mg.jit(lambda x: x * installed.gain())
    warmed(compiled, X)
    installed.GAIN = 3.0
    assert_array_equal(compiled(X), 3 * X)
    del sys.modules["installed"]


def test_what_the_formula_of_an_optimizer_reads(monkeypatch):
    class Scaled(optim.Optimizer):
        def update(self, p, g, lr, state, read):
            return p - self.lr * SCALE * g

    w = Value(0.0)
    optimizer = Scaled([w], 1.0)
    step = mg.jit(lambda: w * 1, optimizer=optimizer)
    warmed(step)
    optimizer.lr = 10.0
    step()
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    step()
    assert w.data == -(2 + 2 + 20 + 50)


def test_a_loss_that_reads_the_rate_under_a_schedule():
    w = Value(0.0)
    optimizer = optim.SGD([w], 1.0)
    schedule = optim.lr_scheduler.StepLR(optimizer, 3, gamma=0.5)
    step = mg.jit(lambda: w * optimizer.lr, optimizer=optimizer)
    for _ in range(6):
        step()
        schedule.step()
    assert w.data == -3 * (1 + 0.25)


def test_a_step_that_runs_eagerly_still_trains_and_leaves_grad_alone():
    class Counting(optim.SGD):
        steps = 0

        def step(self):
            self.steps += 1
            super().step()

    w = Value(0.0)
    optimizer = Counting([w], 1.0)
    loss = assert_runs_eagerly(mg.jit(lambda: 3 * w + 1, optimizer=optimizer), "step")
    assert (loss.item(), loss.requires_grad, w.data, stored_grad(w)) == (1, False, -3, None)
    assert optimizer.steps == 1


def test_a_step_passes_a_gradient_back_to_an_arguments_parameters():
    a, b = Value(1.0), Value(1.0)
    step = mg.jit(lambda features: features * b, optimizer=optim.SGD([a, b], 1.0))
    assert_runs_eagerly(step, "inside the function", a * 2)
    assert (a.data, b.data) == (-1, -1)


def test_state_that_the_function_does_not_name_is_no_reason_to_trace(monkeypatch):
    model = nn.MLP(2, [3, 1], rng=0)
    model.past, model.epoch, model.log = [], 0, sys.stderr
    model.eval().train()
    step = mg.jit(lambda x: model(x).mean(), optimizer=optim.SGD(model.parameters()))
    for i in range(3):
        model.past += [step(X), 0.5]
        model.epoch += 1
        model.eval().train()
        monkeypatch.setitem(globals(), "mean", i)
    assert step._traces == 1


class Stateful(nn.Module):
    def __init__(self, forward, memory):
        self.run, self.memory = forward, memory

    def forward(self, x):
        return self.run(self, x)


def keeping(self, x):
    self.memory = 2 * x
    return self.memory.sum()


def caching(self, x):
    self.memory.append(x)
    return sum(self.memory)


def tallying(self, x):
    self.memory["calls"] = self.memory.get("calls", 0) + 1
    return x * self.memory["calls"]


def deleting(self, x):
    if hasattr(self, "memory"):
        del self.memory
        return x
    self.memory = 1
    return -x


@pytest.mark.parametrize(
    ("forward", "memory"), [(keeping, None), (caching, []), (tallying, {}), (deleting, 0)]
)
def test_side_effects_happen_once_a_call(forward, memory):
    eager, model = Stateful(forward, copy.copy(memory)), Stateful(forward, memory)
    compiled = mg.jit(model)
    assert_same(assert_runs_eagerly(compiled, "changes", X), eager(X))
    for x in (2 * X, X[:1] * 3, X):
        assert_same(compiled(x), eager(x))
        assert_same(getattr(model, "memory", None), getattr(eager, "memory", None))


def test_each_call_prints_once(capsys):
    compiled = mg.jit(lambda x: print("called") or x)
    assert_runs_eagerly(compiled, "uses print", X)
    compiled(X)
    assert capsys.readouterr().out == "called\n" * 2


def test_a_trace_that_is_given_up_neither_draws_nor_updates():
    def run(compile):
        model = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout(0.5, rng=0))

        def f(x):
            try:
                return model(x) * (1 if x.sum() > 0 else -1)
            except BaseException:
                return x

        f = compile(f)
        return [f(np.eye(2) * i) for i in (1, -2, 3)], model.state_dict()

    with pytest.warns(UserWarning, match="branch"):
        assert_same(run(mg.jit), run(lambda f: f))


def test_a_function_that_only_sets_something_up_is_compiled():
    def lazy(self, x):
        if self.memory is None:
            self.memory = mg.constant(np.ones(2))
        return x * self.memory

    model = Stateful(lazy, None)
    compiled = mg.jit(model)
    warmed(compiled, X)
    model.memory.data.fill(3)
    assert_array_equal(compiled(X).data, 3 * X)
    assert "memory" in compiled.source


def test_an_error_of_the_function_comes_through_as_it_is():
    def f(x):
        log.append(1)
        raise KeyError("mine")

    log = []
    with pytest.raises(KeyError, match="mine"):
        mg.jit(f)(X)
    assert log == [1]


def test_a_table_is_read_afresh():
    table = pd.DataFrame({"a": [1.0, 2.0]})
    compiled = mg.jit(lambda x: x * table["a"].to_numpy())
    assert_runs_eagerly(compiled, "table", X)
    table.loc[0, "a"] = 5.0
    assert_array_equal(compiled(X), X * [5, 2])


def test_traces_keep_no_copies_of_a_data_set():
    large, small = np.ones((6000, 1000)), np.eye(100, 1000)
    sliced, whole = mg.jit(lambda i: large[i].sum()), mg.jit(lambda w, i: (small @ w)[i])
    w = np.ones(1000)
    whole(w, 0)
    tracemalloc.start()
    assert assert_runs_eagerly(sliced, "checking large", 0) == 1000
    assert all(sliced(i) == 1000 * whole(w, i % 10) for i in range(40))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2 * small.nbytes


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
    assert_allclose(warmed(twin.quick, X).data, twin(X).data)
    assert_allclose(model.quick(X).data, model(X).data)
    assert_array_equal(clone(doubled)(X), 2 * X)


def test_a_step_that_raises_changes_nothing():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    optimizer = optim.Adam(model.parameters())
    step = mg.jit(lambda x, y: mg.cross_entropy(model[0](x), y), optimizer=optimizer)
    step(np.eye(2), np.array([0, 1]))
    before = model.state_dict(), optimizer.state_dict()
    with pytest.raises(ValueError, match="class labels"):
        step(np.eye(2), np.array([0, 2]))
    np.testing.assert_equal((model.state_dict(), optimizer.state_dict()), before)


def test_fit_compiles_a_model_of_the_users_and_is_silent_where_it_cannot(monkeypatch):
    def trained(forward, memory):
        model = nn.Sequential(nn.Linear(1, 1, rng=0), Stateful(forward, memory))
        return mg.fit(model, X[:, None], X[:, None], epochs=60, shuffle=False), model[1].memory

    def scaling(self, x):
        return x * self.memory

    eager_steps, backward = [], Value.backward
    monkeypatch.setattr(Value, "backward", lambda self: eager_steps.append(backward(self)))
    trained(scaling, 2.0)
    assert 0 < len(eager_steps) < 5
    assert trained(tallying, {})[1] == {"calls": 60}


def test_fit_trains_while_another_thread_keeps_drawing():
    def trained():
        return mg.FeedForwardNetwork(1, [3] * 12, seed=0).fit(X, X, epochs=60)

    def draw():
        while not done.wait(1e-5):
            random.random()

    expected, done = trained(), threading.Event()
    threading.Thread(target=draw).start()
    try:
        assert trained() == expected
    finally:
        done.set()


def test_an_update_that_is_written_in_place_compiles_from_a_rate_of_zero():
    class Momentum(mg.optim.Optimizer):
        slots = ("velocity",)

        def update(self, p, g, lr, state, read):
            g *= 2
            p -= lr * self.keep(state["velocity"], read(state["velocity"]) + g)
            return p

    w = Value([1.0])
    optimizer = Momentum([w], lr=0.0)
    step = mg.jit(lambda: w.sum(), optimizer=optimizer)
    step()
    optimizer.lr = 1.0
    step()
    assert step.source and w.data == [-3]


@pytest.mark.filterwarnings("error:jit runs")
@pytest.mark.parametrize("kind", [lambda state: state, collections.OrderedDict])
def test_a_new_state_dict_in_each_call_needs_no_new_trace(kind):
    layer = mg.nn.Linear(1, 1)
    compiled = mg.jit(lambda weights: (mg.nn.functional_call(layer, weights, [2.0]), weights))
    for i in range(30):
        layer.load_state_dict({"weight": [[i]], "bias": [1]})
        given = kind(layer.state_dict())
        y, weights = compiled(given)
        assert (y.item(), type(weights), weights["weight"]) == (2 * i + 1, type(given), i)


def test_a_curve_of_a_mask_keeps_its_digits_once_the_first_call_has_passed():
    compiled = mg.jit(lambda mask: mg.exp(mask) * np.ones(1))
    assert_runs_eagerly(compiled, "astype", np.array([False]))
    assert compiled(np.array([True])) == pytest.approx(np.e)
