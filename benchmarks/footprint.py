"""What it costs to import a library, and to hold a node."""

import statistics

from benchmarks.race import start

_IMPORT = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
_NODE = """
import tracemalloc
from {} import Value
w = Value(0.5)
tracemalloc.start()
chains = [sum((w * w for _ in range(100)), w) for _ in range(200)]
for chain in chains:
    chain.backward()
print(tracemalloc.get_traced_memory()[0] / 40_000)
"""


def _printed(code):
    return float(start(["-c", code]).communicate()[0])


def import_seconds(rounds):
    names = "minigrad", "numpy"
    times = [[_printed(_IMPORT.format(name)) for name in names] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def node_bytes():
    return [_printed(_NODE.format(name)) for name in ("minigrad", "micrograd.engine")]
