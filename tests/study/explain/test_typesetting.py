"""Symbols, line breaks, and Markdown that GitHub leaves alone."""

import re
import shutil
import string
import subprocess

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value, nn
from minigrad.study.maths import latex


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("h_t", "h_{t}"), ("y_hat", r"\hat{y}"), ("ŷ", r"\hat{y}"), ("gamma", r"{\gamma}"),
        ("W⁽¹⁾", "W^{(1)}"), ("theta_0", r"{\theta}_{0}"), ("h₁₂", "h_{12}"),
        ("W_hh", r"W_{\text{hh}}"), ("y_hat_t", r"\hat{y}_{t}"), ("v̇1", r"\dot{v}_{1}"),
        ("lambda_", r"{\lambda}"), ("in_proj", r"\text{in}\_\text{proj}"),
    ],
)  # fmt: skip
def test_names_become_symbols(name, expected):
    assert latex.name(name) == expected


def test_shapes_can_be_left_out():
    W, x = Value(np.ones((5, 5))), mg.constant(np.ones(5))
    y = mg.tanh(W @ x).sum()
    assert "shape" in str(mg.explain(y, W))
    assert "shape" not in str(mg.explain(y, W, shapes=False))


def long_ones():
    """Explanations of each kind, with equations that are too long for one line."""
    rng = np.random.default_rng(0)
    s = Value(0.123456, "s")
    chain = s
    for i in range(7):
        chain = mg.sin(chain * 1.2345 + i).named(f"h_{i}")
    fork = sum((mg.exp(s * i) / (s + i)).named("gamma") for i in range(1, 7)).named("y_hat")
    x = Value(rng.normal(size=(2, 3, 4)), "x")
    attended = nn.MultiheadAttention(4, 2)(nn.LayerNorm(4)(x), x, x)[0]
    X, K = Value(rng.normal(size=(1, 5, 5)), "X"), Value(rng.normal(size=(1, 1, 3, 3)), "K")
    pooled = (mg.max_pool2d(mg.conv2d(X, K, padding=1), 2) ** 2).sum()
    z = Value(rng.normal(size=12), "W⁽¹⁾")
    return [
        mg.explain(chain, s, lr=0.1), mg.explain(fork, s), mg.explain(fork, s, mode="both"),
        mg.explain(chain, s, mode="forward"), mg.explain(mg.sin(attended).sum()),
        mg.explain(pooled), mg.explain(pooled, K[0, 0, 1, 1]), mg.explain(mg.softmax(z), z),
        mg.explain(mg.gradients(chain, s), s), mg.explain(s**-1 * (s + 1) ** -2),
        mg.worksheet(s**-1),
    ]  # fmt: skip


def test_long_equations_break_in_text():
    for explanation in long_ones()[:2]:
        assert max(map(len, str(explanation).splitlines())) <= 100


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_nothing_runs_off_a_slide(tmp_path):
    body = "".join(explanation.latex() for explanation in long_ones())
    assert body.isascii()
    slide = r"\documentclass[11pt]{article}\usepackage{amsmath,graphicx}\textwidth=108mm"
    (tmp_path / "a.tex").write_text(rf"{slide}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "a.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert run.returncode == 0, run.stdout[-1500:].decode(errors="replace")
    assert re.findall(rb"Overfull \\hbox.*", run.stdout) == []


def test_markdown_changes_nothing_between_dollar_signs():
    label = Value([[0.0, 1.0], [2.0, 3.0]], "a_b & {c} <#%$>")
    pieces = []
    for explanation in [*long_ones(), mg.explain(mg.relu(label).sum())]:
        pieces += re.findall(r"(?<!\\)\$+([^$]+)\$+", explanation.markdown())
    assert len(pieces) > 100
    for maths in pieces:
        assert not re.search(rf"\\[{re.escape(string.punctuation)}]", maths)  # an escape
        assert not re.search(r"[<>*`|]|(?<![\w])_\S", maths)  # HTML, code, a cell or emphasis
