"""Worksheets that ask for tangents."""

import math

import numpy as np
import pytest
from learners import filled_in

import minigrad as mg
from minigrad import Value


def baydin(**options):
    x1, x2 = Value(2.0), Value(5.0)
    v1 = mg.log(x1)
    v2 = x1 * x2
    v3 = mg.sin(x2)
    v4 = v1 + v2
    y = v4 - v3
    return mg.worksheet(y, x1 if options.pop("one", True) else None, **options)


VALUES = [0.693, 10, -0.959, 10.693, 11.652]


def test_the_published_table_of_tangents():
    sheet = baydin(mode="forward")
    assert [q.kind for q in sheet.questions] == ["value"] * 5 + ["tangent"] * 4 + ["update"]
    assert sheet.check([*VALUES, 0.5, 5, 5.5, 5.5, 1.45]).score == 1
    assert str(sheet.check({"ẏ": 5.5, "v2_dot": 5, "dv1/dx1": 0.5})).startswith("3 of")
    assert "5.5" in str(sheet.key) and "5.5" not in str(sheet) + sheet.picture.source


def test_a_wrong_tangent_is_followed_to_the_update():
    marks = baydin(mode="forward").check([*VALUES, 0.5, 5, 0.5, 0.5, 1.95])
    assert list(marks.verdicts.values())[7:] == ["wrong", "follows", "follows"]
    assert "Forward mode: " in str(marks) and "adds a term" in str(marks)


def test_each_input_takes_a_sweep_and_both_modes_agree():
    sheet = baydin(one=False, mode="both", lr=None)
    slope = 2 - math.cos(5)
    marks = sheet.check({"ẏ (for x1)": 5.5, "y_dot (for x2)": slope, "dy/dx2": slope})
    assert marks and str(marks).startswith("3 of")
    answers = [round(float(question.answer), 4) for question in sheet.questions]
    assert sheet.check(filled_in(sheet.markdown(), answers)).score == 1


def test_a_tensor_is_moved_entry_by_entry():
    W, x = mg.constant([[1.0, 2.0], [3.0, 4.0]]), Value([0.5, -0.5])
    z = W @ x
    E = (z**2).sum()
    sheet = mg.worksheet(E, mode="forward")
    right = [[-0.5, -0.5], 0.5, [1, 3], -4, [2, 4], -6, [0.9, 0.1]]
    assert sheet.check(right).score == 1
    marks = sheet.check([*right[:4], [2, 2], -4, [0.9, -0.1]])
    assert list(marks.verdicts.values())[4:] == ["wrong", "follows", "follows"]
    assert np.shape(sheet.variant(0).questions[2].answer) == (2,)


def test_an_unknown_mode():
    with pytest.raises(ValueError, match="mode is"):
        baydin(mode="backward")


def test_what_only_decides_a_branch_has_no_tangent_to_ask_for():
    x = Value(2.0)
    a = x * x
    y = mg.where(a > 1, mg.sin(x), 0.5)
    *values, tangent = mg.worksheet(y, mode="forward", lr=None).questions
    assert [question.name for question in values] == ["a", "y"]
    assert tangent.rule.text == "ẋ·[a > 1]·cos(x)" and tangent.answer == math.cos(2)
