"""Losses for classes. Those that take raw scores (logits) are exact at any confidence."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from minigrad.ops import shapes
from minigrad.ops.activations import _peak, _softmax, log_softmax, sigmoid, softplus
from minigrad.ops.exponentials import log, log1p
from minigrad.ops.indexing import getitem
from minigrad.ops.logic import gate, where
from minigrad.ops.lookup import checked_indices
from minigrad.ops.losses import paired, reduced
from minigrad.ops.op import Kink, Tensor, as_tensor, as_tensors, composite, elementwise, op
from minigrad.ops.shapes import all_floating, astype, broadcast_to, floating, moveaxis, reshape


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


@op(_by_logits, notation="cross_entropy(logits, labels, reduction='none')")
@np.errstate(divide="ignore")
def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """−ln of the probability that softmax gives to each row's label."""
    indices = checked_indices(labels, logits.shape[-1], "class labels")
    shifted = (logits - _peak(logits, (-1,))).reshape(indices.size, logits.shape[-1])
    chosen = shifted[np.arange(indices.size), indices.ravel()]
    return (np.log(np.exp(shifted).sum(axis=1)) - chosen).reshape(indices.shape)[()]


@elementwise(lambda g, y, target: g, notation="target")
def _probabilities(target: Tensor) -> Tensor:
    _check_probabilities(target)
    return target.copy()


@op(notation="labels")
def _class_numbers(labels: Tensor, classes: int) -> Tensor:
    return checked_indices(labels, classes, "class labels")[()]


@elementwise(
    lambda g, out, weight, x: g * x, lambda g, out, weight, x: g * weight, notation="weight * x"
)
def _weighted(weight: Tensor, x: Tensor) -> Tensor:
    return weight * np.where(weight == 0, 0, x)  # what has no weight adds nothing, even if it is ∞


@composite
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
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing is between 0 and 1, not {label_smoothing}")
    scores, given = floating(input), as_tensor(target)
    logits, weight, axis = _classes_last(scores, weight, axis)
    if logits.shape[-1] == 1:
        raise ValueError(
            f"scores of shape {scores.shape} have one class, so the loss would always be 0: "
            "for one logit a row, use binary_cross_entropy_with_logits"
        )
    if given.shape == scores.shape:
        if ignore_index is not None:
            raise ValueError("ignore_index needs class labels, but the targets are probabilities")
        truth = _probabilities(moveaxis(all_floating(logits, target)[1], axis, -1))
        if label_smoothing:
            truth = float(1 - label_smoothing) * truth + float(label_smoothing / truth.shape[-1])
        return reduced(_against(logits, truth if weight is None else truth * weight), reduction)

    labels = _labels(given, scores, axis, f" or probabilities of shape {scores.shape}")
    if weight is None and ignore_index is None and not label_smoothing:
        return reduced(_cross_entropy(logits, labels), reduction)
    labels, counts = _counted(labels, logits.shape[-1], ignore_index)
    if ignore_index is not None:
        logits = _harmless(logits, counts)
    shares = _shares(logits, labels, counts, weight)
    losses = _weighted(shares, gate(_cross_entropy(logits, labels), counts))
    if label_smoothing:
        even = float(label_smoothing / logits.shape[-1]) * (1 if weight is None else weight)
        losses = float(1 - label_smoothing) * losses + gate(_against(logits, even), counts)
    return _weighted_reduction(losses, shares, reduction)


@composite
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
    axis: int | None = None,
) -> Tensor:
    """−input[target], for the log-probabilities of `log_softmax`. The rest is as `cross_entropy`.

    >>> print(mg.nll_loss(Value([[-1, -2], [-3, -4]]), [0, 1]).data)
    2.5
    """
    scores = floating(input)
    log_p, weight, axis = _classes_last(scores, weight, axis)
    labels = _labels(as_tensor(target), scores, axis)
    labels, counts = _counted(labels, log_p.shape[-1], ignore_index)
    losses = -getitem(log_p, *np.indices(labels.shape, sparse=True), labels)
    if weight is None and ignore_index is None:
        return reduced(losses, reduction)
    shares = _shares(log_p, labels, counts, weight)
    return _weighted_reduction(_weighted(shares, gate(losses, counts)), shares, reduction)


def _classes_last(scores: Tensor, weight: Tensor, axis: int | None) -> tuple[Tensor, Tensor, int]:
    """The scores with their classes last, the weights, and where the classes were."""
    if scores.ndim == 0:
        raise ValueError("this loss takes a score for each class, but got a single number")
    axis = min(1, scores.ndim - 1) if axis is None else normalize_axis_index(axis, scores.ndim)
    if weight is not None:
        weight, classes = all_floating(scores, weight)[1], scores.shape[axis]
        if weight.shape != (classes,):
            raise ValueError(f"{classes} classes cannot take weights of shape {weight.shape}")
    return scores if axis == scores.ndim - 1 else moveaxis(scores, axis, -1), weight, axis


def _labels(given: Tensor, scores: Tensor, axis: int, alternative: str = "") -> Tensor:
    """One label for each row of scores. A column of them will do."""
    rows = scores.shape[:axis] + scores.shape[axis + 1 :]
    if given.shape not in (rows, (*rows, 1)):
        raise ValueError(
            f"scores of shape {scores.shape}, with classes along axis={axis}, take labels of shape "
            f"{rows}{alternative}, but got {given.shape}"
        )
    return given if given.shape == rows else reshape(given, rows)


def _counted(labels: Tensor, classes: int, ignore_index: int | None) -> tuple[Tensor, Tensor]:
    """The labels, with 0 in place of the ignored ones, and which of them count."""
    if ignore_index is None:
        return _class_numbers(labels, classes), np.ones(labels.shape, bool)
    counts = labels != ignore_index
    return _class_numbers(where(counts, labels, 0), classes), counts


@op(lambda g, y, logits, counts: g, notation="logits")
def _harmless(logits: Tensor, counts: Tensor) -> Tensor:
    """Zeros for each ignored row whose softmax is NaN, which its weight of 0 would not remove."""
    is_junk = ~(counts | np.isfinite(logits.max(axis=-1)))
    if is_junk.any():
        return np.where(is_junk[..., None], 0, logits)
    return logits


def _shares(scores: Tensor, labels: Tensor, counts: Tensor, weight: Tensor) -> Tensor:
    """How much each row counts."""
    return astype(counts, scores.dtype) if weight is None else gate(getitem(weight, labels), counts)


def _weighted_reduction(losses: Tensor, shares: Tensor, reduction: str) -> Tensor:
    if reduction == "mean":
        return shapes.sum(losses) / shapes.sum(shares)
    return reduced(losses, reduction)


def _against(logits: Tensor, truth: Tensor) -> Tensor:
    """Each row's cross-entropy with a distribution over the classes."""
    return -shapes.sum(_weighted(truth, log_softmax(logits)), -1)


@elementwise(
    lambda g, out, logit, target: g * (sigmoid(logit) - target),
    lambda g, out, logit, target: -g * logit,
    notation="log(1 + exp(logit)) - target * logit",
    checks_numbers=True,
)
def _binary_cross_entropy_with_logits(logit: Tensor, target: Tensor) -> Tensor:
    _check_probabilities(target)
    return np.maximum(logit, 0) - target * logit + np.log1p(np.exp(-np.abs(logit)))


@composite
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
    logits, target = paired(input, target)
    logits, weight = _without_weightless(logits, weight)
    losses = _binary_cross_entropy_with_logits(logits, target)
    if pos_weight is not None:
        extra = (_for_each(logits, pos_weight, "pos_weight") - 1) * softplus(-logits)
        losses = losses + extra * target
    return reduced(losses if weight is None else losses * weight, reduction)


@elementwise(lambda g, y, p: g, notation="p")
def _off_zero(p: Tensor) -> Tensor:
    return np.where(p == 0, 1e-12, p)


# A sigmoid rounds to exactly 0 or 1 long before its logit is infinite. As in PyTorch, the loss and
# its slope stay finite there.
@elementwise(
    lambda g, out, p, target: g * ((1 - target) / _off_zero(1 - p) - target / _off_zero(p)),
    lambda g, out, p, target: g * (log1p(-p) - log(p)),
    notation="-(target * log(p) + (1 - target) * log(1 - p))",
    checks_numbers=True,
    kink=Kink(
        lambda out, p, target: ((p == 0) & (target != 0)) | ((p == 1) & (target != 1)),
        "ln 0 is taken as −100, and its slope as 1e12",
    ),
)
@np.errstate(divide="ignore")
def _binary_cross_entropy(p: Tensor, target: Tensor) -> Tensor:
    _check_probabilities(target)
    if ((p < 0) | (p > 1)).any():
        raise ValueError(
            "binary_cross_entropy takes probabilities from 0 to 1: "
            "for raw scores, use binary_cross_entropy_with_logits"
        )
    log_yes, log_no = np.maximum(np.log(p), -100), np.maximum(np.log1p(-p), -100)
    return -target * log_yes - (1 - target) * log_no


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor = None, *, reduction: str = "mean"
) -> Tensor:
    """The cross-entropy of probabilities with targets from 0 to 1. Logits are more accurate.

    >>> print(mg.grad(mg.binary_cross_entropy)(0.25, 1.0))
    -4.0
    """
    p, target = paired(input, target)
    p, weight = _without_weightless(p, weight)
    losses = _binary_cross_entropy(p, target)
    return reduced(losses if weight is None else losses * weight, reduction)


def _without_weightless(predictions: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Predictions with 0 where a fixed weight of 0 masks them, and a weight for each."""
    if weight is None:
        return predictions, None
    weight = _for_each(predictions, weight, "weight")
    if getattr(weight, "requires_grad", False):  # its gradient is the true loss, even at 0
        return predictions, weight
    return gate(predictions, weight != 0), weight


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
