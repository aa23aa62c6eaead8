"""After its inputs change, a page must say what Python says of a graph made from the new ones."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from browsing import address, all_steps, cells, field, go_to, lines, numbers_in
from printed import worked_out
from random_graphs import STEPS, inputs_for, random_program

import minigrad as mg
from minigrad import Value, nn
from minigrad.engine.interpreters import setting
from minigrad.engine.kinds import keep_constants
from minigrad.study.pictures.chain_rule import goal
from minigrad.study.pictures.frames import frames_of
from minigrad.study.pictures.layouts import drawn
from minigrad.study.pictures.markup import Pen
from minigrad.study.pictures.render import render
from minigrad.study.pictures.subject import Subject


class InGeneral(Subject):
    """Python's own numbers and sentences, with the formulas that a live page has."""

    def rules_of(self, edge):
        return edge.in_general


def plan_of(figure):
    return figure.view, figure.style._replace(curved=False), len(figure.scene.boxes)


def as_python_has_it(picture, like):
    """The cells and the steps of a picture, laid out as another is."""
    figure = next(f for f in picture._candidates(None) if plan_of(f) == plan_of(like))
    old = figure.subject
    figure.scene.subject = InGeneral(old.record, old.entry, old.is_forward, old.asked_digits)
    figure = replace(figure, pen=Pen(tagged=True))
    groups = ElementTree.fromstring(render([drawn(figure).source], "svg")[0]).iterfind(".//{*}g")
    texts = {
        group.get("id")[2:]: " ".join((x.text or "").strip() for x in group.iterfind(".//{*}text"))
        for group in groups
        if group.get("id").startswith("a_") and group.find(".//{*}g") is None
    }
    return texts, [frame.lines for frame in frames_of(figure)]


def assert_same(shown, expected):
    """The same words and numbers. One that is rounding noise may differ in its digits."""
    plain = [re.sub(r"[()^ ]|(?<=about )1·", "", text) for text in (shown, expected)]
    if plain[0] != plain[1]:
        words = [re.sub(r"[−\d.e⁰¹²³⁴⁵⁶⁷⁸⁹⁻-]", "", text) for text in plain]
        assert words[0] == words[1], (shown, expected)
        ours, theirs = numbers_in(shown), numbers_in(expected)
        is_noisy = any(0 < abs(x) < 1e-11 for x in ours + theirs)
        assert ours == pytest.approx(theirs, 1e-3 * is_noisy, 1e-11, True), (shown, expected)


def assert_tells_the_truth(page, figure, fresh):
    expected_cells, expected_steps = as_python_has_it(fresh, figure)
    shown = cells(page)
    compared = [key for key in shown if not re.search("-note$|^tick|-bar$|^convention", key)]
    subject = figure.subject
    if subject.wrt and len(subject.arriving(goal(subject))) > 3:
        # Of many terms, the page goes on listing those that were the largest when it was drawn.
        compared = [key for key in compared if not key.startswith("factor")]
    assert len(compared) > 2
    for key in compared:
        # A row lists its parameters one by one only if there is room, and slots take more.
        if shown[key].startswith("all ") == expected_cells.get(key, "").startswith("all "):
            assert_same(shown[key], expected_cells.get(key, ""))
    for ours, theirs in zip(all_steps(page), expected_steps, strict=True):
        # The page names each place where a harmful infinity begins, and Python the first.
        ours, theirs = (dict.fromkeys(x for x in step if x[:1] != "⚠") for step in (ours, theirs))
        assert len(ours) == len(theirs), (ours, theirs)
        for line, expected in zip(ours, theirs, strict=True):
            assert_same(line, expected)


def check(opened, build, recorded, *others, **options):
    """``build(**values)`` gives the root. The first input is ``wrt``, if that is asked for."""

    def picture(inputs):
        values = {name: Value(x, name, requires_grad=name[0] != "c") for name, x in inputs.items()}
        wrt = next(iter(values.values())) if options.get("wrt") else None
        with np.errstate(all="ignore"), setting(keep_constants, True):
            root = build(**values).named("E")
        return mg.draw(root, **options | {"wrt": wrt})

    first = picture(recorded)
    player = first.player()
    assert player.why_not_live is None
    page = opened(player.html, address({}))
    assert_tells_the_truth(page, first.figure, picture(recorded))
    for i, inputs in enumerate(others):
        go_to(page, inputs, rate=i + 1)
        assert_tells_the_truth(page, first.figure, picture(recorded | inputs))
    return page, first.figure, picture


VIEWS = [
    {"view": "graph", "max_nodes": 100},
    {"view": "circuit", "max_nodes": 100, "wrt": True},
    {"view": "layers", "max_nodes": 8, "digits": 6},
    {"view": "graph", "max_nodes": 100, "mode": "forward", "wrt": True},
]


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_of_scalars(opened, seed):
    rng = np.random.default_rng(seed)
    plan = [(STEPS[rng.integers(10)], *rng.integers(3 + i, size=2)) for i in range(4)]

    def build(a, b, c):
        made = [a, b, c]
        for step, i, j in plan:
            made.append(step(mg, made[i], made[j]).named(f"h{len(made)}"))
        return a * b * c + sum(made[3:])

    inputs = [dict(zip("abc", rng.normal(size=3) * scale, strict=True)) for scale in (1, 1, 5)]
    check(opened, build, *inputs, **VIEWS[seed % 4])


@pytest.mark.parametrize("seed", range(3))
def test_random_graphs_of_tensors(opened, seed):
    shapes, program = random_program(seed, length=5)
    inputs = [dict(zip("abd", inputs_for(shapes, seed + i), strict=True)) for i in (0, 100)]
    check(opened, lambda a, b, d: program(mg, a, b, d), *inputs, **VIEWS[seed % 3])


def test_kinks_branches_infinities_and_digits(opened):
    def build(x, w):
        a = mg.relu(w * x - 1).named("a")
        b = mg.where(x > 0, mg.sqrt(x), w * x).named("b")
        return mg.maximum(a, b) + mg.log(abs(w)) + x**w

    others = [(0.5, 2), (-1, 3), (0, 2), (1, 1.000001), (2, 0), (np.inf, 1), (np.nan, 1), (-2, 0.5)]
    inputs = [{"x": float(x), "w": float(w)} for x, w in [(1.5, 2), *others]]
    check(opened, build, *inputs, wrt=True, max_nodes=20)


def network(W, b, V, cx, ct):
    h = mg.relu(cx @ W + b).named("h")
    return (((h @ V).named("o") - ct) ** 2).mean() + 0.01 * (V**2).sum()


def weights(seed):
    shapes = {"W": (2, 3), "b": (3,), "V": (3, 1), "cx": (4, 2), "ct": (4, 1)}
    return dict(zip(shapes, inputs_for(shapes.values(), seed), strict=True))


@pytest.mark.parametrize(
    "options", [{"view": "units", "row": 2}, {"view": "layers"}, {"max_nodes": 20}]
)
def test_a_network_after_changes_and_after_training(opened, options):
    on_the_kink = {"W": np.zeros((2, 3)), "b": np.array([0.0, 1, -1])}
    page, figure, picture = check(opened, network, weights(0), on_the_kink, weights(1), **options)
    field(page, "Learning rate α").fill("0.05")
    page.click("#update")
    page.click("#train")
    page.locator("#progress", has_text=re.compile(r"after \d\d")).wait_for()
    page.evaluate("train.textContent == 'Stop' && train.click()")
    count = int(re.search(r"after ([\d,]+)", page.inner_text("#progress"))[1].replace(",", ""))
    values = {name: Value(x, requires_grad=name[0] != "c") for name, x in weights(1).items()}
    optimizer = mg.optim.SGD([values[name] for name in "WbV"], 0.05)
    for _ in range(count):
        optimizer.zero_grad()
        network(**values).backward()
        optimizer.step()
    assert_tells_the_truth(page, figure, picture({name: x.data for name, x in values.items()}))


def test_units_written_in_scalars(opened):
    def build(u, v, w, b, cx, cy):
        hidden = [mg.tanh(u * cx + v * cy), mg.tanh(v * cx + w * cy)]
        return (mg.sigmoid(u * hidden[0] + w * hidden[1] + b) - 1) ** 2

    names = "u", "v", "w", "b", "cx", "cy"
    inputs = [dict(zip(names, inputs_for([()] * 6, seed), strict=True)) for seed in (0, 1)]
    check(opened, build, *inputs, view="units", wrt=True)


@pytest.mark.parametrize("options", [{}, {"mode": "forward", "wrt": True, "entry": (0, 1)}])
def test_composite_ops_in_float32(opened, options):
    def build(W, cx):
        return mg.cross_entropy(mg.gelu(nn.LayerNorm(3).astype(np.float32)(cx @ W)), [2, 0])

    inputs = [inputs_for([(2, 3), (2, 2)], seed) for seed in (0, 1)]
    inputs = [{"W": W.astype(np.float32), "cx": x.astype(np.float32)} for W, x in inputs]
    check(opened, build, *inputs, max_nodes=20, digits=3, **options)


def test_a_formula_holds_on_both_sides_of_a_where(opened):
    x = Value(2.0, "x")
    page = opened(mg.draw(mg.where(x > 1, x**2, -3 * x).named("y"), x).player().html)
    for typed, slope in ("3", 6), ("−0.5", -3):
        field(page, "x").fill(typed)
        rules = [text[2:] for key, text in cells(page).items() if key.endswith("-rule")]
        at = {"x": float(typed.replace("−", "-"))}
        rules = [re.sub(r"\[(.*?)]", r"(\1)", rule) for rule in rules]
        assert sum(worked_out(rule, at) for rule in rules) == slope


def test_the_cause_of_a_nan_is_not_a_branch_that_was_not_taken(opened):
    x = Value(2.0, "x")
    safe = mg.where(x > 0, mg.sqrt(x), x).named("safe")
    page = opened(mg.draw((safe * mg.log(x + 3) + mg.sqrt(x + 2)).named("y")).player().html)
    page.keyboard.press("End")
    for typed, cause in [
        ("-1", ""),
        ("-2", "y: the derivative of sqrt gave ∞."),
        ("-4", "y: (log|sqrt) gave NaN."),
        ("inf", "x: an input holds ∞."),
    ]:
        field(page, "x").fill(typed)
        said = " ".join([page.text_content("#alarm"), *lines(page)])
        assert re.search(f"has its cause at {cause}", said) if cause else "⚠" not in said


def test_what_cannot_follow_is_withdrawn(opened):
    W, x = Value([[1.0, 2], [3, 4]], "W"), mg.constant([1.0, -1.0]).named("x")
    page = opened(mg.draw(((W @ x) ** 2).sum().named("E"), W[1, 0]).player().html, address({}))
    assert "recorded" not in lines(page)[0]
    field(page, "x[0]").fill("3")
    assert "only for the recorded inputs" in lines(page)[0]
    assert lines(page)[0].endswith("= 30")
    assert page.locator("#a_v0-value .marked").count() == 1


def test_the_page_warns_of_what_does_not_follow_a_changed_input(opened):
    w, a, b, free = Value([1.0, 2.0], "w"), Value(1.0, "a"), Value(2.0, "b"), Value(3.0, "free")
    t = mg.constant([0.0, 1.0]).named("t")
    E = (w * t + w * (2 * (1 - t)).named("rest")).sum() + a * (2 * a).detach()
    E = E + (b if b * b > 1 else -b) + mg.dropout(free, 0.01)
    assert E > 0  # a branch after the graph was made is no part of it
    page = opened(mg.draw(E).player().html)
    for name, warning in [
        ("free", "^$"),
        ("w[0]", "^$"),
        ("t[1]", "^⚠ rest was computed from an input that has changed"),
        ("a", "^⚠ The 2 was computed from"),
        ("b", "^⚠ A Python branch"),
    ]:
        field(page, name).fill("0.25")
        assert re.search(warning, page.text_content("#alarm"))
        page.click("#reset")
        assert page.text_content("#alarm") == ""


def test_a_label_out_of_range_withdraws_every_number(opened):
    z, labels = Value([[1.0, 2], [3, 1]], "z"), mg.constant([0, 1]).named("labels")
    page = opened(mg.draw(mg.cross_entropy(z, labels).named("E")).player().html, address({}))
    before = cells(page)
    field(page, "labels[1]").fill("7")
    assert "No number can be shown" in page.inner_text("#alarm")
    assert {text for key, text in cells(page).items() if "value" in key} == {"?"}
    field(page, "labels[1]").fill("1")
    assert cells(page) == before


def test_shades_bars_and_heat_maps_follow(opened):
    def picture(scale):
        a = Value(np.outer(np.arange(9.0) - 4, scale), "a")
        return mg.draw((mg.relu(a).named("h") ** 2).sum().named("E"), view="layers"), a.data

    def looks(page):
        script = """all => all.map(x => ["fill", "d", "points"].map(key => x.getAttribute(key)))"""
        return page.eval_on_selector_all(".shaded path, .bar polygon", script)

    (first, _), (second, data) = picture(np.arange(1, 9)), picture(np.arange(-3, 5) * 1.9)
    page = opened(first.player().html, address({}))
    before = looks(page)
    assert all(x for x in before) and len(before) > 20
    go_to(page, {"a": data})
    assert looks(page) != before
    assert looks(page) == looks(opened(second.player().html, address({})))
