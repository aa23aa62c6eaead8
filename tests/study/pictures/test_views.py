"""The circuit view, the insides of tensors, forward mode, recurrences and the lecturer's style."""

import re

import numpy as np
import pytest
from drawing import fullest, neuron, parsed, shown, sources, texts

import minigrad as mg
from minigrad import Value, nn
from minigrad.colours import DARK, LIGHT, THEMES
from minigrad.study.pictures import grids
from minigrad.study.pictures.frames import stills
from minigrad.study.pictures.layouts import drawn
from minigrad.study.pictures.render import render

VIEWS = ["graph", "circuit", "layers", "units"]


def test_the_circuit_of_cs231n():
    w0, w1, w2, x0, x1 = map(Value, [2, -3, -3, -1, -2])
    f = 1 / (1 + mg.exp(-(w0 * x0 + w1 * x1 + w2)))
    nodes = shown(mg.draw(f, view="circuit", digits=2))
    gates = [node[0] for node in nodes if len(node) == 1]
    assert sorted(gates) == sorted(["×", "×", "+", "+", "−", "exp", "+1", "1/x"])
    for wire in "w0 2 −0.2", "x1 −2 −0.59", "6 0.2", "0.37 −0.53", "1.4 −0.53", "f 0.73 1":
        assert wire.split() in nodes


def test_a_gate_whose_inputs_do_not_commute_names_them():
    a, b = Value(6.0), Value(2.0)
    nodes = shown(mg.draw(mg.sin(a) / b, view="circuit"))
    assert ["v1/b"] in nodes
    assert ["v1", "−0.2794", "0.5"] in nodes


def convolution():
    X = Value([[[[1, 2, 0], [0, 3, 1], [2, -1, 1]]]], "X")
    K = Value([[[[1, 0], [-1, 2]]]], "K")
    return (mg.conv2d(X, K).named("Y") ** 2).sum() / 2, K


def test_a_small_tensor_is_a_grid_of_values_and_one_of_gradients():
    boxes = {box[0].split()[0]: box for box in shown(mg.draw(convolution()[0]))}
    assert boxes["K"][1:9] == ["1", "0", "−1", "2", "27", "8", "−11", "32"]
    assert boxes["X"][10:19] == ["7", "1", "0", "−11", "19", "2", "4", "−14", "12"]


def test_blanks_leave_grids_empty_and_unshaded():
    picture = mg.draw(convolution()[0], blanks=True)
    assert not {"27", "19", "7"} & set(texts(picture.svg()))
    assert LIGHT.gradient_strong not in picture.source


def heat_map(array):
    """The colour of each cell."""
    figure = fullest(mg.draw(Value(1.0)))
    marks = np.zeros(array.shape, bool)
    label = grids._heat_map(figure, array, LIGHT.gradient_bar, marks, False, (64, 64))
    rows = [re.findall(r'BGCOLOR="(.{7})" \S+ WIDTH="(\d+)"', row) for row in label.split("<TABLE")]
    cell = min(int(width) for row in rows for _, width in row)
    return np.array([[c for c, w in row for _ in range(int(w) // cell)] for row in rows if row])


def test_in_a_heat_map_zero_alone_is_blank():
    mask = np.tri(12) * np.geomspace(1e-30, 1, 12)
    np.testing.assert_array_equal(heat_map(mask) == LIGHT.paper, mask == 0)


def test_a_large_tensor_is_sampled_evenly_and_the_picture_says_so():
    blank = heat_map(np.tri(500)) == LIGHT.paper
    assert blank.shape == (16, 32)
    assert blank[0, 1:].all() and not blank[-1].any()
    assert "sample" in mg.draw(Value(np.ones((500, 500))).sum()).source


@pytest.mark.parametrize(
    "shape", [(0,), (0, 3), (1, 1), (7,), (900,), (40, 1), (2, 2, 2), (9, 2, 40)]
)
def test_tensors_of_any_shape_can_be_drawn(shape):
    x = Value(np.full(shape, 0.5))
    pictures = [mg.draw(mg.tanh(x).sum(), x, view=view) for view in VIEWS[:3]]
    assert len(render(sources(pictures), "svg")) == 3


def test_one_entry_is_followed_along_its_paths():
    x, W = mg.constant([[1.0, 2.0], [0.5, -1.0], [1.0, 3.0]]), Value([[0.1, -0.2], [0.4, 0.3]])
    z = x @ W
    E = (z**2).sum()
    picture = mg.draw(E, W[1, 0])
    assert picture.source == mg.draw(E, W, entry=(-1, 0)).source
    marked = re.findall(r'BORDER="3" COLOR[^>]*><FONT[^>]*><B>(.*?)</B>', picture.source)
    assert marked == ["0.4", "12.1", "0.9", "−0.35", "1.3", "1.8", "−0.7", "2.6"]
    assert "δ_z is ∂E/∂z." in picture.source
    assert f"= {2 * (x.data[:, 1] @ z.data[:, 0]):.4g}" in " ".join(texts(picture.svg()))


@pytest.mark.parametrize("view", VIEWS[:3])
def test_forward_mode_shows_baydins_tangents(view):
    x1, x2 = Value(2.0), Value(5.0)
    a = mg.log(x1)
    b = x1 * x2
    y = a + b - mg.sin(x2)
    nodes = shown(mg.draw(y, x1, mode="forward", view=view))
    ends = {node[0].split()[0]: node[-1].split()[-1] for node in nodes}
    assert [ends[name] for name in ("a", "b", "y")] == ["0.5", "5", "5.5"]
    assert not any("1.716" in line for node in nodes for line in node)  # that is by x2


def test_forward_mode_needs_one_number_to_move():
    loss, K = convolution()
    with pytest.raises(ValueError, match="needs wrt"):
        mg.draw(loss, mode="forward")
    with pytest.raises(ValueError, match=r"K\[0, 0, 0, 0\]"):
        mg.draw(loss, K, mode="forward")
    assert "27" in texts(mg.draw(loss, K[0, 0, 0, 0], mode="forward").svg())


def test_a_recurrence_has_a_row_for_each_step_and_each_parameter():
    nn.manual_seed(0)
    model = nn.Sequential(
        {"embed": nn.Embedding(5, 3), "cell": nn.LSTMCell(3, 4), "head": nn.Linear(4, 1)}
    )
    state, states = None, []
    for t in range(9):
        state = model.cell(model.embed(np.array([t % 5])), state)
        states.append(state[0])
    loss = model.head(state[0]).sum()
    rows = shown(mg.draw(loss))
    loss.backward()
    assert {path for path, _ in model.named_parameters()} <= {row[0] for row in rows}
    steps = [row for row in rows if row[0].startswith("step")]
    norms = [np.linalg.norm(h.grad) for h in states]
    np.testing.assert_allclose([parsed(row[3]) for row in steps], norms, rtol=6e-3)


def layer(**options):
    W = Value([[0.123456, 0.5]])
    return mg.draw(mg.tanh(W @ mg.constant([1.0, 2.0])).sum(), view=options.pop("view"), **options)


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_and_its_frames_take_a_theme(view):
    for name, theme in THEMES.items():
        figure = fullest(layer(view=view, theme=name))
        for source in (drawn(each).source for each in (figure, stills(figure)[1])):
            colours = set(re.findall("#[0-9A-F]{6}", source))
            assert theme.paper in colours
            assert name != "print" or all(c[1:3] == c[3:5] == c[5:] for c in colours)
            assert name != "dark" or colours.isdisjoint(set(LIGHT) - {*DARK, LIGHT.ink})
    svg = layer(view=view, theme="dark").svg()
    assert '"black"' not in svg and '"white"' not in svg  # Graphviz's defaults
    assert all(" fill=" in text for text in re.findall("<text[^>]*>", svg))


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_takes_digits_and_drops_its_legend(view):
    few, many, bare = sources(
        layer(view=view, **options) for options in ({"digits": 2}, {"digits": 6}, {"legend": False})
    )
    assert "0.808768" in many and "0.81" in few and "0.809" not in few
    legend = re.compile("forward value|Bars|dashed: neg")
    assert legend.search(few) and not legend.search(bare)


def test_text_is_legible_on_what_it_stands_on_in_each_theme():
    def luminance(colour):
        channels = np.array(list(bytes.fromhex(colour[1:]))) / 255
        return ((channels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722] + 0.05

    for t in THEMES.values():
        pairs = [(t.ink, paper) for paper in (t.heading, t.value, t.gradient, t.gradient_strong)]
        pairs += [(t.local, t.local_light), (t.paper, t.local), (t.muted, t.local_pale)]
        for pair in [*pairs, (t.paper, t.fault), (LIGHT.ink, t.highlight)]:
            dark, light = sorted(map(luminance, pair))
            assert light / dark >= 4.5, pair  # WCAG's contrast for body text


def test_an_image_for_html_keeps_its_title_as_text():
    image = neuron(title='"><script>').html()
    assert "<script>" not in image and "max-width: 100%" in image
