"""Worksheets, answered as learners answer them."""

import math
from fractions import Fraction

import numpy as np
import pytest
from learners import by_hand, neuron

import minigrad as mg
from minigrad import Value

RANDOM_NEURONS = np.random.default_rng(0).normal(size=(30, 4)).round(2)


def verdict(sheet, name, answer, **earlier):
    (question,) = [q for q in sheet.questions if q.name.replace("∂", "d") == name]
    return sheet.check({**earlier, name: answer}).verdicts[question.number]


def sheet_whose_first_answer_is(value):
    x = Value(value)
    y = x * 1
    return mg.worksheet((y * 1).sum(), lr=None)


def test_the_precision_that_the_sheet_states_passes():
    for numbers in RANDOM_NEURONS:
        sheet, answers = neuron(*numbers), by_hand(".4f", *numbers)
        assert "Work to 4 decimal places" in str(sheet)
        assert sheet.check(answers).score == 1
        assert sheet.check({name: float(text) for name, text in answers.items()}).score == 1
        assert sheet.check([round(q.answer, 4) for q in sheet.questions]).score == 1


@pytest.mark.parametrize("style", ["#.5g", "#.8g", "#.17g", ".6f"])
def test_more_digits_pass(style):
    for numbers in RANDOM_NEURONS[:8]:
        assert neuron(*numbers).check(by_hand(style, *numbers)).score == 1


@pytest.mark.parametrize("style", ["#.2g", "#.3g"])
def test_fewer_digits_pass_where_they_spoil_nothing(style):
    assert neuron().check(by_hand(style)).score == 1


def test_a_sheet_of_tiny_numbers_asks_for_more_places():
    x = Value(1e-7)
    y = x * x
    assert "Work to 14 decimal" in str(mg.worksheet(y))
    assert verdict(mg.worksheet(y), "y", 0) == "wrong"
    assert verdict(mg.worksheet(y), "y", "1e-14") == "right"


def test_what_the_arithmetic_leaves_of_a_zero_is_zero():
    x = Value(np.float32(0.1))
    y = x * 3 - 0.3 + x * x - 0.01
    assert verdict(mg.worksheet(y), "y", 0) == "right"
    x = Value(math.pi)
    y = mg.sin(x)
    assert {verdict(mg.worksheet(y), "y", answer) for answer in (0, 2.65e-6)} == {"right"}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (1.96, "right"),
        ("1.9600", "right"),
        (2, "wrong"),
        ("2.0", "wrong"),
        (2.04, "wrong"),
        (1.95, "wrong"),
        (1.97, "wrong"),
        (1.9, "wrong"),
        (1.6, "wrong"),
    ],
)
def test_an_update_is_judged_by_its_change(answer, expected):
    w = Value(2.0)
    E = 0.4 * w
    assert verdict(mg.worksheet(E), "new w", answer) == expected


def test_an_update_after_a_slip_is_judged_by_its_change():
    w = Value(2.0)
    E = 0.4 * w
    slip = {"dE/dw": -0.4}
    assert verdict(mg.worksheet(E), "new w", 2.0, **slip) == "wrong"
    assert verdict(mg.worksheet(E), "new w", 2.04, **slip) == "follows"


def test_no_step_and_a_step_uphill_are_wrong():
    judged = 0
    for w, *others in RANDOM_NEURONS:
        sheet = neuron(w, *others)
        new = float(by_hand(".17g", w, *others)["new w"])
        if abs(new - w) > 1e-4:  # it shows in the fourth decimal place
            judged += 1
            assert verdict(sheet, "new w", w) == "wrong"
            assert verdict(sheet, "new w", round(2 * w - new, 4)) == "wrong"
            assert verdict(sheet, "new w", f"{2 * w - new:.2g}") == "wrong" or abs(new - w) > 0.01
    assert judged > 25


def test_zeros_do_not_follow():
    for numbers in RANDOM_NEURONS:
        marks = neuron(*numbers).check([0] * 12)
        assert "follows" not in marks.verdicts.values() and marks.score < 0.2


def line_fit(w, t):
    w, t = Value(w), mg.constant(t)
    y = w * 1
    E = (y - t) ** 2 / 2
    return mg.worksheet(E)


def test_rounding_that_loses_the_exercise_is_wrong():
    marks = line_fit(1.04, 1.0).check([1, 0, 0, 1, 0, 1])
    assert marks.first_wrong.name == "E" and marks.score < 0.7
    assert "rounded too far" in str(marks)
    assert verdict(line_fit(1.04, 1.02), "dE/dy", -0.013, y="1.0") == "wrong"


@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        (101, [101, 100], [102, 99]),
        (108, [108, 110], [107, 109]),
        (1234, [1200, 1230, "1.2e3", "1200", 1234.0], [1000, 1300, 1235]),
        (0.62246, ["31/50", "0.6225/1", Fraction(31, 50), 0.621, 0.62], [0.6, 0.63, "5/8", 0.625]),
        (0.00124, [0.0012, "1.24e-3"], [0, 0.001, 0.0014]),
    ],
)
def test_roundings(value, right, wrong):
    sheet = sheet_whose_first_answer_is(value)
    verdicts = [verdict(sheet, "y", answer) for answer in right + wrong]
    assert verdicts == ["right"] * len(right) + ["wrong"] * len(wrong)


@pytest.mark.parametrize("name", by_hand(".4f"))
def test_an_error_of_two_percent_is_found_where_it_was_made(name):
    marks = neuron().check(by_hand("#.4g", slips={name: float(by_hand("#.4g")[name]) * 1.02}))
    assert not marks and marks.first_wrong.name.replace("∂", "d") == name
    assert list(marks.verdicts.values()).count("wrong") == 1


def test_the_report_names_the_step_and_its_rule():
    marks = neuron().check(by_hand("#.3g", slips={"dy/dz": 0.3}))
    assert "first wrong step is 5, ∂y/∂z: you wrote 0.3." in str(marks)
    assert "∂y/∂z = y(1 − y)" in str(marks) and "0.235" not in str(marks)
    assert "earlier mistake: 6, 8, 10, 11, 12" in str(marks)
    assert marks.score == (6 + 5 / 2) / 12


@pytest.mark.parametrize(
    ("answers", "hint"),
    [
        ({"dE/dy": 0.38}, "sign"),
        ({"dE/dy": -0.755}, "2 times too large"),
        ({"dE/dz": 0.235}, "upstream gradient"),
        ({"dE/dw": -0.0887}, "local derivative, ∂z/∂w"),
        ({"new w": 0.487}, "subtracted"),
        ({"new w": 0.633}, "learning rate"),
        ({"new w": 0.5}, "old weight"),
        ({"y": 0.6}, "two significant digits"),
        ({"y": [1, 2]}, "shape"),
    ],
)
def test_usual_slips(answers, hint):
    assert hint in str(neuron().check(answers))


@pytest.mark.parametrize(("value", "answer"), [(0.38, 0), (0.071, "0"), (0.6031, "0.600")])
def test_no_hint_on_digits_where_they_are_not_the_fault(value, answer):
    marks = sheet_whose_first_answer_is(value).check({"y": answer})
    assert marks.verdicts[1] == "wrong" and "digits" not in str(marks)


SPELLINGS = [
    (-0.3775, ["≈ -0.38", "–0.38", "-0.38.", "-3.8×10^-1", "−3.8 × 10⁻¹", "-(0.38)", "- 0.38"]),
    (-0.3775, ["y − t = −0.38", "**-0.38**", "`-0.38`", r"$-3.8\times10^{-1}$", "-0,38", "~-.38"]),
    (-0.3775, ["..-0.38....", "-0.3775 ≈ -0.38", "-3.8E-1", "(-0.38)", r"\-0.38", "－0.38"]),
    (0.5, ["½", r"\frac{1}{2}", "(1)/(2)", "0.5…", "5e–1", "[0.5]", "0.5 ✓", "+.5", "1 / 2"]),
    ([2.0, -4.0], ["[2, - 4]", "[4/2, -8 / 2]", "z0 = 2, z1 = -4", "[ 2. -4.]", "(2; -4)"]),
    ([5.0, 11.0], ["[5, 11]ᵀ", "[5, 11]^T", "5 11", "[[5], [11]]", r"\[5,11\]", (5, 11)]),
    ([[5.0], [11.0]], ["[5, 11]", "[5; 11]", "[[5, 11]]ᵀ", [5, Value(11)], Value([[5], [11]])]),
    (
        [[1.0, 2, 3], [4, 5, 6]],
        [
            "[1 2 3; 4 5 6]",
            "[1,2,3]<br>[4,5,6]",
            "1 2 3 4 5 6",
            "[[1. 2. 3.]\n [4. 5. 6.]]",
            r"$\begin{bmatrix} 1 & 2 & 3 \\ 4 & 5 & 6 \end{bmatrix}$",
            "[[1,4],[2,5],[3,6]].T",
        ],
    ),
]


@pytest.mark.parametrize(("value", "answer"), [(v, a) for v, answers in SPELLINGS for a in answers])
def test_ways_to_write_an_answer(value, answer):
    assert verdict(sheet_whose_first_answer_is(value), "y", answer) == "right"


@pytest.mark.parametrize(
    "answer",
    [
        "?",
        "0.75-0.25",
        "0.75 - 0.25",
        "50%",
        "1,234",
        "1/0",
        "x",
        "1½",
        "2²",
        "[]",
        {},
        "1" * 10**5,
    ],
    ids=lambda answer: str(answer)[:12],
)
def test_an_answer_that_cannot_be_read_spoils_no_other(answer):
    marks = neuron().check({"z": answer, "y": 0.62})
    assert (marks.verdicts[1], marks.verdicts[2]) == ("unread", "right")
    assert not marks and "Answer 1, " in str(marks)


def test_the_shape_of_an_answer_counts():
    sheet = sheet_whose_first_answer_is([[1.0, 2, 3], [4, 5, 6]])
    assert verdict(sheet, "y", "[[1,2],[3,4],[5,6]]") == "wrong"
    assert verdict(sheet, "y", "[[1,2,3,4],[5,6]]") == "unread"
    assert verdict(sheet_whose_first_answer_is([[5.0], [11]]), "y", "[[5, 11]]") == "wrong"
    assert verdict(sheet_whose_first_answer_is([0.5, 1.5]), "y", "[0,5 1,5]") == "unread"


def test_a_local_derivative_may_be_a_jacobian():
    a, b = Value([0.5, -1.0]), Value([1.0, 2.0])
    z = a + b
    h = mg.tanh(z)
    sheet = mg.worksheet((h**2).sum())
    for answer in np.eye(2), "[[1, 0], [0, 1]]", "I", 1, [1, 1]:
        assert verdict(sheet, "dz/db", answer) == "right"
    for answer in np.ones((2, 2)), "2I", np.eye(3), [[1, 0], [0, 2]]:
        assert verdict(sheet, "dz/db", answer) == "wrong"
    assert verdict(sheet, "dh/dz", np.diag(1 - np.tanh([1.5, 1]) ** 2)) == "right"
    assert verdict(sheet, "dh/dz", "diag(0.18, 0.42)") == "right"
    assert verdict(sheet, "dh/dz", 0.18) == "wrong"


def test_blanks_and_bad_keys():
    sheet = neuron()
    assert sheet.check([0.5, None, ""]).verdicts[2] == "blank"
    assert not sheet.check({}) and not sheet.check({"y": math.nan})
    with pytest.raises(ValueError, match="no question 'q'"):
        sheet.check({"q": 1})
    with pytest.raises(ValueError, match="twice"):
        sheet.check({"y": 1, 2: 1})


def squared():
    x = Value(3.0)
    y = x**2
    return mg.worksheet(y)


def test_a_row_of_a_table_is_read_by_its_labels():
    pandas = pytest.importorskip("pandas")
    row = pandas.Series({"x_new": 2.4, "dy/dx": np.nan, "y": 9})
    assert squared().check(row).verdicts == {1: "right", 2: "blank", 3: "right"}
    assert squared().check(pandas.Series([9, 6, 2.4])).score == 1


def test_dots_are_a_blank():
    assert squared().check({1: 9, 2: ...}).verdicts == {1: "right", 2: "blank", 3: "blank"}


def test_a_sheet_may_be_a_path_or_an_open_file(tmp_path):
    sheet, path = squared(), tmp_path / "ada.md"
    path.write_text(sheet.key.markdown(), encoding="utf-8")
    with path.open(encoding="utf-8") as file:
        assert sheet.check(path).score == sheet.check(file).score == 1
    with pytest.raises(TypeError, match="text of a Markdown sheet"):
        sheet.check(path.read_bytes())
