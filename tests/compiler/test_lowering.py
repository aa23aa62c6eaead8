"""The instructions, run from their JSON by their description alone, give what the ops give."""

import subprocess
import sys

import numpy as np
import pytest
from compiling import with_gradient
from interpreting import interpreted
from kernels import listing_of
from numpy.testing import assert_allclose
from samples import SAMPLES

import minigrad as mg
from minigrad import trees
from minigrad.compiler.program.builder import CannotLower
from minigrad.compiler.program.lowering import lowered


def check(f, *args):
    listing, inputs = listing_of(f, *args)
    outputs, is_valid = interpreted(lowered(listing), inputs)
    assert is_valid
    for got, expected in zip(outputs, trees.leaves(f(*args)), strict=True):
        assert_allclose(got, expected, rtol=1e-11, atol=1e-11, strict=True)


def test_the_samples_agree_with_their_instructions():
    checked = 0
    for sample in SAMPLES[::2]:
        try:
            check(with_gradient([sample]), [np.array(x) for x in sample.inputs])
        except CannotLower:
            continue
        checked += 1
    assert checked > len(SAMPLES) // 4


def random_key(rng, shape):
    """Any mixture of slices, new axes, integers and arrays that NumPy takes."""
    parts = []
    for n in shape:
        choices = [slice(None), slice(None, None, -2), slice(1, None), int(rng.integers(-n, n))]
        choices += [rng.integers(-n, n, size) for size in [(), 3, (2, 1)]]
        parts.append(choices[rng.integers(len(choices))])
    cut = rng.integers(len(parts) + 1)
    parts[cut : cut + rng.integers(2)] = [...]
    parts.insert(rng.integers(len(parts) + 1), None)
    return parts


@pytest.mark.parametrize("seed", range(40))
def test_indexing_follows_numpy(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3, 4, 2, 5))
    key = random_key(rng, x.shape)
    varying = {i: p for i, p in enumerate(key) if type(p) is np.ndarray and rng.random() < 0.7}

    def f(x, varying):
        index = tuple(varying.get(i, part) for i, part in enumerate(key))
        y, back = mg.vjp(lambda x: x[index], x)
        return y, back(y), mg.index_set(x, index, mg.cos(y))

    check(f, x, varying)


@pytest.mark.parametrize("labels", [[0, 3], [-1, 0], [0.5, 1]])
def test_a_failed_check_makes_the_outputs_invalid(labels):
    labels = np.array(labels)
    listing, (scores, _) = listing_of(mg.cross_entropy, np.ones((2, 3)), np.zeros_like(labels))
    _, is_valid = interpreted(lowered(listing), [scores, labels])
    assert not is_valid


def test_constants_that_json_lacks_survive():
    check(lambda x: x + np.array([np.nan, np.inf, -np.inf, -0.0]), np.ones(4))


def test_the_refusal_names_the_op():
    listing, _ = listing_of(lambda a: mg.linalg.inv(a) + 1, np.eye(2))
    with pytest.raises(CannotLower, match=r"^inv has no instructions"):
        lowered(listing)


def test_lowering_needs_no_llvm():
    program = "import sys, minigrad.compiler.program.lowering; sys.exit('llvmlite' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
