"""One BLAS thread while riskset computes, so that results do not depend on the machine's cores."""

import os
from contextlib import ContextDecorator
from functools import cache
from threading import Lock, get_ident
from typing import Any

import scipy.linalg  # noqa: F401  (the controller finds only libraries that are loaded)
from threadpoolctl import ThreadpoolController


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _turn() -> Any:
    """threadpoolctl heeds only the thread that last set a limit, until that thread leaves a `with`.

    This limit selects no library, so entering it takes that turn and changes nothing else.
    """
    return _blas().select(user_api=[]).limit()


class _SharedLimit:
    """The limit is process-wide, so the first holder sets it and the last restores it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock, self.depths = Lock(), dict[int, int]()
        self.originals: list[int] = []


_limit = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.reset)


class one_blas_thread(ContextDecorator):
    """Also usable as a decorator. Holders may nest and overlap across threads."""

    def __enter__(self) -> None:
        with _limit.lock:
            if not _limit.depths:
                _limit.originals = [
                    library.get_num_threads() for library in _blas().lib_controllers
                ]
                for library in _blas().lib_controllers:
                    library.set_num_threads(1)
            _limit.depths[get_ident()] = _limit.depths.get(get_ident(), 0) + 1

    def __exit__(self, *_: object) -> None:
        with _limit.lock:
            if depth := _limit.depths.pop(get_ident(), 1) - 1:
                _limit.depths[get_ident()] = depth
                return
            with _turn():
                if not _limit.depths:
                    for library, count in zip(
                        _blas().lib_controllers, _limit.originals, strict=False
                    ):
                        library.set_num_threads(count)
