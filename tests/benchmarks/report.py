"""Timings as the Markdown tables of vignettes/speed.md."""

from dataclasses import dataclass

import numpy as np

from tests.benchmarks.job import SMALL_INPUT, Call, Job

MOST_TIME_RATIO, MOST_MEMORY_RATIO = 15, 11
FAST_ENOUGH = 0.002  # seconds
MISSED = "Targets missed"
BESIDE_PEERS = ["Job", "riskset", "Fastest peer", "Ratio", "Target"]
HEADINGS = {
    "Targets met": BESIDE_PEERS,
    MISSED: BESIDE_PEERS,
    "Ten times the rows": ["Job", "Smaller", "Larger", "Time ratio", "Memory ratio"],
    "Other jobs": ["Job", "riskset"],
}


@dataclass
class Timing:
    call: Call
    seconds: dict[int, float]
    """By the number of cores."""
    peak: float
    answer: np.ndarray

    @property
    def label(self):
        return self.call.label or self.call.tool

    def __str__(self):
        times = dict.fromkeys(duration(self.seconds[cores]) for cores in (2, 1))
        return f"{' / '.join(times)}, {self.peak / 1e6:,.0f} MB"


@dataclass
class Row:
    table: str
    cells: list[str]
    fault: str | None = None


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def agrees(ours, theirs, tolerance):
    return ours.shape == theirs.shape and np.allclose(
        ours, theirs, rtol=0, atol=tolerance * np.nanmax(np.abs(theirs)), equal_nan=True
    )


def ratio(ours, theirs, cores):
    return min(timing.seconds[cores] for timing in theirs) / ours.seconds[cores]


def ratios(ours, theirs):
    values = (ratio(ours, theirs, cores) for cores in (2, 1))
    return " / ".join(dict.fromkeys(f"{x:,.{int(x < 100) + int(x < 2)}f}" for x in values))


def beside_peers(job: Job, ours, theirs):
    if not theirs:
        return Row("Other jobs", [job.name, str(ours)])
    is_small = job.target == SMALL_INPUT
    rivals = [timing for timing in theirs if timing.call.reads_formula and is_small] or theirs
    fastest = min(rivals, key=lambda timing: timing.seconds[2])
    if job.target is None:
        return Row("Other jobs", [job.name, f"{ours}; {fastest.label}: {fastest}"])
    target = 2 if is_small else job.target
    is_met = min(ratio(ours, rivals, cores) for cores in (2, 1)) >= target
    is_met |= is_small and max(ours.seconds.values()) < FAST_ENOUGH
    cells = [job.name, str(ours), f"{fastest.label}: {fastest}", ratios(ours, rivals)]
    row = Row(
        "Targets met" if is_met else MISSED, [*cells, f"{target:,g}" + ", or 2 ms" * is_small]
    )
    for timing in theirs:
        if timing.answer.size and not agrees(ours.answer, timing.answer, job.tolerance):
            row.fault = f"differs from {timing.label}"
    return row


def growth(job: Job, smaller, larger):
    time, memory = larger.seconds[2] / smaller.seconds[2], larger.peak / smaller.peak
    cells = [job.name, str(smaller), str(larger), f"{time:.1f}", f"{memory:.1f}"]
    is_steep = time > MOST_TIME_RATIO or memory > MOST_MEMORY_RATIO
    return Row("Ten times the rows", cells, "grows too fast" if is_steep else None)


def markdown(rows):
    lines = []
    for title, headings in HEADINGS.items():
        if body := [row.cells for row in rows if row.table == title]:
            table = [headings, [":--"] + ["--:"] * (len(headings) - 1), *body]
            lines += [f"## {title}", "", *(f"| {' | '.join(cells)} |" for cells in table), ""]
    return "\n".join(lines + [f"- {row.cells[0]} {row.fault}." for row in rows if row.fault])
