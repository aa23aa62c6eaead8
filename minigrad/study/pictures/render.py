"""DOT to SVG, PNG or PDF, by the Graphviz that pygraphviz bundles or else by a `dot` on PATH.

Layout cannot be interrupted and may print noise, so it runs in a process of its own. One process
serves all the layouts and frames of a picture.
"""

from __future__ import annotations

import base64
import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

#: Seconds that the layout of one picture may take.
TIME_LIMIT = 30.0

# A bitmap is at most 85 inches a side, lest a huge graph fill the memory.
_OPTIONS = {"png": "-Gdpi=96 -Gsize=85,85"}
_REPLY, _CANNOT_LOAD = "minigrad-reply:", "minigrad-cannot-load:"
_WORKER = f"""
import base64, faulthandler, json, sys
for line in sys.stdin:
    sys.path[:], source, kind, options, limit = json.loads(line)
    faulthandler.dump_traceback_later(limit, exit=True)  # it works while Graphviz holds the GIL
    try:
        from pygraphviz import AGraph
    except ImportError as error:
        sys.exit("{_CANNOT_LOAD}" + str(error))
    graph = AGraph(string=source)
    drawn = graph.draw(format=kind, prog=graph.graph_attr.get("layout") or "dot", args=options)
    faulthandler.cancel_dump_traceback_later()
    print("\\n{_REPLY}" + base64.b64encode(drawn).decode(), flush=True)
"""
_FONT_PROBE = 'digraph { node [shape=plain, fontname="sans-serif", fontsize=40]; iiii; MMMM }'


class GraphvizMissing(RuntimeError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"Graphviz could not be loaded ({cause}), and there is no `dot` on PATH. Run `pip "
            "install pygraphviz`, or install Graphviz from graphviz.org. On Debian or Ubuntu, "
            "pygraphviz needs `apt-get install libx11-6 libxext6 libxrender1 libglib2.0-0 "
            "libexpat1 fonts-liberation fonts-dejavu-core`. Saving as .dot works without it."
        )


class NoFont(RuntimeError):
    def __init__(self) -> None:
        super().__init__(
            "PNG and PDF need a proportional font, and none is installed. On Debian or Ubuntu, "
            "run `apt-get install fonts-liberation fonts-dejavu-core`. SVG works without one."
        )


class Graphviz(ExitStack):
    """Renders DOT inside a ``with`` block. Its process starts on first use."""

    def __init__(self, time_limit: float = TIME_LIMIT) -> None:
        super().__init__()
        self.time_limit = time_limit
        self._worker: Any = None
        self._dot: str | None = None

    def render(self, source: str, kind: str) -> bytes:
        options = _OPTIONS.get(kind, "")
        if self._dot is None:
            try:
                return self._by_pygraphviz(source, kind, options)
            except GraphvizMissing:
                self._dot = shutil.which("dot")
                if self._dot is None:
                    raise
        return self._by_dot([self._dot, f"-T{kind}", *options.split()], source)

    def check_fonts(self) -> None:
        """Raise if text would come out as boxes, which are all equally wide."""
        narrow, wide = json.loads(self.render(_FONT_PROBE, "json0"))["objects"]
        if narrow["width"] == wide["width"]:
            raise NoFont

    def _by_pygraphviz(self, source: str, kind: str, options: str) -> bytes:
        job = [list(map(str, sys.path)), source, kind, options, self.time_limit]
        worker = self._worker or self._start()
        with suppress(BrokenPipeError):  # then its last words say why
            print(json.dumps(job), file=worker.stdin, flush=True)
        said = ""
        for line in worker.stdout:
            if line.startswith(_REPLY):
                _check(said)
                return base64.b64decode(line.removeprefix(_REPLY))
            said += line
        self._worker = None
        if _CANNOT_LOAD in said:
            raise GraphvizMissing(said.partition(_CANNOT_LOAD)[2].strip())
        if "Timeout (" in said:
            raise self._too_slow()
        raise RuntimeError(f"Graphviz failed with status {worker.wait()}: {said[-500:]}")

    def _start(self) -> Any:
        try:
            # -S: the job brings sys.path, and the user's sitecustomize has no business there.
            self._worker = subprocess.Popen(
                [sys.executable, "-P", "-S", "-c", _WORKER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:  # as in Pyodide, which has no processes
            raise GraphvizMissing(str(error)) from error
        self.enter_context(suppress(BrokenPipeError))
        self.enter_context(self._worker)
        self.callback(self._worker.kill)
        return self._worker

    def _by_dot(self, command: list[str], source: str) -> bytes:
        try:
            done = subprocess.run(
                command, input=source.encode(), capture_output=True, timeout=self.time_limit
            )
        except subprocess.TimeoutExpired:
            raise self._too_slow() from None
        said = done.stderr.decode(errors="replace")
        if done.returncode:
            raise RuntimeError(f"Graphviz failed with status {done.returncode}: {said[-500:]}")
        _check(said)
        return done.stdout

    def _too_slow(self) -> TimeoutError:
        return TimeoutError(
            f"the layout took more than {self.time_limit:g} s. Draw less with max_nodes= or "
            "focus=, or raise time_limit=."
        )


def _check(said: str) -> None:
    """Graphviz drops a label that it cannot read, and goes on."""
    if any(line.startswith("Error") for line in said.splitlines()):
        raise RuntimeError(f"Graphviz failed: {said.strip()[-500:]}")


def render(sources: Sequence[str], kind: str) -> list[bytes]:
    """Each DOT source as a file of this kind."""
    with Graphviz() as graphviz:
        return [graphviz.render(source, kind) for source in sources]
