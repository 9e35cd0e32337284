"""The neural extended hazard family. Only training needs PyTorch."""

from riskset.models.deep.fit import NetworkFit, deepeh

__all__ = ["NetworkFit", "deepeh"]
