"""The keys of the parts that several models save. vignettes/saved-fits.md says what each holds."""

from typing import Any

from riskset.formula import Design, ModelFrame
from riskset.formula.values import Factor, Numbers
from riskset.inference.baseline import Baseline
from riskset.inference.coefficients import Coefficients
from riskset.inference.resampling import Resampling
from riskset.inference.small_sample.estimates import Correction
from riskset.report.page import Table
from riskset.report.summary import Commentary
from riskset.storage.layout import Codec, Entry, Layout, Part, State, each
from riskset.storage.pooling import PooledBaseline
from riskset.storage.tables import INDEX
from riskset.support.arrays import Outcomes, Sample

RESAMPLING = Layout(Resampling, "n_resamples seed n_jobs progress")
_OUTCOME_KEYS = "start time event cause weights weight_type cluster subject"
OUTCOMES = Layout(Outcomes, _OUTCOME_KEYS, stratum="strata", input_position="positions")
_SAMPLE = Layout(Sample, "x offset", _OUTCOME_KEYS, stratum="strata", input_position="positions")
_STEPS = Layout(
    Baseline,
    time="times",
    hazard="jumps",
    n_event="events",
    stratum_bounds="bounds",
    follow_up_start="origins",
    follow_up_end="horizons",
)
BASELINE = Codec(
    lambda steps: steps.state if isinstance(steps, PooledBaseline) else _STEPS.write(steps),
    lambda state: (PooledBaseline if "runs" in state else _STEPS).read(state),
)
_CORRECTION = Layout(
    Correction, "df event_se", raising_events="raising", lowering_events="lowering"
)
COEFFICIENTS = Layout(
    Coefficients, "estimate se status covariance", correction=("correction", _CORRECTION)
)

_DESIGN = Layout(
    Design,
    "formula learned centre notes",
    dot_columns="dot",
    column_kinds="kinds",
    coef_names="names",
    term_widths="widths",
)
_FACTOR = Layout(Factor, "codes kind", levels="labels")
_NUMBERS = Layout(Numbers, "values kind")
_VARIABLES = Codec(
    lambda columns: {
        name: (_FACTOR if isinstance(column, Factor) else _NUMBERS).write(column)
        for name, column in columns.items()
    },
    lambda states: {
        name: (_FACTOR if "levels" in state else _NUMBERS).read(state)
        for name, state in states.items()
    },
)
_FRAME = Layout(
    ModelFrame, ("sample", _SAMPLE), index=("index", INDEX), variables=("columns", _VARIABLES)
)
_CELLS = Layout(Table, "labels columns corner")
_BLOCK = Codec(
    lambda block: _CELLS.write(block) if isinstance(block, Table) else block,
    lambda state: _CELLS.read(state) if isinstance(state, dict) else list(state),
)
_COMMENTARY = Layout(Commentary, "above notes ratio_heading", below=("below", each(_BLOCK)))

EVERY_FIT = "n_dropped small_sample"
"""The keys that regressions, curves and tests all have."""


class RegressionLayout(Layout):
    """The keys of every regression fit, and then the model's own."""

    def __init__(self, cls: type, /, *parts: Part, **keys: Entry) -> None:
        super().__init__(
            cls,
            *parts,
            EVERY_FIT,
            "n n_events loglik converged",
            design=("design", _DESIGN),
            resampling=("resampling", RESAMPLING),
            rows=("frame", Codec(_FRAME.write, _FRAME.arguments)),
            summary_table=("kept_coefficients", COEFFICIENTS),
            summary_text=("kept_commentary", _COMMENTARY),
            **keys,
        )

    def arguments(self, state: State) -> dict[str, Any]:
        fit = super().arguments(state)
        if fit["frame"] is not None:  # The rows share the fit's design, which is stored once.
            shared = {name: fit[name] for name in ("design", "n_dropped")}
            fit["frame"] = ModelFrame(**fit["frame"], **shared)
        return fit
