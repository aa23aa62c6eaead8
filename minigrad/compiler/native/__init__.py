"""The back end of ``jit(native=True)``: the same graph, as fused loops that Numba compiles.

lowering.py rewrites ops into the few kinds that loops can do, fusing.py gathers those into
kernels, kernels.py writes each kernel's source, and machine.py has what that source calls.
"""

try:
    import numba  # noqa: F401
except ImportError as error:
    raise ImportError(
        'jit(native=True) needs Numba: pip install numba, or ".[native]" in the checkout'
    ) from error
