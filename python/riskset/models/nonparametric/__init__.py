"""Curves and tests by group, with no model for the covariates."""

from riskset.models.nonparametric.fit import SurvivalCurves
from riskset.models.nonparametric.fitter import survfit
from riskset.models.nonparametric.log_rank import LogRankTest, survdiff

__all__ = ["LogRankTest", "SurvivalCurves", "survdiff", "survfit"]
