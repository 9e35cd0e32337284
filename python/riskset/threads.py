"""One BLAS thread while riskset computes, so that results do not depend on the machine's cores."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (the controller finds only libraries that are loaded)
from threadpoolctl import ThreadpoolController


@cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """The limit is process-wide, so the first holder sets it and the last restores it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock, self.holders, self.restore = threading.Lock(), 0, ExitStack()


_limit = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.reset)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also usable as a decorator. Holders may nest and overlap across threads."""
    with _limit.lock:
        if _limit.holders == 0:
            _limit.restore.enter_context(_blas_libraries().limit(limits=1))
        _limit.holders += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.holders = max(_limit.holders - 1, 0)
            if _limit.holders == 0:
                _limit.restore.close()
