"""A formula is read as its writer meant it, or refused with the cause."""

import math

import numpy as np
import pytest

from minigrad import ops
from minigrad.cli.formulas import TypedFormula
from minigrad.cli.functions import function, function_names
from minigrad.cli.tokens import FormulaError, Source
from minigrad.ops.op import Op

GIVEN = """
x = 0.7; z = 1.3; w = 2; a = 1; b = -3
u = [1, 5]; v = [2, 3]; c = [[1], [2]]; A = [[1, 2], [3, 4]]; X = [[1, 2], [3, 4], [5, 6]]
"""
x, z = 0.7, 1.3


def read(text):
    """The numbers of r, which is the last statement unless the text sets it."""
    *earlier, last = text.split("; ")
    text = text if "r = " in text else "; ".join([*earlier, f"r = {last}"])
    return TypedFormula(Source(f"{text}\n{GIVEN}", "the formula"))["r"].data


AS_MEANT = {
    # Lists as NumPy prints them
    "[0.5 -0.3]": [0.5, -0.3],
    "[ 1.  +2. -3.e-1]": [1, 2, -0.3],
    "[[1 -2],[3 -4]]": [[1, -2], [3, -4]],
    "[[1]\n [0]]": [[1], [0]],
    "[1\n-2]": [1, -2],
    "u + [0.5 -0.3]": [1.5, 4.7],
    "np.array([1., 2.])": [1, 2],
    "[1 - 2, w x]": [-1, 1.4],
    "-[a ln x + (1 - w) ln(1 - x)]": math.log(0.3 / 0.7),
    # Numbers
    "1e–3": 0.001,
    "1e‐3 + 1E—3": 0.002,
    "1×10⁻³ + 1×10^-3": 0.002,
    "10 - 3": 7,
    "x^1⁄2": x**0.5,
    "x^2 z": x**2 * z,
    "PI + Pi": 2 * math.pi,
    # Equation numbers
    "½(x − a)²    (3)": 0.045,
    "x + 2\t(3.1)": 2.7,
    "exp(x)   [1]": math.exp(x),
    "x + 2, (3)": 2.7,
    "sin   (3)": math.sin(3),
    # Functions without brackets
    "ln|b|": math.log(3),
    "ln|b|/2": math.log(3) / 2,
    "sin x/cos x": math.tan(x),
    "ln x/ln 2": math.log2(x),
    "sin x · cos x": math.sin(x) * math.cos(x),
    "ln cosh(x) + exp -x": math.log(math.cosh(x)) + math.exp(-x),
    "ln(x)²": math.log(x) ** 2,
    "√2·x": math.sqrt(2) * x,
    "³√x + ∜x": x ** (1 / 3) + x**0.25,
    "w ³√x": 2 * x ** (1 / 3),
    "w²√x": 4 * x**0.5,
    # Sums
    "½Σ(u − v)² + 1": 3.5,
    "Σ u*v": 17,
    "∑u - Σv^-1": 6 - 5 / 6,
    "Sigma(u)": 6,
    "sum(u)^2": 36,
    "(mean(u - v))²": 0.25,
    # Powers
    "e⁻ˣ²": math.exp(-x * x),
    "eˣᶻ": math.exp(x * z),
    "net = 2x; eⁿᵉᵗ": math.exp(1.4),
    "e^-x/(1 + e^-x)^2": math.exp(-x) / (1 + math.exp(-x)) ** 2,
    "e^-w * x + e**-w*x": 2 * math.exp(-2) * x,
    "x^3/3 + x^-2*w": x**3 / 3 + 2 / x**2,
    "x⁽ⁱ⁾ = 5; 2x⁽ⁱ⁾": 10,
    # Comparisons are 0 or 1
    "(w > 0) + (w > 1)": 2,
    "(w > 0) - (w > 5)": 1,
    "(u > 0)@(v > 1)": 2,
    "exp(w > 0)": math.e,
    # A name before a bracket
    "f(x) = x^2; f²(x) + f{x}": x**4 + x**2,
    "y = x^2; y(1 - y) + w(x + 1) + y(a + 1)": 0.49 * 0.51 + 3.4 + 0.98,
    # Linear algebra
    "inv(A)@u": [3, -1],
    "A^T@u": [16, 22],
    "A**2@u": [21, 89],
    "sum(A²) + sum((A - 1)^2)": 44,
    "X²": [[1, 4], [9, 16], [25, 36]],
    "uᵀ@A@u": 126,
    "A⊙u": [[1, 10], [3, 20]],
    "softmax(c)": [[1 / (1 + math.e)], [math.e / (1 + math.e)]],
    # Bars
    "||u||² + ‖v‖²": 39,
    "sum(|u|) + mean(|u - v|)": 7.5,
    "|a - 2|b||": 5,
    "|b|x + |b||b|": 11.1,
}


@pytest.mark.parametrize("text", AS_MEANT)
def test_read_as_meant(text):
    np.testing.assert_allclose(read(text), np.array(AS_MEANT[text], float), 1e-12, strict=True)


REFUSED = {
    "commas between entries": ["[a -b]", "[a b]", "[1 pi]", "[1 (2)]", "[1, 2 -3]", "u+[a b]"],
    "each row": ["[1 2;3 4]"],
    "two numbers": ["(1 -2)", "1 -2"],
    "no spaces": ["1e -3", "1 e-3", "1e- 3"],
    "power of ten": ["1×10-3", "10−3", "2×10-3*x"],
    "thousands": ["[1,000]", "[1 000]"],
    "point on the line": ["0·5", "3·5x"],
    "too small": ["1e-400"],
    "numbers the equation": ["x + 2 (3)", "x²   (2a)"],
    "argument of sin": ["sin 2*pi*x", "sin 2·x", "sin w·x", "sin (x)^2", "sin x/2", "sin cos x"],
    "argument of Σ": ["Σ(u)²"],
    "two ways": ["e^-w·x", "e^-w*x", "e^-x^2/2", "x^1/2", "x^-1/2", "e^-(x)(z)", "2³√x"],
    r"mean\(\(a - b\)": ["mean(u-v)²"],
    "power of a power": ["x²^3"],
    "index, not a power": ["(x)⁽²⁾", "w¹"],
    "number of a layer": ["w^[2]"],
    "has no value": ["x⁽ⁱ⁾", "x^T"],
    "not a function": [f"f = x^2; f({inside})" for inside in ("x+1", "2x", "-x", "-1")],
    "is a variable": ["g = x + 1; f = g^2; f(2x)"],
    "other arguments": ["f(x) = x^2; f x", "f(x) = x^2; f²(z)"],
    "one of your variables": ["e = x - a; 1/(1 + e⁻ᶻ)", "T = 2; A^T"],
    r"inv\(A\)": ["A⁻¹@u", "A^-1@u", "A²@u", "A^2", "A^0", "sum(A^-1)", "A^(2)", "(A + 1)²@u"],
    "matrix exponential": ["e^A"],
    "solve": ["u/A"],
    "write @": ["A*u", "uᵀ*A*u", "uᵀ*u", "A*c"],
    "outer": ["u@uᵀ", "u*u.T"],
    "a column": ["A@c + u", "sum((c - u)^2)", "max(c, u)"],
    "norm": ["|u|", "|A|", "u/|u|"],
    "which bars": ["|2|a|-3|"],
    "one - for a minus": ["2*x -- z"],
    "n − 1": ["torch.std(u)"],
    "an axis": ["np.max(u, 0)"],
    "compose": ["x∘z"],
}


@pytest.mark.parametrize(("cause", "text"), [(c, t) for c, texts in REFUSED.items() for t in texts])
def test_refused_with_the_cause(cause, text):
    with pytest.raises(FormulaError, match=cause):
        read(text)


def test_two_results_are_not_chosen_between():
    formula = TypedFormula(Source("E = (y - t)^2; y = w*x; a = 2*y", "f"), "w=1 x=2 t=5")
    with pytest.raises(FormulaError, match="both E and a"):
        formula.result()
    assert formula.result("E").item() == 9


def test_an_op_that_is_exported_can_be_typed(monkeypatch):
    def cube_root(x):
        return np.cbrt(x)

    made = Op(cube_root, (lambda g, y, x: g / (3 * y * y),), elementwise=True)
    monkeypatch.setattr(ops, "cube_root", made, raising=False)
    monkeypatch.setattr(ops, "__all__", [*ops.__all__, "cube_root"])
    assert read("Cube_Root(8a)") == 2 and "cube_root" in function_names()


@pytest.mark.parametrize("arguments", ["x", "u", "A", "u, 100000", "A, u", "u, v, 100000"])
def test_every_function_gives_small_numbers_or_a_message(arguments):
    sizes = []
    for name in function_names():
        if arguments.count(",") + 1 in function(name):
            try:
                sizes.append(np.size(read(f"{name}({arguments})")))
            except FormulaError as error:
                assert "limit" not in str(error), "it was computed before it was refused"
    assert sizes and max(sizes) <= 1000
    assert not function("dropout") and not function("reshape")
