"""Who runs what, and the targets."""

from typing import NamedTuple


class Target(NamedTuple):
    ours: str
    peers: tuple[str, ...]  # the fastest of these counts
    speed: float | None  # how many times as fast we aim to be


class Workload(NamedTuple):
    name: str
    entries: dict  # contestant: (module, function, size)
    targets: list[Target]
    threads: int = 1


def _dashed(sizes):
    return "-".join(map(str, sizes))


def _neuron(inputs, activation):
    entries = {n: ("scalar", "neuron", (n, inputs, activation)) for n in ("eager", "micrograd")}
    name = f"Scalar neuron, {inputs} input{'s' * (inputs > 1)}, {activation}"
    return Workload(name, entries, [Target("eager", ("micrograd",), 2)])


def _scalar_network(sizes, rows):
    entries = {n: ("scalar", "network", (n, sizes, rows)) for n in ("eager", "jit", "micrograd")}
    targets = [Target("eager", ("micrograd",), 5), Target("jit", ("micrograd",), 50)]
    return Workload(f"Scalar {_dashed(sizes)}, {rows} rows", entries, targets)


def _dense(size, peers, targets, threads=1):
    functions = {"NumPy by hand": "by_hand", "jax.jit": "jax", "lax.scan": "jax_scan"}
    entries = {mode: ("dense", "minigrad", (mode, *size)) for mode in ("eager", "jit", "native")}
    entries |= {peer: ("dense", functions.get(peer, peer), size) for peer in (*functions, *peers)}
    name = f"Dense {_dashed(size[0])}, batch {size[1]}, {size[2]}" + ", two threads" * (threads > 1)
    return Workload(name, entries, targets, threads)


def _small(sizes, batch, over_jax):
    peers = ("torch", "mygrad", "autograd")
    targets = [
        Target("eager", peers, 3),
        Target("jit", ("NumPy by hand",), 1),
        Target("native", ("jax.jit",), over_jax),
    ]
    return _dense((sizes, batch, "float64"), peers, targets)


def _large(sizes, batch, threads=1):
    targets = [Target("eager", ("products",), 1 / 1.35), Target("jit", ("products",), 1 / 1.15)]
    return _dense(
        (sizes, batch, "float32"), ("torch", "products"), targets * (threads == 1), threads
    )


def _deep(kind, name, size, speed, threads=1):
    entries = {
        "eager": ("deep", f"{kind}_minigrad", size),
        "torch": ("deep", f"{kind}_torch", size),
    }
    name += f", batch {size[0]}, {size[-1]}" + ", two threads" * (threads > 1)
    return Workload(name, entries, [Target("eager", ("torch",), speed)], threads)


def _conv(*size, threads=1):
    _, _, side, first, second, kernel, _ = size
    name = f"Conv {side}×{side}, {first} and {second} kernels of {kernel}×{kernel}"
    return _deep("conv", name, size, 1 if threads == 1 else None, threads)


def _transformer(*size):
    return _deep("transformer", f"Transformer, width {size[2]}, {size[1]} tokens", size, None)


def _fit(sizes, rows):
    entries = {"fit": ("whole", "fit", ("minigrad", sizes, rows))}
    entries["scikit-learn"] = "whole", "fit", ("scikit-learn", sizes, rows)
    name = f"fit {_dashed(sizes)}, {rows} rows, 100 epochs"
    return Workload(name, entries, [Target("fit", ("scikit-learn",), 4)])


def _hessian(n):
    entries = {"eager": ("whole", "hessian", ("minigrad", n))}
    entries |= {
        p: ("whole", "hessian", (p, n)) for p in ("autograd", "torch.func", "jax", "jax.jit")
    }
    name = f"Hessian of Rosenbrock, {n} variables"
    return Workload(name, entries, [Target("eager", ("autograd",), 3)])


WORKLOADS = [
    _neuron(1, "identity"), _neuron(1, "relu"), _neuron(4, "relu"),
    _scalar_network((2, 16, 16, 1), 100), _scalar_network((3, 8, 8, 1), 40),
    _small((2, 8, 8, 1), 4, 3), _small((4, 12, 2), 10, 3),
    _small((8, 32, 32, 1), 32, 2), _small((12, 48, 24, 3), 24, 2),
    _large((784, 256, 10), 128), _large((500, 400, 300, 20), 200), _large((784, 256, 10), 128, 2),
    _conv(32, 1, 8, 8, 16, 3, "float32"), _conv(64, 1, 8, 16, 32, 3, "float64"),
    _conv(8, 3, 16, 16, 32, 3, "float32"), _conv(64, 1, 28, 8, 16, 3, "float32"),
    _conv(32, 1, 28, 16, 32, 5, "float32"), _conv(64, 3, 32, 32, 64, 3, "float32"),
    _conv(64, 1, 28, 8, 16, 3, "float32", threads=2),
    _transformer(8, 16, 32, 2, 2, "float32"), _transformer(8, 128, 128, 4, 2, "float32"),
    _fit((4, 8, 1), 150), _fit((10, 16, 1), 442), _fit((4, 8, 8, 1), 2000),
    _hessian(100), _hessian(30),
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
