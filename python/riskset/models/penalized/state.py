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
    PathSettings, "alpha lambdas n_lambdas lambda_min_ratio folds rule ties", unpenalized="free"
)
_ADAPTIVE_ARGUMENTS = Layout(
    AdaptiveSettings, "inference lambda1 lambda2 tune threshold ties", unpenalized="free"
)
_PENALTIES = Layout(Penalties, "lambda1 lambda2 scale cost")
_SELECTION = Layout(
    Selection, ("hazards", HAZARDS), "status lambda1 converged", penalties=("penalties", _PENALTIES)
)
_VOTES = Layout(Votes, "share threshold")
_DEBIASED = Layout(Debiased, ("coefficients", COEFFICIENTS), predictor=("hazards", HAZARDS))
LAYOUTS = {
    "coxnet": RegressionLayout(
        PathFit,
        "lambdas status",
        arguments=("settings", _PATH_ARGUMENTS),
        path="coefs",
        cv_deviance=("deviance", named(mean=None, se=None)),
        chosen_step="step",
        predictor=("hazards", HAZARDS),
    ),
    "adaptive_coxnet": RegressionLayout(
        AdaptiveFit,
        "tuned_by",
        arguments=("settings", _ADAPTIVE_ARGUMENTS),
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
