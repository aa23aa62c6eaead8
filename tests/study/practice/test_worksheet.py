"""Worksheets, answered as learners answer them."""

import math
import shutil
import subprocess

import numpy as np
import pytest
from samples import SAMPLES

import minigrad as mg
from minigrad import Value


def neuron(w=0.5, b=-0.25, x=1.5, t=1.0):
    w, b, x, t = Value(w), Value(b), mg.constant(x), mg.constant(t)
    z = w * x + b
    y = mg.sigmoid(z)
    E = (y - t) ** 2 / 2
    return mg.worksheet(E)


def by_hand(digits, w=0.5, b=-0.25, x=1.5, t=1.0, slips=None):
    """The neuron on paper, with each line worked out from the rounded lines above it."""
    sheet = {}

    def write(name, number):
        sheet[name] = f"{(slips or {}).get(name, number):#.{digits}g}"
        return float(sheet[name])

    y = write("y", 1 / (1 + math.exp(-write("z", w * x + b))))
    write("E", (y - t) ** 2 / 2)
    delta = write("dE/dz", write("dE/dy", y - t) * write("dy/dz", y * (1 - y)))
    write("new w", w - 0.1 * write("dE/dw", delta * write("dz/dw", x)))
    write("new b", b - 0.1 * write("dE/db", delta * write("dz/db", 1)))
    return sheet


def test_the_key_has_the_answers_and_the_sheet_does_not():
    sheet = neuron()
    answers = {question.name: question.answer for question in sheet.questions}
    assert answers["∂E/∂w"] == pytest.approx(-0.1330851880119553)
    assert answers["new b"] == pytest.approx(-0.25 + 0.008872345867463685)
    for secret in "0.6225", "0.07127", "0.3775", "0.235", "0.1331", "y(1 − y)":
        assert secret in str(sheet.key) and secret in sheet.key.picture.source
        assert secret not in str(sheet) + sheet.markdown() + sheet.latex() + sheet.picture.source


@pytest.mark.parametrize("digits", [2, 3, 4, 8, 17])
def test_rounding_at_each_step_is_allowed(digits):
    rng = np.random.default_rng(digits)
    for numbers in rng.normal(size=(8, 4)).round(2):
        marks = neuron(*numbers).check(by_hand(digits, *numbers))
        assert marks and set(marks.verdicts.values()) == {"right"}, marks


@pytest.mark.parametrize("name", by_hand(4))
def test_an_error_of_two_percent_is_found_where_it_was_made(name):
    marks = neuron().check(by_hand(4, slips={name: float(by_hand(4)[name]) * 1.02}))
    assert not marks and marks.first_wrong.name.replace("∂", "d") == name
    assert list(marks.verdicts.values()).count("wrong") == 1


def test_the_report_names_the_step_and_its_rule():
    report = str(neuron().check(by_hand(3, slips={"dy/dz": 0.25})))
    assert "first wrong step is 5, ∂y/∂z: you wrote 0.25." in report
    assert "∂y/∂z = y(1 − y)" in report and "0.235" not in report
    assert "earlier mistake: 6, 8, 10" in report


@pytest.mark.parametrize(
    ("answers", "hint"),
    [
        ({"dE/dy": 0.38}, "sign"),
        ({"dE/dz": 0.235}, "upstream gradient"),
        ({"dE/dw": -0.0887}, "local derivative, ∂z/∂w"),
        ({"new w": 0.487}, "subtracted"),
        ({"new w": 0.633}, "learning rate"),
        ({"new w": 0.5}, "two significant digits"),
        ({"y": [1, 2]}, "shape"),
    ],
)
def test_usual_slips(answers, hint):
    assert hint in str(neuron().check(answers))


def test_forks():
    a, b = Value(2.0), Value(1.0)
    c = a + b
    d = b + 1
    e = c * d
    assert mg.worksheet(e).check({"de/da": 2, "de/db": 5})
    assert "add up all" in str(mg.worksheet(e).check({"de/db": 3}))
    square = a * a
    sheet = mg.worksheet(square, lr=None)
    names = ["square", "∂square/∂a (use 1)", "∂square/∂a (use 2)", "∂square/∂a"]
    assert [question.name for question in sheet.questions] == names
    assert sheet.check([4, 2, 2, 4])
    assert list(sheet.check([4, 2, 1, 3]).verdicts.values())[2:] == ["wrong", "follows"]


def test_wrt_leaves_out_other_paths():
    w, u = Value(1.0), Value(2.0)
    side = u**2
    E = w * side
    assert [q.name for q in mg.worksheet(E, w).questions] == ["side", "E", "∂E/∂w", "new w"]
    with pytest.raises(ValueError, match="computed from"):
        mg.worksheet(E, [w, Value(1.0)])


def test_ways_to_write_an_answer():
    sheet = neuron()
    assert sheet.check({1: "1/2", "2": "0.62", "∂E/∂y": "y − t = −0.38", "dE/dw": "-1.3e-1"})
    assert sheet.check([0.5, None, ""]).verdicts[2] == "blank"
    assert not sheet.check({}) and not sheet.check({"y": math.nan})
    for answers, cause in [
        ({"y": "0,62"}, "point, not a comma"),
        ({"q": 1}, "no question 'q'"),
        ({"y": 1, 2: 1}, "twice"),
        ("no table", "same sheet"),
    ]:
        with pytest.raises(ValueError, match=cause):
            sheet.check(answers)


def test_a_layer_in_matrix_form():
    W, x = Value(np.arange(9).reshape(3, 3) / 10), mg.constant([1.0, -1.0, 0.5])
    h = mg.tanh(W @ x)
    E = (h**2).sum()
    sheet = mg.worksheet(E)
    expected = np.outer(2 * h.data * (1 - h.data**2), x.data)
    assert sheet.check({"h": "[0, 0.149, 0.291]", "dE/dW": expected.round(4)})
    assert not sheet.check({"dE/dW": expected.T.round(4)})
    assert "[0.6, 0.7, 0.8]" in str(sheet)


@pytest.mark.parametrize("sample", SAMPLES[::3], ids=lambda sample: sample.name)
def test_exact_answers_are_right_for_any_op(sample):
    out = sample.function(*map(Value, sample.inputs))
    try:
        sheet = mg.worksheet((out * out).sum())
    except ValueError as error:
        assert "at most" in str(error) or "no gradient" in str(error)
        return
    assert sheet.check([question.answer for question in sheet.questions])
    assert not sheet.check([question.answer * 2.0 + 1 for question in sheet.questions])


def test_too_much_for_paper_is_refused():
    with pytest.raises(ValueError, match="at most 6 by 6"):
        mg.worksheet(Value(np.ones(7)).sum())
    with pytest.raises(ValueError, match="at most 200 questions"):
        mg.worksheet(sum(Value(1.0) for _ in range(300)))


def marked_up():
    w = Value(2.0, r"<b>|\input{x} $%")
    return mg.worksheet((w * w).named("a&b_权"))


def test_labels_stay_text_in_markdown(tmp_path):
    sheet = marked_up()
    page, picture, *_ = sheet.save(tmp_path / "my sheet (1).md")
    text = page.read_text(encoding="utf-8")
    assert "<b>" not in text and f"({picture.name})" in text
    assert {row.replace(r"\|", "").count("|") for row in text.split("\n")} == {0, 3, 5}
    assert sheet.check(text.replace("| .......... |\n", "| 4 |\n", 1))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    page, _, key, _ = marked_up().save(tmp_path / "sheet_1.tex")
    for path in page, key:
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", path.name]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_a_product_of_tensors_is_not_written_as_a_matrix_product():
    z = Value([[1.0, -2.0], [3.0, 4.0]])
    h = mg.tanh(z)
    E = (h**2).sum()
    (question,) = [q for q in mg.worksheet(E).questions if q.name == "∂E/∂z"]
    assert question.rule.text == "∂E/∂h ⊙ ∂h/∂z"


def test_a_wrong_mask_is_marked():
    x = Value([1.0, -1.0])
    mask = x > 0
    assert mg.worksheet((mask * x).sum()).check({"mask": [3, 3]}).verdicts[1] == "wrong"
