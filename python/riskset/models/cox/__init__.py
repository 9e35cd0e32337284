"""The Cox proportional hazards model."""

from riskset.models.cox.fit import CoxFit, coxph

__all__ = ["CoxFit", "coxph"]
