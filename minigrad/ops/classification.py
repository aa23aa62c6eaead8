"""Losses for classes. They take raw scores (logits), which keeps them finite at any confidence."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.ops import shapes
from minigrad.ops.activations import _floats, _peak, _softmax, log_softmax, sigmoid, softplus
from minigrad.ops.logic import gate, where
from minigrad.ops.lookup import checked_indices
from minigrad.ops.losses import paired, reduced
from minigrad.ops.op import Kink, Tensor, as_tensor, as_tensors, elementwise, op
from minigrad.ops.shapes import broadcast_to, moveaxis, reshape


def _check_probabilities(target: Tensor) -> None:
    valid = np.asarray((target >= 0) & (target <= 1))
    if not valid.all():
        wrong = np.asarray(target)[~valid][0]
        raise ValueError(f"targets are probabilities from 0 to 1, but got {wrong}")


@op(notation="one_hot(labels, classes)")
def _one_hot(labels: Tensor, classes: int, dtype: str) -> Tensor:
    indices = checked_indices(labels, classes, "class labels")
    rows = np.zeros((indices.size, classes), dtype)
    rows[np.arange(indices.size), indices.ravel()] = 1
    return rows.reshape(*indices.shape, classes)


def _by_logits(g: Tensor, out: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
    truth = _one_hot(labels, logits.shape[-1], logits.dtype.name)
    return g[..., None] * (_softmax(logits, (logits.ndim - 1,)) - truth)


@op(_by_logits)
@np.errstate(divide="ignore")
def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """−ln of the probability that softmax gives to each row's label."""
    indices = checked_indices(labels, logits.shape[-1], "class labels")
    shifted = (logits - _peak(logits, (-1,))).reshape(indices.size, logits.shape[-1])
    chosen = shifted[np.arange(indices.size), indices.ravel()]
    return (np.log(np.exp(shifted).sum(axis=1)) - chosen).reshape(indices.shape)[()]


@elementwise(
    lambda g, out, log_p, target: -g * target,
    lambda g, out, log_p, target: -g * log_p,
    notation="-target * log_p",
)
def _surprise(log_p: Tensor, target: Tensor) -> Tensor:
    _check_probabilities(target)
    return -target * np.where(target == 0, 0, log_p)  # a masked class is no surprise


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    axis: int | None = None,
) -> Tensor:
    """−ln softmax(input)[target], for class labels or for probabilities in the shape of ``input``.

    The classes lie along axis 1, as in PyTorch; pass ``axis=-1`` for (batch, time, classes).
    ``weight`` has an entry for each class. Rows labelled ``ignore_index`` do not count.

    >>> print(mg.cross_entropy(Value([[0, 0], [-1000, 1000]]), [0, 1], reduction="none").data)
    [0.69314718 0.        ]
    """
    scores = _floats(input)
    if scores.ndim == 0:
        raise ValueError("cross_entropy takes a score for each class, but got a single number")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing is between 0 and 1, not {label_smoothing}")
    axis = min(1, scores.ndim - 1) if axis is None else normalize_axis_index(axis, scores.ndim)
    logits = scores if axis == scores.ndim - 1 else moveaxis(scores, axis, -1)
    classes, given = logits.shape[-1], as_tensor(target)
    if weight is not None and (weight := as_tensors(logits, weight)[1]).shape != (classes,):
        raise ValueError(f"{classes} classes cannot take weights of shape {weight.shape}")

    if given.shape == scores.shape and classes > 1:
        if ignore_index is not None:
            raise ValueError("ignore_index needs class labels, but the targets are probabilities")
        truth = moveaxis(as_tensors(logits, target)[1], axis, -1)
        return reduced(_against(logits, truth, weight, label_smoothing), reduction)
    if given.shape not in (logits.shape[:-1], (*logits.shape[:-1], 1)):
        raise ValueError(
            f"scores of shape {scores.shape}, with classes along axis={axis}, take labels of shape "
            f"{logits.shape[:-1]} or probabilities of shape {scores.shape}, but got {given.shape}"
        )
    labels = given if given.ndim < logits.ndim else reshape(given, logits.shape[:-1])
    if weight is None and ignore_index is None and not label_smoothing:
        return reduced(_cross_entropy(logits, labels), reduction)

    counts = labels != ignore_index if ignore_index is not None else np.ones(labels.shape, bool)
    truth = _one_hot(where(counts, labels, 0), classes, logits.dtype.name)
    losses = gate(_against(logits, truth, weight, label_smoothing), counts)
    if reduction != "mean":
        return reduced(losses, reduction)
    shares = shapes.sum(truth if weight is None else truth * weight, -1)
    return shapes.sum(losses) / shapes.sum(gate(shares, counts))


def _against(logits: Tensor, truth: Tensor, weight: Tensor, smoothing: float) -> Tensor:
    """Each row's cross-entropy with a distribution over the classes."""
    log_p = log_softmax(logits)
    terms = _surprise(log_p, truth)
    if smoothing:
        terms = float(1 - smoothing) * terms - float(smoothing / logits.shape[-1]) * log_p
    return shapes.sum(terms if weight is None else terms * weight, -1)


@elementwise(
    lambda g, out, logit, target: g * (sigmoid(logit) - target),
    lambda g, out, logit, target: -g * logit,
    notation="log(1 + exp(logit)) - target * logit",
)
def _binary_cross_entropy(logit: Tensor, target: Tensor) -> Tensor:
    _check_probabilities(target)
    return np.maximum(logit, 0) - target * logit + np.log1p(np.exp(-np.abs(logit)))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor = None,
) -> Tensor:
    """The cross-entropy of sigmoid(input) with targets from 0 to 1.

    ``weight`` scales each entry's loss, and ``pos_weight`` only the part for a target of 1.

    >>> print(mg.grad(mg.binary_cross_entropy_with_logits)(0.0, 1.0))
    -0.5
    """
    logits, target = paired(_floats(input), target)
    losses = _binary_cross_entropy(logits, target)
    if pos_weight is not None:
        extra = (_for_each(logits, pos_weight, "pos_weight") - 1) * softplus(-logits)
        losses = losses + extra * target
    if weight is not None:
        losses = losses * _for_each(logits, weight, "weight")
    return reduced(losses, reduction)


def _for_each(logits: Tensor, weight: Tensor, name: str) -> Tensor:
    """Weights in the shape of the logits. They may be repeated, but the logits never are."""
    weight = as_tensors(logits, weight)[1]
    try:
        return broadcast_to(weight, logits.shape)
    except ValueError:
        raise ValueError(
            f"{name} of shape {weight.shape} does not fit predictions of shape {logits.shape}"
        ) from None


def _check_signs(target: Tensor) -> None:
    valid = np.asarray(np.abs(target) == 1)
    if not valid.all():
        wrong = np.asarray(target)[~valid][0]
        raise ValueError(f"hinge targets are -1 or 1, but got {wrong}: for 0 and 1, pass 2 * y - 1")


@elementwise(
    lambda g, out, score, target, margin: gate(-g * target, out > 0),
    lambda g, out, score, target, margin: gate(-g * score, out > 0),
    notation="maximum(0, margin - target * score)",
    kink=Kink(
        lambda out, score, target, margin: target * score == margin,
        "the slope on the margin is taken as 0",
    ),
)
def _hinge(score: Tensor, target: Tensor, margin: float) -> Tensor:
    _check_signs(target)
    return np.maximum(margin - target * score, 0)


def hinge_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", margin: float = 1.0
) -> Tensor:
    """max(0, margin − target·input) for targets of −1 and 1, as in a support vector machine.

    >>> print(mg.hinge_loss(Value([2, 0.5]), [1, -1]).data)
    0.75
    """
    return reduced(_hinge(*paired(input, target), float(margin)), reduction)
