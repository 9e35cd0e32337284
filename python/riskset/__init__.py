"""R-style survival analysis for Python, with C++ kernels."""

from importlib import import_module
from typing import Any

from riskset.errors import RisksetError, RisksetWarning

__all__ = ["RisksetError", "RisksetWarning"]

# Each name is imported on first use, so that a program pays only for the models it calls.
_HOMES = {
    "adaptive_coxnet": "models.penalized",
    "anova": "models.cox",
    "coxnet": "models.penalized",
    "coxph": "models.cox",
    "cross_validate": "metrics.cross_validation",
    "deepeh": "models.deep",
    "ehreg": "models.extended_hazard",
    "evaluate": "metrics.evaluation",
    "load": "storage",
    "split": "formula",
    "survdiff": "models.nonparametric",
    "survfit": "models.nonparametric",
    "validate": "metrics.optimism",
}
_MODULES = ("datasets", "kernels", "simulate")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"riskset.{name}")
    if name in _HOMES:
        return getattr(import_module(f"riskset.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'riskset' has no attribute {name!r}")
