"""`Sequential`: layers in a row."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, Self

from minigrad.nn.columns import columns_of, remember_columns
from minigrad.nn.module import Module


class Sequential(Module):
    """Layers, or plain functions, applied one after another. A dict gives them names.

    >>> model = mg.nn.Sequential(mg.nn.Linear(2, 3), mg.nn.Tanh(), mg.nn.Linear(3, 1))
    >>> list(model.state_dict())
    ['0.weight', '0.bias', '2.weight', '2.bias']
    """

    _names: tuple[str, ...] = ()

    def __init__(self, *layers: Any) -> None:
        has_names = len(layers) == 1 and isinstance(layers[0], Mapping)
        named = layers[0].items() if has_names else enumerate(layers)
        for name, layer in named:
            self._add(str(name), layer)

    def _add(self, name: str, layer: Any) -> None:
        if not callable(layer) or isinstance(layer, type):
            raise TypeError(f"Sequential takes layers, as in Sequential(a, Tanh()), not {layer!r}")
        if hasattr(self, name):
            raise ValueError(f"a layer cannot be named {name!r}: that name is taken")
        self._names = (*self._names, name)
        setattr(self, name, layer)

    def __setattr__(self, name: str, new: Any) -> None:
        has_own_forward = type(self).forward is not Sequential.forward
        if isinstance(new, Module) and name not in self._names and not has_own_forward:
            raise AttributeError(f"{name} would never run: add a layer with append()")
        super().__setattr__(name, new)

    def append(self, layer: Any) -> Self:
        """Add a layer at the end."""
        self._add(next(str(i) for i in count(len(self)) if str(i) not in self._names), layer)
        return self

    def forward(self, input: Any) -> Any:
        layers = self.__dict__
        for name in self._names:
            input = layers[name](input)
        return input

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._names)

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return getattr(self, self._names[index])
        names = self._names[index]
        part = Sequential({name: getattr(self, name) for name in names})
        if names[:1] == self._names[:1]:
            remember_columns(part, columns_of(self))
        return part

    def __setitem__(self, index: int, layer: Any) -> None:
        setattr(self, self._names[index], layer)
