"""Exponential regression: the example of a model that is one folder.

It is no part of the package. vignettes/architecture.md walks through it, and the test beside this
folder imports it as `riskset.models.exponential`.
"""

from .fit import ExponentialFit, expreg

__all__ = ["ExponentialFit", "expreg"]
