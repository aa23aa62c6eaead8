"""Every example runs in its short form, makes its pictures and reaches its result."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXTRAS = ("matplotlib", "sklearn", "dask", "distributed", "llvmlite", "pandas", "torch")


def number_after(text, printed):
    return float(re.search(re.escape(text) + r"\s*([-+.\de]+)", printed)[1])


RESULTS = {
    "neuron": lambda out: "9  3.865782  3.865782" in out and "w = 2.4463129088" in out,
    "xor": lambda out: number_after("[0, 1]       1", out) > 0.95,
    "regression": lambda out: number_after("unseen patients:", out) > 0.3,
    "moons": lambda out: int(re.findall(r"accuracy (\d+)%", out)[-1]) >= 90,
    "cluster": lambda out: number_after("gradient of one process:", out) < 1e-12,
    "newton": lambda out: "1.414213562373095" in out and number_after("from (1, 1):", out) < 1e-12,
    "physics": lambda out: number_after("exact solution:", out) < 0.03,
    "curve_fit": lambda out: abs(number_after("frequency", out) - 3) < 0.05,
    "check_by_hand": lambda out: "p['b1']: 3 of 3" in out and "p['W1']" not in out,
}
TEXT_ONLY = ("newton", "curve_fit", "check_by_hand", "row_gradients")


def run(folder, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", *arguments],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "Agg", "PYTHONIOENCODING": "utf-8"} | environment,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs(path, tmp_path):
    printed = run(tmp_path, path, "--short")
    if path.stem not in TEXT_ONLY:
        assert os.listdir(tmp_path) == ["out"]
        assert {".svg", ".png"} & {made.suffix for made in tmp_path.glob("out/*")}
    for named in re.findall(r"out/\w+\.\w+", printed):
        assert (tmp_path / named).stat().st_size
    if path.stem in RESULTS:
        assert RESULTS[path.stem](printed), printed


def test_the_main_job_needs_no_extras_and_no_dot(tmp_path):
    program = f"import runpy, sys; sys.modules.update(dict.fromkeys({EXTRAS}))\n"
    program += "runpy.run_path(sys.argv[1])"
    script = ROOT / "examples/learn.py"
    printed = run(tmp_path, "-c", program, script, PATH="", PYTHONIOENCODING="cp1252")
    assert "(y − t) · y(1 − y) · x" in printed
    assert re.search(r"800 +0\.0\d +0\.9\d +0\.9\d +0\.0\d", printed)
    assert "−0.1331" in (tmp_path / "out/neuron.svg").read_text(encoding="utf-8")
    assert '"whyNotLive":null' in (tmp_path / "out/xor.html").read_text(encoding="utf-8")
