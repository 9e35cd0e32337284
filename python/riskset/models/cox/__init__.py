"""The Cox proportional hazards model."""

from riskset.models.cox.fit import CoxFit, anova, coxph

__all__ = ["CoxFit", "anova", "coxph"]
