"""What stands around a graph: the title above, and the chain rule and a legend below."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from minigrad.study.maths.text import factor
from minigrad.study.pictures import wording
from minigrad.study.pictures.markup import (
    AMBER,
    BLANK,
    BLUE,
    FONT,
    GREY,
    RED,
    Pen,
    holder,
    table,
    wrapped,
)
from minigrad.study.pictures.scene import Scene, largest, total
from minigrad.study.record.variables import Edge, Variable

if TYPE_CHECKING:
    from graphviz import Digraph

#: The keys of the cells that appear with the gradient of ``wrt``: up to four paths of seven.
CHAIN = ["answer", "meaning", *(f"factor{i}" for i in range(4 * 7))]
CAPTION_HEIGHT = 100


def digraph(label: str, **attributes: str) -> Digraph:
    from graphviz import Digraph

    font = {"fontname": FONT, "fontsize": "24"}
    return Digraph(
        "backward",
        graph_attr={"label": f"<{label}>", "pad": "0.3", **font, **attributes},
        node_attr={"shape": "plain", **font},
    )


@dataclass(frozen=True)
class Sheet:
    """A scene, with all that decides how it is written down."""

    scene: Scene
    title: str
    blanks: bool = False
    fault: Variable | None = None  # where the first infinity or NaN arose
    fault_text: str = ""
    pen: Pen = Pen()  # noqa: RUF009  (it is frozen)
    narrow: bool = False  # boxes trade width for height, so that a long graph fits a page
    caption: str = ""  # a finished cell, which a frame has in place of the subtitle

    def answer(self, text: str) -> str:
        """Something that a worksheet leaves for the learner."""
        return BLANK if self.blanks else text

    def head(self, subtitle: str = "") -> str:
        rows = [self.pen.cell(wrapped(self.title, 70), bold=True, size=34)] if self.title else []
        if self.caption:
            rows.append(self.caption)
        elif subtitle:
            rows.append(self.pen.cell(subtitle, ink="#444444"))
        return table([*rows, holder(height=14)], cellpadding=4)

    def placed(self, top: float, below: list[str]) -> Digraph:
        """A graph for nodes that bring their own places, around x = 0 and under ``top``."""
        graph = digraph(table([holder(height=16), *below]), layout="nop2", labelloc="b")
        height = 22 + 42 * len(wrapped(self.title, 70).splitlines())
        height += CAPTION_HEIGHT * bool(self.caption)
        graph.node("title", f"<{self.head()}>", pos=f"0,{top + height / 2}")
        return graph

    def remarks(self) -> list[str]:
        """Rows that name a fault and say what was folded."""
        rows = [self.pen.cell(wrapped(said, 120), size=20, ink=GREY) for said in self.scene.folded]
        if self.fault:
            rows.insert(0, self.pen.cell(wrapped(f"⚠ {self.fault_text}", 90), ink=RED, bold=True))
        return rows

    def chain_rule(self) -> list[str]:
        """Rows that work out the gradient of ``wrt``."""
        wrt = self.scene.wrt
        if wrt is None or not wrt.incoming:
            return []
        paths = self.scene.record.paths(limit=4) or []
        if paths and all(len(p) <= 7 and all(map(wording.is_product, p)) for p in paths):
            terms = [self._product(path, marked=len(paths) == 1) for path in paths]
        else:
            terms = self._last_step(wrt)
        rows = [holder(self._sum(wrt, terms))]
        if not self.blanks and (meaning := wording.meaning(self.scene, wrt)):
            rows.append(self.pen.cell(wrapped(meaning, 90), "meaning"))
        return rows

    def _product(self, path: Sequence[Edge], marked: bool) -> list[tuple[str, str]]:
        """The factors of one path, each as a name and a number."""
        marks = [f"{wording.step_mark(self.scene, edge.result)} " * marked for edge in path]
        return [
            (mark + edge.name.text + edge.which, factor(edge.multiplier))
            for mark, edge in zip(marks, path, strict=True)
        ]

    def _last_step(self, wrt: Variable) -> list[list[tuple[str, str]]]:
        """Where paths are long or many: one term for each use of ``wrt``."""
        listed = wrt.incoming if len(wrt.incoming) <= 3 else largest(wrt.incoming, 2)
        record, terms, short = self.scene.record, [], wording.is_short(wrt.value)
        for edge in listed:
            upstream = wording.gradient_name(self.scene, edge.result)
            if wording.is_product(edge):
                terms.append([(upstream, factor(edge.upstream)), *self._product([edge], False)])
            else:
                rule = self.answer(edge.applied_to(record.gradient_name(edge.result)).text)
                terms.append([(rule, factor(edge.contribution) if short else "")])
        if others := [edge for edge in wrt.incoming if edge not in listed]:
            terms.append([(f"{len(others):,} more", factor(total(others)) if short else "")])
        return terms

    def _sum(self, wrt: Variable, terms: list[list[tuple[str, str]]]) -> str:
        """A sum of products, with the numbers under the names."""
        cell, keys = self.pen.cell, iter(CHAIN[2:])
        one_line = sum(len(name) + 3 for term in terms for name, _ in term) <= 75
        lines: list[tuple[list[str], list[str]]] = []
        for i, term in enumerate(terms):
            if not (i and one_line):
                lines.append(([], []))
            names, numbers = lines[-1]
            for j, (name, amount) in enumerate(term):
                sign = cell("×" if j else "+" if i else "=", bold=bool(i and not j))
                names += [sign, cell(wrapped(name, 44, 5), ink=BLUE, size=30)]
                numbers += [
                    sign,
                    cell(self.answer(amount), next(keys), ink=BLUE, size=30, bold=True),
                ]
        short = wording.is_short(wrt.value)
        worked = short and sum(map(len, terms)) > 1  # a lone number would stand there twice
        big: dict[str, Any] = {"bgcolor": AMBER, "size": 30, "bold": True}
        end = cell(f" {self.answer(wording.amount(wrt.grad))} ", "answer", **big)
        rows = ["".join(names) for names, _ in lines]
        rows += ["".join(numbers) for _, numbers in lines] * worked
        rows += [""] * (len(lines) > 1 and worked)  # lest it seem to be the last term's
        rows[-1] += cell("=" if short else "with") + end
        name = wrapped(wording.gradient_name(self.scene, wrt), 44)
        rows[0] = cell(name, rowspan=len(rows), **big) + rows[0]
        return table(rows, cellpadding=8)
