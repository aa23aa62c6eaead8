"""A neuron's worksheet, and a learner who works it out on paper without the engine."""

import math

import minigrad as mg
from minigrad import Value


def neuron(w=0.5, b=-0.25, x=1.5, t=1.0):
    w, b, x, t = Value(w), Value(b), mg.constant(x), mg.constant(t)
    z = w * x + b
    y = mg.sigmoid(z)
    E = (y - t) ** 2 / 2
    return mg.worksheet(E)


def by_hand(style, w=0.5, b=-0.25, x=1.5, t=1.0, slips=None):
    """The neuron on paper, with each line worked out from the rounded lines above it."""
    sheet = {}

    def write(name, number):
        sheet[name] = f"{(slips or {}).get(name, number):{style}}"
        return float(sheet[name])

    y = write("y", 1 / (1 + math.exp(-write("z", w * x + b))))
    write("E", (y - t) ** 2 / 2)
    delta = write("dE/dz", write("dE/dy", y - t) * write("dy/dz", y * (1 - y)))
    write("new w", w - 0.1 * write("dE/dw", delta * write("dz/dw", x)))
    write("new b", b - 0.1 * write("dE/db", delta * write("dz/db", 1)))
    return sheet


def filled_in(markdown, answers):
    for answer in answers:
        markdown = markdown.replace("| .......... |\n", f"| {answer} |\n", 1)
    return markdown
