"""Slips in a model that give finite numbers and still keep it from learning."""

import math
from typing import Any, NamedTuple

from minigrad import ops
from minigrad.engine.graph import saved_of, sources_of
from minigrad.ops.activations import _log_softmax, _softmax
from minigrad.ops.classification import _binary_cross_entropy_with_logits, _cross_entropy
from minigrad.study.diagnose.wording import definition, where
from minigrad.study.record.record import Record, Variable


class Mistake(NamedTuple):
    summary: str
    variable: Variable
    effect: str
    advice: str

    def report(self) -> list[str]:
        place = [f"In {definition(self.variable)}", *where(self.variable)]
        return [f"{self.summary}.", *place, self.effect, f"Try: {self.advice}."]


def find_mistakes(record: Record) -> list[Mistake]:
    """The first mistake of each kind."""
    found: dict[str, Mistake] = {}
    for node in record.graph.values:
        if node.op in (_softmax, _log_softmax, _cross_entropy, _binary_cross_entropy_with_logits):
            for check in _squashed_twice, _one_output:
                if mistake := check(record, node):
                    found.setdefault(mistake.summary, mistake)
    return list(found.values())


def _squashed_twice(record: Record, node: Any) -> Mistake | None:
    scores = sources_of(node)[0]
    while scores is not None and scores.op and (scores.op.is_view or scores.op.is_identity):
        scores = sources_of(scores)[0]
    if scores is None:
        return None
    if scores.op is ops.sigmoid and node.op is _binary_cross_entropy_with_logits:
        first, then = "sigmoid", "binary_cross_entropy_with_logits"
    elif scores.op is _softmax and node.op is not _binary_cross_entropy_with_logits:
        first, then = "softmax", "softmax" if node.op is _softmax else "cross_entropy"
    else:
        return None
    return Mistake(
        f"A {first} is fed into {then}, which applies its own",
        record.owner(node),
        "Scores between 0 and 1 can never be confident, so the loss stalls well above 0.",
        f"pass the raw scores (logits), and use {first} only to read the probabilities",
    )


def _one_output(record: Record, node: Any) -> Mistake | None:
    if node.op not in (_softmax, _log_softmax):
        return None
    _, scores, axes = saved_of(node)[:3]
    count = math.prod(scores.shape[axis] for axis in axes)
    weighs_values = any(user.op and user.op.is_product for user in record.graph.users[node])
    if count != 1 or weighs_values:  # attention to a single position is no mistake
        return None
    return Mistake(
        "A softmax is taken over one output",
        record.owner(node),
        "Its probability is 1 whatever the score, so no gradient passes back.",
        "an output for each class; or for two classes, sigmoid or binary_cross_entropy_with_logits"
        + ("" if scores.size == 1 else "; or another axis"),
    )
