"""Random graphs, against an engine that shares no code with ours."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from random_graphs import inputs_for, random_program

import minigrad as mg

torch = pytest.importorskip("torch")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_values_gradients_and_curvatures(seed):
    shapes, program = random_program(seed)
    arrays, directions = inputs_for(shapes, seed), inputs_for(shapes, seed + 1)
    ours = [mg.Value(x) for x in arrays]
    theirs = [torch.tensor(x, requires_grad=True) for x in arrays]
    loss, expected = program(mg, *ours), program(torch, *theirs)
    loss.backward()
    slopes = torch.autograd.grad(expected, theirs, create_graph=True)
    curvatures = torch.autograd.grad(slopes, theirs, [torch.tensor(v) for v in directions])

    assert loss.data == pytest.approx(expected.item(), rel=1e-10, abs=1e-12)
    products = mg.hvp(lambda *xs: program(mg, *xs), arrays, directions)
    for x, slope, product, curvature in zip(ours, slopes, products, curvatures, strict=True):
        assert_allclose(x.grad, slope.detach().numpy(), rtol=1e-7, atol=1e-8)
        assert_allclose(product, curvature.numpy(), rtol=1e-6, atol=1e-7)


def test_a_micrograd_program_needs_only_its_import_changed():
    engine = pytest.importorskip("micrograd.engine")

    def train(Value):
        rng = np.random.default_rng(0)
        w = [[Value(rng.uniform(-1, 1)) for _ in range(3)] for _ in range(5)]
        for _ in range(5):
            loss = 0
            for x, y, t in [(1.0, -2.0, 1), (0.5, 3.0, -1)]:
                hidden = [(u[0] * x + u[1] * Value(y) + u[2]).relu() for u in w[:3]]
                score = sum((a * h for a, h in zip(w[3], hidden, strict=True)), w[4][0])
                loss += (1 + -t * score).relu() + (score - t) ** 2 / 10 + 1 / (2 + score**2)
            for p in (p for row in w for p in row):
                p.grad = 0
            loss.backward()
            for p in (p for row in w for p in row):
                p.data -= 0.05 * p.grad
        return [p.data for row in w for p in row]

    assert_allclose(train(mg.Value), train(engine.Value), rtol=1e-12)
