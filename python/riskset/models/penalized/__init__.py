"""Elastic net Cox models: the path, and the adaptive fit with inference after selection."""

from riskset.models.penalized.adaptive_fit import AdaptiveFit, adaptive_coxnet
from riskset.models.penalized.path_fit import PathFit, coxnet

__all__ = ["AdaptiveFit", "PathFit", "adaptive_coxnet", "coxnet"]
