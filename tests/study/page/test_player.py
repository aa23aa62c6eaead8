"""The step-through page, in a real browser, and the same steps as frames."""

import re

import numpy as np
import pytest
from browsing import visible
from drawing import fan_out, neuron

import minigrad as mg
from minigrad import Value


def test_keys_step_forward_and_then_backward(opened):
    page = opened(neuron().player().html)
    assert "1.5" in visible(page)
    assert not any(re.search("0.6225|0.1331|0.235", text) for text in visible(page))
    seen = []
    while page.is_enabled("#next"):
        page.keyboard.press("ArrowRight")
        seen.append((page.inner_text("#heading"), page.inner_text("#lines"), visible(page)))
    assert [heading for heading, *_ in seen] == [
        *("Compute z", "Compute y", "Compute E", "Start at E", "❶ From E back to y"),
        *("❷ From y back to z", "❸ From z back to b", "❸ From z back to w", "The gradient of w"),
    ]
    assert seen[0][1] == "z = w·x + b\n= 0.5·1.5 + (−0.25)\n= 0.5"
    assert seen[5][1].endswith("= (−0.3775) × 0.235 = −0.08872")
    assert ["∂E/∂z = −0.08872" in texts for *_, texts in seen] == [False] * 5 + [True] * 4
    assert len(seen[-1][2]) == page.locator("svg text").count()
    page.keyboard.press("ArrowLeft")
    assert visible(page) == seen[-2][2]
    page.keyboard.press("Home")
    assert page.inner_text("#count") == "1 / 10"


def test_buttons_step_and_play(opened):
    page = opened(fan_out().player().html)
    page.clock.install(time=0)
    page.clock.pause_at(3600)  # or real time would pass as well, and with it some steps
    page.click("#last")
    page.click("#back")
    assert page.inner_text("#lines").endswith("∂L/∂x = 9 + 30 = 39")
    page.click("#first")
    page.click("#next")
    page.click("#play")
    page.clock.run_for(3100)
    page.keyboard.press(" ")
    page.clock.run_for(5000)
    assert page.inner_text("#count") == "5 / 10"
    page.keyboard.press(" ")
    page.clock.run_for(60_000)
    assert (page.inner_text("#count"), page.inner_text("#play")) == ("10 / 10", "Play")


def test_a_click_gives_the_chain_rule_and_a_drag_pans(opened):
    page = opened(neuron().player().html)
    page.click("#fit")
    page.click("#last")
    box = page.locator("#v0 polygon").first
    start = box.bounding_box()
    page.mouse.move(start["x"] + start["width"] / 2, start["y"] + start["height"] / 2)
    page.mouse.down()
    page.mouse.move(start["x"] + start["width"] / 2 + 200, start["y"] + start["height"] / 2)
    page.mouse.up()
    assert box.bounding_box()["x"] == pytest.approx(start["x"] + 200, abs=3)
    assert page.is_hidden("#note")
    page.keyboard.press("+")
    assert box.bounding_box()["width"] == pytest.approx(1.3 * start["width"], rel=0.02)
    page.mouse.wheel(0, 400)
    page.wait_for_timeout(200)
    assert box.bounding_box()["width"] < start["width"]
    page.click("#last", force=True)
    assert box.bounding_box() == pytest.approx(start)
    box.click(force=True)
    assert page.locator("#chain > div").all_inner_texts()[2:] == [
        "∂E/∂w = ∂E/∂y · ∂y/∂z · ∂z/∂w",
        "= (y − t) · y(1 − y) · x",
        "= (−0.3775) × 0.235 × 1.5",
        "= −0.1331",
    ]


def test_two_players_in_a_notebook_keep_apart(opened):
    inline = neuron().player()._repr_html_()
    page = opened(f"<meta charset='utf-8'>{inline}{inline}")
    first, second = (page.frame_locator("iframe").nth(i) for i in range(2))
    second.locator("#count", has_text="1 / 10").wait_for()  # its script has run
    second.locator("#next").click()
    second.locator("#count", has_text="2 / 10").wait_for()
    second.locator("#next").press("ArrowRight")
    second.locator("#count", has_text="3 / 10").wait_for()
    assert first.locator("#count", has_text="/").inner_text() == "1 / 10"


def test_labels_stay_text(opened):
    label = "</script><b>$svg&amp;"
    x = Value(2.0, label)
    page = opened(mg.draw(mg.sin(x), x, title=f"</title>{label}").player().html)
    assert page.title() == f"</title>{label}"
    assert label in visible(page)
    assert page.inner_text("#lines") == f"{label} = 2"
    page.keyboard.press("End")
    page.press("#v0", "Enter")
    assert label in page.inner_text("#chain")
    assert page.locator("b").count() == 0


@pytest.mark.parametrize(
    ("options", "box"),
    [
        ({"view": "layers"}, "#v3"),
        ({"view": "units"}, "#u1_0"),
        ({"view": "graph", "max_nodes": 6}, "#v0"),
    ],
)
def test_each_view_plays_to_the_whole_picture(opened, options, box):
    net = mg.FeedForwardNetwork(2, [3, 2], seed=0)
    page = opened(mg.draw(net.loss(np.eye(2), [1, 0]), net.layers[0].bias, **options).player().html)
    everything = page.locator("svg text").count()
    assert len(visible(page)) < everything
    page.keyboard.press("End")
    assert len(visible(page)) == everything
    page.press(box, "Enter")
    assert "∂E/∂" in page.inner_text("#chain")
