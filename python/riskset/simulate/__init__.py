"""The two papers' simulation designs, and others, with their true curves."""

from riskset.simulate.extended_hazard import HazardDesign, hazard_design

__all__ = ["HazardDesign", "hazard_design"]
