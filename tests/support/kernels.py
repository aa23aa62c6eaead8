"""Look at what the back ends are given, and at what native loops leave to NumPy."""

from unittest import mock

from compiling import assert_same

import minigrad as mg
from minigrad.compiler import compiled_call
from minigrad.compiler.backends.native import fusing
from minigrad.compiler.backends.native.kernel import Kernel
from minigrad.compiler.backends.tuning import ITEM


def listing_of(f, *args):
    """The traced program, and its inputs for these arguments."""
    with mock.patch.object(fusing, "fused", side_effect=lambda listing: listing) as fused:
        compiled = mg.jit(f, native=True)
        compiled(*args)
        compiled(*args)
    (listing,) = fused.call_args.args
    return listing, list(compiled.inputs(*args).values())[: len(listing.inputs)]


class Native:
    """``jit(native=True)``, with its number of kernels and the names of the ops outside them."""

    def __init__(self, f, *args, optimizer=None):
        self.compiled = mg.jit(f, optimizer=optimizer, native=True)
        self.handed_back = False  # whether a kernel has had NumPy do its work
        programs, fused = [], fusing.fused
        with mock.patch.object(
            fusing, "fused", lambda x: programs.append(fused(x)) or programs[-1]
        ):
            self(*args)
            self(*args)
        (program,) = programs
        nodes = [x for x in program.nodes if x.op is not ITEM and not (x.weak or x.op.is_view)]
        self.kernels = sum(x.dtype == object for x in nodes)
        self.left_to_numpy = {x.op.name for x in nodes if x.dtype != object and all(x.shape)}

    def __call__(self, *args):
        def through_numpy(kernel):
            self.handed_back = True
            return original(kernel)

        def run_without_failing(program, traced):  # else jit would quietly run the function
            result = run(program, traced)
            assert result is not compiled_call.FAILED
            return result

        run, original = compiled_call.Program.run, Kernel._through_numpy.func
        with (
            mock.patch.object(Kernel, "_through_numpy", property(through_numpy)),
            mock.patch.object(compiled_call.Program, "run", run_without_failing),
        ):
            return self.compiled(*args)


def check_one_kernel(f, *args, tolerance=1e-11):
    native = Native(f, *args)
    assert (native.kernels, native.left_to_numpy) == (1, set())
    assert_same(native(*args), f(*args), tolerance)
    assert not native.handed_back
    return native
