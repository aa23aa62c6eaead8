"""minigrad runs from a relative path and without its source files."""

import compileall
import shutil
import subprocess
import sys
from pathlib import Path

import minigrad as mg

PROGRAM = """
import sys, warnings
sys.path.insert(0, "./clone")
import minigrad as mg, numpy as np
assert mg.__file__.endswith(".pyc")
warnings.filterwarnings("error", "jit runs")

slope = mg.jit(mg.grad(lambda x: mg.exp(2 * x)))
assert [slope(0.0), slope(0.0)] == [2, 2] and "exp" in slope.source

model, X = mg.nn.Linear(1, 1, rng=0), np.array([[-1.0], [1.0]])
mg.fit(model, X, 3 * X, optimizer=mg.optim.SGD(model.parameters(), 0.1), epochs=100)
assert abs(model.weight.item() - 3) < 1e-6
"""


def test_jit_and_fit_need_no_source(tmp_path):
    copy = tmp_path / "clone" / "minigrad"
    shutil.copytree(Path(mg.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    assert compileall.compile_dir(copy, legacy=True, quiet=1)
    for source in list(copy.rglob("*.py")):
        source.unlink()
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, check=True)
