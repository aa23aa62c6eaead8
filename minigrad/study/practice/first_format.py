"""The questions of a sheet that version 0.1.0 saved.

That version chose by other rules which unnamed results get a question. Its rules are a part of its
file format, so they stay here as they were, whatever a `Record` does today.
"""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from minigrad.engine.graph import numbers_of, sources_of, walk
from minigrad.engine.value import Value
from minigrad.naming import modules_of
from minigrad.ops.op import Op
from minigrad.ops.reductions import _mean
from minigrad.ops.shapes import _sum
from minigrad.study.practice.exercise import Exercise
from minigrad.study.practice.filled_sheet import Row, bare, is_written_as
from minigrad.study.record.record import Record

_ROOM = 9  # in one formula, in the units of `_bulk`


def is_first_format(sheet: str) -> bool:
    """Every later sheet states its precision."""
    return not re.search(r"Work to \d+ decimal places", sheet)


def as_first_asked(exercise: Exercise, rows: list[Row]) -> Exercise | None:
    """The same exercise with the variables that 0.1.0 gave it, if these rows are its questions."""
    record = exercise.record
    kept = {v.node for v in record.variables if not v.generated} | {record.root.node}
    kept |= {variable.node for variable in exercise.wanted}
    results = _results_with_questions(record.root.node, kept, exercise.options.every_op)
    if len(results) > len(rows):
        return None
    names = {v.node: v.name for v in record.variables if v.is_leaf or v.node in kept}
    for result, row in zip(results, rows, strict=False):
        if result not in names or bare(names[result]) != bare(row.find):
            names[result] = bare(row.find)
    old = Record(record.root.node, named=names, only_named=True)
    found = Exercise(old, [variable.node for variable in exercise.wanted], exercise.options)
    if [row.number for row in rows] != [question.number for question in found.questions]:
        return None
    # The names that users chose must agree. Those that were made up for leaves may not.
    made_up = {v.node for v in record.variables if v.is_leaf and v.generated}
    for row, question in zip(rows, found.questions, strict=True):
        if question.variable.node not in made_up and not is_written_as(row.find, question.target):
            return None
    return found


def _results_with_questions(root: Value, kept: set[Value], every_op: bool) -> list[Value]:
    """Named results, forks, modules' results, and enough others to keep formulas short."""
    results = [node for node in walk(root) if node.op is not None]
    uses = Counter(source for node in results for source in sources_of(node))
    shown = set(kept)
    bulks: dict[Value | None, int] = {}
    for node in results:
        op: Any = node.op
        bulk = _bulk(op, numbers_of(node).ndim > 0)
        folded = sorted((s for s in sources_of(node) if s in bulks), key=bulks.__getitem__)
        total = sum(bulks[source] for source in folded)
        if total > 1 and op.elementwise and op.is_differentiable and not op.is_arithmetic:
            shown.add(node)
        while folded and bulk + total > _ROOM:
            total -= bulks[folded[-1]]
            shown.add(folded.pop())
        if every_op or uses[node] > 1 or modules_of(node):
            shown.add(node)
        if node not in shown:
            bulks[node] = bulk + total
    return [node for node in results if node in shown]


def _bulk(op: Op, is_tensor: bool) -> int:
    if op.is_arithmetic or op.is_view:
        return 1
    return 5 if is_tensor and not op.elementwise and op not in (_sum, _mean) else 2
