"""Ways to make the rows of the layers view fewer."""

from itertools import groupby

from minigrad.study.pictures.scene import Box
from minigrad.study.record.time_steps import Recurrence
from minigrad.study.record.variables import Variable

_MOST_LEAVES = 8  # that get a row without being asked for


def by_time_step(
    variables: list[Variable], recurrences: list[Recurrence], kept: set[Variable]
) -> list[Box]:
    """A box for each time step, which shows the same state in each, and one for all else."""
    boxes: dict[Variable, Box] = {}
    folded: set[Variable] = set()
    for recurrence in recurrences:
        for t, (step, state) in enumerate(zip(recurrence.steps, recurrence.states, strict=True), 1):
            inner = [v for v in step if v is not state and v not in kept and not v.is_leaf]
            box = Box([*inner, state], "step", path=f"step {t}")
            boxes[state] = box
            folded.update(inner)
    return [boxes.get(v) or Box([v]) for v in variables if v in boxes or v not in folded]


def without_leaves(boxes: list[Box], kept: set[Variable], most: int) -> list[Box]:
    """Of the leaves, keep ``kept``, the first inputs, and a few that several rows share."""
    rows: list[Box] = []
    leaves: list[Box] = []
    for box in boxes:
        (leaves if box.shown.is_leaf else rows).append(box)
    home = {member: row for row in rows for member in row.members}
    first = {v for member in rows[0].members for v in member.inputs} if rows else set()
    top: list[Box] = []
    for box in leaves:
        leaf = box.shown
        users = {home.get(edge.result) for edge in leaf.incoming}
        is_telling = len(users) > 1 or (leaf in first and leaf.grad is None)
        if leaf in kept and len(users) == 1 and (user := users.pop()):
            rows.insert(rows.index(user), box)
        elif leaf in kept or (is_telling and len(top) < min(_MOST_LEAVES, most // 4)):
            top.append(box)
    return top + rows


def in_pairs(
    rows: list[Box], activated: dict[Variable, Variable], wrt: Variable | None
) -> list[Box]:
    """Join an activation to its input, and an unnamed result to the one row that uses it."""
    joined = rows[:1]
    for row in rows[1:]:
        last = joined[-1]
        if last.shown is not wrt and _belong_together(last, row, activated):
            joined[-1] = Box(last.members + row.members, "pair", path=last.path, parts=(last, row))
        else:
            joined.append(row)
    return joined


def _belong_together(first: Box, second: Box, activated: dict[Variable, Variable]) -> bool:
    edges = first.shown.incoming
    if first.kind == "pair" or first.shown.is_leaf or len(second.members) > 1:
        return False
    if len(edges) != 1 or edges[0].result is not second.shown:
        return False
    if activated.get(first.shown) is second.shown:
        return True
    return first.shown.generated and first.module is None and second.module is None


def in_runs(rows: list[Box], count: int, kept: set[Variable]) -> list[Box]:
    """Fold stretches of equal length, so that a trend stays visible. The ends stay as they are."""
    ends = min(3, (count - 2) // 4)
    alone = {*rows[:ends], *rows[-ends - 1 :]}
    alone.update(row for row in rows if not kept.isdisjoint(row.members))

    def kind_of_stretch(row: Box) -> object:
        return row if row in alone else row.kind == "step"

    stretches = [list(stretch) for _, stretch in groupby(rows, kind_of_stretch)]
    if len(stretches) > count:  # time steps alternate with other rows
        stretches = [list(part) for _, part in groupby(rows, lambda row: row in alone and row)]
    length = 1
    while length < len(rows) and sum(-(-len(part) // length) for part in stretches) > count:
        length += 1 + length // 8
    runs = [part[i : i + length] for part in stretches for i in range(0, len(part), length)]
    return [run[0] if len(run) == 1 else _as_one(run) for run in runs]


def _as_one(run: list[Box]) -> Box:
    is_in_time = run[0].kind == run[-1].kind == "step"
    path = f"{run[0].path}–{run[-1].path.split()[-1]}" if is_in_time else ""
    return Box([v for row in run for v in row.members], "run", path=path, parts=tuple(run))
