"""Small pictures, and ways to read a picture back, for the tests of `draw`."""

import json
import re
from xml.etree import ElementTree

import minigrad as mg
from minigrad import Value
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
