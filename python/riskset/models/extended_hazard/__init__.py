"""The linear extended hazard family."""

from riskset.models.extended_hazard.fit import ExtendedHazardFit, ehreg

__all__ = ["ExtendedHazardFit", "ehreg"]
