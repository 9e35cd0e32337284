"""The life table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from riskset.inference.baseline import AtRisk, Baseline
from riskset.inference.intervals import Intervals, corrected, survival_limits
from riskset.inference.quantities import QUANTITIES, Confidence
from riskset.inference.tables import stacked
from riskset.models.nonparametric.estimates import (
    Estimates,
    GroupCurves,
    StepVariance,
    group_curves,
    group_rows,
)
from riskset.support.arguments import check_result_size
from riskset.support.arrays import Floats

# If the risk set only shrinks, no event has moved a curve by more than the next would. A row whose
# standard error is this many such steps needs no correction, which spares most of a long table.
_AMPLE_ERROR = 10


def life_table(
    estimates: Estimates,
    curves: Mapping[str | None, GroupCurves],
    labels: tuple[str, ...],
    times: Floats | None,
    asked: Confidence,
) -> pd.DataFrame:
    """Of `curves` by cause, or under None, at ascending `times` or each group's event times."""
    z, transform = asked.z, asked.transform
    first, parts = next(iter(curves.values()))[0], {}
    groups, points, n_risk = first.strata, first.times, estimates.at_risk
    codes = np.arange(len(labels), dtype=np.int32)
    if times is not None:
        check_result_size(len(codes), 10 * len(times))
        steps = first.locate(codes, times[None]).ravel()
        unknown = group_curves(first, group_rows(codes)).beyond(times[None]).ravel()
        groups, points = codes.repeat(len(times)), np.tile(times, len(codes))
        at_risk = AtRisk(estimates.sample, estimates.sample.case_weights, len(labels))
        n_risk = at_risk(groups, points[:, None])[:, 0]

    def read(baseline: Baseline, variance: StepVariance) -> tuple[Floats, Floats]:
        if times is None:
            return baseline.cumhaz[1:], np.sqrt(variance.by_step[1:])
        cumhaz, squares = np.where(
            unknown, np.nan, [baseline.cumhaz[steps], variance.by_step[steps]]
        )
        return cumhaz, np.sqrt(squares)

    keys = {
        "group": pd.Categorical.from_codes(groups, pd.Index(labels)),
        "time": points,
        "n_risk": n_risk,
    }
    for cause, (baseline, variance, corrector) in curves.items():
        n_event, (cumhaz, se) = baseline.events, read(baseline, variance)
        if times is not None:  # since the time before
            so_far = baseline.accumulate(n_event)[steps].reshape(len(labels), -1)
            n_event = np.diff(so_far, prepend=0).ravel()
        columns: dict[str, Any] = keys | {"n_event": n_event}
        limits = usual = survival_limits(cumhaz, se, z, z, transform)
        if corrector is not None:
            is_plain = (
                cause is None and not corrector.is_sandwich and estimates.sample.start is None
            )
            rows = np.flatnonzero(~(is_plain & (se * n_risk > _AMPLE_ERROR)))
            correction = corrector.of_subjects(group_rows(codes), points[rows, None], groups[rows])
            part, correction = Intervals(*(v[rows] for v in usual)), correction.take(np.s_[:, 0])
            limits = Intervals(*(values.copy() for values in usual))
            for values, new in zip(
                limits, corrected(part, cumhaz[rows], se[rows], z, correction), strict=True
            ):
                values[rows] = new
        if cause is None:
            aalen = estimates.nelson_aalen, estimates.variance(product_limit=False)
            columns |= limits._asdict()
            columns["cumhaz"], columns["cumhaz_se"] = read(*aalen)
        else:
            columns |= QUANTITIES["incidence"].expressed(limits, usual, asked)._asdict()
        parts[cause] = columns
    return stacked(parts)
