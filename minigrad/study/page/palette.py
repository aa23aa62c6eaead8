"""The page's colours as CSS. Pictures are drawn in the light theme, and these restyle them."""

from minigrad.colours import DARK, LIGHT, Theme
from minigrad.study.pictures import grids


def style_for(theme: Theme) -> str:
    """The light theme, which is the default, follows the system into the dark."""
    if theme != LIGHT:
        return _variables(theme) + _restyled(theme)
    dark = _variables(DARK) + _restyled(DARK)
    return f"{_variables(LIGHT)}@media (prefers-color-scheme: dark) {{\n{dark}}}\n"


def _variables(theme: Theme) -> str:
    roles = "".join(f"--{role.replace('_', '-')}: {x}; " for role, x in theme._asdict().items())
    return f":root {{ {roles}color-scheme: {'dark' if theme == DARK else 'light'}; }}\n"


def _colours(theme: Theme) -> list[str]:
    strongest = theme.value, theme.muted, theme.gradient_strong, theme.gradient_bar
    return [*(shade for colour in strongest for shade in grids.palette(theme, colour)), *theme]


def _restyled(theme: Theme) -> str:
    pairs = dict(zip(_colours(LIGHT), _colours(theme), strict=True)).items()
    return "".join(
        f'[{part}="{light.lower()}"] {{ {part}: {own}; }}\n'
        for light, own in pairs
        for part in ("fill", "stroke")
    )
