"""Fits as files that hold arrays and JSON, so that loading one runs no code."""

from riskset.storage.archive import Saveable, load

__all__ = ["Saveable", "load"]
