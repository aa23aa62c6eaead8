"""Reading and driving the live page in a browser."""

import re
from urllib.parse import urlencode

import numpy as np

NUMBER = re.compile(
    r"(?<![\w.\[])−?(?:\d+\.?\d*(?:e-?\d+)?|∞|NaN)|(?<=\[)−?(?:[\d.]+(?:e-?\d+)?|∞|NaN)"
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789−")


def address(inputs, step=999, **more):
    """The end of a link to a state."""
    given = {f"in.{name}": "_".join(map(repr, np.ravel(x).tolist())) for name, x in inputs.items()}
    return "#" + urlencode({"step": step, **given, **more})


def go_to(page, inputs, **state):
    page.evaluate(
        """hash => new Promise(done => {
            addEventListener("hashchange", done, {once: true});
            location.hash = hash;
        })""",
        address(inputs, **state),
    )


def field(page, name):
    return page.get_by_role("textbox", name=name, exact=True)


def lines(page, of="lines"):
    return page.locator(f"#{of} > div").all_text_contents()


def visible(page):
    script = """all => all.filter(text => getComputedStyle(text).visibility == "visible")
                          .map(text => text.textContent.trim())"""
    return page.eval_on_selector_all("svg text", script)


CELLS = """svg => Object.fromEntries([...svg.querySelectorAll("g[id^=a_]")]
    .filter(cell => !cell.querySelector("g"))
    .map(cell => [cell.id.slice(2), [...cell.querySelectorAll("text")]
        .map(text => text.textContent.trim()).join(" ")]))"""


def cells(page):
    """The text of each cell of the picture that has a key."""
    return page.eval_on_selector("#graph svg", CELLS)


def all_steps(page):
    """The lines of each step."""
    return page.evaluate(
        """() => {
            const click = id => document.getElementById(id).click();
            const rows = document.getElementById("lines").children;
            const read = () => [...rows].map(row => row.textContent);
            click("first");
            const steps = [read()];
            while (document.getElementById("next").ariaDisabled !== "true") {
                click("next");
                steps.push(read());
            }
            return steps;
        }"""
    )


def numbers_in(text):
    """The numbers in a text, however it is bracketed and however a power is set."""
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda power: f"^{power[0].translate(_RAISED)}", text)
    return [float(x.replace("−", "-").replace("∞", "inf")) for x in NUMBER.findall(text)]
