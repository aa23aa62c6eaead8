"""Both back ends agree with eager code on random programs, and on inputs that no trace has seen."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_programs import RandomProgram

import minigrad as mg
from minigrad import trees
from minigrad.compiler import compiled_call
from minigrad.compiler.backends import python_floats, tuning

pytestmark = pytest.mark.filterwarnings("error:jit runs", "ignore::RuntimeWarning")

CALLS = [{}, {}, {"not_finite": True}, {"bad_positions": True}, {}]


@pytest.fixture
def failures(monkeypatch):
    """Turns every trick on, and notes whether each run of compiled code has raised."""
    monkeypatch.setattr(tuning, "_LARGE", 1)
    monkeypatch.setattr(python_floats, "_MANY_SCALARS", 0)
    noted, run = [], compiled_call.Program.run

    def noting(program, traced):
        result = run(program, traced)
        noted.append(result is compiled_call.FAILED)
        return result

    monkeypatch.setattr(compiled_call.Program, "run", noting)
    return noted


def outcome(function, arguments):
    try:
        return trees.leaves(function(*arguments))
    except IndexError:
        return None


def assert_close(got, expected):
    assert type(got) is type(expected)
    scale = np.abs(expected[np.isfinite(expected)], dtype=float).max(initial=1)
    assert_allclose(got, expected, rtol=0, atol=1e-4 * scale, strict=True)


def sharing(results, arguments):
    """Which pairs of these arrays share memory."""
    pairs = itertools.combinations(enumerate([*results, *arguments]), 2)
    return {(i, j) for (i, x), (j, y) in pairs if np.shares_memory(x, y)}


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_a_random_program(seed, native, failures):
    program = RandomProgram(seed)
    compiled = mg.jit(program.function, native=native)
    arrays, copies, raised = [], [], []
    for options in CALLS:
        arguments = program.arguments(**options)
        arrays += arguments
        copies += map(np.copy, arguments)
        expected, got = outcome(program.function, arguments), outcome(compiled, arguments)
        raised.append(expected is None)
        assert (got is None) == (expected is None)
        if got is not None:
            for ours, theirs in zip(got, expected, strict=True):
                assert_close(ours, theirs)
            assert sharing(got, arguments) <= sharing(expected, arguments)
            arrays += got
            copies += map(np.copy, got)
    assert failures == raised[1:]  # the first call is eager
    for array, copy in zip(arrays, copies, strict=True):  # no later call has written into these
        assert_array_equal(array, copy)
