"""What each command does with the graph of a formula."""

from __future__ import annotations

import re
from argparse import Namespace
from os.path import exists, samefile
from pathlib import Path
from typing import Any, NamedTuple

from minigrad.cli.formulas import TypedFormula
from minigrad.cli.tokens import MAX_CHARACTERS, Source
from minigrad.engine.value import Value

#: What to print, and the exit status.
Outcome = tuple[str, int]

_STDIN = 0  # its file descriptor


class Target(NamedTuple):
    """What to differentiate by: everything, a variable, or one entry of it."""

    variable: Value | None = None
    entry: tuple[int, ...] | None = None


def run(options: Namespace) -> Outcome:
    source, values = _source(options.formula), " ".join(options.values)
    formula = TypedFormula(source, values, options.constant)
    if options.command == "worksheet" and options.wrt:  # so that the picture asks for no more
        formula = TypedFormula(
            source, values, options.constant + formula.inputs_except(options.wrt)
        )
    output = getattr(options, "output", None)
    if output and exists(output) and exists(options.formula) and samefile(output, options.formula):
        raise ValueError(f"{output} holds the formula: choose another file for the output")
    # The derivative of a tensor is a Jacobian, which only `explain` writes out.
    takes_tensor = options.command == "diagnose" or (options.command == "explain" and options.wrt)
    root = formula.result(options.of, bool(takes_tensor))
    wrt = [_variable_or_entry(formula, name, root) for name in getattr(options, "wrt", ())]
    commands = {"explain": _explain, "draw": _draw, "worksheet": _worksheet, "diagnose": _diagnose}
    return commands[options.command](root, wrt, options)


def _variable_or_entry(formula: TypedFormula, name: str, root: Value) -> Target:
    if not (found := re.fullmatch(r"(.+)\[( *\d+ *(?:, *\d+ *)*)]", name)):
        return Target(formula.by(name, root))
    tensor, entry = formula.by(found[1], root), tuple(map(int, found[2].split(",")))
    if len(entry) != tensor.ndim or any(i >= n for i, n in zip(entry, tensor.shape, strict=True)):
        raise ValueError(f"{found[1]} has shape {tensor.shape}, so there is no {name}")
    return Target(tensor, entry)


def _chosen(options: Namespace, *names: str) -> dict[str, Any]:
    """Options that have the names of a function's keywords."""
    return {name: getattr(options, name) for name in names}


def _source(argument: str) -> Source:
    if argument == "-":
        return Source(_read(_STDIN, MAX_CHARACTERS), "standard input")
    names_a_file = re.fullmatch(r"[^=;()]*\.[a-z]{2,}", argument, re.IGNORECASE)
    if names_a_file or (exists(argument) and not Path(argument).is_dir()):
        return Source(_read(argument, MAX_CHARACTERS), argument)
    return Source(argument, "the formula")


def _read(file: str | int, limit: int) -> str:
    """A text, cut off just past the limit, so that an endless one is refused as well."""
    name = file if isinstance(file, str) else "standard input"
    try:
        with open(file, encoding="utf-8-sig", closefd=isinstance(file, str)) as stream:
            return stream.read(limit + 1)
    except UnicodeDecodeError:
        raise ValueError(f"{name} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise OSError(f"cannot read {name}: {error.strerror}") from None


def _formatted(result: Any, kind: str | None) -> str:
    if kind == "markdown":
        result = result.markdown()
    elif kind == "latex":
        result = result.latex()
    return str(result).rstrip("\n")


def _written(paths: list[Path]) -> Outcome:
    listed = paths if len(paths) < 5 else [paths[0], "...", paths[-1]]
    return f"wrote {', '.join(map(str, listed))}", 0


def _explain(root: Value, wrt: list[Target], options: Namespace) -> Outcome:
    from minigrad.study.explain.explanation import explain

    settings = _chosen(options, "lr", "every_op", "digits", "mode", "simplify", "shapes")
    settings |= {"limit": None} if options.all else {}
    targets = [_one(wrt, "a file")] if options.output or not wrt else wrt
    found = [explain(root, variable, entry=entry, **settings) for variable, entry in targets]
    if options.output:
        return _written([found[0].save(options.output)])
    parts = [_formatted(explanation, options.format) for explanation in found]
    return "\n\n".join(parts).replace("(limit=None shows all)", "(--all shows them)"), 0


def _draw(root: Value, wrt: list[Target], options: Namespace) -> Outcome:
    from minigrad.study.draw import draw

    if options.frames and not options.output:
        raise ValueError("--frames needs a file name to number, as in -o slides/step.png")
    if options.mode == "forward" and not wrt:
        raise ValueError("--mode forward needs --wrt, the input to follow")
    variable, entry = _one(wrt, "a picture")
    content = _chosen(options, "view", "mode", "every_op", "max_nodes")
    style = _chosen(options, "title", "theme", "digits", "legend")
    picture = draw(root, variable, entry=entry, **content, **style)
    if not options.output:
        return picture.source.rstrip("\n"), 0
    if options.frames:
        return _written(picture.frames(options.output))
    return _written([picture.save(options.output)])


def _worksheet(root: Value, wrt: list[Target], options: Namespace) -> Outcome:
    from minigrad.study.practice import filled_sheet
    from minigrad.study.practice.worksheet import worksheet

    weights: Any = [target.variable for target in wrt] or None
    sheet = worksheet(root, weights, **_chosen(options, "lr", "every_op", "mode", "view"))
    if options.variant is not None:
        sheet = sheet.variant(options.variant)
    if options.check:
        marks = sheet.check(_read(options.check, filled_sheet.MAX_CHARACTERS))
        return str(marks), 0 if marks.score == 1 else 1
    if options.output:
        said, status = _written(sheet.save(options.output))
        if not (wrt or options.constant):
            said += "\nEvery input is updated as a weight. To choose the weights, add --wrt w,b."
        return said, status
    return _formatted(sheet.key if options.key else sheet, options.format), 0


def _diagnose(root: Value, _: list[Target], options: Namespace) -> Outcome:
    from minigrad.study.diagnose.diagnosis import diagnose

    diagnosis = diagnose(root)
    return diagnosis.report(lines=False), 0 if diagnosis.ok else 1


def _one(wrt: list[Target], what: str) -> Target:
    if len(wrt) > 1:
        raise ValueError(f"{what} follows one variable: give --wrt one name, or leave it out")
    return wrt[0] if wrt else Target()
