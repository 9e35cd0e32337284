"""The life table, and tables that hold a part for each competing cause."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from riskset.arguments import check_result_size
from riskset.arrays import Floats
from riskset.inference.baseline import Baseline
from riskset.inference.intervals import Intervals, share_limits, survival_limits
from riskset.labelled import categorical_of, index_of, table_of
from riskset.models.nonparametric import counts
from riskset.models.nonparametric.estimates import Estimates, StepSpread, group_curves, group_rows


def incidence_limits(free: Floats, se: Floats, z: float, transform: str) -> Intervals:
    """From 1 − F and its error. The limits transform F itself, as R's do."""
    return share_limits(1 - free, se, 1.0, z, transform)


def life_table(
    estimates: Estimates,
    curves: Mapping[str | None, tuple[Baseline, StepSpread]],
    labels: tuple[str, ...],
    times: Floats | None,
    z: float,
    transform: str,
) -> pd.DataFrame:
    """Of `curves` by cause, or under None, at ascending `times` or each group's event times."""
    knots, parts = next(iter(curves.values()))[0], {}
    groups, points, n_risk = knots.strata, knots.times, estimates.at_risk
    if times is not None:
        codes = np.arange(len(labels), dtype=np.int32)
        check_result_size(len(codes), 10 * len(times))
        steps = knots.locate(codes, times[None]).ravel()
        unknown = group_curves(knots, group_rows(codes)).beyond(times[None]).ravel()
        groups, points = codes.repeat(len(times)), np.tile(times, len(codes))
        n_risk = counts.at_risk(estimates.sample, groups, points)

    def read(baseline: Baseline, spread: StepSpread) -> tuple[Floats, Floats]:
        if times is None:
            return baseline.cumhaz[1:], np.sqrt(spread.by_step[1:])
        cumhaz, variance = np.where(
            unknown, np.nan, [baseline.cumhaz[steps], spread.by_step[steps]]
        )
        return cumhaz, np.sqrt(variance)

    keys = {"group": categorical_of(groups, labels), "time": points, "n_risk": n_risk}
    for cause, (baseline, spread) in curves.items():
        n_event, (cumhaz, se) = baseline.events, read(baseline, spread)
        if times is not None:  # since the time before
            so_far = baseline.accumulate(n_event)[steps].reshape(len(labels), -1)
            n_event = np.diff(so_far, prepend=0).ravel()
        columns: dict[str, Any] = keys | {"n_event": n_event}
        if cause is None:
            columns |= survival_limits(cumhaz, se, z, z, transform)._asdict()
            aalen = estimates.nelson_aalen, estimates.spread(product_limit=False)
            columns["cumhaz"], columns["cumhaz_se"] = read(*aalen)
        else:
            free = np.exp(-cumhaz)
            columns |= incidence_limits(free, free * se, z, transform)._asdict()
        parts[cause] = columns
    return stacked(parts)


def stacked(parts: Mapping[str | None, dict[str, Any]]) -> pd.DataFrame:
    """One table from each cause's columns, of which the first names the group."""
    if None in parts:
        return table_of(parts[None])
    tables = list(parts.values())
    (label, groups), *others = tables[0].items()
    causes, rows = np.divmod(np.arange(len(tables) * len(groups)), max(len(groups), 1))
    keys = {label: groups.take(rows), "cause": index_of(tuple(map(str, parts))).take(causes)}
    return table_of(keys | {name: np.concatenate([t[name] for t in tables]) for name, _ in others})
