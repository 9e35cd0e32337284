"""What every model does for `save(data=False)`: check the design, pool the rest, and say so."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from riskset.errors import RisksetError
from riskset.formula import ModelFrame
from riskset.storage.patients import FEWEST, Patients, shared_means
from riskset.storage.pooling import withheld_strata
from riskset.support.arrays import Floats, Outcomes, Sample
from riskset.support.phrases import listed

# Files hold this note, and it is how a loaded fit is known to be pooled, so it cannot be reworded.
_POOLED = "Saved without data: curves are approximate, being pooled over five or more events."


def refuse(reason: str) -> NoReturn:
    raise RisksetError(f"Cannot save with data=False: {reason}")


def require_pooled(notes: Sequence[str]) -> None:
    """Refuses a fit that has lost its rows but still has a step at each patient's event."""
    if _POOLED not in notes:
        refuse(
            "release 0.1.0 saved this fit with a step for each patient's event, and pooling them "
            "needs the rows. Fit it again, or load a copy that has its data."
        )


def require_many(n_patients: float, levels: dict[str, Sequence[str]], remedy: str = "") -> None:
    """Refuses too few patients, and factors with so many `levels` that names identify patients.

    A single rare level keeps its name. `remedy` is the sentence of `Patients.caveat`, if any.
    """
    if n_patients < FEWEST:
        remedy = remedy or " Keep it as private as its data."
        refuse(f"the fit counts as fewer than five patients.{remedy}")
    for name, labels in levels.items():
        if len(labels) >= FEWEST and FEWEST * len(labels) > n_patients:
            refuse(
                f"the {len(labels):,} {name} have fewer than five patients each on average, so "
                f"their names would single patients out. Merge them, or leave the term out.{remedy}"
            )


def pooling_notes(sample: Outcomes, labels: Sequence[str]) -> list[str]:
    """What the summary of a pooled fit says, with the `labels` of strata that lose their curve."""
    names = [labels[k] if labels else "this fit" for k in withheld_strata(sample, len(labels))]
    withheld = f"No curve is kept for {listed(names)}: fewer than five patients had events."
    return [_POOLED, withheld + Patients.of(sample).caveat] if names else [_POOLED]


def _require_shared_constants(frame: ModelFrame, patients: Patients) -> None:
    """Refuses a formula whose min(), max(), median() or quantile() is a few patients' own value.

    Spline knots and the breaks of cut() are let through, since the model cannot do without them.
    """
    learned = frame.design.learned
    calls = [node for variable in frame.design.model.variables for node in variable.walk()]
    knots = {
        inner.text
        for node in calls
        if node.kind == "call" and node.value in ("bs", "cut", "ns")
        for argument in node.children[1:]
        for inner in argument.walk()
    }
    for key in sorted(learned.keys() - knots):
        if found := re.match(r"(?:min|max|median|quantile)\(`?(.*?)`?[,)]", key):
            column = frame.variables().get(found[1], np.full(len(frame.sample), np.nan))
            values = np.asarray(column)[frame.sample.positions]
            if any(patients.count(values == value) < FEWEST for value in learned[key]):
                refuse(
                    f"{key} is the value of fewer than five patients, and predictions need it. "
                    "Write a round number in its place in the formula."
                )


def without_patients(
    fit: Any, pool_parts: Callable[[Any, Sample, Floats], dict[str, Any]] | None = None
) -> Any:
    """A regression fit in which nothing belongs to fewer than five patients.

    `pool_parts(fit, sample, shift)` gives the model's own fields that must change. The design's
    centre may have moved, which has added `shift` to each row of the design matrix. A model
    without `pool_parts` keeps its fields as they are, and so must keep its centre.
    """
    frame, design = fit.frame, fit.design
    if frame is None:
        if pool_parts is not None:
            require_pooled(design.notes)
        return fit
    sample, patients = frame.sample, Patients.of(frame.sample)
    levels = {key: labels for key, labels in design.learned.items() if "levels of " in key}
    require_many(patients.count(), levels, patients.caveat)
    _require_shared_constants(frame, patients)
    centre = shared_means(
        sample.columns() + design.centre, design.centre, np.arange(len(sample)), patients
    )
    centre[design.centre == 0] = 0  # Indicators are not centred.
    shift = design.centre - centre
    if pool_parts is None:
        if shift.any():
            names = listed(np.array(design.names)[shift != 0])
            refuse(f"the mean of {names} rests on fewer than five patients. Leave the term out.")
        return fit._without_rows()
    notes = (*design.notes, *pooling_notes(sample, design.strata_labels))
    return replace(
        fit._without_rows(),
        design=replace(design, centre=centre, notes=notes),
        **pool_parts(fit, replace(sample, x=sample.columns() + shift), shift),
    )
