"""The back end of ``jit(native=True)``: the same graph, as fused loops that Numba compiles.

lowering.py rewrites ops into the few kinds that loops can do, and fusing.py gathers those into
kernels. kernels.py writes a kernel's lines, with places.py for its memory and machine.py for what
the lines call. building.py hands them to Numba.
"""

try:
    import numba  # noqa: F401
except ImportError as error:
    raise ImportError(
        'jit(native=True) needs Numba: pip install numba, or ".[native]" in the checkout'
    ) from error
