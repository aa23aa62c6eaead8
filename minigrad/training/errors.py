"""How `fit` reports an error: with the user's frames, and few of ours."""

from types import TracebackType


def short_traceback(error: BaseException) -> TracebackType | None:
    """The frames of an error without minigrad's own, apart from the one that raised it."""
    entries = []
    entry = error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    short = None
    for entry in reversed(entries):
        is_ours = str(entry.tb_frame.f_globals.get("__name__")).startswith("minigrad.")
        if short is None or not is_ours:
            short = TracebackType(short, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return short
