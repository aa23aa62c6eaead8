"""The table of a model's parameters, as text and for a notebook."""

from html import escape
from typing import Self

from minigrad.engine.value import Value

_HEADINGS = ("Parameter", "Shape", "Type", "Count")


class Summary(str):
    """Text that shows itself without quotes, and as a table in a notebook."""

    rows: list[tuple[str, ...]]
    total: str

    @classmethod
    def of(cls, parameters: list[tuple[str, Value]]) -> Self:
        rows = [(name, str(p.shape), str(p.dtype), f"{p.size:,}") for name, p in parameters]
        numbers = sum(p.size for _, p in parameters)
        trained = sum(p.size for _, p in parameters if p.requires_grad)
        total = f"{numbers:,} numbers, {trained:,} of them trained"
        summary = cls("\n".join([*_aligned([_HEADINGS, *rows]), total]))
        summary.rows, summary.total = list(rows), total
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        body = "".join(_html_row("td", row) for row in self.rows)
        return (
            f"<table><thead>{_html_row('th', _HEADINGS)}</thead><tbody>{body}</tbody>"
            f'<tfoot><tr><td colspan="4" align="right">{self.total}</td></tr></tfoot></table>'
        )


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "{{:{}}}  {{:{}}}  {{:{}}}  {{:>{}}}".format(*widths)
    return [layout.format(*row) for row in rows]


def _html_row(tag: str, cells: tuple[str, ...]) -> str:
    sides = ("left", "left", "left", "right")
    parts = [
        f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'
        for side, cell in zip(sides, cells, strict=True)
    ]
    return f"<tr>{''.join(parts)}</tr>"
