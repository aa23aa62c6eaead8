"""A compiled function gives the eager answer, from its program or else by running eagerly."""

import ast
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compiling import assert_runs_eagerly, assert_same, check_samples, warmed
from numpy.testing import assert_allclose, assert_array_equal
from random_graphs import inputs_for, random_program
from samples import SAMPLES

import minigrad as mg
from minigrad import Value, nn, optim, trees
from minigrad.compiler.function import FREE_TRACES, MOST_PROGRAMS
from minigrad.engine.graph import stored_grad

pytestmark = pytest.mark.filterwarnings("error:jit runs")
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

    step = eager_step(lambda x, y: loss(model(x), y), optimizer)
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
    assert_same(warmed(compiled, x), f(before))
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
    assert "tanh1 = np.tanh(linear0)" in step.source
    assert "loss = linear2.sum(axis=(0, 1))" in step.source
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
def test_a_primitive_whose_shape_changes(native):
    positives = mg.primitive(lambda g, out, x: g)(lambda x: x[x > 0])
    compiled = mg.jit(lambda x: (positives(x) * 2).mean(), native=native)
    assert compiled(np.array([1.0, 2.0, -1.0])) == 3
    assert compiled(np.array([1.0, -2.0, -1.0])) == 2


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
    assert warmed(compiled, 0.0).data == 3
    calls = [n for n in ast.walk(ast.parse(compiled.source)) if isinstance(n, ast.Call)]
    assert {ast.unparse(call.func) for call in calls} == {"np.errstate", "np.exp"}


def test_each_kind_of_call_is_traced_once_and_the_cache_is_bounded():
    compiled = mg.jit(lambda x, n=1: x.mean() * n)
    for _ in range(3):
        assert compiled(np.ones(4)) == compiled(np.ones(2)) == 1
        assert compiled(np.ones(2, np.float32), n=2).dtype == np.float32
    assert compiled._traces == 3
    for n in range(MOST_PROGRAMS + 5):
        assert {compiled(np.ones(1), n) for _ in range(60)} == {n}
    assert len(compiled._by_age) == MOST_PROGRAMS


def test_calls_that_never_repeat_stop_being_traced():
    compiled = mg.jit(lambda x, n: x * n)
    with pytest.warns(UserWarning, match="an argument keeps changing"):
        assert [compiled(2.0, n) for n in range(300)] == list(range(0, 600, 2))
    assert compiled._traces < FREE_TRACES + 10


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
    step(0 * x)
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
    compiled, x = mg.jit(f), np.array([1.0, 0.5])
    assert_same(assert_runs_eagerly(compiled, r"mg\.where", x), f(x))
    assert_same(compiled(x - 0.75), f(x - 0.75))


def test_python_numbers_keep_pythons_arithmetic_and_ufuncs_numpys():
    for f, k in [(lambda k: np.power(k, 0.5), -1.0), (lambda k: np.divide(1.0, k), 0.0)]:
        compiled = mg.jit(f)
        compiled(4.0)
        with np.errstate(all="ignore"):
            assert_same(compiled(k), f(k))
    inverse = mg.jit(lambda k: abs(-1 / k))
    assert_same(warmed(inverse, 4.0), 0.25)
    with pytest.raises(ZeroDivisionError):
        inverse(0.0)


def test_an_error_that_the_function_catches():
    def f(a):
        try:
            return mg.linalg.cholesky(mg.dropout(a, 1e-9, rng=rng))
        except np.linalg.LinAlgError:
            return a

    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    compiled = mg.jit(f)
    warmed(compiled, np.eye(2))
    assert_array_equal(compiled(-np.eye(2)), -np.eye(2))
    twin.random(12, np.float32)
    assert rng.random() == twin.random()
    assert_runs_eagerly(mg.jit(f), "cholesky raised", -np.eye(2))


def test_a_program_that_disagrees_with_the_function_is_not_used(monkeypatch):
    monkeypatch.setattr("minigrad.compiler.capture.results._scalar_if_0d", lambda x: x + 1)
    compiled = mg.jit(lambda x: x * 2)
    assert_array_equal(assert_runs_eagerly(compiled, "another result", X), X * 2)
    assert_array_equal(compiled(X), X * 2)


def two_results(model, x):
    hidden = model[0](x)
    return {"loss": (model[1:](hidden) ** 2).mean() + hidden.sum(), "hidden": hidden}


@pytest.mark.parametrize("wrap", [np.array, Value], ids=["array", "Value"])
def test_backward_passes_through_a_compiled_result(wrap):
    def gradients(compile):
        model = nn.Sequential(
            nn.Linear(3, 4, rng=0), nn.Dropout(0.3, rng=1), nn.Linear(4, 1, rng=2)
        )
        model[0].unused = Value(1.0)
        f, x = compile(lambda x: two_results(model, x)), wrap(X)
        f(x)
        result = f(x)
        model[0].weight.data += 1  # the pass uses the numbers of the call
        result["loss"].backward()
        assert stored_grad(model[0].unused) is None
        values = [*model.parameters(), result["hidden"], *([x] if wrap is Value else [])]
        return f, [value.grad for value in values]

    compiled, got = gradients(mg.jit)
    assert_same(got, gradients(lambda f: f)[1])
    assert_runs_eagerly(compiled, "optimizer=", wrap(X))


def test_higher_derivatives_of_a_compiled_result():
    w = Value(2.0)
    y = warmed(mg.jit(lambda x: w**3 * x), 5.0)
    slope = mg.gradients(y, w)
    assert (y.item(), slope.item(), mg.gradients(slope, w).item()) == (40, 60, 60)


def test_jit_and_other_transforms_nest():
    w = Value(2.0)
    compiled = mg.jit(lambda x: w * x * x)
    warmed(compiled, 3.0)
    warmed(mg.jit(lambda x: compiled(x), optimizer=optim.SGD([w], 0)), 3.0)
    assert compiled(3.0).item() == 18  # with no warning: no gradient has passed through its code
    assert mg.grad(compiled)(3.0).item() == warmed(mg.jit(mg.grad(compiled)), 3.0).item() == 12
    assert_same(mg.vmap(compiled)(X), w * X * X)
    by_row = mg.vmap(mg.grad(lambda x: mg.tanh(w * x).sum()))
    assert_same(warmed(mg.jit(by_row), X), by_row(X))


@pytest.mark.parametrize("slope_by", ["gradients", "grad"])
def test_a_physics_informed_loss(slope_by):
    def trained(compile):
        net = nn.MLP(1, [5, 1], activation="tanh", rng=0)
        optimizer = optim.Adam(net.parameters(), 0.01)

        def loss(t):
            t = Value(t)
            u = net(t)
            if slope_by == "grad":
                return ((mg.grad(lambda t: net(t).sum())(t) + u) ** 2).mean()
            return ((mg.gradients(u.sum(), t) + u) ** 2).mean()

        step = mg.jit(loss, optimizer=optimizer) if compile else eager_step(loss, optimizer)
        return [step(X[:, i : i + 1]).item() for i in range(3)], net.state_dict()

    assert_same(trained(True), trained(False))


def eager_step(loss, optimizer):
    def step(*args):
        optimizer.zero_grad()
        result = loss(*args)
        result.backward()
        optimizer.step()
        return result

    return step


def test_an_update_by_hand():
    def descend(p, x):
        slope = mg.gradients((p * x) ** 2, p)
        with mg.no_grad():
            p -= 0.25 * slope
        return p

    w, given = Value(8.0), Value(8.0)
    assert warmed(mg.jit(lambda x: descend(w, x)), 1.0) is w
    compiled = mg.jit(descend)
    assert_runs_eagerly(compiled, "updates a Value that it was given", given, 1.0)
    compiled(given, 1.0)
    assert w.data == given.data == 2


def test_an_argument_that_is_also_captured_or_passed_twice():
    w = Value(3.0)
    slope = mg.jit(lambda a, b: mg.gradients(a * b * w, a))
    a, b = Value(2.0), Value(5.0)
    for args, expected in [((a, b), 15), ((a, a), 12), ((w, b), 30), ((b, a), 6)]:
        assert warmed(slope, *args).item() == expected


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
