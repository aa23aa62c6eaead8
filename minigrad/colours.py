"""The colours of every picture, plot and page, by what they stand for.

Amber is a gradient and blue a local derivative. They also differ in darkness, for greyscale.
"""

from typing import NamedTuple


class Theme(NamedTuple):
    paper: str
    ink: str
    muted: str  # remarks, and what lies off the paths of interest
    faint: str  # rules between cells, and arrows whose turn has not come
    heading: str  # behind a name
    value: str  # the strongest shade in a grid of values
    gradient: str  # behind a gradient
    gradient_part: str  # behind one contribution to it
    gradient_strong: str  # the strongest shade in a grid of gradients
    gradient_bar: str  # bars and curves
    local: str  # a local derivative and its arrow; text on it has the colour of the paper
    local_light: str
    local_pale: str
    highlight: str  # behind what a step has just worked out; text on it is black
    fault: str


LIGHT = Theme(
    paper="#FFFFFF",
    ink="#000000",
    muted="#555555",
    faint="#CCCCCC",
    heading="#EEEEEE",
    value="#B0B0B0",
    gradient="#FFE3B3",
    gradient_part="#FFF4E0",
    gradient_strong="#FFB740",
    gradient_bar="#B86E00",
    local="#005A8F",
    local_light="#C4E0F3",
    local_pale="#F0F7FC",
    highlight="#FFB627",
    fault="#B00020",
)
DARK = Theme(
    paper="#14181D",
    ink="#F2F2F2",
    muted="#B3BAC2",
    faint="#454C55",
    heading="#2C333B",
    value="#626B76",
    gradient="#5E4210",
    gradient_part="#33291A",
    gradient_strong="#96620A",
    gradient_bar="#F0A830",
    local="#7CC4F2",
    local_light="#1F415A",
    local_pale="#1B2833",
    highlight="#FFB627",
    fault="#FF8A96",
)
#: Greys alone, and pale ones, which survive a photocopier and leave room for a pen.
PRINT = Theme(
    paper="#FFFFFF",
    ink="#000000",
    muted="#444444",
    faint="#BBBBBB",
    heading="#F2F2F2",
    value="#C4C4C4",
    gradient="#DADADA",
    gradient_part="#EDEDED",
    gradient_strong="#A8A8A8",
    gradient_bar="#555555",
    local="#222222",
    local_light="#E4E4E4",
    local_pale="#F7F7F7",
    highlight="#AAAAAA",
    fault="#000000",
)
THEMES = {"light": LIGHT, "dark": DARK, "print": PRINT}


def theme_named(name: str) -> Theme:
    if not isinstance(name, str) or name not in THEMES:
        raise ValueError(f'theme is "light", "dark" or "print", not {name!r}')
    return THEMES[name]


def blend(start: str, end: str, share: float) -> str:
    """The colour that lies this share of the way from one to the other.

    >>> blend("#000000", "#FF8000", 0.5)
    '#804000'
    """
    channels = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + share * (b - a)) for a, b in channels).hex().upper()
