"""R-style survival analysis for Python, with C++ kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from riskset.errors import RisksetError, RisksetWarning

if TYPE_CHECKING:
    from riskset import datasets, kernels, simulate
    from riskset.assessment.cross_validation import cross_validate
    from riskset.assessment.evaluation import evaluate
    from riskset.assessment.optimism import validate
    from riskset.formula import split
    from riskset.models.cox import anova, coxph
    from riskset.models.deep import deepeh
    from riskset.models.extended_hazard import ehreg
    from riskset.models.nonparametric import survdiff, survfit
    from riskset.models.penalized import adaptive_coxnet, coxnet
    from riskset.storage import load

__version__ = "0.1.0"
__all__ = [
    "RisksetError",
    "RisksetWarning",
    "adaptive_coxnet",
    "anova",
    "coxnet",
    "coxph",
    "cross_validate",
    "datasets",
    "deepeh",
    "ehreg",
    "evaluate",
    "kernels",
    "load",
    "simulate",
    "split",
    "survdiff",
    "survfit",
    "validate",
]

# Each name is imported on first use, so that a program pays only for the models it calls.
_HOMES = {
    "adaptive_coxnet": "models.penalized",
    "anova": "models.cox",
    "coxnet": "models.penalized",
    "coxph": "models.cox",
    "cross_validate": "assessment.cross_validation",
    "deepeh": "models.deep",
    "ehreg": "models.extended_hazard",
    "evaluate": "assessment.evaluation",
    "load": "storage",
    "split": "formula",
    "survdiff": "models.nonparametric",
    "survfit": "models.nonparametric",
    "validate": "assessment.optimism",
}
_MODULES = ("datasets", "kernels", "simulate", "sklearn", "torch")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"riskset.{name}")
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"riskset.{_HOMES[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module 'riskset' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
