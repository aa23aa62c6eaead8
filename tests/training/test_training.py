"""`fit` and its history."""

import copy
import gc
import pickle
import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import nn, optim
from minigrad.training import progress, steps

X = np.random.default_rng(0).normal(size=(21, 3))
y = X @ [1, -2, 0.5] + 3
classes = (y > 3).astype(int)


def classifier(dtype=None):
    rng = np.random.default_rng(0)
    return nn.Sequential(
        nn.Linear(3, 6, dtype=dtype, rng=rng),
        nn.BatchNorm1d(6, dtype=dtype),
        nn.ReLU(),
        nn.Dropout(0.2, rng=rng),
        nn.Linear(6, 2, dtype=dtype, rng=rng),
    )


def ignoring_ones(scores, labels):
    return mg.cross_entropy(scores, labels, ignore_index=1)


def assert_state(model, expected):
    for name, numbers in model.state_dict().items():
        assert_array_equal(numbers, expected[name], err_msg=name)


@pytest.fixture
def compiled(monkeypatch):
    """Has `fit` compile even short runs, and lists the programs that it made."""
    from minigrad.compiler import function

    made, program = [], function.Program
    monkeypatch.setattr(steps, "WORTH_COMPILING", 1)
    monkeypatch.setattr(function, "Program", lambda *args: made.append(1) or program(*args))
    return made


def test_fit_finds_the_least_squares_solution():
    model = nn.Linear(3, 1, rng=0)
    mg.fit(model, X, y, optimizer=optim.SGD(model.parameters(), 0.1), batch_size=8, seed=0)
    assert_allclose([*model.weight.data[0], *model.bias.data], [1, -2, 0.5, 3], atol=1e-6)


def test_the_history_weighs_each_row_alike():
    model = nn.Linear(3, 1, rng=0)
    history = mg.fit(model, X, y, lr=0, epochs=1, batch_size=8, validation=(X[:9], y[:9]))
    squares = (model(X).data.ravel() - y) ** 2
    assert (*history, *history.validation) == pytest.approx((squares.mean(), squares[:9].mean()))


def test_fit_is_the_loop_that_you_would_write():
    model, twin = classifier(), classifier()
    optimizer = optim.AdamW(twin.parameters(), 0.1)
    schedule = optim.StepLR(optimizer, 1, 0.5)
    for _ in range(3):
        for rows in slice(0, 8), slice(8, 16), slice(16, 21):
            optimizer.zero_grad()
            mg.cross_entropy(twin(X[rows]), classes[rows]).backward()
            optim.clip_grad_norm_(twin.parameters(), 0.1)
            optimizer.step()
        schedule.step()
    schedule = optim.StepLR(optim.AdamW(model.parameters(), 0.1), 1, 0.5)
    options = {"epochs": 3, "batch_size": 8, "shuffle": False, "clip_norm": 0.1}
    options |= {"schedule": schedule, "validation": (X, classes)}
    history = mg.fit(model.eval(), X, classes, loss=mg.cross_entropy, **options)
    assert_state(model, twin.state_dict())
    assert history.lr == [0.1, 0.05, 0.025]
    assert history.validation[-1] == pytest.approx(mg.cross_entropy(twin.eval()(X), classes).data)
    assert not any(module.training for module in model.modules())
    assert not any(p.grad.any() for p in model.parameters())
    assert schedule.optimizer.clip_norm is None


def test_a_layer_left_in_eval_mode_stays_there():
    model = classifier()
    model[1].eval()
    mg.fit(model, X, classes, loss=mg.cross_entropy, epochs=2, validation=(X, classes))
    assert not model[1].running_mean.data.any()
    assert model.training


def test_batch_norm_never_gets_a_last_batch_of_one_row():
    model = classifier()
    mg.fit(model, X, classes, loss=mg.cross_entropy, epochs=1, batch_size=10)
    assert model[1].num_batches_tracked.data == 2


def test_a_float32_model_is_trained_in_float32():
    seen = set()

    def loss(output, target):
        result = mg.mse_loss(output, target)
        seen.add(result.dtype)
        return result

    mg.fit(nn.MLP(3, [4, 1], dtype=np.float32), X, y, loss=loss, epochs=1)
    assert seen == {np.dtype(np.float32)}


@pytest.mark.parametrize("epochs", [1000, 12])
def test_early_stopping_keeps_the_best_weights(epochs):
    model = nn.Linear(3, 1, rng=0)
    held_out = X, y / 2  # training passes its best fit on the way
    history = mg.fit(model, X, y, lr=0.15, epochs=epochs, validation=held_out, patience=5)
    assert history.best_epoch == np.argmin(history.validation) + 1 < len(history)
    assert len(history) == min(history.best_epoch + 5, epochs)
    assert mg.mse_loss(model(X), y / 2).data == pytest.approx(min(history.validation))


def test_the_callback_sees_each_gradient(compiled):
    model, seen = nn.Linear(3, 1, rng=0), []
    expected = 2 * (model(X).data.ravel() - y).mean()
    mg.fit(model, X, y, epochs=3, callback=lambda: seen.append(model.bias.grad[0]))
    assert len(seen) == 3
    assert seen[0] == pytest.approx(expected)
    assert not compiled


def test_ctrl_c_in_the_middle_of_an_update_leaves_the_last_whole_step():
    class Interrupted(optim.Adam):
        def update(self, p, g, lr, state, read):
            if state is self.state[2] and state["step"].data == 4:
                raise KeyboardInterrupt
            return super().update(p, g, lr, state, read)

    model, states = classifier().eval(), []
    optimizer = Interrupted(model.parameters())
    options = {"batch_size": 8, "callback": lambda: states.append(model.state_dict())}
    with pytest.raises(KeyboardInterrupt):
        mg.fit(model, X, classes, loss=mg.cross_entropy, optimizer=optimizer, **options)
    assert len(states) == 4
    assert_state(model, states[-1])
    assert {state["step"].data for state in optimizer.state} == {4}
    assert not model.training


@pytest.mark.parametrize("epochs", [1, 1000], ids=["eager", "compiled"])
@pytest.mark.parametrize("label", [2, -1])
def test_a_bad_label_in_a_late_batch_changes_nothing(label, epochs):
    model = classifier()
    before, options = model.state_dict(), {"batch_size": 7, "shuffle": False, "epochs": epochs}
    with pytest.raises((ValueError, IndexError), match=str(label)):
        mg.fit(model, X, [*classes[:-1], label], loss=mg.cross_entropy, **options)
    assert_state(model, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": optim.SGD(nn.Linear(3, 1).parameters())}, "no trainable parameter"),
        ({"optimizer": optim.SGD}, "expected an optimizer"),
        ({"loss": lambda o, t: o}, "one number"),
        ({"loss": lambda o, t: 1.0}, "must return a Value"),
        ({"loss": nn.MSELoss}, "loss is a function"),
        ({"schedule": "cosine"}, "expected a schedule"),
        ({"validation": 0.2}, "pair"),
        ({"validation": (X, y * np.nan)}, "validation y holds NaN"),
        ({"patience": 0}, "patience"),
        ({"clip_norm": -1}, "clip_norm"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mg.fit(nn.Linear(3, 1), X, y, **options)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_compiled_run_is_the_eager_run(compiled, dtype):
    runs = []
    for callback in None, lambda: None:
        model = classifier(dtype)
        schedule = optim.CosineAnnealingLR(optim.SGD(model.parameters(), 0.1, 0.9), 4)
        options = {"epochs": 4, "batch_size": 8, "seed": 0, "clip_norm": 0.5, "callback": callback}
        options |= {"schedule": schedule, "validation": (X, classes)}
        history = mg.fit(model, X, classes, loss=nn.CrossEntropyLoss(), **options)
        runs.append(history + history.validation)
    assert compiled
    assert_allclose(*runs, rtol=100 * np.finfo(dtype).eps)


class OwnLayer(nn.Linear):
    pass


class OwnOptimizer(optim.SGD):
    pass


def test_code_of_your_own_is_compiled_too(compiled):
    patched = nn.Linear(3, 1)
    patched.forward = lambda x: nn.Linear.forward(patched, x)
    for model in (
        OwnLayer(3, 1),
        patched,
        nn.Sequential(nn.Linear(3, 1), lambda x: x),
        nn.MLP(3, [2, 1], activation=lambda x: x),
    ):
        mg.fit(model, X, y, epochs=2, batch_size=len(X))
    model = nn.Sequential(nn.Linear(3, 1), mg.tanh)
    mg.fit(model, X, y, epochs=2, batch_size=len(X), loss=lambda o, t: mg.mse_loss(o, t))
    mg.fit(model, X, y, epochs=2, batch_size=len(X), optimizer=OwnOptimizer(model.parameters()))
    assert len(compiled) == 6


@pytest.mark.parametrize("eager", [True, False], ids=["eager", "compiled"])
def test_memory_is_flat_over_ten_thousand_steps(eager):
    model, sizes = nn.Linear(3, 1, rng=0), []
    optimizer = optim.SGD(model.parameters(), 1e-3, 0.9)

    def measure(X, y):
        sizes.append(tracemalloc.get_traced_memory()[0])
        return 0.0

    options = {"optimizer": optimizer, "batch_size": 1, "epochs": 10, "measure": measure}
    options |= {"callback": (lambda: None) if eager else None, "progress": False}
    gc.disable()  # graphs must go by themselves
    tracemalloc.start()
    try:
        mg.fit(model, np.tile(X[:20], (50, 1)), np.tile(y[:20], 50), **options)
    finally:
        tracemalloc.stop()
        gc.enable()
    assert sizes[-1] - sizes[1] < 9000  # about a byte for each step


def test_only_long_runs_show_progress(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_FOR", 1e6)
    mg.fit(nn.Linear(3, 1), X, y, epochs=3)
    monkeypatch.setattr(progress, "QUIET_FOR", -1)
    mg.fit(nn.Linear(3, 1), X, y, epochs=3, progress=False)
    assert capsys.readouterr() == ("", "")
    history = mg.fit(nn.Linear(3, 1), X, y, epochs=3)
    shown = capsys.readouterr().err
    assert "epoch 3/3: 100%" in shown
    assert f"loss {history[-1]:.4g}" in shown


def test_a_history_plots_itself_and_pickles(tmp_path):
    pytest.importorskip("matplotlib")
    history = mg.fit(nn.Linear(3, 1), X, y, epochs=3, validation=(X, y))
    ax = history.plot(tmp_path / "loss.png")
    assert [list(line.get_ydata()) for line in ax.lines] == [history, history.validation]
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"]
    for twin in pickle.loads(pickle.dumps(history)), copy.deepcopy(history):
        assert (twin, twin.validation) == (history, history.validation)


def test_plotting_without_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        mg.fit(nn.Linear(3, 1), X, y, epochs=1).plot()


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint64])
def test_small_integers_do_not_wrap_around(dtype):
    class Squares(nn.Linear):
        def forward(self, x):
            return super().forward(x * x - 127)

    pixels = np.array([[100, 3], [5, 120]])
    runs = [
        mg.fit(Squares(2, 1, rng=0), pixels.astype(t), [0, 1], epochs=1, seed=0)
        for t in (dtype, float)
    ]
    assert runs[0] == runs[1]


def test_a_loss_that_broadcasts_a_column_against_flat_targets_is_refused():
    with pytest.raises(ValueError, match=r"broadcasts.*to \(21, 21\)"):
        mg.fit(nn.Linear(3, 1), X, y, loss=lambda o, t: ((o - t) ** 2).mean())
    with pytest.raises(ValueError, match="broadcasts"):
        flat = nn.Sequential(nn.Linear(3, 1), lambda o: o[:, 0])
        mg.fit(flat, X, y[:, None], loss=lambda o, t: abs(t - o).mean())

    def pairwise(o, t):
        return ((o - o[:, 0] - (t[:, None] - t)) ** 2).mean()

    assert mg.fit(nn.Linear(3, 1, rng=0), X, y, loss=pairwise, lr=0.1)[-1] < 0.01


def test_a_layer_that_the_model_uses_but_does_not_hold_is_refused_unless_frozen():
    outside = nn.Linear(3, 3)
    model = nn.Sequential(lambda x: outside(mg.Value(x)), nn.Linear(3, 1))
    with pytest.raises(ValueError, match="not among the parameters"):
        mg.fit(model, X, y)
    outside.requires_grad_(False)
    assert len(mg.fit(model, X, y, epochs=2)) == 2


@pytest.mark.parametrize("epochs", [1, 100])
def test_weights_tied_through_an_op_outside_forward_are_refused(epochs):
    layer = nn.Linear(3, 2)
    tied = layer.weight[:]
    model = nn.Sequential(layer, lambda h: h @ tied)
    with pytest.raises(ValueError, match=r"Compute it in forward"):
        mg.fit(model, X, X, epochs=epochs)


def test_class_weights_count_in_validation_rows_that_are_sorted_by_class():
    rows, labels = np.zeros((640, 1)), np.repeat([0, 1], 320)
    model, loss = nn.Linear(1, 2), nn.CrossEntropyLoss([1, 9])
    model.bias.data = [3, 0]
    history = mg.fit(model, rows, labels, loss=loss, lr=0, epochs=1, validation=(rows, labels))
    assert history.validation[0] == pytest.approx(loss(model(rows), labels).data, rel=0.02)


def test_a_model_that_writes_into_its_input_leaves_your_rows_alone():
    def centred(x):
        x -= 1
        return x

    mine = X.copy()
    mg.fit(nn.Sequential(centred, nn.Linear(3, 1)), mine, y, epochs=2, validation=(mine, y))
    assert_array_equal(mine, X)


def test_the_best_epoch_is_kept_when_your_code_writes_in_place_or_replaces_a_buffer():
    class InPlace(optim.Optimizer):
        def update(self, p, g, lr, state, read):
            g *= lr
            p -= g
            return p

    class Counting(nn.Linear):
        def forward(self, x):
            self.steps = self.steps + self.training
            return super().forward(x)

    model = Counting(3, 1, rng=0)
    model.register_buffer("steps", 0)
    optimizer = InPlace(model.parameters(), 0.05)
    history = mg.fit(model, X, y, optimizer=optimizer, validation=(X, y / 2), patience=5)
    assert model.steps.data == history.best_epoch < len(history)
    assert mg.mse_loss(model(X), y / 2).data == pytest.approx(min(history.validation))


def test_a_nan_loss_from_finite_weights_is_not_blamed_on_the_rate_alone():
    with pytest.raises(FloatingPointError, match="labels ignored"):
        mg.fit(nn.Linear(3, 2), X, classes, loss=ignoring_ones, batch_size=1)


def test_a_nan_that_no_rate_cures_points_to_diagnose():
    model = nn.Sequential(nn.Linear(1, 1, rng=0), lambda h: mg.log(-abs(h)))
    with pytest.raises(FloatingPointError, match=r"mg\.diagnose"):
        mg.fit(model, [[1.0], [2.0]], [1.0, 2.0], batch_size=1)


@pytest.mark.parametrize(("lr", "batch_size"), [(2, 32), (0.3, 4)])
def test_patience_without_validation_keeps_the_weights_that_scored_best(lr, batch_size):
    model, noisy = nn.Linear(3, 1, rng=0), y + np.sin(np.arange(21))
    first = mg.mse_loss(model(X), noisy).item()
    options = {"optimizer": optim.SGD(model.parameters(), lr), "batch_size": batch_size, "seed": 0}
    history = mg.fit(model, X, noisy, patience=2, **options)
    scores = [first, *history]
    assert mg.mse_loss(model(X), noisy).item() == pytest.approx(min(scores))
    assert history.best_epoch == np.argmin(scores)


@pytest.mark.parametrize("batch_size", [1, 2, 8])
@pytest.mark.parametrize(
    "loss",
    [
        nn.CrossEntropyLoss([1, 20]),
        nn.CrossEntropyLoss(ignore_index=1),
        nn.CrossEntropyLoss(reduction="sum"),
        partial(mg.cross_entropy, weight=[3, 20], ignore_index=0),
    ],
    ids=["weights", "ignored", "sum", "partial"],
)
def test_the_history_does_not_depend_on_the_batch_size(loss, batch_size):
    model = nn.Linear(3, 2, rng=0)
    options = {"lr": 0, "epochs": 1, "batch_size": batch_size, "validation": (X, classes)}
    history = mg.fit(model, X, classes, loss=loss, **options)
    assert history + history.validation == pytest.approx([loss(model(X), classes).item()] * 2)


def test_a_validation_score_of_nan_is_an_error():
    with pytest.raises(FloatingPointError, match="validation score of epoch 1"):
        mg.fit(nn.Linear(3, 2), X, classes, loss=ignoring_ones, validation=(X, classes * 0 + 1))


def test_an_optimizer_from_before_a_layer_was_replaced_is_refused():
    model = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 1))
    optimizer = optim.SGD(model.parameters())
    model[1] = nn.Linear(2, 1)
    with pytest.raises(ValueError, match="no longer has"):
        mg.fit(model, X, y, optimizer=optimizer)


def test_a_parameter_of_the_loss_is_trained_or_refused():
    class Uncertain(nn.Module):
        def __init__(self):
            self.log_variance = mg.Value(0.0)

        def forward(self, o, t):
            return mg.mse_loss(o, t) * mg.exp(-self.log_variance) + self.log_variance

    model, loss = nn.Linear(3, 1, rng=0), Uncertain()
    with pytest.raises(ValueError, match="give it to the optimizer"):
        mg.fit(model, X, y, loss=loss)
    optimizer = optim.Adam([model.weight, *loss.parameters()])
    mg.fit(model, X, y, loss=loss, optimizer=optimizer, epochs=2)
    assert loss.log_variance.data > 0


@pytest.mark.parametrize(
    ("outputs", "targets", "error"),
    [
        (1, y[:, None], lambda o, t: o.ravel() - t),
        (3, y[:, None], lambda o, t: o - t),
        (2, y[:2], lambda o, t: o - t),
    ],
)
def test_other_broadcasts_of_the_targets_are_refused(outputs, targets, error):
    with pytest.raises(ValueError, match="broadcasts"):
        model = nn.Linear(3, outputs)
        mg.fit(model, X[: len(targets)], targets, loss=lambda o, t: (error(o, t) ** 2).mean())


@pytest.mark.parametrize("layer", [nn.Dropout(0.5), nn.BatchNorm1d(4)])
def test_predict_works_in_eval_mode(layer):
    network = mg.FeedForwardNetwork(3, [4], activation=layer)
    before = network.state_dict()
    assert_array_equal(network.predict(X), network.predict(X))
    assert_state(network, before)
    assert layer.training


def test_a_shape_error_has_a_short_traceback_with_your_own_frames():
    class Own(nn.Sequential):
        def forward(self, x):
            return super().forward(x)

    with pytest.raises(ValueError, match=r"in layer 1 \(Linear\)") as caught:
        mg.fit(Own(nn.Linear(3, 4), nn.Linear(5, 1)), X, y)
    assert [entry.name for entry in caught.traceback][1:3] == ["fit", "forward"]
    assert len(caught.traceback) == 4
    assert caught.value.__context__ is None


def test_an_interrupted_run_keeps_its_history_and_says_so():
    model, steps_left = nn.Linear(3, 1, rng=0), [None] * 6

    def callback():
        if not steps_left:
            raise KeyboardInterrupt
        steps_left.pop()

    options = {"batch_size": 7, "seed": 0}
    with pytest.raises(KeyboardInterrupt, match=r"2 of 100 epochs.*weights.*interrupted_history"):
        mg.fit(model, X, y, callback=callback, **options)
    assert model.interrupted_history == mg.fit(nn.Linear(3, 1, rng=0), X, y, epochs=2, **options)


def test_a_notebook_gets_a_plot_and_a_bar_that_is_not_red(capsys, monkeypatch):
    pytest.importorskip("matplotlib")
    formatters = pytest.importorskip("IPython.core.formatters")
    monkeypatch.setattr(type(sys.stdout), "__module__", "ipykernel.iostream")
    history = mg.fit(nn.Linear(3, 1), X, y, epochs=3, progress=True)
    printed = capsys.readouterr()
    assert ("100%" in printed.out, printed.err) == (True, "")
    shown = formatters.DisplayFormatter().format(history)[0]
    assert shown["image/png"].startswith(b"\x89PNG")
    assert shown["text/plain"].startswith("<History of 3 epochs")


@pytest.mark.filterwarnings("error:jit runs")
def test_a_native_run_is_the_eager_run(compiled, monkeypatch):
    pytest.importorskip("llvmlite")
    from minigrad.compiler import function

    asked, make = [], function.Compiled
    monkeypatch.setattr(function, "Compiled", lambda *a, **k: asked.append(a[2]) or make(*a, **k))
    runs = [
        mg.fit(nn.MLP(3, [4, 1], rng=0), X, y, epochs=8, seed=0, **options)
        for options in ({"native": True}, {"callback": lambda: None})
    ]
    assert asked == [True]
    assert_allclose(*runs)


def test_a_layer_that_is_made_in_the_first_step_is_not_left_untrained():
    class Lazy(nn.Module):
        def __init__(self):
            self.first, self.last = nn.Linear(1, 2), None

        def forward(self, x):
            self.last = self.last or nn.Linear(2, 1)
            return self.last(self.first(x))

    with pytest.raises(ValueError, match="run the model once"):
        mg.fit(Lazy(), [[0], [1]], [0, 1])
