"""The JavaScript's arithmetic and its writing of numbers, against NumPy's, SciPy's and Python's."""

import itertools
import re

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value
from minigrad.compiler.program.instructions import ufunc_named
from minigrad.study.maths.digits import update
from minigrad.study.maths.text import number
from minigrad.study.page.live.programs import UFUNCS
from minigrad.study.page.player import _joined

EDGES = [0.0, -0.0, 1, -1, 0.5, -2.5, 3.5, 2, 0.1, 1e-9, 7.3, -26.1, 800, np.inf, -np.inf, np.nan]


@pytest.fixture(scope="module")
def js(browser):
    page = browser.new_page()
    included = set()
    page.add_script_tag(content="".join(_joined(x, included) for x in ("machine.js", "format.js")))
    yield page.evaluate
    page.close()


def test_each_ufunc_gives_what_numpy_gives(js):
    assert set(js("Object.keys(UFUNCS)")) == UFUNCS
    for name in sorted(UFUNCS - {"copy", "where"}):
        ufunc = ufunc_named(name)
        given = [False, True] if re.match("invert|bitwise", name) else EDGES
        cases = np.array(list(itertools.product(given, repeat=ufunc.nin)))
        found = js(
            "([name, all]) => all.map(x => UFUNCS[name](...x))", [name, (cases * 1.0).tolist()]
        )
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(found, ufunc(*cases.T) * 1.0, 1e-12, 1e-15, err_msg=name)


def test_numbers_are_written_as_python_writes_them(js):
    rng = np.random.default_rng(0)
    halves = [n / 2**k * scale for n in range(1, 40, 2) for k in range(8) for scale in (1, 1000)]
    nines = [10.0**k * share for k in range(-7, 18) for share in (1, 0.99995, 0.9999999, 0.95)]
    random = rng.normal(size=400) * 10.0 ** rng.integers(-12, 20, 400)
    cases = [*map(float, [*EDGES, *halves, *nines, *random]), 5e-324, 1.7976931348623157e308]
    for digits in 1, 2, 3, 4, 6, 9, 15, 16, 17:
        found = js("([all, digits]) => all.map(x => numberText(x, digits))", [cases, digits])
        assert found == [number(x, digits) for x in cases]


def test_typed_numbers(js):
    typed = [" 2 ", "−0.5", "+.5", "1e-3", "2.", "-inf", "∞", "1,5", "0x10", "", "1 2", "2+2"]
    assert js("all => all.map(parsed)", typed) == [
        2,
        -0.5,
        0.5,
        1e-3,
        2,
        -np.inf,
        np.inf,
        *[None] * 5,
    ]


@pytest.mark.parametrize(
    ("w", "slope", "rate"), [(1.00004, 0.001, 0.01), (0.100001, 1, 0.1), (-3, -7 / 3, 2)]
)
def test_an_update_is_worked_as_explain_works_it(opened, w, slope, rate):
    weight = Value(w, "w")
    page = opened(mg.draw((weight * slope).named("E")).player().html, f"#rate={rate}")
    page.click("#update")
    numbers, new = update(w, rate, slope)
    assert page.inner_text("#update-lines").splitlines() == [
        "w ← w − α·∂E/∂w",
        f"= {numbers} = {new}",
    ]
