"""The losses as modules, which hold their settings. Plain targets take the predictions' dtype."""

from typing import Any

from minigrad import ops
from minigrad.engine.updates import as_input
from minigrad.engine.value import Value
from minigrad.nn.module import Module
from minigrad.ops.op import Tensor


class Loss(Module):
    """The base of our losses."""

    def __init__(self, reduction: str = "mean") -> None:
        self.reduction = reduction

    def forward(self, input: Tensor, target: Tensor) -> Value:
        input = as_input(input, None)
        loss: Value = self._loss(input, as_input(target, input.dtype))
        return loss

    def _loss(self, input: Value, target: Value) -> Tensor:
        raise NotImplementedError

    def extra_repr(self) -> str:
        settings = vars(self).items()
        return ", ".join(f"{k}={v!r}" for k, v in settings if type(v) in (str, int, float))


class MSELoss(Loss):
    """`mg.mse_loss`: the squared error.

    >>> print(mg.nn.MSELoss()(Value([1, 2]), [1, 6]).data)
    8.0
    """

    def _loss(self, input: Value, target: Value) -> Tensor:
        return ops.mse_loss(input, target, self.reduction)


class L1Loss(Loss):
    """`mg.l1_loss`: the absolute error.

    >>> print(mg.nn.L1Loss()(Value([1, 2]), [1, 6]).data)
    2.0
    """

    def _loss(self, input: Value, target: Value) -> Tensor:
        return ops.l1_loss(input, target, self.reduction)


class HuberLoss(Loss):
    """`mg.huber_loss`: squared for small errors, absolute for large ones.

    >>> print(mg.nn.HuberLoss()(Value([1, 2]), [1, 6]).data)
    1.75
    """

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        self.reduction, self.delta = reduction, delta

    def _loss(self, input: Value, target: Value) -> Tensor:
        return ops.huber_loss(input, target, self.reduction, self.delta)


class HingeLoss(Loss):
    """`mg.hinge_loss`, for targets of −1 and 1.

    >>> print(mg.nn.HingeLoss()(Value([2, 0.5]), [1, -1]).data)
    0.75
    """

    def __init__(self, reduction: str = "mean", margin: float = 1.0) -> None:
        self.reduction, self.margin = reduction, margin

    def _loss(self, input: Value, target: Value) -> Tensor:
        return ops.hinge_loss(input, target, self.reduction, self.margin)


class CrossEntropyLoss(Loss):
    """`mg.cross_entropy`, for raw scores and class labels.

    >>> print(f"{mg.nn.CrossEntropyLoss()(Value([[0, 0]]), [1]):.4f}")
    0.6931
    """

    weight: Any

    def __init__(
        self,
        weight: Tensor = None,
        *,
        ignore_index: int | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
        axis: int | None = None,
    ) -> None:
        self.register_buffer("weight", weight)
        self.ignore_index, self.reduction = ignore_index, reduction
        self.label_smoothing, self.axis = label_smoothing, axis

    def _loss(self, input: Value, target: Value) -> Tensor:
        return ops.cross_entropy(
            input,
            target,
            _like(input, self.weight),
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
            axis=self.axis,
        )


class NLLLoss(Loss):
    """`mg.nll_loss`, for log-probabilities and class labels.

    >>> print(mg.nn.NLLLoss()(Value([[-0.1, -2.4]]), [1]).data)
    2.4
    """

    weight: Any

    def __init__(
        self,
        weight: Tensor = None,
        *,
        ignore_index: int | None = None,
        reduction: str = "mean",
        axis: int | None = None,
    ) -> None:
        self.register_buffer("weight", weight)
        self.ignore_index, self.reduction, self.axis = ignore_index, reduction, axis

    def _loss(self, input: Value, target: Value) -> Tensor:
        return ops.nll_loss(
            input,
            target,
            _like(input, self.weight),
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            axis=self.axis,
        )


class BCELoss(Loss):
    """`mg.binary_cross_entropy`, for probabilities and targets from 0 to 1.

    >>> print(f"{mg.nn.BCELoss()(Value([0.5]), [1]):.4f}")
    0.6931
    """

    weight: Any

    def __init__(self, weight: Tensor = None, *, reduction: str = "mean") -> None:
        self.register_buffer("weight", weight)
        self.reduction = reduction

    def _loss(self, input: Value, target: Value) -> Tensor:
        weight = _like(input, self.weight)
        return ops.binary_cross_entropy(input, target, weight, reduction=self.reduction)


class BCEWithLogitsLoss(Loss):
    """`mg.binary_cross_entropy_with_logits`, for raw scores and targets from 0 to 1.

    >>> print(f"{mg.nn.BCEWithLogitsLoss()(Value([0]), [1]):.4f}")
    0.6931
    """

    weight: Any
    pos_weight: Any

    def __init__(
        self, weight: Tensor = None, *, reduction: str = "mean", pos_weight: Tensor = None
    ) -> None:
        self.register_buffer("weight", weight)
        self.register_buffer("pos_weight", pos_weight)
        self.reduction = reduction

    def _loss(self, input: Value, target: Value) -> Tensor:
        weight, pos_weight = _like(input, self.weight), _like(input, self.pos_weight)
        return ops.binary_cross_entropy_with_logits(
            input, target, weight, reduction=self.reduction, pos_weight=pos_weight
        )


def _like(input: Value, weight: Value | None) -> Tensor:
    if weight is None or weight.dtype == input.dtype:
        return weight
    return ops.astype(weight, input.dtype)
