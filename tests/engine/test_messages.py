"""An error names what the user wrote, and gives our spelling."""

import math
import sys

import numpy as np
import pytest
import scipy.special
import scipy.stats

import minigrad as mg
from minigrad import Value


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda v: 1 + math.exp(v * 2), r"^math\.exp\(v \* 2\) would cut.*mg\.exp.*\.item\(\)"),
        (lambda v: math.atan(v), r"mg\.arctan"),
        pytest.param(
            lambda v: "%.2f" % v,  # noqa: UP031
            r'^"%\.2f" % v would cut.*f"\{v:\.2f\}"',
            marks=pytest.mark.skipif(sys.version_info >= (3, 15), reason="Python words it itself"),
        ),
        (lambda v: scipy.stats.norm.logpdf(v), r"^scipy\.stats\.norm\.logpdf\(v\).*mg\.primitive"),
        (lambda v: scipy.special.softmax(v), r"^scipy\.special\.softmax\(v\).*mg\.softmax"),
        (lambda v: np.array([v, v]), r"^np\.array\(\[v, v\]\).*mg\.stack"),
        (lambda v: eval("float(v)"), r"^float\(\.\.\.\) would cut"),
        (lambda v: eval("1 + math.exp(2 * v)"), r"^math\.exp\(\.\.\.\) would cut.*write mg\.exp"),
        (lambda v: eval("math.log(\nv\n)"), r"^math\.log\(\.\.\.\) would cut.*write mg\.log"),
        (lambda v: eval("scipy.stats.norm.logpdf(v)"), r"^scipy\.stats\.norm\.logpdf\("),
        (lambda v: eval("[math][0].exp(v)"), r"^float\(v\) would cut"),
        pytest.param(
            lambda v: eval("'%.2f' % v"),
            r"^'%\.2f' % \.\.\. would cut.*To print it",
            marks=pytest.mark.skipif(sys.version_info >= (3, 15), reason="Python words it itself"),
        ),
    ],
)
def test_the_call_that_would_cut_the_graph_is_named(call, message):
    with pytest.raises(TypeError, match=message):
        call(Value(1.0))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("v.view(-1)", "reshape"),
        ("v.unsqueeze(0)", "expand_dims"),
        ("v.numel()", r"v\.size"),
        ("v.size(0)", r"v\.shape\[0\]"),
        ("v.size()", r"v\.shape$"),
        ("v.flatten(1)", r"reshape\(len\(v\), -1\)"),
        ("v.flatten(start_dim=1)", "reshape"),
        ("v.sum(dim=1)", "axis="),
        ("v.softmax(dim=-1)", "axis="),
        ("v.mean(1, keepdim=True)", "keepdims="),
        ("v._prev", r"v\.inputs"),
        ("v._backward = None", r"mg\.primitive"),
    ],
)
def test_other_libraries_spellings_give_ours(theirs, ours):
    with pytest.raises((AttributeError, TypeError), match=ours):
        exec(theirs, {"v": Value(np.ones((2, 3)))})


def test_a_shape_error_names_the_operands_and_their_shapes():
    h, W = Value(np.ones((2, 3))), Value(np.ones((4, 5)))
    for call, written in (lambda: h @ W + 1, "h @ W"), (lambda: 2 * (h - W), "h - W"):
        with pytest.raises(ValueError, match=rf"in {written}, .* \(2, 3\) and \(4, 5\)"):
            call()


def test_those_spellings_are_not_offered():
    v = Value(np.ones(3, np.float32))
    assert not hasattr(v, "view")
    assert "view" not in dir(v)
    assert v.size == 3
    for x in v, v.data, v.data[0]:
        assert (x / v.size).dtype == (v.size * x).dtype == np.float32


def test_trees():
    nested = {"w": (np.ones(2), None), "b": [1.0]}
    doubled = mg.tree.map(lambda x, y: x + y, nested, nested)
    assert [np.sum(x) for x in mg.tree.leaves(doubled)] == [4, 2]
