"""Ways to make the rows of the layers view fewer."""

from itertools import groupby

from minigrad.study.pictures.scene import Box
from minigrad.study.record.variables import Variable


def without_leaves(boxes: list[Box], kept: set[Variable | None]) -> list[Box]:
    """Of the leaves, keep ``kept``, the first inputs, and a few that several rows share."""
    rows = [box for box in boxes if not box.face.is_leaf]
    home = {member: row for row in rows for member in row.members}
    first = {v for member in rows[0].members for v in member.inputs} if rows else set()
    top: list[Box] = []
    for box in boxes:
        leaf = box.face
        if not leaf.is_leaf:
            continue
        shared = len(leaf.incoming) > 1 and len({home.get(e.result) for e in leaf.incoming}) > 1
        if leaf in kept and leaf.incoming and not shared and leaf.incoming[0].result in home:
            rows.insert(rows.index(home[leaf.incoming[0].result]), box)
        elif leaf in kept or (len(top) < 6 and (shared or (leaf in first and leaf.grad is None))):
            top.append(box)
    return top + rows


def in_pairs(rows: list[Box], wrt: Variable | None) -> list[Box]:
    """Join an activation to its input, and an unnamed result to the one row that uses it."""
    joined = rows[:1]
    for row in rows[1:]:
        last, edges = joined[-1], joined[-1].face.incoming
        private = len(edges) == len(row.members) == 1 and edges[0].result is row.face
        free = private and last.kind != "pair" and not last.face.is_leaf and last.face is not wrt
        activation = free and len(row.face.inputs) == 1 and edges[0].is_elementwise
        if activation or (free and last.face.generated and last.module is row.module is None):
            joined[-1] = Box(last.members + row.members, "pair", path=last.path, parts=(last, row))
        else:
            joined.append(row)
    return joined


def in_runs(rows: list[Box], count: int, kept: set[Variable | None]) -> list[Box]:
    """Fold stretches of equal length, so that a trend stays visible. The ends stay as they are."""
    ends = min(3, (count - 2) // 4)
    alone = {*rows[:ends], *rows[-ends - 1 :], *(r for r in rows if not kept.isdisjoint(r.members))}
    # A row that stands alone may cut a stretch in two.
    length = -(-len(rows) // max(1, count - len(alone) - len(kept)))
    runs = []
    for _, numbered in groupby(
        enumerate(rows), lambda r: r[1] if r[1] in alone else r[0] // length
    ):
        run = [row for _, row in numbered]
        runs.append(run[0] if len(run) == 1 else Box([v for r in run for v in r.members], "run"))
    return runs
