"""Who runs what, and the targets."""

from typing import NamedTuple

_MODES = "eager", "jit", "native"


class Target(NamedTuple):
    ours: str
    peers: tuple[str, ...]  # the fastest of these counts
    speed: float | None  # how many times as fast we aim to be


class Workload(NamedTuple):
    name: str
    entries: dict  # contestant: (module, function, size)
    targets: list[Target]
    most_rounds: int = 1000  # fewer for a job that takes many seconds


def _dashed(sizes):
    return "-".join(map(str, sizes))


def _neuron(inputs, activation):
    entries = {n: ("scalar", "neuron", (n, inputs, activation)) for n in ("eager", "micrograd")}
    name = f"Scalar neuron, {inputs} input{'s' * (inputs > 1)}, {activation}"
    return Workload(name, entries, [Target("eager", ("micrograd",), 2)])


def _scalar_network(sizes, rows):
    entries = {n: ("scalar", "network", (n, sizes, rows)) for n in ("eager", "jit", "micrograd")}
    targets = [Target("eager", ("micrograd",), 10), Target("jit", ("micrograd",), 50)]
    return Workload(f"Scalar {_dashed(sizes)}, {rows} rows", entries, targets)


def _dense(size, peers, targets):
    functions = {"NumPy by hand": "by_hand", "jax.jit": "jax"}
    entries = {mode: ("dense", "minigrad", (mode, *size)) for mode in _MODES}
    entries |= {peer: ("dense", functions.get(peer, peer), size) for peer in (*functions, *peers)}
    name = f"Dense {_dashed(size[0])}, batch {size[1]}, {size[2]}"
    return Workload(name, entries, targets)


def _small(sizes, batch, over_jax):
    peers = ("torch", "mygrad", "autograd")
    targets = [
        Target("eager", peers, 3),
        Target("jit", ("NumPy by hand",), 1),
        Target("native", ("jax.jit",), over_jax),
    ]
    return _dense((sizes, batch, "float64"), peers, targets)


def _large(sizes, batch):
    targets = [Target("eager", ("products",), 1 / 1.35), Target("jit", ("products",), 1 / 1.15)]
    targets += [Target("eager", ("torch",), None), Target("native", ("jax.jit",), None)]
    return _dense((sizes, batch, "float32"), ("torch", "products"), targets)


def _deep(kind, name, size, speed):
    entries = {
        "eager": ("deep", f"{kind}_minigrad", size),
        "torch": ("deep", f"{kind}_torch", size),
    }
    name += f", batch {size[0]}, {size[-1]}"
    return Workload(name, entries, [Target("eager", ("torch",), speed)])


def _conv(*size):
    _, _, side, first, second, kernel, _ = size
    name = f"Conv {side}×{side}, {first} and {second} kernels of {kernel}×{kernel}"
    return _deep("conv", name, size, 1.5)


def _transformer(*size):
    return _deep("transformer", f"Transformer, width {size[2]}, {size[1]} tokens", size, None)


def _from_ops(name, model, *size, speeds=(1.5, 3, 2)):
    entries = {mode: ("from_ops", "minigrad", (mode, model, *size)) for mode in _MODES}
    entries["torch"] = "from_ops", "torch", (model, *size)
    entries["jax.jit"] = "from_ops", "jax", (model, *size)
    peers = ("torch",), ("torch",), ("jax.jit",)
    return Workload(f"From ops: {name}", entries, list(map(Target, _MODES, peers, speeds)))


def _fit(mode, sizes, rows, epochs, speed):
    entries = {n: ("fitting", "fit", (n, sizes, rows, epochs)) for n in (mode, "scikit-learn")}
    name = f"fit {_dashed(sizes)}, {rows:,} rows, {epochs:,} epochs"
    most_rounds = 21 if epochs <= 100 else 0
    return Workload(name, entries, [Target(mode, ("scikit-learn",), speed)], most_rounds)


def _hessian(n):
    contestants = "eager", "native", "autograd", "torch.func", "jax.jit"
    entries = {name: ("transforms", "hessian", (name, n)) for name in contestants}
    targets = [Target("eager", ("autograd", "torch.func"), 3), Target("native", ("jax.jit",), 1)]
    return Workload(f"Hessian of Rosenbrock, {n} variables", entries, targets)


def _transform(name, function, *size, speed):
    entries = {n: ("transforms", function, (n, *size)) for n in ("eager", "torch.func")}
    return Workload(name, entries, [Target("eager", ("torch.func",), speed)])


WORKLOADS = [
    _neuron(1, "identity"), _neuron(4, "relu"),
    _scalar_network((2, 16, 16, 1), 100), _scalar_network((3, 8, 8, 1), 40),
    _small((2, 8, 8, 1), 4, 3), _small((8, 32, 32, 1), 32, 2),
    _large((784, 256, 10), 128),
    _from_ops("dense 2-8-8-1, batch 4", "dense", (2, 8, 8, 1), 4, speeds=(2, 3, 3)),
    _from_ops("LSTM, 10 steps, 16 units", "lstm", 10, 8, 4, 16),
    _from_ops("LSTM, 30 steps, 32 units", "lstm", 30, 16, 8, 32),
    _from_ops("transformer, width 16, 8 tokens", "transformer", 4, 8, 16, 2),
    _from_ops("transformer, width 32, 16 tokens", "transformer", 8, 16, 32, 4),
    _from_ops("second derivatives in the loss", "physics", 64, 20),
    _conv(32, 1, 8, 8, 16, 3, "float32"), _conv(64, 1, 28, 8, 16, 3, "float32"),
    _conv(32, 3, 16, 24, 48, 3, "float32"), _conv(64, 3, 32, 32, 64, 3, "float32"),
    _transformer(8, 128, 128, 4, 2, "float32"),
    _fit("fit", (4, 8, 1), 150, 100, 4), _fit("fit", (4, 8, 8, 1), 2000, 100, 4),
    _fit("native", (10, 16, 1), 3200, 2000, 10),
    _hessian(30), _hessian(100),
    _transform("Jacobian of 1,000 residuals by 4 parameters", "curve_fit", 1000, speed=2),
    _transform("Gradients row by row, 100 rows", "row_by_row", 100, (10, 32, 3), speed=1.5),
]  # fmt: skip

#: The smaller size of each job in growth.py
GROWTH = {
    "nodes": 30_000,
    "nodes, after `gc.disable()`": 30_000,
    "reads of v[i]": 10_000,
    "rows": 5000,
    "steps": 300,
    "compiled nodes": 3000,
}
