"""Write docs/ops.md from the table of ops: ``python docs/reference.py``."""

import inspect
from itertools import groupby
from pathlib import Path

import numpy as np

import minigrad as mg
from minigrad import ops
from minigrad.engine.protocols import ALIASES, DISCRETE, UFUNC_METHODS
from minigrad.engine.rearranging import REARRANGING
from minigrad.ops.op import OPS, Op
from minigrad.study.record.record import Record

INTRODUCTION = """\
# Op reference

Each op is `mg.NAME`. Where NumPy has the name, `np.NAME(value)` is the same op, and so is a ufunc
of `scipy.special`. On numbers, lists, arrays and pandas Series an op gives a plain result, by
NumPy's arithmetic. `help(mg.NAME)` has an example. The derivatives below are printed from the rules
that the engine runs, by `python docs/reference.py`.
"""
KINKS = """
## Conventions at kinks and ties

Where an op has no derivative, the gradient follows a convention, and `explain` says that it did.
Ops that are built from these follow them.

| Op | Convention |
|---|---|"""
EDGES = """
| At other edges | Result |
|---|---|
| `x ** 0` at 0; `0 ** y` for y > 0 | 0 |
| `x ** y` by y, for x < 0 | NaN |
| `sqrt` and `log` at 0 | ∞; times an upstream 0, NaN |
| An entry that `where`, `select`, `tril`, `triu` or `nansum` left out | Exactly 0, back through \
the ops that fed it entry by entry, by rearranging or by reducing |
| An entry that an index left out | Exactly 0, if the index follows an op such as `log` or `sqrt`, \
as in `log(x)[x > 0]`. Otherwise NaN behind an infinite slope |
| A row with `ignore_index`, or a key that no query may see | Adds nothing, even if \
it is infinite or NaN |
| Second derivatives of `abs`, `norm`, `std` and `hypot` at 0 | NaN. For their squares, write \
`x ** 2`, `sum(x ** 2)` or `var(x)` |
| Second derivatives at other kinks | Those of the piece that the convention picks, so a ReLU \
network has a finite Hessian |
| `interp` at a knot | The slope of the piece on the right |
| An entry that `relu`, `maximum`, `clip` and the like cut off | Exactly 0, even if ∞ arrives. \
A NaN entry counts as cut off, and its result stays NaN |
| Equal entries in `sort` | Keep their order |
| An index that occurs twice | Adds up when read; in `index_set` the last one counts |
| `prod` and `cumprod` with zeros | Exact, to any order |
| `det` of a singular matrix | Exact; above 4 × 4, a second derivative raises `LinAlgError` |
| `eigh`, `svd` with equal values | NaN through their vectors, also where the values \
differ only by rounding. Index those vectors out first, as in `U[:, :k]` |
| `cholesky`, `eigh` | NumPy reads one triangle, so the gradient lies in that triangle. PyTorch \
spreads it over both. They agree for a matrix that is built symmetric. |
"""


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    parameters = [p for p in parameters if p.name != "unknown"]
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return f"`{name}{bare}`"


def derivatives(op):
    """The local derivatives of an elementwise op, in the names of its arguments."""
    if not (isinstance(op, Op) and op.elementwise and op.rules):
        return ""
    names = list(op.signature.parameters)[: len(op.rules)]
    with np.errstate(all="ignore"):
        result = op(*(mg.Value(0.7 - i / 4, name) for i, name in enumerate(names))).named("f")
    return "; ".join(f"`{edge.local}`" for edge in Record(result).edges)


def numpy_only():
    """What works on Values without being an op of that name."""

    def listed(names):
        return ", ".join(f"`{name}`" for name in names)

    rows = {
        "Other names": listed(ALIASES),
        "Methods of ufuncs": f"{listed(UFUNC_METHODS)}, and `outer` of every op of two inputs",
        "Moving entries about": listed(f.__name__ for f in REARRANGING),
        "Indices, counts and masks, as plain arrays that `jit` cannot follow": listed(
            ["where(condition)", *(f.__name__ for f in DISCRETE)]
        ),
    }
    head = ["\n## More of NumPy\n", "These also take Values, under NumPy's names only.\n"]
    return [
        *head,
        "| Kind | Functions |",
        "|---|---|",
        *(f"| {k} | {v} |" for k, v in rows.items()),
    ]


def page():
    public = [(name, getattr(ops, name)) for name in ops.__all__ if name != "linalg"]
    public += [(f"linalg.{name}", getattr(ops.linalg, name)) for name in ops.linalg.__all__]
    order = list(dict.fromkeys(f.__module__ for _, f in public))
    public.sort(key=lambda entry: order.index(entry[1].__module__))
    lines = [INTRODUCTION.rstrip()]
    for module, family in groupby(public, lambda entry: entry[1].__module__):
        rows = [
            [call(name, f), " ".join(f.__doc__.split("\n\n")[0].split()), derivatives(f)]
            for name, f in family
        ]
        columns = 3 if any(row[2] for row in rows) else 2
        lines.append(f"\n## {module.split('.')[-1].title()}\n")
        for row in [["Op", "Gives", "Derivative of its result f"], ["---"] * 3, *rows]:
            cells = (cell.replace("``", "`").replace("|", r"\|") for cell in row[:columns])
            lines.append(f"| {' | '.join(cells)} |")
    lines += numpy_only()
    conventions = {}
    for name, op in sorted(OPS.items()):
        if op.kink:
            conventions.setdefault(op.kink.convention, []).append(f"`{name}`")
    lines.append(KINKS)
    lines += [f"| {', '.join(names)} | {text} |" for text, names in conventions.items()]
    return "\n".join([*lines, EDGES])


if __name__ == "__main__":
    Path(__file__).with_name("ops.md").write_text(page(), encoding="utf-8")
