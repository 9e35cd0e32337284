"""The keys of saved `survfit` curves and `survdiff` tests, and what is pooled without data."""

from dataclasses import replace

from riskset.models.nonparametric import pooled_tables, transitions
from riskset.models.nonparametric.fit import SurvivalCurves
from riskset.models.nonparametric.log_rank import LogRankTest
from riskset.storage import privacy
from riskset.storage.layout import LIST, Layout, named
from riskset.storage.parts import BASELINE, EVERY_FIT, OUTCOMES, RESAMPLING
from riskset.storage.patients import FEWEST, Patients
from riskset.storage.pooling import pool
from riskset.storage.tables import TABLE

LAYOUTS = {
    "survfit": Layout(
        SurvivalCurves,
        EVERY_FIT,
        "formula groups causes n n_events notes stype",
        resampling=("resampling", RESAMPLING),
        baseline=("baseline", BASELINE),
        rows=("sample", OUTCOMES),
        tables=("kept_tables", named(groups=TABLE, life_table=TABLE)),
    ),
    "survdiff": Layout(
        LogRankTest, EVERY_FIT, "chisq df p", table=("by_group", TABLE), heading=("heading", LIST)
    ),
}


_MASKED = "Saved without data: numbers that rest on fewer than five patients are left out."


def _curves_without_patients(fit: SurvivalCurves) -> SurvivalCurves:
    sample = fit.sample
    if sample is None:
        privacy.require_pooled(fit.notes)
        return fit
    patients = Patients.of(sample)
    privacy.require_many(patients.count(), {"groups": fit.groups}, patients.caveat)
    # Where subjects pass through several states, the baseline is that of their first events.
    has_states = fit.causes and transitions.continues_after_event(sample)
    event_free = transitions.until_first_event(sample) if has_states else sample
    bare, baseline = fit._without_rows(), pool(fit.baseline, event_free)
    assert bare.kept_tables is not None
    tables = (
        pooled_tables.group_table(bare.kept_tables[0], sample, fit.causes, baseline),
        pooled_tables.life_table(bare.kept_tables[1], sample, fit.causes),
    )
    notes = (*fit.notes, *privacy.pooling_notes(event_free, fit.groups))
    return replace(bare, baseline=baseline, kept_tables=tables, notes=notes)


def _test_without_patients(test: LogRankTest) -> LogRankTest:
    """Hides small groups' events: one patient's expected count would give that patient's time."""
    table = test.table
    privacy.require_many(test.n, {"groups": list(table.index)})
    table.loc[table["n"] < FEWEST, ["observed", "expected"]] = float("nan")
    if table.equals(test.table):
        return test
    return replace(test, by_group=table, heading=[*test.heading, _MASKED])


def without_patients(fit: SurvivalCurves | LogRankTest) -> SurvivalCurves | LogRankTest:
    if isinstance(fit, LogRankTest):
        return _test_without_patients(fit)
    return _curves_without_patients(fit)
