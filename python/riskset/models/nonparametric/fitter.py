"""`survfit`, which reads the groups and estimates their curves."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from riskset.errors import RisksetError, warn
from riskset.formula import NaAction, RowOptions, Takes, group_frame
from riskset.inference.baseline import EXHAUSTED
from riskset.inference.resampling import Resampling
from riskset.models.nonparametric.estimates import (
    Estimates,
)
from riskset.models.nonparametric.fit import SurvivalCurves, event_free_estimates
from riskset.support.arguments import (
    check_choice,
)
from riskset.support.arrays import WeightType
from riskset.support.public import public

_TAKES = Takes("survfit", {"start", "causes", "strata", "cluster"})


def _warn_if_exhausted_early(estimates: Estimates, labels: tuple[str, ...]) -> None:
    baseline, ends = estimates.kaplan_meier, estimates.nelson_aalen.horizons
    early = (baseline.jumps >= EXHAUSTED) & (baseline.times < ends[baseline.strata])
    if early.any():
        warn(
            f"The curve of {labels[baseline.strata[early][0]]} falls to 0 at time "
            f"{baseline.times[early][0]:g}, before later rows have entered. Start follow-up later."
        )


@public
def survfit(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    weight_type: WeightType | None = None,
    subset: Any = None,
    cluster: Any = None,
    id: Any = None,
    na_action: NaAction = "omit",
    small_sample: bool = True,
    stype: Literal[1, 2] = 1,
    n_resamples: int = 2000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> SurvivalCurves:
    """Estimate a survival curve for each combination of the right side's variables.

    ``~ 1`` gives one curve. With several kinds of event, as in ``Surv(time, cause, censored = 0)``,
    the curves are Aalen-Johansen cumulative incidences.

    Parameters
    ----------
    {formula}
    {rows}
    stype : {1, 2}, default 1
        1 for Kaplan-Meier, or 2 for exp(−Nelson-Aalen).
    {n_resamples}
    {running}

    Returns
    -------
    SurvivalCurves

    References
    ----------
    Kaplan and Meier (1958). Nonparametric estimation from incomplete observations. Journal of the
    American Statistical Association 53, 457-481.

    Aalen and Johansen (1978). An empirical transition matrix for non-homogeneous Markov chains
    based on censored observations. Scandinavian Journal of Statistics 5, 141-150.

    Examples
    --------
    >>> import riskset as rs
    >>> rs.survfit("Surv(time, status) ~ sex", rs.datasets.load("lung")).table["median"].to_dict()
    {'sex=1': 270.0, 'sex=2': 426.0}
    """
    check_choice("small_sample", small_sample, (True, False))
    options = RowOptions(weights, weight_type, subset, cluster, id, na_action)
    groups = group_frame(formula, data, options, _TAKES, separate=True)
    sample, resampling = groups.sample, Resampling(n_resamples, seed, n_jobs, progress)
    if check_choice("stype", stype, (1, 2)) == 2 and groups.causes:
        raise RisksetError("Competing risks have the Aalen-Johansen estimate alone; drop stype=2.")
    estimates = event_free_estimates(sample, resampling, len(groups.labels))
    baseline = estimates.kaplan_meier if stype == 1 else estimates.nelson_aalen
    if sample.start is not None and stype == 1:
        _warn_if_exhausted_early(estimates, groups.labels)
    fit = SurvivalCurves(
        formula=formula,
        groups=groups.labels,
        causes=groups.causes,
        n=len(sample),
        n_events=int(np.count_nonzero(sample.event)),
        n_dropped=groups.n_dropped,
        notes=groups.notes,
        stype=stype,
        small_sample=small_sample,
        resampling=resampling,
        baseline=baseline,
        sample=sample,
    )
    vars(fit)["_estimates"] = estimates
    return fit
