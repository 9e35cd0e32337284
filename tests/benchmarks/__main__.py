"""Run riskset beside its peers and print a Markdown table: `python -m tests.benchmarks [PATTERN]`.

Each call runs in its own process, on two cores and on one; its time is the best of its repeats.
Python peers are installed into environments of their own on first use. R needs `Rscript` on the
PATH, with survival, glmnet and jsonlite.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from tests.benchmarks.job import PEERS

HERE = Path(__file__).parent


@dataclass
class Timing:
    label: str
    seconds: dict[int, float]
    peak: float
    answer: np.ndarray


def interpreter(tool, peers):
    if tool == "R":
        return ["Rscript", HERE / "worker.R"]
    if tool not in PEERS:
        return [sys.executable, "-P", HERE / "worker.py"]
    home = peers / re.sub(r"\W+", "-", tool).strip("-").lower()
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        install = [home / "bin/python", "-m", "pip", "install", "-q", "pandas", *PEERS[tool]]
        subprocess.run(install, check=True, stdout=sys.stderr)
        (home / "installed").touch()
    return [home / "bin/python", "-I", HERE / "worker.py"]


def measure(call, columns, folder, peers):
    (folder / "call.json").write_text(json.dumps(asdict(call) | {"columns": columns}))
    command, available = [*interpreter(call.tool, peers), folder], sorted(os.sched_getaffinity(0))

    def run(cores):
        pinned = ["taskset", "-c", ",".join(map(str, available[:cores])), *command]
        subprocess.run(pinned, check=True, stdout=sys.stderr)
        wall, cpu, peak, *answer = np.fromfile(folder / "result.bin")
        return wall / call.share, cpu / wall, peak, np.array(answer)

    on_two, cores_used, peak, answer = run(2)
    on_one = run(1)[0] if cores_used > 1.05 else on_two
    return Timing(call.label or call.tool, {2: on_two, 1: on_one}, peak, answer)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def agrees(ours, theirs, tolerance):
    return ours.shape == theirs.shape and np.allclose(
        ours, theirs, rtol=0, atol=tolerance * np.nanmax(np.abs(theirs)), equal_nan=True
    )


def report(job, ours, theirs):
    """The job's row, and whether it met its target with answers that agree."""

    def costs(timing):
        times = " / ".join(duration(timing.seconds[cores]) for cores in (2, 1))
        return f"{times}, {timing.peak / 1e6:,.0f} MB"

    if not theirs:
        return f"| {job.name} | {costs(ours)} | | | | |", True
    fastest = min(theirs, key=lambda timing: timing.seconds[2])
    ratios = [min(t.seconds[cores] for t in theirs) / ours.seconds[cores] for cores in (2, 1)]
    compared = [timing for timing in theirs if timing.answer.size]
    differing = [t.label for t in compared if not agrees(ours.answer, t.answer, job.tolerance)]
    verdict = f"DIFFER: {', '.join(differing)}" if differing else "agree" if compared else ""
    met = job.target is None or ratios[0] >= job.target
    target = "" if job.target is None else f"{job.target:g}{'' if met else ' MISSED'}"
    shown = " / ".join(f"{ratio:,.{int(ratio < 100)}f}" for ratio in ratios)
    cells = [job.name, costs(ours), f"{fastest.label}: {costs(fastest)}", shown, target, verdict]
    return f"| {' | '.join(cells)} |", met and not differing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex on 'module: job name'")
    parser.add_argument(
        "--peers", type=Path, default=Path("build/peers"), help="their environments"
    )
    parser.add_argument("--skip", nargs="*", default=[], help="tools to leave out")
    options = parser.parse_args()
    print("| Job | riskset (2 / 1 cores, peak) | Fastest peer | Ratio | Target | Answers |")
    print("|:--|--:|--:|--:|--:|:--|")
    all_met = True
    for path in sorted(HERE.glob("*_jobs.py")):
        for job in import_module(f"tests.benchmarks.{path.stem}").JOBS:
            if not re.search(options.pattern, f"{path.stem}: {job.name}"):
                continue
            with tempfile.TemporaryDirectory() as folder:
                data = job.data()
                data.to_numpy(float).T.tofile(Path(folder, "data.bin"))
                columns = list(data.columns)
                del data
                calls = [call for call in job.calls if call.tool not in options.skip]
                ours, *theirs = (measure(c, columns, Path(folder), options.peers) for c in calls)
            times = (f"{timing.label} {duration(timing.seconds[2])}" for timing in theirs)
            print(f"  {job.name}: {', '.join(times)}", file=sys.stderr)
            row, met = report(job, ours, theirs)
            print(row, flush=True)
            all_met &= met
    return not all_met


if __name__ == "__main__":
    sys.exit(main())
