"""Whatever is folded, numbered or taken as one step, the edges add up to the engine's gradients."""

import random

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value
from minigrad.ops.op import composite
from minigrad.study.record.record import Record

blend = composite(lambda a, b: a * mg.sigmoid(b) + b * b)
STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * b,
    lambda a, b: a - 0.5 * b,
    lambda a, b: mg.tanh(a),
    lambda a, b: mg.relu(a + 1),
    lambda a, b: mg.where(a > 0, a, b),
    lambda a, b: sum([a, b, a.T]) / 3,
    lambda a, b: a @ b if a.ndim else a * 2,
    lambda a, b: a.reshape(-1)[::-1].reshape(a.shape),
    blend,
]


@pytest.mark.parametrize("seed", range(40))
def test_random_loops(seed):
    rng = random.Random(seed)
    shape = rng.choice([(), (2, 2)])
    *weights, h = (Value(x) for x in np.random.default_rng(seed).uniform(-1, 1, (3, *shape)))
    body = [(rng.choice(STEPS), rng.randrange(3 + i)) for i in range(rng.randint(1, 4))]
    for _ in range(rng.randint(1, 5)):
        known = [*weights, h]
        for step, other in body:
            known.append(step(known[-1], known[other]))
        h = known.pop()
        del known
    record = Record(h.sum(), every_op=seed % 5 == 0)

    names = [variable.name for variable in record.variables]
    assert len(set(names)) == len(names)
    for variable in record.variables:
        if variable.incoming:
            np.testing.assert_allclose(sum(e.rule.value for e in variable.incoming), variable.grad)
        if variable.formula:
            assert {s.name for s in variable.formula.symbols()} == {v.name for v in variable.inputs}
    for recurrence in record.recurrences:
        assert all(s in step for s, step in zip(recurrence.states, recurrence.steps, strict=True))
    assert mg.diagnose(h).fault is None
