"""The commands, as a user runs them."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import minigrad as mg
from minigrad.cli import main

NEURON = "z = w*x + b; y = sigmoid(z); E = (y - t)^2/2"
VALUES = ["w=0.5", "b=-0.25", "x=1.5", "t=1"]
COMMAND = [sys.executable, "-m", "minigrad"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main(arguments) == status
        out, err = capsys.readouterr()
        assert not (out if status == 2 else err)
        return out or err

    return run


def test_explain(run):
    assert run("explain", NEURON, *VALUES, "--wrt", "w", "--lr", "0.1").split("\n")[:5] == [
        "∂E/∂w = ∂E/∂y · ∂y/∂z · ∂z/∂w",
        "      = (y − t) · y(1 − y) · x",
        "      = (−0.3775) · 0.235 · 1.5 = −0.1331",
        "",
        "w ← w − α·∂E/∂w = 0.5 − 0.1·(−0.1331) = 0.5133",
    ]


def test_options(run):
    both = run("explain", "--wrt", "w,b", NEURON, *VALUES[:2], "--digits", "9", *VALUES[2:])
    assert "−0.133085188" in both and "−0.0887234587" in both
    assert "∂y/∂w" in run("explain", NEURON, *VALUES, "--of", "y", "--wrt", "w")
    whole = run("explain", NEURON, *VALUES, "--constant", "x,t")
    assert "∂E/∂b" in whole and "∂E/∂x" not in whole
    assert r"\begin{align*}" in run("explain", NEURON, *VALUES, "--format", "latex")
    assert "= −6" in run("explain", "-x^2", "x", "=", "3", "--wrt", "x")


def test_a_file_as_windows_saves_it(run):
    text = "\ufeff# One neuron\r\nw = 9\r\n" + NEURON.replace("; ", "\r\n").replace("*", "·")
    Path("neuron.txt").write_bytes(text.encode())
    assert "= −0.1331" in run("explain", "neuron.txt", *VALUES, "--wrt", "w")
    assert "holds the formula" in run(
        "explain", "neuron.txt", *VALUES, "-o", "neuron.txt", status=2
    )
    Path("neuron.txt").write_bytes(text.encode("utf-16"))
    assert "save it as UTF-8" in run("explain", "neuron.txt", *VALUES, status=2)


@pytest.mark.parametrize(
    ("name", "start"),
    [("g.svg", b"<?xml"), ("g.png", b"\x89PNG"), ("g.dot", b"digraph"), ("g.html", b"<!doctype")],
)
def test_draw_writes_just_that_file(run, name, start):
    run("draw", NEURON, *VALUES, "-o", name)
    assert os.listdir() == [name]
    assert Path(name).read_bytes().lower().startswith(start.lower())


def test_draw_prints_dot_and_saves_frames(run):
    assert "∂E/∂w" in run("draw", NEURON, *VALUES, "--wrt", "w")
    run("draw", "y = x^2", "x=1", "--frames", "-o", "slides/step.dot")
    assert len(os.listdir("slides")) > 2


def test_a_worksheet_is_filled_in_and_checked(run):
    command = "worksheet", "y = w*x; E = y^2", "w=0.5", "x=3", "--wrt", "w"
    run(*command, "-o", "sheet.md")
    assert "∂E/∂x" not in Path("sheet-picture.svg").read_text(encoding="utf-8")
    sheet = Path("sheet.md").read_text(encoding="utf-8")
    for answer in "1.5", "2.25", "3", "3", "9", "0.5 - 0.9 = -0.4":
        sheet = sheet.replace("| .......... |\n", f"| {answer} |\n", 1)
    Path("sheet.md").write_text(sheet, encoding="utf-8")
    assert run(*command, "--check", "sheet.md") == "6 of 6 right.\n"
    assert "has answers" in run(*command, "-o", "sheet.md", status=2)
    assert "other numbers for α" in run(*command, "--lr", "1", "--check", "sheet.md", status=2)
    for last, report in ("0.5", "step is 6"), ("", "Not answered: 6"), ("?", "not read"):
        Path("sheet.md").write_text(sheet.replace("0.5 - 0.9 = -0.4", last), encoding="utf-8")
        assert report in run(*command, "--check", "sheet.md", status=1)
    assert "−0.4" in run(*command, "--key")


def test_a_variant_in_forward_mode(run):
    command = "worksheet", "y = pi*w^2*x", "w=0.5", "x=3", "--wrt", "w", "--mode", "forward"
    run(*command, "--variant", "ada", "-o", "ada.md")
    assert "π = 3.14159" in run(*command, "--variant", "ada")
    assert run(*command, "--variant", "ada", "--check", "ada-key.md") == "7 of 7 right.\n"
    assert "other numbers" in run(*command, "--check", "ada-key.md", status=2)


def test_one_entry_of_a_matrix(run):
    formula = "y = W@x; L = sum(y^2)", "W=[[1,2],[3,4]]", "x=[1,2]", "--wrt"
    shown = run("explain", *formula, "W[0, 1],x[0]")
    assert "= 10·2 = 20" in shown and "∂L/∂x[0] = " in shown
    assert "there is no W[2,0]" in run("explain", *formula, "W[2,0]", status=2)
    assert "∂L/∂W[0, 1]" in run("draw", *formula, "W[0,1]")
    assert "only explain and draw" in run("worksheet", *formula, "W[0,1]", status=2)


def test_the_options_of_explain(run):
    entropy = "y = σ(z); L = -(t ln y + (1 - t) ln(1 - y))", "z=0.5", "t=1", "--wrt", "z"
    assert "y − t" in run("explain", *entropy)
    assert "y − t" not in run("explain", *entropy, "--no-simplify")
    assert "ẏ" in run("explain", *entropy, "--mode", "forward")
    layer = "L = sum(tanh(W@x))", "W=[[1,2],[3,4]]", "x=[1,0]", "--wrt", "W"
    assert "shapes" in run("explain", *layer)
    assert "shapes" not in run("explain", *layer, "--no-shapes")


def test_a_tensor_result_has_a_jacobian(run):
    formula = "p = softmax(z)", "z=[0,0]"
    assert "−0.25" in run("explain", *formula, "--wrt", "z")
    assert "Jacobian" in run("draw", *formula, status=2)


def test_the_options_of_draw_are_those_of_python(run):
    x = mg.Value(0.7)
    y = mg.exp(x * x)
    options = "--view", "circuit", "--mode", "forward", "--theme", "dark", "--digits", "2"
    drawn = run("draw", "y = exp(x*x)", "x=0.7", "--wrt", "x", *options, "--no-legend")
    picture = mg.draw(y, x, view="circuit", mode="forward", theme="dark", digits=2, legend=False)
    assert drawn == picture.source != mg.draw(y, x).source
    assert "needs --wrt" in run("draw", "2x", "x=1", *options, status=2)


def test_a_file_is_written_without_a_standard_output(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert main(["explain", "2x", "x=1", "-o", str(tmp_path / "a.txt")]) == 0
    sys.stdout.close()
    assert "∂f/∂x = 2" in (tmp_path / "a.txt").read_text(encoding="utf-8")


def test_diagnose(run):
    assert "derivative of sqrt" in run("diagnose", "√(x·x)", "x=0", status=1)
    assert "No fault" in run("diagnose", "√(x·x)", "x=1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["explain", "y = 2 +* x", "x=1"], "    y = 2 +* x\n           ^\n"),
        (["explain", " "], "is empty"),
        (["explain", "missing.txt"], "cannot read missing.txt"),
        (["explain", "2x", "x=1", "--wrt", "q"], "no variable 'q'"),
        (["explain", "u = 2q; y = 2x", "x=1", "q=1", "--wrt", "q", "--of", "y"], "not depend"),
        (["explain", "q*x", "x=1", "q=1", "--wrt", "q", "--constant", "q"], "is a constant"),
        (["explain", "2x", "x=1", "--lr", "-1"], "0 or more"),
        (["draw", "2x", "x=1", "-o", "graph.jpg"], ".svg"),
        (["draw", "2x", "x=1", "--frames"], "needs a file"),
        (["worksheet", "2x", "x=1", "-o", "sheet.doc"], ".md"),
    ],
)
def test_bad_input_gets_status_2_and_writes_nothing(run, arguments, cause):
    assert cause in run(*arguments, status=2)
    assert os.listdir() == []


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
def test_a_windows_encoding(encoding):
    def run(formula):
        return subprocess.run(
            [*COMMAND, "explain", "-", "w=3"],
            input=formula.encode(),
            capture_output=True,
            env=os.environ | {"PYTHONIOENCODING": encoding},
        )

    lines = run("σ = −w; E = σ²").stdout.decode(encoding).splitlines()
    assert "dE/dw = 6" in lines
    header, row = (next(x for x in lines if x.startswith(start)) for start in ("variable", "sigma"))
    assert header.index("value") == row.index("-3")
    *_, quoted, marks = run("θ = θ₁ + w").stderr.decode(encoding).splitlines()
    assert quoted[marks.index("^") : len(marks)] == "theta1"


@pytest.mark.parametrize("tool", ["explain", "worksheet", "diagnose"])
def test_printing_from_python_in_a_windows_encoding(tool, monkeypatch, tmp_path):
    x = mg.Value(0.0)
    y = mg.sqrt(x)
    result = getattr(mg, tool)(y)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    print(result, flush=True)
    assert b"dy/dx" in sys.stdout.buffer.getvalue()
    if tool != "diagnose":
        result.save(tmp_path / "saved.txt")
        assert "∂y/∂x" in (tmp_path / "saved.txt").read_text(encoding="utf-8")


def test_printing_a_picture_or_questions_in_a_windows_encoding(monkeypatch):
    x = mg.Value(1.0)
    y = mg.sqrt(x)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    print(mg.draw(y, x), mg.worksheet(y).questions, flush=True)
    assert sys.stdout.buffer.getvalue().count(b"dy/dx") == 2


@pytest.mark.parametrize("arguments", [["explain", NEURON, *VALUES], ["--help"]])
def test_a_closed_pipe(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert not done.stderr
    assert done.returncode in (0, 141)


def test_square_brackets_group(run):
    assert run("explain", "E = ½[y − t]²", "y=1", "t=3", "--wrt", "y").startswith("∂E/∂y = y − t")


def test_a_worksheet_says_when_it_takes_data_for_weights(run):
    assert "--wrt" in run("worksheet", NEURON, *VALUES, "-o", "all.txt")
    assert "--wrt" not in run("worksheet", NEURON, *VALUES, "--wrt", "w,b", "-o", "some.txt")
