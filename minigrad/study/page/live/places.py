"""Where each number of a run lies in the page's array of them, and the tags that stand for those.

A *tag* is a float that encodes a place. The code of the pictures indexes, reshapes and passes on
arrays of tags just as it does arrays of numbers. Arithmetic on tags gives no tag, and is refused.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.engine.graph import numbers_of
from minigrad.engine.value import Value
from minigrad.ops.op import Tensor
from minigrad.study.page.live.programs import NotLive
from minigrad.study.page.live.replay import Replay

_SPACING, _SHIFT = 2.0**-24, 1 / math.pi  # all tags lie between −1.5 and −1


def _tag(place: Any) -> Any:
    return -1 - (place + _SHIFT) * _SPACING


def _place(tag: float) -> int:
    place = round((-1 - tag) / _SPACING - _SHIFT) if -1.5 < tag < -1 else None
    if place is None or _tag(place) != tag:
        raise NotLive("the picture shows a number that the page cannot follow")
    return place


def place_of(tags: Any) -> Any:
    """The place of a tag, or nested lists of those of an array."""
    return _place(float(tags)) if not np.ndim(tags) else list(map(place_of, tags))


def places_of(*arrays: Any) -> list[int]:
    return [_place(tag) for tags in arrays for tag in np.ravel(tags).tolist()]


def _spans(*arrays: Any) -> list[list[int]]:
    """The places of many tags, as the start and the stop of each unbroken run of them."""
    spans: list[list[int]] = []
    for place in places_of(*arrays):
        if spans and spans[-1][1] == place:
            spans[-1][1] += 1
        else:
            spans.append([place, place + 1])
    return spans


class Places:
    """Gives out places. js/run.js fills them from the ``sources``, in order."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self.sources: list[dict[str, Any]] = []
        self.outputs: list[Tensor] = []
        #: By place. NaN for what only the page works out.
        self.recorded: list[float] = []
        #: The places whose numbers are the same for all inputs
        self.constant: set[int] = set()
        self._tags: dict[Value, Any] = {}
        self._computed: dict[Any, Any] = {}  # with the parts, whose ids must stay theirs
        self._derived: dict[str, Any] = {}

    def of(self, x: Tensor) -> Any:
        """The tags of a tensor of the replay, which becomes an output of the program."""
        if isinstance(x, Value) and x in self._tags:
            return self._tags[x]
        x = x if isinstance(x, Value) else np.asarray(x)[()]
        numbers = np.asarray(numbers_of(x), float)
        places = range(len(self.recorded), len(self.recorded) + numbers.size)
        self.sources.append({"kind": "output", "place": places.start, "size": numbers.size})
        self.outputs.append(x)
        self.recorded += numbers.ravel().tolist()
        if self.replay.trace.is_constant(x):
            self.constant.update(places)
        tags = _tag(np.reshape(places, numbers.shape))[()]
        if isinstance(x, Value):
            self._tags[x] = tags
        return tags

    def tags(self, compute: Callable[..., Tensor], *parts: Any) -> Any:
        """The tags of what a method of the replay gives for some parts of the record."""
        key = compute, *map(id, parts)
        if key not in self._computed:
            self._computed[key] = self.of(self.replay.traced(compute, *parts)), parts
        return self._computed[key][0]

    def _derive(self, kind: str, **parts: Any) -> Any:
        key = repr((kind, parts))
        if key not in self._derived:
            self._derived[key] = _tag(np.float64(len(self.recorded)))
            self.sources.append({"kind": kind, "place": len(self.recorded), **parts})
            self.recorded.append(math.nan)
        return self._derived[key]

    def changed(self) -> Any:
        """1 once any input differs from the record's."""
        return self._derive("changed")

    def norm(self, *arrays: Any) -> Any:
        return self._derive("norm", of=_spans(*arrays))

    def count(self, **tests: Any) -> Any:
        """At how many indices each array passes its test: zero, nonzero, positive, nan, spoiled.

        A single number counts for each index.
        """
        size = max(map(np.size, tests.values()))
        assert all(np.size(tags) in (1, size) for tags in tests.values())
        return self._derive("count", tests=[[test, _spans(x)] for test, x in tests.items()])

    def origin(self, result: Any, after: Sequence[Any]) -> Any:
        """The first infinity or NaN of a result, or 0 if it has none or came ``after`` one."""
        return self._derive("origin", of=_spans(result), after=_spans(*after))

    def excess(self, total: Any, terms: Sequence[Any], noise: float) -> Any:
        """How much a total exceeds a sum of products, or 0 if that is within rounding ``noise``."""
        factors = [places_of(term) for term in terms]
        return self._derive("excess", total=place_of(total), terms=factors, noise=noise)
