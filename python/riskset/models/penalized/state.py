"""The keys of saved `coxnet` and `adaptive_coxnet` fits, and what is pooled without data."""

from functools import partial
from typing import Any

from riskset.inference.voting import Votes
from riskset.models.cox.state import HAZARDS, pooled
from riskset.models.penalized.adaptive import Selection
from riskset.models.penalized.adaptive_fit import AdaptiveFit, AdaptiveSettings
from riskset.models.penalized.debiased import Debiased
from riskset.models.penalized.path_fit import PathFit, PathSettings
from riskset.models.penalized.tuning import Penalties
from riskset.storage import privacy
from riskset.storage.layout import Layout, named
from riskset.storage.parts import COEFFICIENTS, RegressionLayout
from riskset.support.arrays import Floats, Sample

_PATH_ARGUMENTS = Layout(
    PathSettings,
    alpha="alpha",
    lambdas="lambdas",
    n_lambdas="n_lambdas",
    lambda_min_ratio="lambda_min_ratio",
    folds="folds",
    rule="rule",
    unpenalized="free",
    ties="ties",
)
_ADAPTIVE_ARGUMENTS = Layout(
    AdaptiveSettings,
    inference="inference",
    unpenalized="free",
    lambda1="lambda1",
    lambda2="lambda2",
    tune="tune",
    threshold="threshold",
    ties="ties",
)
_PENALTIES = Layout(Penalties, lambda1="lambda1", lambda2="lambda2", scale="scale", cost="cost")
_SELECTION = Layout(
    Selection,
    ("hazards", HAZARDS),
    status="status",
    penalties=("penalties", _PENALTIES),
    lambda1="lambda1",
    converged="converged",
)
_VOTES = Layout(Votes, share="share", threshold="threshold")
_DEBIASED = Layout(Debiased, ("coefficients", COEFFICIENTS), predictor=("hazards", HAZARDS))
LAYOUTS = {
    "coxnet": RegressionLayout(
        PathFit,
        arguments=("settings", _PATH_ARGUMENTS),
        lambdas="lambdas",
        path="coefs",
        status="status",
        cv_deviance=("deviance", named(mean=None, se=None)),
        chosen_step="step",
        predictor=("hazards", HAZARDS),
    ),
    "adaptive_coxnet": RegressionLayout(
        AdaptiveFit,
        arguments=("settings", _ADAPTIVE_ARGUMENTS),
        tuned_by="tuned_by",
        selection=("first", _SELECTION),
        voting=("vote", named(votes=_VOTES, refit=_SELECTION)),
        debiased=("debiased", _DEBIASED),
    ),
}


def _pool(fit: PathFit | AdaptiveFit, sample: Sample, shift: Floats) -> dict[str, Any]:
    if isinstance(fit, PathFit):
        return {"hazards": pooled(fit, sample, shift).hazards}
    return {
        "first": pooled(fit.first, sample, shift),
        "vote": fit.vote and (fit.vote[0], pooled(fit.vote[1], sample, shift)),
        "debiased": pooled(fit.debiased, sample, shift),
    }


without_patients = partial(privacy.without_patients, pool_parts=_pool)
