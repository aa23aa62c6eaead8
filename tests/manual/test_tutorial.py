"""The tutorial notebook runs, and shows what its prose says."""

import re
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

PATH = Path(__file__).parents[2] / "examples" / "tutorial.ipynb"


def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel chooses the inline one
    notebook = nbformat.read(PATH, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    kinds = {kind for output in outputs for kind in output.get("data", {})}
    assert kinds >= {"image/svg+xml", "image/png", "text/html", "text/markdown"}
    text = "\n".join(output.get("text") or output["data"]["text/plain"] for output in outputs)
    assert text.count("-0.133085") == 2
    for shown in "add up all its contributions", "[0 1 1 0]", "Vanishing gradient":
        assert shown in text
    assert "∂E/∂z = y − t" in text and "forward mode" in text
    sigmoid, tanh = map(float, re.findall(r"squared error ([\d.]+)", text))
    assert tanh < sigmoid / 10
