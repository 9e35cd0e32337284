"""One BLAS thread while riskset computes, so that results do not depend on the machine's cores."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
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
        self.lock, self.depths = threading.Lock(), Counter[int]()
        self.limiter: Any = None


_limit = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.reset)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also usable as a decorator. Holders may nest and overlap across threads."""
    thread, depths = threading.get_ident(), _limit.depths
    with _limit.lock:
        if not depths:
            _limit.limiter = _blas_libraries().limit(limits=1)
        depths[thread] += 1
    try:
        yield
    finally:
        with _limit.lock:
            depths[thread] -= 1
            if not depths[thread]:
                del depths[thread]
                # threadpoolctl heeds only the thread that last set a limit, until that thread
                # leaves a `with`. So each leaves one, and the last one's restores the original.
                with (
                    _blas_libraries().limit(limits=1) if depths else _limit.limiter or nullcontext()
                ):
                    pass
