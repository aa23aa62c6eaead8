"""The manual's code runs, prints what the manual shows, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run(folder, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "Agg", "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def blocks(page):
    """Each block of code: its language, its text, and the output that is shown right below it."""
    pattern = r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.S | re.M)


@every_page
def test_the_code_runs_and_prints_what_is_shown(page, tmp_path):
    program = "\n".join(code for language, code, _ in blocks(page) if language == "python")
    (tmp_path / "page.py").write_text(program, encoding="utf-8")
    printed = run(tmp_path, "page.py")
    for language, code, shown in blocks(page):
        if language == "sh" and code.startswith("minigrad"):
            for line in code.replace("\\\n", "").splitlines():
                printed += run(tmp_path, "-m", *shlex.split(line, comments=True))
        for line in shown.splitlines():
            if not line.lstrip().startswith("File "):
                _, found, printed = printed.partition(line.strip(" …") or "\n")
                assert found, f"not printed, or not in this order: {line}"


@every_page
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_op_reference_is_up_to_date():
    page = runpy.run_path(str(ROOT / "docs/reference.py"))["page"]()
    assert page == (ROOT / "docs/ops.md").read_text("utf-8"), "run python docs/reference.py"
