"""The measurements as Markdown tables and a chart."""

import os
import platform
import re
import statistics
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parent.parent
OURS = ("eager", "jit", "native", "fit")
HEADLINES = (
    "Scalar neuron, 1 input, identity",
    "Scalar 2-16-16-1, 100 rows",
    "Dense 2-8-8-1, batch 4, float64",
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


def _verdict(met):
    return "met" if met else "**missed**"


def targets(races):
    rows = [
        [w.name, t.ours, peer, f"{speed:.2f}×", f"{t.speed:.2f}×", _verdict(speed >= t.speed)]
        for w, t, peer, speed in _ratios(races)
        if t.speed
    ]
    return "## Targets\n\n" + table(["Workload", "Mode", "Against", "Speed", "Target", ""], rows)


def times(races):
    rows = []
    for workload, results in races:
        best = min(result.seconds for name, result in results.items() if name in OURS)
        ours, peers, compiling = [], [], []
        for name, result in results.items():
            text = f"{name} {duration(result.seconds)}"
            wins = result.seconds < best and name != "products"
            (ours if name in OURS else peers).append(f"**{text}**" if wins else text)
            if name in ("jit", "native", "jax.jit", "lax.scan"):
                compiling.append(f"{name} {duration(result.first)}")
        rows.append([workload.name, *map(", ".join, (ours, peers, compiling))])
    note = "## Time for a step\n\nA peer in bold beats our fastest mode.\n\n"
    return note + table(["Workload", "minigrad", "Peers", "Compile time"], rows)


def footprint(imports, nodes):
    rows = []
    for what, (ours, theirs), peer, show, most in [
        ("Import", imports, "NumPy", duration, 1.5),
        ("A scalar node, with its gradient", nodes, "micrograd", "{:.0f} bytes".format, 0.5),
    ]:
        measured, ratio = f"{show(ours)} against {peer}'s {show(theirs)}", ours / theirs
        rows.append([what, measured, f"{ratio:.2f}×", f"{most}×", _verdict(ratio <= most)])
    return "## Footprint\n\n" + table(["", "Measured", "Ratio", "At most", ""], rows)


def growth(jobs):
    rows = []
    for (name, n), results in jobs.items():
        small, large = (result.seconds for result in results.values())
        figures = duration(small), duration(large), f"{large / small:.1f}×"
        rows.append([f"{n:,} {name}", *figures, _verdict(large <= 12 * small)])
    header = ["Job", "Time", "Ten times as many", "Ratio", "At most 12×"]
    return "## Growth\n\n" + table(header, rows)


def study(results):
    rows = [
        [
            f"`{tool}`, {nodes:,} nodes",
            duration(r.first),
            duration(r.seconds),
            _verdict(r.first < 2),
        ]
        for (tool, nodes), r in results.items()
    ]
    return "## Study tools\n\n" + table(["", "First call", "Later calls", "Under 2 s"], rows)


def ops(seconds):
    ratios = {form.split(" | ")[0]: [a / b for a, b in sizes] for form, sizes in seconds.items()}
    small, large = (statistics.median(column) for column in zip(*ratios.values(), strict=True))
    slowest = sorted(ratios.items(), key=lambda item: -max(item[1]))
    rows = [[f"`{form}`", f"{a:.2f}", f"{b:.2f}"] for form, (a, b) in slowest]
    return (
        "## Single ops\n\nForward, sum and backward in float64, as a multiple of torch's time. "
        f"Over {len(rows)} ops the median is {small:.2f} at 10 entries and {large:.2f} at 10⁶."
        "\n\n"
        "<details><summary>All of them, the slowest first</summary>\n\n"
        f"{table(['Op', '10', '1,000,000'], rows)}\n\n</details>"
    )


def _hardware():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    names = "numpy", "numba", "micrograd", "autograd", "mygrad", "torch", "jax", "scikit-learn"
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
            figure = f"{speed:.2g}" if speed < 10 else f"{speed:.0f}"
            headlines.setdefault(w.name, []).append(f"{t.ours} {figure}× {peer}")
    rows = [[name, ", ".join(speeds)] for name, speeds in headlines.items()]
    _fill(ROOT / "README.md", table(["One training step, one core", "Times as fast as"], rows))
