"""A plug-in for `pull`: an op that took a Value while it was frozen sends it no gradient.

The core asks whether an input requires a gradient *now*. But what was computed from frozen Values
alone has kept no graph, so one that has been thawed since would get only a part of its gradient.
"""

from collections.abc import Iterable

from minigrad.engine.backward import Pull
from minigrad.engine.notes import Node, add_note
from minigrad.ops.op import now

_MOST_SPELLS = 8  # a GAN's loop freezes and thaws in every step, and its graphs are short-lived

#: When any Value was last thawed, by the clock `now`; 0 if none ever was
last_thaw = [0]


def note_freeze(value: Node) -> None:
    add_note(value, "frozen_since", now())


def note_thaw(value: Node) -> None:
    last_thaw[0] = until = now()
    spell = range(value._notes.get("frozen_since", 0), until)
    add_note(
        value, "frozen_spells", (*value._notes.get("frozen_spells", ()), spell)[-_MOST_SPELLS:]
    )


def predates_a_thaw(nodes: Iterable[Node]) -> bool:
    return any(node._order < last_thaw[0] and node._inputs for node in nodes)


def was_frozen_for(source: Node, node: Node) -> bool:
    """Whether ``source``, which has been thawed since, was frozen when ``node`` was computed."""
    notes = source._notes
    return "frozen_spells" in notes and any(node._order in s for s in notes["frozen_spells"])


def skipping_frozen(pull: Pull) -> Pull:
    return lambda node, i, g: None if was_frozen_for(node._inputs[i], node) else pull(node, i, g)
