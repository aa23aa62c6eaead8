"""What pictures say, read back from the files that Graphviz writes."""

import json
import random
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from drawing import fan_out, fullest, layout, neuron, scalar_mlp, shown, sources, texts
from samples import SAMPLES

import minigrad as mg
from minigrad import Value
from minigrad.study.pictures import render
from minigrad.study.pictures.frames import frames_of
from minigrad.study.pictures.markup import wrapped

LABELS = ["w:0", "<b>", "a&b", "&amp;", "\\N", "\\", '"', "'", "a\nb", "σ", "权重", "가중치", "]]>"]


def test_the_neuron_reads_as_the_chain_rule():
    boxes = shown(neuron())
    assert ["w", "0.5", "∂E/∂w = −0.1331"] in boxes
    assert ["y = sigmoid(z)", "0.6225", "∂E/∂y = −0.3775"] in boxes
    assert ["x", "1.5"] in boxes  # a constant has no gradient
    assert ["❶ ∂E/∂y", "= y − t", "× (−0.3775)"] in boxes
    assert ["❷ ∂y/∂z", "= y(1 − y)", "× 0.235"] in boxes
    assert ["❸ ∂z/∂w", "= x = 1.5", "× 1.5"] in boxes
    assert len(boxes) == 7 + 4
    assert "= (−0.3775) × 0.235 × 1.5 = −0.1331" in " ".join(texts(neuron().svg()))


def test_a_fork_lists_each_contribution_and_their_sum():
    x = ["x", "3", "❷ via q:", "9 × 1 = 9", "❸ via p:", "5 × 6 = 30", "∂L/∂x = 9 + 30 = 39"]
    assert x in shown(fan_out())


def test_a_square_has_one_box_and_two_edges():
    a = Value(3.0)
    y = a * a
    heads = [box[0] for box in shown(mg.draw(y))]
    assert heads == ["a", "y = a·a", "❶ ∂y/∂a (use 1)", "❶ ∂y/∂a (use 2)"]


def test_one_label_on_two_nodes_and_no_labels_at_all():
    assert [box[0] for box in shown(mg.draw(Value(2, "h") * Value(3, "h")))][:2] == ["h₁", "h₂"]
    assert [box[0] for box in shown(mg.draw(Value(2) * Value(3)))][2] == "out = p1·p2"


def test_every_op_gives_unnamed_results_boxes():
    assert len(shown(neuron(every_op=True))) == (7 + 3) + (4 + 3)


def test_only_the_path_to_wrt_is_thick():
    widths = [edge.get("penwidth") for edge in layout(neuron())["edges"]]
    assert widths.count("4") == 2 * 3  # an edge runs into each card and out of it
    assert widths.count("1.6") == 2


def test_inputs_stand_left_and_branches_under_the_main_path():
    nodes = [node for node in layout(neuron())["objects"] if "pos" in node]
    place = {node["name"]: json.loads(f"[{node['pos']}]") for node in nodes}
    w, b, x, t, z, y, E = (place[f"v{i}"] for i in range(7))
    assert w[0] < z[0] < y[0] < E[0]
    assert np.ptp([w[1], z[1], y[1], E[1]]) < 3
    assert b[1] < w[1] < min(x[1], t[1])


def test_small_numbers_keep_their_digits():
    x = Value(1.0)
    y = x * 3.2e-11
    assert "∂y/∂x = 3.2e-11" in texts(mg.draw(y).svg())


def test_a_tensor_shows_its_shape_its_norm_and_the_rule_in_matrix_form():
    x, W, b = mg.constant(np.ones((5, 40))), Value(np.ones((3, 40))), Value(np.zeros(3))
    z = mg.linear(x, W, b)
    E = z.sum()
    boxes = shown(mg.draw(E, W))
    assert ["W", "(3, 40)", "‖∂E/∂W‖", f"= {5 * 120**0.5:.4g}"] in boxes
    assert ["b", *"000", *"555", "∂E/∂b"] in boxes
    assert ["❷ ∂z/∂W", "δ = ∂E/∂z", "δᵀ·x"] in boxes


def test_a_kink_is_noted_and_no_slope_is_promised():
    x = Value(0.0)
    said = " ".join(texts(mg.draw(mg.relu(x), x).svg()))
    assert "relu has no derivative" in said
    assert "first order" not in said


@pytest.mark.parametrize(
    ("function", "at", "claim"),
    [
        (lambda x: mg.where(x >= 0, x, 1 - 5 * x), 0.0, None),
        (lambda x: x * (x > 0), 0.0, None),
        (lambda x: -mg.log(mg.relu(x)), -1.0, None),
        (lambda x: x * x.detach(), 3.0, "with the constants held, and y rises by about 3·ε."),
        (lambda x: x * x, 3.0, "Raise x by a small ε and y rises by about 6·ε."),
    ],
)
@np.errstate(all="ignore")
def test_what_a_gradient_means_is_claimed_only_where_it_is_true(function, at, claim):
    x = Value(at)
    y = function(x)
    claims = [line for line in texts(mg.draw(y, x).svg()) if re.match("Raise|To first", line)]
    assert [line.endswith(claim) for line in claims] == [True] if claim else not claims


@np.errstate(all="ignore")
def test_a_convention_in_the_sum_underneath_is_named_there():
    x = Value(0.0)
    s = mg.sqrt(x)
    y = mg.where(x > 0, s, x)
    assert "In s, where() did not select" in mg.draw(y, x).source


def test_the_first_infinity_is_marked():
    x = Value(0.0)
    s = x * x
    r = mg.sqrt(s)
    assert [box[0] for box in shown(mg.draw(r)) if "⚠" in box[0]] == ["⚠ r = √s"]
    assert "⚠" not in neuron().source


@pytest.mark.parametrize("view", ["graph", "circuit", "layers"])
def test_blanks_give_no_answer_away(view):
    full, blank = neuron(view=view).source, neuron(view=view, blanks=True).source
    for answer in "0.6225", "0.07127", "0.1331", "0.0887":
        assert answer in full
        assert answer not in blank
    assert "(1 − y)" not in blank
    assert "0.5" in blank
    with pytest.raises(ValueError, match="answers"):
        neuron(blanks=True).player()


def test_drawing_changes_no_gradient_and_says_when_a_leaf_has_changed():
    x = Value(3.0)
    y = x**2
    picture = mg.draw(y, x)
    assert x.grad == 0
    y.backward()
    y.backward()
    assert mg.draw(y, x).source == picture.source
    x.data = 5.0
    assert shown(mg.draw(y, x)) == shown(picture)
    assert "x has changed since the forward pass" in mg.draw(y, x).source
    assert "changed" not in picture.source
    assert x.grad == 12


def test_a_lone_leaf_can_be_drawn():
    x = Value(2.0)
    assert shown(mg.draw(x, x)) == [["x", "2", "∂x/∂x = 1"]]
    assert mg.draw(x, view="layers").player().why_not_live is None


def test_every_op_can_be_drawn():
    pictures = {}
    for sample in SAMPLES:
        out = sample.function(*map(Value, sample.inputs))
        if out.requires_grad and out.op not in pictures:
            pictures[out.op] = mg.draw(out.sum(), view=[None, "circuit"][len(pictures) % 2])
    assert len(render.render(sources(pictures.values()), "svg")) > 80


def random_picture(seed):
    rng = random.Random(seed)
    shape = rng.choice([(), (), (2,), (5, 5)])
    pool = [Value(np.full(shape, 0.5))]
    for _ in range(rng.choice([2, 5, 30])):
        new = rng.choice([Value, mg.constant])(np.full(shape, rng.uniform(-2, 2)), "w")
        y = pool[-1] * rng.choice([new, *pool[-3:]]) + rng.choice([1, new, pool[0]])
        pool.append(rng.choice([mg.tanh, mg.sin])(y).named("h"))
    return mg.draw(
        pool[-1].sum(),
        rng.choice([None, pool[0], rng.choice(pool)]),
        view=rng.choice([None, "graph", "layers", "circuit"]),
        max_nodes=rng.choice([None, 4, 9]),
        focus=rng.choice([None, None, rng.choice(pool)]),
    )


def test_random_graphs_lay_out_and_step_with_any_options():
    pictures = [random_picture(seed) for seed in range(40)]
    render.render(sources(pictures), "svg")
    for picture in pictures:
        keys = [key for frame in frames_of(fullest(picture)) for key in frame.reveals]
        assert len(keys) == len(set(keys))


def test_a_sum_on_several_lines_has_its_result_on_another():
    weight = Value(3.0, "the_weight_with_a_long_name")
    first, second, third = weight * 2, weight * 5, weight * 7
    total = first + second + third
    svg = ElementTree.fromstring(mg.draw(total, weight).svg())
    chain = svg.findall(".//{*}g[@class='cluster']")[-1].findall("{*}text")
    heights = {text.text.strip(): float(text.get("y")) for text in chain}
    assert heights["7"] < heights["5"] < heights["2"] < heights["14"]


# Users' text


def labelled(**options):
    return mg.draw(sum(Value(1.0, label) for label in LABELS), title="<i>&\\G", **options)


def test_labels_are_shown_as_typed_in_svg_and_dot(tmp_path):
    picture = labelled()
    boxes = shown(picture)
    for label in LABELS:
        lines = [*label.split("\n"), "1"]
        assert any(box[: len(lines)] == lines for box in boxes), label
    assert "<i>&\\G" in texts(picture.svg())
    saved = picture.save(tmp_path / "a.dot").read_text(encoding="utf-8")
    assert texts(render.render([saved], "svg")[0].decode()) == texts(picture.svg())


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext, from poppler-utils")
def test_labels_are_shown_as_typed_in_pdf(tmp_path):
    command = ["pdftotext", labelled().save(tmp_path / "a.pdf"), "-"]
    words = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert {"w:0", "<b>", "a&b", "&amp;", "\\N", "\\", '"', "σ"} <= set(words.split())


@pytest.mark.parametrize("view", ["graph", "circuit", "layers", "units"])
def test_no_label_spoils_a_picture(view):
    rng = random.Random(0)
    pieces = [*LABELS, "\0", "\x1b", "\ud800", "\uffff", " ", "\r", "</TD>", "\\\n", "(", ")", "{"]
    labels = ["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(12)]
    pictures = []
    for label in [*labels, "x" * 50_000, "&" * 20_000, "\n" * 500, " "]:
        W = Value([[1.0]], label)
        h = mg.tanh(mg.linear(mg.constant([1.0], label), W)).named(label)
        pictures.append(mg.draw(h.sum().named(label), W, view=view, title=label))
    for svg in render.render(sources(pictures), "svg"):
        tags = {element.tag.split("}")[1] for element in ElementTree.fromstring(svg).iter()}
        assert tags <= {"svg", "g", "title", "text", "polygon", "polyline", "path", "ellipse"}
        assert b"0.42" in svg  # the weight's gradient, 1 − tanh²(1)


# Files


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.svg", b"<?xml"),
        ("a.PNG", b"\x89PNG"),
        ("a.pdf", b"%PDF"),
        ("a.dot", b"digraph"),
        ("σ.html", b"<!DOCTYPE html"),
    ],
)
def test_save_writes_just_that_file_with_no_dot_on_the_path(tmp_path, monkeypatch, name, start):
    monkeypatch.setenv("PATH", "")
    assert neuron().save(tmp_path / name).read_bytes().startswith(start)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_restyled_graph_can_be_saved(tmp_path):
    picture = neuron()
    graph = picture.to_graphviz()
    graph.graph_attr["bgcolor"] = "#123456"
    assert "#123456" in picture.save(tmp_path / "a.svg", graph).read_text(encoding="utf-8")
    assert "#123456" not in picture.to_graphviz().source


def test_a_notebook_gets_an_svg_that_takes_the_width_of_its_cell_and_a_png_for_when_untrusted():
    svg = ElementTree.fromstring(neuron()._repr_svg_())
    assert (svg.get("width"), svg.get("height")) == (None, None)
    assert 10 < 24 * 850 / float(svg.get("viewBox").split()[2]) < 16  # pixels of text
    png, metadata = neuron()._repr_png_()
    assert png.startswith(b"\x89PNG")
    assert 700 < metadata["width"] < 1000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "tree"}, "view is"),
        ({"max_nodes": 10**6}, "4 to 1,000"),
        ({"max_nodes": "9"}, "4 to 1,000"),
        ({"time_limit": 0}, "seconds"),
        ({"time_limit": None}, "seconds"),
        ({"unfold": "encoder"}, "without modules"),
        ({"focus": Value(1.0)}, "does not depend"),
        ({"theme": "sepia"}, "theme is"),
        ({"digits": 0}, "1 to 17"),
        ({"digits": 2.5}, "1 to 17"),
        ({"mode": "both"}, "mode is"),
        ({"mode": "forward", "view": "units"}, "forward mode"),
        ({"entry": 0}, "takes 0 whole numbers"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        neuron(**options)


def test_an_unknown_suffix_writes_nothing(tmp_path):
    with pytest.raises(ValueError, match=r"\.svg, \.png"):
        neuron().save(tmp_path / "a.jpg")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def old_file(tmp_path):
    """A picture that the test's failed save must leave whole, and alone in its folder."""
    path = tmp_path / "pictures" / "a.svg"
    path.parent.mkdir()
    path.write_text("old")
    yield path
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


@pytest.fixture
def fake_graphviz(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    return (tmp_path / "pygraphviz.py").write_text


@pytest.fixture
def children(monkeypatch):
    started = []

    class Watched(subprocess.Popen):
        def __init__(self, *args, **keywords):
            super().__init__(*args, **keywords)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Watched)
    return started


def test_missing_graphviz_says_what_to_install(old_file, fake_graphviz, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    fake_graphviz("raise ImportError('libX11.so.6: cannot open shared object file')")
    with pytest.raises(RuntimeError, match=r"libX11.*apt-get install libx11-6"):
        neuron().save(old_file)
    assert neuron().save(tmp_path / "a.dot").exists()


def test_a_dot_on_the_path_takes_the_place_of_pygraphviz(fake_graphviz, tmp_path, monkeypatch):
    expected = shown(neuron())
    dot = tmp_path / "dot"
    dot.write_text(
        f"#!{sys.executable} -I\nimport sys, pygraphviz\n"
        "graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())\n"
        "sys.stdout.buffer.write(graph.draw(format=sys.argv[1][2:], prog='dot'))"
    )
    dot.chmod(0o755)
    fake_graphviz("raise ImportError('No module named pygraphviz')")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert shown(neuron()) == expected


def test_drawing_survives_a_sitecustomize_that_prints(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Error: welcome!', end='')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "∂E/∂w = −0.1331" in texts(neuron().svg())


@pytest.mark.skipif(sys.platform != "linux", reason="only there does fontconfig find the fonts")
def test_without_a_font_png_and_pdf_raise_and_svg_works(tmp_path, monkeypatch):
    (tmp_path / "fonts.conf").write_text("<fontconfig></fontconfig>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    picture = neuron()
    for name in "a.png", "a.pdf":
        with pytest.raises(RuntimeError, match="fonts-liberation"):
            picture.save(tmp_path / name)
    assert picture._repr_png_() is None
    assert "∂E/∂w = −0.1331" in texts(picture.svg())


def test_all_the_layouts_and_frames_of_a_picture_share_one_process(children, tmp_path):
    mg.draw(scalar_mlp([2, 3, 2])[1]).frames(tmp_path / "a.svg")
    assert len(children) == 1


def test_a_slow_layout_is_stopped(old_file, fake_graphviz, children):
    fake_graphviz("import time; time.sleep(60)")
    with pytest.raises(TimeoutError, match="max_nodes"):
        neuron(time_limit=0.2).save(old_file)
    assert [child.poll() is None for child in children] == [False]


def test_ctrl_c_stops_the_layout(old_file, fake_graphviz, children, monkeypatch):
    def interrupted(*args, **keywords):
        print(*args, **keywords)  # the job is on its way
        raise KeyboardInterrupt

    fake_graphviz("import time; time.sleep(60)")
    monkeypatch.setattr(render, "print", interrupted, raising=False)
    with pytest.raises(KeyboardInterrupt):
        neuron().save(old_file)
    (child,) = children
    assert child.wait(20) != 0  # left alone, it would still be asleep


def test_a_label_that_graphviz_drops_is_an_error(old_file):
    graph = neuron().to_graphviz()
    graph.node("v0", "<<B>unclosed>")
    with pytest.raises(RuntimeError, match="Graphviz failed"):
        neuron().save(old_file, graph)


def test_the_gallery_draws_what_the_manual_shows(tmp_path):
    docs = Path(__file__).parents[3] / "docs"
    gallery = runpy.run_path(str(docs / "gallery.py"))
    names = {make.__name__.replace("_", "-") for make in gallery["PICTURES"] + gallery["WRITERS"]}
    manual = "".join((docs / page).read_text("utf-8") for page in ("pictures.md", "page.md"))
    assert names == set(re.findall(r"pictures/(.+)\.png", manual))
    assert names <= {path.stem for path in (docs / "pictures").iterdir()}
    command = [sys.executable, docs / "gallery.py", "neuron", "frame", "--into", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["frame.png", "neuron.png"]


def test_a_neuron_with_two_inputs_has_its_product_underneath():
    model = mg.Neuron([2, -1], 1)
    lines = texts(mg.draw(model.loss([1, 0.5], 4), model.w).svg())
    assert {"❸ ∂σ/∂w", "× [1, 0.5]", "[1, 0.5]", "(−1.5)", "[−1.5, −0.75]"} <= set(lines)
    assert not any("δ" in line or "norm" in line for line in lines)


def test_the_first_card_has_no_upstream_gradient():
    h = Value(np.ones((3, 4)))
    E = mg.mean(h)
    assert ["❶ ∂E/∂h", "1/12"] in shown(mg.draw(E))


@pytest.mark.parametrize(
    "lines",
    [
        ["tanh(net.layers[0].b", "+ net.layers[0].w[1]·2)"],
        ["y ⊙ ln(p)", "+ [0, 1, 0]"],
        ["encoder.weight", "·decoder.weight"],
    ],
)
def test_formulas_break_between_their_terms(lines):
    formula = " ".join(lines).replace(" ·", "·")
    assert wrapped(formula, 16).splitlines() == lines


def test_output_units_do_not_take_the_name_of_an_unnamed_loss():
    model = mg.nn.MLP(2, [2, 1], rng=0)
    lines = texts(mg.draw(mg.mse_loss(model([[1, 2]]), [1]), view="units").svg())
    assert "o[0]" in lines and "out[0]" not in lines
