"""Draws the pictures of docs/pictures.md.

python docs/gallery.py [NAME ...] [--into FOLDER]
"""

import argparse
import shutil
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image  # comes with matplotlib

import minigrad as mg
from minigrad import Value, nn
from minigrad.files import replacing


def neuron():
    w, b = Value(0.5), Value(-0.25)
    x, t = mg.constant(1.5), mg.constant(1.0)
    z = w * x + b
    y = mg.sigmoid(z)
    E = (y - t) ** 2 / 2
    return mg.draw(E, w)


def fan_out():
    x = Value(3.0)
    p = x**2
    q = x + 2
    L = p * q
    return mg.draw(L, x)


def square():
    x = Value(3.0)
    y = x * x
    return mg.draw(y, x)


def circuit():
    w0, w1, w2 = Value(2.0), Value(-3.0), Value(-3.0)
    x0, x1 = Value(-1.0), Value(-2.0)
    f = 1 / (1 + mg.exp(-(w0 * x0 + w1 * x1 + w2)))
    return mg.draw(f, view="circuit", digits=2)


def forward_mode():
    x1, x2 = Value(2.0), Value(5.0)
    a = mg.log(x1)
    b = x1 * x2
    y = a + b - mg.sin(x2)
    return mg.draw(y, x1, mode="forward")


def grids():
    X = Value([[[[1, 2, 0], [0, 3, 1], [2, -1, 1]]]])
    K = Value([[[[1, 0], [-1, 2]]]])
    Y = mg.conv2d(X, K)
    L = mg.sum(Y**2) / 2
    return mg.draw(L)


def one_entry():
    x = mg.constant([[1.0, 2.0], [0.5, -1.0], [0.0, 3.0]])
    W, b = Value([[0.1, -0.2], [0.4, 0.3]]), Value([0.0, 0.1])
    z = x @ W + b
    h = mg.tanh(z)
    E = mg.sum(h**2)
    return mg.draw(E, W[1, 0])


def mlp():
    model = nn.MLP(8, [16, 16, 3], rng=0)
    with mg.no_grad():
        model.layers[1].bias.data[4:8] = -9  # four dead units
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(12, 8)), rng.integers(3, size=12)
    loss = mg.cross_entropy(model(x), labels)
    return mg.draw(loss)


def attention():
    rng = np.random.default_rng(0)
    Q, K, V = (Value(matrix) for matrix in rng.normal(size=(3, 10, 8)))
    mask = np.tri(10, dtype=bool)
    scores = Q @ K.T / 8**0.5
    A = mg.softmax(mg.where(mask, scores, -1e9))
    out = A @ V
    loss = mg.mean(out**2)
    return mg.draw(loss)


def scalar_mlp():
    """A 3-4-4-1 network as micrograd writes it, on four points."""
    rng = np.random.default_rng(0)
    _, predict = scalar_layers([3, 4, 4, 1], rng)
    points = rng.normal(size=(4, 3)).round(1).tolist()
    loss = sum((predict(point) - 1) ** 2 for point in points)
    return mg.draw(loss)


def dark():
    x = Value(3.0)
    p = x**2
    q = x + 2
    L = p * q
    return mg.draw(L, x, theme="dark", legend=False, title="")


def network():
    net = mg.FeedForwardNetwork(784, [256], 10, seed=0)
    rng = np.random.default_rng(0)
    E = net.loss(rng.random((32, 784)), np.eye(10)[rng.integers(10, size=32)])
    return mg.draw(E, net.layers[0].weight)


def units():
    x, t = mg.constant([0.05, 0.10]), mg.constant([0.01, 0.99])
    h = mg.sigmoid(mg.linear(x, Value([[0.15, 0.20], [0.25, 0.30]]), Value([0.35, 0.35])))
    o = mg.sigmoid(mg.linear(h, Value([[0.40, 0.45], [0.50, 0.55]]), Value([0.60, 0.60])))
    E = mg.sum((t - o) ** 2) / 2
    return mg.draw(E, view="units")


def scalar_network():
    i1, i2 = mg.constant(0.05), mg.constant(0.10)
    w1, w2, w3, w4, w5, w6, w7, w8 = map(Value, [0.15, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.55])
    b1, b2 = Value(0.35), Value(0.60)
    h1 = mg.sigmoid(w1 * i1 + w2 * i2 + b1)
    h2 = mg.sigmoid(w3 * i1 + w4 * i2 + b1)
    o1 = mg.sigmoid(w5 * h1 + w6 * h2 + b2)
    o2 = mg.sigmoid(w7 * h1 + w8 * h2 + b2)
    E = (0.01 - o1) ** 2 / 2 + (0.99 - o2) ** 2 / 2
    return mg.draw(E, w1)


def vanishing():
    net = mg.FeedForwardNetwork(8, [8] * 30, seed=0)
    rng = np.random.default_rng(0)
    return mg.draw(net.loss(rng.normal(size=(16, 8)), rng.normal(size=16)))


def scalar_layers(widths, rng):
    w = [
        [[Value(rng.normal() / 3) for _ in range(inputs + 1)] for _ in range(outputs)]
        for inputs, outputs in pairwise(widths)
    ]

    def predict(x):
        for layer in w:
            x = [mg.tanh(sum((a * b for a, b in zip(u[1:], x, strict=True)), u[0])) for u in layer]
        return x[0]

    return w, predict


def many_scalars():
    """A 2-20-20-1 network in scalars, on 60 points: about 60,000 nodes."""
    rng = np.random.default_rng(0)
    w, predict = scalar_layers([2, 20, 20, 1], rng)
    points = rng.normal(size=(60, 2)).tolist()
    loss = sum((predict(point) - point[0] * point[1]) ** 2 for point in points) / len(points)
    return mg.draw(loss, w[0][0][1])


def convolution():
    nn.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64, 10)),
    )
    rng = np.random.default_rng(0)
    images, labels = rng.random((32, 1, 8, 8)), rng.integers(10, size=32)
    loss = mg.cross_entropy(model(images), labels)
    return mg.draw(loss)


class Block(nn.Module):
    def __init__(self, width):
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, 2, batch_first=True)
        self.mlp = nn.MLP(width, [4 * width, width], activation="gelu")

    def forward(self, x):
        h = self.norm1(x)
        x = x + self.attention(h, h, h, is_causal=True)[0]
        return x + self.mlp(self.norm2(x))


def transformer():
    nn.manual_seed(0)
    parts = {"embed": nn.Embedding(20, 16), "first": Block(16), "second": Block(16)}
    model = nn.Sequential(parts | {"head": nn.Linear(16, 20)})
    tokens = np.random.default_rng(0).integers(20, size=(4, 9))
    targets = tokens[:, 1:].ravel()
    loss = mg.cross_entropy(model(tokens[:, :-1]).reshape(-1, 20), targets)
    return mg.draw(loss)


def recurrent():
    rng = np.random.default_rng(0)
    W, U = Value(rng.normal(size=(8, 8)) / 5), Value(rng.normal(size=(3, 8)) / 2)
    h = [mg.constant(np.zeros((4, 8)))]
    x = [mg.constant(step) for step in rng.normal(size=(12, 4, 3))]
    for step in x:
        h.append(mg.tanh(h[-1] @ W + step @ U))
    loss = mg.mean(h[-1] ** 2)
    return mg.draw(loss, W)


def fault():
    x = Value(0.0)
    s = x * x
    r = mg.sqrt(s)
    return mg.draw(r)


def blanks():
    a, b = Value(2.0), Value(1.0)
    c = a + b
    d = b + 1
    e = c * d
    return mg.draw(e, b, blanks=True)


def gradient_log(path):
    net = mg.FeedForwardNetwork(2, [8] * 5, seed=0)
    X = np.random.default_rng(0).normal(size=(64, 2))
    log = mg.GradientLog(net)
    net.fit(X, X[:, 0] * X[:, 1], epochs=200, callback=log)
    log.plot(path)


def frame(path):
    with TemporaryDirectory() as folder:
        shutil.copy(fan_out().frames(Path(folder, "step.png"))[7], path)


@contextmanager
def opened(picture, path):
    """The live page of a picture, of which a screenshot is then saved."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
        tab.set_content(picture.player().html)
        yield tab
        tab.wait_for_timeout(300)
        tab.screenshot(path=path)


def player(path):
    with opened(neuron(), path) as tab:
        tab.click("#update")


def page(path):
    network = mg.FeedForwardNetwork(2, [3], init="normal", seed=0)
    loss = network.loss([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    with opened(mg.draw(loss, view="units", row=3), path) as tab:
        tab.fill("#rate", "0.5")
        tab.click("#last")
        tab.eval_on_selector(
            "#update", "button => { for (let i = 0; i < 600; i++) button.click() }"
        )
        tab.click("#fit")
        tab.press("#fit", "End")


#: These return a picture, and those write a file.
PICTURES = [
    *(neuron, fan_out, square, circuit, forward_mode, dark, grids, one_entry, mlp, attention),
    *(network, units, scalar_network, scalar_mlp, vanishing),
    *(many_scalars, convolution, transformer, recurrent, fault, blanks),
]
WRITERS = [gradient_log, frame, player, page]


def shrink(path):
    """These pictures have few colours, and a palette makes them a third of the size."""
    with Image.open(path) as image:
        small = image.convert("RGB")
    small.thumbnail((1800, 1800), Image.Resampling.BOX)
    small.quantize(128, Image.Quantize.MEDIANCUT).save(path, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, all")
    parser.add_argument("--into", type=Path, default=Path(__file__).parent / "pictures")
    arguments = parser.parse_args()
    makers = {make.__name__.replace("_", "-"): make for make in PICTURES + WRITERS}
    if unknown := set(arguments.names) - set(makers):
        parser.error(f"no picture is named {unknown.pop()}; there are: {', '.join(makers)}")
    for name in arguments.names or makers:
        make = makers[name]
        with replacing(arguments.into / f"{name}.png") as draft:
            if make in WRITERS:
                make(draft)
            else:
                make().save(draft)
            shrink(draft)
        print(f"{name}.png")


if __name__ == "__main__":
    main()
