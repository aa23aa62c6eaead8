"""`check_backward`: marks a backward pass that was written by hand, in code."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minigrad.engine.backward import Pull
from minigrad.engine.graph import run_pass
from minigrad.engine.value import Value
from minigrad.study.maths import text
from minigrad.study.maths.formula import Formula, combine, literal, symbol, word
from minigrad.study.maths.glossary import definitions
from minigrad.study.practice.gradient_names import Claim, find_claims
from minigrad.study.practice.marks import Marks, Verdict, is_carried_on, listed
from minigrad.study.practice.questions import Question
from minigrad.study.practice.slips import hint_for
from minigrad.study.record.record import Record, Variable

_MOST_TERMS = 8  # in a rule


@np.errstate(all="ignore")
def check_backward(root: Value, gradients: Mapping[Any, Any]) -> Marks[str]:
    """Compare gradients that you worked out yourself with the engine's. It is true if all agree.

    Pass ``locals()``: ``dW``, ``d_W``, ``grad_W``, ``W_grad`` and ``dloss_dW`` all stand for the
    gradient of the Value ``W``. Or pass a dict from Values, or their names, to gradients. The
    report names the first wrong gradient in backward order. No ``.grad`` changes.

    >>> x = Value([1.0, 2.0])
    >>> h = x**2
    >>> loss = h.mean()
    >>> dh = np.ones(2)
    >>> dx = dh * 2 * x.data
    >>> mg.check_backward(loss, locals())
    0 of 2 right.
    The first wrong gradient is dh: at [0] it is 1, and should be 0.5.
      The chain rule: ∂loss/∂h = ...
      It is 2 times too large: is a factor of 1/2 missing, as from a mean?
    Rightly worked out from an earlier mistake: dx.
    """
    if not isinstance(root, Value):
        raise TypeError(f"the root is a Value, such as the loss, and not {type(root).__name__}")
    if not isinstance(gradients, Mapping):
        raise TypeError("give the gradients as a dict by name, such as locals()")
    claims, named = find_claims(root, gradients)
    record = Record(root, named=named)
    place = {variable.node: i for i, variable in enumerate(reversed(record.variables))}
    checked = [c for c in claims if c.node in record.grads and not c.problem]
    checked.sort(key=lambda claim: place[claim.node])
    verdicts = _verdicts(record, checked)

    first = next((claim for claim in checked if verdicts[claim.name] == "wrong"), None)
    question = None if first is None else _question(record, first, checked)
    remarks = _report(question, first) if question and first else []
    for claim in claims:
        if claim.problem:
            verdicts[claim.name] = "unread"
            remarks.append(f"{claim.name} was not checked: {claim.problem}.")
        elif claim.name not in verdicts:
            remarks.append(f"{claim.name} was left out: {claim.of} takes no gradient.")
    if not verdicts:
        names = listed([variable.name for variable in _unclaimed(record, [])]) or "the Values"
        raise ValueError(
            f"no gradient was found for any of {names}: name each "
            "after its Value, as dW or grad_W is for W, and pass locals()"
        )
    missing = _unclaimed(record, claims)
    verdicts |= {f"d{variable.name}": "blank" for variable in missing if variable.is_leaf}
    if skipped := [variable.name for variable in missing if not variable.is_leaf]:
        remarks.append(f"No gradient was given for {listed(skipped)}.")
    return Marks(verdicts, question, remarks)


def _verdicts(record: Record, claims: list[Claim]) -> dict[str, Verdict]:
    agrees = {claim.name: _comparison(record, claim) for claim in claims}
    right = {c.name for c in claims if agrees[c.name](record.grads[c.node]).all()}
    expected = record.grads if len(right) == len(claims) else _from_claims(record, claims)
    verdicts: dict[str, Verdict] = {}
    for claim in claims:
        if claim.name in right:
            verdicts[claim.name] = "right"
        elif "wrong" in verdicts.values() and agrees[claim.name](expected[claim.node]).all():
            verdicts[claim.name] = "follows"
        else:
            verdicts[claim.name] = "wrong"
    return verdicts


def _from_claims(record: Record, claims: list[Claim]) -> dict[Any, Any]:
    """What each gradient would be, if those after it were as the learner has them."""
    believed = {c.node: c.numbers for c in claims if is_carried_on(c.numbers, c.node.shape)}

    def believing(pull: Pull) -> Pull:
        return lambda node, i, g: pull(node, i, believed.get(node, g))

    return run_pass(record.root.node, record.root.grad, plug_in=believing)


def _comparison(record: Record, claim: Claim) -> Callable[[Any], Any]:
    """A test of whether each entry of a claim is the same as another's, up to rounding."""
    variable: Any = record.variable(claim.node)
    is_single = np.float32 in (claim.numbers.dtype, variable.grad.dtype)
    relative, eps = (1e-3, 1e-7) if is_single else (1e-6, 1e-15)
    # Where terms cancel, what is left of them depends on their own size and number.
    sizes = [text.norm(edge.upstream) for edge in variable.incoming]
    noise = 16 * eps * math.hypot(*filter(math.isfinite, sizes))

    def agrees(exact: Any) -> Any:
        if np.shape(claim.numbers) != np.shape(exact):
            return np.False_
        largest = np.max(np.abs(exact), where=np.isfinite(exact), initial=0)
        absolute = relative * largest / 100 + noise
        return np.isclose(claim.numbers, exact, relative, absolute, equal_nan=True)

    return agrees


def _question(record: Record, claim: Claim, claims: list[Claim]) -> Question:
    """The wrong gradient, with its rule written in the learner's names for the gradients."""
    variable: Any = record.variable(claim.node)
    names = {other.node: other.name for other in claims}
    terms: list[Formula] = []
    edges = variable.incoming
    shown = edges if len(edges) <= _MOST_TERMS else edges[:2]
    for edge in shown:
        result = edge.result
        if result is record.root and edge.local is not None:
            terms.append(edge.local)
        elif result.node in names:
            terms.append(edge.applied_to(symbol(names[result.node], result.grad)))
        else:
            terms.append(edge.applied_to(record.gradient_name(result)))
    if shown is not edges:
        terms.append(word(f"… {len(edges) - len(shown):,} more"))
    rule = combine("+", *terms) if terms else literal(1)
    number = claims.index(claim) + 1
    target = record.gradient_name(variable)
    return Question(record, "gradient", variable, target, rule, variable.grad, number)


def _report(question: Question, claim: Claim) -> list[str]:
    given, exact = claim.numbers, question.answer
    agrees = _comparison(question.record, claim)
    if np.shape(given) == np.shape(exact):
        entry = np.unravel_index(np.argmin(agrees(exact)), np.shape(exact))
        digits = text.digits_to_tell(given[entry], exact[entry], 4)
        found, right = (text.number(x[entry], digits) for x in (given, exact))
        where = f"at {list(map(int, entry))} " if entry else ""
        fault = f"{where}it is {found}, and should be {right}"
    else:
        fault = f"it has shape {text.shape_text(np.shape(given))}"
    lines = [question.lesson, *_definitions(question)]
    lines.append(hint_for(question, given, lambda numbers: agrees(numbers).all()))
    return [f"The first wrong gradient is {claim.name}: {fault}.", *(f"  {x}" for x in lines if x)]


def _definitions(question: Question) -> list[str]:
    """What the names in a rule stand for that the learner did not give."""
    used = {f.name for f in question.rule.walk(into_symbols=True) if f.kind == "name"}
    made_up: list[Variable] = [v for v in question.record.variables if v.generated]
    defined = [v for v in made_up if v.name in used and not v.is_leaf]
    signs = definitions([question.rule])
    return [f"  where {v.name} = {v.formula}" for v in defined] + [f"  {x}" for x in signs]


def _unclaimed(record: Record, claims: list[Claim]) -> list[Variable]:
    """The named variables with a gradient that the learner has not given."""
    done = {record.root.node, *(claim.node for claim in claims)}
    named = (v for v in reversed(record.variables) if v.grad is not None and not v.generated)
    return [variable for variable in named if variable.node not in done]
