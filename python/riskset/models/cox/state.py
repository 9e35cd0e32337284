"""The keys of a saved `coxph` fit."""

from riskset.models.cox.estimate import CoxEstimate
from riskset.models.cox.fit import CoxFit
from riskset.models.cox.hazards import ProportionalHazards
from riskset.storage.layout import Layout
from riskset.storage.parts import BASELINE, RegressionLayout

HAZARDS = Layout(
    ProportionalHazards,
    coef="coef",
    ties="ties",
    mean_offset="offset_center",
    baseline=("baseline", BASELINE),
)
ESTIMATE = Layout(
    CoxEstimate,
    ("hazards", HAZARDS),
    status="status",
    inverse_information="inverse_information",
    loglik="loglik",
    null_loglik="null_loglik",
    score_test="score_test",
    converged="converged",
)
LAYOUTS = {"coxph": RegressionLayout(CoxFit, ("estimate", ESTIMATE), robust="robust")}
