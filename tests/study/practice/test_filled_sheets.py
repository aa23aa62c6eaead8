"""Markdown sheets that were filled in, by this version and by 0.1.0."""

import re
from pathlib import Path

import old_exercises
import pytest
from learners import by_hand, filled_in, neuron

SAVED = Path(__file__).parent / "saved_by_0.1.0"
QUESTIONS = {"neuron": 12, "layers": 12, "loop": 26, "modules": 17, "unnamed": 15}


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_sheet_from_the_first_version_is_read_whole(name):
    sheet, text = getattr(old_exercises, name)(), (SAVED / f"{name}.md").read_text("utf-8")
    assert sheet.check(text).verdicts == dict.fromkeys(range(1, QUESTIONS[name] + 1), "right")
    spoiled = re.sub(r"(?m)^(\| 5 \|.*\|)[^|]*\|$", r"\1 77 |", text)
    assert sheet.check(spoiled).first_wrong.number == 5


def answered(sheet):
    answers = by_hand(".4f")
    return filled_in(sheet.markdown(), [answers[q.name.replace("∂", "d")] for q in sheet.questions])


EDITS = {
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no outer bars": lambda text: re.sub(r"(?m)^\| | \|$", "", text),
    "padded": lambda text: text.replace(" | ", " \xa0 |\t"),
    "bars in a rule": lambda text: text.replace("." * 30, "|y − t| or so"),
    "after the row": lambda text: re.sub(r"(?m)^(\| \d.*\|)([^|]*)\|$", r"\1 ..... |\2", text),
    "quoted in a mail": lambda text: re.sub(r"(?m)^", "> ", f"Name: A | B\n\n{text}"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_as_editors_leave_it(edit):
    assert neuron().check(EDITS[edit](answered(neuron()))).score == 1


def test_a_row_that_was_deleted_is_blank():
    marks = neuron().check(re.sub(r"\| 3 \|.*\n", "", answered(neuron())))
    assert marks.verdicts[3] == "blank" and marks.score == 11 / 12


def test_another_sheet_is_refused():
    text = answered(neuron())
    for sheet, given, cause in [
        (neuron(), "sheet.md", "no numbered rows"),
        (neuron(), text + text, "2 rows for question 1"),
        (neuron(), text.replace("partial w", "partial u"), "same sheet"),
        (neuron(w=0.6), text, "other numbers for w"),
        (old_exercises.layers(), text, "same sheet"),
        (neuron(), "|" * 2_000_000, "limit"),
    ]:
        with pytest.raises(ValueError, match=cause):
            sheet.check(given)


@pytest.mark.parametrize(
    "work",
    [
        lambda text: filled_in(text, ["?"]).encode(),
        lambda text: text.replace("." * 30, "y − t", 1).encode(),
        lambda text: filled_in(text, [0.5]).encode("utf-16"),
    ],
)
def test_work_is_never_overwritten(work, tmp_path):
    path = tmp_path / "sheet.md"
    path.write_text(neuron().markdown(), "utf-8")
    neuron().save(path)
    path.write_bytes(written := work(path.read_text("utf-8")))
    with pytest.raises(FileExistsError):
        neuron().save(path)
    assert path.read_bytes() == written
