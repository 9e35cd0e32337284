"""What every public function and result shares: checked keywords, and a tidy `dir()`."""

import difflib
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, Generic, ParamSpec, TypeVar

from riskset.errors import NotOfferedError, UnknownArgumentError
from riskset.support.docstrings import SHARED
from riskset.support.phrases import listed
from riskset.support.threads import one_blas_thread

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")

_RESAMPLING = ("n_resamples", "seed", "n_jobs", "progress")
# Arguments of R and lifelines, with underscores for dots, and the one that does their job here.
_OTHER_NAMES = {
    "conf_int": "level",
    "conf_level": "level",
    "alpha": "level",
    "conf_type": "transform",
    "start_time": "start",
    "method": "ties",
    "rmean": "times",
    "tau": "times",
    "nfolds": "folds",
    "penalty_factor": "unpenalized",
    "random_state": "seed",
}
_IN_FORMULA = ("strata", "offset")


def _remedy(name: str, accepted: list[str]) -> str:
    key = name.replace(".", "_")
    if key in _IN_FORMULA:
        return f"Write {key}(column) in the formula."
    meant = _OTHER_NAMES.get(key)
    nearest = [meant] if meant in accepted else difflib.get_close_matches(key, accepted, 1)
    return f"Did you mean {nearest[0]}=?" if nearest else f"It takes {listed(accepted, 30)}."


def public(function: Callable[_Arguments, _Value]) -> Callable[_Arguments, _Value]:
    """Marks a function or method that users call.

    An unknown keyword is refused with the nearest name, and BLAS is held to one thread. A line
    `{name}` in the docstring is replaced by the shared description of those parameters.
    """
    names = [name for name in inspect.signature(function).parameters if name != "self"]
    accepted = [
        each for name in names for each in (_RESAMPLING if name == "resampling" else [name])
    ]
    function.__doc__ = function.__doc__ and re.sub(
        r"^( *)\{(\w+)\}$",
        lambda line: textwrap.indent(SHARED[line[2]].strip(), line[1]),
        function.__doc__,
        flags=re.MULTILINE,
    )

    @wraps(function)
    def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Value:
        for name in keywords:
            if name not in accepted:
                message = f"{function.__name__}() has no argument {name!r}."
                raise UnknownArgumentError(f"{message} {_remedy(name, accepted)}")
        with one_blas_thread():
            return function(*arguments, **keywords)

    return checked


class lazy(Generic[_Value]):
    """A property that is computed once, on one BLAS thread.

    Unlike `functools.cached_property` it takes no lock, which would make fits on different threads
    wait for each other. Racing threads may both compute the value, and get the same one.
    """

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        with one_blas_thread():
            value = self._compute(instance)
        return vars(instance).setdefault(self._compute.__name__, value)  # type: ignore[no-any-return]


class Documented:
    """A result whose `dir()` holds its methods, its properties and its docstring's attributes."""

    _not_offered: ClassVar[Mapping[str, str]] = {}
    """By name: why this result lacks a member that others have."""

    def __dir__(self) -> list[str]:
        names = set()
        for cls in type(self).__mro__:
            names |= {*re.findall(r"^ *(\w+) : ", cls.__doc__ or "", re.MULTILINE)}
            names |= {
                name
                for name, member in vars(cls).items()
                if isinstance(member, property | lazy) or inspect.isfunction(member)
            }
        return [name for name in names if not name.startswith("_")]

    if not TYPE_CHECKING:  # A type checker would take every name for an attribute.

        def __getattr__(self, name):
            if name in self._not_offered:
                raise NotOfferedError(self._not_offered[name])
            return object.__getattribute__(self, name)
