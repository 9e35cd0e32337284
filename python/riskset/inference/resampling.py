"""Seeded resampling weights, and batches of work over them on threads or a joblib backend."""

import secrets
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, TypedDict, TypeVar

import numpy as np

from riskset.errors import RisksetError
from riskset.inference.draws import random_words, stable_generator
from riskset.support.arguments import check_choice, check_count
from riskset.support.arrays import Codes, Flags, Floats, Outcomes
from riskset.support.threads import one_blas_thread

_LARGEST_MATCHED_SET = 10  # strata up to this size may be matched sets, which are resampled whole
_QUANTILE_BITS = 12  # a perturbation weight is one of 2¹² equally likely quantiles
_BATCH_SECONDS = 0.04  # long enough to hide the dispatch, short enough for Ctrl-C
_POLLING_SECONDS = 0.01
_STOPPING_SECONDS = 0.8
_BATCH_CELLS = 1 << 19

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


class ResamplingOptions(TypedDict, total=False):
    n_resamples: int
    seed: int
    n_jobs: int | None
    progress: bool | None


@dataclass(frozen=True)
class Resampling:
    """The settings that everything which resamples takes."""

    n_resamples: int = 2000
    seed: int = 0
    n_jobs: int | None = None
    """None follows `joblib.parallel_config`; without one it is all cores, or 1 in a worker."""
    progress: bool | None = None

    def __post_init__(self) -> None:
        limits = {"n_resamples": (2, 1_000_000), "seed": (0, 2**63 - 1)}
        if self.n_jobs is not None:
            limits["n_jobs"] = (-4096, 4096)
        for name, (lowest, highest) in limits.items():
            object.__setattr__(self, name, check_count(name, getattr(self, name), lowest, highest))
        if self.n_jobs == 0:
            raise RisksetError("n_jobs cannot be 0; use 1 for one core or -1 for all.")
        check_choice("progress", self.progress, (None, True, False))

    def map(
        self,
        work: Callable[[_Task], _Result],
        tasks: Sequence[_Task],
        label: str,
        sizes: Sequence[int] | None = None,
    ) -> Iterator[_Result]:
        """`work(task)` for each task, in order. The bar advances by each task's size."""
        from tqdm import tqdm

        sizes = sizes or [1] * len(tasks)
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        shown = watched if self.progress is None else self.progress
        delay = 0 if self.progress else 1
        bar = tqdm(total=sum(sizes), desc=label, disable=not shown, delay=delay, leave=False)
        job = secrets.randbits(63)
        jobs = (*_jobs.get(), job)

        results = _dispatch(work, tasks, jobs, self.n_jobs)
        with one_blas_thread(), bar:
            try:
                for result, size in zip(results, sizes, strict=True):
                    bar.update(size)
                    yield result
            except BaseException:
                _cancel(job)
                raise

    def replicate(
        self, work: Callable[[range], tuple[Any, ...]], seconds_each: float, rows: int, label: str
    ) -> tuple[Any, ...]:
        """Run `work` on batches of replicate numbers, and join each of the arrays it returns.

        `seconds_each` is a rough cost, worked out from the data's size and never timed, so that
        the batches are the same on every machine and for every `n_jobs`.
        """
        size = max(1, int(min(_BATCH_SECONDS / seconds_each, _BATCH_CELLS / rows, 250)))
        numbers = range(self.n_resamples)
        batches = [numbers[start : start + size] for start in numbers[::size]]
        results = self.map(work, batches, label, [len(batch) for batch in batches])
        return tuple(np.concatenate(parts) for parts in zip(*results, strict=True))


_jobs: ContextVar[tuple[int, ...]] = ContextVar("jobs", default=())
"""The calls of `Resampling.map` that the current task lies within, the outermost first."""
_cancelled: set[int] = set()
_running: list[int] = []  # the job of each task that is under way in this process


def _cancel(job: int) -> None:
    """Tell the job's tasks to stop, and give them a moment to do so.

    Python aborts if it exits while a thread is inside a C++ kernel.
    """
    _cancelled.add(job)
    deadline = time.monotonic() + _STOPPING_SECONDS
    while job in _running and time.monotonic() < deadline:
        time.sleep(_POLLING_SECONDS)


def is_cancelled() -> bool:
    """For a long task on a thread: whether its caller has stopped waiting, as after Ctrl-C."""
    return not _cancelled.isdisjoint(_jobs.get())


def stop_if_cancelled() -> None:
    """The C++ kernels call this a few times a second."""
    if is_cancelled():
        raise KeyboardInterrupt


def _dispatch(
    work: Callable[[_Task], _Result],
    tasks: Sequence[_Task],
    jobs: tuple[int, ...],
    n_jobs: int | None,
) -> Iterator[_Result]:
    from joblib import Parallel, delayed
    from joblib.parallel import SequentialBackend, get_active_backend

    backend, configured = get_active_backend(prefer="threads")[0], get_active_backend()[1]
    # Within a joblib worker, such as one of GridSearchCV's, the cores are already shared out.
    n_jobs = n_jobs or configured or (1 if backend.nesting_level else -1)
    n_jobs_each = -(-backend.effective_n_jobs(n_jobs) // len(tasks))
    can_stream = backend.supports_return_generator or isinstance(backend, SequentialBackend)
    parallel = Parallel(
        n_jobs=n_jobs if len(tasks) > 1 else 1,
        prefer="threads",
        return_as="generator" if can_stream else "list",
    )
    yield from parallel(delayed(_run)(work, task, jobs, n_jobs_each) for task in tasks)


def _run(
    work: Callable[[_Task], _Result], task: _Task, jobs: tuple[int, ...], n_jobs: int | None
) -> _Result:
    """`n_jobs` is this task's share of the cores, for any resampling within it."""
    from joblib import parallel_config

    token = _jobs.set(jobs)
    _running.append(jobs[-1])
    try:
        stop_if_cancelled()
        share = nullcontext() if n_jobs is None else parallel_config(n_jobs=n_jobs)
        with share, one_blas_thread():  # a remote worker has its own BLAS
            return work(task)
    finally:
        _running.remove(jobs[-1])
        _jobs.reset(token)


def resampling_units(sample: Outcomes) -> Codes | None:
    """Each row's independent unit: its cluster, subject or matched set. None for rows."""
    if sample.units is not None or sample.strata is None:
        return sample.units
    if (in_set := _in_matched_sets(sample)) is None:
        return None
    starts = ~in_set | (np.diff(sample.strata, prepend=-1) != 0)
    return np.cumsum(starts, dtype=np.int32) - 1


def _in_matched_sets(sample: Outcomes) -> Flags | None:
    """The rows in small strata, if those strata are many and hold most of the subjects."""
    sizes = np.bincount(sample.stratum_codes, sample.counts)
    is_small = sizes <= _LARGEST_MATCHED_SET
    if sizes @ is_small < sizes.sum() / 2 or np.count_nonzero(is_small) < 2 * _LARGEST_MATCHED_SET:
        return None
    return is_small[sample.stratum_codes]


def _unit_counts(sample: Outcomes, units: Codes | None) -> Floats | None:
    """How many independent units each one stands for, as if counted rows had been repeated.

    A subject with count w is w subjects. A matched set is one set, whatever its members' counts.
    """
    if sample.counts is None or units is None:
        return sample.counts
    in_set = _in_matched_sets(sample) if sample.units is None else None
    counts = np.ones(int(units.max()) + 1)
    np.maximum.at(counts, units, sample.counts if in_set is None else sample.counts * ~in_set)
    return counts if counts.max() > 1 else None


@cache
def _perturbation_quantiles() -> Floats:
    """Equally likely quantiles of the distribution of perturbation weights, 4·Beta(1/2, 3/2).

    Its mean, variance and skewness are all 1, like those of a row's count in a bootstrap sample.
    """
    from scipy.special import betaincinv

    count = 1 << _QUANTILE_BITS
    return 4 * betaincinv(0.5, 1.5, (np.arange(count) + 0.5) / count)


@dataclass(frozen=True, eq=False, kw_only=True)
class Multipliers:
    """Resampling weights of mean 1, which multiply the case weights.

    A replicate's weights depend on its number and the seed alone, so they are made again when
    needed and never stored.
    """

    scheme: str
    seed: int
    n_rows: int
    units: Codes | None = None
    counts: Floats | None = None
    """How many subjects each unit (or row) stands for."""

    @classmethod
    def of(cls, sample: Outcomes, scheme: str, seed: int) -> Self:
        units = resampling_units(sample)
        counts = _unit_counts(sample, units)
        return cls(scheme=scheme, seed=seed, n_rows=len(sample), units=units, counts=counts)

    def draw(self, numbers: range) -> Floats:
        """(len(numbers), n): the rows' weights in each of these consecutive replicates."""
        if self.counts is None:
            weights = self._draw_single(numbers)
        else:
            weights = np.array([self._draw_counted(self.counts, number) for number in numbers])
        return weights if self.units is None else weights.take(self.units, axis=1)

    def _draw_single(self, numbers: range) -> Floats:
        """Each unit's weight, where none has a count. In the bootstrap it is the times drawn."""
        n_units = self.n_rows if self.units is None else int(self.units.max()) + 1
        words = random_words(self.seed, numbers, n_units)
        if self.scheme == "perturbation":
            words >>= 64 - _QUANTILE_BITS
            return _perturbation_quantiles()[words.view(np.int64)]
        words >>= 11  # the leading 53 bits make a uniform number in [0, 1)
        picks = (words.view(np.int64) * (n_units / 2**53)).astype(np.intp)
        picks += n_units * np.arange(len(numbers))[:, None]
        weights = np.bincount(picks.ravel(), minlength=picks.size).astype(np.float64)
        return weights.reshape(picks.shape)

    def _draw_counted(self, counts: Floats, number: int) -> Floats:
        """The mean weight of each unit's subjects, drawn without listing them."""
        generator = stable_generator([self.seed, number])
        if self.scheme == "perturbation":
            return generator.standard_gamma(counts) / counts
        return generator.multinomial(int(counts.sum()), counts / counts.sum()) / counts
