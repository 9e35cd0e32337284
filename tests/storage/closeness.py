"""How closely fits saved without data predict: `python -m tests.storage.closeness`."""

import tempfile
from pathlib import Path

import numpy as np

import riskset as rs

CASES = {
    "lung": ("time", "age + sex + factor(ph.ecog)", "sex"),
    "veteran": ("time", "age + karno + trt", "celltype"),
    "gbsg": ("rfstime", "age + nodes + pgr", "hormon"),
    "rotterdam": ("dtime", "age + nodes + pgr", "meno"),
}


def errors(fit, path, times, *newdata):
    """The pooled fit's survival less the full fit's, wherever both have a curve."""
    fit.save(path, data=False)
    gaps = rs.load(path).predict(*newdata, times=times) - fit.predict(*newdata, times=times)
    return gaps.stack().dropna().to_numpy()


def main():
    print("| Data | Events | Fit | Mean error | Mean size | Largest |\n|---|---|---|---|---|---|")
    for name, (time, terms, group) in CASES.items():
        data = rs.datasets.load(name)
        y = f"Surv({time}, {'death' if name == 'rotterdam' else 'status'}) ~ "
        times = np.linspace(0, data[time].quantile(0.95), 200)
        fits = dict.fromkeys(("coxph", "ehreg", "deepeh"), (y + terms, data))
        for fitter, (formula, *newdata) in (fits | {"survfit": (y + group,)}).items():
            fit = getattr(rs, fitter)(formula, data)
            with tempfile.TemporaryDirectory() as folder:
                gaps = errors(fit, Path(folder, "fit"), times, *newdata)
            sizes = f"{gaps.mean():+.4f} | {np.abs(gaps).mean():.4f} | {np.abs(gaps).max():.3f}"
            print(f"| {name} | {fit.n_events:,} | `{fitter}` | {sizes} |", flush=True)


if __name__ == "__main__":
    main()
