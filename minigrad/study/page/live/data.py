"""All that the JavaScript needs to keep a page live. js/data.js has the types of it."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from minigrad.engine.graph import numbers_of
from minigrad.study.page.live.held import warnings_of
from minigrad.study.page.live.network import plane, tagged
from minigrad.study.page.live.places import Places, places_of
from minigrad.study.page.live.programs import NotLive
from minigrad.study.page.live.replay import Replay
from minigrad.study.page.live.slots import Slots
from minigrad.study.page.live.subject import LiveSubject
from minigrad.study.pictures import wording
from minigrad.study.pictures.network.dense import Network, NotANetwork
from minigrad.study.pictures.network.finding import find_network
from minigrad.study.pictures.subject import Subject


class Live:
    """Draw with ``subject`` first, and then ask for `as_json`. Either may raise `NotLive`."""

    def __init__(self, plain: Subject, taken: str) -> None:
        self.replay = Replay(plain.record)
        self.update = self.replay.update()  # first, as it is the quickest way to meet a strange op
        has_float32 = any(variable.value.dtype == np.float32 for variable in plain.record.variables)
        noise = 16 * float(np.finfo(np.float32 if has_float32 else np.float64).eps)
        slots = Slots(Places(self.replay), taken, noise)
        self.subject = LiveSubject(
            plain.record, plain.entry, plain.is_forward, plain.asked_digits, slots=slots
        )

    def as_json(self, network: Network | None) -> dict[str, Any]:
        """``network`` is the tagged one that the picture shows, if any."""
        subject, replay = self.subject, self.replay
        slots, places = subject.slots, subject.places
        inputs = self._inputs()
        (root,) = places_of(subject.value(subject.root))
        over_the_plane = self._plane(network)
        return {
            "inputs": inputs,
            "chosen": self._chosen(inputs),
            "root": root,
            "rootName": wording.name(subject.root),
            "digits": subject.digits,
            "warnings": warnings_of(subject.record, replay.leaves),
            "isRandom": any(node.op and node.op.is_random for node in subject.record.graph.values),
            "plane": over_the_plane,
            "marker": slots.marker,
            "slots": slots.slots,
            "equations": slots.equations,
            "calculators": slots.calculators,
            "sources": places.sources,
            "size": len(places.recorded),
            "program": replay.program(places.outputs),
            "loss": replay.program([replay.value(subject.root.node)]),
            "update": self.update,
        }

    def _inputs(self) -> list[dict[str, Any]]:
        subject, start, inputs = self.subject, 0, []
        for leaf, value in zip(self.replay.leaves, self.replay.inputs, strict=True):
            gradient = subject.gradient(leaf)
            entries = np.ravel(numbers_of(value)).astype(float).tolist()
            inputs.append(
                {
                    "name": wording.name(leaf),
                    "shape": leaf.shape,
                    "dtype": str(value.dtype),
                    "values": list(map(_strict, entries)),
                    "start": start,
                    "place": places_of(subject.value(leaf))[0],
                    "gradient": None if gradient is None else places_of(gradient)[0],
                    "gradientName": subject.record.gradient_name(leaf).text,
                }
            )
            start += len(entries)
        return inputs

    def _chosen(self, inputs: list[dict[str, Any]]) -> int:
        """The entry that the root is plotted against at first."""
        wrt, leaves = self.subject.wrt, self.replay.leaves
        if wrt not in leaves:
            return next(int(x["start"]) for x in inputs if x["gradient"] is not None)
        within = np.ravel_multi_index(self.subject.entry, wrt.shape) if self.subject.entry else 0
        return int(inputs[leaves.index(wrt)]["start"] + within)

    def _plane(self, network: Network | None) -> dict[str, Any] | None:
        with suppress(NotANetwork, NotLive):
            network = network or tagged(find_network(self.subject.record), self.subject)
            return plane(network, self.subject)
        return None


def _strict(x: float) -> float | str:
    """JSON has no infinity or NaN, but JavaScript's ``Number`` reads these words."""
    return x if math.isfinite(x) else str(x).replace("inf", "Infinity").replace("nan", "NaN")
