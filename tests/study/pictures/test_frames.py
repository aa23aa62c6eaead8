"""Frames: what each one shows, and that what it says is true."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from drawing import fan_out, frames, fullest, neuron, parsed
from printed import holds
from random_graphs import random_scalars

import minigrad as mg
from minigrad import Value
from minigrad.colours import LIGHT
from minigrad.study.pictures.frames import frames_of, stills
from minigrad.study.pictures.layouts import drawn
from minigrad.study.pictures.render import render


@pytest.mark.parametrize("view", ["graph", "circuit", "layers"])
def test_frames_reveal_the_steps_and_nothing_moves(tmp_path, view):
    paths = fan_out(view=view).frames(tmp_path / "slides" / "step.svg")
    assert sorted((tmp_path / "slides").iterdir()) == paths
    assert [path.name for path in paths] == [f"step-{i:02}.svg" for i in range(1, 11)]
    places, inked = [], []
    for path in paths:
        svg = ElementTree.parse(path).getroot()
        boxes = [g for g in svg.findall(".//{*}g[@class='node']") if g.get("id")[0] in "ve"]
        texts = [text for box in boxes for text in box.findall("{*}text")]
        places.append((svg.get("viewBox"), [(text.get("x"), text.get("y")) for text in texts]))
        inked.append(" ".join(text.text for text in texts if text.get("fill") != "transparent"))
    assert all(place == places[0] for place in places)
    assert ["45" in text for text in inked] == [False] * 3 + [True] * 7
    assert ["39" in text for text in inked] == [False] * 8 + [True] * 2


def test_frames_that_cannot_all_be_written_replace_none(tmp_path):
    (tmp_path / "s-01.dot").write_text("old")
    (tmp_path / "s-05.dot").mkdir()
    with pytest.raises(OSError, match="folder"):
        fan_out().frames(tmp_path / "s.dot")
    assert (tmp_path / "s-01.dot").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def said(picture):
    return [" ".join(frame.lines) for frame in frames_of(fullest(picture))]


def test_each_use_of_a_variable_has_a_name_of_its_own():
    x = Value(3.0)
    y = x * x
    assert not any("∂y/∂x = x" in text for text in said(mg.draw(y)))
    assert any(text.startswith("∂y/∂x (use 2) = x = 3") for text in said(mg.draw(y)))
    h = x + 1
    y = h * x
    assert any(text.startswith("∂y/∂x (direct) = h = 4") for text in said(mg.draw(y)))


@np.errstate(all="ignore")
def test_infinity_times_zero_is_called_a_convention():
    z = Value(-1.0)
    h = mg.relu(z)
    y = -mg.log(h)
    (text,) = [text for text in said(mg.draw(y)) if "(−∞) × 0 = 0" in text]
    assert "convention" in text


def equations(picture):
    for frame in frames_of(fullest(picture)):
        text = "\n".join(frame.lines).replace("\n= ", " = ")
        for line in text.splitlines():
            sides = re.split(" = | receives ", line)
            numeric = [side for side in sides if not re.search(r"∂|\b[a-z]\d*\b|out", side)]
            if len(numeric) > 1:
                yield " = ".join(numeric)


@pytest.mark.parametrize(
    ("function", "at"),
    [
        (lambda x: x * 1.00001 - x * 1, 1.0),
        (lambda x: mg.floor(x) * x, 2.99999),
        (lambda x: (x - mg.constant(100.001, "t")) ** 2 / 2, 100.003),
        (lambda x: mg.sin(x * 1.0001), 12345.678),
    ],
)
def test_equations_hold_where_four_digits_would_not_do(function, at):
    x = Value(at)
    y = function(x)
    for every_op in False, True:
        found = list(equations(mg.draw(y, x, every_op=every_op)))
        assert len(found) > 1
        assert [equation for equation in found if not holds(equation)] == []


@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_equations_hold_on_random_graphs(mode):
    pictures = [mg.draw(*random_scalars(seed, mg), mode=mode, max_nodes=50) for seed in range(12)]
    found = [equation for picture in pictures for equation in equations(picture)]
    assert len(found) > 200
    assert [equation for equation in found if not holds(equation)] == []


@pytest.mark.parametrize("view", ["graph", "layers"])
def test_a_folded_recurrence_gives_each_gradient_under_its_own_name(view):
    w, h = Value(0.9), [Value(0.5)]
    for _ in range(40):
        h.append(mg.tanh(w * h[-1] + 0.1))
    loss = h[-1] ** 2
    picture = mg.draw(loss, w, view=view, max_nodes=10)
    loss.backward()
    text = "\n".join(line for frame in frames(picture) for line in frame.lines).replace(
        "\n= ", " = "
    )
    claims = re.findall(r"∂loss/∂h\[(\d+)] = .*?(\S+)$", text, re.MULTILINE)
    claims += re.findall(r"h\[(\d+)] receives .*?(\S+)$", text, re.MULTILINE)
    assert len(claims) > 3
    for t, number in claims:
        assert parsed(number) == pytest.approx(h[int(t)].grad, rel=1e-3)


@pytest.mark.parametrize("view", ["graph", "layers", "units"])
def test_arrows_point_forward_in_the_forward_pass_alone(view):
    W = Value([[1.0, 2.0]])
    h = mg.tanh(W @ np.array([1.0, 0.5]))
    figures = stills(fullest(mg.draw(h.sum(), view=view)))
    first, last = (directions(drawn(figure).source) for figure in (figures[1], figures[-1]))
    assert first and all(first)
    assert not any(last)


def directions(source):
    """For each edge with an arrowhead, whether that points right, or down a column of rows."""
    forward = []
    for edge in json.loads(render([source], "json0")[0])["edges"]:
        tip, *points = edge.get("pos", "none").split()
        if tip[:2] in ("s,", "e,"):
            tail = points[0] if tip[0] == "e" else points[-1]
            (x0, y0), (x1, y1) = (map(float, p.split(",")) for p in (tail, tip[2:]))
            forward.append(x1 > x0 + 1 or (abs(x1 - x0) < 1 and y1 < y0))
    return forward


def test_a_circuit_steps_through_each_gate(tmp_path):
    paths = neuron(view="circuit", theme="dark").frames(tmp_path / "step.dot")
    assert len(paths) == 1 + 6 + 1 + 7 + 1  # the inputs, gates, the start, wires, the result
    hidden = '<FONT COLOR="transparent">−0.1331</FONT>'
    assert [hidden in path.read_text() for path in paths] == [True] * 14 + [False] * 2


def test_a_frame_gives_away_no_shade_of_a_later_grid():
    X = Value(np.arange(4.0).reshape(2, 2))
    sources = [drawn(figure).source for figure in stills(fullest(mg.draw((X**2).sum())))]
    assert [LIGHT.gradient_strong in source for source in sources] == [False] * 3 + [True]


def test_the_mean_of_an_entrywise_loss_is_not_taken_for_that_loss():
    z, t = Value([1.0, -2.0]), mg.constant([0.0, 1.0])
    L = mg.binary_cross_entropy_with_logits(z, t)
    expected = np.mean(np.log1p(np.exp([1.0, 2.0])))
    assert any(text.endswith(f"= {expected:.4g}") for text in said(mg.draw(L)))
