"""`validate`: a fit's apparent performance, less the optimism that the bootstrap finds in it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from riskset._core import cox
from riskset.errors import RisksetError
from riskset.inference.baseline import risk_sets
from riskset.inference.curves import ScaledCurves
from riskset.inference.folds import copies_of
from riskset.inference.replicates import require_few_failures
from riskset.inference.resampling import Multipliers, Resampling
from riskset.metrics.concordance import harrell
from riskset.metrics.quantiles import quantiles
from riskset.models.fit import Fit
from riskset.support.arrays import Floats, Sample, renumbered
from riskset.support.public import public

# Counted rows are written out as single subjects up to about this many, and as bundles beyond it.
_MOST_COPIES = 20_000
# A curve that has not yet left 1 gets this cumulative hazard, so that its logarithm is finite.
_LEAST_CUMHAZ = 1e-4


def _performance(fit: Fit, sample: Sample, time: float) -> list[float]:
    """Concordance within strata, and the Cox slope on the log cumulative hazard at `time`."""
    curves = fit._default_curves(sample)
    if isinstance(curves, ScaledCurves) and curves.speed is None:
        risk = predictor = np.log(curves.risk)
    else:
        risk = fit._risk_score(sample)
        cumhaz = curves.cumhaz(np.array([[time]]), extend=True)[:, 0]
        predictor = np.log(np.maximum(cumhaz, _LEAST_CUMHAZ))
    x = (predictor - predictor[0])[:, None]
    slope = cox.maximise(risk_sets(sample), cox.Ties.efron, x, None, sample.weights)
    return [harrell(sample, risk).estimate, np.nan if slope.status[0] else slope.coef[0]]


def _by_subject(sample: Sample) -> Sample:
    """The sample with its counted rows written out, so that each copy is drawn on its own."""
    if sample.counts is None or sample.units is not None:
        return sample
    rows, counts = copies_of(sample.counts, _MOST_COPIES)
    weights = None if counts.max() == 1 else counts
    return replace(sample.take(rows), weights=weights, positions=np.arange(len(rows)))


def _optimism(
    fit: Fit, sample: Sample, multipliers: Multipliers, time: float, numbers: range
) -> tuple[Floats]:
    """For each of those resamples: its refit's performance on it, less that on the whole sample."""
    frame, rows = fit._rows("validate"), []
    # A subject drawn twice is still one subject, whom a refit's own folds must not divide.
    units = renumbered(np.arange(len(sample))) if multipliers.units is None else multipliers.units
    for counts in multipliers.draw(numbers):
        weights = sample.case_weights * counts
        resample = replace(sample, weights=weights, subject=units).subset(counts > 0)
        rows.append(np.full(2, np.nan))
        if resample.event.any() and (refit := fit._refit(frame.with_sample(resample))).converged:
            rows[-1] = np.subtract(
                _performance(refit, resample, time), _performance(refit, sample, time)
            )
    return (np.array(rows),)


@public
def validate(
    fit: Fit,
    *,
    n_resamples: int = 200,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Harrell's concordance and the calibration slope, corrected for optimism by the bootstrap.

    Each resample repeats the whole fit, with its tuning and selection. A corrected slope below 1
    means that predictions are too extreme.

    Parameters
    ----------
    fit : regression fit
        One that still has its training rows. Its clusters or subjects are resampled whole.
    n_resamples : int, default 200
        The number of bootstrap resamples.
    {running}

    Returns
    -------
    DataFrame
        Rows `concordance` and `slope`, with `apparent`, `optimism`, `corrected` and the
        `n_resamples` that gave a value.

    References
    ----------
    Harrell, Lee and Mark (1996). Statistics in Medicine 15, 361-387.

    Examples
    --------
    >>> import riskset as rs
    >>> fit = rs.coxph("Surv(time, status) ~ age + sex + ph.ecog", rs.datasets.load("lung"))
    >>> rs.validate(fit)[["apparent", "corrected"]].round(1)
                 apparent  corrected
    concordance       0.6        0.6
    slope             1.0        0.9
    """
    if not isinstance(fit, Fit):
        raise RisksetError("validate takes a regression fit, such as the result of rs.coxph.")
    resampling = Resampling(n_resamples, seed, n_jobs, progress)
    sample = _by_subject(fit._rows("validate").sample)
    events = sample.take(sample.event)
    time = float(quantiles(events.time, 0.5, events.counts))
    apparent = np.array(_performance(fit, sample, time))
    multipliers = Multipliers.of(sample, "bootstrap", seed)
    quiet = replace(fit, resampling=replace(fit.resampling, n_jobs=1, progress=False))
    work = partial(_optimism, quiet, sample, multipliers, time)
    (optimism,) = resampling.replicate(work, fit._refit_seconds, len(sample), "bootstrap")
    require_few_failures(int(np.isnan(optimism[:, 0]).sum()), len(optimism), "bootstrap")
    table = pd.DataFrame(optimism, columns=["concordance", "slope"])
    columns = {"apparent": apparent, "optimism": table.mean(), "corrected": apparent - table.mean()}
    return pd.DataFrame(columns | {"n_resamples": table.count()})
