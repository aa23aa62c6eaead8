"""The ``minigrad`` command: a typed formula becomes a graph, which the study tools show."""

import os
import sys
from collections.abc import Sequence

from minigrad.cli import commands, options
from minigrad.cli.tokens import FormulaError, underlined
from minigrad.study.maths.terminal import for_terminal, in_ascii

_BAD_INPUT = 2
_INTERRUPTED = 130  # as shells report the two signals
_PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status.

    >>> main(["explain", "y = x^3", "x=2", "--wrt", "x"])
    ∂y/∂x = ... = 12
    0
    """
    if sys.stdout is None:  # it was closed before we started
        sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (ValueError, OSError, RuntimeError) as error:
        message = str(error)
        if isinstance(error, FormulaError) and for_terminal(message, sys.stderr) != message:
            message = underlined(error.heading, *map(in_ascii, error.quote))
        print(for_terminal(f"minigrad: {message}", sys.stderr), file=sys.stderr)
        return _BAD_INPUT


def _run(arguments: Sequence[str]) -> int:
    try:
        chosen = options.parse(arguments)
    finally:
        sys.stdout.flush()  # the help, too, may meet a closed pipe
    text, status = commands.run(chosen)
    is_source = getattr(chosen, "format", None) in ("markdown", "latex")
    if is_source or (chosen.command == "draw" and not chosen.output):
        sys.stdout.buffer.write(f"{text}\n".encode())  # for programs, which read UTF-8
        sys.stdout.flush()
    else:
        print(for_terminal(text), flush=True)
    return status
