"""Gather instructions into steps: those of one step share a loop, and run entry by entry."""

from __future__ import annotations

from collections import defaultdict

from minigrad.compiler.backends.native.arithmetic import is_inlined
from minigrad.compiler.program.instructions import REDUCTIONS, Instruction, Program, View

_MOST_INSTRUCTIONS = 64  # in one loop
_FURTHEST_MOVE = 8  # in steps. A longer move keeps operands alive, and makes equal steps unequal.


def can_share_a_loop(instruction: Instruction) -> bool:
    return instruction.name in (*REDUCTIONS, "gather") or is_inlined(instruction)


def scheduled(program: Program) -> list[list[Instruction]]:
    """From the end to the start, each instruction joins a later step if it can, best its reader's.

    Here the steps are numbered from the end.
    """
    steps: list[list[Instruction]] = []
    last_read: dict[int, int] = defaultdict(int)  # by buffer, the highest step that reads it
    last_written: dict[int, int] = defaultdict(int)
    for instruction in reversed(program.instructions):
        out = instruction.out.buffer
        read = [x.buffer for x in instruction.args]
        # It must not come after a step that uses its result, or that writes over an operand.
        bound = max(last_read[out], last_written[out], *(last_written[x] for x in read))
        candidates = range(max(bound, len(steps) - _FURTHEST_MOVE), len(steps))
        at = next((i for i in candidates if _can_join(instruction, steps[i])), len(steps))
        if at == len(steps):
            steps.append([])
        steps[at].append(instruction)
        last_written[out] = max(last_written[out], at)
        for x in read:
            last_read[x] = max(last_read[x], at)
    return [step[::-1] for step in reversed(steps)]


def local_buffers(program: Program, steps: list[list[Instruction]]) -> set[int]:
    """Those that need no memory, as one loop writes and reads each entry in one go."""
    uses: dict[int, set[tuple[int, View]]] = defaultdict(set)
    stored = {x.buffer for x in (*program.inputs, *program.outputs, program.valid)}
    for i, step in enumerate(steps):
        for instruction in step:
            for x in (instruction.out, *instruction.args):
                uses[x.buffer].add((i, x))
    written = {instruction.out.buffer for step in steps for instruction in step}
    return {buffer for buffer in written - stored if len(uses[buffer]) == 1}


def _can_join(first: Instruction, step: list[Instruction]) -> bool:
    if first.out.shape != step[0].out.shape or len(step) >= _MOST_INSTRUCTIONS:
        return False
    if not (can_share_a_loop(first) and can_share_a_loop(step[0])):
        return False
    return not any(_waits_for(first, other) or _waits_for(other, first) for other in step)


def _waits_for(writer: Instruction, other: Instruction) -> bool:
    """Whether the other may touch what the writer writes, at another index of the loop."""
    out = writer.out
    if other.name == "gather" and other.args[0].buffer == out.buffer:
        return True
    touched = [x for x in (other.out, *other.args) if x.buffer == out.buffer]
    is_reduction = any(n > 1 and not s for n, s in zip(out.shape, out.strides, strict=True))
    return any(is_reduction or x != out for x in touched)
