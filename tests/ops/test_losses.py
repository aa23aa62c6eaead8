"""Losses at their edges: extreme scores, kinks, shapes that nearly match and bad labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sample import numbers

import minigrad as mg
from minigrad import Value, nn

bce = mg.binary_cross_entropy_with_logits
PAIRED = [mg.mse_loss, mg.l1_loss, mg.huber_loss, mg.hinge_loss, bce]
MODULES = [nn.MSELoss, nn.L1Loss, nn.HuberLoss, nn.HingeLoss, nn.BCEWithLogitsLoss]


def test_binary_cross_entropy_is_smooth_at_a_logit_of_zero():
    assert mg.grad(bce)(0.0, 1.0) == -0.5
    assert mg.grad(mg.grad(bce))(0.0, 1.0) == 0.25


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_confident_scores_give_exact_losses_and_gradients(dtype):
    x = Value([1000, -1000, 1000, -1000], dtype=dtype)
    losses = bce(x, [1, 0, 0, 1], reduction="none")
    losses.sum().backward()
    assert (losses.data.tolist(), x.grad.tolist()) == ([0, 0, 1000, 1000], [0, 0, 1, -1])

    x = Value([[1000, -1000], [1000, -1000]], dtype=dtype)
    losses = mg.cross_entropy(x, [0, 1], reduction="none")
    losses.sum().backward()
    assert (losses.data.tolist(), x.grad.tolist()) == ([0, 2000], [[0, 0], [1, -1]])


@pytest.mark.parametrize(
    ("target", "settings"), [([0], {}), ([[1, 0, 0]], {}), ([0], {"weight": [2, 1, 1]})]
)
def test_a_masked_class_adds_nothing(target, settings):
    x = Value([[0, 0, -np.inf]])
    loss = mg.cross_entropy(x, target, **settings)
    loss.backward()
    assert_allclose([loss.item(), *x.grad[0]], [np.log(2), -0.5, 0.5, 0])


def test_kinks():
    assert mg.grad(mg.l1_loss)(2.0, 2.0) == 0
    assert mg.grad(mg.hinge_loss)(1.0, 1.0) == 0
    assert mg.grad(mg.huber_loss)(1.0, 0.0) == 1


def test_a_column_against_the_same_numbers_flat_is_no_error():
    for loss in mg.mse_loss, mg.l1_loss, mg.huber_loss, nn.MSELoss():
        assert loss(Value([[1], [2], [3]]), [1, 2, 3]).item() == 0


@pytest.mark.parametrize("loss", PAIRED + [module() for module in MODULES])
def test_nothing_broadcasts(loss):
    column, ones = Value([[0.5], [-2], [3]]), np.ones(3)
    assert loss(column, ones).item() == loss(column[:, 0], ones[:, None]).item()
    for shape in [(), (1,), (1, 3), (3, 3)]:
        with pytest.raises(ValueError, match=r"shape \(3, 1\) do not match"):
            loss(column, np.ones(shape))


@pytest.mark.parametrize("loss", [*PAIRED, mg.cross_entropy])
def test_lists_and_integers_do_not_widen_float32(loss):
    for target in [[1, 1], [1, 1]], np.ones((2, 2), int), np.ones((2, 2), bool):
        assert loss(Value(np.eye(2), dtype="float32"), target).dtype == np.float32
    with pytest.raises(ValueError, match="reduction"):
        loss(Value(np.eye(2)), np.ones((2, 2)), reduction="average")


@pytest.mark.parametrize("module", [*MODULES, nn.CrossEntropyLoss])
def test_modules_cast_plain_targets(module):
    loss = module(reduction="none")(Value(np.eye(2), dtype="float32"), np.ones((2, 2)))
    assert (loss.dtype, len(loss)) == (np.float32, 2)


def test_labels_come_in_many_forms():
    x = Value(numbers((3, 2))[0])
    expected = mg.cross_entropy(x, np.eye(2)[[1, 0, 1]]).item()
    for labels in ((1, 0, 1), [[1], [0], [1]], [True, False, True], np.uint8([1, 0, 1]),
                   np.float32([1, 0, 1]), mg.constant([1, 0, 1])):  # fmt: skip
        assert mg.cross_entropy(x, labels).item() == pytest.approx(expected)


def test_classes_may_lie_along_the_last_axis():
    x, labels = Value(numbers((2, 3, 4))[0]), np.array([[0, 3, 1], [2, 2, 0]])
    expected = mg.cross_entropy(x.reshape(6, 4), labels.ravel()).item()
    assert mg.cross_entropy(x, labels, axis=-1).item() == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"axis=1, take labels of shape \(2, 4\)"):
        mg.cross_entropy(x, labels)


@pytest.mark.parametrize("settings", [{}, {"label_smoothing": 0.1}, {"ignore_index": -100}])
@pytest.mark.parametrize("label", [3, -1, 0.5, np.nan, np.inf])
def test_bad_labels_are_errors(label, settings):
    with pytest.raises(ValueError, match=f"from 0 to 2, but got {label}"):
        mg.cross_entropy(Value(np.zeros((2, 3))), [0, label], **settings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mg.cross_entropy(x, [0]), r"labels of shape \(2,\).* got \(1,\)"),
        (
            lambda x: mg.cross_entropy(x[:, :1], [0, 0]),
            "one class.*binary_cross_entropy_with_logits",
        ),
        (lambda x: mg.cross_entropy(x[:, 0], [0, 2]), "probabilities from 0 to 1, but got 2"),
        (lambda x: mg.cross_entropy(x, [0, 1], [1, 2]), r"3 classes .* shape \(2,\)"),
        (lambda x: mg.cross_entropy(x, [0, 1], label_smoothing=2), "label_smoothing"),
        (lambda x: bce(x[0], [1, -1, 1]), "from 0 to 1, but got -1"),
        (lambda x: bce(x[0], [1, np.nan, 1]), "but got nan"),
        (lambda x: bce(x[:, :1], [1, 0], [1, 2]), r"weight of shape \(2,\) does not fit"),
        (lambda x: mg.hinge_loss(x[0], [1, 0, 1]), r"-1 or 1, but got 0.*2 \* y - 1"),
        (lambda x: mg.huber_loss(x, x, delta=0), "delta"),
    ],
)
def test_bad_targets_and_settings_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Value(np.zeros((2, 3))))
