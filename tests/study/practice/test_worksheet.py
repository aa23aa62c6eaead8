"""What a worksheet asks, and how it is shown."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import printed
import pytest
from learners import filled_in, neuron
from samples import SAMPLES

import minigrad as mg
from minigrad import Value


def test_the_key_has_the_answers_and_the_sheet_does_not():
    sheet = neuron()
    answers = {question.name: question.answer for question in sheet.questions}
    assert answers["∂E/∂w"] == pytest.approx(-0.1330851880119553)
    assert answers["new b"] == pytest.approx(-0.25 + 0.008872345867463685)
    for secret in "0.6225", "0.07127", "0.3775", "0.235", "0.1331", "y(1 − y)":
        assert secret in str(sheet.key) and secret in sheet.key.picture.source
        assert secret not in str(sheet) + sheet.markdown() + sheet.latex() + sheet.picture.source


def test_forks():
    a, b = Value(2.0), Value(1.0)
    c = a + b
    d = b + 1
    e = c * d
    assert str(mg.worksheet(e).check({"de/da": 2, "de/db": 5})).startswith("2 of")
    assert "add up all" in str(mg.worksheet(e).check({"de/db": 3}))
    square = a * a
    sheet = mg.worksheet(square, lr=None)
    names = ["square", "∂square/∂a (use 1)", "∂square/∂a (use 2)", "∂square/∂a"]
    assert [question.name for question in sheet.questions] == names
    assert sheet.check([4, 2, 2, 4]).score == 1
    assert list(sheet.check([4, 2, 1, 3]).verdicts.values())[2:] == ["wrong", "follows"]


def test_wrt_leaves_out_other_paths():
    w, u = Value(1.0), Value(2.0)
    side = u**2
    E = w * side
    assert [q.name for q in mg.worksheet(E, w).questions] == ["side", "E", "∂E/∂w", "new w"]
    with pytest.raises(ValueError, match="computed from"):
        mg.worksheet(E, [w, Value(1.0)])


def test_a_layer_in_matrix_form():
    W, x = Value(np.arange(9).reshape(3, 3) / 10), mg.constant([1.0, -1.0, 0.5])
    h = mg.tanh(W @ x)
    E = (h**2).sum()
    sheet = mg.worksheet(E)
    expected = np.outer(2 * h.data * (1 - h.data**2), x.data)
    assert sheet.check({"h": "[0, 0.149, 0.291]", "dE/dW": expected.round(4)})
    assert not sheet.check({"dE/dW": expected.T.round(4)})
    assert "[0.6, 0.7, 0.8]" in str(sheet)


def fits_on_paper(sample):
    out = sample.function(*map(Value, sample.inputs))
    return out.requires_grad and all(0 < node.size <= 36 for node in mg.walk(out))


SMALL_SAMPLES = [sample for sample in SAMPLES[::3] if fits_on_paper(sample)]


def test_most_ops_have_a_sample_that_fits_on_paper():
    assert len(SMALL_SAMPLES) > len(SAMPLES[::3]) / 2


@pytest.mark.parametrize("sample", SMALL_SAMPLES, ids=lambda sample: sample.name)
def test_any_op_is_marked(sample):
    inputs = list(map(Value, sample.inputs))
    out = sample.function(*inputs)
    loss = (out * out).sum()
    sheet = mg.worksheet(loss)
    loss.backward()
    answers = {q.variable.node: q.answer for q in sheet.questions if q.kind == "gradient"}
    for leaf in set(inputs) & set(answers):
        np.testing.assert_array_equal(answers[leaf], leaf.grad)
    assert sheet.check([question.answer for question in sheet.questions]).score == 1
    marks = sheet.check([question.answer * 2.0 + 7 for question in sheet.questions])
    assert marks.verdicts[1] == "wrong" and marks.score < 0.5


def test_too_much_for_paper_is_refused():
    with pytest.raises(ValueError, match="at most 36 entries"):
        mg.worksheet(Value(np.ones((7, 6))).sum())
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
    assert sheet.check(filled_in(text, [4, 2, 2, 4, 1.6])).score == 1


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


@pytest.mark.parametrize(("a", "b"), [(1000000.5, 1e6), (np.pi * 1e6, 3141592.0)])
def test_the_givens_have_the_digits_to_solve_the_sheet(a, b):
    a, b = Value(a), Value(b)
    d = a - b
    sheet = mg.worksheet(d, lr=None)
    given = dict(re.findall(r"(\w) = ([\d.e]+)", str(sheet)))
    assert (
        sheet.check([round(float(given["a"]) - float(given["b"]), 4), 1, 1]).verdicts[1] == "right"
    )


def test_each_equation_of_the_key_holds():
    w, t = Value(1.23456789), mg.constant(1.2345)
    y = w * 1
    E = (y - t) ** 2 / 2
    lines = [re.split(r"\s{2,}", line) for line in str(mg.worksheet(E).key).splitlines()]
    worked = [f"{c[2].split(' = ')[1]} = {c[3]}" for c in lines if len(c) == 4 and " = " in c[2]]
    assert len(worked) >= 5
    assert [line for line in worked if not printed.holds(line)] == []


@pytest.mark.parametrize(
    "w",
    [
        0.5,
        123.456,
        1e-7,
        np.eye(2) + 1,
        np.ones((2, 2, 2)),
        np.arange(1.0, 10).reshape(1, 1, 3, 3) / 7,
    ],
)
def test_the_key_passes_its_own_marking(w):
    w = Value(w)
    y = mg.tanh(w / 100)
    sheet = mg.worksheet((y**2).sum())
    assert sheet.check(sheet.key.markdown()).score == 1


def test_a_notebook_gets_tables_that_need_no_mathjax_and_is_told_how_to_answer():
    sheet = neuron()
    page = ElementTree.fromstring(re.sub("<img [^>]*>", "", sheet._repr_html_()))
    rows = [[cell.text for cell in row] for row in page.iter("tr")]
    assert ["1", "z", "w·x + b", "." * 10] in rows and "$" not in "".join(page.itertext())
    assert ".check(" in sheet._repr_html_() and ".check(" not in sheet.key._repr_html_()
    assert "<b>" not in marked_up()._repr_html_()


def test_a_convolution_is_given_row_by_row():
    image = mg.constant(np.arange(16.0).reshape(1, 1, 4, 4))
    kernel = Value(np.full((1, 1, 2, 2), 0.5))
    z = mg.conv2d(image, kernel)
    flat = z.reshape(9)
    sheet = mg.worksheet(flat.sum())
    assert "[12, 13, 14, 15]" in str(sheet) and "[5, 7, 9, 13, 15, 17, 21, 23, 25]" in str(
        sheet.key
    )
    marks = sheet.check({"z": "[5 7 9; 13 15 17; 21 23 25]", "dout/dkernel": [[45, 54], [81, 90]]})
    assert str(marks).startswith("2 of")
    assert "at [0, 0, 1, 2] you wrote 18" in str(sheet.check({"z": "5 7 9 13 15 18 21 23 25"}))


def test_a_notebook_shows_the_picture_and_the_tables_apart(monkeypatch):
    display, shown = pytest.importorskip("IPython.display"), []
    monkeypatch.setattr(display, "display", lambda output, raw=False: shown.append(output))
    sheet = neuron()
    sheet._ipython_display_()
    assert shown[0] is sheet.picture and shown[1]["text/html"].count("<table") == 4


def test_the_circuit_view_asks_for_every_gate():
    x, y, z = Value(-2.0), Value(5.0), Value(-4.0)
    f = (x + y) * z
    sheet = mg.worksheet(f, view="circuit", lr=None)
    assert sheet.check({1: 3, "f": -12, "df/dx": -4, "df/dz": 3})
    assert sheet.picture.view == "circuit" == sheet.variant(1).picture.view
    assert "−12" in sheet.key.picture.source and "−12" not in sheet.picture.source
    with pytest.raises(ValueError, match="view of a worksheet"):
        mg.worksheet(f, view="layers")


def test_uses_count_from_the_left():
    x = Value(3.0)
    f = x**2 + 5 * x + mg.sin(x)
    answers = {"df/dx (use 1)": 6, "df/dx (use 2)": 5, "df/dx (use 3)": -0.99}
    assert mg.worksheet(f).check(answers)


def test_the_key_does_not_pass_a_part_off_as_the_whole_derivative():
    w = Value(0.5)
    h = mg.tanh(w)
    y = w * h
    L = y**2
    sheet = mg.worksheet(L)
    assert "∂L/∂y · ∂y/∂w (direct) + ∂L/∂h · ∂h/∂w = " in str(sheet.key)
    assert "derivative: ∂y/∂w (direct) = h" in str(sheet.check({"dy/dw (direct)": 7}))


def test_the_key_to_a_large_weight_passes_its_own_marking():
    W, x = Value(np.full((3, 3), 2.233)), mg.constant([0.002, 1.0, 2.0])
    z = W @ x
    sheet = mg.worksheet(z.sum())
    assert sheet.check(sheet.key.markdown()).score == 1
