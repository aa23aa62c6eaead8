"""Passes over instructions. Each gives a program with the same results."""

from minigrad.compiler.program.instructions import Instruction, Program, View


def without_dead_code(program: Program) -> Program:
    """Only the instructions that the outputs or the checks depend on."""
    needed = {x.buffer for x in (*program.outputs, program.valid)}
    kept = []
    for instruction in reversed(program.instructions):
        if instruction.out.buffer in needed:
            needed.update(x.buffer for x in instruction.args)
            kept.append(instruction)
    return program._replace(instructions=kept[::-1])


def without_needless_copies(program: Program) -> Program:
    """Where a buffer is copied whole and never read again, the copy takes the buffer over."""
    last_use = {x.buffer: i for i, step in enumerate(program.instructions) for x in step.args}
    pinned = {x.buffer for x in (*program.inputs, *program.outputs)}
    pinned.update(i for i, buffer in enumerate(program.buffers) if buffer.data is not None)
    taken_over: dict[int, int] = {}  # from a copy to the buffer in which it lives

    def moved(x: View) -> View:
        return x._replace(buffer=taken_over[x.buffer]) if x.buffer in taken_over else x

    kept = []
    for i, (name, out, args) in enumerate(program.instructions):
        source = args[0]
        is_spent = last_use[source.buffer] == i and source.buffer not in pinned
        if name == "copy" and is_spent and _is_whole_copy(program, out, source):
            taken_over[out.buffer] = moved(source).buffer
        else:
            kept.append(Instruction(name, moved(out), tuple(map(moved, args))))
    return program._replace(instructions=kept, outputs=list(map(moved, program.outputs)))


def is_whole(program: Program, x: View) -> bool:
    """Whether a view is all of its buffer, in order."""
    return x.size == program.buffers[x.buffer].size and x.is_contiguous


def _is_whole_copy(program: Program, out: View, source: View) -> bool:
    return out.dtype == source.dtype and is_whole(program, out) and is_whole(program, source)
