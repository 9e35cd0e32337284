"""The life table, and tables that hold a part for each competing cause."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from riskset.inference.at_risk import AtRisk
from riskset.inference.baseline import Baseline
from riskset.inference.intervals import Intervals, corrected, share_limits, survival_limits
from riskset.models.nonparametric.estimates import (
    Estimates,
    GroupCurves,
    StepSpread,
    group_curves,
    group_rows,
)
from riskset.support.arguments import check_result_size
from riskset.support.arrays import Floats


def as_incidence(free: Intervals, usual: Intervals, z: float, transform: str) -> Intervals:
    """From the intervals of 1 − F, and the `usual` ones that have no correction.

    The usual limits transform F itself, as R's do, and give way to the corrected ones.
    """
    own = share_limits(1 - usual.estimate, usual.se, 1.0, z, transform)
    is_usual = (free.lower == usual.lower) & (free.upper == usual.upper)
    ends = np.where(is_usual, own[2:], [1 - free.upper, 1 - free.lower])
    return Intervals(own.estimate, free.se, *ends)


def life_table(
    estimates: Estimates,
    curves: Mapping[str | None, GroupCurves],
    labels: tuple[str, ...],
    times: Floats | None,
    z: float,
    transform: str,
) -> pd.DataFrame:
    """Of `curves` by cause, or under None, at ascending `times` or each group's event times."""
    knots, parts = next(iter(curves.values()))[0], {}
    groups, points, n_risk = knots.strata, knots.times, estimates.at_risk
    codes = np.arange(len(labels), dtype=np.int32)
    if times is not None:
        check_result_size(len(codes), 10 * len(times))
        steps = knots.locate(codes, times[None]).ravel()
        unknown = group_curves(knots, group_rows(codes)).beyond(times[None]).ravel()
        groups, points = codes.repeat(len(times)), np.tile(times, len(codes))
        at_risk = AtRisk(estimates.sample, estimates.sample.case_weights, len(labels))
        n_risk = at_risk(groups, points[:, None])[:, 0]

    def read(baseline: Baseline, spread: StepSpread) -> tuple[Floats, Floats]:
        if times is None:
            return baseline.cumhaz[1:], np.sqrt(spread.by_step[1:])
        cumhaz, variance = np.where(
            unknown, np.nan, [baseline.cumhaz[steps], spread.by_step[steps]]
        )
        return cumhaz, np.sqrt(variance)

    keys = {
        "group": pd.Categorical.from_codes(groups, pd.Index(labels)),
        "time": points,
        "n_risk": n_risk,
    }
    for cause, (baseline, spread, corrector) in curves.items():
        n_event, (cumhaz, se) = baseline.events, read(baseline, spread)
        if times is not None:  # since the time before
            so_far = baseline.accumulate(n_event)[steps].reshape(len(labels), -1)
            n_event = np.diff(so_far, prepend=0).ravel()
        columns: dict[str, Any] = keys | {"n_event": n_event}
        limits = usual = survival_limits(cumhaz, se, z, z, transform)
        if corrector is not None:
            correction = corrector.of_subjects(group_rows(codes), points[:, None], groups)
            limits = corrected(usual, cumhaz, se, z, correction.take((slice(None), 0)))
        if cause is None:
            aalen = estimates.nelson_aalen, estimates.spread(product_limit=False)
            columns |= limits._asdict()
            columns["cumhaz"], columns["cumhaz_se"] = read(*aalen)
        else:
            columns |= as_incidence(limits, usual, z, transform)._asdict()
        parts[cause] = columns
    return stacked(parts)


def stacked(parts: Mapping[str | None, dict[str, Any]]) -> pd.DataFrame:
    """One table from each cause's columns, of which the first names the group."""
    if None in parts:
        return pd.DataFrame(parts[None])
    tables = list(parts.values())
    (label, groups), *others = tables[0].items()
    causes, rows = np.divmod(np.arange(len(tables) * len(groups)), max(len(groups), 1))
    keys = {label: groups.take(rows), "cause": pd.Index(list(map(str, parts))).take(causes)}
    return pd.DataFrame(
        keys | {name: np.concatenate([t[name] for t in tables]) for name, _ in others}
    )
