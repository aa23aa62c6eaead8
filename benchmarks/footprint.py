"""What it costs to import a library, and to hold a node."""

import compileall
import statistics
from importlib.util import find_spec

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
    # Installing a package compiles it to bytecode, which a checkout may lack.
    compileall.compile_dir(find_spec("minigrad").submodule_search_locations[0], quiet=1)
    times = [[_printed(_IMPORT.format(name)) for name in names] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def node_bytes():
    return [_printed(_NODE.format(name)) for name in ("minigrad", "micrograd.engine")]
