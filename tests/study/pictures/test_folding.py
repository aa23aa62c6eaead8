"""Pictures of graphs that are too large to draw box by box, and the units view."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from drawing import parsed, shown, texts

import minigrad as mg
from minigrad import Value, nn


def heads(picture):
    return [box[0].partition(" = ")[0] for box in shown(picture)]


def points(picture):
    svg = ElementTree.fromstring(picture.svg())
    return [int(svg.get(side).removesuffix("pt")) for side in ("width", "height")]


def network_loss(inputs, hidden, outputs, rows=4):
    net, rng = mg.FeedForwardNetwork(inputs, hidden, outputs, seed=0), np.random.default_rng(0)
    return net, net.loss(rng.random((rows, inputs)), rng.random((rows, outputs)))


class Block(nn.Module):
    def __init__(self):
        self.norm, self.mlp = nn.LayerNorm(4), nn.MLP(4, [8, 8, 4])

    def forward(self, x):
        return x + self.mlp(self.norm(x))


@pytest.fixture
def blocks():
    nn.manual_seed(0)
    model = nn.Sequential({f"b{i}": Block() for i in range(14)})
    return model, (model(np.arange(8.0).reshape(2, 4)) ** 2).mean()


def test_a_wide_network_is_a_few_boxes():
    net, loss = network_loss(784, [256], 10)
    picture = mg.draw(loss, net.layers[0].weight)
    assert picture.view == "graph"
    assert ["W1", "(256, 784)"] in [box[:2] for box in shown(picture)]


def test_a_deep_network_shows_its_gradients_vanish_on_a_log_scale():
    net, loss = network_loss(8, [8] * 30, 1)
    picture = mg.draw(loss)
    rows = [row for row in shown(picture) if "sigmoid" in " ".join(row)]
    loss.backward()
    norms = [np.linalg.norm(layer.weight.grad) for layer in net.layers[:-1]]
    printed = [parsed(re.match(r"W\d+: (.+?),", row[-1])[1]) for row in rows]
    np.testing.assert_allclose(printed, norms, rtol=6e-3)
    assert norms[0] < 1e-15
    bars = re.findall(r'BGCOLOR="#B86E00" FIXEDSIZE="true" WIDTH="(\d+)"', picture.source)
    sizes = np.log10([parsed(row[-2]) for row in rows])
    assert np.corrcoef(sizes, list(map(int, bars[:30])))[0, 1] > 0.9999
    assert max(points(picture)) < 2000


def test_modules_fold_and_the_picture_says_so(blocks):
    picture = mg.draw(blocks[1])
    assert heads(picture)[1:-1] == [f"b{i}" for i in range(14)]
    assert "folded into 14 module calls" in picture.source


def test_a_folded_module_shows_the_norm_of_all_its_parameters_gradients(blocks):
    model, loss = blocks
    loss.backward()
    norm = np.linalg.norm(np.concatenate([p.grad.ravel() for p in model[3].parameters()]))
    (row,) = [row for row in shown(mg.draw(loss)) if row[0].startswith("b3 =")]
    assert parsed(row[-1].removeprefix("all 8: ")) == pytest.approx(norm, rel=6e-3)
    assert f"gradient norm {norm:.4g}" in texts(mg.draw(loss, view="graph", max_nodes=32).svg())


def test_a_module_unfolds_by_path_as_itself_or_by_class(blocks):
    model, loss = blocks
    paths = heads(mg.draw(loss, unfold="b2.mlp"))
    assert {"b1", "b2.norm", "b2.mlp.layers.1", "b3"} <= set(paths)
    assert mg.draw(loss, unfold=[model[2].mlp]).source == mg.draw(loss, unfold="b2.mlp").source
    assert "b13.norm" in mg.draw(loss, unfold="Block").source
    with pytest.raises(ValueError, match=r"'b99' is not a module.*b0, b0\.norm"):
        mg.draw(loss, unfold="b99")


def test_focus_shows_one_module_with_the_gradients_of_the_whole_graph(blocks):
    model, loss = blocks
    loss.backward()
    boxes = shown(mg.draw(loss, focus="b2.mlp.layers.0"))
    assert len(boxes) == 4 + 3
    norm = np.linalg.norm(model[2].mlp.layers[0].weight.grad)
    assert boxes[0][0] == "b2.mlp.layers.0.weight"
    assert boxes[0][-1].endswith(f"= {norm:.4g}")


@pytest.mark.parametrize("view", ["graph", "layers"])
def test_a_parameter_that_is_wrt_stays_in_sight(blocks, view):
    model, loss = blocks
    picture = mg.draw(loss, model[5].norm.weight, view=view)
    assert "b5.norm.weight" in [box[0] for box in shown(picture)]


def test_a_row_shows_the_ops_between_two_modules():
    model, x = nn.MLP(2, [3, 3, 1]), np.ones((4, 2))
    rows = [row[1] for row in shown(mg.draw(model(x).sum(), view="layers")) if "layers." in row[0]]
    assert rows == [
        "linear0 = Linear(x)", "linear1 = Linear(relu(linear0))", "linear2 = Linear(relu(linear1))"
    ]  # fmt: skip


@np.errstate(invalid="ignore")
def test_a_spoiled_input_has_a_row_beside_shared_parameters():
    twin, good, bad = nn.MLP(1, [2, 2, 1]), np.ones((2, 1)), np.full((2, 1), np.nan)
    rows = shown(mg.draw((twin(good) - twin(bad)).sum(), view="layers"))
    assert ["⚠ bad", "(2, 1)"] in rows


def many_scalars():
    w = [Value(x) for x in np.linspace(-1, 1, 30)]
    points = np.random.default_rng(0).normal(size=(100, 30)).tolist()
    return w, sum(mg.tanh(sum(map(lambda a, b: a * b, w, x))) ** 2 for x in points)


def test_a_mass_of_scalars_folds_around_the_root_and_wrt():
    w, loss = many_scalars()
    picture = mg.draw(loss, w[3])
    boxes = shown(picture)
    loss.backward()
    (box,) = [box for box in boxes if box[0] == "w[3]"]
    parts = [parsed(line.split()[-1]) for line in box[3:-2:2]]
    assert box[-4] == "via 98 more:"
    assert sum(parts) == pytest.approx(w[3].grad, abs=0.01)
    assert parsed(box[-1].split()[-1]) == pytest.approx(w[3].grad, rel=1e-3)
    said = re.search(r"([\d,]+) of ([\d,]+) variables are folded", picture.source)
    folded, variables = (int(count.replace(",", "")) for count in said.groups())
    assert variables - folded == len(re.findall(r"\bid=v\d", picture.source)) - 1
    assert max(points(picture)) < 3000


@pytest.mark.parametrize("view", ["graph", "layers"])
@pytest.mark.parametrize("budget", [4, 5, 8, 20, 100])
def test_the_budget_is_kept_and_used(view, budget):
    w, loss = many_scalars()
    source = mg.draw(loss, w[3], view=view, max_nodes=budget).source
    assert budget // 2 <= len(re.findall(r"\bid=v\d", source)) <= budget


def test_focus_on_a_value_shows_its_neighbours():
    h = [Value(0.5)]
    for _ in range(100):
        h.append(mg.sin(h[-1]))
    heads = [box[0] for box in shown(mg.draw(h[-1], focus=h[50]))]
    assert heads[:3] == ["h[49] = sin(h[48])", "h[50] = sin(h[49])", "h[51] = sin(h[50])"]
    assert len(heads) == 3 + 2


@pytest.mark.parametrize("view", ["graph", "layers"])
@np.errstate(invalid="ignore")
def test_a_fault_is_never_folded_away(view):
    y = Value(0.5)
    for i in range(400):
        y = (mg.log(-y).named("bad") if i == 200 else mg.sin(y).named("h")) + 0
    assert any(box[0].startswith("⚠ bad") for box in shown(mg.draw(y, view=view)))


def test_few_variables_with_very_many_edges_are_folded():
    h = [Value(0.1 * i) for i in range(6)]
    for _ in range(4):
        h = [mg.tanh(sum(h)).named("h") for _ in h]
    assert mg.draw(sum(h)).source.count("-card") <= 64
    assert mg.draw(sum(h), max_nodes=40).source.count("-card") == 4 * 36 + 6


def test_many_uses_of_one_input_are_one_card():
    x = Value(1.0)
    y = mg.stack([x] * 30).sum()
    assert ["❶ 30 uses in y", "x receives", "30"] in shown(mg.draw(y))
