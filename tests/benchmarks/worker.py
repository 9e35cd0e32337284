"""Times one call in a fresh interpreter, which may be a peer's. Linux only, for its memory."""

import json
import re
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd


def memory(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def main(folder):
    warnings.simplefilter("ignore")
    call = json.loads((folder / "call.json").read_text())
    values = np.fromfile(folder / "data.bin").reshape(len(call["columns"]), -1)
    scope = {
        "folder": folder,
        "np": np,
        "pd": pd,
        "data": pd.DataFrame(values.T, columns=call["columns"], copy=False),
    }
    exec(("import riskset as rs\n" if call["tool"] == "riskset" else "") + call["setup"], scope)
    run, runs = compile(call["run"], "<run>", "eval"), []
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = memory("VmRSS")
    while not runs or sum(wall for wall, _ in runs) < (0.5 if len(runs) > 2 else 3):
        scope["result"] = None
        wall, cpu = time.perf_counter(), time.process_time()
        scope["result"] = eval(run, scope)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    peak = memory("VmHWM") - before
    answer = np.asarray(eval(call["answer"] or "[]", scope), float).ravel()
    np.array([*min(runs), peak, *answer]).tofile(folder / "result.bin")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
