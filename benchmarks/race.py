"""The method: each contestant in a process of its own, pinned, and taking turns."""

import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

ROUND = 0.05  # seconds that a contestant runs before the next has its turn
THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
#: Some machines set these for old builds of OpenBLAS. They would halve the speed of a current one.
KERNEL_SETTINGS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class Result(NamedTuple):
    seconds: float  # per step, the median of the rounds
    first: float  # the first step, which includes compiling
    loss: float | None  # after three steps


def start(arguments):
    """A Python process on the last core."""
    cores = [max(os.sched_getaffinity(0))]
    inherited = {name: x for name, x in os.environ.items() if name not in KERNEL_SETTINGS}
    return subprocess.Popen(
        [sys.executable, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=inherited | dict.fromkeys(THREAD_SETTINGS, "1"),
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )


def _answer(worker):
    line = worker.stdout.readline()
    if not line:
        raise RuntimeError(f"a contestant failed: {worker.args}")
    return json.loads(line)


def race(entries, rounds):
    """Time each ``name: (module, function, size)``, where ``function(*size)`` makes a step.

    With no rounds, the first step is all that is timed.
    """
    workers, starts = {}, {}
    try:
        for name, entry in entries.items():
            workers[name] = start(["-m", "benchmarks.race", json.dumps([*entry, rounds])])
            starts[name] = _answer(workers[name])
        times = {name: [] for name in entries}
        for _ in range(rounds):
            for name, worker in workers.items():
                print(file=worker.stdin, flush=True)
                times[name].append(_answer(worker))
    finally:
        for worker in workers.values():
            worker.kill()
            worker.wait()
    return {n: Result(statistics.median(times[n] or starts[n][:1]), *starts[n]) for n in entries}


def check_agreement(results):
    losses = {name: result.loss for name, result in results.items() if result.loss is not None}
    if not all(math.isclose(a, b, rel_tol=2e-4) for a in losses.values() for b in losses.values()):
        raise RuntimeError(f"the contestants disagree on the loss: {losses}")


def timed(step, count):
    began = time.perf_counter()
    for _ in range(count):
        result = step()
    if hasattr(result, "block_until_ready"):  # JAX returns before it has finished
        result.block_until_ready()
    return (time.perf_counter() - began) / count


def _serve(module, function, size, rounds):
    step = getattr(importlib.import_module(f"benchmarks.{module}"), function)(*size)
    began = time.perf_counter()
    loss = step()
    first = time.perf_counter() - began
    if not rounds:
        print(json.dumps([first, float(loss)]), flush=True)
        return
    step()
    loss = step()
    count = max(1, int(ROUND / timed(step, 2)))
    print(json.dumps([first, loss if loss is None else float(loss)]), flush=True)
    for _ in sys.stdin:
        print(timed(step, count), flush=True)


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
