"""Every op, from one table: values against NumPy, derivatives against finite differences."""

import inspect
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import SAMPLES

import minigrad as mg
from minigrad import Value, ops
from minigrad.engine.interpreters import interpreting
from minigrad.ops.op import OPS

every_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


def wavy(shape, phase=0):
    return np.cos(np.arange(np.prod(shape, dtype=int)) + phase).reshape(shape)


def differences(f, arrays, h=1e-6):
    """The gradient of a scalar function of plain arrays."""
    slopes = [np.zeros_like(x) for x in arrays]
    for k, x in enumerate(arrays):
        for i in np.ndindex(x.shape):
            for sign in (1, -1):
                moved = np.array(x)
                moved[i] += sign * h
                slopes[k][i] += sign * f(*arrays[:k], moved[()], *arrays[k + 1 :]) / (2 * h)
    return slopes


def scalar_of(sample):
    """A function whose upstream gradient differs by entry, and itself depends on the inputs."""

    def f(*xs):
        y = sample.function(*xs)
        return np.sum(np.sin(y / 4 + wavy(y.shape).astype(y.dtype)))

    return f


def gradient(sample):
    return mg.grad(scalar_of(sample), range(len(sample.inputs)))


def along_a_direction(sample):
    def slope(*xs):
        return sum(np.sum(g * wavy(g.shape, 1).astype(g.dtype)) for g in gradient(sample)(*xs))

    return slope


@every_sample
def test_value_is_numpys(sample):
    expected = (sample.reference or sample.function)(*sample.inputs)
    result = sample.function(*map(Value, sample.inputs))
    assert isinstance(result, Value)
    assert result.shape == np.shape(expected)
    assert_allclose(result.data, expected, rtol=1e-11, atol=1e-13)


@every_sample
def test_first_order(sample):
    leaves = [Value(x) for x in sample.inputs]
    scalar_of(sample)(*leaves).backward()
    for leaf, expected in zip(leaves, differences(scalar_of(sample), sample.inputs), strict=True):
        assert np.shape(leaf.grad) == leaf.shape
        assert_allclose(leaf.grad, expected, rtol=1e-6, atol=1e-7)


@every_sample
def test_second_order(sample):
    slope = along_a_direction(sample)
    curvatures = mg.grad(slope, range(len(sample.inputs)))(*sample.inputs)
    for got, expected in zip(curvatures, differences(slope, sample.inputs), strict=True):
        assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


@every_sample
def test_forward_mode(sample):
    tangents = tuple(wavy(x.shape, 2) for x in sample.inputs)
    _, got = mg.jvp(sample.function, sample.inputs, tangents)
    above, below = (
        sample.function(*(x + h * v for x, v in zip(sample.inputs, tangents, strict=True)))
        for h in (1e-6, -1e-6)
    )
    assert_allclose(got, (above - below) / 2e-6, rtol=1e-6, atol=1e-7)


@every_sample
def test_float32_stays_float32(sample):
    narrow = [x.astype(np.float32) for x in sample.inputs]
    assert sample.function(*map(Value, narrow)).dtype == np.float32
    for derivative in gradient(sample), mg.grad(along_a_direction(sample), range(len(narrow))):
        for got, expected in zip(derivative(*narrow), derivative(*sample.inputs), strict=True):
            assert got.dtype == np.float32
            assert_allclose(got, expected, rtol=2e-3, atol=2e-4 * np.abs(expected).max(initial=1))


def test_every_op_has_samples():
    reached = set()
    with interpreting(lambda run, op, args: reached.add(op.name) or run(op, args)):
        for sample in SAMPLES:
            mg.grad(lambda *xs, s=sample: along_a_direction(s)(*xs))(*map(Value, sample.inputs))
    assert set(OPS) - reached == set()


def test_every_public_function_has_samples():
    public = [getattr(family, name) for family in (ops, ops.linalg) for name in family.__all__]
    unseen = {f.__code__: f.__name__ for f in public if inspect.isfunction(f)}
    sys.setprofile(lambda frame, event, arg: unseen.pop(frame.f_code, None))
    try:
        for sample in SAMPLES:
            sample.function(*map(Value, sample.inputs))
    finally:
        sys.setprofile(None)
    assert list(unseen.values()) == []
