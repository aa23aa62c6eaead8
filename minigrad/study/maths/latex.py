"""Numbers, names and users' text in LaTeX's math mode, for pdfLaTeX and MathJax alike."""

import re
import unicodedata
from typing import Any

import numpy as np

from minigrad.study.maths import text
from minigrad.study.maths.terminal import RAISED, greek_name

_GREEK = {sign: greek_name(sign) for sign in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"}
_LOWERED = "₀₁₂₃₄₅₆₇₈₉₊₋₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ"
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0307": "dot"}

# Signs are set in math mode, since MathJax and LaTeX disagree about commands inside \text.
_SIGNS = {
    **{sign: "\\" + sign for sign in "#%&_{}$"},
    **{sign: "{" + sign + "}" for sign in "<>[]"},
    **{sign: rf"{{\{spelled}}}" for sign, spelled in _GREEK.items()},
    "'": r"\text{'}",  # alone, so that two make no ligature
    "`": r"{\grave{\ }}", "*": r"{\ast}",  # Markdown would read these, even between dollar signs
    "\\": r"{\backslash}", "^": r"{\hat{\ }}", "~": r"{\sim}", "|": r"{\vert}",
    '"': r'\texttt{"}', "\n": r"{\hookleftarrow}", "−": "{-}", "·": r"{\cdot}", "×": r"{\times}",
    "∂": r"{\partial}", "∞": r"{\infty}", "′": "{}'", "…": r"{\ldots}", "⊙": r"{\odot}",
    "⊘": r"{\oslash}", "⋆": r"{\star}", "ᵀ": r"{}^{\top}", "√": r"{\surd}", "←": r"{\leftarrow}",
    "→": r"{\rightarrow}", "½": r"{\tfrac12}", "≤": r"{\le}", "≥": r"{\ge}", "≠": r"{\ne}",
    "≈": r"{\approx}",
}  # fmt: skip
_LETTER = f"[A-Za-z{''.join(_GREEK)}]"
_PIECE = re.compile(
    f"({_LETTER}[{''.join(_ACCENTS)}]|[{RAISED}]+|[{_LOWERED}]+|[{re.escape(''.join(_SIGNS))}])"
)


def number(x: Any, digits: int = 4) -> str:
    shown = text.number(x, digits).replace("−", "-").replace("∞", r"\infty")
    return re.sub(r"e(.+)", r"{\\times}10^{\1}", shown).replace("NaN", r"\mathrm{NaN}")


def numbers(x: Any, digits: int = 4) -> str:
    """As `text.numbers`."""
    if np.ndim(x) == 0:
        return number(x, digits)
    if text.is_tiny(x):
        return all_entries(x, digits)
    return upright(f"shape {text.shape_text(x.shape)}, norm ") + number(text.norm(x), digits)


def all_entries(x: Any, digits: int = 4) -> str:
    rows = (" & ".join(number(n, digits) for n in row) for row in x.reshape(-1, x.shape[-1]))
    return r"\begin{bmatrix} " + r" \\ ".join(rows) + r" \end{bmatrix}"


def upright(words: str) -> str:
    r"""Any text, as typed.

    >>> print(upright("a&b⁻¹"))
    \text{a}\&\text{b}{}^{-1}
    """
    pieces = _PIECE.split(unicodedata.normalize("NFD", words))
    return "".join(_sign(piece) if i % 2 else _run(piece) for i, piece in enumerate(pieces))


def _run(letters: str) -> str:
    return rf"\text{{{unicodedata.normalize('NFC', letters)}}}" if letters else ""


def _sign(piece: str) -> str:
    if piece in _SIGNS:
        return _SIGNS[piece]
    if piece[-1] in _ACCENTS:
        return rf"{{\{_ACCENTS[piece[-1]]}{{{_SIGNS.get(piece[0], piece[0])}}}}}"
    return "{}" + _script(piece)


def _script(piece: str) -> str:
    """Raised or lowered characters as a superscript or a subscript."""
    plain = unicodedata.normalize("NFKC", piece).replace("−", "-")
    return f"{'^' if piece[0] in RAISED else '_'}{{{plain}}}"


def name(spelling: str) -> str:
    r"""A variable's name as the symbol that it stands for. Any other name is set as typed.

    >>> print(*map(name, ["w12", "h_t", "y_hat", "gamma", "W⁽¹⁾", "net1"]))
    w_{12} h_{t} \hat{y} {\gamma} W^{(1)} \text{net}_{1}
    """
    if match := re.fullmatch(f"(.+?)([{RAISED}]+)", spelling):
        return _scripted(name(match[1]), _script(match[2]))
    if letter := _letter(spelling):
        return letter
    if match := re.fullmatch(
        rf"([^\W\d]+?[{''.join(_ACCENTS)}]?)_?([0-9]+|[{_LOWERED}]+)", spelling
    ):
        lowered = unicodedata.normalize("NFKC", match[2]).replace("−", "-")
        return _scripted(name(match[1]), f"_{{{lowered}}}")
    if (match := re.fullmatch(r"([^_]+(?:_(?:hat|tilde|bar|dot))?)_(.+)", spelling)) and (
        letter := _letter(match[1])
    ):
        return f"{letter}_{{{name(match[2])}}}"
    return upright(spelling)


def _scripted(base: str, script: str) -> str:
    """LaTeX refuses two subscripts in a row, or two superscripts."""
    return f"{{{base}}}{script}" if script[0] in base else base + script


def _letter(spelling: str) -> str | None:
    """One letter, perhaps with an accent: x, σ, sigma, ŷ or y_hat."""
    spelling = unicodedata.normalize("NFD", spelling).removesuffix("_")  # as in lambda_
    for mark, accent in _ACCENTS.items():
        for ending in mark, f"_{accent}":
            if spelling.endswith(ending) and (letter := _letter(spelling.removesuffix(ending))):
                return rf"\{accent}{{{letter}}}"
    if spelling in _GREEK.values():
        return rf"{{\{spelling}}}"
    return _SIGNS.get(spelling, spelling) if re.fullmatch(_LETTER, spelling) else None


# What Markdown would change inside dollar signs, and a spelling that it leaves alone
_FOR_MARKDOWN = {
    "\\\\": r"\cr ", r"\;": r"\thinspace ", r"\{": r"\lbrace ", r"\}": r"\rbrace ",
    r"\_": r"\underline{\phantom{n}}", r"\&": r"{\And}", r"\#": r"\text{＃}", r"\%": r"\text{％}",
    r"\$": r"\text{＄}", "<": r"\lt ", ">": r"\gt ", "}_{": "}_ {", ")_{": ")_ {",
}  # fmt: skip
_CHANGED_BY_MARKDOWN = re.compile("|".join(map(re.escape, _FOR_MARKDOWN)))


def for_markdown(maths: str) -> str:
    r"""The same maths, safe on GitHub, which reads escapes and emphasis before it typesets.

    >>> print(for_markdown(r"\hat{y}_{1} \\ 2"))
    \hat{y}_ {1} \cr  2
    """
    return _CHANGED_BY_MARKDOWN.sub(lambda match: _FOR_MARKDOWN[match[0]], maths).strip()
