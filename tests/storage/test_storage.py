"""Weights and checkpoints on disk."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import save_file

import minigrad as mg
from minigrad import Value, nn, optim
from minigrad.files import replacing

X = np.random.default_rng(0).normal(size=(20, 3))
y = X.sum(axis=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def network(lib=nn):
    layers = lib.Linear(3, 4), lib.BatchNorm1d(4), lib.Tanh(), lib.Dropout(0.3), lib.Linear(4, 1)
    return lib.Sequential(*layers)


def assert_state(owner, expected):
    state = owner.state_dict()
    assert state.keys() == expected.keys()
    for name, numbers in state.items():
        assert_array_equal(numbers, expected[name], err_msg=name, strict=True)


def test_scalars_and_transposed_and_strided_arrays_come_back(path):
    grid = np.arange(12.0).reshape(3, 4)
    first, second = nn.Module(), nn.Module()
    first.values = [Value(2.5), Value(grid.T), mg.constant(grid)[::2, ::-1]]
    first.values += [Value(grid.T, dtype=np.float32), Value(np.ones((0, 2)))]
    second.values = [Value(np.zeros(v.shape, v.dtype)) for v in first.values]
    mg.save(first, path)
    mg.load(second, path)
    for a, b in zip(first.values, second.values, strict=True):
        assert_array_equal(a.data, b.data, strict=True)
    assert isinstance(second.values[0].data, float)
    assert os.listdir(path.parent) == [path.name]
    with safe_open(path, "np") as file:
        assert file.metadata()["minigrad.version"] == "1"


def test_files_pass_between_minigrad_and_pytorch(path):
    torch = pytest.importorskip("torch")
    from safetensors import torch as theirs

    peer, model = network(torch.nn), network()
    x = torch.tensor(X, dtype=torch.float32)
    peer(x)  # moves the running statistics
    theirs.save_file(peer.state_dict(), path)
    mg.load(model, path)
    assert_allclose(model.eval()(X).data, peer.eval()(x).detach(), atol=1e-5)
    mg.fit(model, X, y, lr=0.1, epochs=2)
    mg.save(model, path)
    peer.load_state_dict(theirs.load_file(path))
    assert_allclose(model(X).data, peer(x).detach(), atol=1e-5)
    assert peer[1].num_batches_tracked == 3
    theirs.save_file(peer.bfloat16().state_dict(), path)
    with pytest.raises(ValueError, match="stored as BF16"):
        mg.load(model, path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.write_bytes(p.read_bytes()[:-5]), "truncated"),
        (lambda p: p.write_bytes(p.read_bytes()[:30]), "truncated"),
        (lambda p: p.write_bytes(b""), "truncated"),
        (lambda p: p.write_bytes(pickle.dumps(network())), "not a safetensors file"),
        (lambda p: mg.save(nn.Linear(3, 2), p), r"weight has shape \(2, 3\), but \(1, 3\)"),
        (lambda p: mg.save(nn.Linear(3, 1, bias=False), p), "bias is missing"),
        (lambda p: mg.save(nn.MLP(3, [1]), p), "layers.0.bias is not expected"),
        (lambda p: save_file({}, p, {"minigrad.version": "2"}), "format version is 2"),
        (lambda p: p.unlink(), "No such file"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(path, spoil, message):
    model = nn.Linear(3, 1)
    before = model.state_dict()
    mg.save(nn.Linear(3, 1), path)
    spoil(path)
    with pytest.raises((ValueError, FileNotFoundError), match=message) as caught:
        mg.load(model, path)
    assert path.name in str(caught.value)
    assert_state(model, before)


def test_part_of_a_model_loads_on_request(path):
    small, large = network()[:1], network()
    mg.save(small, path)
    mg.load(large, path, strict=False)
    assert_state(large[:1], small.state_dict())


@pytest.mark.parametrize(
    "make", [optim.AdamW, optim.RMSprop, lambda p: optim.SGD(p, 0.05, 0.9, nesterov=True)]
)
@pytest.mark.parametrize("bits", [None, np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_a_checkpoint_resumes_bit_for_bit(path, make, bits):
    def start(seed):
        nn.manual_seed(seed)
        model = network()
        schedule = optim.CosineAnnealingLR(make(model.parameters()), 5)
        rng = bits and np.random.Generator(bits(seed))
        return model, {"optimizer": schedule.optimizer, "schedule": schedule, "rng": rng}

    def train(model, epochs, optimizer, schedule, rng):
        return mg.fit(model, X, y, epochs=epochs, batch_size=8, schedule=schedule, seed=rng)

    whole, parts = start(0)
    expected = train(whole, 5, **parts)
    model, parts = start(0)
    history = train(model, 2, **parts)
    mg.save(model, path, **parts)
    model, parts = start(1)
    mg.load(model, path, **parts)
    assert history + train(model, 3, **parts) == expected
    assert_state(model, whole.state_dict())
    nn.manual_seed(None)


def test_a_checkpoint_gives_its_weights_alone_if_that_is_all_you_ask_for(path):
    first, second = network(), network()
    mg.save(first, path, optimizer=optim.Adam(first.parameters()))
    nn.init.shared.random()
    own = nn.init.shared.bit_generator.state
    mg.load(second, path)
    assert_state(second, first.state_dict())
    assert nn.init.shared.bit_generator.state == own


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (lambda p: {"optimizer": optim.AdamW(p)}, r"is Adam\(weight, bias\), but yours is AdamW"),
        (lambda p: {"optimizer": optim.Adam(p[::-1])}, r"yours is Adam\(bias, weight\)"),
        (lambda p: {"schedule": optim.StepLR(optim.Adam(p), 1)}, "schedule is missing"),
        (lambda p: {"rng": np.random.Generator(np.random.SFC64())}, "random state for rng"),
        (lambda p: {"optimizer": optim.Adam([Value(1)])}, "not in this model"),
    ],
)
def test_a_checkpoint_of_another_run_changes_nothing(path, parts, message):
    saved, model = nn.Linear(3, 1), nn.Linear(3, 1)
    mg.save(saved, path, optimizer=optim.Adam(saved.parameters()), rng=np.random.default_rng())
    before = model.state_dict()
    with pytest.raises(ValueError, match=message):
        mg.load(model, path, **parts(model.parameters()))
    assert_state(model, before)


def test_a_crash_while_saving_leaves_the_old_file(path):
    path.write_bytes(b"old")
    program = """
import os, pathlib, sys, minigrad as mg
def crash(draft, content):
    draft.write_text("half")
    os._exit(9)
pathlib.Path.write_bytes = crash
mg.save(mg.nn.Linear(1, 1), sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == 9
    assert path.read_bytes() == b"old"


def test_a_failed_write_leaves_nothing_behind(path):
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert os.listdir(path.parent) == []
    with pytest.raises(OSError, match="folder"):
        mg.save(nn.Linear(1, 1), path.parent)


@pytest.mark.skipif(os.name != "posix", reason="permissions and links as on POSIX")
def test_saving_keeps_permissions_and_links(path):
    plain, link = path.with_name("plain"), path.with_name("latest")
    plain.touch()
    mg.save(nn.Linear(1, 1), path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    mg.save(nn.Linear(2, 2), link)
    mg.load(nn.Linear(2, 2), path)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o640)


def test_a_partial_load_that_would_load_nothing_is_refused(path):
    mg.save(nn.Sequential({"module": nn.Linear(3, 1)}), path)
    with pytest.raises(ValueError, match=r"no name matches.*module\.bias"):
        mg.load(nn.Linear(3, 1), path, strict=False)


def test_a_checkpoint_is_never_written_without_its_optimizer(path):
    model = nn.Linear(3, 1)
    adam, sgd = optim.Adam(model.parameters()), optim.SGD(model.parameters())
    with pytest.raises(TypeError, match="expected an optimizer"):
        mg.save(model, path, optimizer=optim.StepLR(adam, 1))
    with pytest.raises(ValueError, match="another optimizer"):
        mg.save(model, path, optimizer=sgd, schedule=optim.StepLR(adam, 1))
    assert not path.exists()


def test_a_new_folder_is_no_file_name(tmp_path):
    with pytest.raises(OSError, match="folder"):
        mg.save(nn.Linear(1, 1), f"{tmp_path}/models/")
    assert os.listdir(tmp_path) == []


def test_a_buffer_is_saved_whatever_was_assigned_to_it(path):
    def holder():
        module = nn.Module()
        module.w = Value(2.0)
        for name, start in ("plain", [0, 0]), ("result", 0), ("mask", [False, False]):
            module.register_buffer(name, start)
        return module

    first, second = holder(), holder()
    first.plain, first.result, first.mask = np.array([1.0, 2.0]), first.w * 3, [True, False]
    mg.save(first, path)
    mg.load(second, path)
    assert (second.plain.tolist(), second.result.data) == ([1, 2], 6)
    assert_array_equal(second.mask.data, np.array([True, False]), strict=True)


class Counting(optim.LRScheduler):
    def __init__(self, optimizer):
        self.seen, self.phase, self.best = [], "start", None
        super().__init__(optimizer)

    def rate(self, epoch):
        self.seen.append(epoch)
        if epoch:
            self.phase, self.best = "späť", 0.5
        return 1 / len(self.seen)


@pytest.mark.parametrize(
    ("saved", "loaded", "rate"),
    [
        (lambda o: optim.CosineAnnealingLR(o, 4), lambda o: optim.CosineAnnealingLR(o, 99), 0.146),
        (lambda o: optim.StepLR(o, 3, 0.5), lambda o: optim.StepLR(o, 30), 0.5),
        (Counting, Counting, 0.25),
    ],
)
def test_a_checkpoint_has_the_settings_and_the_state_of_a_schedule(path, saved, loaded, rate):
    model = nn.Linear(1, 1)
    first, second = (make(optim.SGD(model.parameters(), 1)) for make in (saved, loaded))
    first.optimizer.clip_norm = 0.1
    first.step()
    first.step()
    mg.save(model, path, schedule=first)
    mg.load(model, path, schedule=second)
    assert vars(second) == vars(first) | {"optimizer": second.optimizer}
    second.step()
    assert (second.optimizer.lr, second.optimizer.clip_norm) == pytest.approx((rate, 0.1), abs=1e-3)


def test_a_schedule_whose_state_cannot_be_saved_is_refused(path):
    model = nn.Linear(1, 1)
    schedule = Counting(optim.SGD(model.parameters()))
    schedule.seen = {"a": 1}
    with pytest.raises(TypeError, match="seen cannot be saved"):
        mg.save(model, path, schedule=schedule)


@pytest.mark.parametrize(
    "make",
    [
        lambda name: nn.MLP(2, [2, 1], name.lower()),
        lambda name: nn.Sequential(nn.Linear(2, 2), getattr(nn, name)()),
        lambda name: nn.Sequential(nn.Linear(2, 2), getattr(mg, name.lower())),
    ],
)
def test_weights_do_not_load_under_another_activation_unless_you_ask(path, make):
    mg.save(make("Tanh"), path)
    with pytest.raises(ValueError, match="is tanh, but yours is relu"):
        mg.load(make("ReLU"), path)
    assert mg.load(make("ReLU"), path, strict=False) == ([], [])


def test_a_plain_array_that_differs_from_the_saved_models_is_pointed_out(path):
    first, second = nn.Linear(1, 1), nn.Linear(1, 1)
    first.mean, second.mean = np.array([5.0]), np.array([0.0])
    mg.save(first, path)
    with pytest.warns(UserWarning, match="array mean .* register_buffer"):
        mg.load(second, path)
