"""With no options, a picture reads on a slide and in a notebook cell. Measured on the SVG."""

import re
import runpy
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import numpy as np
import pytest
from drawing import scalar_mlp, texts
from random_graphs import inputs_for, random_program, random_scalars

import minigrad as mg
from minigrad import Value, nn

GALLERY = runpy.run_path(str(Path(__file__).parents[3] / "docs" / "gallery.py"))


def points_of(text):
    return np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", text), float)


def along(path):
    controls, t = points_of(path.get("d")), np.linspace(0, 1, 25)[:, None]
    for i in range(0, len(controls) - 3, 3):
        a, b, c, d = controls[i : i + 4]
        yield (1 - t) ** 3 * a + 3 * t * (1 - t) ** 2 * b + 3 * t**2 * (1 - t) * c + t**3 * d


def assert_legible(svg):
    root = ElementTree.fromstring(svg)
    width, height = map(float, root.get("viewBox").split()[2:])
    nodes = root.findall(".//{*}g[@class='node']")
    size = median(float(t.get("font-size")) for node in nodes for t in node.findall(".//{*}text"))
    assert size * min(1280 / width, 720 / height) >= 14
    assert size * 850 / width >= 10

    shift = np.array(re.search(r"translate\((.*)\)", root[0].get("transform"))[1].split(), float)
    outlines = [[points_of(p.get("points")) for p in n.findall(".//{*}polygon")] for n in nodes]
    boxes = [np.vstack(polygons) for polygons in outlines if polygons]
    starts = [[float(t.get("x")), float(t.get("y"))] for t in root.findall(".//{*}text")]
    paths = root.findall(".//{*}g[@class='edge']/{*}path")
    edges = np.vstack([np.empty((0, 2)), *(part for path in paths for part in along(path))])
    everything = np.vstack([*boxes, starts, edges]) + shift
    assert (everything >= 0).all() and (everything <= [width, height]).all()  # nothing is cut off
    for box in boxes:  # an edge may graze a corner, where it leaves a port
        assert not ((edges > box.min(0) + 8) & (edges < box.max(0) - 8)).all(1).any()


@pytest.mark.parametrize("make", GALLERY["PICTURES"], ids=lambda make: make.__name__)
def test_the_gallery(make):
    assert_legible(make().svg())


@pytest.mark.parametrize("seed", range(14))
def test_random_graphs_of_scalars(seed):
    root, first = random_scalars(seed, mg)
    view = "circuit" if seed % 3 == 0 else None
    assert_legible(mg.draw(root, first if seed % 2 else None, view=view).svg())


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_of_tensors(seed):
    shapes, program = random_program(seed, length=1 + 2 * seed)
    inputs = list(map(Value, inputs_for(shapes, seed)))
    assert_legible(mg.draw(program(mg, *inputs), inputs[0] if seed % 2 else None).svg())


@pytest.mark.parametrize("widths", [[2, 2, 1], [2, 3, 2], [2, 16, 16, 1]])
def test_networks_of_scalars(widths):
    layers, loss = scalar_mlp(widths)
    assert_legible(mg.draw(loss).svg())
    assert_legible(mg.draw(loss, layers[0][0][1]).svg())


@pytest.mark.parametrize("widths", [[8, 3], [6, 6, 6], [16] * 8])
def test_units(widths):
    loss = nn.MLP(4, widths, rng=0)(np.ones((2, 4))).sum()
    assert_legible(mg.draw(loss, view="units").svg())


def test_a_frame_has_room_for_its_caption(tmp_path):
    frames = mg.draw(scalar_mlp([3, 4, 4, 1])[1]).frames(tmp_path / "step.svg")
    assert_legible(frames[2].read_text(encoding="utf-8"))


def test_a_long_chain_is_wrapped_and_loses_nothing():
    h = [Value(0.5)]
    for _ in range(10):
        h.append(mg.sin(h[-1]))
    svg = mg.draw(h[-1]).svg()
    assert_legible(svg)
    assert all(any(f"∂h[{i + 1}]/∂h[{i}]" in line for line in texts(svg)) for i in range(10))


def test_what_lies_off_the_paths_gives_way_first_and_the_picture_says_so():
    words = " ".join(texts(GALLERY["scalar_network"]().svg()))
    assert all(name in words for name in ("∂h1/∂w1", "∂o1/∂h1", "∂o2/∂h1", "∂E/∂o1", "∂E/∂o2"))
    assert "∂E/∂w5" not in words
    assert "Not drawn: 12 variables off the paths to w1" in words
