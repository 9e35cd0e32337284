"""The bases of every refusal and warning."""

import os
import sys
import warnings
from importlib import import_module


class RisksetError(ValueError):
    """Input that riskset refuses. The message names the cause and the remedy."""


class MissingExtraError(RisksetError, ImportError):
    """An optional dependency is not installed."""


class UnknownArgumentError(RisksetError, TypeError):
    """A keyword that the function does not take."""


class NotOfferedError(RisksetError, AttributeError):
    """A member that other fits have, and that this model cannot honestly offer."""


class RisksetWarning(UserWarning):
    """A result that needs the analyst's attention."""


def require(module: str, purpose: str, extra: str) -> None:
    """Refuse, unless an optional dependency is installed."""
    try:
        import_module(module)
    except ImportError as error:
        package = {"sklearn": "scikit-learn"}.get(module, module)
        raise MissingExtraError(
            f"{purpose} needs {package}, which the extra riskset[{extra}] brings. Run pip install "
            f'{package}, or pip install ".[{extra}]" in a clone.'
        ) from error


def warn(message: str) -> None:
    """Issue a `RisksetWarning` that points at the caller's own line."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RisksetWarning, stacklevel=level)
