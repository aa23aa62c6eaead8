"""Forward mode over a record: each tangent, and the edges that add up to it."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value
from minigrad.ops.op import composite
from minigrad.study.record.forward_mode import ForwardMode
from minigrad.study.record.record import Record


def test_the_published_example():
    x1, x2 = Value(2.0), Value(5.0)
    y = mg.log(x1) + x1 * x2 - mg.sin(x2)
    record = Record(y, x1, every_op=True)
    forward = ForwardMode(record, record.wrt)
    assert list(forward.tangents.values()) == [1, 0, 0.5, 5, 5.5, 0, 5.5]
    assert [v.name for v in forward.steps] == ["v1", "v2", "v3", "y"]
    assert forward.formula(forward.steps[0]).text == "ẋ1/x1"


def test_edges_add_up_through_tensors_and_composites():
    swish = composite(lambda x: x * mg.sigmoid(x))
    centred = composite(lambda x: x - x.mean())
    W, x = Value([[1.0, 2.0], [3.0, -4.0]]), Value([0.5, 0.25])
    h = centred(swish(W @ x) * x)
    loss = (h * h).sum()
    record = Record(loss, x)
    with mg.no_grad():
        forward = ForwardMode(record, record.wrt, [0, 1])
        for variable in forward.steps:
            parts = [forward.contribution(edge) for edge in forward.edges(variable)]
            np.testing.assert_allclose(sum(parts), forward.tangents[variable])
            assert forward.formula(variable).symbols()
    assert forward.tangents[record.root] == pytest.approx(record.wrt.grad[1])
    with pytest.raises(ValueError, match=r"choose an entry, such as x\[0\]"):
        ForwardMode(record, record.wrt)
