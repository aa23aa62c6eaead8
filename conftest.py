"""Gives the examples in docstrings the names that every user imports."""

import numpy as np
import pytest

import minigrad as mg


@pytest.fixture(autouse=True)
def _docstring_examples(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(mg=mg, np=np, Value=mg.Value)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
