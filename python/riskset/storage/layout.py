"""Which key of a saved file holds which attribute of an object.

Keys belong to the format and never change. Classes and attributes are private: when one is renamed
or moved, only its layout follows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

State = dict[str, Any]
"""Nested dicts and sequences of arrays and scalars."""


class UnknownKeyError(LookupError):
    """The file holds something that a later release added."""


class Codec(NamedTuple):
    """How a value becomes plain state, and comes back."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


class Layout:
    """`Layout(cls, "coef loglik", key="attribute", other=("attribute", codec))` saves a `cls`.

    A string among `parts` lists keys that are also the names of their attributes. A pair
    ("attribute", layout) is for an inner object whose keys stand beside this object's own.
    A key that a file lacks leaves its attribute at the default, so a new key needs no new format.
    """

    def __init__(self, cls: type, /, *parts: "Part", **keys: "Entry") -> None:
        self.cls, self._merged = cls, [part for part in parts if not isinstance(part, str)]
        keys |= {key: key for part in parts if isinstance(part, str) for key in part.split()}
        self._own = {
            key: (entry, _PLAIN) if isinstance(entry, str) else entry for key, entry in keys.items()
        }
        self._known: set[str] = set(keys).union(*(part._known for _, part in self._merged))

    def write(self, value: Any) -> State:
        state: State = {}
        for key, (attribute, codec) in self._own.items():
            part = getattr(value, attribute)
            state[key] = None if part is None else codec.write(part)
        for attribute, layout in self._merged:
            state |= layout.write(getattr(value, attribute))
        return state

    def read(self, state: State) -> Any:
        if unknown := state.keys() - self._known:
            raise UnknownKeyError(min(unknown))
        return self.cls(**self.arguments(state))

    def arguments(self, state: State) -> dict[str, Any]:
        """The keyword arguments from which the object is made again."""
        own = {
            attribute: None if state[key] is None else codec.read(state[key])
            for key, (attribute, codec) in self._own.items()
            if key in state
        }
        return own | {name: part.cls(**part.arguments(state)) for name, part in self._merged}


Part = str | tuple[str, Layout]
Entry = str | tuple[str, Codec | Layout]

_PLAIN = Codec(lambda value: value, lambda state: state)
LIST = Codec(list, list)


def each(codec: Codec | Layout) -> Codec:
    """The codec of a list whose items all use `codec`."""
    return Codec(
        lambda values: [codec.write(value) for value in values],
        lambda states: [codec.read(state) for state in states],
    )


def named(**parts: Codec | Layout | None) -> Codec:
    """The codec of a tuple, whose places get these keys. None stands for a plain value."""
    codecs = {key: codec or _PLAIN for key, codec in parts.items()}
    return Codec(
        lambda values: {k: codecs[k].write(v) for k, v in zip(codecs, values, strict=True)},
        lambda state: tuple(codec.read(state[key]) for key, codec in codecs.items()),
    )
