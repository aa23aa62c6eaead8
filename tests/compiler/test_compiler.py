"""A compiled function gives the eager answer, or refuses clearly."""

import ast
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compiling import assert_same, check_samples
from numpy.testing import assert_allclose, assert_array_equal
from random_graphs import inputs_for, random_program
from samples import SAMPLES

import minigrad as mg
from minigrad import Value, nn, optim, trees
from minigrad.compiler.function import MOST_PROGRAMS

both_back_ends = pytest.mark.parametrize("native", [False, True], ids=["numpy", "native"])
RNG = np.random.default_rng(0)
X, Y, LABELS = RNG.normal(size=(10, 3)), RNG.normal(size=(10, 2)), RNG.integers(2, size=10)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_every_op_compiles_to_source_that_runs_by_itself(sample):
    check_samples([sample], np.float32, native=False)
    compiled, fresh = check_samples([sample], np.float64, native=False)
    namespace = {}
    exec(compiled.source, namespace)
    assert "minigrad" not in compiled.source
    by_itself = namespace["f"](**compiled.inputs(*fresh))
    for a, b in zip(by_itself, trees.leaves(compiled(*fresh)), strict=True):
        assert_allclose(a, b, rtol=1e-12)


@pytest.mark.parametrize(("native", "count"), [(False, 60), (True, 4)])
def test_random_graphs(native, count):
    for seed in range(count):
        shapes, program = random_program(seed)
        f = mg.value_and_grad(lambda *xs, program=program: program(mg, *xs), (0, 1, 2))
        compiled = mg.jit(f, native=native)
        compiled(*inputs_for(shapes, 0))
        assert_same(compiled(*inputs_for(shapes, 1)), f(*inputs_for(shapes, 1)), 1e-9)


@np.errstate(all="ignore")
def test_long_scalar_programs_keep_numpys_rules():
    def f(x):
        y = x
        for _ in range(30):
            y = mg.relu(y * 0.9 + x) - mg.where(y > 1, y / 4, -y)
        return y + 1 / x + (x - 1) ** 0.5 + x * 1e308 * 10

    compiled = mg.jit(mg.value_and_grad(f))
    for x in (1.5, 0.0, -2.0, np.nan):
        assert_same(compiled(x), mg.value_and_grad(f)(x))


def train(make_model, make_optimizer, loss, targets, how):
    nn.manual_seed(0)
    model = make_model()
    optimizer = make_optimizer(model.parameters())

    def step(x, y):
        optimizer.zero_grad()
        result = loss(model(x), y)
        result.backward()
        optimizer.step()
        return result

    if how != "eager":
        step = mg.jit(lambda x, y: loss(model(x), y), optimizer=optimizer, native=how == "native")
    losses = []
    for i in range(6):
        optimizer.lr *= 0.8
        rows = slice(i, i + 4)
        losses.append(step(X[rows], targets[rows]).item())
        first = model.parameters()[0]
        first.data[0] += 0.01
    return losses, model.state_dict()


def dense(dtype=None):
    return lambda: nn.MLP(3, [5, 2], activation="tanh", dtype=dtype)


def stateful():
    return nn.Sequential(
        nn.Linear(3, 5, False), nn.BatchNorm1d(5), nn.Dropout(0.3), nn.Linear(5, 2)
    )


@both_back_ends
@pytest.mark.parametrize(
    ("model", "optimizer", "loss", "targets", "tolerance"),
    [
        (dense(), lambda p: optim.SGD(p, 0.1, 0.9, nesterov=True), mg.mse_loss, Y, 1e-12),
        (dense(), optim.Adam, mg.cross_entropy, LABELS, 1e-12),
        (dense(), optim.RMSprop, mg.binary_cross_entropy_with_logits, Y > 0, 1e-12),
        (dense(np.float32), optim.AdamW, mg.huber_loss, Y.astype(np.float32), 1e-5),
        (stateful, lambda p: optim.SGD(p, 0.1), mg.l1_loss, Y, 1e-12),
    ],
)
def test_training_steps(native, model, optimizer, loss, targets, tolerance):
    setup = model, optimizer, loss, targets
    assert_same(train(*setup, "native" if native else "numpy"), train(*setup, "eager"), tolerance)


def test_large_arrays_are_reused_without_harm():
    def f(x):
        a = x * 2
        b = a.T
        return (a + 1) * (x - 3), b, x / (x * x + 1)

    x = RNG.normal(size=(200, 200))
    before, compiled = x.copy(), mg.jit(f)
    assert_same(compiled(x), f(before))
    assert_array_equal(x, before)


def test_the_source_of_a_network_is_the_delta_rules():
    network = mg.FeedForwardNetwork(3, [4, 4], 2, seed=0)
    step = mg.jit(network.loss, optimizer=optim.SGD(network.parameters(), 0.1))
    step(X, Y)
    lines = [line.strip() for line in step.source.splitlines()]
    assert [line for line in lines if line[:1] == "#"] == ["# forward", "# backward", "# update"]
    assert "delta1 = delta2.dot(W2) * o1 * (1 - o1)" in lines
    assert "d_W1 = delta1.T.dot(X)" in lines


def test_the_source_of_a_model_names_its_layers_and_its_loss():
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
    step = mg.jit(lambda x: model(x).sum(), optimizer=optim.Adam(model.parameters()))
    step(X)
    assert "layer1_out = np.tanh(layer0_out)" in step.source
    assert "loss = layer2_out.sum(axis=(0, 1))" in step.source
    assert "float(" not in step.source


def test_the_source_reads_as_it_was_written():
    compiled = mg.jit(lambda x, i: x[1:, ::-1, ...][:, None, i] ** 2)
    compiled(X, np.int64(1))
    assert "x[1:, ::-1, ...][:, None, i] ** 2\n" in compiled.source


def test_pythons_and_numpys_numbers_as_arguments():
    def f(a, pair, n):
        return mg.sum(a), mg.stack([a, a * 2]), mg.mean(pair), mg.where(X > 0, n, 0)

    compiled = mg.jit(f)
    compiled(1.0, [2.0, 3.0], np.int64(1))
    assert_same(compiled(4.0, [5.0, 7.0], np.int64(2)), f(4.0, [5.0, 7.0], np.int64(2)))


@both_back_ends
def test_a_primitive_whose_shape_changes_is_refused(native):
    positives = mg.primitive(lambda g, out, x: g)(lambda x: x[x > 0])
    compiled = mg.jit(lambda x: (positives(x) * 2).mean(), native=native)
    assert compiled(np.array([1.0, 2.0, -1.0])) == 3
    with pytest.raises(TypeError, match="shape of its result"):
        compiled(np.array([1.0, -2.0, -1.0]))


def test_dead_repeated_and_constant_work_is_dropped_and_names_are_kept():
    def f(angle):
        mg.cos(angle)
        height = mg.sin(angle) * mg.exp(mg.constant(0.0) + 1)
        return height + mg.sin(angle)

    compiled = mg.jit(f)
    compiled(np.ones(2))
    source = compiled.source
    assert (source.count("sin("), source.count("cos("), source.count("exp(")) == (1, 0, 0)
    assert "def f(angle):" in source
    assert "height = " in source


@pytest.mark.parametrize(
    "label",
    ["x\nimport os", "1); print(", "np", "lambda", "float", "", "ﬁ", "权重", "a" * 9999, "²"],
)
def test_labels_never_become_code(label):
    w, v = Value(2.0, label), Value(3.0, label)
    compiled = mg.jit(lambda x: (mg.exp(w * x).named(label) * v).named("fi"))
    assert compiled(0.0).data == 3
    calls = [n for n in ast.walk(ast.parse(compiled.source)) if isinstance(n, ast.Call)]
    assert {ast.unparse(call.func) for call in calls} == {"np.errstate", "np.exp"}


def test_each_kind_of_call_is_traced_once_and_the_cache_is_bounded():
    traces = []
    compiled = mg.jit(lambda x, n=1: traces.append(n) or x.mean() * n)
    for _ in range(3):
        assert compiled(np.ones(4)) == compiled(np.ones(2)) == 1
        assert compiled(np.ones(2, np.float32), n=2).dtype == np.float32
    assert len(traces) == 3
    for n in range(MOST_PROGRAMS):
        assert compiled(np.ones(1), n) == n
    compiled(np.ones(4))
    assert len(traces) == 4 + MOST_PROGRAMS


def test_train_and_eval_mode_and_dropouts_draws():
    model = nn.Sequential(nn.Dropout(0.5, rng=0))
    compiled = mg.jit(model)
    first, second = compiled(X), compiled(X)
    assert (first != second).any()
    model.eval()
    assert_array_equal(compiled(X), X)
    model.train()
    assert (compiled(X) == 0).any()
    captured = mg.jit(lambda: mg.dropout(X))
    assert (captured() != captured()).any()


SCALE = 2.0


def scaled(x):
    return x * SCALE


def test_changed_variables_are_noticed(monkeypatch):
    shift, mask, table, w = 1.0, np.ones(2), {"k": [1.0]}, Value(1.0)
    config, model = types.SimpleNamespace(gain=1.0), nn.MLP(2, [2, 2], rng=0)

    def f(x):
        return (model(scaled(x) + shift) * (2 * mask) * table["k"][0] * config.gain * w).sum()

    slope = mg.grad(f)
    compiled, x, seen = mg.jit(slope), np.array([0.5, -1.0]), set()

    def check():
        assert_same(compiled(x), slope(x))
        assert compiled(x).data.tobytes() not in seen
        seen.add(compiled(x).data.tobytes())

    model.activation = "tanh"
    check()
    for change in [
        lambda: monkeypatch.setitem(globals(), "SCALE", 0.3),
        lambda: mask.fill(3),
        lambda: table["k"].insert(0, 4.0),
        lambda: setattr(config, "gain", 5.0),
        lambda: setattr(w, "data", 6.0),
        lambda: setattr(model, "activation", "sigmoid"),
        lambda: model.layers.append(nn.Linear(2, 2, rng=1)),
        lambda: setattr(model.layers[0], "weight", Value(np.eye(2))),
    ]:
        change()
        check()
    shift = -1.0
    check()
    w = Value(7.0)
    check()


def test_freezing_a_parameter_and_changing_a_setting_are_noticed():
    a, b = Value(1.0), Value(1.0)
    optimizer = optim.SGD([a, b], 1.0)
    step = mg.jit(lambda: a + b, optimizer=optimizer)
    step()
    b.requires_grad = False
    step()
    optimizer.weight_decay = 1.0
    step()
    assert (a.data, b.data) == (-1, 0)


@both_back_ends
def test_masks_labels_and_indices_are_read_live(native):
    table = mg.constant(X)

    def f(rows, mask, labels):
        return mg.cross_entropy(mg.where(mask, table[rows], -1.0), labels)

    compiled = mg.jit(f, native=native)
    for i in range(3):
        args = np.array([i, 9 - i]), X[i] > 0, np.array([i, 0])
        assert_same(compiled(*args), f(*args))
    with pytest.raises(ValueError, match="class labels"):
        compiled(*args[:2], np.array([0, -1]))
    with pytest.raises(IndexError):
        compiled(np.array([0, 10]), *args[1:])


@both_back_ends
def test_results_alias_nothing_and_recorded_graphs_survive(native):
    w = Value(np.ones(3))
    step = mg.jit(lambda x: ((w * x).sum(), x.T, w * 2), optimizer=optim.SGD([w], 1), native=native)
    earlier, x = (w * w).sum(), np.arange(6.0)[::2]
    x.flags.writeable = False
    _, same, doubled = step(x)
    step(x)
    assert not np.shares_memory(same, x)
    assert_array_equal(doubled.data, 2)
    earlier.backward()
    assert_array_equal(w.grad, 2)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x * x.sum().item(),
        lambda x: x * x.data,
        lambda x: x * float(x[0]),
        lambda x: np.asarray(x),
        lambda x: x[x > 0].mean(),
        lambda x: np.unique(x),
        lambda x: x[: x.argmax()],
    ],
)
def test_looking_at_traced_numbers_points_to_where(f):
    with pytest.raises(TypeError, match=r"mg\.where"):
        mg.jit(f)(np.ones(2))


def test_what_compiled_code_would_not_repeat_is_refused():
    w, h, rng = Value(1.0), mg.constant(0.0), np.random.default_rng(0)
    stale = w * 2

    def recurrent(x):
        nonlocal h
        h = h + x
        return h

    for f, options, message in [
        (lambda x: (w * x).backward(), {}, "optimizer="),
        (lambda x: x + rng.normal(), {}, "draws from rng"),
        (lambda x: x + np.random.rand(), {}, r"draws from np\.random"),
        (recurrent, {}, "changes h"),
        (lambda x: stale * x, {"optimizer": optim.SGD([w])}, "stale"),
    ]:
        with pytest.raises(TypeError, match=message):
            mg.jit(f, **options)(1.0)
    assert w.data == 1


def test_a_compiled_function_never_loses_a_gradient_silently():
    w = Value(2.0)
    compiled = mg.jit(lambda x: w * x * x)
    assert mg.grad(compiled)(3.0) == mg.jit(mg.grad(compiled))(3.0) == 12
    with pytest.raises(TypeError, match="optimizer="):
        (compiled(3.0) + w).backward()


@both_back_ends
def test_threads(native):
    f = mg.grad(lambda x: mg.tanh(x @ x.T).sum())
    compiled = mg.jit(f, native=native)
    compiled(X)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: (compiled(X * i / 99), f(X * i / 99)), range(200)))
    assert_same(*zip(*results, strict=True), 1e-9)


def test_the_size_of_a_python_float_does_not_widen_float32():
    scaled = mg.jit(lambda x, s: x * abs(s))
    result = [scaled(np.ones(2, np.float32), s) for s in (1.0, -2.0)][-1]
    assert (result.dtype, result.tolist()) == (np.float32, [2, 2])
