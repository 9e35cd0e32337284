"""The two papers' simulation designs, and others, with their true curves."""

from riskset.simulate.extended_hazard import HazardDesign, hazard_design
from riskset.simulate.selection import SelectionDesign, selection_design

__all__ = ["HazardDesign", "SelectionDesign", "hazard_design", "selection_design"]
