"""The gradient of picked entries as a product, so that −ln(p[k]) can end at p − onehot."""

import numpy as np

from minigrad.study.maths.formula import ENTRYWISE, Formula, combine, symbol
from minigrad.study.maths.tensors import is_call, unrepeated
from minigrad.study.record.names import Names


class OneHots:
    """Writes scatter(f(x[k]), shape, at[k]) as f(x) ⊙ onehot, which algebra can work on."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._symbols: dict[Formula, Formula] = {}  # by the x[k] that each marks

    def written_in(self, formula: Formula) -> Formula:
        if formula.is_symbol:
            return formula
        if not is_call(formula, "scatter"):
            return formula.with_parts(self.written_in)
        scattered, key = formula.parts[0], formula.parts[2].parts[1:]
        reads = (f for f in scattered.walk() if f.kind == "index" and f.parts[1:] == key)
        picked = next((f for f in reads if f.parts[0].shape == formula.shape), None)
        whole = picked and _on_all_entries(scattered, picked)
        return combine("*", whole, self._symbol(picked)) if picked and whole else formula

    def definitions(self, formula: Formula) -> tuple[str, ...]:
        used = formula.symbols()
        return tuple(
            f"{name} is 1 at the entries that {picked} picks, and 0 elsewhere."
            for picked, name in self._symbols.items()
            if name in used
        )

    def _symbol(self, picked: Formula) -> Formula:
        if picked not in self._symbols:
            whole, *key = picked.parts
            ones = np.zeros(whole.shape)
            ones[tuple(int(f.value) if f.kind == "number" else f.value for f in key)] = 1
            self._symbols[picked] = symbol(self._names.fresh("onehot"), ones)
        return self._symbols[picked]


def _on_all_entries(f: Formula, picked: Formula) -> Formula | None:
    """f(x) for f(x[k]), if that is arithmetic of x[k] and of scalars."""
    f = unrepeated(f)
    if f == picked:
        return picked.parts[0]
    if f.kind not in ENTRYWISE:
        return None if f.shape else f
    parts = [_on_all_entries(part, picked) for part in f.parts]
    return None if None in parts else combine(f.kind, *filter(None, parts))
