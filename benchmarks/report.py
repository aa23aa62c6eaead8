"""The measurements as a Markdown table and a chart."""

import os
import platform
import re
import statistics
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parent.parent
HEADLINES = (
    "Scalar neuron, 1 input, identity",
    "Scalar 2-16-16-1, 100 rows",
    "From ops: dense 2-8-8-1, batch 4",
    "From ops: LSTM, 10 steps, 16 units",
    "Dense 784-256-10, batch 128, float32",
)


def duration(seconds):
    unit, scale = next(
        (u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)] if seconds >= s * 0.9995
    )
    return f"{seconds / scale:.3g} {unit}"


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _ratios(races):
    """Each workload and target, with the fastest peer and how many times as fast we are."""
    for workload, results in races:
        for target in workload.targets:
            peer = min(target.peers, key=lambda name: results[name].seconds)
            yield workload, target, peer, results[peer].seconds / results[target.ours].seconds


def _times(ratio):
    return f"{ratio:.0f}×" if ratio >= 20 else f"{ratio:.2f}×".replace(".00×", "×")


def speeds(races):
    rows, named = [], set()
    results = {workload.name: measured for workload, measured in races}
    for workload, target, peer, speed in _ratios(races):
        result = results[workload.name][target.ours]
        goal = "" if not target.speed else _times(target.speed)
        missed = target.speed and speed < target.speed
        compiles = target.ours in ("jit", "native") and result.first != result.seconds
        rows.append([
            "" if workload.name in named else workload.name, target.ours, duration(result.seconds),
            f"{_times(speed)} {peer}", f"**{goal}, missed**" if missed else goal,
            duration(result.first) if compiles else "",
        ])  # fmt: skip
        named.add(workload.name)
    return table(["Workload", "Mode", "Time", "Times as fast as", "Target", "First call"], rows)


def footprint(imports, nodes):
    return (
        f"- Importing takes {duration(imports[0])}, and NumPy alone {duration(imports[1])}.\n"
        f"- A scalar node with its gradient holds {nodes[0]:.0f} bytes, where micrograd's holds "
        f"{nodes[1]:.0f}."
    )


def growth(jobs):
    ratios = []
    for (name, n), results in jobs.items():
        small, large = (result.seconds for result in results.values())
        ratios.append(f"{large / small:.0f}× from {n:,} {name}")
    return f"- A job ten times as large takes longer by: {'; '.join(ratios)}. The target is 12×."


def study(results):
    times = [f"`{tool}` takes {duration(r.first)}" for tool, r in results.items()]
    return f"- At 100,000 nodes, the first call of {' and of '.join(times)}. The target is 2 s."


def ops(seconds):
    """Forward, sum and backward in float64, as a multiple of torch's time; the slowest first."""
    ratios = {form.split(" | ")[0]: [a / b for a, b in sizes] for form, sizes in seconds.items()}
    medians = [statistics.median(column) for column in zip(*ratios.values(), strict=True)]
    slowest = [("median", medians), *sorted(ratios.items(), key=lambda item: -max(item[1]))]
    rows = [[form, f"{small:.2f}", f"{large:.2f}"] for form, (small, large) in slowest]
    return table(["Time over torch's", "10 entries", "1,000,000"], rows)


def _hardware():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    names = "numpy", "llvmlite", "micrograd", "autograd", "mygrad", "torch", "jax", "scikit-learn"
    return (
        f"Measured on {processor[1] if processor else platform.machine()}, {os.cpu_count()} cores, "
        f"{platform.system()}. Python "
        f"{platform.python_version()}, {', '.join(f'{n} {version(n)}' for n in names)}."
    )


def _chart(races, path):
    from matplotlib.figure import Figure

    shown = [(w, t, peer, speed) for w, t, peer, speed in _ratios(races) if t.speed]
    figure = Figure((9, 0.24 * len(shown) + 1), layout="constrained")
    ax = figure.subplots()
    for row, (_, target, _, speed) in enumerate(shown):
        met = speed >= target.speed
        ax.barh(row, speed - 1, left=1, color="#005A8F" if met else "#FFE3B3", ec="k", lw=0.4)
        ax.plot(target.speed, row, "d", c="k", mfc="w", ms=5)
        ax.text(max(speed, target.speed, 1) * 1.12, row, f"{speed:.2f}×", va="center", size=8)
    ax.set_yticks(range(len(shown)), [f"{w.name}: {t.ours} / {p}" for w, t, p, _ in shown], size=8)
    ax.set(xscale="log", ylim=(len(shown), -1), xlabel="times as fast (◇ target; amber: missed)")
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.margins(x=0.12)
    ax.axvline(1, c="k", lw=0.8)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def _fill(path, text):
    before, rest = path.read_text(encoding="utf-8").split("<!-- measured -->")
    after = rest.split("<!-- end -->")[1]
    path.write_text(f"{before}<!-- measured -->\n\n{text}\n\n<!-- end -->{after}", encoding="utf-8")


def write(sections, races):
    _chart(races, ROOT / "docs/pictures/performance.png")
    chart = "![Speed against each target](pictures/performance.png)"
    _fill(ROOT / "docs/performance.md", "\n\n".join([_hardware(), chart, *sections]))
    headlines = {}
    for w, t, peer, speed in _ratios(races):
        if w.name in HEADLINES:
            peer = "its bare matrix products" if peer == "products" else peer
            figure = f"{speed:.2f}" if speed < 10 else f"{speed:.0f}"
            headlines.setdefault(w.name, []).append(f"{t.ours} {figure}× {peer}")
    rows = [[name, ", ".join(speeds)] for name, speeds in headlines.items()]
    _fill(ROOT / "README.md", table(["One training step, one core", "Times as fast as"], rows))
