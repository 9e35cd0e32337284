"""Text and a table to arrays, with R's meaning. Nothing here knows a model."""

from riskset.formula.design import Design, NewRows
from riskset.formula.episodes import split
from riskset.formula.frame import ModelFrame, model_frame
from riskset.formula.groups import Groups, group_frame
from riskset.formula.options import NaAction, RowOptions, Takes, read_labels
from riskset.formula.rows import read_outcomes
from riskset.formula.tables import as_frame

__all__ = [
    "Design",
    "Groups",
    "ModelFrame",
    "NaAction",
    "NewRows",
    "RowOptions",
    "Takes",
    "as_frame",
    "group_frame",
    "model_frame",
    "read_labels",
    "read_outcomes",
    "split",
]
