"""The command line, and its help."""

from __future__ import annotations

import argparse
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from minigrad import __version__
from minigrad.cli.functions import function_names

_COMMANDS = {
    "explain": "write out the chain rule, in names, formulas and numbers",
    "draw": "draw the backward pass, or write a page that steps through it",
    "worksheet": "make an exercise and its answer key, or check the answers",
    "diagnose": "find the op that made a NaN or an infinity",
}
_NEGATED_FORMULA = re.compile(r"-(?![oh]$|-[a-z]|-?$)")  # not -o, -h, --option, - or --
_MODES = ("reverse", "forward", "both")
_EXAMPLES = """examples:
  minigrad explain "y = sigmoid(w*x + b); E = (y - t)^2/2" w=0.5 b=-0.25 x=1.5 t=1 --wrt w
  minigrad draw neuron.txt w=2 -o graph.svg
  minigrad worksheet neuron.txt --wrt w,b -o sheet.md

functions, in any case (log is the natural logarithm):
"""


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Read the arguments, or exit after the help or a message."""
    if not arguments or arguments[0] not in _COMMANDS:
        overview = _parser("minigrad", "Differentiate a typed formula, and show the work.")
        overview.add_argument("--version", action="version", version=f"minigrad {__version__}")
        commands = overview.add_subparsers(title="commands", metavar="COMMAND", required=True)
        for command, summary in _COMMANDS.items():
            commands.add_parser(command, help=summary)
        overview.parse_args(arguments[:1] or ["--help"])
    # A space in front keeps a formula such as -x^2 from being taken for an option.
    rest = [f" {word}" if _NEGATED_FORMULA.match(word) else word for word in arguments[1:]]
    options = _command_parser(arguments[0]).parse_intermixed_args(rest)
    options.command = arguments[0]
    return options


def _parser(name: str, description: str) -> argparse.ArgumentParser:
    functions = " ".join(filter(str.isascii, function_names()))
    return argparse.ArgumentParser(
        prog=name,
        description=description,
        epilog=_EXAMPLES + textwrap.indent(textwrap.fill(functions, 78), "  "),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def _command_parser(command: str) -> argparse.ArgumentParser:
    parser = _parser(f"minigrad {command}", _COMMANDS[command].capitalize() + ".")
    add = parser.add_argument
    add("formula", metavar="FORMULA", help="statements in quotes, a file of them, or - for stdin")
    add("values", metavar="NAME=VALUE", nargs="*", default=[], help="such as w=0.5 or x=[1,2]")
    add("--of", metavar="NAME", help="what to differentiate, if there are several results")
    _add_names(parser, "--constant", "variables that take no gradient, such as x,t")
    if command != "diagnose":
        _add_names(parser, "--wrt", "variables to differentiate by (default: all)")
        add("--every-op", action="store_true", help="show each intermediate result")
        {"explain": _add_explain, "draw": _add_draw, "worksheet": _add_worksheet}[command](parser)
    return parser


def _add_explain(parser: argparse.ArgumentParser) -> None:
    _add_text_output(parser)
    add = parser.add_argument
    add("--lr", type=float, help="end with a step of gradient descent at this rate")
    add("--digits", type=int, default=4, metavar="N", help="significant digits (default: 4)")
    add("--mode", choices=_MODES, default="reverse", help="forward shows tangents; both compares")
    add("--no-simplify", dest="simplify", action="store_false", help="leave out the closed form")
    add("--no-shapes", dest="shapes", action="store_false", help="leave out the lines of shapes")
    add("--all", action="store_true", help="leave nothing out of a long explanation")


def _add_draw(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    kinds = ".svg, .png, .pdf, .dot or .html (default: DOT on stdout)"
    add("-o", "--output", metavar="FILE", help=kinds)
    add("--frames", action="store_true", help="number the file, with one picture for each step")
    add("--title", help="the picture's heading")
    add("--view", choices=("graph", "circuit", "layers", "units"), help="default: what reads best")
    add("--mode", choices=_MODES[:2], default="reverse", help="forward draws the tangents of --wrt")
    add("--theme", choices=("light", "dark", "print"), default="light", help="the colours")
    add("--digits", type=int, metavar="N", help="significant digits")
    add("--no-legend", dest="legend", action="store_false", help="leave out the key to the colours")
    add("--max-nodes", type=int, metavar="N", help="fold the graph down to N boxes")


def _add_worksheet(parser: argparse.ArgumentParser) -> None:
    result = _add_text_output(parser)
    result.add_argument("--check", metavar="FILE", help="mark a filled-in Markdown sheet")
    add = parser.add_argument
    add("--key", action="store_true", help="print the answer key, not the blank sheet")
    add("--lr", type=float, default=0.1, help="the learning rate (default: 0.1)")
    add("--mode", choices=_MODES, default="reverse", help="ask for gradients, tangents or both")
    add(
        "--view", choices=("graph", "circuit"), help="circuit has a gate and a question for each op"
    )
    add("--variant", metavar="SEED", help="use other round numbers, chosen by a number or a name")


def _add_text_output(parser: argparse.ArgumentParser) -> Any:
    """The group of options that say where the result goes, of which one may be given."""
    result = parser.add_mutually_exclusive_group()
    result.add_argument("-o", "--output", metavar="FILE", help=".txt, .md or .tex")
    result.add_argument("--format", choices=("text", "markdown", "latex"), help="for stdout")
    return result


def _add_names(parser: argparse.ArgumentParser, flag: str, summary: str) -> None:
    parser.add_argument(
        flag, type=_names, action="extend", default=[], metavar="NAMES", help=summary
    )


def _names(typed: str) -> list[str]:
    """Names between commas or spaces. Those within W[0, 1] do not count."""
    return re.findall(r"(?:\[[^][]*]|[^\s,])+", typed) or [typed]
