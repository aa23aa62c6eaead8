"""Each layer and loss beside PyTorch's: from the same weights, through several training steps."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sample import numbers

import minigrad as mg
from minigrad import Value, nn

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def close(ours, theirs, what=""):
    assert np.shape(ours) == tuple(theirs.shape), what
    assert_allclose(ours, theirs.detach().numpy(), rtol=1e-9, atol=1e-10, err_msg=what)


def in_torch(settings):
    return {k: torch.tensor(v) if isinstance(v, np.ndarray) else v for k, v in settings.items()}


def train_both(name, args, settings, batches, **keywords):
    ours = getattr(nn, name)(*args, **settings)
    theirs = getattr(torch.nn, name)(*args, **settings).double()
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert [n for n, _ in ours.named_parameters()] == [n for n, _ in theirs.named_parameters()]
    ours.load_state_dict({name: w.numpy() for name, w in theirs.state_dict().items()})
    for step, arrays in enumerate(batches):
        ours.train(step < len(batches) - 1)
        theirs.train(ours.training)
        xs = [Value(x) if x.dtype == float else x for x in arrays]
        ts = [torch.tensor(x, requires_grad=x.dtype == float) for x in arrays]
        got, expected = ours(*xs, **keywords), theirs(*ts, **in_torch(keywords))
        if isinstance(got, tuple):
            close(got[1].data, expected[1], "attention weights")
            got, expected = got[0], expected[0]
        close(got.data, expected, "output")
        (seed,) = numbers(got.shape)
        got.backward(seed)
        expected.backward(torch.tensor(seed))
        for x, t in zip(xs, ts, strict=True):
            if t.requires_grad:
                close(x.grad, t.grad, "gradient of the input")
        for p, q in zip(ours.parameters(), theirs.parameters(), strict=True):
            p.data, q.data = p.data - 0.02 * p.grad, q.data - 0.02 * q.grad
            p.grad = q.grad = None
        for name, weights in ours.state_dict().items():
            close(weights, theirs.state_dict()[name], name)


def batches_of(*shapes):
    rng = np.random.default_rng(0)
    return [[rng.normal(1, 2, shape) for shape in shapes] for _ in range(4)]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "args", "settings", "shape"),
    [
        ("Conv2d", (2, 3, 3), {}, (4, 2, 6, 7)),
        ("Conv2d", (2, 3, (2, 4)), {"padding": "same", "bias": False}, (2, 6, 7)),
        ("Conv2d", (2, 3, 3), {"padding": "valid", "stride": (1, 2)}, (1, 2, 6, 7)),
        ("Conv2d", (4, 6, 3), {"groups": 2, "padding": (2, 0)}, (2, 4, 5, 5)),
        ("MaxPool2d", (2,), {}, (2, 3, 6, 7)),
        ("MaxPool2d", (3, 2, 1), {}, (3, 6, 7)),
        ("AvgPool2d", (2,), {}, (2, 3, 6, 8)),
        ("AvgPool2d", ((3, 2), 1, 1), {}, (3, 6, 7)),
        ("Flatten", (), {}, (2, 3, 4)),
        ("Flatten", (0, -2), {}, (2, 3, 4)),
        ("LayerNorm", (4,), {}, (2, 3, 4)),
        ("LayerNorm", ((3, 4),), {"eps": 0.1, "bias": False}, (2, 3, 4)),
        ("LayerNorm", (4,), {"elementwise_affine": False}, (4,)),
        ("BatchNorm1d", (3,), {}, (5, 3)),
        ("BatchNorm1d", (3,), {"momentum": None, "affine": False}, (1, 3, 4)),
        ("BatchNorm2d", (3,), {"momentum": 0.3, "eps": 0.1}, (2, 3, 4, 5)),
        ("BatchNorm2d", (3,), {"track_running_stats": False}, (2, 3, 4, 5)),
        ("Dropout", (0.0,), {}, (3,)),
        ("Dropout", (1.0,), {}, (3,)),
    ],
    ids=str,
)
def test_layer(name, args, settings, shape):
    train_both(name, args, settings, batches_of(shape))


def test_every_geometry_of_a_window():
    for size, stride, padding, dilation in itertools.product(
        [1, 2, 3], [1, 2, 3], [0, 1, 3], [1, 2]
    ):
        batches = batches_of((2, 2, 6, 7))[:1]
        train_both("Conv2d", (2, 3, (size, 2), stride, padding, dilation), {}, batches)
        if 2 * padding <= size:
            tied = [[np.round(batches[0][0] / 2)]]
            train_both("MaxPool2d", (size, stride, padding, dilation), {}, tied)
            train_both("AvgPool2d", (size, stride, padding), {}, batches)


@pytest.mark.parametrize("padding_idx", [None, 0, -1])
def test_embedding(padding_idx):
    batches = np.random.default_rng(0).integers(4, size=(4, 1, 3, 5))
    train_both("Embedding", (4, 3, padding_idx), {}, batches)


LATER = ~np.tri(3, 5, dtype=bool)
PADDING = np.arange(5) >= np.array([[5], [2]])


@pytest.mark.parametrize(
    ("settings", "query", "key", "keywords"),
    [
        ({}, (3, 2, 6), (5, 2, 6), {}),
        ({"bias": False}, (3, 6), (5, 6), {"key_padding_mask": PADDING[1]}),
        ({}, (3, 2, 6), (5, 2, 6), {"attn_mask": LATER, "is_causal": True}),
        ({}, (3, 2, 6), (5, 2, 6), {"attn_mask": numbers((6, 3, 5))[0]}),
        ({}, (3, 6), (5, 6), {"attn_mask": numbers((3, 3, 5))[0], "average_attn_weights": False}),
        (
            {"batch_first": True},
            (2, 3, 6),
            (2, 5, 6),
            {"attn_mask": LATER, "key_padding_mask": PADDING, "average_attn_weights": False},
        ),
    ],
)
def test_attention(settings, query, key, keywords):
    train_both("MultiheadAttention", (6, 3), settings, batches_of(query, key, key), **keywords)


@pytest.mark.parametrize(
    "settings", [{}, {"is_causal": True}, {"attn_mask": LATER}, {"scale": 2.0}], ids=list
)
def test_functional_attention(settings):
    arrays = numbers((2, 3, 4), (2, 5, 4), (2, 5, 2))
    theirs = torch.nn.functional.scaled_dot_product_attention
    expected = theirs(*map(torch.tensor, arrays), **in_torch(settings))
    close(mg.scaled_dot_product_attention(*arrays, **settings), expected)


@pytest.mark.parametrize(
    ("name", "args"),
    [("Conv2d", (16, 200, 3)), ("Embedding", (100, 50)), ("MultiheadAttention", (64, 4)),
     ("LayerNorm", (3,)), ("BatchNorm2d", (3,))],
)  # fmt: skip
def test_weights_start_as_in_torch(name, args):
    seed = {} if "Norm" in name else {"rng": 0}
    ours, theirs = getattr(nn, name)(*args, **seed), getattr(torch.nn, name)(*args)
    for name, weights in ours.state_dict().items():
        expected = theirs.state_dict()[name].numpy()
        assert_allclose(np.mean(weights**2), np.mean(expected**2), rtol=0.25, err_msg=name)


(REAL,), (SHARES,) = numbers((6, 3)), numbers((6, 3), low=0, high=1)
LABELS, WEIGHT = np.array([0, 2, 1, 1, 0, 2]), np.array([0.5, 1, 3])


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("name", "target", "settings"),
    [
        ("MSELoss", REAL, {}),
        ("L1Loss", REAL, {}),
        ("HuberLoss", REAL, {"delta": 0.7}),
        ("HingeLoss", np.sign(REAL), {"margin": 0.8}),
        ("BCEWithLogitsLoss", SHARES, {}),
        ("BCEWithLogitsLoss", SHARES.round(), {"weight": SHARES, "pos_weight": WEIGHT}),
        ("CrossEntropyLoss", LABELS, {}),
        ("CrossEntropyLoss", LABELS, {"weight": WEIGHT}),
        ("CrossEntropyLoss", LABELS, {"ignore_index": 1}),
        ("CrossEntropyLoss", LABELS, {"weight": WEIGHT, "ignore_index": 0, "label_smoothing": 0.2}),
        ("CrossEntropyLoss", SHARES, {"weight": WEIGHT, "label_smoothing": 0.2}),
    ],
)
def test_loss(name, target, settings, reduction):
    ours = getattr(nn, name)(reduction=reduction, **settings)
    if name == "HingeLoss":  # PyTorch has it as a ranking against 0
        ranking = torch.nn.MarginRankingLoss(reduction=reduction, **settings)
        theirs = lambda x, t: ranking(x, torch.zeros_like(x), t)  # noqa: E731
    else:
        theirs = getattr(torch.nn, name)(reduction=reduction, **in_torch(settings))
    x, start = numbers((6, 4), (4, 3))
    w, v = Value(start), torch.tensor(start, requires_grad=True)
    for _ in range(4):
        got, expected = ours(x @ w, target), theirs(torch.tensor(x) @ v, torch.tensor(target))
        close(got.data, expected)
        got.sum().backward()
        expected.sum().backward()
        w.data, v.data = w.data - 0.1 * w.grad, v.data - 0.1 * v.grad
        w.grad = v.grad = None
    close(w.data, v)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("name", "settings", "target"),
    [("NLLLoss", {"ignore_index": 2}, [1, 2, 0]), ("BCELoss", {}, np.eye(3))],
)
def test_losses_on_probabilities(name, settings, target, reduction):
    p, weight = np.random.default_rng(0).uniform(0.1, 0.9, (3, 3)), np.array([1.0, 2.0, 5.0])
    given = np.log(p) if name == "NLLLoss" else p
    ours = getattr(nn, name)(weight, reduction=reduction, **settings)
    theirs = getattr(torch.nn, name)(torch.tensor(weight), reduction=reduction, **settings)
    assert_allclose(ours(given, target).data, theirs(torch.tensor(given), torch.tensor(target)))
