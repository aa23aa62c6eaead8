"""How an attempt to compile ends early."""


class NotCompilable(BaseException):
    """Its text is the cause, and what would compile. Users' ``except Exception`` lets it pass."""


class GuardsTooCostly(NotCompilable):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"checking {name} for changes at each call would cost more than compiling saves. "
            "Pass the data as an argument, or capture it as mg.constant(array)."
        )
