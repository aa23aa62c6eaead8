"""Compare compiled functions with eager ones."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minigrad as mg
from minigrad import Value, trees


def assert_same(got, expected, tolerance=1e-11):
    for a, b in zip(trees.leaves(got), trees.leaves(expected), strict=True):
        assert type(a) is type(b)
        a, b = (x.data if isinstance(x, Value) else x for x in (a, b))
        assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)


def assert_runs_eagerly(compiled, cause, *args):
    """Call it, and return the result. It warns once, and `.source` raises in the same words."""
    with pytest.warns(UserWarning, match=cause) as caught:
        result = compiled(*args)
    with pytest.raises(TypeError) as raised:
        _ = compiled.source
    assert [str(warning.message) for warning in caught] == [str(raised.value)]
    return result


def warmed(compiled, *args):
    """The result of compiled code. (A program's first call returns the eager result.)"""
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        compiled(*args)
        return compiled(*args)


def with_gradient(samples):
    def f(*groups):
        results = []
        for sample, inputs in zip(samples, groups, strict=True):
            y, back = mg.vjp(sample.function, *inputs)
            results.append((y, back(np.cos(y))))
        return results

    return f


def check_samples(samples, dtype, native):
    f = with_gradient(samples)
    compiled = mg.jit(f, native=native)
    compiled(*([np.array(x * 0.9, dtype) for x in sample.inputs] for sample in samples))
    fresh = [[np.array(x, dtype) for x in sample.inputs] for sample in samples]
    assert_same(compiled(*fresh), f(*fresh), 1e-11 if dtype == np.float64 else 1e-4)
    assert compiled.source
    assert len(compiled._by_age) == 1  # so the first trace has met numbers that are new to it
    return compiled, fresh
