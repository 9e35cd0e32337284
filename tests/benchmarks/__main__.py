"""Run riskset beside its peers and print Markdown tables: `python -m tests.benchmarks [PATTERN]`.

Each call runs in its own process, on two cores and on one; its time is the best of its repeats.
Python peers are installed into environments of their own on first use. R needs `Rscript` on the
PATH, with survival, glmnet and jsonlite. The exit status is 1 if a target is missed or the
answers differ.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import numpy as np

from tests.benchmarks import report
from tests.benchmarks.job import PEERS

HERE = Path(__file__).parent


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
    return report.Timing(call, {2: on_two, 1: on_one}, peak, answer)


def measure_all(make_data, calls, peers):
    with tempfile.TemporaryDirectory() as folder:
        data = make_data()
        data.to_numpy(float).T.tofile(Path(folder, "data.bin"))
        columns = list(data.columns)
        del data
        return [measure(call, columns, Path(folder), peers) for call in calls]


def run_job(job, options):
    calls = [call for call in job.calls if call.tool not in options.skip]
    timings = measure_all(job.data, calls, options.peers)
    if job.larger:
        timings += measure_all(job.larger, calls, options.peers)
    print(f"{job.name}: {'; '.join(f'{t.label} {t}' for t in timings)}", file=sys.stderr)
    if job.larger:
        return report.growth(job, *timings)
    return report.beside_peers(job, timings[0], timings[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex on 'module: job name'")
    parser.add_argument(
        "--peers", type=Path, default=Path("build/peers"), help="their environments"
    )
    parser.add_argument("--skip", nargs="*", default=[], help="tools to leave out")
    options = parser.parse_args()
    rows = [
        run_job(job, options)
        for path in sorted(HERE.glob("*_jobs.py"))
        for job in import_module(f"tests.benchmarks.{path.stem}").JOBS
        if re.search(options.pattern, f"{path.stem}: {job.name}")
    ]
    print(report.markdown(rows))
    return any(row.fault or row.table == report.MISSED for row in rows)


if __name__ == "__main__":
    sys.exit(main())
