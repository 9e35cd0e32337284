"""The tables that curves keep when they are saved without their data."""

from typing import Any

import numpy as np
import pandas as pd

from riskset.models.nonparametric.estimates import group_curves, group_rows
from riskset.storage.patients import FEWEST, Patients, rounded, span
from riskset.storage.pooling import PooledBaseline
from riskset.support.arrays import Flags, Floats, Outcomes


def _events_of(sample: Outcomes, causes: tuple[str, ...]) -> dict[str, Flags]:
    return {cause: np.asarray(sample.cause == number) for number, cause in enumerate(causes[1:], 1)}


def group_table(
    table: pd.DataFrame, sample: Outcomes, causes: tuple[str, ...], baseline: PooledBaseline
) -> pd.DataFrame:
    """The table by group, with no patient's time or weight in it.

    The median becomes that of the pooled curve, and its limits move outwards to the ends of runs.
    Counts are hidden where the group is small, or where they sum a few patients' sampling weights.
    """
    table, patients, count = table.copy(), Patients.of(sample), len(table)

    def patients_by_group(chosen: Flags) -> Floats:
        return patients.count_by(sample.stratum_codes[chosen], np.flatnonzero(chosen), count)

    counted = {"n": np.ones(len(sample), bool), "events": sample.event}
    counted |= {f"events: {cause}": rows for cause, rows in _events_of(sample, causes).items()}
    is_small = patients_by_group(counted["n"]) < FEWEST
    for name, chosen in counted.items():
        behind = patients_by_group(chosen)
        shows_weights = (sample.weight_type == "sampling") & (behind > 0) & (behind < FEWEST)
        table[name] = table[name].mask(shows_weights | (is_small & (name != "n")))
    runs = pd.DataFrame(baseline.state["runs"]).dropna()
    groups = runs["stratum"].to_numpy(int)
    earlier = runs["start"].where(runs["start"] <= table["lower"].to_numpy()[groups])
    later = runs["end"].where(runs["end"] >= table["upper"].to_numpy()[groups])
    has_lower = table["lower"].notna().to_numpy() & np.isin(np.arange(count), groups)
    lower = np.fmax(earlier.groupby(groups).max().reindex(range(count)), baseline.origins)
    curves = group_curves(baseline, group_rows(np.arange(count, dtype=np.int32)))
    return table.assign(
        median=curves.quantile(0.5),
        lower=np.where(has_lower, lower, np.nan),
        upper=later.groupby(groups).min().reindex(range(count)).to_numpy(),
    )


def life_table(table: pd.DataFrame, sample: Outcomes, causes: tuple[str, ...]) -> pd.DataFrame:
    """A row for each run of five patients' events, with the estimates after the run's last."""
    patients, bounds, events = Patients.of(sample), sample.stratum_bounds(), table["n_event"]
    keys = [table["group"].cat.codes, table["cause"] if causes else np.zeros(len(table))]
    chosen, all_times = _events_of(sample, causes), table["time"].to_numpy()
    kept, times, n_risk, n_event = [], [], [], []
    curves: dict[Any, Any] = table.groupby(keys).indices
    for (group, cause), places in curves.items():
        rows, end = np.arange(bounds[group], bounds[group + 1]), -np.inf
        for run in patients.runs(rows[chosen.get(cause, sample.event)[rows]], sample.time):
            own = sample.time[run]
            first, last = places[all_times[places].searchsorted(own[[0, -1]])]
            is_shared = patients.count(run[own == own[-1]]) >= FEWEST
            end = max(end, own[-1] if is_shared else span(own, patients.size[run])[1])
            kept.append(last)
            times.append(end)
            n_risk.append(table["n_risk"].iloc[first : last + 1].max())
            n_event.append(events.iloc[first : last + 1].sum())
    pooled = table.iloc[kept].assign(time=times, n_risk=n_risk, n_event=n_event).sort_index()
    exact = {"time"} if sample.weight_type == "sampling" else {"time", "n_risk", "n_event"}
    for name in set(pooled.select_dtypes("number")) - exact:
        pooled[name] = pooled[name].map(rounded)
    return pooled.reset_index(drop=True)
