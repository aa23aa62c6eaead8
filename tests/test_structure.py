"""Rules about the source as a whole, which the layers in pyproject.toml do not cover."""

import ast
import graphlib
from pathlib import Path

import pytest

import minigrad as mg

PACKAGE = Path(mg.__file__).parent


@pytest.fixture(scope="module")
def modules():
    """Every node of each module's syntax tree, by the module's name."""
    found = {}
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        found[name.removesuffix(".__init__")] = list(ast.walk(ast.parse(path.read_bytes())))
    return found


def imported(nodes, modules):
    """Also inside functions, and under TYPE_CHECKING."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules else node.module


def test_no_files_import_each_other_in_a_circle(modules):
    imports = {name: set(imported(nodes, modules)) for name, nodes in modules.items()}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # which names any circle
    assert order.index("minigrad.ops.op") < order.index("minigrad.engine.value")


def test_only_the_engine_touches_the_slots_of_a_value(modules):
    slots = {slot for slot in mg.Value.__slots__ if slot.startswith("_")}
    assert "_data" in slots
    touched = [
        f"{name}:{node.lineno} {ast.unparse(node)}"
        for name, nodes in modules.items()
        if not name.startswith("minigrad.engine")
        for node in nodes
        if isinstance(node, ast.Attribute) and node.attr in slots
        if ast.unparse(node.value) != "self"
    ]
    assert touched == []
