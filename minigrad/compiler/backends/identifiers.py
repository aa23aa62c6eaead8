"""Names for the variables of printed source: the user's own, made safe."""

import builtins
import keyword
import re
import unicodedata
from collections import Counter


class Identifiers:
    """Hands out distinct identifiers. Whatever the wish is, the result is only ever a name."""

    def __init__(self) -> None:
        self._taken = {"np", *keyword.kwlist, *dir(builtins)}
        self._counts: Counter[str] = Counter()

    def new(self, wish: str | None) -> str:
        stem = name = _identifier(wish) if wish else "t"
        while name in self._taken or (name == "t" and wish != "t"):
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}" if wish else f"t{self._counts[stem]}"
        self._taken.add(name)
        return name


def _identifier(wish: str) -> str:
    # Python reads identifiers in this normal form, so two that differ only outside it are one.
    wish = unicodedata.normalize("NFKC", wish[:60])
    name = "".join(c if f"a{c}".isidentifier() else "_" for c in wish)
    name = unicodedata.normalize("NFKC", re.sub("_+", "_", name).strip("_"))
    return name if name.isidentifier() else f"v{name}"
