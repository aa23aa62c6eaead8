"""Notes: what plug-ins know about a Value, such as the module or the line that made it.

They share one slot, so the core needs none for each plug-in. Most Values have no notes, and many
have the same. So a dict of notes is shared and never changed: it is replaced.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

#: A Value, in the files that value.py itself imports and that so cannot name the class.
Node: TypeAlias = Any

NO_NOTES: Mapping[str, Any] = {}


def add_note(value: Node, key: str, note: Any) -> None:
    value._notes = {**value._notes, key: note}


def drop_note(value: Node, key: str) -> None:
    notes = dict(value._notes)
    notes.pop(key, None)
    value._notes = notes
