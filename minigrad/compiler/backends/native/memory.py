"""Where the buffers of a kernel lie. One that is no longer needed makes room for the next."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from minigrad.compiler.backends.native.llvm import itemsize
from minigrad.compiler.program.instructions import Program, View

WORKSPACE = 0
_CACHE_LINE = 64


class Memory:
    """A place is a base and a distance in bytes.

    The first base is the workspace, which the kernel keeps. The others are the arrays of one call.
    """

    def __init__(self, program: Program, passed: list[View], steps: list[list[View]]) -> None:
        """``passed`` are the arrays of a call, and ``steps`` has the operands of each step."""
        self._program = program
        self._places = {x.buffer: (base, 0) for base, x in enumerate(passed, 1)}
        self._free: dict[int, list[int]] = defaultdict(list)  # starts, by the size of the room
        self._size = 0

        used = {x.buffer for step in steps for x in step}
        constants = [i for i in sorted(used) if program.buffers[i].data is not None]
        for buffer in (*constants, *(x.buffer for x in (*program.inputs, program.valid))):
            self._allocate(buffer)
        self._share_the_rest(steps)

        room = np.empty(self._size + _CACHE_LINE, np.uint8)
        self.workspace = room[-room.ctypes.data % _CACHE_LINE :]  # it starts on a line
        for buffer in constants:
            data = program.buffers[buffer].data
            _, start = self._places[buffer]
            self.workspace[start : start + data.nbytes] = data.view(np.uint8)

    def place(self, x: View) -> tuple[int, int]:
        base, start = self._places[x.buffer]
        return base, start + x.offset * itemsize(x.dtype)

    def address_of(self, x: View) -> int:
        """For a view into the workspace."""
        return int(self.workspace.ctypes.data) + self.place(x)[1]

    def _share_the_rest(self, steps: list[list[View]]) -> None:
        last_step = {x.buffer: i for i, step in enumerate(steps) for x in step}
        expiring = defaultdict(list)
        for buffer, i in last_step.items():
            if buffer not in self._places:
                expiring[i].append(buffer)
        for i, step in enumerate(steps):
            for x in step:
                self._allocate(x.buffer)
            for buffer in expiring[i]:
                self._free[self._room_for(buffer)].append(self._places[buffer][1])

    def _allocate(self, buffer: int) -> None:
        if buffer in self._places:
            return
        room = self._room_for(buffer)
        if not self._free[room]:
            self._free[room].append(self._size)
            self._size += room
        self._places[buffer] = WORKSPACE, self._free[room].pop()

    def _room_for(self, buffer: int) -> int:
        """A power of 2, so that it suits other buffers, plus a line, to spread over the cache."""
        size, dtype, _ = self._program.buffers[buffer]
        needed = size * itemsize(dtype)
        if needed <= _CACHE_LINE:
            return _CACHE_LINE
        return (1 << (needed - 1).bit_length()) + _CACHE_LINE
