"""The bases of every refusal and warning."""

import os
import sys
import warnings


class RisksetError(ValueError):
    """Input that riskset refuses. The message names the cause and the remedy."""


class RisksetWarning(UserWarning):
    """A result that needs the analyst's attention."""


def warn(message: str) -> None:
    """Issue a `RisksetWarning` that points at the caller's own line."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RisksetWarning, stacklevel=level)
