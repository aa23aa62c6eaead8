"""The live page in use: by mouse, keys and fingers, on screens large and small."""

import re

import numpy as np
import pytest
from browsing import address, cells, field, lines, visible
from drawing import neuron

import minigrad as mg
from minigrad import Value, nn
from minigrad.colours import DARK, LIGHT

PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True}
ZOOMED = {"viewport": {"width": 640, "height": 360}, "device_scale_factor": 2}


@pytest.fixture(scope="module")
def of_a_neuron():
    return neuron().player().html


@pytest.fixture(scope="module")
def of_xor():
    network = mg.FeedForwardNetwork(2, [3], init="normal", seed=0)
    loss = network.loss([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    return mg.draw(loss, view="units").player().html


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def touch(page, *frames):
    """Fingers that go down at the first places, move through the others, and lift."""
    session = page.context.new_cdp_session(page)
    kinds = ["touchStart", *["touchMove"] * (len(frames) - 1), "touchEnd"]
    for kind, places in zip(kinds, [*frames, []], strict=True):
        points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def test_a_drag_changes_an_input_and_nothing_moves(opened, of_a_neuron):
    page = opened(of_a_neuron, address({}))
    page.click("#fit")
    places = "all => all.map(x => [x.getAttribute('x'), x.getAttribute('y')])"
    before = page.eval_on_selector_all("svg text", places), page.locator("#v0").bounding_box()
    x, y = middle(page.locator("#a_v0-value"))
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 150, y, steps=3)
    page.mouse.up()
    assert field(page, "w").input_value() == "2"
    y = 1 / (1 + np.exp(-2.75))
    assert cells(page)["answer"] == f"−{(1 - y) * y * (1 - y) * 1.5:.4g}"
    assert page.inner_text("#slope").endswith(cells(page)["answer"] + ".")
    assert before == (
        page.eval_on_selector_all("svg text", places),
        page.locator("#v0").bounding_box(),
    )
    page.click("#reset")
    assert (field(page, "w").input_value(), cells(page)["answer"]) == ("0.5", "−0.1331")


@pytest.mark.parametrize(
    ("shape", "handle"), [((2, 3), "#a_v0-value-4"), ((9, 2), "rect.draggable >> nth=-5")]
)
def test_an_entry_can_be_dragged_in_a_grid_or_a_heat_map(opened, shape, handle):
    W = Value(np.ones(shape), "W")
    page = opened(mg.draw((W**2).sum().named("E")).player().html, address({}))
    page.click("#fit")
    x, y = middle(page.locator(handle))
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 100, y)
    assert cells(page)["v1-value"] == str(W.size + 3)
    assert page.input_value("#against") == "4"


def test_a_field_names_what_is_wrong_and_keeps_its_keys(opened, of_a_neuron):
    page = opened(of_a_neuron, address({}))
    field(page, "w").fill("1,5")
    assert "write a point" in page.inner_text("#mistyped")
    assert cells(page)["answer"] == "−0.1331"
    field(page, "w").fill("0.3")
    for key in "ArrowUp", "ArrowLeft", "Home":
        page.keyboard.press(key)
    assert (cells(page)["v0-value"], page.inner_text("#count")) == ("0.4", "10 / 10")
    field(page, "Learning rate α").fill("-1")
    page.click("#update")
    assert (page.inner_text("#progress"), cells(page)["v0-value"]) == (
        "α is a number above 0.",
        "0.4",
    )


def test_xor_learns(opened, of_xor):
    page = opened(of_xor, "#rate=1")
    page.click("#train")
    page.locator("#progress", has_text=re.compile(r"E = [\d.]+e-")).wait_for(timeout=60_000)
    corners = """plane => {
        const {data, width} = plane.getContext("2d").getImageData(0, 0, 999, 999);
        return [[0.35, 0.2], [0.8, 0.2], [0.35, 0.7], [0.8, 0.7]].map(([x, y]) => {
            const at = 4 * (Math.round(y * plane.height) * width + Math.round(x * plane.width));
            return data[at] > data[at + 2];  // more red than blue
        });
    }"""
    assert page.eval_on_selector("#plane", corners) == [True, False, False, True]


@pytest.mark.parametrize(
    ("button", "said"),
    [("#update", "Diverging: E has risen from 1 to 4"), ("#train", "Diverged: E is ∞")],
)
def test_a_rate_that_is_too_large_diverges(opened, button, said):
    page = opened(mg.draw((Value(1.0, "w") ** 2).named("E")).player().html, "#rate=1.5")
    page.click(button)
    page.locator("#progress", has_text=said).wait_for(timeout=60_000)
    assert "α = 1.5" in page.inner_text("#progress")
    assert page.inner_text("#train") == "Train"


def test_the_address_keeps_the_step_and_the_inputs(opened, of_a_neuron):
    page = opened(of_a_neuron)
    page.click("#update")
    page.click("#back")
    page.wait_for_url(re.compile("step=9"))
    linked = opened(of_a_neuron, "#" + page.url.partition("#")[2])
    assert (visible(linked), lines(linked)) == (visible(page), lines(page))
    assert field(linked, "w").input_value() != "0.5"
    mangled = opened(of_a_neuron, "#step=x&in.w=1_2&in.q=3&open=nothing&rate=<b>")
    assert "numbers for w, q that do not fit" in mangled.inner_text("#status")
    assert field(mangled, "w").input_value() == "0.5"


SMALLEST = """() => {
    const view = graph.getBoundingClientRect(), scale = graph.firstChild.getScreenCTM().a;
    const inView = ({left, right, top, bottom}) =>
        left >= view.left && right <= view.right && top >= view.top && bottom <= view.bottom;
    const sizes = [...graph.querySelectorAll(".active text, .node:has(.active.shaded) text")]
        .filter(text => text.textContent.trim() && inView(text.getBoundingClientRect()))
        .map(text => scale * text.getAttribute("font-size"));
    return [Math.max(0, ...sizes), parseFloat(getComputedStyle(lines).fontSize)];
}"""


@pytest.mark.parametrize("view", ["graph", "circuit", "units", "layers"])
def test_each_step_is_legible_on_a_projector(opened, view):
    network = mg.FeedForwardNetwork(2, [2], 2, seed=0)
    picture = mg.draw(network.loss([[0.05, 0.1]], [[0.01, 0.99]]), view=view, max_nodes=40)
    page = opened(picture.player().html, viewport={"width": 1280, "height": 720})
    while page.is_enabled("#next"):
        page.keyboard.press("ArrowRight")
        assert min(page.evaluate(SMALLEST)) >= 16, page.inner_text("#heading")


@pytest.mark.parametrize("screen", [PHONE, ZOOMED])
def test_on_a_small_screen_the_arithmetic_stays_in_view(opened, of_a_neuron, screen):
    page, size = opened(of_a_neuron, "#step=6", **screen), screen["viewport"]
    for _ in range(2):
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
        side, text = (page.locator(x).bounding_box() for x in ("#side", "#lines"))
        assert text["y"] + text["height"] <= side["y"] + side["height"] <= size["height"]
        page.click("#toggle")


def test_fingers_pinch_pan_drag_and_tap(opened, of_a_neuron):
    page = opened(of_a_neuron, address({}), **PHONE)
    page.click("#fit")
    box = page.locator("#v0 polygon").first
    start = box.bounding_box()
    x, y = middle(box)
    touch(page, [(x - 10, y), (x + 10, y)], [(x - 15, y), (x + 15, y)], [(x - 20, y), (x + 20, y)])
    assert box.bounding_box()["width"] == pytest.approx(2 * start["width"], rel=0.1)
    touch(page, [(200, 10)], [(230, 10)], [(260, 10)])
    assert middle(box)[0] == pytest.approx(x + 60, abs=4)
    x, y = middle(page.locator("#a_v0-value"))
    touch(page, [(x, y)], [(x + 25, y)], [(x + 50, y)])
    assert field(page, "w").input_value() == "1"
    touch(page, [middle(box)])
    assert page.inner_text("#subject") == "The chain rule for w"


def test_in_a_notebook_the_wheel_scrolls_unless_asked_to_zoom(opened):
    page = opened(
        f"<meta charset='utf-8'>{neuron().player()._repr_html_()}<p style='height: 300vh'>"
    )
    frame = page.frame_locator("iframe")
    svg = frame.locator("#graph svg")
    frame.locator("#fit").click()
    page.evaluate("scrollTo(0, 0)")
    whole = svg.get_attribute("viewBox")
    page.mouse.move(300, 200)
    page.mouse.wheel(0, 50)
    page.wait_for_function("scrollY > 0")
    assert svg.get_attribute("viewBox") == whole
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    frame.locator(f'#graph svg:not([viewBox="{whole}"])').wait_for()


def test_the_keyboard_reaches_everything(opened, of_a_neuron):
    page = opened(of_a_neuron)
    page.press("#last", "Space")
    assert (page.inner_text("#count"), page.inner_text("#play")) == ("10 / 10", "Play")
    box = page.get_by_role("button", name="z = w·x + b")
    box.press("Space")
    assert page.inner_text("#subject") == "The chain rule for z"
    assert box.get_attribute("aria-description") == "0.5, ∂E/∂z = −0.08872"
    page.keyboard.press("Escape")
    assert page.is_hidden("#note")
    assert box.evaluate("box => box === document.activeElement")


def test_nothing_gives_a_later_step_away(opened):
    w = Value([[1.0, 2], [3, 4]], "w")
    with np.errstate(all="ignore"):
        E = mg.log(37 * w - 74).sum().named("E")
    page = opened(mg.draw(E, every_op=True).player().html)
    page.press("#v0", "Enter")
    seen = " ".join([*visible(page), page.inner_text("#side"), page.inner_text("#lab")])
    assert not re.search("NaN|∞|⚠|111|finite", seen)
    shades = "all => all.filter(x => getComputedStyle(x).visibility == 'visible').length"
    assert page.eval_on_selector_all(".waiting.shaded polygon:not([fill=none])", shades) == 0
    assert page.locator(".waiting.shaded").count() > 2
    page.get_by_role("button", name="Go to step").click()
    assert "log gave NaN" in page.inner_text("#alarm")
    assert "∂E/∂w" in page.inner_text("#chain")


def test_a_units_chain_rule_waits_for_its_weights(opened, of_xor):
    page = opened(of_xor, "#step=5")
    assert page.inner_text("#heading") == "The δs of layer 2"
    page.press("#u2_0", "Enter")
    page.get_by_role("button", name="Go to step 6").click()
    assert page.locator("#links button").all_inner_texts() == ["E", "o", "t"]


def test_a_fold_opens_and_each_symbol_leads_to_its_definition(opened):
    network = mg.FeedForwardNetwork(2, [4] * 20, seed=0)
    page = opened(mg.draw(network.loss([[1, 2]], [0])).player().html, address({}))
    outside = visible(page)
    page.get_by_role("button", name="o6 = sigmoid(net6)").press("Enter")
    page.get_by_role("button", name=re.compile("^net6 =")).press("Enter")
    assert "o6 ⊙ (1 − o6)" in page.inner_text("#chain")
    assert "with δ = ∂E/∂o6" in lines(page, "chain")
    page.locator("#links").get_by_role("button", name="W6").click()
    assert {"∂E/∂W6 = δᵀ·o5", "with δ = ∂E/∂net6"} <= set(lines(page, "chain"))
    page.wait_for_url(re.compile("open="))
    inside = visible(page)
    page.reload()
    assert visible(page) == inside != outside
    page.click("#leave")
    assert visible(page) == outside


def test_a_module_opens_level_by_level(opened):
    blocks = [nn.Sequential(*(nn.Linear(2, 2) for _ in range(3)), nn.Tanh()) for _ in range(14)]
    loss = nn.Sequential(*blocks)(mg.constant([1.0, 2.0])).sum()
    page = opened(mg.draw(loss, max_nodes=6).player().html, address({}))
    depth = 0
    while (folds := page.locator("#graph [aria-expanded]")).count():
        folds.first.press("Enter")
        depth += 1
    assert depth >= 2
    assert any("weight" in text for text in visible(page))
    for _ in range(depth):
        assert page.is_visible("#leave")
        page.keyboard.press("Escape")
    assert page.is_hidden("#leave")


def test_the_units_view_works_out_the_loss_and_the_biases(opened):
    W, b = Value([[1.0], [2.0]], "W"), Value([0.5], "b")
    o = (mg.constant([[1.0, 2], [0, 1]]).named("x") @ W + b).named("o")
    E = ((o - mg.constant([[5.0], [1.0]]).named("t")) ** 2).mean().named("E")
    page = opened(mg.draw(E, view="units").player().html, "#step=2&in.t=4_1")
    expected = [
        "o[0] = 1 × 1 + 2 × 2 + 0.5 = 5.5",
        "= ((5.5 − 4)² + (2.5 − 1)²)/2",
        "At o[0], it is 5.5 − 4 = 1.5",
        "the bias of o[0]: 1.5 + 1.5 = 3",
    ]
    for line in expected:
        assert line in lines(page)
        page.keyboard.press("ArrowRight")


@pytest.mark.parametrize(
    ("theme", "system", "colours"),
    [("light", "light", LIGHT), ("light", "dark", DARK), ("dark", "light", DARK)],
)
def test_the_page_follows_the_systems_dark_mode(opened, theme, system, colours):
    page = opened(neuron(theme=theme).player().html, color_scheme=system)
    for part, colour in ("#v0 text", colours.ink), ("#a_v0-grad polygon", colours.gradient):
        fill = page.eval_on_selector(part, "x => getComputedStyle(x).fill")
        assert fill == f"rgb{tuple(bytes.fromhex(colour[1:]))}"


def test_the_page_follows_the_readers_font_size(opened, of_a_neuron):
    page = opened(of_a_neuron)
    page.evaluate("document.documentElement.style.fontSize = '24px'")
    page.keyboard.press("ArrowRight")
    assert min(page.evaluate(SMALLEST)) >= 24


@pytest.mark.parametrize(
    "label", ["¤0¤ §1§", "step", "a&in.b=1#", "${x}<img src=x onerror=f()>", "__proto__"]
)
def test_a_hostile_label_stays_text_in_all_that_is_live(opened, label):
    x = Value(2.0, label)
    html = mg.draw((x * x).named("E"), x).player().html
    page = opened(html)
    field(page, label).fill("3")
    page.click("#update")
    assert lines(page, "update-lines")[0].startswith(f"{label} ← {label} − α·")
    assert page.inner_text("#against") == label
    page.wait_for_url(re.compile(r"=2\.4"))
    page.reload()
    assert {label, "2.4", "5.76"} <= set(visible(page))


def test_a_graph_that_cannot_be_live_says_why_and_still_steps(opened):
    @mg.primitive(lambda g, out, x: g * 3 * x**2)
    def cube(x):
        return x**3

    for root, reason in [
        (cube(Value(2.0)), "cube is a primitive"),
        (mg.linalg.det(Value(np.eye(2))), "det has no instructions"),
        (Value([2.0, 2.0]).std(), "a special case of std"),
        (Value(np.ones((400, 400))).sum(), "160,001 numbers"),
    ]:
        player = mg.draw(root).player()
        assert reason in player.why_not_live
        page = opened(player.html)
        assert reason in page.inner_text("#status")
        assert page.is_hidden("#lab")
        before = visible(page)
        page.keyboard.press("End")
        assert len(visible(page)) > len(before)


def test_making_a_page_changes_nothing_and_heeds_no_context():
    w = Value(0.0)
    picture = mg.draw(mg.sqrt(w) * mg.dropout(Value(np.ones(3)), 0.5).sum())
    with mg.no_grad(), mg.debug():
        assert picture.player().why_not_live is None
    assert (w.data, w.grad) == (0, 0)
