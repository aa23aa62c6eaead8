"""Small pictures, and ways to read a picture back, for the tests of `draw`."""

import json
import re
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np

import minigrad as mg
from minigrad import Value
from minigrad.study.pictures.frames import frames_of
from minigrad.study.pictures.layouts import drawn
from minigrad.study.pictures.render import render


def neuron(**options):
    w, b = Value(0.5), Value(-0.25)
    x, t = mg.constant(1.5), mg.constant(1.0)
    z = w * x + b
    y = mg.sigmoid(z)
    E = (y - t) ** 2 / 2
    return mg.draw(E, w, **options)


def fan_out(**options):
    x = Value(3.0)
    p = x**2
    q = x + 2
    L = p * q
    return mg.draw(L, x, **options)


def scalar_mlp(widths, rows=1, wrap=float):
    """A network as micrograd writes it: its units, each a bias and then weights, and its loss."""
    rng = np.random.default_rng(0)
    layers = [
        [[Value(rng.normal()) for _ in range(inputs + 1)] for _ in range(outputs)]
        for inputs, outputs in pairwise(widths)
    ]

    def predict(x):
        for units in layers:
            x = [sum((a * b for a, b in zip(u[1:], x, strict=True)), u[0]).tanh() for u in units]
        return x

    batch = [list(map(wrap, row)) for row in rng.normal(size=(rows, widths[0])).tolist()]
    return layers, sum((output - 1) ** 2 for row in batch for output in predict(row))


def parsed(text):
    return float(text.replace("−", "-").strip("()"))


def frames(picture):
    return frames_of(picture.figure)


def fullest(picture):
    """The first layout that a picture tries. Unlike the chosen one, it needs no process."""
    return next(picture._candidates(None))


def sources(pictures):
    return [drawn(fullest(picture)).source for picture in pictures]


def _lines(element):
    lines = (" ".join((text.text or "").split()) for text in element.findall(".//{*}text"))
    return list(filter(None, lines))


def texts(svg):
    return _lines(ElementTree.fromstring(svg))


def shown(picture):
    """The lines of each box, card or row, in the order in which they were declared."""
    groups = ElementTree.fromstring(picture.svg()).findall(".//{*}g[@class='node']")
    found = {group.get("id"): _lines(group) for group in groups}
    keys = re.findall(r'\bid="?([\w-]+)', picture.source)
    return [found[key] for key in keys if key in found]


def layout(picture):
    return json.loads(render([picture.source], "json0")[0])
