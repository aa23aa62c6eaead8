"""DOT to SVG, PNG or PDF, by the Graphviz that pygraphviz bundles.

Layout cannot be interrupted and may print noise, so it runs in a process of its own.
"""

import base64
import json
import subprocess
import sys
from collections.abc import Sequence

#: Seconds that the layout of one picture may take.
TIME_LIMIT = 30.0

_CANNOT_LOAD = 3
_WORKER = f"""
import base64, faulthandler, json, sys
sys.path[:], sources, kind, options, limit = json.load(sys.stdin)
faulthandler.dump_traceback_later(limit + 5, exit=True)  # in case the parent is killed
try:
    from pygraphviz import AGraph
except ImportError as error:
    print(error, file=sys.stderr)
    sys.exit({_CANNOT_LOAD})
for source in sources:
    graph = AGraph(string=source)
    drawn = graph.draw(format=kind, prog=graph.graph_attr.get("layout") or "dot", args=options)
    print(base64.b64encode(drawn).decode())
"""


def render(
    sources: Sequence[str], kind: str, options: str = "", time_limit: float = TIME_LIMIT
) -> list[bytes]:
    """Each DOT source as a file of this kind. ``options`` are Graphviz's, such as ``-Gdpi=96``."""
    limit = time_limit * len(sources)
    job = json.dumps([list(map(str, sys.path)), sources, kind, options, limit])
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _WORKER],
            input=job,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(
            f"the layout took more than {limit:g} s. Draw less with max_nodes= or focus=, "
            "raise time_limit=, or save as .dot."
        ) from None
    said = done.stderr.strip()
    if done.returncode == _CANNOT_LOAD:
        raise RuntimeError(
            f"Graphviz could not be loaded ({said}). It comes with `pip install pygraphviz`, and "
            "on Debian or Ubuntu needs `apt-get install libx11-6 libxext6 libxrender1 libglib2.0-0 "
            "libexpat1 fonts-liberation fonts-dejavu-core`. Saving as .dot works without it."
        )
    # Graphviz drops a label that it cannot read, and goes on.
    if done.returncode or any(line.startswith("Error") for line in said.splitlines()):
        raise RuntimeError(f"Graphviz failed with status {done.returncode}: {said[-500:]}")
    return [base64.b64decode(line) for line in done.stdout.split()]
