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
from riskset.storage.layout import Codec, Entry, Layout, State, each
from riskset.storage.pooling import PooledBaseline
from riskset.storage.tables import INDEX
from riskset.support.arrays import Outcomes, Sample

RESAMPLING = Layout(
    Resampling, n_resamples="n_resamples", seed="seed", n_jobs="n_jobs", progress="progress"
)
_OUTCOME_KEYS = dict(  # noqa: C408
    stratum="strata",
    start="start",
    time="time",
    event="event",
    cause="cause",
    weights="weights",
    weight_type="weight_type",
    cluster="cluster",
    subject="subject",
    input_position="positions",
)
OUTCOMES = Layout(Outcomes, **_OUTCOME_KEYS)
_SAMPLE = Layout(Sample, x="x", offset="offset", **_OUTCOME_KEYS)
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
    Correction, df="df", event_se="event_se", raising_events="raising", lowering_events="lowering"
)
COEFFICIENTS = Layout(
    Coefficients,
    estimate="estimate",
    se="se",
    status="status",
    covariance="covariance",
    correction=("correction", _CORRECTION),
)

_DESIGN = Layout(
    Design,
    formula="formula",
    dot_columns="dot",
    learned="learned",
    column_kinds="kinds",
    coef_names="names",
    term_widths="widths",
    centre="centre",
    notes="notes",
)
_FACTOR = Layout(Factor, codes="codes", levels="labels", kind="kind")
_NUMBERS = Layout(Numbers, values="values", kind="kind")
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
_CELLS = Layout(Table, labels="labels", columns="columns", corner="corner")
_BLOCK = Codec(
    lambda block: _CELLS.write(block) if isinstance(block, Table) else block,
    lambda state: _CELLS.read(state) if isinstance(state, dict) else list(state),
)
_COMMENTARY = Layout(
    Commentary,
    above="above",
    below=("below", each(_BLOCK)),
    notes="notes",
    ratio_heading="ratio_heading",
)

EVERY_FIT: dict[str, Entry] = {"n_dropped": "n_dropped", "small_sample": "small_sample"}
"""The keys that regressions, curves and tests all have."""


class RegressionLayout(Layout):
    """The keys of every regression fit, and then the model's own."""

    def __init__(self, cls: type, /, *merged: tuple[str, Layout], **keys: Entry) -> None:
        super().__init__(
            cls,
            *merged,
            **EVERY_FIT,
            n="n",
            n_events="n_events",
            loglik="loglik",
            converged="converged",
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
