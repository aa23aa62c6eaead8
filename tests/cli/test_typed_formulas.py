"""Typed formulas give the numbers that Python's own maths gives, or say where the fault is."""

import math
import random

import numpy as np
import pytest

import minigrad as mg
from minigrad.cli.formulas import TypedFormula
from minigrad.cli.tokens import FormulaError, Source


def read(text, values=""):
    return TypedFormula(Source(text, "the formula"), values)


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


SPELLINGS = {
    "x^2 + x**3": lambda x: x**2 + x**3,
    "3·x − 2×x ÷ 5 – 1": lambda x: 3 * x - 2 * x / 5 - 1,
    "x² + x⁻¹ + x¹⁰ + 2ˣ": lambda x: x**2 + 1 / x + x**10 + 2**x,
    "-x^2": lambda x: -(x**2),
    "2^-x^2": lambda x: 2 ** -(x**2),
    "1/(1 + e^-x)": sigmoid,
    "1/(1 + e⁻ˣ)": sigmoid,
    "1/(1 + e^{-x})": sigmoid,
    "σ(x)": sigmoid,
    "sigma(x)": sigmoid,
    "SIGMOID(x) + ReLU(x) + Tanh(x)": lambda x: sigmoid(x) + x + math.tanh(x),
    "ln(x) + log(x) + log₂(x) + log10(x)": lambda x: math.log(x * x) + math.log2(x) + math.log10(x),
    "2x + 3x² + 2(x + 1)(x − 1)": lambda x: 2 * x + 3 * x * x + 2 * (x * x - 1),
    "−[x + 1] + ½[x − 1]² + [x + 1]·[x + 2]": lambda x: (x + 1) ** 2 + (x - 1) ** 2 / 2,
    "(2*[[x/2], [x/4]])[1, 0]": lambda x: x / 2,
    "x(1 − x)": lambda x: x * (1 - x),
    "½(x − 1)²": lambda x: (x - 1) ** 2 / 2,
    "(1/2)x + x^(2)x + x²x": lambda x: x / 2 + 2 * x**3,
    "2π x + pi(x + 1)": lambda x: 2 * math.pi * x + math.pi * (x + 1),
    "2e-3x + 2e^x + 1E2 + .5 + 007": lambda x: 0.002 * x + 2 * math.exp(x) + 107.5,
    "1e−2·x": lambda x: x / 100,
    "sin x cos x + ln x": lambda x: math.sin(x) * math.cos(x) + math.log(x),
    "√x + √(x + 1)": lambda x: math.sqrt(x) + math.sqrt(x + 1),
    "|x − 2| + 2|x|": lambda x: abs(x - 2) + 2 * x,
    "||x| − 3|": lambda x: 3 - x,
    "max(x, 0) + min(0,x) + clip(x, 0,1)": lambda x: 2 * x,
    "where(x ≥ 1, x, x^3)": lambda x: x**3,
    "np.exp(x) * math.sin(x)": lambda x: math.exp(x) * math.sin(x),
    "𝑥² ＋ （x）\u00a0+\u200b 1": lambda x: x * x + x + 1,
    "f(x) = x^2; g = f(x) + 1": lambda x: x * x + 1,
    "lambda = 2; in = 3; λ*in*x": lambda x: 6 * x,
    "e = 3x; y = e^2": lambda x: 9 * x * x,
    "E = y², y = 3u, u = x + 1": lambda x: 9 * (x + 1) ** 2,
    "y = x; ŷ = y; y' = ŷ; W⁽¹⁾ = 2y′; W⁽¹⁾²": lambda x: 4 * x * x,
    "# a comment; z = 1\n\ny := 2x +\n  1  # more\n  + x\nz = (y\n - 1);": lambda x: 3 * x,
    "v = [x, 2x]; M = [[1, 2], [3, 4]]; (Mᵀ @ v)[1] + Σ(v)": lambda x: 13 * x,
}


@pytest.mark.parametrize("text", SPELLINGS)
def test_spellings(text):
    formula, f = read(text, "x=0.7"), SPELLINGS[text]
    root = formula.result()
    root.backward()
    assert root.item() == pytest.approx(f(0.7), rel=1e-12)
    assert formula["x"].grad == pytest.approx((f(0.7 + 1e-6) - f(0.7 - 1e-6)) / 2e-6, rel=1e-6)


def test_a_formula_pasted_from_a_paper():
    formula = read("y = ln x₁ + x₁x₂ − sin x₂", "x1=2 x2 = 5")
    formula.result().backward()
    assert formula["y"].item() == pytest.approx(11.652, abs=1e-3)
    assert (formula["x1"].grad, formula["x₂"].grad) == pytest.approx((5.5, 1.716), abs=1e-3)
    assert formula["x1"].label == "x₁"


def test_values_replace_numbers_and_may_be_formulas():
    formula = read("θ = 1\nk = 2\ny = k*sin(θ) + sum(v)", "theta=pi/2, v=[1, -2,  .5]")
    assert formula.result().item() == pytest.approx(1.5)


def test_statements_run_in_the_order_written():
    formula = read("a = 2u; b = 3v; c = a + b", "v=1 u=1")
    assert [node.label for node in mg.walk(formula.result()) if node.op] == ["a", "b", "c"]


FAULTS = [  # formula, values, part of the message, what is underlined
    ("y = x +", "x=1", "missing after", "+"),
    ("y = x * * 2", "x=1", "missing before", "*"),
    ("y = (x", "x=1", "never closed", "("),
    ("y = (x\nz = y)", "x=1", "never closed", "("),
    ("y = x)", "x=1", "closes nothing", ")"),
    ("y = (x]", "x=1", "does not match", "]"),
    ("y = w*x", "x=1", "w has no value", "w"),
    ("y = wx", "x=1 w=1", "write w*x", "wx"),
    ("y = sigmod(x)", "x=1", "did you mean sigmoid", "sigmod"),
    ("y = 0,5*x", "x=1", "0.5, not 0,5", "0,5*x"),
    ("y = x^2", "x=0,5", "0.5, not 0,5", "0,5"),
    ("y = x^2", "x=1,000.5", "thousands", "1,000.5"),
    ("y = exp(0,5*x)", "x=1", "0.5, not 0,5", "exp(0,5*x)"),
    ("y = sum(x)", "x=[0,5, 1,5]", "decimal commas", "[0,5, 1,5]"),
    ("y = 1 000*x", "x=1", "operator is missing", "000"),
    ("y = 2½x", "x=1", "operator is missing", "½"),
    ("y = 1/2x", "x=1", "two ways", "1/2x"),
    ("y = 3*e^2x", "x=1", "two ways", "3*e^2x"),
    ("y = e^-2x", "x=1", "two ways", "e^-2x"),
    ("y = sin 2x", "x=1", "put it in brackets", "sin 2x"),
    ("y = sin x^2", "x=1", "put it in brackets", "sin x^"),
    ("y = sin²(x)", "x=1", "sin(x)^2", "sin²"),
    ("y = x^2; z = y(x)", "x=1", "not a function", "y(x)"),
    ("f(x) = x^2; y = f(2)", "x=1", "other arguments", "f"),
    ("σ = 2x; y = σ(σ)", "x=1", "rename", "σ"),
    ("y = w·x", "w=[1,2] x=[3,4]", "write @", "w·x"),
    ("y = w + x", "w=[1,2] x=[3,4,5]", "(2,) and (3,)", "w + x"),
    ("y = 2x", "x=[1,2]", "sum() or mean()", "2x"),
    ("y = x[2]", "x=[1,2]", "out of bounds", "x[2]"),
    ("y = 2x\n- 1", "x=1", "line above", "-"),
    ("y = 2x; y = 3y", "x=1", "set twice", "y"),
    ("y = z; z = y + x", "x=1", "depends on itself", "z"),
    ("y = 2x", "x=1 X=2", "does not use X", "X"),
    ("y = 2x", "x=1 y=2", "takes no value", "y"),
    ("y = 2x", "x", "as in x = 2", "x"),
    ("y = 2x", "x=", "must follow", "="),
    ("y = z = x", "x=1", "one =", "="),
    ("2y = x", "x=1", "single name", "2y ="),
    ("y = 1e999x", "x=1", "too large", "1e999"),
    ("y = 2 + 3", "", "not computed from", "2 + 3"),
    ("Neuron\nw = 1\ny = w*x", "x=1", "comment begins", "Neuron"),
    (r"y = \frac{x}{2}", "x=1", "LaTeX", "\\"),
    ("y = x\x1b[2J", "x=1", "no meaning", " "),
    ("__import__('os').getcwd()", "", "quotation", "'"),
    ("x.__class__", "x=1", "no meaning", "."),
    ("eval(x)", "x=1", "not a known function", "eval"),
    ("y = max(*x)", "x=1", "missing", "*x"),
    ("y = max(**x)", "x=1", "missing", "max(**x)"),
]


@pytest.mark.parametrize(("text", "values", "cause", "place"), FAULTS)
def test_faults_show_their_cause_and_place(text, values, cause, place):
    with pytest.raises(FormulaError) as caught:
        read(text, values).result()
    first, *_, quoted, marks = str(caught.value).split("\n")
    assert cause in first
    assert quoted[marks.index("^") : len(marks)] == place


@pytest.mark.parametrize(
    "text",
    [
        "y = x" + " " * 100_000,
        "(" * 51 + "x" + ")" * 51,
        "x" + "+x" * 500,
        "-" * 5000 + "x",
        "x" + "²" * 400,
        "v = [" + "x," * 100 + "]; sum([v, v, v, v, v, v, v, v, v, v, v])",
        "v = [" + "x," * 400 + "]; sum(clip(v, [v]ᵀ, [[v]]ᵀ))",
        "v = [" + "x," * 400 + "];" + "".join(f"{a} = {'-' * 900}v;" for a in "abc"),
    ],
    ids=len,
)
def test_limits(text):
    with pytest.raises(FormulaError, match="limit") as caught:
        read(text, "x=1")
    assert len(str(caught.value)) < 500


def test_formulas_just_inside_the_limits():
    assert read("(" * 50 + "x" + ")" * 50, "x=2").result().item() == 2
    assert read("x" + "+x" * 499, "x=2").result().item() == 1000
    chain = "\n".join(f"a{i + 1}=a{i}+1" for i in reversed(range(3000)))
    assert read(chain, "a0=0").result().item() == 3000
    assert read("x + 9^9^9^9 + 1/0", "x=1").result().item() == math.inf


def test_random_expressions_agree_with_python():
    rng = random.Random(0)

    def expression(depth):
        """One expression, as it might be typed and as Python."""
        if depth == 0:
            atom = rng.choice(["x", "y", "2", "0.5"])
            return atom, atom
        (a, p), (b, q) = expression(depth - 1), expression(rng.randrange(depth))
        return rng.choice(
            [
                (f"{a} + {b}", f"{p} + {q}"),
                (f"{a} − {b}", f"{p} - {q}"),
                (f"{a} · {b}", f"{p}*{q}"),
                (f"(({a})({b}))", f"(({p})*({q}))"),
                (f"{a}/(1 + ({b})²)", f"{p}/(1 + ({q})**2)"),
                (f"(-({a})^2)", f"(-({p})**2)"),
                (f"TANH({a})", f"tanh({p})"),
                (f"|({a})|", f"abs({p})"),
            ]
        )

    for _ in range(150):
        typed, python = expression(4)
        expected = eval(python, {"x": 0.3, "y": -1.2, "tanh": math.tanh})
        assert read(f"f = {typed} + 0*x*y", "x=.3 y=-1.2")["f"].item() == pytest.approx(expected)


SYMBOLS = """x x y w v M e π σ 1 2 0 .5 1e3 ½ + + - * / ^ ** @ · − ² ⁻¹ ˣ ⁽ ᵀ .T ₁ ' ( ( ) ) [ ]
    { } | , ; = < == √ sin ln max( where( sum( dot( softmax( f( # \\ . ! 权 ٣ ⑤ \0 \ud800"""
PIECES = [*SYMBOLS.split(), *" \n\t\r"]


def garbled(rng):
    """Noise, or a good formula with a few slips."""
    if rng.random() < 0.3:
        return "".join(rng.choices(PIECES, k=rng.randint(1, 12)))
    text = rng.choice(list(SPELLINGS))
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *PIECES]) + text[at + rng.randrange(3) :]
    return text


def test_garbled_formulas_work_or_are_refused():
    rng, outcomes = random.Random(0), []
    for _ in range(1500):
        try:
            root = read(f"{garbled(rng)}\nx = 0.7; w = 2").result()
        except FormulaError:
            outcomes.append(False)
        else:
            root.backward()
            outcomes.append(True)
    assert 0.03 < np.mean(outcomes) < 0.9
